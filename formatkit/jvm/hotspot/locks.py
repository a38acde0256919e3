"""Who waits for whom (services/threadService.cpp, ThreadService::find_deadlocks_at_safepoint)."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from formatkit.jvm.damage import Damage, Found, or_none
from formatkit.jvm.hotspot.classes import all_classes, well_known_class
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.spaces import heap_spaces
from formatkit.jvm.hotspot.threads import THREAD_CLASS, JvmThread, all_threads
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached
from formatkit.lazy import numpy as np
from formatkit.memory.bulk import positions_among
from formatkit.model.finding import Finding
from formatkit.sources.snapshot_source import SnapshotSource, first_undumped

_OWNABLE = "java/util/concurrent/locks/AbstractOwnableSynchronizer"
_OWNER_FIELD = "exclusiveOwnerThread"
_ANONYMOUS_OWNER = 1
_LOCK_MASK, _HAS_MONITOR, _FORWARDED = 3, 2, 3
_MOST_LOCKS_ON_A_STACK = 8
# An ObjectMonitor's object is a WeakHandle from then on, and the VM gives the field no type.
_FIRST_JDK_WITH_WEAK_HANDLES = 16


class Wait(NamedTuple):
    """What a thread waits for, and the thread that it is blocked by, if there is one.

    It is to `enter` a monitor, to `reenter` one after Object.wait, for a `notify`, in a `park` on a blocker, or for
    another thread to `initialize` the class `klass`, whose mirror is then the `object`. `monitor` is an ObjectMonitor.
    """

    how: Literal["enter", "reenter", "notify", "park", "initialize"]
    object: int
    owner: JvmThread | None = None
    monitor: int = 0
    klass: int = 0


class Waits(NamedTuple):
    """`of` is by a thread's address. In a deadlock each thread waits for the next, and the last for the first."""

    of: dict[int, Wait]
    deadlocks: list[list[JvmThread]]
    findings: list[Finding]


@cached
def all_waits(vm: Vm) -> Waits:
    """What each Java thread waits for, and the cycles among them. It walks no stack."""
    damage, owners, waits = Damage(), vm.cached(_Owners), {}
    for thread in owners.threads:
        if wait := damage.attempt(f"what {thread.title} waits for", thread.address, owners.wait_of, thread):
            waits[thread.address] = wait
    return Waits(waits, list(_cycles(owners.threads, waits)), damage.findings)


def is_entering(vm: Vm, thread: JvmThread, oop: int) -> bool:
    """Whether the object that a thread's top frame has last begun to lock is not its own yet."""
    wait = all_waits(vm).of.get(thread.address)
    if wait and wait.how == "enter":
        return wait.object == oop
    # It spins a while before it says that it waits.
    mark = vm.memory.word(oop)
    if mark & _LOCK_MASK != _HAS_MONITOR or vm.flags.get("UseObjectMonitorTable"):
        return False
    owner = vm.cached(_Owners).of_monitor(mark - _HAS_MONITOR, oop)
    return owner is not None and owner.address != thread.address


def _cycles(threads: list[JvmThread], waits: dict[int, Wait]) -> Iterator[list[JvmThread]]:
    """Each thread waits for one other at most, so each is visited once."""
    seen: set[int] = set()
    for first in threads:
        path: list[JvmThread] = []
        thread: JvmThread | None = first
        while thread and thread.address not in seen:
            seen.add(thread.address)
            path.append(thread)
            thread = waits[thread.address].owner if thread.address in waits else None
        if thread in path:
            yield path[path.index(thread) :]


class _Owners:
    """Finds the thread behind each of the ways in which a lock names its owner."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self.threads = [thread for thread in all_threads(vm).items if thread.kind == "java"]
        self.by_oop = {oop: thread for thread in self.threads for oop in (thread.oop, thread.virtual) if oop}
        self._by_address = {thread.address: thread for thread in self.threads}
        self._by_stack = sorted(self.threads, key=lambda thread: thread.stack.start)

    def wait_of(self, thread: JvmThread) -> Wait | None:
        vm, objects = self._vm, oops(self._vm)
        if monitor := vm.layouts.read(thread.address, "JavaThread", "_current_pending_monitor"):
            return self._blocked("enter", thread, monitor)
        waited = vm.layouts.read(thread.address, "JavaThread", "_current_waiting_monitor")
        is_in_the_vm = thread.os_state == "in Object.wait()" and thread.state == "RUNNABLE"
        if is_in_the_vm and (initializing := self._initializing(thread, waited)):
            return initializing
        if waited and thread.state == "BLOCKED":
            return self._blocked("reenter", thread, waited)
        if waited:
            return Wait("notify", self._object_of(waited), None, waited)
        current = thread.virtual or thread.oop
        if not current or not (blocker := objects.get(current, "parkBlocker", THREAD_CLASS)):
            return None
        # One that runs has set its blocker a moment ago, or is about to clear it.
        is_parked = thread.detail == "parking" or (thread.virtual and thread.vm_state == "_thread_blocked")
        owner = objects.get(blocker, _OWNER_FIELD, _OWNABLE) if is_parked and objects.is_a(blocker, _OWNABLE) else 0
        return Wait("park", blocker, self.by_oop.get(owner))

    def of_monitor(self, monitor: int, oop: int) -> JvmThread | None:
        """As Threads::owning_thread_from_monitor. A virtual thread that is not mounted has no thread here."""
        fields = self._vm.object("ObjectMonitor", monitor)
        is_by_id = self._vm.layouts.find("JavaThread", "_monitor_owner_id")
        owner = self._vm.memory.u64(fields._owner.address) if is_by_id else self._vm.memory.word(fields._owner.address)
        if owner == _ANONYMOUS_OWNER:
            if fields.has("_stack_locker") and (lock := fields._stack_locker.value()):
                return self._with_on_stack(lock)
            return self._vm.cached(_lightweight_owners).get(oop)
        if is_by_id:
            return self._vm.cached(_owners_by_id).get(owner)
        # If it was locked on the stack before it was inflated, it still names that BasicLock.
        return self._by_address.get(owner) or self._with_on_stack(owner)

    def _blocked(self, how: Literal["enter", "reenter"], thread: JvmThread, monitor: int) -> Wait | None:
        oop = self._object_of(monitor)
        owner = self.of_monitor(monitor, oop)
        return None if owner == thread else Wait(how, oop, owner, monitor)

    def _object_of(self, monitor: int) -> int:
        vm = self._vm
        at = monitor + vm.layouts.offset("ObjectMonitor", "_object")
        oop = oops(vm).handle(vm.memory.word(at) if vm.jdk >= _FIRST_JDK_WITH_WEAK_HANDLES else at)
        oops(vm).klass(oop)
        return oop

    def _with_on_stack(self, address: int) -> JvmThread | None:
        index = bisect_right(self._by_stack, address, key=lambda thread: thread.stack.start) - 1
        return self._by_stack[index] if index >= 0 and address in self._by_stack[index].stack else None

    def _initializing(self, thread: JvmThread, monitor: int) -> Wait | None:
        """Neither JavaThread::_class_to_be_initialized nor a mirror's init_lock is described, so both are searched."""
        vm, objects = self._vm, oops(self._vm)
        lock = self._object_of(monitor) if monitor else None
        size, word = vm.layouts.struct("JavaThread").size, vm.memory.word_size
        pointers = set(map(vm.memory.word, range(thread.address, thread.address + size, word)))
        for klass, initializer in _being_initialized(vm):
            mirror, step = objects.mirror(klass), objects.reference_size
            fields_end = mirror + vm.layouts.read(objects.klass(mirror), "Klass", "_layout_helper")
            cells = range(mirror + objects.header_size // step * step, fields_end - step + 1, step)
            is_awaited = lock in (or_none(objects.reference, at) for at in cells) if lock else klass in pointers
            if is_awaited and initializer != thread.address:
                return Wait("initialize", mirror, self._by_address.get(initializer), monitor, klass)
        return None


@cached
def _being_initialized(vm: Vm) -> list[tuple[int, int]]:
    """Each such class, with the thread that runs its initializer."""
    addresses = [klass.address for klass in all_classes(vm).items if klass.struct == "InstanceKlass"]
    classes = vm.objects("InstanceKlass", addresses)
    chosen = classes._init_state.values() == vm.constants["InstanceKlass::being_initialized"]
    return list(zip(classes.addresses[chosen].tolist(), classes._init_thread.values()[chosen].tolist(), strict=True))


def _owners_by_id(vm: Vm) -> dict[int, JvmThread]:
    """A carrier's monitors stay under its own id while a virtual thread's is the current one."""
    threads = vm.cached(_Owners).threads
    current = {or_none(vm.layouts.read, each.address, "JavaThread", "_monitor_owner_id"): each for each in threads}
    return {id: thread for id, thread in ({each.id: each for each in threads} | current).items() if id}


def _lightweight_owners(vm: Vm) -> dict[int, JvmThread]:
    """By the objects on their lock stacks (runtime/lockStack.hpp), whose top is an offset into the thread."""
    owners: dict[int, JvmThread] = {}
    word = vm.memory.word_size
    for thread in vm.cached(_Owners).threads:
        stack = vm.object("JavaThread", thread.address)._lock_stack
        cells = range(stack["_base[0]"].address, thread.address + (or_none(stack._top.value) or 0), word)
        owners |= {oops(vm).on_stack(at): thread for at in cells[:_MOST_LOCKS_ON_A_STACK]}
    return owners


def owned_synchronizers(vm: Vm) -> Found[tuple[JvmThread, int]]:
    """Each java.util.concurrent lock that a thread holds, as ConcurrentLocksDump gives them.

    Only the lock knows its owner, so this scans the heap for references to threads. UnavailableError with ZGC.
    """
    objects, damage, by_oop = oops(vm), Damage(), vm.cached(_Owners).by_oop
    # The owner is such an object's first field.
    offset = -(-objects.header_size // objects.reference_size) * objects.reference_size
    found = defaultdict(list)
    for at in _references_to(vm, list(by_oop), damage):
        lock = at - offset
        if not _may_start_an_object(vm, lock) or not or_none(objects.is_a, lock, _OWNABLE):
            continue
        if vm.memory.word(lock) & _LOCK_MASK != _FORWARDED and (owner := objects.get(lock, _OWNER_FIELD, _OWNABLE)):
            found[owner].append(lock)
    return Found([(by_oop[owner], lock) for owner in by_oop for lock in found[owner]], damage.findings)


def _may_start_an_object(vm: Vm, address: int) -> bool:
    """Before any field but the first lies the program's data. This only peeks, so that a snapshot keeps none of it."""
    # One that is being read has been through this, and lacks what was peeked at.
    if isinstance(vm.input.source, SnapshotSource):
        return True
    memory, cell = vm.memory, oops(vm).klass_cell(address)
    klass = oops(vm).decode_klass(memory.peek_integer(cell.start, len(cell)))
    first_super = memory.peek_integer(klass + vm.layouts.offset("Klass", "_primary_supers[0]"), memory.word_size)
    return first_super == well_known_class(vm, "Object")


def _references_to(vm: Vm, targets: list[int], damage: Damage) -> Iterator[int]:
    objects, memory = oops(vm), vm.memory
    spaces, findings = heap_spaces(vm)
    damage.add(*findings)
    base, shift = objects.narrow_oops or (0, 0)
    dtype = memory.dtype(f"u{objects.reference_size}")
    stored = np.sort(np.array([max(0, target - base) >> shift for target in targets], np.uint64)).astype(dtype)
    total, done = sum(len(space.used) for space in spaces), 0
    for space in spaces if targets else ():
        # A snapshot has each lock that this search found in its original.
        if (lacking := first_undumped(vm.input.source, space.used)) is not None:
            damage.record(memory.fault(lacking), "the search of the heap for locks")
        for chunk in memory.chunks(space.used.start, space.used.stop):
            vm.input.progress("searching the heap for locks", done + chunk.address - space.used.start, total)
            # What a snapshot kept may start and end anywhere.
            skipped = -chunk.address % dtype.itemsize
            count = max(0, chunk.size - skipped) // dtype.itemsize
            values = chunk.data[skipped : skipped + count * dtype.itemsize].view(dtype)
            hits = positions_among(values, stored)
            yield from (chunk.address + skipped + index * dtype.itemsize for index in hits.tolist())
        done += len(space.used)
