"""All that a window shows of one open input, and what its commands do."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TextIO

from PySide6.QtWidgets import QApplication, QStackedWidget, QWidget

import formatkit
from formatkit import Finding, Format, Input, UsageError, parse_address
from formatkit_gui.explorer import Explorer
from formatkit_gui.panels.decode_as import DecodeAsForm
from formatkit_gui.panels.overview import Overview
from formatkit_gui.panels.status import SessionStatus
from formatkit_gui.preferences import Preferences
from formatkit_gui.state.exports import export
from formatkit_gui.state.request import Target, is_spec
from formatkit_gui.state.session import Session
from formatkit_gui.state.survey import Listing
from formatkit_gui.widgets.forms import ask_path


class Workspace(QStackedWidget):
    """Two pages: the overview, and the explorer. `status` is for the window's status bar."""

    def __init__(self, session: Session, preferences: Preferences, parent: QWidget) -> None:
        # Parents are given at once, since each change of parent styles all that lies below anew.
        super().__init__(parent)
        self.resize(parent.size())
        self.session = session
        self.overview = Overview(session)
        self.explorer = Explorer(session, preferences, self)
        self.status = SessionStatus(session)
        self.addWidget(self.overview)
        self.addWidget(self.explorer)
        self.overview.format_chosen.connect(self._show_format)
        self.overview.finding_chosen.connect(self._show_finding)
        self.overview.panel_chosen.connect(self.reveal)
        self.status.findings_chosen.connect(partial(self.reveal, "findings"))
        session.navigator.moved.connect(self.explore)
        session.navigator.problem.connect(lambda message: self.explore() if message else None)

    def start(self) -> None:
        """Show what was asked for, and survey the rest."""
        session = self.session
        session.prepare()
        if session.request.watches:
            self.reveal("watches", focus=False)
        session.watches.changed.connect(partial(self.reveal, "watches", focus=False))
        session.bookmarks_changed.connect(partial(self.reveal, "bookmarks", focus=False))
        session.jobs.run(
            "start", partial(_first_format, session), self._begin, failed=self._begin_anyway, label="Opening"
        )

    def close_input(self) -> None:
        self.explorer.bookmarks.save_notes()
        self.explorer.remember_layout()
        self.session.close()

    def explore(self) -> None:
        if self.currentWidget() is not self.explorer:
            self.explorer.resize(self.size())
            self.setCurrentWidget(self.explorer)
            (self.explorer.tree if self.session.navigator.outline else self.explorer.bytes).setFocus()

    def show_overview(self) -> None:
        self.setCurrentWidget(self.overview)

    def reveal(self, panel: str, focus: bool = True) -> None:
        self.explore()
        self.explorer.reveal(panel, focus)

    def go_to(self, text: str) -> None:
        """To an address or a sum. One that starts with + or - counts from the cursor."""
        selection, text = self.session.selection, text.strip()
        address = parse_address(f"{selection.cursor:#x}{text}" if text[:1] in ("+", "-") else text)
        self.reveal("bytes")
        main = self.session.spaces.main
        self.session.navigator.go_within(
            selection.space if selection.space.memory.region_at(address) else main, address
        )

    def follow(self) -> None:
        """The selected node's link or, with none, the pointer under the cursor."""
        navigator, selection = self.session.navigator, self.session.selection
        if not (navigator.item and navigator.follow(navigator.item)):
            memory = selection.space.memory
            data, absent = memory.peek(selection.cursor, memory.word_size)
            if absent:
                raise memory.fault(selection.cursor + absent.index(1))
            navigator.go_to(int.from_bytes(data, memory.endian), member=selection.space.member)

    def decode_as(self) -> None:
        if (space := self.session.selection.space).input is None:
            raise UsageError(
                f"the bytes of {space.memory.name} are made by a format, and no other can be applied to them"
            )
        DecodeAsForm(self, self.session).open()

    def find_bytes(self) -> None:
        self.reveal("find")
        self.explorer.find_panel.entry.selectAll()

    def find_pointers(self) -> None:
        self.reveal("find")
        self.explorer.find_panel.find_pointers(self.session.selection.start)

    def step_through(self, panel: str, step: int) -> None:
        """To the next or the last row of the findings or of the matches."""
        self.reveal(panel, focus=False)
        (self.explorer.findings if panel == "findings" else self.explorer.find_panel).list.pick_next(step)

    def search_tree(self) -> None:
        self.reveal("tree")
        self.explorer.tree.search.entry.setFocus()
        self.explorer.tree.search.entry.selectAll()

    def filter_table(self) -> None:
        self.reveal("instances")
        self.explorer.instances.table.filter.setFocus()
        self.explorer.instances.table.filter.selectAll()

    def copy(self, text: str) -> None:
        QApplication.clipboard().setText(text)
        self.session.note.emit(f"Copied {text[:60]}{'…' * (len(text) > 60)}")

    def save_as(self) -> None:
        input = self.session.selection.space.input or self.session.input
        name = Path(input.name if self.session.request.path else "bytes")
        self._ask_to_write("Save a copy with the edits", f"{name.stem}-edited{name.suffix}", input.save_copy)

    def export_table(self, suffix: str) -> None:
        table = self.explorer.instances.table
        if not (table.listing and (sheet := table.model.sheet)):
            raise UsageError("there is no table to export; choose a format under Instances first")
        write = partial(formatkit.write_csv if suffix == "csv" else formatkit.write_json_lines, sheet.table)
        self._ask_to_export("Export the table", table.listing.format, suffix, write)

    def export_tree(self) -> None:
        if (outline := self.session.navigator.outline) is None:
            raise UsageError("there is no tree to export; decode something first")
        self._ask_to_export(
            "Export the tree", outline.format, "json", partial(formatkit.write_tree_json, outline.root.node)
        )

    def _ask_to_export(self, title: str, format: Format, suffix: str, write: Callable[[TextIO], None]) -> None:
        def work(path: Path) -> None:
            with self.session.input.registry.blaming(format):
                export(path, self.session.request.path, write)

        self._ask_to_write(title, f"{Path(format.name).name}.{suffix}", work)

    def _ask_to_write(self, title: str, name: str, write: Callable[[Path], None]) -> None:
        session = self.session

        def start(path: Path) -> None:
            session.jobs.run(
                f"write {path}", partial(write, path), lambda _: session.note.emit(f"Wrote {path}"), label="Writing"
            )

        ask_path(self, title, start, near=session.request.path, save_as=name)

    def _begin(self, first: tuple[Target, Listing | None, bool] | None) -> None:
        session, request = self.session, self.session.request
        if first:
            target, listing, decodes = first
            self.explore()
            if listing:
                session.survey.ask_for(listing)
                self.explorer.instances.choose(listing.format.name, target.at or not decodes)
            if decodes:
                session.navigator.show(target)
            elif not request.watches:
                self.reveal("instances")
        elif request.at is not None:
            session.navigator.go_to(request.at)
        elif not (session.input.source.process or session.input.source.archive or session.input.source.identified):
            self.explore()
        if request.scan:
            session.survey.start()

    def _begin_anyway(self, message: str) -> None:
        """The format that was asked for can't be used. A spec is tried again whenever it is saved."""
        request = self.session.request
        if request.format:
            self.session.navigator.show(Target(request.format, request.at, request.options))
        else:
            self.session.problem.emit(message)
        self.session.survey.start()

    def _show_format(self, name: str) -> None:
        self.reveal("instances")
        self.explorer.instances.choose(name, wanted=True)

    def _show_finding(self, finding: Finding) -> None:
        self.reveal("findings")
        self.explorer.findings.choose(finding)


def _first_format(session: Session) -> tuple[Target, Listing | None, bool] | None:
    """The tree that a request names or implies, its listing, and whether it can be decoded with no row picked."""
    request, input = session.request, session.input
    if request.format is None:
        probed = input.probe() if request.at is None else None
        return (Target(probed.name, None, request.options), None, True) if probed else None
    format, implied = session.navigator.locator.resolve(input, request.format)
    target = Target(
        request.format if is_spec(request.format) else format.name, request.at, {**implied, **request.options}
    )
    listed = request.scan and _can_list(input, format, request.at)
    is_one_of_many = listed and request.at is None and bool(input.source.process or input.source.archive)
    return target, Listing(format, target.options) if listed else None, not is_one_of_many


def _can_list(input: Input, format: Format, at: int | None) -> bool:
    """A format that does not apply by itself may still list raw bytes, if all of them were meant."""
    with input.surviving(format):
        return bool(format.columns) and (at is None or format.applies(input))
    return False
