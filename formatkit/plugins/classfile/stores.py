"""The places that hold classes: archives, folders and JDKs."""

from __future__ import annotations

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from formatkit import Archive, FormatkitError, Input, Progress, jvm
from formatkit.plugins.classfile import class_members
from formatkit.plugins.classfile.reader import ClassFile

_ENDING = ".class"
_CLASSES_WITH_MEMBERS = 2048
_MODULES = re.compile(r'^MODULES="(java\.base[^"]*)"', re.MULTILINE)


class Known(NamedTuple):
    outline: jvm.ClassOutline
    major_version: int


class Store(ABC):
    """Each class is read when it is first asked for, and only its outline is kept. A damaged one is unknown."""

    def __init__(self) -> None:
        self._known: dict[str, Known | None] = {}
        self._members = lru_cache(_CLASSES_WITH_MEMBERS)(self._read_members)

    @abstractmethod
    def _files_for(self, name: str) -> Iterable[str]:
        """Those that may hold a class, the likeliest first."""

    @abstractmethod
    def _read(self, file: str) -> bytes: ...

    def named(self, name: str) -> Iterator[tuple[str, Known]]:
        """Each class of this name, with its file."""
        loaded = ((file, self._load(file)) for file in self._files_for(name))
        return ((file, known) for file, known in loaded if known and known.outline.name == name)

    def first_named(self, name: str) -> Known | None:
        return next((known for _, known in self.named(name)), None)

    def _load(self, file: str) -> Known | None:
        if file not in self._known:
            self._known[file] = None
            with suppress(FormatkitError):
                if (found := ClassFile(self._read(file))).is_sound:
                    outline = found.outline(partial(self._members, file))
                    self._known[file] = Known(outline, found.major_version or 0)
        return self._known[file]

    def _read_members(self, file: str) -> Mapping[tuple[str, str], bool] | None:
        with suppress(FormatkitError):
            if (found := ClassFile(self._read(file))).is_sound:
                return found.members()
        return None


class ArchiveStore(Store):
    """A class may lie below any root, such as BOOT-INF/classes/ or java.base/."""

    def __init__(self, input: Input, archive: Archive) -> None:
        super().__init__()
        self._input = input
        self._archive = archive
        self._misnamed: defaultdict[str, list[str]] = defaultdict(list)

    def read_all(self, progress: Progress) -> None:
        """It finds the classes whose files have other names, and spares jumping between the jars inside."""
        files = class_members(self._input)
        for done, file in enumerate(files):
            progress("reading classes", done, len(files))
            if (known := self._load(file)) and root_of(file, known.outline.name) is None:
                self._misnamed[known.outline.name].append(file)

    def _files_for(self, name: str) -> Iterable[str]:
        if self._modules:
            return (f"{module}/{name}{_ENDING}" for module in self._modules)
        alike = self._by_last_part.get(name.rpartition("/")[2] + _ENDING, ())
        return [file for file in alike if root_of(file, name) is not None] or self._misnamed.get(name, ())

    def _read(self, file: str) -> bytes:
        return self._archive.read(file)

    @cached_property
    def _modules(self) -> list[str]:
        """Those of a JDK's lib/modules, from its file `release`. Trying each is far quicker than listing the image."""
        source = self._input.source
        if (
            source.container == "jimage"
            and source.path
            and os.path.isfile(release := source.path.parent / "../release")
        ):
            with suppress(OSError):
                if modules := _MODULES.search(release.read_text(encoding="utf-8", errors="replace")):
                    return modules[1].split()
        return []

    @cached_property
    def _by_last_part(self) -> dict[str, list[str]]:
        """The shortest names come first, since a class loader looks at the top."""
        files = defaultdict(list)
        for file in sorted(class_members(self._input), key=len):
            files[file.rpartition("/")[2]].append(file)
        return files


class FolderStore(Store):
    """A folder of packages, which is never walked. The classes of `package` may also lie in the folder itself."""

    def __init__(self, folder: Path, largest: int, package: str | None = None) -> None:
        super().__init__()
        self._folder = folder
        self._largest = largest
        self._package = package

    def _files_for(self, name: str) -> Iterator[str]:
        yield name + _ENDING
        package, _, last_part = name.rpartition("/")
        if package == self._package:
            yield last_part + _ENDING

    def _read(self, file: str) -> bytes:
        path = self._folder / file
        with suppress(OSError, ValueError):
            if path.is_file() and path.stat().st_size <= self._largest:
                return path.read_bytes()
        return b""


def root_of(file: str, class_name: str) -> str | None:
    """What stands before the package's folders in the name of a file; None if it is not named after the class."""
    root = file.removesuffix(class_name + _ENDING)
    return root if root != file and root[-1:] in ("", "/") else None


def files_of_installed_jdk() -> list[Path]:
    """Those of JAVA_HOME or, if that has none, of the JDK that `java` belongs to."""
    if (home := os.environ.get("JAVA_HOME")) and (files := files_of_jdk(Path(home))):
        return files
    java = shutil.which("java")
    return files_of_jdk(Path(java).resolve().parent.parent) if java else []


def files_of_jdk(folder: Path) -> list[Path]:
    """The archives with the classes of the JDK in a folder, the one with Object first. Empty if it has no JDK."""
    # The last two are where macOS and conda put it.
    for home in (folder, folder / "jre", folder / "Contents" / "Home", folder / "lib" / "jvm"):
        if os.path.isfile(image := home / "lib" / "modules"):
            return [image]
        for first in (home / "jmods" / "java.base.jmod", home / "java.base.jmod", home / "lib" / "rt.jar"):
            if os.path.isfile(first):
                others = {*first.parent.glob(f"*{first.suffix}"), *first.parent.glob("ext/*.jar")} - {first}
                return [first, *sorted(others)]
    return []
