"""What makes a table that can be read a wrong one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from formatkit import BadDataError, Finding, Input, plural
from formatkit.plugins.stackmap.finder import all_tables
from formatkit.plugins.stackmap.frames import Frames, finding_in
from formatkit.plugins.stackmap.locals import Locals
from formatkit.plugins.stackmap.provider import StackMap

# OpenJ9 pads each table to a multiple of four bytes.
_MOST_PADDING = {"classfile": 0, "openj9": 3}


class FrameChecker:
    """Follows one table frame by frame. It gives only the first fault, since the later ones follow from it."""

    def __init__(self, table: StackMap) -> None:
        self.locals = Locals(table)
        self.failed = False
        self._table = table

    def step(self, at: int, pc: int, frame_type: int, listed: Sequence[str]) -> list[Finding]:
        code = self._table.bytecode
        try:
            self.locals.apply(frame_type, listed, at)
            if code is not None and pc >= len(code):
                raise BadDataError(f"the frame's pc is {pc}, past the method's {plural(len(code), 'byte')}", at, 1)
        except BadDataError as error:
            if not self.failed:
                self.failed = True
                return [finding_in(self._table, error, at)]
        return []


def surplus(table: StackMap, size: int | None) -> list[Finding]:
    """A finding if the frames, which take `size` bytes, leave some of the table over."""
    if size is None or (left := len(table.data) - size) <= _MOST_PADDING[table.dialect]:
        return []
    error = BadDataError(f"the frames leave {plural(left, 'byte')} of the table over", table.at + size, left)
    return [finding_in(table, error, table.at)]


def check_all(input: Input) -> Iterator[Finding]:
    for table in all_tables(input, "classfile"):
        yield from [table] if isinstance(table, Finding) else _check(table)


def _check(table: StackMap) -> list[Finding]:
    frames = Frames()
    size = frames.read(table)
    if unreadable := frames.findings or surplus(table, size):
        # One wrong byte puts all that follows out of step.
        return [*unreadable[:1], *(replace(finding, severity="warning") for finding in unreadable[1:])]
    checker = FrameChecker(table)
    rows = zip(frames.at, frames.pc, frames.frame_type, frames.locals, strict=True)
    return [finding for row in rows for finding in checker.step(*row)]
