"""One format's instances: a table that can be filtered, grouped, sorted and exported."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QComboBox, QMenu, QToolButton, QWidget

from formatkit import plural, printable
from formatkit_gui.panels.table_model import BarDelegate, Sheet, TableModel
from formatkit_gui.state.query import Query, condition
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.state.survey import Listing
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.parts import bar, column, entry, label, named, sentence, tip, tool_button
from formatkit_gui.widgets.rows import RowView
from formatkit_gui.widgets.theme import code_font

_MS_BEFORE_FILTERING = 250
_PADDING = 20
_BAR_WIDTH = 260
_NARROWEST_CUT = 150


class TablePane(QWidget):
    """Each format keeps its own query. `export_menu` is for the window to fill."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.listing: Listing | None = None
        self._queries: dict[str, Query] = {}
        self._wanted: int | bool = False
        self.model = TableModel()
        self.view = RowView(self.model)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._bars = BarDelegate(self)
        self.filter = entry("Filter by any word, or as in size>4096 name=java/*", "filter")
        self.group = named(QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents), "Group by")
        self.details = tool_button("All columns", self._ask, "Also show the columns that are seldom needed")
        self.details.setCheckable(True)
        self.export_menu = QMenu(self)
        export = tool_button("Export…")
        export.setMenu(self.export_menu)
        export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.tally = label(role="muted")
        self.notes = label(role="muted", wrap=True)
        self.notes.setContentsMargins(9, 3, 9, 3)
        top = bar(self.filter, self.tally, self.group, self.details, export)
        self.setLayout(column(top, self.view, self.notes))
        self.setFocusProxy(self.view)
        self._typing = delayed(_MS_BEFORE_FILTERING, self._ask, self)
        self.filter.textChanged.connect(lambda: self._typing.start())
        self.filter.returnPressed.connect(self._filter_now)
        self.group.activated.connect(lambda: self._ask(sort=""))
        self.view.horizontalHeader().sectionClicked.connect(self._sort_by)
        self.view.picked.connect(self._open_row)
        self.view.entered_row.connect(self._open_group)
        self.model.failed.connect(self._tell_failure)

    def show_listing(self, listing: Listing, wanted: int | bool = False) -> None:
        """`wanted` is the address of a row to select or, as True, says to open the first."""
        same_format = self.listing is not None and self.listing.format is listing.format
        self.listing = listing
        self._wanted = self._wanted if wanted is False and same_format else wanted
        if not same_format:
            self.model.show_sheet(None)
            self.tally.clear()
            self.notes.hide()
            self.group.clear()
            self.group.addItem("No grouping", "")
            for each in listing.format.columns:
                if each.name != "count":
                    self.group.addItem(f"Group by {printable(each.name)}", each.name)
            self._show_query(self._queries.get(listing.format.name, Query()))
        self._ask()

    def _show_query(self, query: Query) -> None:
        self.filter.setText(query.filter)
        self.group.setCurrentIndex(self.group.findData(query.group))
        self.details.setChecked(query.details)

    def _ask(self, sort: str | None = None) -> None:
        self._typing.stop()
        if (listing := self.listing) is None:
            return
        sort = self._queries.get(listing.format.name, Query()).sort if sort is None else sort
        query = Query(self.filter.text(), self.group.currentData(), sort, self.details.isChecked())
        self._queries[listing.format.name] = query
        waiting = "choose the format again to list it" if listing.deferred else "listing…"
        self.view.placeholder = sentence(listing.problem or self._session.survey.problem or waiting)
        if listing.table is None:
            self._session.jobs.drop("table")
            self.model.show_sheet(None)
        else:
            arrange = partial(self._arrange, listing, query, self._wanted)
            self._session.jobs.run("table", arrange, self._show_sheet, failed=self._refuse, label="Arranging rows")

    def _arrange(self, listing: Listing, query: Query, wanted: int | bool) -> tuple[Sheet, int | None]:
        assert listing.table is not None
        with (
            self._session.input.registry.blaming(listing.format),
            self._session.input.memory.decoding(listing.format.name),
        ):
            sheet = Sheet(listing.table, query)
            if isinstance(wanted, bool) or query.group:
                return sheet, None
            return sheet, next(iter((sheet.table["at"] == wanted).nonzero()[0][:1].tolist()), None)

    def _show_sheet(self, arranged: tuple[Sheet, int | None]) -> None:
        (sheet, wanted_row), old = arranged, self.model.sheet
        unchanged = old is not None and old.query == sheet.query
        selected = self.view.currentIndex().row() if self.view.selectionModel().hasSelection() else None
        scrolled = self.view.verticalScrollBar().value() if unchanged else 0
        self.model.show_sheet(sheet)
        if old is None or (old.columns, old.query.filter) != (sheet.columns, sheet.query.filter):
            self._fit_columns(sheet)
        self.view.doItemsLayout()
        self.view.verticalScrollBar().setValue(scrolled)
        self._say_size(sheet)
        if self._wanted is True and len(sheet.table):
            self.view.pick(0)
        elif wanted_row is not None:
            self.view.centre_on(wanted_row)
        elif unchanged and selected is not None and selected < len(sheet.table):
            self.view.mark(selected)
        self._wanted = False

    def _say_size(self, sheet: Sheet) -> None:
        shown, total = len(sheet.table), len(sheet.source)
        if sheet.query.group:
            self.tally.setText(plural(shown, "group"))
        else:
            self.tally.setText(plural(total, "row") if shown == total else f"{shown:,} of {plural(total, 'row')}")
        self.view.placeholder = "No row matches the filter." if total else "There is none in this input."
        notes = ["Double-click a group to see its rows"] if sheet.query.group else sheet.source.notes
        self.notes.setText(sentence(notes[0]) if notes else "")
        self.notes.setToolTip(tip(*notes))
        self.notes.setVisible(bool(notes))

    def _refuse(self, message: str) -> None:
        self.model.show_sheet(None)
        self.tally.clear()
        self.view.placeholder = sentence(message)

    def _fit_columns(self, sheet: Sheet) -> None:
        """Each column takes what it needs. If that is too much, the widest columns of text give way."""
        plain, code = self.fontMetrics(), QFontMetrics(code_font())
        widths = []
        for position, (each, longest) in enumerate(zip(sheet.columns, sheet.longest, strict=True)):
            has_bars = each.name == sheet.bar_column
            self.view.setItemDelegateForColumn(position, self._bars if has_bars else None)  # type: ignore[arg-type]
            need = max(map((code if each.kind == "address" else plain).horizontalAdvance, longest), default=0)
            widths.append(max(need, plain.horizontalAdvance(f"{each.name} ↑"), _BAR_WIDTH * has_bars) + _PADDING)
        cap, room = max(widths), max(self.view.viewport().width(), 600) - 14
        while cap > _NARROWEST_CUT and sum(min(width, cap) for width in widths) > room:
            cap -= 4
        for position, width in enumerate(widths):
            self.view.setColumnWidth(position, min(width, cap))

    def _filter_now(self) -> None:
        self._ask()
        self.view.setFocus()

    def _sort_by(self, position: int) -> None:
        if sheet := self.model.sheet:
            each = sheet.columns[position]
            # Of amounts, the biggest are the ones that people look for.
            falls_first = each.quantity or (sheet.query.group and position)
            cycle = [f"-{each.name}", each.name, ""] if falls_first else [each.name, f"-{each.name}", ""]
            self._ask(sort=cycle[(cycle.index(sheet.query.sort) + 1) % 3] if sheet.query.sort in cycle else cycle[0])

    def sort_by_current_column(self) -> None:
        self._sort_by(max(0, self.view.currentIndex().column()))

    def _open_row(self, index: int) -> None:
        sheet, row = self.model.sheet, self.model.row(index)
        if self.listing and sheet and row and not sheet.query.group:
            self._session.navigator.show(
                Target(self.listing.format.name, row["at"], self.listing.options, row.get("member"))
            )

    def _open_group(self, index: int) -> None:
        if (sheet := self.model.sheet) and sheet.query.group and (row := self.model.row(index)):
            term = condition(sheet.table.column(sheet.query.group), row[sheet.query.group])
            self._show_query(replace(sheet.query, filter=f"{sheet.query.filter} {term}".strip(), group=""))
            self._wanted = True
            self._ask(sort="")

    def _tell_failure(self, message: str) -> None:
        if self.listing:
            plugin = self._session.input.registry.plugin_of(self.listing.format)
            self._session.problem.emit(f"plugin {plugin} failed to give a row of {self.listing.format.name}: {message}")
