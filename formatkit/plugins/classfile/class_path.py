"""Finds the classes that a class refers to: in its own input, on the class path, and in a JDK."""

from __future__ import annotations

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

import formatkit
from formatkit import Archive, FormatkitError, Input, jvm
from formatkit.plugins.classfile import class_members
from formatkit.plugins.classfile.reader import ClassFile

Finder = Callable[[str], "jvm.ClassOutline | None"]

_OBJECT = "java/lang/Object"
_ENDING = ".class"
_VERSIONED = re.compile(r"(.*)META-INF/versions/(\d{1,9})/")
# No class has such a name (JVMS 4.2.1), and as a path it could lead out of its folder.
_NO_CLASS_NAME = re.compile(r"[.;\[\\\0]|^/|//|/$|^$")


class _Known(NamedTuple):
    outline: jvm.ClassOutline
    major_version: int


class _Classes:
    """The classes of one place. Each is read when it is first asked for, and only its outline is kept."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read
        self._known: dict[str, _Known | None] = {}

    def files_for(self, name: str) -> Iterable[str]:
        """Those that may hold a class, to judge by their names."""
        raise NotImplementedError

    def all_named(self, name: str) -> dict[str, _Known]:
        """By file."""
        return {file: known for file in self.files_for(name) if (known := self._class_in(file, name))}

    def first_named(self, name: str) -> _Known | None:
        """The one nearest to the top, which is where a class loader looks."""
        files = sorted(self.files_for(name), key=len)
        return next(filter(None, (self._class_in(file, name) for file in files)), None)

    def _class_in(self, file: str, name: str) -> _Known | None:
        known = self._load(file)
        return known if known and known.outline.name == name else None

    def _load(self, file: str) -> _Known | None:
        if file not in self._known:
            self._known[file] = None
            with suppress(FormatkitError):
                if (found := ClassFile(self._read(file))).is_sound:
                    outline = found.outline(cache(partial(self._members, file)))
                    self._known[file] = _Known(outline, found.major_version or 0)
        return self._known[file]

    def _members(self, file: str) -> Mapping[tuple[str, str], bool] | None:
        with suppress(FormatkitError):
            if (found := ClassFile(self._read(file))).is_sound:
                return found.members()
        return None


class _ArchivedClasses(_Classes):
    """A class may lie below any prefix, such as BOOT-INF/classes/ or java.base/."""

    def __init__(self, archive: Archive, members: list[str]) -> None:
        super().__init__(archive.read)
        self._files = members
        self._misnamed: defaultdict[str, list[str]] = defaultdict(list)
        self._by_last_part: defaultdict[str, list[str]] = defaultdict(list)
        for member in members:
            self._by_last_part[member.rpartition("/")[2]].append(member)

    def files_for(self, name: str) -> Iterable[str]:
        alike = self._by_last_part.get(name.rpartition("/")[2] + _ENDING, ())
        return [file for file in alike if _root_of(file, name) is not None] or self._misnamed.get(name, ())

    def read_all(self, input: Input) -> None:
        """It finds the classes whose files have other names, and spares jumping between the jars inside."""
        for done, file in enumerate(self._files):
            input.progress("reading classes", done, len(self._files))
            if (known := self._load(file)) and _root_of(file, known.outline.name) is None:
                self._misnamed[known.outline.name].append(file)


class _LooseClasses(_Classes):
    """Those below a folder, which is never walked. The classes of `package` may also lie in the folder itself."""

    def __init__(self, folder: Path, largest: int, package: str | None = None) -> None:
        super().__init__(self._contents)
        self._folder = folder
        self._largest = largest
        self._package = package

    def files_for(self, name: str) -> Iterable[str]:
        package, _, last_part = name.rpartition("/")
        return [name + _ENDING, *([last_part + _ENDING] if package == self._package else [])]

    def _contents(self, file: str) -> bytes:
        path = self._folder / file
        with suppress(OSError, ValueError):
            if path.is_file() and path.stat().st_size <= self._largest:
                return path.read_bytes()
        return b""


def _root_of(file: str, class_name: str) -> str | None:
    """What stands before the package's folders in the name of a file; None if it is not named after the class."""
    root = file.removesuffix(class_name + _ENDING)
    return root if root != file and root[-1:] in ("", "/") else None


class ClassPath(ExitStack):
    """Opens nothing until a class is asked for. `problems` are those of the places that the user named."""

    def __init__(self, input: Input) -> None:
        super().__init__()
        self._input = input
        self._opened: dict[Path, _Classes | None] = {}
        self._finders: dict[tuple[str, int], Finder] = {}
        self.problems: list[str] = []
        self._entries = [path for entry in input.settings.classpath for path in self._expand(entry)]
        if (jdk := input.settings.jdk) and not self._jdk_files:
            self.problems.append(f"{jdk} is no JDK: it has no lib/modules, jmods or rt.jar")

    def read_whole_input(self) -> None:
        """For those who are going to verify all of it."""
        if self._input.source.archive and self._own:
            self._own.read_all(self._input)

    def seen_from(self, found: ClassFile) -> Finder:
        """Finds classes as the loader of this one would, as far as that can be told."""
        name, version = found.name or "", found.major_version or 0
        if self._own is None:
            return cache(partial(self._find_beside, self._folder_around(name), version))
        file = found.member or self._input.name
        root = _root_of(file, name)
        key = (file[: file.rfind("/") + 1] if root is None else root), version
        if key not in self._finders:
            self._finders[key] = cache(partial(self._find_in_archive, self._own, *key))
        return self._finders[key]

    @cached_property
    def jdk_version(self) -> int | None:
        """The class-file version of the JDK, if there is one."""
        known = self._first(self._jdk_files, _OBJECT)
        return known and known.major_version

    def _find_beside(self, folder: _Classes | None, version: int, name: str) -> jvm.ClassOutline | None:
        if _NO_CLASS_NAME.search(name):
            return None
        known = (folder and folder.first_named(name)) or self._first(self._entries, name)
        return known.outline if known else self._in_jdk(name, version)

    def _find_in_archive(self, own: _ArchivedClasses, root: str, version: int, name: str) -> jvm.ClassOutline | None:
        if _NO_CLASS_NAME.search(name):
            return None
        candidates = own.all_named(name)
        if known := _nearest(candidates, root, name) or self._first(self._entries, name):
            return known.outline
        # Which of the other jars a loader would take it from can't be told, so they must agree.
        outlines = [known.outline for known in candidates.values()]
        if not (outlines and self._input_is_jdk) and (in_jdk := self._in_jdk(name, version)):
            outlines.append(in_jdk)
        return _agreed(outlines)

    def _in_jdk(self, name: str, version: int) -> jvm.ClassOutline | None:
        if (known := self._first(self._jdk_files, name)) is None:
            return None
        is_older = (self.jdk_version or 0) < version
        return known.outline._replace(may_have_changed=is_older and not name.startswith("java/"))

    def _first(self, paths: Iterable[Path], name: str) -> _Known | None:
        places = filter(None, map(self._open, paths))
        return next(filter(None, (place.first_named(name) for place in places)), None)

    @cached_property
    def _own(self) -> _ArchivedClasses | None:
        """The input or, if that is one member, the archive that it is from."""
        source = self._input.source
        if source.archive:
            return _ArchivedClasses(source.archive, class_members(self._input))
        if source.path and self._input.name != os.fspath(source.path) and not self._is_the_file(source.path):
            with suppress(FormatkitError):
                return self._open_archive(source.path)
        return None

    def _is_the_file(self, path: Path) -> bool:
        return Path(self._input.name) == path or not (os.path.isfile(path) or os.path.isdir(path))

    @cached_property
    def _input_is_jdk(self) -> bool:
        return bool(self._own and self._own.first_named(_OBJECT))

    def _folder_around(self, class_name: str) -> _Classes | None:
        """For a class file by itself: the top of its packages, or else the folder that it lies in."""
        path, largest = self._input.source.path, self._input.limits.string
        if path is None:
            return None
        path = Path(os.path.abspath(path))
        if root := _root_of(path.as_posix(), class_name):
            return _LooseClasses(Path(root), largest)
        return _LooseClasses(path.parent, largest, class_name.rpartition("/")[0])

    @cached_property
    def _jdk_files(self) -> list[Path]:
        if named := self._input.settings.jdk:
            return [named] if named.is_file() else _files_of_jdk(named)
        return next(filter(None, map(_files_of_jdk, _installed_jdks())), [])

    def _expand(self, entry: Path) -> list[Path]:
        """As `java` takes an entry of a class path. A JDK may be one too."""
        folder = entry.parent if entry.name == "*" else None
        if not os.path.exists(folder or entry):
            self.problems.append(f"--classpath names {entry}, which does not exist")
            return []
        if folder:
            return sorted(path for path in folder.glob("*") if path.suffix.lower() == ".jar")
        return _files_of_jdk(entry) or [entry]

    def _open(self, path: Path) -> _Classes | None:
        if path not in self._opened:
            self._opened[path] = None
            try:
                is_folder = path.is_dir()
                self._opened[path] = (
                    _LooseClasses(path, self._input.limits.string) if is_folder else self._open_archive(path)
                )
            except FormatkitError as error:
                self.problems.append(f"no classes are taken from {path}: {error}")
        return self._opened[path]

    def _open_archive(self, path: Path) -> _ArchivedClasses:
        # Opening a pipe or a device might never end.
        if not (path.is_file() or path.is_dir()):
            raise formatkit.InputError("it is no file or folder")
        opened = formatkit.open(path, limits=self._input.limits, registry=self._input.registry)
        self.enter_context(opened)
        if opened.source.archive is None:
            raise formatkit.InputError(f"it is {opened.source.identified or 'no jar, jmod or lib/modules'}")
        return _ArchivedClasses(opened.source.archive, class_members(opened))


def _nearest(candidates: Mapping[str, _Known], root: str, name: str) -> _Known | None:
    """The one below the same root or, in a multi-release jar, that of the latest release up to the root's."""
    base, release = _base_and_release(root)
    by_release = {}
    for file, known in candidates.items():
        if (other_root := _root_of(file, name)) is not None:
            other_base, other_release = _base_and_release(other_root)
            if other_base == base and other_release <= release:
                by_release[other_release] = known
    return by_release[max(by_release)] if by_release else None


def _base_and_release(root: str) -> tuple[str, int]:
    versioned = _VERSIONED.fullmatch(root)
    return (versioned[1], int(versioned[2])) if versioned else (root, 0)


def _agreed(outlines: list[jvm.ClassOutline]) -> jvm.ClassOutline | None:
    """What several classes of one name have in common; None if they differ in their place in the hierarchy."""
    if len(outlines) <= 1 or len({(outline.superclass, outline.is_interface) for outline in outlines}) > 1:
        return outlines[0] if len(outlines) == 1 else None

    def members() -> Mapping[tuple[str, str], bool] | None:
        first, *others = (outline.members() for outline in outlines)
        return first if all(other == first for other in others) else None

    interfaces = tuple(dict.fromkeys(name for outline in outlines for name in outline.interfaces))
    is_final = all(outline.is_final for outline in outlines)
    return outlines[0]._replace(interfaces=interfaces, is_final=is_final, members=cache(members))


def _installed_jdks() -> Iterator[Path]:
    if home := os.environ.get("JAVA_HOME"):
        yield Path(home)
    if java := shutil.which("java"):
        yield Path(java).resolve().parent.parent


def _files_of_jdk(folder: Path) -> list[Path]:
    """The archives with the classes of the JDK in a folder, the one with Object first. Empty if it has no JDK."""
    # The last two are where macOS and conda put it.
    for home in (folder, folder / "jre", folder / "Contents" / "Home", folder / "lib" / "jvm"):
        if os.path.isfile(image := home / "lib" / "modules"):
            return [image]
        for first in (home / "jmods" / "java.base.jmod", home / "java.base.jmod", home / "lib" / "rt.jar"):
            if os.path.isfile(first):
                pattern = f"*{first.suffix}"
                return [first, *sorted({*first.parent.glob(pattern), *first.parent.glob(f"ext/{pattern}")} - {first})]
    return []
