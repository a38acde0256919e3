"""What is under the cursor: the selected field's bits, the value in every width, and what contains the address."""

from __future__ import annotations

import struct
from functools import partial
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFormLayout, QGridLayout, QLabel, QScrollArea, QWidget

from formatkit import Place
from formatkit_gui.state import pictures
from formatkit_gui.state.recognition import places_at
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.bits import BitsView
from formatkit_gui.widgets.parts import Line, Panel, column, frame, label, named, tip, tool_button
from formatkit_gui.widgets.theme import code_font

Order = Literal["big", "little"]

_SIZES = (1, 2, 4, 8)
_READINGS = ("Hex", "Unsigned", "Signed", "Float")
_FLOAT_CODES = {2: "e", 4: "f", 8: "d"}


class Inspector(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.bits = BitsView()
        self.values = Values(session)
        self.places = QFormLayout(horizontalSpacing=12, verticalSpacing=1)
        self.places.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._asked: tuple[object, int, int] | None = None
        sheet = frame(column(self.bits, self.places, self.values, None, margins=(10, 6), spacing=6), "sheet")
        scroller = QScrollArea(widgetResizable=True)
        scroller.setWidget(sheet)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.fill(scroller, focus=self.values.reading)
        self.bits.hide()
        session.navigator.item_changed.connect(self._ask_for_bits)
        session.navigator.tree_changed.connect(self._ask_whatis_of_a_spec)
        for signal in (session.selection.changed, session.bytes_changed, session.survey.described):
            signal.connect(self._ask_whatis)

    def _ask_for_bits(self) -> None:
        outline, item = self._session.navigator.outline, self._session.navigator.item
        work = partial(pictures.word_of, outline, item) if outline and item else lambda: None
        self._session.jobs.run("bits", work, self.bits.show_word)

    def _ask_whatis_of_a_spec(self) -> None:
        """For the file of a bare spec, the answer comes from the tree on show."""
        if (outline := self._session.navigator.outline) and outline.format.gives_way:
            self._asked = None
            self._ask_whatis()

    def _ask_whatis(self) -> None:
        space, cursor = self._session.selection.space, self._session.selection.cursor
        outline = self._session.navigator.outline
        asked, self._asked = self._asked, (space, cursor, space.memory.generation)
        if asked != self._asked:
            whatis = partial(places_at, outline, space, cursor)
            self._session.jobs.run("whatis", whatis, partial(self._show_places, space.member, cursor))

    def _show_places(self, member: str | None, address: int, places: list[Place]) -> None:
        """Innermost first, so that what says least is what a short panel cuts off."""
        while self.places.rowCount():
            self.places.removeRow(0)
        for place in reversed(places):
            text = Line()
            text.setText(place.text.removeprefix(f"{place.kind} "))
            name: QWidget
            if place.kind == "instance" and place.format in self._session.input.registry.formats:
                target = Target(place.format, place.at, place.options, member)
                show = partial(self._session.navigator.show, target, address)
                name = tool_button(place.format.replace("&", "&&"), show, "Decode this")
                name.setProperty("role", "link")
            else:
                name = label(place.format if place.kind == "instance" else place.kind, "muted")
            name.setFixedHeight(text.sizeHint().height())
            self.places.addRow(name, text)


class Values(QWidget):
    """A column for each byte order, the memory's own first. A cell's tool tip has every reading."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._selection = session.selection
        self.reading = named(QComboBox(), "How to read the bytes at the cursor", show=True)
        self.reading.addItems(_READINGS)
        self._orders = [label(role="muted"), label(role="muted")]
        self.cells: dict[tuple[int, int], QLabel] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(10)
        grid.setVerticalSpacing(1)
        for position, caption in enumerate((self.reading, *self._orders)):
            grid.addWidget(caption, 0, position)
            grid.setColumnStretch(position, bool(position))
        for line, size in enumerate(_SIZES, 1):
            grid.addWidget(label(f"{8 * size} bits", "muted"), line, 0)
            for order in range(2):
                cell = self.cells[order, size] = label()
                cell.setFont(code_font())
                cell.setMinimumWidth(1)
                cell.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
                grid.addWidget(cell, line, 1 + order)
        for signal in (session.selection.changed, session.bytes_changed, self.reading.currentIndexChanged):
            signal.connect(self._show)
        self._show()

    def _show(self) -> None:
        memory, cursor = self._selection.space.memory, self._selection.cursor
        orders: tuple[Order, Order] = ("big", "little") if memory.endian == "big" else ("little", "big")
        for line, order in enumerate(orders):
            self._orders[line].setText(f"{order}-endian")
            for size in _SIZES:
                data, absent = memory.peek(cursor, size)
                readings = {} if absent else _readings(data, order)
                cell = self.cells[line, size]
                cell.setText(readings.get(self.reading.currentText(), "??" if absent else ""))
                cell.setToolTip(tip(*(f"{name}: {text}" for name, text in readings.items())))


def _readings(data: bytes, order: Order) -> dict[str, str]:
    unsigned, signed = int.from_bytes(data, order), int.from_bytes(data, order, signed=True)
    texts = [f"0x{unsigned:0{2 * len(data)}x}", str(unsigned), str(signed)]
    if code := _FLOAT_CODES.get(len(data)):
        (number,) = struct.unpack((">" if order == "big" else "<") + code, data)
        texts.append(f"{number:.{3 * len(data) // 2 + 1}g}")
    return dict(zip(_READINGS, texts, strict=False))
