"""A user's Kaitai specs, loaded once and again when they are saved or typed in."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

import formatkit
from formatkit import Format, FormatkitError, UsageError
from formatkit_gui.state.request import Stamp, stamp_of
from formatkit_gui.timers import every

_MS_BETWEEN_LOOKS = 300
_MOST_NEIGHBOURS = 200


class Specs(QObject):
    """It polls, since an editor that saves by renaming ends a watch on the file.

    `compiled` gives a spec's path, and its fault or else nothing. A draft stands in for the text on disk.
    """

    changed = Signal()
    compiled = Signal(str, str)

    def __init__(self, import_dirs: Sequence[str], parent: QObject) -> None:
        super().__init__(parent)
        self._import_dirs = import_dirs
        self._loaded: dict[str, Format] = {}
        self._stamps: dict[Path, Stamp] = {}
        self.drafts: dict[str, str] = {}
        every(_MS_BETWEEN_LOOKS, self._look, self)

    def load(self, path: str) -> Format:
        """Compiling takes a second or so: call it in a job."""
        loaded = self._loaded
        if path not in loaded:
            self._follow([Path(path)])
            try:
                loaded[path] = self._compile(path)
            except FormatkitError as error:
                # The fault may be in a spec that it imports.
                self._follow(sorted(Path(path).parent.glob("*.ksy"))[:_MOST_NEIGHBOURS])
                self.compiled.emit(path, str(error))
                raise
        self.compiled.emit(path, "")
        return loaded[path]

    def set_draft(self, path: str, text: str | None) -> None:
        """With None, the file counts again."""
        self.drafts.pop(path, None)
        if text is not None:
            self.drafts[path] = text
        self._forget()

    def _compile(self, path: str) -> Format:
        if (text := self.drafts.get(path)) is None:
            spec = formatkit.load_spec(path, self._import_dirs)
            self._follow(map(Path, spec.files))
            return spec
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, Path(path).name)
            draft.write_text(text, encoding="utf-8")
            try:
                return formatkit.load_spec(draft, [Path(path).parent, *self._import_dirs])
            except UsageError as error:
                raise UsageError(str(error).replace(str(draft), path)) from None

    def _follow(self, files: Iterable[Path]) -> None:
        for file in files:
            self._stamps.setdefault(file, stamp_of(file))

    def _look(self) -> None:
        stamps = {file: stamp_of(file) for file in list(self._stamps)}
        if any(stamp and stamp != self._stamps[file] for file, stamp in stamps.items()):
            self._stamps.update(stamps)
            self._forget()

    def _forget(self) -> None:
        self._loaded = {}
        self.changed.emit()
