"""A user's Kaitai specs, loaded once and again when they are saved."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

import formatkit
from formatkit import Format
from formatkit_gui.timers import every

_MS_BETWEEN_LOOKS = 300


class Specs(QObject):
    """It polls, since an editor that saves by renaming ends a watch on the file."""

    changed = Signal()

    def __init__(self, import_dirs: Sequence[str], parent: QObject) -> None:
        super().__init__(parent)
        self._import_dirs = import_dirs
        self._loaded: dict[str, Format] = {}
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        every(_MS_BETWEEN_LOOKS, self._look, self)

    def load(self, path: str) -> Format:
        """Compiling takes a second or so: call it in a job."""
        loaded = self._loaded
        if path not in loaded:
            # Before it is compiled, so that the mending of a faulty spec is noticed too.
            self._stamps.setdefault(Path(path), _stamp(Path(path)))
            spec = loaded[path] = formatkit.load_spec(path, self._import_dirs)
            for file in map(Path, spec.files):
                self._stamps.setdefault(file, _stamp(file))
        return loaded[path]

    def _look(self) -> None:
        stamps = {file: _stamp(file) for file in list(self._stamps)}
        if any(stamp and stamp != self._stamps[file] for file, stamp in stamps.items()):
            self._stamps.update(stamps)
            self._loaded = {}
            self.changed.emit()


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
