"""`formatkit threads`, in the layout of `jstack -l` (Threads::print_on, and javaVFrame::print_lock_info_on)."""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator

from formatkit import Console, Input, UnavailableError, plural, printable
from formatkit.jvm import Damage, Unreadable, hotspot, or_none
from formatkit.plugins.hotspot.thread import Frames, Threads
from formatkit.plugins.hotspot.thread.tables import frame_row, listed_threads, thread_findings, thread_rows
from formatkit.plugins.hotspot.thread.wording import wording

_PAGE_MASK = ~0xFFF
# From then on the system's id is in decimal, and follows the Java one too.
_FIRST_JDK_WITH_DECIMAL_IDS = 19
_INEXACT = "<stopped between two records of compiled code: the line is the nearest, and inlined calls may be left out>"
_WAITS = {"notify": "waiting on", "reenter": "waiting to re-lock in wait()", "park": "parking to wait for "}


def run(input: Input, args: argparse.Namespace, console: Console) -> int:
    vm = hotspot.require(input)
    if lack := Threads().unavailable(input):
        raise UnavailableError(f"{Threads.name} is unavailable: {lack}")
    damage = Damage(thread_findings(vm))
    threads = hotspot.all_threads(vm).items if args.mixed else listed_threads(vm)
    lines = _json_lines(vm, threads, damage, args) if args.json else _Dump(vm, damage, console, args).lines(threads)
    for line in lines:
        console.line(line)
    console.warn_of((finding.message for finding in damage.findings), f"`formatkit list` of {Frames.name} has them")
    return int(any(finding.severity == "error" for finding in damage.findings))


def _json_lines(
    vm: hotspot.Vm, threads: list[hotspot.JvmThread], damage: Damage, args: argparse.Namespace
) -> Iterator[str]:
    for thread, row in zip(threads, thread_rows(vm, threads), strict=True):
        frames = []
        for depth, frame in enumerate(hotspot.walk_stack(vm, thread, damage, args.mixed)):
            cells = frame_row(vm, thread, depth, frame)
            frames.append({column.name: column.json(cells[column.name]) for column in Frames.columns})
            with damage.reading(f"a frame of {thread.title}", thread.address):
                monitors = hotspot.frame_monitors(vm, frame)
                frames[-1]["monitors"] = [hex(monitor.object) for monitor in monitors if not monitor.eliminated]
                if args.locals:
                    values = hotspot.frame_locals(vm, frame)
                    frames[-1]["locals"] = {local.title: wording(vm).value(local) for local in values}
        cells = {column.name: column.json(row.get(column.name)) for column in Threads.columns}
        yield json.dumps(cells | {"frames": frames})


class _Dump:
    """Gives lines that are safe to print."""

    def __init__(self, vm: hotspot.Vm, damage: Damage, console: Console, args: argparse.Namespace) -> None:
        self._vm = vm
        self._damage = damage
        self._console = console
        self._args = args
        self._words = wording(vm)
        self._waits = hotspot.all_waits(vm)
        self._owned: defaultdict[int, list[int]] = defaultdict(list)
        self._knows_all_owned = not args.quick and self._search_heap()
        for wait in self._waits.of.values():
            if wait.how == "park" and wait.owner and wait.object not in self._owned[wait.owner.address]:
                self._owned[wait.owner.address].append(wait.object)

    def lines(self, threads: list[hotspot.JvmThread]) -> Iterator[str]:
        yield printable(f"Full thread dump {self._vm_name()}:")
        yield ""
        for done, thread in enumerate(threads):
            self._vm.input.progress("walking stacks", done, len(threads))
            # One write for each thread is quicker than one for each line.
            yield "\n".join(self._thread(thread))
            yield ""
        for cycle in self._waits.deadlocks:
            yield from self._deadlock(cycle)
        if self._waits.deadlocks:
            yield self._console.paint(f"Found {plural(len(self._waits.deadlocks), 'deadlock')}.", "red")

    def _search_heap(self) -> bool:
        try:
            found = self._damage.attempt("the search of the heap", None, hotspot.owned_synchronizers, self._vm)
        except UnavailableError as error:
            self._console.note(f"formatkit: note: only the locks that are waited for are listed as owned: {error}")
            return False
        if found is None:
            return False
        self._damage.add(*found.findings)
        for thread, lock in found.items:
            self._owned[thread.address].append(lock)
        return not found.findings

    def _vm_name(self) -> str:
        version = self._vm.object("Abstract_VM_Version")
        info = self._damage.attempt("the VM's name", None, version._s_internal_vm_info_string.string) or ""
        return f"{info.partition(' (')[0] or 'HotSpot'} ({self._vm.version})"

    def _thread(self, thread: hotspot.JvmThread) -> Iterator[str]:
        yield self._console.paint(self._header(thread), "red" if thread.crashed else "bold")
        if thread.state:
            yield f"   java.lang.Thread.State: {thread.state}" + (f" ({thread.detail})" if thread.detail else "")
        yield from self._stack(thread)
        owned = self._owned[thread.address]
        if thread.kind == "java" and (owned or self._knows_all_owned):
            yield ""
            yield "   Locked ownable synchronizers:"
            yield from [self._lock_line("", lock) for lock in owned] or ["\t- None"]

    def _header(self, thread: hotspot.JvmThread) -> str:
        is_decimal = self._vm.jdk >= _FIRST_JDK_WITH_DECIMAL_IDS
        parts = [f'"{_name(thread)}"']
        if thread.id is not None:
            parts.append(f"#{thread.id} [{thread.tid}]" if is_decimal else f"#{thread.id}")
        if thread.daemon:
            parts.append("daemon")
        if thread.priority is not None:
            parts.append(f"prio={thread.priority}")
        parts.append(f"tid={self._words.address(thread.address)}")
        parts.append(f"nid={thread.tid or 0}" if is_decimal else f"nid={thread.tid or 0:#x}")
        parts.append(thread.os_state or "runnable")
        if thread.kind == "java":
            last_sp = self._vm.object("JavaThread", thread.address)._anchor._last_Java_sp
            parts.append(f"[{self._words.address((or_none(last_sp.value) or 0) & _PAGE_MASK)}]")
        return " ".join(parts)

    def _stack(self, thread: hotspot.JvmThread) -> Iterator[str]:
        damage, is_first, is_virtual = Damage(), True, False
        for frame in hotspot.walk_stack(self._vm, thread, damage, self._args.mixed):
            if frame.virtual != is_virtual:
                is_virtual = frame.virtual
                id = or_none(hotspot.oops(self._vm).get, thread.virtual, "tid", hotspot.THREAD_CLASS)
                yield f"   {'Mounted' if is_virtual else 'Carrying'} virtual thread #{id}"
            if frame.method:
                yield f"\tat {printable(self._words.java_frame(frame))}"
                try:
                    yield from self._locks(thread, frame, is_first)
                    yield from self._locals(frame) if self._args.locals else ()
                except Unreadable as error:
                    damage.record(error, f"a frame of {thread.title}", thread.address)
                if not frame.exact and frame.kind == "compiled":
                    yield "\t" + self._console.paint(_INEXACT, "dim")
                is_first = False
            elif self._args.mixed:
                text = f"{self._words.address(frame.pc or 0)} {self._words.symbol(frame) or '?'}"
                yield "\t" + self._console.paint(f"{text} [{self._words.traits(frame)}]", "dim")
        for finding in damage.findings:
            yield "\t" + self._console.paint(f"<{finding.message}>", "yellow")
        self._damage.add(*damage.findings)

    def _locks(self, thread: hotspot.JvmThread, frame: hotspot.Frame, is_first: bool) -> Iterator[str]:
        wait = self._waits.of.get(thread.address) if is_first else None
        if wait and wait.how == "initialize":
            yield "\t" + printable(
                f"- waiting on the Class initialization monitor for {self._words.class_name(wait.klass)}"
            )
        elif wait and wait.how in _WAITS:
            yield self._lock_line(_WAITS[wait.how], wait.object)
        for monitor in hotspot.frame_monitors(self._vm, frame):
            if not monitor.object:
                yield "\t" + printable(
                    f"- eliminated <owner is scalar replaced> (a {self._words.class_name(monitor.klass)})"
                )
            elif monitor.eliminated:
                yield self._lock_line("eliminated", monitor.object)
            else:
                is_waiting = is_first and hotspot.is_entering(self._vm, thread, monitor.object)
                yield self._lock_line("waiting to lock" if is_waiting else "locked", monitor.object)
                is_first = False
        # Through JNI, no frame has the monitor.
        if is_first and wait and wait.how == "enter":
            yield self._lock_line("waiting to lock", wait.object)

    def _lock_line(self, state: str, oop: int) -> str:
        lock = f"<{self._words.address(oop)}> ({self._words.object(oop)})"
        return "\t" + printable(f"- {state} {lock}" if state else f"- {lock}")

    def _locals(self, frame: hotspot.Frame) -> Iterator[str]:
        for local in hotspot.frame_locals(self._vm, frame):
            yield "\t    " + self._console.paint(f"{local.title} = {self._words.value(local)}", "cyan")

    def _deadlock(self, cycle: list[hotspot.JvmThread]) -> Iterator[str]:
        """As DeadlockCycle::print_on_with."""
        yield from _underlined("Found one Java-level deadlock:")
        for thread, owner in zip(cycle, [*cycle[1:], cycle[0]], strict=True):
            wait = self._waits.of[thread.address]
            lock = f"{self._words.address(wait.object)}, "
            kind = self._words.object(wait.object)
            yield printable(f'"{_name(thread)}":')
            if wait.how == "park":
                yield printable(f"  waiting for ownable synchronizer {lock}({kind}),")
            elif wait.how == "initialize":
                yield printable(
                    f"  waiting on the Class initialization monitor for {self._words.class_name(wait.klass)},"
                )
            else:
                yield printable(f"  waiting to lock monitor {self._words.address(wait.monitor)} (object {lock}{kind}),")
            yield printable(f'  which is held by "{_name(owner)}"')
        yield ""
        yield from _underlined("Java stack information for the threads listed above:")
        for thread in cycle:
            yield printable(f'"{_name(thread)}":')
            yield from self._stack(thread)
        yield ""


def _name(thread: hotspot.JvmThread) -> str:
    return f"<{thread.kind} thread {thread.tid}>" if thread.name is None else thread.name


def _underlined(heading: str) -> tuple[str, str]:
    return heading, "=" * (len(heading) - 1)
