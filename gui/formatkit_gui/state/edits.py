"""What-if edits. They go to the memory's overlay, and never to the input."""

from __future__ import annotations

from PySide6.QtGui import QUndoCommand, QUndoStack

from formatkit import Memory, UsageError
from formatkit_gui.state.spaces import Space


class Edits(QUndoStack):
    def write(self, space: Space, address: int, data: bytes, completes: bool = False) -> None:
        """With `completes` it is undone together with the last edit, as a byte's second digit is."""
        memory = space.memory
        if space.input is None:
            raise UsageError(f"the bytes of {memory.name} are made by the format; edit those that they come from")
        if not memory.has(address, len(data)):
            raise memory.fault(address + memory.present(address, len(data)))
        self.push(_Write(memory, address, data, completes))


class _Write(QUndoCommand):
    def __init__(self, memory: Memory, address: int, data: bytes, completes: bool) -> None:
        super().__init__(f"edit at {address:#x}")
        self._memory = memory
        self._address = address
        self._data = data
        self._completes = completes
        self._earlier = memory.edits(address, address + len(data))

    def id(self) -> int:
        return 1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if isinstance(other, _Write) and other._completes and other._address == self._address:
            self._data = other._data
            return True
        return False

    def redo(self) -> None:
        with self._memory.decoding("your edit"):
            self._memory.write(self._address, self._data)

    def undo(self) -> None:
        with self._memory.decoding("undo"):
            if sum(len(data) for _, data in self._earlier) < len(self._data):
                self._memory.revert(self._address, len(self._data))
            for address, data in self._earlier:
                self._memory.write(address, data)
