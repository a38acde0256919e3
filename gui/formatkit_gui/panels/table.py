"""One format's instances, or an array's elements: a table that can be filtered, grouped, sorted and exported."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QComboBox, QMenu, QToolButton, QWidget

from formatkit import Column, plural, printable
from formatkit_gui.jobs import Jobs
from formatkit_gui.panels.sheet_view import SheetView, as_csv
from formatkit_gui.panels.table_model import Sheet
from formatkit_gui.state.query import Query, completions, condition
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.state.survey import Listing
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.parts import Line, bar, column, entry, frame, named, row, sentence, switch, tip, tool_button
from formatkit_gui.widgets.suggestions import Suggestions

_MS_BEFORE_FILTERING = 250
_LONGEST_MENU_TEXT = 60


class TablePane(QWidget):
    """Each listing keeps its own query. The selected row is the one whose tree is on show, or the selected element.

    `chooser` goes into its bar, and `export_menu` is for the window to fill.
    """

    def __init__(self, session: Session, chooser: QWidget) -> None:
        super().__init__()
        self._session = session
        self.listing: Listing | None = None
        self.queries: dict[str, Query] = {}
        self._opens_first = False
        self._opened: dict[str, Any] = {}
        self._as_of = ""
        self.view = SheetView()
        self.model = self.view.rows
        self.filter = entry("Filter by any word, or as in size>4096 name=java/*", "filter")
        self.suggestions = Suggestions(self.filter, self._completions)
        self.group = named(QComboBox(minimumContentsLength=12), "Group by")
        self.group.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.details = switch("All columns", self._ask, "Also show the columns that are seldom needed")
        self.export_menu = QMenu(self)
        export = tool_button("Export…")
        export.setMenu(self.export_menu)
        export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.tally, self.notes = Line("muted"), Line("muted")
        footer = frame(row(self.tally, self.notes, margins=(9, 3)), "footer")
        self.setLayout(column(bar(chooser, self.details, export), bar(self.filter, self.group), self.view, footer))
        self.setFocusProxy(self.view)
        self._typing = delayed(_MS_BEFORE_FILTERING, self._ask, self)
        self.filter.textChanged.connect(lambda: self._typing.start())
        self.filter.returnPressed.connect(self._filter_now)
        self.group.activated.connect(lambda: self._ask(sort=""))
        self.view.sorted.connect(self._ask)
        self.view.picked.connect(self._open_row)
        self.view.entered_row.connect(self._open_group)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._show_menu)
        self.model.failed.connect(self._tell_failure)
        session.navigator.moved.connect(self._follow_tree)
        session.navigator.item_changed.connect(self._follow_element)

    def show_listing(self, listing: Listing, opens_first: bool = False) -> None:
        is_same = self.listing is not None and self.listing.key == listing.key
        has_same_columns = self.listing is not None and self.listing.columns == listing.columns
        if (live := self._session.live) and not (self.listing and self.listing.table is listing.table):
            self._as_of = live.as_of
        self.listing = listing
        self._opens_first = opens_first or (self._opens_first and is_same)
        if not (is_same and has_same_columns):
            self.view.show_sheet(None)
            self.tally.setText("")
            self.notes.hide()
            self.group.clear()
            self.group.addItem("No grouping", "")
            for each in listing.columns:
                if each.name != "count":
                    self.group.addItem(f"Group by {printable(each.name)}", each.name)
            query = self.queries.get(listing.key, Query())
            self._show_query(replace(query, filter=self.filter.text()) if is_same else query)
        self._ask()

    def set_query(self, query: Query) -> None:
        self._show_query(query)
        self._ask(query.sort)

    def sort_by_current_column(self) -> None:
        self.view.sort_by(max(0, self.view.currentIndex().column()))

    def copy_rows(self) -> None:
        rows = self.view.selected_rows()

        def copy(text: str) -> None:
            QApplication.clipboard().setText(text)
            self._session.note.emit(f"Copied {plural(len(rows), 'row')} as CSV")

        self._session.jobs.run("copy", partial(as_csv, rows), copy, label="Copying")

    def _show_query(self, query: Query) -> None:
        self.filter.setText(query.filter)
        self.group.setCurrentIndex(max(0, self.group.findData(query.group)))
        self.details.setChecked(query.details)

    def _ask(self, sort: str | None = None) -> None:
        self._typing.stop()
        if (listing := self.listing) is None:
            return
        before = self.queries.get(listing.key, Query())
        # An array that has no rows yet has no columns to choose from either.
        group = self.group.currentData() if listing.columns else before.group
        query = Query(self.filter.text(), group, before.sort if sort is None else sort, self.details.isChecked())
        self.queries[listing.key] = query
        waiting = "choose the format again to list it" if listing.deferred else "listing…"
        problem = listing.problem or ("" if listing.array else self._session.survey.problem)
        self.view.placeholder = sentence(problem or waiting)
        if listing.table is None:
            self._session.jobs.drop("table")
            self.view.show_sheet(None)
        else:
            arrange = partial(self._arrange, listing, query)
            self._session.jobs.run("table", arrange, self._show_sheet, failed=self._refuse, label="Arranging rows")

    def _arrange(self, listing: Listing, query: Query) -> Sheet:
        assert listing.table is not None
        input = self._session.input
        with input.registry.blaming(listing.format), input.memory.decoding(listing.format.name):
            return Sheet(listing.table, query, of_array=bool(listing.array))

    def _show_sheet(self, sheet: Sheet) -> None:
        old, had_row = self.model.sheet, self.view.selectionModel().hasSelection()
        self.view.show_sheet(sheet)
        self._say_size(sheet)
        if self._opens_first and len(sheet.table):
            self.view.pick(0)
        elif self.listing and self.listing.array:
            # The selected element may be among the rows that have only now come.
            has_more = old is not None and not had_row and len(sheet.source) > len(old.source)
            self._follow_element(seeks=old is None or old.query != sheet.query or has_more)
        elif old and had_row and not (old.query.group or sheet.query.group) and old.query.filter != sheet.query.filter:
            self._follow_tree(lost=self._open_first_or_none)
        else:
            self._follow_tree(seeks=old is None or old.query != sheet.query)
        self._opens_first = False

    def _follow_tree(self, seeks: bool = True, lost: Callable[[], object] | None = None) -> None:
        """Select the row of the tree on show. `lost` is called if the sheet has none."""
        sheet, outline = self.model.sheet, self._session.navigator.outline
        if sheet is None or sheet.query.group or self.listing is None or self.listing.array:
            return
        place = {"at": outline.target.at, "member": outline.target.member} if outline else {}
        if outline is None or outline.format is not self.listing.format:
            place = {}
        wanted = self._opened if place and all(self._opened.get(key) == place[key] for key in place) else place
        current = self.view.currentIndex().row() if self.view.selectionModel().hasSelection() else None
        if current is None or not wanted or self.model.row(current) != wanted:
            then = partial(self._select, sheet, seeks, lost)
            # A tree may have been asked for by an address inside it.
            whole = {**place, "at": outline.root.at} if place and outline else {}
            self._session.jobs.run("row", partial(sheet.find, wanted, whole), then, failed=lambda _: then(None))

    def _follow_element(self, seeks: bool = True) -> None:
        """Select the row of the element in which the tree's selection lies."""
        sheet, navigator = self.model.sheet, self._session.navigator
        if not (sheet and self.listing and (array := self.listing.array)) or sheet.query.group:
            return
        is_shown = navigator.outline is not None and navigator.outline.target == array.target
        index = array.index_of(navigator.item) if is_shown and navigator.item else None
        current = self.view.currentIndex().row() if self.view.selectionModel().hasSelection() else None
        self._session.jobs.drop("row")
        if index is None:
            self.view.clearSelection()
        elif current is None or self.model.row(current).get(sheet.source.names[0]) != index:
            self._session.jobs.run("row", partial(sheet.find_element, index), partial(self._select, sheet, seeks, None))

    def _select(self, sheet: Sheet, seeks: bool, lost: Callable[[], object] | None, index: int | None) -> None:
        if sheet is not self.model.sheet:
            return
        if index is None:
            self.view.clearSelection()
            if lost:
                lost()
        elif seeks:
            self.view.centre_on(index)
        else:
            scrolled = self.view.verticalScrollBar().value()
            self.view.mark(index)
            self.view.verticalScrollBar().setValue(scrolled)

    def _open_first_or_none(self) -> None:
        if self.model.rowCount():
            self.view.pick(0)
        else:
            self._session.navigator.clear()

    def _say_size(self, sheet: Sheet) -> None:
        shown, total = len(sheet.table), len(sheet.source)
        size = plural(total, "row") if shown == total else f"{shown:,} of {plural(total, 'row')}"
        extent = plural(shown, "group") if sheet.query.group else size
        self.tally.setText(", ".join(filter(None, (extent, self._standing()))))
        self.view.placeholder = "No row matches the filter." if total else "There is none in this input."
        notes = ["Double-click a group to see its rows"] if sheet.query.group else sheet.source.notes
        self.notes.setText(sentence(notes[0]) if notes else "")
        self.notes.setToolTip(tip(*notes))
        self.notes.setVisible(bool(notes))

    def _standing(self) -> str:
        """Why the rows are not all that there are now, if they are not."""
        if (listing := self.listing) and listing.outdated:
            return f"from before the edit; {listing.problem or 'listing again…'}"
        if listing and listing.is_partial:
            return listing.problem or "and the rest are being listed…"
        return self._as_of

    def _refuse(self, message: str) -> None:
        self.view.show_sheet(None)
        self.tally.setText("")
        self.view.placeholder = sentence(message)

    def _completions(self, text: str) -> tuple[Jobs, Callable[[], list[str]]] | None:
        table = self.listing.table if self.listing else None
        return None if table is None else (self._session.jobs, partial(completions, table, text))

    def _filter_now(self) -> None:
        self._ask()
        self.view.setFocus()

    def _open_row(self, index: int) -> None:
        sheet, row = self.model.sheet, self.model.row(index)
        if not (self.listing and sheet and row) or sheet.query.group:
            return
        if array := self.listing.array:
            self._session.navigator.show_element(array, row[sheet.source.names[0]])
        else:
            self._opened = row
            self._session.navigator.show(
                Target(self.listing.format.name, row["at"], self.listing.options, row.get("member"))
            )

    def _open_group(self, index: int) -> None:
        if (sheet := self.model.sheet) and sheet.query.group and (row := self.model.row(index)):
            self._session.navigator.depart()
            self._opens_first = True
            self._narrow(sheet, condition(sheet.table.column(sheet.query.group), row[sheet.query.group]))

    def _narrow(self, sheet: Sheet, term: str) -> None:
        self.set_query(replace(sheet.query, filter=f"{sheet.query.filter} {term}".strip(), group="", sort=""))

    def _show_menu(self, point: QPoint) -> None:
        index, sheet = self.view.indexAt(point), self.model.sheet
        if sheet is None or not (cells := self.model.row(index.row()) if index.isValid() else None):
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        each = sheet.columns[index.column()]
        for text, act in self._acts_on(sheet, each, cells[each.name]):
            menu.addAction(printable(text)[:_LONGEST_MENU_TEXT].replace("&", "&&"), act)
        menu.popup(self.view.viewport().mapToGlobal(point))

    def _acts_on(self, sheet: Sheet, each: Column, value: Any) -> list[tuple[str, Callable[[], object]]]:
        acts: list[tuple[str, Callable[[], object]]] = []
        if not sheet.query.group or each.name == sheet.query.group:
            term = condition(each, value)
            acts.append((f"Filter by {term}", partial(self._narrow, sheet, term)))
            without = replace(sheet.query, filter=f"{sheet.query.filter} {term.replace('=', '!=', 1)}".strip())
            acts.append((f"Leave out {term}", partial(self.set_query, without)))
        if not sheet.query.group and self.group.findData(each.name) > 0:
            grouped = replace(sheet.query, group=each.name, sort="")
            acts.append((f"Group by {each.name}", partial(self.set_query, grouped)))
        acts.append(("Copy the cell", partial(QApplication.clipboard().setText, printable(each.text(value)))))
        return [*acts, ("Copy the rows as CSV", partial(self._session.attempt, self.copy_rows))]

    def _tell_failure(self, message: str) -> None:
        if self.listing:
            plugin = self._session.input.registry.plugin_of(self.listing.format)
            self._session.problem.emit(f"plugin {plugin} failed to give a row of {self.listing.format.name}: {message}")
