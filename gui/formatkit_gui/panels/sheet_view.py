"""Shows a Sheet: fits its columns, sorts by a header, and copies rows."""

from __future__ import annotations

import io

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontMetrics, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView

import formatkit
from formatkit import Table, UsageError
from formatkit.lazy import numpy as np
from formatkit_gui.panels.table_model import BarDelegate, Sheet, TableModel
from formatkit_gui.widgets.rows import RowView
from formatkit_gui.widgets.theme import code_font

_PADDING = 20
_BAR_WIDTH = 110
_NARROWEST_CUT = 110
_MOST_COPIED = 100_000


class SheetView(RowView):
    """`sorted` gives the sort of a Query that a click on a header asks for."""

    sorted = Signal(str)

    def __init__(self, placeholder: str = "") -> None:
        self.rows = TableModel()
        super().__init__(self.rows, placeholder)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self._bars = BarDelegate(self)
        self.horizontalHeader().sectionClicked.connect(self.sort_by)

    def show_sheet(self, sheet: Sheet | None) -> None:
        """A sheet with the same query keeps its place."""
        old, scrolled = self.rows.sheet, self.verticalScrollBar().value()
        self.rows.show_sheet(sheet)
        if sheet and (old is None or (old.columns, old.longest) != (sheet.columns, sheet.longest)):
            self._fit_columns(sheet)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scrolled if old and sheet and old.query == sheet.query else 0)

    def sort_by(self, position: int) -> None:
        if sheet := self.rows.sheet:
            each, sort = sheet.columns[position], sheet.query.sort
            # Of amounts, the biggest are the ones that people look for.
            falls_first = each.quantity or each.name == "count" or (sheet.query.group and position)
            cycle = [f"-{each.name}", each.name, ""] if falls_first else [each.name, f"-{each.name}", ""]
            self.sorted.emit(cycle[(cycle.index(sort) + 1) % len(cycle)] if sort in cycle else cycle[0])

    def selected_rows(self) -> Table:
        """With the columns on show."""
        selection = self.selectionModel().selection()
        parts = sorted((part.top(), part.bottom() + 1) for part in map(selection.at, range(selection.count())))
        if not (parts and (sheet := self.rows.sheet)) or sum(end - top for top, end in parts) > _MOST_COPIED:
            raise UsageError(f"select from 1 to {_MOST_COPIED:,} rows to copy; Export writes any number")
        rows = np.concatenate([np.arange(*part) for part in parts])
        return sheet.table.take(rows).select(*(column.name for column in sheet.columns))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.rows.sheet and abs(event.size().width() - event.oldSize().width()) > _PADDING:
            self._fit_columns(self.rows.sheet)

    def _fit_columns(self, sheet: Sheet) -> None:
        """Each column takes what it needs. If that is too much, the widest columns of text give way."""
        plain, code = self.fontMetrics(), QFontMetrics(code_font())
        widths = []
        for position, (each, longest) in enumerate(zip(sheet.columns, sheet.longest, strict=True)):
            has_bars = each.name == sheet.bar_column
            self.setItemDelegateForColumn(position, self._bars if has_bars else None)  # type: ignore[arg-type]
            need = max(map((code if each.kind == "address" else plain).horizontalAdvance, longest), default=0)
            widths.append(max(need, plain.horizontalAdvance(f"{each.name} ↑"), _BAR_WIDTH * has_bars) + _PADDING)
        is_text = [each.kind not in ("address", "integer", "float") for each in sheet.columns]
        # A row's own address comes last, and may well be out of sight.
        wanted = [index for index, each in enumerate(sheet.columns) if each.name != "at"]

        def cut(cap: int) -> list[int]:
            return [min(width, cap) if gives_way else width for width, gives_way in zip(widths, is_text, strict=True)]

        cap = max(widths, default=0)
        while cap > _NARROWEST_CUT and sum(cut(cap)[index] for index in wanted) > self.width() - 14:
            cap -= 8
        for position, width in enumerate(cut(cap)):
            self.setColumnWidth(position, width)


def as_csv(table: Table) -> str:
    formatkit.write_csv(table, text := io.StringIO())
    return text.getvalue()
