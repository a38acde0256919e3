"""Finds the classes that a class refers to: in its own input, on the class path, and in a JDK."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial
from pathlib import Path

import formatkit
from formatkit import FormatkitError, Input, InputError
from formatkit.jvm import ClassOutline
from formatkit.plugins.classfile.reader import PREVIEW, ClassFile
from formatkit.plugins.classfile.stores import (
    ArchiveStore,
    FolderStore,
    Known,
    Store,
    files_of_installed_jdk,
    files_of_jdk,
    root_of,
)

Finder = Callable[[str], ClassOutline | None]

JDK_PACKAGES = (
    "java/",
    "javax/",
    "javafx/",
    "jdk/",
    "sun/",
    "com/sun/",
    "org/ietf/",
    "org/omg/",
    "org/w3c/",
    "org/xml/",
)

_OBJECT = "java/lang/Object"
_JAVA_9 = 53
_STANDARD_PACKAGES = ("java/", "javax/")
_VERSIONED = re.compile(r"(.*)META-INF/versions/(\d{1,9})/")
# No class has such a name (JVMS 4.2.1), and as a path it could lead out of its folder.
_NO_CLASS_NAME = re.compile(r"[.;\[\\]|^/|^$")


class ClassPath(ExitStack):
    """Opens nothing until a class is asked for. `problems` are those of the places that the user named."""

    def __init__(self, input: Input) -> None:
        super().__init__()
        self.problems: list[str] = []
        self._input = input
        self._opened: dict[Path, Store | None] = {}
        self._in_input = cache(self._search_input)
        self._on_path = cache(self._search_path)
        self._in_jdk = cache(self._search_jdk)
        self._agreed = cache(self._search_other_roots)
        self._entries = [path for entry in input.settings.classpath for path in self._expand(entry)]
        if (jdk := input.settings.jdk) and not self._in_jdk(_OBJECT):
            self.problems.append(f"{jdk} is no JDK; --jdk takes its home, lib/modules, jmods or rt.jar")

    def read_whole_input(self) -> None:
        """For those who are going to verify all of it."""
        if self._input.source.archive and self._archive:
            self._archive.read_all(self._input.progress)

    def seen_from(self, found: ClassFile) -> Finder:
        """Finds classes as the loader of this one would, as far as that can be told."""
        return cache(partial(self._find, found))

    @property
    def jdk_version(self) -> int | None:
        """The class-file version of the JDK, if there is one."""
        known = self._on_path(_OBJECT) or self._in_jdk(_OBJECT)
        return known and known.major_version

    def vm_version(self, class_version: int) -> int:
        """That of the VM which is taken to run a class. With no JDK it is one that follows JVMS, as Java 9 began to."""
        return max(class_version, self.jdk_version or _JAVA_9)

    def _find(self, asker: ClassFile, name: str) -> ClassOutline | None:
        if _NO_CLASS_NAME.search(name):
            return None
        if known := self._beside(asker, name) or self._on_path(name):
            return known.outline
        if self._in_input(name):
            return self._agreed(name)
        known = self._in_jdk(name)
        return known and known.outline._replace(may_have_changed=self._may_have_changed(name, asker))

    def _beside(self, asker: ClassFile, name: str) -> Known | None:
        """Below the same root as the class that asks."""
        own_name = asker.name or ""
        if self._archive is None:
            folder = self._folder_around(own_name)
            return folder.first_named(name) if folder else None
        file = asker.member or self._input.name
        root = root_of(file, own_name)
        base, release = _base_and_release(file[: file.rfind("/") + 1] if root is None else root)
        # A class of a multi-release jar sees the latest release up to its own.
        releases = self._in_input(name).get(base, {})
        latest = max((other for other in releases if other <= release), default=None)
        return None if latest is None else releases[latest]

    def _may_have_changed(self, name: str, asker: ClassFile) -> bool:
        """Whether the JDK's class may differ from the one that the asker is meant to meet."""
        jdk, own = self.jdk_version or 0, asker.major_version or 0
        if jdk == own or (jdk > own and self._input.settings.jdk):
            return False
        # The standard classes keep their places from release to release, but for previews and what a package hides.
        is_same_package = name.rpartition("/")[0] == (asker.name or "").rpartition("/")[0]
        return is_same_package or asker.minor_version == PREVIEW or not name.startswith(_STANDARD_PACKAGES)

    def _search_input(self, name: str) -> dict[str, dict[int, Known]]:
        """By root and by release. A file with another name than its class is a root by itself."""
        places: dict[str, dict[int, Known]] = {}
        for file, known in self._archive.named(name) if self._archive else ():
            root = root_of(file, name)
            base, release = _base_and_release(file if root is None else root)
            places.setdefault(base, {})[release] = known
        return places

    def _search_path(self, name: str) -> Known | None:
        return self._first(self._entries, name)

    def _search_jdk(self, name: str) -> Known | None:
        # To learn that a JDK lacks a class may take opening all of it.
        return self._first(self._jdk_files, name) if name.startswith(JDK_PACKAGES) else None

    def _search_other_roots(self, name: str) -> ClassOutline | None:
        """Which of the input's other jars a loader would take a class from can't be told, so they must agree."""
        classes = [known for releases in self._in_input(name).values() for known in releases.values()]
        is_input_a_jdk = bool(self._in_input(_OBJECT))
        if not is_input_a_jdk and (in_jdk := self._in_jdk(name)):
            classes.append(in_jdk)
        return _in_common([known.outline for known in classes])

    def _first(self, paths: Iterable[Path], name: str) -> Known | None:
        stores = filter(None, map(self._open, paths))
        return next(filter(None, (store.first_named(name) for store in stores)), None)

    @cached_property
    def _archive(self) -> ArchiveStore | None:
        """The input or, if that is one member, the archive that it is from."""
        source = self._input.source
        if source.archive:
            return ArchiveStore(self._input, source.archive)
        if source.path and source.path != Path(self._input.name):
            with suppress(FormatkitError):
                return self._open_archive(source.path)
        return None

    def _folder_around(self, class_name: str) -> Store | None:
        """For a class file by itself: the top of its packages, or else the folder that it lies in."""
        if (path := self._input.source.path) is None:
            return None
        path, largest = Path(os.path.abspath(path)), self._input.limits.string
        if root := root_of(path.as_posix(), class_name):
            return FolderStore(Path(root), largest)
        return FolderStore(path.parent, largest, class_name.rpartition("/")[0])

    @cached_property
    def _jdk_files(self) -> list[Path]:
        if named := self._input.settings.jdk:
            return files_of_jdk(named) if named.is_dir() else [named]
        return files_of_installed_jdk()

    def _expand(self, entry: Path) -> list[Path]:
        """As `java` takes an entry of a class path. A JDK may be one too."""
        folder = entry.parent if entry.name == "*" else None
        if not os.path.exists(folder or entry):
            self.problems.append(f"--classpath names {entry}, which does not exist")
            return []
        if folder:
            return sorted(path for path in folder.glob("*") if path.suffix.lower() == ".jar")
        return files_of_jdk(entry) or [entry]

    def _open(self, path: Path) -> Store | None:
        if path not in self._opened:
            try:
                is_folder = os.path.isdir(path)
                store = FolderStore(path, self._input.limits.string) if is_folder else self._open_archive(path)
                self._opened[path] = store
            except FormatkitError as error:
                self._opened[path] = None
                self.problems.append(f"no classes are taken from {path}: {error}")
        return self._opened[path]

    def _open_archive(self, path: Path) -> ArchiveStore:
        # Reading a pipe or a device might never end.
        if not (os.path.isfile(path) or os.path.isdir(path)):
            raise InputError("it is no file or folder")
        # Without a folder, a name such as "-" or "pid:1" would be taken for another kind of input.
        opened = formatkit.open(os.path.abspath(path), limits=self._input.limits, registry=self._input.registry)
        self.enter_context(opened)
        if opened.source.archive is None:
            raise InputError(f"it is {opened.source.identified or 'no jar, jmod or lib/modules'}")
        return ArchiveStore(opened, opened.source.archive)


def _base_and_release(root: str) -> tuple[str, int]:
    versioned = _VERSIONED.fullmatch(root)
    return (versioned[1], int(versioned[2])) if versioned else (root, 0)


def _in_common(outlines: list[ClassOutline]) -> ClassOutline | None:
    """What several classes of one name share; None if they differ in their place in the hierarchy."""
    if len({(outline.superclass, outline.is_interface) for outline in outlines}) != 1:
        return None

    def members() -> Mapping[tuple[str, str], bool] | None:
        first, *others = (outline.members() for outline in outlines)
        return first if all(other == first for other in others) else None

    interfaces = tuple(dict.fromkeys(name for outline in outlines for name in outline.interfaces))
    is_final = all(outline.is_final for outline in outlines)
    return outlines[0]._replace(interfaces=interfaces, is_final=is_final, members=cache(members))
