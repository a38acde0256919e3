"""An object's first word: its lock, identity hash and age (oops/markWord.hpp)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.vm import Vm

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LockState = Literal["unlocked", "biased", "locked", "inflated", "forwarded"]

LOCK_MASK, UNLOCKED, FORWARDED = 3, 1, 3
_STATES: tuple[LockState, ...] = ("locked", "unlocked", "inflated", "forwarded")
_BIASED = 5
_LIGHTWEIGHT_MODE = 2
# From then on there is no flag, and every lock is lightweight.
_FIRST_JDK_WITHOUT_STACK_LOCKS = 26


class Mark(NamedTuple):
    """`pointer` is to the biased thread, the lock on a stack, the monitor or the object's new place; else 0.

    `header_at` is the word that has the hash and the age, which a lock may have taken with it. It is None if that
    is not known.
    """

    value: int
    state: LockState
    pointer: int = 0
    header_at: int | None = None


class Marks:
    """Reads the mark words of one VM. `fields` has the bits of "age", "hash" and, with compact headers, "klass"."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        prefix = "markWord::" if "markWord::age_shift" in vm.long_constants else "markOopDesc::"
        self.constants = {
            name.removeprefix(prefix): value for name, value in vm.long_constants.items() if name.startswith(prefix)
        }
        self.fields = {name: self._bits(name) for name in ("age", "hash")}
        self._all_bits = (1 << (8 * vm.memory.word_size)) - 1
        if oops(vm).compact_headers:
            self.fields["klass"] = self._all_bits & -(1 << self.constants["klass_shift"])
        self.lock_bits = (_BIASED | LOCK_MASK) if vm.flags.get("UseBiasedLocking") else LOCK_MASK
        mode = vm.flags.get("LockingMode")
        self._locks_in_place = mode == _LIGHTWEIGHT_MODE or vm.jdk >= _FIRST_JDK_WITHOUT_STACK_LOCKS
        self._inflates_in_place = bool(vm.flags.get("UseObjectMonitorTable"))
        self._unused_bits = self._all_bits & -(1 << max(self.fields.values()).bit_length())

    def read(self, oop: int) -> Mark:
        value = self._vm.memory.word(oop)
        state, pointer = _STATES[value & LOCK_MASK], value & ~LOCK_MASK
        if value & self.lock_bits == _BIASED:
            # The thread lies above the age and the epoch.
            return Mark(value, "biased", value & -self.constants["biased_lock_alignment"], oop)
        if state == "forwarded":
            return Mark(value, state, pointer)
        if state == "locked" and not self._locks_in_place:
            # It is null for a moment, while the lock is inflated.
            return Mark(value, state, pointer, pointer or None)
        if state == "inflated" and not self._inflates_in_place:
            name = "_metadata" if self._vm.layouts.find("ObjectMonitor", "_metadata") else "_header"
            return Mark(value, state, pointer, pointer + self._vm.layouts.offset("ObjectMonitor", name))
        return Mark(value, state, 0, oop)

    def are_plain(self, words: NDArray[Any]) -> NDArray[np.bool_]:
        """For many mark words, whether each is unlocked or biased, and can have no `problem`."""
        plain: NDArray[np.bool_] = words & (self._unused_bits | LOCK_MASK) == UNLOCKED
        plain |= words & self.lock_bits == _BIASED
        return plain

    def problem(self, mark: Mark) -> str | None:
        """What no VM would write outside a collection."""
        if mark.state == "forwarded":
            return "says that it has moved, though no collection runs"
        if mark.header_at is None:
            return "is zero"
        if mark.pointer and mark.state != "biased" and self._vm.memory.region_at(mark.pointer) is None:
            return f"says that it is {mark.state}, but nothing is mapped at {mark.pointer:#x}"
        if not mark.pointer and mark.value & self._unused_bits:
            return "has bits set that the VM never uses"
        return None

    def _bits(self, name: str) -> int:
        return ((1 << self.constants[f"{name}_bits"]) - 1) << self.constants[f"{name}_shift"]


def marks(vm: Vm) -> Marks:
    """The VM's one reader of mark words."""
    return vm.cached(Marks, keeps_reading=True)
