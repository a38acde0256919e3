"""The panels that are built from what a format declares: a master and a detail table, and a hierarchy of sizes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from PySide6.QtGui import QShowEvent

from formatkit import Format, MasterDetail, Share, Sizes, Table, byte_count, plural
from formatkit_gui.panels.sheet_view import SheetView
from formatkit_gui.panels.table_model import Sheet
from formatkit_gui.state.query import Query
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.parts import Line, Panel, bar, column, entry, frame, label, row, sentence, split, tool_button
from formatkit_gui.widgets.rows import Heading, ListView, RowView
from formatkit_gui.widgets.treemap import Treemap

T = TypeVar("T")

_MS_BEFORE_FILTERING = 250
_MS_BEFORE_RENEWING = 600
_LONGEST_ABOUT = 400


def panel_name(format: Format, view: MasterDetail | Sizes) -> str:
    return f"{format.name}: {view.title}"


class ViewPanel(Panel):
    """It does its work when it is first in sight, and again if the bytes have changed since."""

    def __init__(self, session: Session, format: Format, title: str) -> None:
        super().__init__()
        self._session = session
        self._format = format
        self._title = title
        self._is_due = True
        self.again = tool_button("Run again", self._start)
        self.again.hide()
        self._renew = delayed(_MS_BEFORE_RENEWING, self._start_if_due, self)
        self._waiting: dict[str, RowView] = {}
        session.jobs.cancelled.connect(self._cancelled)
        # A live process would never let a long walk finish.
        (session.survey.described if session.live else session.bytes_changed).connect(self._outdate)

    def load(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self._start_if_due()

    def _work(
        self, view: RowView, make: Callable[..., T], arguments: tuple[Any, ...], then: Callable[[T], object]
    ) -> None:
        input, channel = self._session.input, f"view {id(view)}"

        def work() -> T:
            with input.registry.blaming(self._format), input.memory.decoding(self._format.name):
                return make(input, *arguments)

        def refuse(message: str) -> None:
            view.placeholder = sentence(message)

        view.placeholder = "Working…"
        self._waiting[channel] = view
        self._session.jobs.run(channel, work, then, failed=refuse, label=self._title)

    def _outdate(self) -> None:
        self._is_due = True
        self._renew.start()

    def _start_if_due(self) -> None:
        if self._is_due and self.isVisible():
            self._start()

    def _start(self) -> None:
        self._is_due = False
        self.again.hide()
        self.load()

    def _cancelled(self, channel: str) -> None:
        if view := self._waiting.get(channel):
            view.placeholder = "It was cancelled."
            self.again.show()


class _Half:
    """One of the two tables, with its own query."""

    def __init__(self, session: Session, shown: Callable[[Sheet], object]) -> None:
        self._session = session
        self._shown = shown
        self._table: Table | None = None
        self._query = Query()
        self.view = SheetView()
        self.tally = Line("muted")
        self.view.sorted.connect(lambda sort: self.ask(sort=sort))

    def take(self, table: Table | None) -> None:
        self._table = table
        self._session.jobs.drop(f"sheet {id(self)}")
        if table is None:
            self.view.show_sheet(None)
            self.tally.setText("")
        self.ask()

    def ask(self, **changes: Any) -> None:
        self._query = replace(self._query, **changes)
        if self._table is not None:
            self._session.jobs.run(
                f"sheet {id(self)}", partial(Sheet, self._table, self._query), self._show, failed=self._refuse
            )

    def _show(self, sheet: Sheet) -> None:
        self.view.show_sheet(sheet)
        self.view.placeholder = "No row."
        remarks = [*sheet.source.notes, *(finding.message for finding in sheet.source.findings)]
        self.tally.setText("; ".join([plural(len(sheet.table), "row"), *remarks[:1]]))
        self._shown(sheet)

    def _refuse(self, message: str) -> None:
        self.view.show_sheet(None)
        self.view.placeholder = sentence(message)


class MasterDetailPanel(ViewPanel):
    def __init__(self, session: Session, format: Format, declared: MasterDetail) -> None:
        super().__init__(session, format, declared.title)
        self._declared = declared
        self._picked: dict[str, Any] = {}
        self.master = _Half(session, self._keep_picked)
        self.detail = _Half(session, lambda _: None)
        self.filter = entry("Filter", "filter")
        upper = frame(column(bar(self.filter, self.master.tally, self.again), self.master.view))
        lower = frame(column(self.detail.view, frame(row(self.detail.tally, margins=(9, 3)), "footer")))
        self.fill(split(upper, lower, 48, stacked=True), focus=self.master.view)
        typing = delayed(_MS_BEFORE_FILTERING, lambda: self.master.ask(filter=self.filter.text()), self)
        self.filter.textChanged.connect(lambda: typing.start())
        self.master.view.picked.connect(self._pick)
        self.detail.view.picked.connect(
            lambda index: self._open(declared.detail_format, self.detail.view.rows.row(index))
        )

    def load(self) -> None:
        self._work(self.master.view, self._declared.master, (), self.master.take)

    def _keep_picked(self, sheet: Sheet) -> None:
        """At first, the first row's detail is shown, though no tree is."""
        if len(sheet.table):
            self.master.view.mark(index := sheet.find(self._picked) or 0)
            self._show_detail(index)
        else:
            self.detail.take(None)

    def _pick(self, index: int) -> None:
        self._show_detail(index)
        self._open(self._declared.master_format, self._picked)

    def _show_detail(self, index: int) -> None:
        if sheet := self.master.view.rows.sheet:
            self._picked = sheet.table[index]
            self.detail.take(None)
            self._work(self.detail.view, self._declared.detail, (self._picked,), self.detail.take)

    def _open(self, format: str | None, cells: dict[str, Any]) -> None:
        if format and cells.get("at") is not None:
            self._session.navigator.show(Target(format, cells["at"], member=cells.get("member")))


class SizesPanel(ViewPanel):
    def __init__(self, session: Session, format: Format, declared: Sizes) -> None:
        super().__init__(session, format, declared.title)
        self._declared = declared
        self._whole = Share("", 0)
        self.list = ListView(
            [
                Heading[Share]("Size", lambda share: byte_count(share.size), 9, right=True),
                Heading[Share]("Share", lambda share: f"{share.size / max(1, self._whole.size):.0%}", 5, right=True),
                Heading[Share]("What", lambda share: share.name),
            ]
        )
        self.map = Treemap()
        self.about = label(role="muted", wrap=True)
        footer = frame(row(self.about, self.again, margins=(9, 4)), "footer")
        self.fill(split(self.list, self.map, 40, stacked=True), footer, focus=self.list)
        self.list.picked.connect(lambda number: self._choose(self.list.rows[number], number))
        self.map.chosen.connect(self._choose)

    def load(self) -> None:
        self._work(self.list, self._declared.whole, (), self._show)

    def _show(self, whole: Share) -> None:
        self._whole = whole
        self.list.placeholder = "There is nothing in it."
        self.list.show_rows(whole.parts, None)
        self.map.show_whole(whole)
        self._describe(whole)

    def _choose(self, share: Share, number: int) -> None:
        self.list.mark(number)
        self.map.show_whole(self._whole, number)
        self._describe(share)
        if share.link:
            self._session.navigator.open_link(share.link)

    def _describe(self, share: Share) -> None:
        words = share.about if share.name in share.about else "; ".join(filter(None, (share.name, share.about)))
        self.about.setText(sentence(f"{byte_count(share.size)}: {words}"[:_LONGEST_ABOUT]))
