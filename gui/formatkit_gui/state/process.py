"""A live process: polls its watched bytes, and knows how old what is shown may be."""

from __future__ import annotations

import time

from PySide6.QtCore import QObject, Signal

from formatkit import Input
from formatkit_gui.timers import every

_MS_BETWEEN_POLLS = 400


class LiveProcess(QObject):
    """`wrote` tells that it changed watched bytes. Pages are kept once they are read, and so date from `read_at`."""

    wrote = Signal()
    ended = Signal()

    def __init__(self, input: Input, parent: QObject) -> None:
        super().__init__(parent)
        self._memory = input.memory
        self.read_at = time.time()
        self.has_ended = False
        every(_MS_BETWEEN_POLLS, self.poll, self)

    @property
    def as_of(self) -> str:
        return f"as of {time.strftime('%H:%M:%S', time.localtime(self.read_at))}"

    @property
    def ending(self) -> str:
        """What to say once it `has_ended`."""
        return f"the process has ended; what is shown is {self.as_of}"

    def poll(self, always: bool = False) -> None:
        """Once it has ended, the pages that were read are all that is left of it, and they stay."""
        if self.has_ended:
            return
        if not self._answers():
            self.has_ended = True
            self.ended.emit()
        elif always or self._memory.watches:
            self.read_at = time.time()
            if self._memory.poll():
                self.wrote.emit()

    def _answers(self) -> bool:
        byte = memoryview(bytearray(1))
        return any(each.backing and each.backing.read_into(each.offset, byte) for each in self._memory.regions())
