"""The page of an empty window."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton, QWidget

from formatkit_gui.widgets.choice import Choice
from formatkit_gui.widgets.parts import column, frame, label, refill, row

_RECENT_SHOWN = 5
_PURPOSE = "See each field of a JVM's core dump, tied to its bytes, and what is damaged. No JDK is needed."


class Welcome(QWidget):
    open_chosen = Signal()
    sample_chosen = Signal()
    recent_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.open = QPushButton("Open a dump or file…", autoDefault=True)
        self.open.setProperty("role", "primary")
        self.sample = QPushButton("Try the sample", autoDefault=True)
        self._recent = column()
        heading = row(label("Recent", "heading"), margins=(10, 6))
        self._recent_card = frame(column(heading, self._recent, margins=(8, 8)), "card")
        page = frame(
            column(
                label("formatkit", "title"),
                label(
                    _PURPOSE,
                    "lead",
                    wrap=True,
                ),
                row(self.open, self.sample, None, margins=(0, 6), spacing=10),
                label("Or drop a core, a jar, a class file or any other file on this window.", "muted", wrap=True),
                self._recent_card,
                spacing=14,
            )
        )
        page.setFixedWidth(540)
        self.setLayout(column(None, row(None, page, None), None, None))
        self.setFocusProxy(self.open)
        self.open.clicked.connect(self.open_chosen)
        self.sample.clicked.connect(self.sample_chosen)

    def show_recent(self, paths: list[str]) -> None:
        shown = paths[:_RECENT_SHOWN]
        refill(
            self._recent,
            [Choice(Path(p).name, str(Path(p).parent), partial(self.recent_chosen.emit, p)) for p in shown],
        )
        self._recent_card.setVisible(bool(paths))
