"""Every thread, as the VM and java.lang.Thread know it (runtime/javaThread.cpp, JavaThread::print_on)."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from typing import Literal, NamedTuple

from formatkit import native
from formatkit.errors import BadDataError
from formatkit.jvm.damage import Damage, Found, or_none
from formatkit.jvm.hotspot.crash import crash_context, find_crash, reporting_thread
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.hotspot.vm_error import last_words
from formatkit.jvm.vm import cached
from formatkit.model.source import Thread
from formatkit.sources.snapshot_source import mapping_at

THREAD_CLASS = "java/lang/Thread"

# JavaThreadStatus: the Thread.State of each, and what a thread dump adds to it.
_STATUSES = {
    0: ("NEW", None),
    2: ("TERMINATED", None),
    5: ("RUNNABLE", None),
    225: ("TIMED_WAITING", "sleeping"),
    401: ("WAITING", "on object monitor"),
    417: ("TIMED_WAITING", "on object monitor"),
    657: ("WAITING", "parking"),
    673: ("TIMED_WAITING", "parking"),
    1025: ("BLOCKED", "on object monitor"),
}
# OSThread's ThreadState, as OSThread::print_on words it.
_OS_STATES = (
    "allocated", "initialized", "runnable", "waiting for monitor entry", "waiting on condition", "in Object.wait()",
    "at breakpoint", "sleeping", "zombie",
)  # fmt: skip
_OS_STATE_SIZE = 4
# The si_code of a signal that a thread raised, as abort does.
_SI_TKILL = -6
_LARGEST_STACK = 1 << 34
_STACK_SEARCHED = 16 << 10
_LONGEST_NAME = 200
_WATCHER_NAME = "VM Periodic Task Thread"


class JvmThread(NamedTuple):
    """A Java thread, one of the VM's own, or a `native` one that the VM does not know, whose `address` is 0.

    `oop` is its java.lang.Thread, and `virtual` the virtual thread that it carries, or 0. `state` is a Thread.State,
    with `detail` such as "parking". `vm_state` is such as "_thread_in_native", and `os_state` as jstack words it.
    `recorded` has its registers in the dump's notes. What can't be read is None.
    """

    kind: Literal["java", "vm", "native"]
    address: int
    stack: range = range(0)
    name: str | None = None
    tid: int | None = None
    oop: int = 0
    virtual: int = 0
    id: int | None = None
    daemon: bool | None = None
    priority: int | None = None
    state: str | None = None
    detail: str | None = None
    vm_state: str | None = None
    os_state: str | None = None
    recorded: Thread | None = None
    crashed: bool = False

    @property
    def title(self) -> str:
        """For messages."""
        return f'thread "{self.name}"' if self.name is not None else f"thread {self.tid or hex(self.address)}"


@cached
def all_threads(vm: Vm) -> Found[JvmThread]:
    """Java threads in the VM's order, then the others, which only a dump's notes list."""
    damage = Damage()
    java = [_java_thread(vm, thread.address, damage) for thread in vm.threads(damage)]
    java = _with_registers(vm, java)
    known = {thread.recorded for thread in java}
    others = [_other_thread(vm, each) for each in _recorded_threads(vm) if each not in known]
    # The WatcherThread has no field for its name. Others that have none come only with JFR or asynchronous logging.
    if len(nameless := [each for each in others if each.kind == "vm" and each.name is None]) == 1:
        others[others.index(nameless[0])] = nameless[0]._replace(name=_WATCHER_NAME)
    return Found([_marked(vm, thread) for thread in java + others], damage.findings)


def has_threads(vm: Vm) -> bool:
    """Whether the input holds the list of threads, as a snapshot mostly does not."""
    first = next(vm.threads(Damage()), None)
    return first is not None and or_none(_stack_of, vm, first.address) is not None


def thread_at(vm: Vm, address: int) -> JvmThread | None:
    """The thread whose stack or JavaThread holds an address. It reads no more than the bounds of the others."""
    size = vm.layouts.struct("JavaThread").size
    for each in vm.threads(Damage()):
        if 0 <= address - each.address < size or address in (or_none(_stack_of, vm, each.address) or ()):
            (thread,) = _with_registers(vm, [_java_thread(vm, each.address, Damage())])
            return _marked(vm, thread)
    region = mapping_at(vm.input.source, address)
    near = (each for each in _recorded_threads(vm) if region and region.start <= (each.sp or 0) < region.end)
    others = (_marked(vm, _other_thread(vm, each)) for each in near)
    return next((thread for thread in others if address in thread.stack), None)


def dying_thread(vm: Vm) -> JvmThread | None:
    """The thread that crashed, or else the one that raised the signal which ended the process."""
    process, spot = vm.input.source.process, _crash_spot(vm)
    if spot is None and process and process.threads and process.signal and process.signal_code == _SI_TKILL:
        spot = process.threads[0].sp
    return None if spot is None else thread_at(vm, spot)


def where_stopped(vm: Vm, thread: JvmThread) -> native.NativeFrame | None:
    """A thread's registers: at the signal if it crashed by one, and else when the dump was made."""
    if thread.crashed and (context := crash_context(vm)):
        return native.signal_frame(vm.input, context)
    return native.first_frame(vm.input, thread.recorded) if thread.recorded else None


def _java_thread(vm: Vm, address: int, damage: Damage) -> JvmThread:
    thread = JvmThread("java", address)
    with damage.reading(f"the thread at {address:#x}", address):
        number = vm.layouts.read(address, "JavaThread", "_thread_state")
        thread = thread._replace(vm_state=vm.cached(_vm_states).get(number, str(number)))
        thread = _with_os_thread(vm, thread)
    with damage.reading(f"the java.lang.Thread of {thread.title}", address):
        objects = oops(vm)
        # One that is being attached has none yet.
        if oop := objects.held_by("JavaThread", address, "_threadObj"):
            thread = thread._replace(oop=oop, id=objects.get(oop, "tid", THREAD_CLASS))
            thread = _with_status(vm, thread)
            thread = thread._replace(name=objects.text(objects.get(oop, "name", THREAD_CLASS)))
        if vm.layouts.find("JavaThread", "_vthread"):
            current = objects.held_by("JavaThread", address, "_vthread")
            thread = thread._replace(virtual=current if current != oop else 0)
    with damage.reading(f"the stack of {thread.title}", address):
        return thread._replace(stack=_stack_of(vm, address))
    return thread


def _with_status(vm: Vm, thread: JvmThread) -> JvmThread:
    """From JDK 19 on, these fields are in a holder, which a thread has once its constructor has run."""
    objects = oops(vm)
    has_holder = vm.layouts.find("JavaThread", "_vthread")
    if not (holder := objects.get(thread.oop, "holder", THREAD_CLASS) if has_holder else thread.oop):
        return thread
    declared_in = None if has_holder else THREAD_CLASS
    status, daemon, priority = (
        objects.get(holder, name, declared_in) for name in ("threadStatus", "daemon", "priority")
    )
    state, detail = _STATUSES.get(status, (None, None))
    return thread._replace(state=state, detail=detail, daemon=bool(daemon), priority=priority)


def _with_os_thread(vm: Vm, thread: JvmThread) -> JvmThread:
    if not (os_thread := vm.object("JavaThread", thread.address)._osthread):
        return thread
    # JDK 8 does not describe the state, which comes just before that field.
    state_at = os_thread._state.address if os_thread.has("_state") else os_thread._interrupted.address - _OS_STATE_SIZE
    state = vm.memory.u32(state_at)
    return thread._replace(tid=os_thread._thread_id.value(), os_state=dict(enumerate(_OS_STATES)).get(state))


def _stack_of(vm: Vm, thread: int) -> range:
    base, size = (vm.layouts.read(thread, "JavaThread", name) for name in ("_stack_base", "_stack_size"))
    if size > min(base, _LARGEST_STACK):
        cell = vm.object("JavaThread", thread)._stack_size
        raise BadDataError(f"it claims {size:,} bytes below {base:#x}", cell.address, cell.type.size)
    return range(base - size, base)


def _vm_states(vm: Vm) -> dict[int, str]:
    return {number: name for name, number in vm.constants.items() if name.startswith("_thread_")}


def _recorded_threads(vm: Vm) -> list[Thread]:
    process = vm.input.source.process
    return process.threads if process else []


def _with_registers(vm: Vm, threads: list[JvmThread]) -> list[JvmThread]:
    """They are paired by stack, since a dump made from outside a container has other ids than the VM."""
    recorded = sorted((each for each in _recorded_threads(vm) if each.sp), key=lambda each: each.sp or 0)
    by_id = {each.id: each for each in recorded}

    def registers_of(thread: JvmThread) -> Thread | None:
        index = bisect_left(recorded, thread.stack.start, key=lambda each: each.sp or 0)
        if index < len(recorded) and (recorded[index].sp or 0) in thread.stack:
            return recorded[index]
        # Its sp is wild, or on a signal stack.
        return by_id.get(thread.tid or 0)

    return [thread._replace(recorded=registers_of(thread)) for thread in threads]


def _other_thread(vm: Vm, recorded: Thread) -> JvmThread:
    """The VM's own are on no list that it describes. Each is found by a pointer to it on its own stack."""
    sp = recorded.sp or 0
    for pointer in _pointers_to_owner(vm, sp):
        if sp in (stack := or_none(_stack_of, vm, pointer) or range(0)):
            thread = or_none(_with_os_thread, vm, JvmThread("vm", pointer, stack, recorded=recorded))
            if thread and thread.tid and thread.os_state:
                return thread._replace(name=or_none(_name_of, vm, pointer))
    region = mapping_at(vm.input.source, sp)
    stack = range(region.start, region.end) if region else range(0)
    return JvmThread("native", 0, stack, tid=recorded.id, recorded=recorded)


def _pointers_to_owner(vm: Vm, sp: int) -> Iterator[int]:
    """The words near the sp and near the stack's base that point at what looks like the Thread with this stack.

    The others may point at anything, so the search only peeks, and a snapshot keeps nothing of what they lead to.
    """
    memory, word = vm.memory, vm.memory.word_size
    if (region := mapping_at(vm.input.source, sp)) is None:
        return
    base_offset = vm.layouts.offset("JavaThread", "_stack_base")
    size_offset = vm.layouts.offset("JavaThread", "_stack_size")

    def is_owner(thread: int) -> bool:
        if not memory.has(thread + base_offset):
            return False
        base = memory.peek_integer(thread + base_offset, word)
        size = memory.peek_integer(thread + size_offset, word)
        return 0 < base - sp <= size <= _LARGEST_STACK

    for start in (sp - sp % word, max(region.start, region.end - _STACK_SEARCHED)):
        data = memory.peek(start, min(_STACK_SEARCHED, region.end - start)).data
        for at in range(0, len(data) - word + 1, word):
            pointer = int.from_bytes(data[at : at + word], memory.endian)
            if pointer and not pointer % word and not region.start <= pointer < region.end and is_owner(pointer):
                memory.word(start + at)
                yield pointer


def _name_of(vm: Vm, thread: int) -> str | None:
    """Not every one is a NamedThread, so what is found must look like a name."""
    name = vm.object("NamedThread", thread)._name.string(_LONGEST_NAME)
    return name if name and name.isprintable() and name[0].isalpha() and "\\" not in name else None


@cached
def _crash_spot(vm: Vm) -> int | None:
    """An address in the stack of the thread that crashed."""
    if context := crash_context(vm):
        return context
    if (thread := reporting_thread(vm)) and (stack := or_none(_stack_of, vm, thread)):
        return stack[-1]
    process = vm.input.source.process
    if not (process and process.signal and process.threads):
        return None
    has_crashed = find_crash(vm.input) or last_words(vm) or native.last_words(vm.input)
    return process.threads[0].sp if has_crashed else None


def _marked(vm: Vm, thread: JvmThread) -> JvmThread:
    spot = _crash_spot(vm)
    return thread._replace(crashed=True) if spot is not None and spot in thread.stack else thread
