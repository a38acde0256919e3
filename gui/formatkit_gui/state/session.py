"""One open input, and all the state that belongs to it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

import formatkit
from formatkit import FormatkitError, Registry, UsageError
from formatkit_gui.jobs import Jobs, explain, progress
from formatkit_gui.state.edits import Edits
from formatkit_gui.state.findings import Findings
from formatkit_gui.state.marks import Mark, Marks, MarksFile
from formatkit_gui.state.navigator import Navigator
from formatkit_gui.state.request import Request
from formatkit_gui.state.selection import Selection
from formatkit_gui.state.spaces import SpaceMap, Spaces
from formatkit_gui.state.specs import Specs
from formatkit_gui.state.survey import Survey
from formatkit_gui.state.watches import Watches
from formatkit_gui.timers import delayed

_MS_BEFORE_RESCAN = 600
_MS_BEFORE_CATCHING_UP = 100


def open_spaces(request: Request, registry: Registry) -> Spaces:
    """The slow part of opening, for a job."""
    input = formatkit.open(request.location, registry=registry, progress=progress, **request.keywords)
    for address, data in request.patches:
        if not input.memory.has(address, len(data)):
            fault = input.memory.fault(address + input.memory.present(address, len(data)))
            input.close()
            raise UsageError(f"cannot patch {address:#x}: {fault}")
    return Spaces(input)


class Session(QObject):
    """`problem` is for what the user must see, and `note` for what only confirms an action."""

    problem = Signal(str)
    note = Signal(str)
    bytes_changed = Signal()
    bookmarks_changed = Signal()

    def __init__(self, request: Request, spaces: Spaces, jobs: Jobs, marks_folder: Path, parent: QObject) -> None:
        super().__init__(parent)
        self.request = request
        self.spaces = spaces
        self.input = spaces.input
        self.jobs = jobs
        self.selection = Selection(spaces.main, self)
        self.navigator = Navigator(spaces, self.selection, Specs(request.import_dirs, self), jobs, self)
        self.survey = Survey(self.input, jobs, self)
        self.findings = Findings(self.survey, self.navigator, self)
        self.watches = Watches(spaces, self)
        self.edits = Edits(self)
        self.marks = Marks()
        self._marks_file = MarksFile(marks_folder, request)
        self._rescan = delayed(_MS_BEFORE_RESCAN, self.survey.start, self)
        self._catch_up = delayed(_MS_BEFORE_CATCHING_UP, self._follow_process, self)
        self._problems_told = 0
        self.survey.checked.connect(self._tell_plugin_problems)

    def prepare(self) -> None:
        """Set the saved marks, then the watches and patches that were asked for."""
        self.attempt(self._load_marks)
        for address, size in self.request.watches:
            if all((each.mark.address, each.mark.size) != (address, size) for each in self.watches.all):
                self.watches.add(Mark(address, size, f"{address:#x}", self.marks.next_colour()))
                self._keep_watches()
        for address, data in self.request.patches:
            self.edits.write(self.spaces.main, address, data)
        self.watches.changed.connect(self._keep_watches)
        self.watches.changed.connect(self.navigator.refresh)
        self.watches.process_wrote.connect(self._follow_process)
        self.watches.process_ended.connect(partial(self.problem.emit, "the process has ended"))
        self.edits.indexChanged.connect(self._edited)

    def attempt(self, action: Callable[[], object]) -> bool:
        """Do something that may be refused, and tell the user why if it is."""
        try:
            action()
        except (FormatkitError, OSError) as error:
            self.problem.emit(explain(error))
            return False
        return True

    def read_again(self) -> None:
        """A live process may have other bytes by now, and other mappings."""

        def take(space_map: SpaceMap) -> None:
            self.spaces.main.map = space_map
            self.selection.sought.emit()
            self._show_new_bytes()
            self.survey.start()

        self.input.memory.poll()
        self.jobs.run("map", partial(SpaceMap, self.input.memory), take)

    def set_bookmarks(self, bookmarks: list[Mark]) -> None:
        self.marks.bookmarks = bookmarks
        self.save_marks()
        self.bookmarks_changed.emit()

    def save_marks(self) -> None:
        self.attempt(lambda: self._marks_file.save(self.marks))

    def close(self) -> None:
        self.edits.indexChanged.disconnect(self._edited)
        for timer in self.findChildren(QTimer):
            timer.stop()
        self.input.close()

    def _load_marks(self) -> None:
        self.marks = self._marks_file.load()
        self.bookmarks_changed.emit()
        for mark in self.marks.watches:
            self.attempt(partial(self.watches.add, mark))

    def _keep_watches(self) -> None:
        self.marks.watches = [watched.mark for watched in self.watches.all]
        self.save_marks()

    def _edited(self) -> None:
        self._show_new_bytes()
        self._rescan.start()

    def _follow_process(self) -> None:
        # Bytes that change faster than they are decoded must not cancel every decoding.
        if self.jobs.runs("tree", "whatis"):
            self._catch_up.start()
        else:
            self._show_new_bytes()

    def _show_new_bytes(self) -> None:
        self.watches.flush()
        self.bytes_changed.emit()
        self.navigator.refresh()

    def _tell_plugin_problems(self) -> None:
        if untold := self.input.problems[self._problems_told :]:
            self._problems_told += len(untold)
            self.problem.emit("; ".join(map(str, untold)))
