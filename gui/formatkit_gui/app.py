"""Starts the viewer."""

from __future__ import annotations

import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QEventLoop, QLoggingCategory, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from formatkit import InputError, Registry, UsageError
from formatkit_gui.jobs import explain
from formatkit_gui.preferences import Preferences
from formatkit_gui.smoothness import keep_smooth
from formatkit_gui.state import reading_on, survey
from formatkit_gui.state.request import Request
from formatkit_gui.timers import every
from formatkit_gui.window import Window

SCREENSHOT_SIZE = 1280, 800

_MS_OF_PATIENCE = 10_000


def application(platform: str | None = None) -> QApplication:
    if platform == "offscreen":
        QLoggingCategory.setFilterRules("default.warning=false")  # It warns of each thing that it lacks.
    app = QApplication.instance() or QApplication(["formatkit", *(["-platform", platform] if platform else [])])
    assert isinstance(app, QApplication)
    return app


def connect_to_display(give_up: Callable[[], None]) -> None:
    """Qt aborts the process if it can't. Just before that, `give_up` has its say."""

    def listen(kind: QtMsgType, context: object, message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            give_up()

    qInstallMessageHandler(listen)
    application()
    qInstallMessageHandler(None)


def run(request: Request | None, registry: Registry) -> int:
    """Show a window until the user closes it."""
    app = application()
    window = Window(registry, Preferences())
    keep_smooth(window.jobs, window)
    sys.excepthook = partial(_survive, window)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: window.close_at_once())
    window.show()
    if request:
        window.open(request)
    return app.exec()


def screenshot(request: Request | None, registry: Registry, path: Path) -> None:
    """Save the window as it is once all is loaded. It needs no display, and uses none of the user's settings."""
    application("offscreen")

    with tempfile.TemporaryDirectory() as folder:
        window = Window(registry, Preferences(Path(folder)))
        try:
            window.resize(*SCREENSHOT_SIZE)
            window.show()
            if request:
                # The picture of one structure must not wait for all the others to be listed.
                window.open(replace(request, scan=request.at is None))
            every(_MS_OF_PATIENCE, partial(_stop_long_passes, window), window)
            settle(window)
            workspace = window.workspace
            if request and (problem := workspace.explorer.tree.banner.message if workspace else window.banner.message):
                raise InputError(problem)
            if not window.grab().save(str(path), "PNG"):
                raise UsageError(f"cannot write {path}; check that its folder exists and may be written")
        finally:
            window.close_at_once()


def _stop_long_passes(window: Window) -> None:
    """To read all of a big file may take minutes, and adds nothing to its first screen."""
    if (workspace := window.workspace) and not workspace.session.input.source.process:
        window.jobs.cancel_channels((*reading_on.CHANNELS, survey.CHANNEL))


def settle(window: Window) -> None:
    """Handle events until no job is left, nor any that the last ones set off."""
    QApplication.processEvents()
    while window.jobs.busy:
        while window.jobs.busy:
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        if window.workspace:
            window.workspace.session.watches.flush()
        window.status.show_progress()
        QApplication.processEvents()


def _survive(window: Window, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    traceback.print_exception(error)
    window.banner.tell(explain(error))
