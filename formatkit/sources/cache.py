"""Unpacked dumps and the indexes of dumps, kept so that each is made once.

An entry is KEY.data with KEY.json beside it. Both are written under other names and then renamed, the
record last, so an interrupt or a full disk leaves a whole entry or none. KEY.lock is held while an
entry is made or opened, which keeps two processes from both making it and a third from removing it.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from formatkit import folders, host, lazy
from formatkit.errors import InputError, UsageError
from formatkit.model.text import parse_integer
from formatkit.progress import Progress

# Every core and jar imports this module, and few need the cache, so its lock is imported on use.
if TYPE_CHECKING:
    import filelock
else:
    filelock = lazy.module("filelock")

_RECORD_VERSION = 2
_DEFAULT_CAPACITY = 20 << 30
_HASHED_WHOLE = 32 << 20
_ENDS_HASHED = 64 << 10
_OUR_FILE = re.compile(r"([0-9a-f]{32})\.(data|json|lock|\w+\.part)")
_SECONDS_A_WAIT = 0.2


class Entry(NamedTuple):
    """One unpacked file, or an index. `damage` says why it stops before its end, if it does. `used` is a time stamp."""

    path: Path
    origin: str
    size: int
    size_on_disk: int
    used: float
    damage: str | None


def key_of(path: Path) -> str:
    """Names a file's contents: a small one by all its bytes, a large one by its ends, its place and its times."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        digest = hashlib.sha256(str(status.st_size).encode())
        if status.st_size <= _HASHED_WHOLE:
            digest.update(file.read())
        else:
            digest.update(f"{status.st_dev} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
            for offset in (0, status.st_size - _ENDS_HASHED):
                file.seek(offset)
                digest.update(file.read(_ENDS_HASHED))
    return digest.hexdigest()[:32]


def member_key(key: str, member: str) -> str:
    """Names one member of the archive that `key` names."""
    return hashlib.sha256(f"{key} {member!a}".encode()).hexdigest()[:32]


class Cache:
    """The cache that FORMATKIT_CACHE_DIR and FORMATKIT_CACHE_SIZE describe."""

    def __init__(self) -> None:
        self.folder = folders.cache() / "dumps"
        try:
            self.capacity = parse_integer(os.environ.get("FORMATKIT_CACHE_SIZE") or str(_DEFAULT_CAPACITY))
        except UsageError as error:
            raise UsageError(f"FORMATKIT_CACHE_SIZE is a number of bytes, but {error}") from None

    @contextmanager
    def holding(
        self, key: str, origin: str, write: Callable[[BinaryIO], str | None], progress: Progress
    ) -> Iterator[Entry]:
        """An entry that stays for the `with` block. If it is new, `write` fills it and returns its damage."""
        lock = self._lock(key)
        try:
            try:
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                while not _acquire(lock, _SECONDS_A_WAIT):
                    progress("waiting for another formatkit to unpack the same file", 0, None)
                if not (entry := self._entry(key)):
                    entry = self._make(key, origin, write)
                    self.shrink(self.capacity)
                os.utime(self._path(key, "json"))
            except OSError as error:
                step = "free space with `formatkit cache clear`, or set FORMATKIT_CACHE_DIR to another folder"
                raise InputError(f"cannot unpack into {self.folder}: {error.strerror}; {step}") from error
            yield entry
        finally:
            lock.release()

    def find(self, key: str) -> Entry | None:
        """An entry, which then counts as used. No lock is taken, so it may be gone before it is opened."""
        if entry := self._entry(key):
            with suppress(OSError):
                os.utime(self._path(key, "json"))
        return entry

    def offer(self, key: str, origin: str, write: Callable[[BinaryIO], None], size: int, made_from: str) -> None:
        """Make an entry of `size` bytes, unless it does not fit or another process is making it.

        The file that it is `made_from` may be an entry too, and is not removed to make room.
        """
        spared = [entry for entry in self.entries() if str(entry.path) == made_from]
        if size + sum(entry.size_on_disk for entry in spared) > self.capacity:
            return
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        if not _acquire(lock := self._lock(key), 0):
            return
        try:
            self._make(key, origin, write)
            self.shrink(self.capacity, spared)
        finally:
            lock.release()

    def entries(self) -> list[Entry]:
        """The most recently used first."""
        return sorted(filter(None, map(self._entry, self._files())), key=lambda entry: -entry.used)

    def leftovers(self) -> list[int]:
        """The size on disk of each file that belongs to no entry: one being written, or left by a killed run."""
        whole, sizes = {entry.path.stem for entry in self.entries()}, []
        for key, files in self._files().items():
            for path in files:
                if path.suffix == ".part" or (path.suffix == ".data" and key not in whole):
                    with suppress(OSError):
                        sizes.append(host.size_on_disk(path.stat()))
        return sizes

    def shrink(self, capacity: int, spared: Sequence[Entry] = ()) -> list[Entry]:
        """Remove what interrupted runs left, and the least used entries until the rest fit. Returns those removed."""
        files, entries = self._files(), self.entries()
        for key in files.keys() - {entry.path.stem for entry in entries}:
            self._remove(key, files[key])
        for key, paths in files.items():
            if parts := [path for path in paths if path.suffix == ".part"]:
                self._remove(key, parts)
        removed = []
        total = sum(entry.size_on_disk for entry in entries)
        for entry in reversed(entries):
            if any(entry.path == other.path for other in spared):
                continue
            if (total > capacity or not capacity) and self._remove(entry.path.stem, files.get(entry.path.stem, [])):
                total -= entry.size_on_disk
                removed.append(entry)
        return removed

    def _make(self, key: str, origin: str, write: Callable[[BinaryIO], str | None]) -> Entry:
        for leftover in self.folder.glob(f"{key}.*.part"):
            leftover.unlink(missing_ok=True)
        self._path(key, "json").unlink(missing_ok=True)
        with self._writing(key, "data") as file:
            damage = write(file)
        status = (data := self._path(key, "data")).stat()
        with self._writing(key, "json") as file:
            record = {"version": _RECORD_VERSION, "origin": origin, "size": status.st_size, "damage": damage}
            file.write(json.dumps(record).encode())
        return Entry(data, origin, status.st_size, host.size_on_disk(status), status.st_mtime, damage)

    @contextmanager
    def _writing(self, key: str, suffix: str) -> Iterator[BinaryIO]:
        descriptor, partial = tempfile.mkstemp(".part", f"{key}.", self.folder)
        try:
            with open(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            os.replace(partial, self._path(key, suffix))
        finally:
            Path(partial).unlink(missing_ok=True)

    def _entry(self, key: str) -> Entry | None:
        data, record_path = self._path(key, "data"), self._path(key, "json")
        with suppress(OSError, ValueError, KeyError, TypeError):
            record, status = json.loads(record_path.read_bytes()), data.stat()
            if record["version"] == _RECORD_VERSION and record["size"] == status.st_size:
                used = record_path.stat().st_mtime
                return Entry(data, record["origin"], status.st_size, host.size_on_disk(status), used, record["damage"])
        return None

    def _files(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in self.folder.glob("*"):
            if match := _OUR_FILE.fullmatch(path.name):
                files.setdefault(match[1], []).append(path)
        return files

    def _remove(self, key: str, files: list[Path]) -> bool:
        """False if the entry is in use."""
        lock = self._lock(key)
        if not _acquire(lock, 0):
            return False
        try:
            for path in (*files, self._path(key, "lock")):
                # Windows keeps a file that is open; it goes at a later time.
                with suppress(OSError):
                    path.unlink()
        finally:
            lock.release()
        return True

    def _lock(self, key: str) -> filelock.BaseFileLock:
        return filelock.FileLock(self._path(key, "lock"))

    def _path(self, key: str, suffix: str) -> Path:
        return self.folder / f"{key}.{suffix}"


def _acquire(lock: filelock.BaseFileLock, seconds: float) -> bool:
    try:
        lock.acquire(seconds)
    except TimeoutError:
        return False
    return True
