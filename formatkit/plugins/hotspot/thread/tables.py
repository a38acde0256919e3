"""Threads and frames as rows, and the check of stacks and deadlocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from formatkit import Finding, Input, Options, Table
from formatkit.jvm import Damage, hotspot, or_none
from formatkit.plugins.hotspot import belonging_to, version_findings
from formatkit.plugins.hotspot.thread import Frames, Threads
from formatkit.plugins.hotspot.thread.wording import wording

_FRAMES_A_BATCH = 8192
_NO_METHOD = (None, None, None)


def listed_threads(vm: hotspot.Vm) -> list[hotspot.JvmThread]:
    """A thread that the VM does not know counts only if it crashed."""
    return [thread for thread in hotspot.all_threads(vm).items if thread.kind != "native" or thread.crashed]


def thread_at(thread: hotspot.JvmThread) -> int:
    """Where `decode --at` shows a thread."""
    return thread.address or thread.stack.start


def thread_findings(vm: hotspot.Vm) -> list[Finding]:
    """What is amiss with the list of threads, and with what they wait for."""
    findings = hotspot.all_threads(vm).findings + hotspot.all_waits(vm).findings
    return version_findings(vm.jdk) + belonging_to(Threads.name, findings)


def thread_table(vm: hotspot.Vm) -> Table:
    return Table.from_rows(Threads.columns, thread_rows(vm, listed_threads(vm)), thread_findings(vm))


def thread_rows(vm: hotspot.Vm, threads: list[hotspot.JvmThread]) -> Iterator[dict[str, Any]]:
    waits = hotspot.all_waits(vm)
    deadlocked = {thread.address for cycle in waits.deadlocks for thread in cycle}
    for thread in threads:
        row = {key: getattr(thread, key) for key in ("name", "tid", "id", "kind", "daemon", "state", "vm_state")}
        row |= {"at": thread_at(thread), "address": thread.address or None}
        row |= {"crashed": thread.crashed, "deadlocked": thread.address in deadlocked}
        if wait := waits.of.get(thread.address):
            row["waits_for"] = wait.object
            row["waits_for_class"] = or_none(hotspot.oops(vm).class_name, wait.object)
            row["blocked_by"] = wait.owner.name if wait.owner else None
        yield row


def frame_batches(input: Input, options: Options) -> Iterator[Table]:
    vm, damage = hotspot.require(input), Damage()
    threads, rows = listed_threads(vm), []
    for done, thread in enumerate(threads):
        input.progress("walking stacks", done, len(threads))
        for depth, frame in enumerate(hotspot.walk_stack(vm, thread, damage, options["mixed"])):
            rows.append(frame_row(vm, thread, depth, frame))
            if len(rows) == _FRAMES_A_BATCH:
                yield Table.from_rows(Frames.columns, rows)
                rows = []
    of_threads = belonging_to(Threads.name, hotspot.all_threads(vm).findings)
    yield Table.from_rows(Frames.columns, rows, version_findings(vm.jdk) + of_threads + damage.findings)


def frame_row(vm: hotspot.Vm, thread: hotspot.JvmThread, depth: int, frame: hotspot.Frame) -> dict[str, Any]:
    class_name, method, signature = vm.names.method(frame.method) if frame.method else _NO_METHOD
    nmethod = frame.activation.code.nmethod if frame.activation else None
    return {
        "at": hotspot.frame_address(vm, frame),
        "thread": thread.name,
        "tid": thread.tid,
        "depth": depth,
        "kind": frame.kind,
        "pc": frame.pc,
        "sp": frame.sp,
        "class": class_name,
        "method": method,
        "signature": signature,
        "bci": frame.bci,
        "line": hotspot.frame_line(vm, frame),
        "compile_id": nmethod.compile_id if nmethod else None,
        "osr": nmethod is not None and nmethod.entry_bci >= 0,
        "deoptimised": frame.activation is not None and frame.activation.deoptimised,
        "exact": frame.exact,
        "virtual": frame.virtual,
        "symbol": wording(vm).symbol(frame),
        "found_by": frame.c.found_by if frame.c else None,
    }


def check(input: Input) -> Iterator[Finding]:
    vm = hotspot.require(input)
    yield from thread_findings(vm)
    yield from (deadlock_finding(vm, cycle) for cycle in hotspot.all_waits(vm).deadlocks)
    yield from _check_stacks(vm, deep=False)


def check_frames(input: Input) -> list[Finding]:
    return _check_stacks(hotspot.require(input), deep=True)


def _check_stacks(vm: hotspot.Vm, deep: bool) -> list[Finding]:
    """Only a deep check reads each frame's values, and the C frames, whose libraries are often not at hand."""
    damage, threads = Damage(), listed_threads(vm)
    for done, thread in enumerate(threads):
        vm.input.progress("walking stacks", done, len(threads))
        for frame in hotspot.walk_stack(vm, thread, damage, mixed=deep):
            if deep:
                with damage.reading(f"a frame of {thread.title}", hotspot.frame_address(vm, frame)):
                    [*hotspot.frame_monitors(vm, frame), *hotspot.frame_locals(vm, frame)]
    return belonging_to(Frames.name, damage.findings)


def deadlock_finding(vm: hotspot.Vm, cycle: list[hotspot.JvmThread]) -> Finding:
    waits, words = hotspot.all_waits(vm).of, wording(vm)
    steps = []
    for thread, owner in zip(cycle, [*cycle[1:], cycle[0]], strict=True):
        wait = waits[thread.address]
        if wait.how == "initialize":
            steps.append(f"{thread.title} waits for {words.class_name(wait.klass)}, which {owner.title} initializes")
        else:
            lock = f"{wait.object:#x} ({words.object(wait.object)})"
            steps.append(f"{thread.title} waits for {lock}, which {owner.title} holds")
    return Finding("error", "; ".join(["deadlock", *steps]), cycle[0].address)
