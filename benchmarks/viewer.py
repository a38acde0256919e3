"""How quickly the viewer answers.

Times are the CPU time of the whole process, so that they hold on a busy machine. A stall thus counts what
the jobs did while they kept the GUI thread from the GIL. It never counts for more than the clock does, since
numpy and reads of a file go on beside the GUI thread, on another core.
"""

from __future__ import annotations

import gc
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import QEventLoop, QObject, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

import formatkit
from benchmarks.inputs import Inputs
from benchmarks.measure import Cost, Outcome, at_most, best_of, measure, under
from formatkit_gui import app
from formatkit_gui.panels.mark_form import mark_of_selection
from formatkit_gui.preferences import Preferences
from formatkit_gui.smoothness import keep_smooth
from formatkit_gui.state.request import Request
from formatkit_gui.window import Window
from tests.support import viewer_parcels, viewer_records

_MS_BETWEEN_REPAINTS = 250
_UNTIL_USABLE = """
import os, sys, pathlib, formatkit
from formatkit_gui import app
qt = app.application("offscreen")
window = app.Window(formatkit.Registry(), app.Preferences(pathlib.Path(sys.argv[1])))
window.show()
window.open(request := app.Request(*sys.argv[2:]))
def is_usable():
    return window.workspace and (window.workspace.session.navigator.outline or not request.format)
while not is_usable() and window.jobs.busy:
    qt.processEvents(app.QEventLoop.WaitForMoreEvents)
window.repaint()
os._exit(not is_usable())
"""


def until_usable(folder: Path, *request: Path | str) -> Cost:
    """From the start of a new process to a window that has the input open, with its spec's tree, and takes commands."""
    command = [sys.executable, "-c", _UNTIL_USABLE, folder, *request]
    return best_of(3, lambda: measure(command, folder / "usable.out"))[0]


def first_screens(folder: Path) -> Iterator[Outcome]:
    """Of a user's spec on many records, beside the same spec on a thousand."""
    for what, count, text, make in (
        ("ten million fixed records", 10_000_000, viewer_records.FIXED_SPEC, viewer_records.fixed_bytes),
        ("a million records of varying size", 1_000_000, viewer_records.VARYING_SPEC, viewer_records.varying_bytes),
    ):
        many, few = (viewer_records.save(folder, f"records{n}", make(n), text) for n in (count, 1000))
        ours, theirs = (until_usable(folder, *request) for request in (many, few))
        yield under(at_most(f"Viewer: the first screen of {what}", ours, "A thousand", theirs, 2), 150, "under 150 MB")


def longest_stall(window: Window, action: Callable[[], object]) -> float:
    """The longest that the GUI thread did not run, in an action and in all that it sets off."""
    beats = [_now()]
    heart = QTimer(timerType=Qt.TimerType.PreciseTimer)
    heart.timeout.connect(lambda: beats.append(_now()))
    heart.start(1)
    # As if the user kept moving the window, so that long work meets painting.
    painter = QTimer()
    painter.timeout.connect(window.update)
    painter.start(_MS_BETWEEN_REPAINTS)
    loop, end = QEventLoop(), QTimer()
    end.timeout.connect(lambda: window.jobs.busy or loop.quit())
    end.start(150)
    QTimer.singleShot(0, action)
    loop.exec()
    gaps = pairwise([*beats, _now()])
    return max(min(cpu - earlier_cpu, clock - earlier_clock) for (earlier_cpu, earlier_clock), (cpu, clock) in gaps)


def _now() -> tuple[float, float]:
    return time.process_time(), time.perf_counter()


def repaint(widget: QWidget) -> float:
    times = []
    for _ in range(50):
        start = time.process_time()
        widget.repaint()
        times.append(time.process_time() - start)
    return statistics.median(times)


def actions(window: Window) -> Iterator[tuple[str, Callable[[], object]]]:
    """A walk through the viewer, on the input's longest table."""
    assert window.workspace
    workspace, panels = window.workspace, window.workspace.explorer
    table, listings = panels.instances.table, workspace.session.survey.listings

    def keys(widget: QWidget, chord: str, text: str = "") -> Callable[[], object]:
        return lambda: (QTest.keyClicks(widget, text), QTest.keySequence(widget, QKeySequence(chord)))

    longest = max(listings, key=lambda name: len(listings[name].table or ()))
    yield "open a table", lambda: workspace.overview.format_chosen.emit(longest)
    yield "go to the last row", keys(table.view, "End")
    yield "page up", keys(table.view, "PgUp")
    yield "sort", lambda: table.view.horizontalHeader().sectionClicked.emit(1)
    yield "filter", keys(table.filter, "Return", "e")
    yield "group", keys(table.group, "End")
    yield "search the tree", keys(panels.tree.search.entry, "Return", "e")
    yield "add a watch", lambda: panels.watches.add(mark_of_selection(workspace.session))
    yield "edit a byte", keys(panels.bytes.view, "Right", "ff")
    yield "scan again", workspace.session.read_again
    yield "find", lambda: (workspace.find_bytes(), keys(panels.find_panel.entry, "Return", "6a ?? 76")())
    yield "list the regions", lambda: workspace.reveal("regions")
    yield "drag the scroll bar", lambda: (bar := panels.bytes.view.scroll_bar).setValue(bar.maximum() // 2)
    yield "go back", workspace.session.navigator.back
    for name in [name for name in panels.docks if ":" in name]:
        yield f"open {name}", partial(workspace.reveal, name)


def within(work: str, seconds: float, most: float) -> Outcome:
    return Outcome(
        work, Cost(seconds), "its budget", Cost(most), f"{seconds / most:.2f}x", "at most 1x", seconds <= most
    )


def outcomes(name: str, core: Path, registry: formatkit.Registry, folder: Path) -> Iterator[Outcome]:
    window = Window(registry, Preferences(folder / name))
    keep_smooth(window.jobs, timers := QObject())
    window.resize(1920, 1080)
    window.show()
    QApplication.processEvents()
    # Building the panels is part of the time until the window is usable, and is not counted as a stall.
    window.open(Request(str(core)))
    while window.workspace is None and window.jobs.busy:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    stalls = {"scan": longest_stall(window, window.update)}
    stalls |= {what: longest_stall(window, action) for what, action in actions(window)}
    assert window.workspace
    view = window.workspace.explorer.bytes.view
    yield within(f"Viewer, {name}: repaint {len(view.rows())} rows of {view.cells.width} bytes", repaint(view), 0.016)
    worst = max(stalls, key=stalls.__getitem__)
    yield within(f"Viewer, {name}: longest stall in {len(stalls)} actions ({worst})", stalls[worst], 0.1)
    window.close_at_once()
    del timers


def run(inputs: Inputs) -> Iterator[Outcome]:
    gc.collect()  # What earlier benchmarks left in this process is not the viewer's garbage.
    app.application("offscreen")
    folder, big = inputs.folder, f"{formatkit.byte_count(inputs.big_core.stat().st_size)} core"
    yield within(f"Viewer, {big}: until the window is usable", until_usable(folder, inputs.big_core).cpu, 1)
    yield from outcomes(big, inputs.big_core, formatkit.Registry(), folder)
    crowd = formatkit.Registry({"crowd": viewer_parcels.Plugin(viewer_parcels.Crowd())})
    yield from outcomes("a million rows", viewer_parcels.save_core(folder / "crowd.core"), crowd, folder)
    yield from first_screens(folder)
