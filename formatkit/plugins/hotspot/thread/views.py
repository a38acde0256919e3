"""The crash, the deadlocks and each thread's stack, for the viewer."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from formatkit import AT, Column, Input, Link, SummaryLine, Table, native
from formatkit.jvm import Damage, hotspot
from formatkit.plugins.hotspot.thread import Frames, Threads
from formatkit.plugins.hotspot.thread.tables import thread_at, thread_table
from formatkit.plugins.hotspot.thread.trees import pc_link
from formatkit.plugins.hotspot.thread.wording import wording

_FRAMES_SHOWN = 10
_FRAMES_SEARCHED = 200
_THREAD_COLUMNS = (Column("name"), Column("state"), Column("remark"), AT)
_STACK_COLUMNS = (Column("frame", help="its method and line, or its C function"), Column("kind"), AT)


def crash(input: Input) -> Iterator[SummaryLine]:
    vm = hotspot.require(input)
    if (thread := hotspot.dying_thread(vm)) is None or not thread.crashed:
        return
    for words in hotspot.last_words(vm) or native.last_words(input):
        yield SummaryLine(words, aside="last words", severity="error")
    if (found := hotspot.find_crash(input)) and found.pc is not None:
        fault = "" if found.fault_address is None else f", fault address {found.fault_address:#x}"
        link = pc_link(vm, found.pc) if input.memory.region_at(found.pc) else None
        yield SummaryLine(f"{found.signal} at pc {found.pc:#x}{fault}", link, found.cause or "", "error")
    yield SummaryLine(f"In {thread.title}", Link(thread_at(thread), Threads.name), "its registers and whole stack")
    frames = list(islice(hotspot.walk_stack(vm, thread, Damage(), mixed=True), _FRAMES_SEARCHED))
    # A long run of C frames must not crowd out the Java frames behind it.
    first_java = next((depth for depth, frame in enumerate(frames) if frame.method), 0)
    skipped = range(_FRAMES_SHOWN // 2, first_java)
    for depth in islice((depth for depth in range(len(frames)) if depth not in skipped), _FRAMES_SHOWN):
        frame = frames[depth]
        link = Link(hotspot.frame_address(vm, frame), Frames.name)
        yield SummaryLine(f"#{depth}  {wording(vm).frame(frame)}", link, wording(vm).traits(frame))


def deadlocks(input: Input) -> Iterator[SummaryLine]:
    vm = hotspot.require(input)
    waits = hotspot.all_waits(vm)
    for cycle in waits.deadlocks:
        for thread, owner in zip(cycle, [*cycle[1:], cycle[0]], strict=True):
            link, lock = Link(thread_at(thread), Threads.name), wording(vm).object(waits.of[thread.address].object)
            text = f"{thread.title} waits for {owner.title}"
            yield SummaryLine(text, link, lock, "error" if thread is cycle[0] else None)


def threads(input: Input) -> Table:
    """The one that crashed comes first, then those that are deadlocked."""
    table = thread_table(hotspot.require(input)).sort("-crashed", "-deadlocked")
    rows = (row | {"remark": _remark(row)} for row in table)
    return Table.from_rows(_THREAD_COLUMNS, rows, table.findings)


def _remark(row: dict[str, Any]) -> str | None:
    if row["crashed"] or not row["blocked_by"]:
        return "crashed" if row["crashed"] else None
    return f"{'deadlocked with' if row['deadlocked'] else 'blocked by'} {row['blocked_by']}"


def stack(input: Input, row: dict[str, Any]) -> Table:
    vm, damage = hotspot.require(input), Damage()
    owners = (thread for thread in hotspot.all_threads(vm).items if thread_at(thread) == row["at"])
    rows = [
        {"frame": wording(vm).frame(frame), "kind": wording(vm).traits(frame), "at": hotspot.frame_address(vm, frame)}
        for thread in owners
        for frame in hotspot.walk_stack(vm, thread, damage, mixed=True)
    ]
    return Table.from_rows(_STACK_COLUMNS, rows, damage.findings)
