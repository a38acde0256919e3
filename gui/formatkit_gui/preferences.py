"""What the viewer remembers from one run to the next."""

from __future__ import annotations

from pathlib import Path

import platformdirs
from PySide6.QtCore import QByteArray, QSettings

_RECENT_KEPT = 10


class Preferences:
    """Settings, and the marks of each input, all below one folder: by default the user's own."""

    def __init__(self, folder: Path | None = None) -> None:
        folder = folder or platformdirs.user_config_path("formatkit", appauthor=False)
        self.marks_folder = folder / "marks"
        self._settings = QSettings(str(folder / "viewer.ini"), QSettings.Format.IniFormat)

    def text(self, key: str, default: str = "") -> str:
        return str(self._settings.value(key, default))

    def state(self, key: str) -> QByteArray:
        """What a widget saved of itself; empty if nothing."""
        value = self._settings.value(key)
        return value if isinstance(value, QByteArray) else QByteArray()

    def store(self, key: str, value: str | QByteArray) -> None:
        self._settings.setValue(key, value)

    def recent(self) -> list[str]:
        """The paths that were opened, latest first."""
        return [path for rank in range(_RECENT_KEPT) if (path := self.text(f"recent/{rank}"))]

    def add_recent(self, path: str) -> None:
        for rank, kept in enumerate(list(dict.fromkeys([path, *self.recent()]))[:_RECENT_KEPT]):
            self.store(f"recent/{rank}", kept)

    def flush(self) -> None:
        self._settings.sync()
