"""Shows a grid beneath the tree."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from formatkit import printable
from formatkit_gui.state import pictures
from formatkit_gui.state.items import Item
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.grid import GridView, state_colour
from formatkit_gui.widgets.icons import badge
from formatkit_gui.widgets.parts import (
    column,
    frame,
    label,
    refill,
    row,
)


class GridPane(QWidget):
    """The grid that belongs with the selected node, under its legend."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._holder: Item | None = None
        self.view = GridView()
        self.legend = row(spacing=4)
        inside = column(row(self.legend, None, margins=(10, 6)), self.view)
        self.setLayout(column(frame(inside, "footer")))
        self.setFocusProxy(self.view)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setMinimumWidth(1)  # A long legend must not push the other panels aside.
        self.hide()
        self.view.picked.connect(self._reveal)
        session.navigator.item_changed.connect(self._look_for_grid)

    def _look_for_grid(self) -> None:
        outline, item = self._session.navigator.outline, self._session.navigator.item
        if outline:
            self._session.jobs.run("grid", partial(pictures.grid_of, outline, item or outline.root), self._show)
        else:
            self._session.jobs.drop("grid")
            self._show(None)

    def _show(self, holder: Item | None) -> None:
        grid, item = holder.node.grid if holder else None, self._session.navigator.item
        self.setVisible(grid is not None)
        if holder and grid:
            inside = item.route[len(holder.route) :] if item and holder in item.lineage else ()
            self.view.show_grid(grid, inside[0] if inside else None)
            if holder is not self._holder:
                parts: list[QWidget] = [label(f"{holder.label}   ", "heading")]
                for state, name in enumerate(grid.states):
                    if count := grid.cells.count(state):
                        parts.append(QLabel(pixmap=badge(state_colour(state)).pixmap(14)))
                        parts.append(label(f"{printable(name)} {count:,}   ", "muted"))
                refill(self.legend, parts)
        self._holder = holder

    def _reveal(self, index: int) -> None:
        if self._holder:
            self._session.navigator.reveal((*self._holder.route, index))
