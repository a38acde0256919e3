"""The files of a folder or a zip, and of the jars inside those."""

from __future__ import annotations

import copy
import difflib
import io
import os
import zipfile
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from formatkit.errors import BadDataError, FormatkitError, InputError, LimitError
from formatkit.limits import Limits
from formatkit.memory.backing import FileBacking
from formatkit.model.source import Archive
from formatkit.sources.zip_reader import QuickReader, ReadAt
from formatkit.sources.zipped import ZIP_ERRORS

_INSIDE = "!/"
_ARCHIVE_ENDINGS = (".jar", ".jmod", ".war", ".ear", ".zip")
_DEEPEST = 4


class _Files(Archive):
    """A folder or a zip."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def read(self, name: str) -> bytes:
        self._require(name, "string")
        return self._contents(name)

    def inner(self, name: str) -> Path | bytes:
        """An archive among the files: where it is, or its bytes."""
        self._require(name, "raw")
        return self._contents(name)

    def _require(self, name: str, limit: str) -> None:
        if (size := self.size(name)) is None:
            raise _no_member(name, self)
        self._limits.require(limit, size, f"the unpacked size of {name}")

    @abstractmethod
    def size(self, name: str) -> int | None:
        """None if there is no such file."""

    @abstractmethod
    def _contents(self, name: str) -> bytes: ...


class Folder(_Files):
    def __init__(self, root: Path, limits: Limits) -> None:
        super().__init__(limits)
        self._root = root

    def names(self) -> Sequence[str]:
        return self._names

    def inner(self, name: str) -> Path | bytes:
        if self.size(name) is None:
            raise _no_member(name, self)
        return self._root / name

    def size(self, name: str) -> int | None:
        # Only regular files: reading a pipe or a device might never end.
        return os.path.getsize(path) if os.path.isfile(path := self._root / name) else None

    def _contents(self, name: str) -> bytes:
        try:
            return (self._root / name).read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from error

    @cached_property
    def _names(self) -> list[str]:
        paths = (Path(folder, file) for folder, _, files in os.walk(self._root) for file in files)
        return sorted(path.relative_to(self._root).as_posix() for path in paths)


class Zip(_Files):
    """Reads what a JVM's class loader would (java.util.zip.ZipFile). `prefix` stands before names in `warnings`."""

    def __init__(
        self, archive: zipfile.ZipFile, read_at: ReadAt, limits: Limits, warnings: list[str], prefix: str = ""
    ) -> None:
        super().__init__(limits)
        self._quick = QuickReader(archive, read_at)
        self._archive, self._warnings, self._prefix = archive, warnings, prefix
        entries = archive.infolist()
        # Asked for a name that it lacks, Java tries that name with a slash.
        slashed = {entry.filename[:-1]: entry for entry in entries if entry.filename.endswith("/") and entry.file_size}
        self._entries = slashed | {entry.filename: entry for entry in entries if not entry.filename.endswith("/")}
        self._doubted: set[str] = set()

    def names(self) -> Sequence[str]:
        return list(self._entries)

    def size(self, name: str) -> int | None:
        return self._entries[name].file_size if name in self._entries else None

    def _contents(self, name: str) -> bytes:
        entry = self._entries[name]
        if (data := self._quick.read(entry)) is not None:
            return data
        # Without a sum to compare, zipfile gives the bytes as they are.
        unchecked = copy.copy(entry)
        del unchecked.CRC
        try:
            with self._archive.open(unchecked) as member:
                # A bound makes zipfile stop at the stated size, whatever the stream would inflate to.
                data = member.read(entry.file_size + 1)
        except ZIP_ERRORS as error:
            raise BadDataError(f"cannot unpack {self._prefix}{name}: {error}") from error
        if zlib.crc32(data) != entry.CRC and name not in self._doubted:
            self._doubted.add(name)
            self._warnings.append(f"{self._prefix}{name} has a wrong CRC; it is read all the same, as Java would")
        return data


class Nested(Archive):
    """Adds the files of the archives inside, as Java names them: BOOT-INF/lib/a.jar!/b/C.class.

    The limit "raw" bounds all of those archives together. One that can't be opened adds to `warnings`.
    """

    def __init__(self, outer: _Files, limits: Limits, warnings: list[str]) -> None:
        self._outer, self._limits, self._warnings = outer, limits, warnings
        self._unpacked = 0
        # Names come in order, so only those on the way to the latest are kept open.
        self._inner = lru_cache(_DEEPEST)(self._open)

    def names(self) -> Sequence[str]:
        return self._names

    def read(self, name: str) -> bytes:
        if _INSIDE not in name and self._outer.size(name) is None:
            raise _no_member(name, self)
        holder, member = self._holder(name)
        return holder.read(member)

    @cached_property
    def _names(self) -> list[str]:
        names: list[str] = []
        try:
            names.extend(self._names_in(self._outer, ""))
        except LimitError as error:
            self._warnings.append(f"not every archive inside is opened: {error}")
        return list(dict.fromkeys([*self._outer.names(), *names]))

    def _names_in(self, files: _Files, prefix: str) -> Iterator[str]:
        names = files.names()
        yield from (prefix + name for name in names)
        for name in () if prefix.endswith(f".jmod{_INSIDE}") else names:
            if name.lower().endswith(_ARCHIVE_ENDINGS) and not name.rpartition("/")[2].startswith("._"):
                self._unpacked += (files.size(name) or 0) if isinstance(files, Zip) else 0
                self._limits.require("raw", self._unpacked, "the size of the archives inside")
                try:
                    inner = self._inner(prefix + name)
                except FormatkitError as error:
                    self._warnings.append(f"{prefix}{name} is not opened: {error}")
                    continue
                yield from self._names_in(inner, f"{prefix}{name}{_INSIDE}")

    def _holder(self, name: str) -> tuple[_Files, str]:
        """The folder or zip that has a file, and its name in that."""
        path, inside, member = name.rpartition(_INSIDE)
        return (self._inner(path), member) if inside and self._outer.size(name) is None else (self._outer, name)

    def _open(self, path: str) -> Zip:
        if path.count(_INSIDE) >= _DEEPEST:
            raise BadDataError(f"archives are nested more than {_DEEPEST} deep")
        holder, member = self._holder(path)
        try:
            archive, read_at = _open_zip(holder.inner(member))
        except ZIP_ERRORS as error:
            raise BadDataError(f"{member} is no sound zip ({error})") from error
        return Zip(archive, read_at, self._limits, self._warnings, path + _INSIDE)


def _open_zip(file: Path | bytes) -> tuple[zipfile.ZipFile, ReadAt]:
    if isinstance(file, Path):
        return zipfile.ZipFile(file), FileBacking(file).read
    return zipfile.ZipFile(io.BytesIO(file)), lambda offset, size: file[offset : offset + size]


def _no_member(name: str, archive: Archive) -> InputError:
    names = archive.names()
    close = [other for other in names if other.endswith(f"/{name}")] or difflib.get_close_matches(name, names, 1, 0.8)
    step = f"did you mean {close[0]}?" if close else "a listing's `member` column names them"
    return InputError(f"there is no member {name!r}; {step}")
