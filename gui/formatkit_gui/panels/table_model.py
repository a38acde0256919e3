"""A Table of any length, as Qt's item views take it."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from heapq import nlargest
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QAbstractTableModel, QRectF, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from formatkit import Column, printable
from formatkit_gui.jobs import explain
from formatkit_gui.state.query import Query
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.parts import tip
from formatkit_gui.widgets.rows import LEFT, NOWHERE, RIGHT, Index, Role
from formatkit_gui.widgets.theme import code_font, colours, faded

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from formatkit import Table

_ROWS_A_BLOCK = 32
_BLOCKS_KEPT = 64
_ROWS_SAMPLED = 96
_TEXTS_MEASURED = 6
_LONGEST_CELL = 300


class Sheet:
    """A query's result, ready to be shown. Making one works out lazy columns, so a job does it.

    In a grouped sheet the `bar_column` is drawn as bars, of which the longest stands for `peak`.
    A source that is `of_array` has each row's own position in its first column.
    """

    def __init__(self, source: Table, query: Query, of_array: bool = False) -> None:
        self.source = source
        self.query = query
        self.table = query.apply(source)
        self.columns = query.shown(self.table)
        keys = [column.name for column in self.columns] + [
            name for name in ("at", "member") if name in self.table.names
        ]
        self._positions = self.table[source.names[0]] if of_array and not query.group else None
        shown = (self.table if self._positions is None else source).select(*keys)
        # No method, since in a cycle the sheet's columns would stay until the window is idle.
        read = partial(_read_rows, shown, self._positions)
        self._block: Callable[[int], list[dict[str, Any]]] = lru_cache(_BLOCKS_KEPT)(
            lambda number: read(slice(number * _ROWS_A_BLOCK, (number + 1) * _ROWS_A_BLOCK))
        )
        sample = read(slice(0, None, max(1, len(self.table) // _ROWS_SAMPLED))) + self._block(0)
        self.longest = [nlargest(_TEXTS_MEASURED, {_text(c, row[c.name]) for row in sample}, len) for c in self.columns]
        totals = [name for name in self.table.names[1:] if name.startswith("total_") and not of_array]
        self.bar_column = [*totals, "count"][0] if query.group else next(iter(totals), None)
        self.peak = int(self.table[self.bar_column].max(initial=1)) if self.bar_column else 1

    def row(self, index: int) -> dict[str, Any]:
        return self._block(index // _ROWS_A_BLOCK)[index % _ROWS_A_BLOCK]

    def find(self, *choices: dict[str, Any]) -> int | None:
        """The row of the first choice that has one."""
        return next((index for index in map(self._find, choices) if index is not None), None)

    def find_element(self, index: int) -> int | None:
        """The row of an array's element."""
        rows: list[int] = [] if self._positions is None else (self._positions == index).nonzero()[0].tolist()
        return next(iter(rows), None)

    def _find(self, wanted: dict[str, Any]) -> int | None:
        """The row with the `at` and `member` of another sheet's row. Of several, one that is like it in all else."""
        if self.query.group or "at" not in self.table.names or wanted.get("at") is None:
            return None
        same_place = (self.table["at"] == wanted["at"]).nonzero()[0]
        if "member" in self.table.names:
            same_place = same_place[self.table.take(same_place)["member"] == wanted.get("member")]
        rows: list[int] = same_place[:_ROWS_SAMPLED].tolist()
        return next((index for index in rows if self.row(index) == wanted), next(iter(rows), None))


def _read_rows(table: Table, positions: NDArray[Any] | None, rows: slice) -> list[dict[str, Any]]:
    """An array's rows come from the source by their `positions`, which spares a sorted copy of every column."""
    return list(table.take(rows if positions is None else positions[rows]))


class TableModel(QAbstractTableModel):
    """`failed` tells of a plugin's exception, met while it named a cell."""

    failed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.sheet: Sheet | None = None
        self._code_font = code_font()
        self._has_failed = False

    def show_sheet(self, sheet: Sheet | None) -> None:
        self.beginResetModel()
        self.sheet, self._has_failed = sheet, False
        self.endResetModel()

    def row(self, index: int) -> dict[str, Any]:
        """Empty if it can't be read."""
        try:
            return self.sheet.row(index) if self.sheet else {}
        except Exception as error:
            if not self._has_failed:
                self._has_failed = True
                self.failed.emit(explain(error))
            return {}

    def rowCount(self, parent: Index = NOWHERE) -> int:
        return len(self.sheet.table) if self.sheet and not parent.isValid() else 0

    def columnCount(self, parent: Index = NOWHERE) -> int:
        return len(self.sheet.columns) if self.sheet and not parent.isValid() else 0

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.TEXT) -> Any:
        if (
            self.sheet is None
            or role not in (Role.TEXT, Role.TIP, Role.ALIGNMENT)
            or orientation != Qt.Orientation.Horizontal
        ):
            return None
        column = self.sheet.columns[section]
        arrow = {column.name: " ↑", f"-{column.name}": " ↓"}.get(self.sheet.query.sort, "")
        answers = {Role.TEXT: printable(column.name) + arrow, Role.TIP: tip(column.help)}
        return (answers | {Role.ALIGNMENT: _alignment(column)}).get(role)

    @guarded
    def data(self, index: Index, role: int = Role.TEXT) -> Any:
        if self.sheet is None or not index.isValid():
            return None
        column = self.sheet.columns[index.column()]
        match role:
            case Role.TEXT:
                return _text(column, self.row(index.row()).get(column.name))
            case Role.FONT if column.kind == "address":
                return self._code_font
            case Role.ALIGNMENT:
                return _alignment(column)
            case Role.TIP:
                return tip(column.text(self.row(index.row()).get(column.name)))
        if role == Role.SHARE and column.name == self.sheet.bar_column:
            return max(0, self.row(index.row()).get(column.name) or 0) / self.sheet.peak
        return None


class BarDelegate(QStyledItemDelegate):
    """Draws a cell's share as a bar behind its number."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if share := index.data(Role.SHARE):
            room = QRectF(option.rect.adjusted(8, 4, -2, -4))
            room.setWidth(max(1.0, room.width() * share))
            painter.fillRect(room, faded(colours().accent, 0.3))


def _text(column: Column, value: Any) -> str:
    counts = column.quantity or column.name == "count" or column.name.startswith(("total_", "max_"))
    return f"{value:,}" if counts and isinstance(value, int) else printable(column.text(value)[:_LONGEST_CELL])


def _alignment(column: Column) -> Qt.AlignmentFlag:
    return RIGHT if column.kind in ("integer", "float") else LEFT
