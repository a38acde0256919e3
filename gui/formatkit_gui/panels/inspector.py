"""What is under the cursor: the selected field's bits, what contains the address, and the value in every width."""

from __future__ import annotations

import struct
from functools import partial
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QGridLayout, QLabel, QScrollArea, QWidget

from formatkit import Place
from formatkit_gui.state import pictures
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.bits import BitsView
from formatkit_gui.widgets.parts import Line, Panel, column, frame, label, named, refill, row, tool_button
from formatkit_gui.widgets.theme import code_font

Order = Literal["big", "little"]

_SIZES = (1, 2, 4, 8)
_READINGS = ("Unsigned", "Signed", "Float")
_FLOAT_CODES = {2: "e", 4: "f", 8: "d"}


class Inspector(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.bits = BitsView()
        self.values = Values(session)
        self.places = column()
        self._asked: tuple[object, int, int] | None = None
        sheet = frame(column(self.bits, self.values, self.places, None, margins=(10, 8), spacing=7), "sheet")
        scroller = QScrollArea(widgetResizable=True)
        scroller.setWidget(sheet)
        self.fill(scroller, focus=self.values.reading)
        self.bits.hide()
        session.navigator.item_changed.connect(self._ask_for_bits)
        session.selection.changed.connect(self._ask_whatis)
        session.bytes_changed.connect(self._ask_whatis)
        session.survey.described.connect(self._ask_whatis)

    def _ask_for_bits(self) -> None:
        outline, item = self._session.navigator.outline, self._session.navigator.item
        self._session.jobs.run(
            "bits", lambda: pictures.word_of(outline, item) if outline and item else None, self.bits.show_word
        )

    def _ask_whatis(self) -> None:
        space, cursor = self._session.selection.space, self._session.selection.cursor
        asked, self._asked = self._asked, (space, cursor, space.memory.generation)
        if asked != self._asked:
            whatis = partial(space.input.whatis, cursor) if space.input else list
            self._session.jobs.run("whatis", whatis, partial(self._show_places, space.member, cursor))

    def _show_places(self, member: str | None, address: int, places: list[Place]) -> None:
        refill(self.places, [self._place_row(place, member, address) for place in places])

    def _place_row(self, place: Place, member: str | None, address: int) -> QWidget:
        text = Line()
        text.setText(place.text)
        if place.kind == "instance" and place.format in self._session.input.registry.formats:
            show = partial(self._session.navigator.show, Target(place.format, place.at, place.options, member), address)
            name: QWidget = tool_button(place.format.replace("&", "&&"), show, "Decode this")
            name.setProperty("role", "link")
        else:
            name = label(place.format if place.kind == "instance" else place.kind, "muted")
            text.setText(place.text.removeprefix(f"{place.kind} "))
        holder = frame(row(name, None))
        holder.setMinimumWidth(self.values.first_column)
        holder.setFixedHeight(self.fontMetrics().height() + 2)
        holder.setMaximumWidth(max(self.values.first_column, name.sizeHint().width()))
        return frame(row(holder, text, spacing=12))


class Values(QWidget):
    """For each byte order a line in hex and a line as `reading` says. The memory's own order comes first."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._selection = session.selection
        self.reading = named(QComboBox(), "How the second lines read the bytes", show=True)
        self.reading.addItems(_READINGS)
        self.first_column = self.fontMetrics().horizontalAdvance("0" * 13)
        self._orders = [label(role="muted"), label(role="muted")]
        self._cells: dict[tuple[int, int], QLabel] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(12)
        grid.setVerticalSpacing(1)
        grid.setColumnMinimumWidth(0, self.first_column)
        grid.addWidget(self.reading, 0, 0, Qt.AlignmentFlag.AlignLeft)
        for position, name in enumerate(self._orders):
            grid.addWidget(name, 1 + 2 * position, 0)
        for position, size in enumerate(_SIZES, 1):
            grid.addWidget(label(f"{8 * size} bits", "muted"), 0, position)
            grid.setColumnStretch(position, size + 3)
            for line in range(4):
                cell = self._cells[line, size] = label(role="muted" if line % 2 else "")
                cell.setFont(code_font())
                cell.setMinimumWidth(1)
                cell.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
                grid.addWidget(cell, 1 + line, position)
        for signal in (session.selection.changed, session.bytes_changed, self.reading.currentIndexChanged):
            signal.connect(self._show)
        self._show()

    def _show(self) -> None:
        memory, cursor = self._selection.space.memory, self._selection.cursor
        orders: tuple[Order, Order] = ("big", "little") if memory.endian == "big" else ("little", "big")
        for position, order in enumerate(orders):
            self._orders[position].setText(f"{order}-endian")
            for size in _SIZES:
                data, absent = memory.peek(cursor, size)
                as_hex = f"0x{int.from_bytes(data, order):0{2 * size}x}"
                lines = ("??", "") if absent else (as_hex, _read(data, order, self.reading.currentText()))
                for line, text in enumerate(lines, 2 * position):
                    self._cells[line, size].setText(text)


def _read(data: bytes, order: Order, reading: str) -> str:
    if reading != "Float":
        return str(int.from_bytes(data, order, signed=reading == "Signed"))
    if code := _FLOAT_CODES.get(len(data)):
        return f"{struct.unpack(('>' if order == 'big' else '<') + code, data)[0]:.{3 * len(data) // 2}g}"
    return ""
