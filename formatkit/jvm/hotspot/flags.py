"""How the VM was run: its -XX flags (runtime/flags/jvmFlag.hpp) and its arguments (runtime/arguments.hpp)."""

from __future__ import annotations

import re
import shlex
import struct
from collections.abc import Iterator
from pathlib import PurePosixPath

from formatkit.errors import BadDataError, FaultError
from formatkit.jvm.vm import BaseVm
from formatkit.model.objects import Object

FlagValue = bool | int | float | str | None

_MOST_FLAGS = 20_000
_LONGEST_VALUE = 1 << 20
_MOST_ARGUMENTS = 100_000
_LONGEST_ARGUMENT = 4 << 20
_VALUE_ORIGIN_MASK = 0xF
# JVMFlag::FlagType, which took the place of type names in JDK 16.
_TYPES = ("bool", "int", "uint", "intx", "uintx", "uint64_t", "size_t", "double", "ccstr", "ccstrlist")
_COLLECTORS = {
    "UseG1GC": "G1",
    "UseZGC": "ZGC",
    "UseShenandoahGC": "Shenandoah",
    "UseEpsilonGC": "Epsilon",
    "UseConcMarkSweepGC": "CMS",
    "UseParallelGC": "Parallel",
    "UseParNewGC": "ParNew",
}
# What stands before a property's value or an agent's options, as Arguments::parse_each_vm_init_arg splits them.
_BEFORE_VALUE = rb"(?:-D|-agentlib:|-agentpath:|-javaagent:)[^=]*=|-Xrun[^:]*:"
_BEFORE_PROGRAM_ARGUMENTS = rb"[^ ]* "


class Flags:
    """Looks flags up by name. Values are read when they are asked for."""

    def __init__(self, vm: BaseVm) -> None:
        self._vm = vm
        self._struct = "JVMFlag" if "JVMFlag" in vm.layouts.structs else "Flag"
        table = vm.object(self._struct)
        first, count = table.flags.value(), table.numFlags.value()
        if count > _MOST_FLAGS:
            raise BadDataError(f"the VM claims {count:,} flags", table.numFlags.address)
        reader = vm.layouts.reader(self._struct, ("_name", "_type", "_flags"))
        # By name, each flag's address, type and origin.
        self._entries = {}
        for index in range(count):
            name, type, flags = reader.stored(at := first + index * table.type.size)
            if name:
                self._entries[self._text(name)] = at, type, flags & _VALUE_ORIGIN_MASK

    def get(self, name: str) -> FlagValue:
        """A flag's value; None if this build has no such flag."""
        if name not in self._entries:
            return None
        memory, (flag, stored_type, _) = self._vm.memory, self._entries[name]
        at = memory.word(flag + self._vm.layouts.offset(self._struct, "_addr"))
        type = _TYPES[stored_type] if 0 <= stored_type < len(_TYPES) else self._text(stored_type)
        match type:
            case "bool":
                return bool(memory.u8(at))
            case "double":
                return float(struct.unpack("<d", memory.u64(at).to_bytes(8, "little"))[0])
            case "ccstr" | "ccstrlist":
                return self._vm.object("char*", at).string(_LONGEST_VALUE)
        size = {"int": 4, "uint": 4, "uint64_t": 8}.get(type, memory.word_size)
        return memory.integer(at, size, signed=type in ("int", "intx"))

    def number(self, name: str) -> int:
        """An integer flag's value; 0 if this build has no such flag."""
        value = self.get(name)
        return value if isinstance(value, int) else 0

    def changed(self) -> dict[str, FlagValue]:
        """The flags that the user, or the VM's own ergonomics, set."""
        names = (name for name, (_, _, origin) in self._entries.items() if origin)
        return {name: self.get(name) for name in sorted(names)}

    def collector(self) -> str:
        """The garbage collector's name. JDK 8 sets no flag when it falls back on the serial one."""
        return next((name for flag, name in _COLLECTORS.items() if self.get(flag)), "Serial")

    def _text(self, address: int) -> str:
        return self._vm.memory.c_string(address).decode(errors="backslashreplace")


def command_line(vm: BaseVm) -> str | None:
    """From the VM's own copy, which has the options of files and of the environment too. None if it is embedded."""
    command = vm.object("Arguments")._java_command.string(_LONGEST_ARGUMENT)
    return f"java {vm_options(vm)}".strip() + f" {command}" if command and _has_launcher(vm) else None


def vm_options(vm: BaseVm) -> str:
    """The options with which the VM was made, quoted for a shell."""
    return shlex.join(option.string(_LONGEST_ARGUMENT) or "" for option in _options(vm))


def _has_launcher(vm: BaseVm) -> bool:
    """Whether `java` or another of the JDK's tools started the VM. They all use libjli."""
    process = vm.input.source.process
    if process is None or not process.command_line:
        return True
    program = PurePosixPath(process.command_line.partition(" ")[0]).name
    return program == "java" or any(file.path.endswith("/libjli.so") for file in process.files)


def private_arguments(vm: BaseVm) -> Iterator[range]:
    """The bytes of the values of -D properties, of agents' options and of the program's own arguments."""
    for option in _options(vm):
        yield from _after(vm, _BEFORE_VALUE, option.value())
    yield from _after(vm, _BEFORE_PROGRAM_ARGUMENTS, vm.object("Arguments")._java_command.value())


def _options(vm: BaseVm) -> Iterator[Object]:
    arguments = vm.object("Arguments")
    if not 0 <= (count := arguments._num_jvm_args.value()) <= _MOST_ARGUMENTS:
        raise BadDataError(f"it claims {count:,} arguments")
    return (arguments._jvm_args_array[index] for index in range(count))


def _after(vm: BaseVm, start: bytes, address: int) -> Iterator[range]:
    """The rest of the C string at an address, if it starts with this pattern."""
    try:
        text = vm.memory.c_string(address, _LONGEST_ARGUMENT)
    except FaultError as error:
        text = vm.memory.peek(address, error.address - address).data
    if (match := re.match(start, text)) and match.end() < len(text):
        yield range(address + match.end(), address + len(text))
