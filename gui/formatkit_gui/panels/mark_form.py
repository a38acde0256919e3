"""The form for a watch or a bookmark."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from formatkit import UsageError, parse_address
from formatkit_gui.state.marks import COLOURS, Mark
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.forms import Form
from formatkit_gui.widgets.icons import badge


def mark_of_selection(session: Session) -> Mark:
    """A new mark on the selected bytes, named after the selected node if they are its bytes."""
    selection, item = session.selection, session.navigator.item
    if selection.space.input is None:
        raise UsageError(
            f"the bytes of {selection.space.memory.name} are made by the format; mark those that they come from"
        )
    is_node = item is not None and (item.at, item.size) == (selection.start, selection.size)
    name = item.path or item.label if item and is_node else f"{selection.start:#x}"
    return Mark(
        selection.start, max(1, selection.size), name, session.marks.next_colour(), member=selection.space.member
    )


class MarkForm(Form):
    def __init__(self, parent: QWidget, title: str, mark: Mark, then: Callable[[Mark], object]) -> None:
        super().__init__(parent, title, title.split()[0])
        self._mark = mark
        self._then = then
        self.name = QLineEdit(mark.name)
        self.address = QLineEdit(f"{mark.address:#x}")
        self.length = QLineEdit(str(mark.size))
        self.colour = QComboBox()
        self.note = QLineEdit(mark.note, placeholderText="Why it matters (optional)")
        for name, colour in COLOURS.items():
            self.colour.addItem(badge(colour), name.title(), colour)
        self.colour.setCurrentIndex(max(0, self.colour.findData(mark.colour)))
        fields = {
            "&Name": self.name,
            "&Address": self.address,
            "&Bytes": self.length,
            "&Colour": self.colour,
            "N&ote": self.note,
        }
        for caption, field in fields.items():
            self.fields.addRow(caption, field)
        self.name.selectAll()
        self.name.setFocus()

    def submit(self) -> None:
        address, size = parse_address(self.address.text()), parse_address(self.length.text())
        if not 0 < size <= (1 << 64) - address:
            raise UsageError("a mark covers at least one byte, and ends within the 64-bit address space")
        name = self.name.text().strip() or f"{address:#x}"
        colour, note = self.colour.currentData(), self.note.text()
        self._then(replace(self._mark, address=address, size=size, name=name, colour=colour, note=note))
