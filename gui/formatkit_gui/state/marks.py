"""The user's watches, bookmarks and notes, and the file that keeps them for each input."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from PySide6.QtCore import QIODevice, QLockFile, QSaveFile

from formatkit import FormatkitError, InputError, parse_address
from formatkit_gui.jobs import explain
from formatkit_gui.state.request import Request, Stamp, stamp_of

VERSION = 1
_MS_FOR_THE_LOCK = 2000
COLOURS = {
    "orange": "#e8830c",
    "purple": "#a05ce0",
    "green": "#2ba24c",
    "pink": "#e255a1",
    "teal": "#12a3b0",
    "gold": "#c2a000",
}


@dataclass(frozen=True)
class Mark:
    """A named range of the input, or of one of its members. `colour` is like "#e8830c"."""

    address: int
    size: int
    name: str
    colour: str
    note: str = ""
    member: str | None = None

    def overlaps(self, address: int, size: int) -> bool:
        return size > 0 and address < self.address + self.size and self.address < address + size


@dataclass
class Marks:
    watches: list[Mark] = field(default_factory=list)
    bookmarks: list[Mark] = field(default_factory=list)
    notes: str = ""

    def next_colour(self) -> str:
        """The colour that is used least."""
        used = [mark.colour for mark in (*self.watches, *self.bookmarks)]
        return min(COLOURS.values(), key=used.count)


class MarksFile:
    """A process, a pipe or pasted bytes will not come again, so their marks have no `path`.

    Several windows may share the file, so each saves only what it has changed since it last agreed with it.
    """

    def __init__(self, folder: Path, request: Request) -> None:
        self.path: Path | None = None
        self._input = request.path
        self._agreed = Marks()
        self._stamp: Stamp = None
        if self._input:
            # The same file at another base has other addresses.
            identity = [
                os.fspath(self._input),
                *(request.keywords.get(key) or None for key in ("member", "base", "raw")),
            ]
            self.path = folder / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]}.json"

    def load(self) -> Marks:
        """Raises InputError for a file that can't be read, after setting it aside."""
        marks = self._read()
        self._agreed = deepcopy(marks)
        return marks

    def catch_up(self, marks: Marks) -> bool:
        """Take in the bookmarks and notes that another window has saved. False if there are none."""
        if self.path is None or stamp_of(self.path) == self._stamp:
            return False
        saved = self._read()
        marks.bookmarks = _merged(self._agreed.bookmarks, marks.bookmarks, saved.bookmarks)
        marks.notes = _merged_notes(self._agreed.notes, marks.notes, saved.notes)
        self._agreed.bookmarks, self._agreed.notes = saved.bookmarks, saved.notes
        return True

    def save(self, marks: Marks) -> None:
        if self.path is None:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = QLockFile(f"{self.path}.lock")
        if not lock.tryLock(_MS_FOR_THE_LOCK):
            raise InputError(f"cannot write {self.path}: another window has it locked, or its folder is read-only")
        try:
            saved = self._read()
            agreed = self._agreed
            merged = Marks(
                _merged(agreed.watches, marks.watches, saved.watches),
                _merged(agreed.bookmarks, marks.bookmarks, saved.bookmarks),
                _merged_notes(agreed.notes, marks.notes, saved.notes),
            )
            self._write(merged)
            self._agreed = deepcopy(marks)
            self._stamp = stamp_of(self.path) if merged == marks else None
        finally:
            lock.unlock()

    def _read(self) -> Marks:
        self._stamp = stamp_of(self.path) if self.path else None
        if self.path is None or not os.path.lexists(self.path):
            # What this window holds is then saved anew.
            self._agreed = Marks()
            return Marks()
        try:
            return _parse(json.loads(self.path.read_bytes()))
        except (OSError, ValueError, TypeError, LookupError, RecursionError, FormatkitError) as error:
            cause = explain(error) if isinstance(error, OSError | FormatkitError) else f"it is malformed ({error})"
            raise InputError(
                f"the file of watches, bookmarks and notes can't be read: {cause}; {self._set_aside()}"
            ) from error

    def _write(self, marks: Marks) -> None:
        document = {"version": VERSION, "input": str(self._input), **asdict(marks)}
        for mark in (*document["watches"], *document["bookmarks"]):
            mark["address"] = hex(mark["address"])
        file = QSaveFile(str(self.path))
        written = file.open(QIODevice.OpenModeFlag.WriteOnly) and file.write(json.dumps(document, indent=1).encode())
        if not (written and file.commit()):
            raise InputError(f"cannot write {self.path}: {file.errorString()}")

    def _set_aside(self) -> str:
        assert self.path
        path = self.path
        self._agreed, self._stamp = Marks(), None
        names = (path.with_suffix(f".unreadable-{number}") for number in itertools.count(1))
        try:
            return f"it was set aside as {path.rename(next(name for name in names if not os.path.lexists(name)))}"
        except OSError:
            self.path = None
            return f"{path} is left as it is, and new marks will not be saved"


def _merged(agreed: list[Mark], own: list[Mark], saved: list[Mark]) -> list[Mark]:
    """Those of this window that no other has removed, then those that others have added."""
    kept = [mark for mark in own if mark in saved or mark not in agreed]
    return kept + [mark for mark in saved if mark not in own and mark not in agreed]


def _merged_notes(agreed: str, own: str, saved: str) -> str:
    """If two windows have both changed them, both texts stay."""
    if own == agreed or saved in (agreed, own):
        return saved if own == agreed else own
    return f"{own}\n{saved.removeprefix(agreed).lstrip()}"


def _parse(document: Any) -> Marks:
    if document["version"] != VERSION:
        raise InputError(f"it has version {document['version']}, and this formatkit reads version {VERSION}")
    if not isinstance(document["notes"], str):
        raise TypeError("the notes are no text")
    return Marks(list(map(_mark, document["watches"])), list(map(_mark, document["bookmarks"])), document["notes"])


def _mark(keys: Any) -> Mark:
    mark = Mark(**{**keys, "address": parse_address(str(keys["address"]))})
    texts = (mark.name, mark.note, mark.member or "")
    sound = all(isinstance(text, str) for text in texts) and re.fullmatch("#[0-9a-fA-F]{6}", mark.colour)
    if not (sound and isinstance(mark.size, int) and 0 < mark.size <= (1 << 64) - mark.address):
        raise ValueError(f"the mark at {mark.address:#x} makes no sense")
    return mark
