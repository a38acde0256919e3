"""What-if edits. They go to the memory's overlay, and never to the input."""

from __future__ import annotations

from PySide6.QtGui import QUndoCommand, QUndoStack

from formatkit import Memory, UsageError
from formatkit_gui.state.spaces import Space


class Edits(QUndoStack):
    def write(self, space: Space, address: int, data: bytes) -> None:
        """Bytes that are there already make no edit."""
        memory = space.memory
        if space.input is None:
            raise UsageError(f"the bytes of {memory.name} are made by the format; edit those that they come from")
        if not memory.has(address, len(data)):
            raise memory.fault(address + memory.present(address, len(data)))
        if memory.peek(address, len(data)).data != data:
            self.push(_Write(memory, address, data))


class _Write(QUndoCommand):
    def __init__(self, memory: Memory, address: int, data: bytes) -> None:
        super().__init__(f"edit at {address:#x}")
        self._memory = memory
        self._address = address
        self._data = data
        self._earlier = memory.edits(address, address + len(data))

    def redo(self) -> None:
        with self._memory.decoding("your edit"):
            self._memory.write(self._address, self._data)

    def undo(self) -> None:
        with self._memory.decoding("undo"):
            if sum(len(data) for _, data in self._earlier) < len(self._data):
                self._memory.revert(self._address, len(self._data))
            for address, data in self._earlier:
                self._memory.write(address, data)
