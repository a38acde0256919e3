"""Timers, which end with their parent."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer


def every(milliseconds: int, call: Callable[[], object], parent: QObject) -> None:
    timer = QTimer(parent)
    timer.timeout.connect(call)
    timer.start(milliseconds)


def delayed(milliseconds: int, call: Callable[[], object], parent: QObject) -> QTimer:
    """A timer that calls once, so long after it was last started."""
    timer = QTimer(parent, singleShot=True, interval=milliseconds)
    timer.timeout.connect(call)
    return timer
