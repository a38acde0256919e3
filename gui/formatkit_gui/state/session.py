"""One open input, and all the state that belongs to it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

import formatkit
from formatkit import FormatkitError, Registry, UsageError, plural
from formatkit_gui.jobs import Jobs, explain, give_way, progress
from formatkit_gui.right_of_way import right_of_way
from formatkit_gui.state.arrays import ArrayTable
from formatkit_gui.state.edits import Edits
from formatkit_gui.state.findings import Findings
from formatkit_gui.state.marks import Mark, Marks, MarksFile
from formatkit_gui.state.navigator import Navigator
from formatkit_gui.state.owners import Owners
from formatkit_gui.state.process import LiveProcess
from formatkit_gui.state.recognition import Recognition
from formatkit_gui.state.request import Request, stamp_of
from formatkit_gui.state.selection import Selection
from formatkit_gui.state.spaces import SpaceMap, Spaces
from formatkit_gui.state.specs import Specs
from formatkit_gui.state.survey import Survey
from formatkit_gui.state.watches import Watches
from formatkit_gui.timers import delayed, every

_MS_BEFORE_RESCAN = 600
_MS_BEFORE_CATCHING_UP = 100
_MS_BETWEEN_LOOKS_AT_MARKS = 1000


def open_spaces(request: Request, registry: Registry) -> Spaces:
    """The slow part of opening, for a job."""
    input = formatkit.open(request.location, registry=registry, progress=progress, **request.keywords)
    input.memory.trace_pages(lambda _: give_way())
    for address, data in request.patches:
        if not input.memory.has(address, len(data)):
            fault = input.memory.fault(address + input.memory.present(address, len(data)))
            input.close()
            raise UsageError(f"cannot patch {address:#x}: {fault}")
    return Spaces(input)


class Session(QObject):
    """`problem` is for what the user must see, and `note` for what only confirms an action.

    `file_changed` asks for the input to be opened anew. `live` is set for a running process.
    """

    problem = Signal(str)
    note = Signal(str)
    bytes_changed = Signal()
    bookmarks_changed = Signal()
    file_changed = Signal()

    def __init__(self, request: Request, spaces: Spaces, jobs: Jobs, marks_folder: Path, parent: QObject) -> None:
        super().__init__(parent)
        self.request = request
        self.spaces = spaces
        self.input = spaces.input
        self.jobs = jobs
        self.selection = Selection(spaces.main, self)
        self.specs = Specs(request.import_dirs, self)
        self.navigator = Navigator(spaces, self.selection, self.specs, jobs, self)
        self.owners = Owners(self.navigator, jobs, self)
        self.recognition = Recognition(self.input, jobs, self)
        self.arrays = ArrayTable(self.navigator, jobs, self)
        process = self.input.source.process
        self.live = LiveProcess(self.input, self) if process and process.live else None
        self.survey = Survey(self.input, jobs, self)
        self.findings = Findings(self.survey, self.navigator, self)
        self.watches = Watches(spaces, self.live is not None, self)
        self.edits = Edits(self)
        self.marks = Marks()
        self._marks_file = MarksFile(marks_folder, request)
        self._rescan = delayed(_MS_BEFORE_RESCAN, self._scan_again, self)
        self._catch_up = delayed(_MS_BEFORE_CATCHING_UP, self._follow_process, self)
        self._problems_told = 0
        self._stamp = request.path and stamp_of(request.path)
        self.survey.checked.connect(self._tell_plugin_problems)
        self.specs.changed.connect(self.arrays.outdate)

    def prepare(self) -> None:
        """Set the saved marks, then the watches and patches that were asked for."""
        self.attempt(self._load_marks)
        for address, size in self.request.watches:
            if all((each.mark.address, each.mark.size) != (address, size) for each in self.watches.all):
                self.watches.add(Mark(address, size, f"{address:#x}", self.marks.next_colour()))
                self._keep_watches()
        for address, data in self.request.patches:
            self.edits.write(self.spaces.main, address, data)
        self.edits.setClean()
        self.watches.changed.connect(self._keep_watches)
        self.edits.indexChanged.connect(self._edited)
        every(_MS_BETWEEN_LOOKS_AT_MARKS, self._take_others_marks, self)
        if live := self.live:
            # A new watch's first poll gives what later ones are compared with.
            self.watches.changed.connect(live.poll)
            live.poll()
            live.wrote.connect(self._follow_process)
            live.ended.connect(lambda: self.problem.emit(live.ending))
        else:
            self.watches.changed.connect(self.navigator.refresh)

    @property
    def unsaved(self) -> list[str]:
        """What closing would lose."""
        count = sum(len(data) for space in self.spaces.edited() for _, data in space.memory.edits())
        edits = [f"{plural(count, 'edited byte')} of {self.request.title}"] * bool(count and not self.edits.isClean())
        return edits + [f"the changes to {Path(path).name}" for path in self.specs.drafts]

    def attempt(self, action: Callable[[], object]) -> bool:
        """Do something for which the user waits and that may be refused, and tell why if it is."""
        with right_of_way():
            return self._try(action)

    def read_again(self) -> None:
        """A live process may have other bytes by now, and other mappings. So may a file."""

        def take(space_map: SpaceMap) -> None:
            self.spaces.main.map = space_map
            self.selection.sought.emit()
            self._show_new_bytes()
            self.arrays.outdate()
            self._scan_again()

        if (path := self.request.path) and (path.is_dir() or stamp_of(path) != self._stamp):
            self.file_changed.emit()
            return
        if self.live:
            self.live.poll(always=True)
            if self.live.has_ended:
                raise UsageError(self.live.ending)
        else:
            self.input.memory.drop_cache()
        self.jobs.run("map", partial(SpaceMap, self.input.memory), take)

    def set_bookmarks(self, bookmarks: list[Mark]) -> None:
        self.marks.bookmarks = bookmarks
        self.save_marks()
        self.bookmarks_changed.emit()

    def save_marks(self) -> None:
        self.attempt(lambda: self._marks_file.save(self.marks))
        self._take_others_marks()

    def close(self) -> None:
        self.edits.indexChanged.disconnect(self._edited)
        for timer in self.findChildren(QTimer):
            timer.stop()
        self.input.close()

    def _try(self, action: Callable[[], object]) -> bool:
        try:
            action()
        except (FormatkitError, OSError) as error:
            self.problem.emit(explain(error))
            return False
        return True

    def _load_marks(self) -> None:
        self.marks = self._marks_file.load()
        self.bookmarks_changed.emit()
        for mark in self.marks.watches:
            self.attempt(partial(self.watches.add, mark))

    def _take_others_marks(self) -> None:
        def take() -> None:
            if self._marks_file.catch_up(self.marks):
                self.bookmarks_changed.emit()

        self._try(take)

    def _keep_watches(self) -> None:
        self.marks.watches = [watched.mark for watched in self.watches.all]
        self.save_marks()

    def _edited(self) -> None:
        if self.input.source.archive:
            # What formats have worked out from the members is kept with the archive's own bytes.
            self.input.memory.drop_cache()
        self.survey.outdate()
        self.arrays.outdate()
        self._show_new_bytes()
        self._rescan.start()

    def _scan_again(self) -> None:
        self.survey.start()
        if self.recognition.is_unknown:
            self.recognition.look_inside()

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
