"""The VM's -XX flags."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from formatkit.errors import BadDataError

if TYPE_CHECKING:
    from formatkit.jvm.hotspot.vm import Vm

FlagValue = bool | int | float | str | None

_MOST_FLAGS = 20_000
_LONGEST_VALUE = 1 << 20
_ORIGIN_MASK = 0xF
# JVMFlag::FlagType, which took the place of type names in JDK 16.
_TYPES = ("bool", "int", "uint", "intx", "uintx", "uint64_t", "size_t", "double", "ccstr", "ccstrlist")


class Flags:
    """Looks flags up by name. Values are read when they are asked for."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        layouts = vm.layouts
        self._struct = "JVMFlag" if "JVMFlag" in layouts.structs else "Flag"
        first, count = layouts.static(self._struct, "flags"), layouts.static(self._struct, "numFlags")
        if count > _MOST_FLAGS:
            raise BadDataError(f"the VM claims {count:,} flags", layouts.offset(self._struct, "numFlags"))
        size, read = layouts.struct(self._struct).size, vm.reader(self._struct, "_name _type _flags")
        entries = (read(at) | {"at": at} for at in (first + index * size for index in range(count)))
        self._entries = {vm.string(entry["_name"]): entry for entry in entries if entry["_name"]}

    def get(self, name: str) -> FlagValue:
        """A flag's value; None if this build has no such flag."""
        if (entry := self._entries.get(name)) is None:
            return None
        vm, memory = self._vm, self._vm.memory
        at = memory.word(entry["at"] + vm.layouts.offset(self._struct, "_addr"))
        match type := _TYPES[entry["_type"]] if 0 <= entry["_type"] < len(_TYPES) else vm.string(entry["_type"]):
            case "bool":
                return bool(memory.u8(at))
            case "double":
                return float(struct.unpack("<d", memory.u64(at).to_bytes(8, "little"))[0])
            case "ccstr" | "ccstrlist":
                text = memory.word(at)
                return vm.string(text, _LONGEST_VALUE) if text else None
        size = {"int": 4, "uint": 4, "uint64_t": 8}.get(type, memory.word_size)
        return memory.integer(at, size, signed=type in ("int", "intx"))

    def number(self, name: str) -> int:
        """An integer flag's value; 0 if this build has no such flag."""
        value = self.get(name)
        return value if isinstance(value, int) else 0

    def changed(self) -> dict[str, FlagValue]:
        """The flags that the user, or the VM's own ergonomics, set."""
        return {name: self.get(name) for name in sorted(self._entries) if self._entries[name]["_flags"] & _ORIGIN_MASK}
