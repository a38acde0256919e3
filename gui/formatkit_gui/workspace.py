"""All that a window shows of one open input, and what its commands do."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication, QStackedWidget, QWidget

import formatkit
from formatkit import Finding, Format, UsageError
from formatkit_gui.explorer import Explorer
from formatkit_gui.panels.decode_as import DecodeAsForm
from formatkit_gui.panels.overview import Overview
from formatkit_gui.panels.status import SessionStatus
from formatkit_gui.panels.value_form import ValueForm
from formatkit_gui.preferences import Preferences
from formatkit_gui.state import names
from formatkit_gui.state.exports import export, save_bytes
from formatkit_gui.state.first_view import Asked, first_view
from formatkit_gui.state.items import Route
from formatkit_gui.state.recognition import Fit, fit_of
from formatkit_gui.state.request import Request, Target
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.forms import ask_for_spec, ask_path


class Workspace(QStackedWidget):
    """Two pages: the overview, and the explorer. `status` is for the window's status bar."""

    options_wanted = Signal()

    def __init__(self, session: Session, preferences: Preferences, parent: QWidget) -> None:
        # Parents are given at once, since each change of parent styles all that lies below anew.
        super().__init__(parent)
        self.resize(parent.size())
        self.session = session
        self.jobs = session.jobs
        self.title = session.request.title
        self.overview = Overview(session)
        self.explorer = Explorer(session, preferences, self)
        self.status = SessionStatus(session)
        self.addWidget(self.overview)
        self.addWidget(self.explorer)
        self.overview.format_chosen.connect(self._show_format)
        self.overview.finding_chosen.connect(self._show_finding)
        self.overview.panel_chosen.connect(self._show_panel)
        self.overview.options_chosen.connect(self.options_wanted)
        session.navigator.keepers.append(lambda: partial(self.setCurrentIndex, self.currentIndex()))
        self.status.findings_chosen.connect(partial(self.reveal, "findings"))
        session.navigator.moved.connect(self.explore)
        session.specs.compiled.connect(self._show_faulty_spec)
        session.navigator.problem.connect(lambda message: self.explore() if message else None)

    def start(self) -> None:
        """Show what was asked for, and survey the rest."""
        session = self.session
        session.prepare()
        if session.request.watches:
            self.reveal("watches", focus=False)
        session.watches.changed.connect(partial(self.reveal, "watches", focus=False))
        self.explorer.bookmarks.added.connect(partial(self.reveal, "bookmarks", focus=False))
        session.jobs.run("start", partial(first_view, session), self._begin, failed=self._begin_anyway, label="Opening")

    def unsaved(self) -> list[str]:
        self.explorer.spec.flush()
        return self.session.unsaved

    def save_unsaved(self) -> None:
        self.explorer.spec.save()
        if self.session.unsaved:
            self.save_as()

    def as_it_stands(self) -> Request:
        """The request that would open the input again at the same place."""
        request, outline = self.session.request, self.session.navigator.outline
        if outline is None or outline.target.member:
            return replace(request, patches=())
        target = outline.target
        return replace(request, format=target.format, at=target.at, options=target.options, patches=())

    def save_state(self) -> None:
        self.explorer.bookmarks.save_notes()
        self.explorer.remember_layout()

    def close_input(self) -> None:
        self.save_state()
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
        """To an address, a sum, a field's path or a name. A sum that starts with + or - counts from the cursor."""
        session, text = self.session, text.strip()
        selection, navigator = session.selection, session.navigator
        if (address := names.address_of(text, selection)) is None:
            look_up = partial(names.look_up, session.input, navigator.outline, text)
            session.jobs.run("name", look_up, self._go_to_named, failed=session.problem.emit, label="Looking for it")
            return
        navigator.depart()
        self.reveal("bytes")
        navigator.go_within(
            selection.space if selection.space.memory.region_at(address) else session.spaces.main, address
        )

    def completions(self, text: str) -> list[str]:
        return list(map(str, names.suggestions(self.session.input, self.session.navigator.outline, text)))

    def follow(self) -> None:
        """The selected node's link or, with none, the pointer under the cursor of the bytes."""
        navigator, selection = self.session.navigator, self.session.selection
        if navigator.item and navigator.follow(navigator.item):
            return
        if navigator.item and not self.explorer.bytes.view.hasFocus():
            raise UsageError(f"{navigator.item.label} leads nowhere; in the bytes, F12 follows the word at the cursor")
        memory = selection.space.memory
        data, absent = memory.peek(selection.cursor, memory.word_size)
        if absent:
            raise memory.fault(selection.cursor + absent.index(1))
        navigator.go_to(int.from_bytes(data, memory.endian), member=selection.space.member)

    def edit_value(self) -> None:
        ValueForm(self, self.session).open()

    def save_selection(self) -> None:
        selection = self.session.selection
        part = range(selection.start, selection.start + selection.size)
        save = partial(save_bytes, selection.space.memory, part, self.session.request.path)
        self._ask_to_write("Save the selected bytes", f"{selection.start:x}.bin", save)

    def new_spec(self) -> None:
        self.reveal("spec")
        self.explorer.spec.ask_for_new()

    def recognise_again(self) -> None:
        """The library has changed. A tree that the user chose stays on show."""
        session = self.session

        def take(fit: Fit) -> None:
            outline, taken = session.navigator.outline, session.recognition.fit.formats[:1]
            if outline is None or [outline.target] == [Target(format.name) for format in taken]:
                self._take_fit(fit, {})
            else:
                session.recognition.take(fit)
                session.navigator.refresh()
            session.arrays.outdate()
            session.survey.start()

        if not session.input.source.process:
            # With the pages go the answers of the formats that were there before.
            session.input.memory.drop_cache()
            session.jobs.run("start", partial(fit_of, session.input), take, label="Recognising")

    def open_spec(self) -> None:
        """For the whole file, or the whole member on show."""
        session = self.session

        def decode(path: Path) -> None:
            selection = session.selection
            at = selection.start if session.input.source.process else None
            session.navigator.show(Target(str(path), at, member=selection.space.member))

        ask_for_spec(self, decode, near=session.request.path)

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

    def show_array(self) -> None:
        self.explorer.instances.show_array()
        self.reveal("instances")

    def copy(self, text: str) -> None:
        QApplication.clipboard().setText(text)
        self.session.note.emit(f"Copied {text[:60]}{'…' * (len(text) > 60)}")

    def save_as(self) -> None:
        session, edited = self.session, self.session.spaces.edited()
        space = session.selection.space if session.selection.space in edited or not edited else edited[0]
        input, index = space.input or session.input, session.edits.index()
        name = Path(input.name if session.request.path else "bytes")

        def saved() -> None:
            # Each member of an archive is saved by itself.
            if len(edited) < 2 and index == session.edits.index():
                session.edits.setClean()

        self._ask_to_write("Save a copy with the edits", f"{name.stem}-edited{name.suffix}", input.save_copy, saved)

    def export_table(self, suffix: str) -> None:
        table = self.explorer.instances.table
        if not (table.listing and (sheet := table.model.sheet)):
            raise UsageError("there is no table to export; choose a format under Instances first")
        if table.listing.is_partial or sheet.source is not table.listing.table:
            raise UsageError("the table does not have all its rows yet; export it once it does")
        write = partial(formatkit.write_csv if suffix == "csv" else formatkit.write_json_lines, sheet.table)
        self._ask_to_export("Export the table", table.listing.format, suffix, write)

    def export_tree(self) -> None:
        if (outline := self.session.navigator.outline) is None:
            raise UsageError("there is no tree to export; decode something first")
        self._ask_to_export(
            "Export the tree", outline.format, "json", partial(formatkit.write_tree_json, outline.root.node)
        )

    def _go_to_named(self, found: Target | Route) -> None:
        if isinstance(found, Target):
            self.session.navigator.show(found)
        else:
            self.session.navigator.reveal(found)
            self.reveal("tree")

    def _ask_to_export(self, title: str, format: Format, suffix: str, write: Callable[[TextIO], None]) -> None:
        def work(path: Path) -> None:
            with self.session.input.registry.blaming(format):
                export(path, self.session.request.path, write)

        self._ask_to_write(title, f"{Path(format.name).name}.{suffix}", work)

    def _ask_to_write(
        self, title: str, name: str, write: Callable[[Path], None], then: Callable[[], None] | None = None
    ) -> None:
        session = self.session

        def written(path: Path) -> None:
            session.note.emit(f"Wrote {path}")
            if then:
                then()

        def start(path: Path) -> None:
            session.jobs.run(f"write {path}", partial(write, path), lambda _: written(path), label="Writing")

        ask_path(self, title, start, near=session.request.path, save_as=name)

    def _begin(self, first: Asked | Fit) -> None:
        session, request = self.session, self.session.request
        if isinstance(first, Asked):
            target, listing, decodes = first
            self.explore()
            if listing:
                session.survey.ask_for(listing)
                self.explorer.instances.choose(listing.format.name, not decodes)
            if decodes:
                session.navigator.show(target)
            elif not request.watches:
                self.reveal("instances")
        elif request.at is not None:
            session.recognition.take(first)
            session.navigator.go_to(request.at)
        else:
            self._take_fit(first, request.options)
            if session.recognition.is_unknown:
                self.explore()
                self.explorer.arrange_for_bytes()
        if request.scan:
            session.survey.start()

    def _take_fit(self, fit: Fit, options: Mapping[str, Any]) -> None:
        session = self.session
        session.recognition.take(fit)
        if fit.formats:
            self.explore()
            session.navigator.show(Target(fit.formats[0].name, None, options))
            return
        session.navigator.begin()
        if fit.faults and not session.recognition.is_unknown:
            session.problem.emit("; ".join(fit.faults))

    def _begin_anyway(self, message: str) -> None:
        """The format that was asked for can't be used. A spec is tried again whenever it is saved."""
        request = self.session.request
        if request.format:
            self.session.navigator.show(Target(request.format, request.at, request.options))
        else:
            self.session.problem.emit(message)
        self.session.survey.start()

    def _show_faulty_spec(self, path: str, fault: str) -> None:
        if fault and not QApplication.activeModalWidget():
            self.reveal("spec", focus=False)

    def _show_format(self, name: str) -> None:
        self.session.navigator.depart()
        self.reveal("instances")
        self.explorer.instances.choose(name, opens_first=True)

    def _show_panel(self, name: str) -> None:
        self.session.navigator.depart()
        self.reveal(name)

    def _show_finding(self, finding: Finding) -> None:
        self.session.navigator.depart()
        self.reveal("findings")
        self.explorer.findings.choose(finding)
