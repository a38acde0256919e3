"""From a bare core to the VM, by way of the J9RAS that J9RASInitialize sets up (vm/rasdump.c)."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from formatkit import lazy
from formatkit.architectures import ARCHITECTURES
from formatkit.engine.input import Input
from formatkit.errors import BadDataError, InputError
from formatkit.frozen import frozen
from formatkit.jvm.damage import Damage, Unreadable
from formatkit.jvm.j9.primitives import packer
from formatkit.jvm.vm import BaseVm, signed
from formatkit.memory.regions import Region
from formatkit.model.layout import Layouts
from formatkit.model.objects import Object
from formatkit.model.source import Crash
from formatkit.sources.linux import FAULT_SIGNALS, SIGABRT
from formatkit.sources.signals import Signal, crash_in_notes

if TYPE_CHECKING:
    from formatkit.jvm.j9 import blob as ddr
else:
    ddr = lazy.module("formatkit.jvm.j9.blob")

_EYECATCHER = b"J9VMRAS\0"
_PATTERN = 0xAA55AA55
_SWAPPED_PATTERN = 0x55AA55AA
# The start of J9RAS is the same in every release: the eyecatcher, two patterns, version, length and ddrData.
_RAS_START = "8xIII4xP"
_FIRST_VERSION_WITH_BLOB = 0x20000
_COMPRESS_OBJECT_REFERENCES = 0x2
_NAMED_VALUE = r"(\w+)=(?:0x)?([0-9A-Fa-f]+)\b"
_LIBRARY = re.compile(r"/libj9(vm|prt)\d*\.so")
# The VM puts J9RAS as low as it can, at the start of a mapping, so that tools find it at once.
_REGIONS_GLANCED_AT = 16
_GLANCE = 64 << 10
_SAMPLE = 64 << 20
_LARGEST_SEARCHED_AGAIN = 4 << 20


class Vm(BaseVm):
    """An OpenJ9 VM. `java_vm` is its J9JavaVM, and `ras` its J9RAS."""

    def __init__(self, input: Input, ras: int, blob: ddr.Blob) -> None:
        super().__init__(input, Layouts(input.memory, blob, blob.type))
        self._blob = blob
        self.ras = self.object("J9RAS", ras)
        self.java_vm = self.object("J9JavaVM", self.ras.vm.value())

    def constants(self, struct: str) -> dict[str, int]:
        """The constants that the blob keeps under a name such as J9Consts; none if it lacks that."""
        return self._blob.constants(struct)

    def optional(self, field: str) -> int:
        """A field of J9JavaVM; 0 in a build without it."""
        return self.java_vm[field].value() if self.java_vm.has(field) else 0

    def build_flag(self, *spellings: str) -> int | None:
        """One of J9BuildFlags, by the first of its names that this release uses."""
        flags = self.constants("J9BuildFlags")
        return next((flags[name] for name in spellings if name in flags), None)

    @cached_property
    def reference_size(self) -> int:
        """The bytes of a reference, and of an object header."""
        if self.memory.word_size == 4:
            return 4
        compressed = self.build_flag("J9VM_GC_COMPRESSED_POINTERS", "gc_compressedPointers")
        if compressed is None or self.constants("DDRAlgorithmVersions").get("MIXED_REFERENCE_MODE"):
            compressed = self.java_vm.extendedRuntimeFlags2.value() & _COMPRESS_OBJECT_REFERENCES
        return 4 if compressed else 8

    def threads(self, damage: Damage | None = None) -> Iterator[Object]:
        """Each J9VMThread, from the main one on."""
        head = self.java_vm.mainThread.cast("J9VMThread*")
        return self.walk(head, "linkNext", damage, what="the threads", ring=True)

    def crash(self) -> Crash | None:
        """The signal that the VM's handler recorded or, failing that, a fatal one that it never saw."""
        if self.ras.has("crashInfo") and self.ras.crashInfo:
            return self._recorded_crash()
        # To write a dump the VM forks a child that kills itself, and that signal is no crash.
        process = self.input.source.process
        is_own = process and self.ras.has("pid") and process.pid == self.ras.pid.value()
        is_fatal = process and process.signal in (*FAULT_SIGNALS, SIGABRT)
        return crash_in_notes(self.input.source) if is_own and is_fatal else None

    def _recorded_crash(self) -> Crash:
        """The handler (vm/gphandle.c) leaves the text that it printed: NAME=HEX for the signal and each register."""
        text = self.ras.crashInfo.cast("J9RASCrashInfo*").gpInfo.string() or ""
        values = {name: int(digits, 16) for name, digits in re.findall(_NAMED_VALUE, text)}
        # Raw memory does not say which processor it is of.
        pc = next((values[each.omr_pc] for each in ARCHITECTURES.values() if each.omr_pc in values), None)
        address = values.get("InaccessibleAddress")
        if "Signal_Number" not in values:
            return Crash("an unknown signal", pc, address, origin="J9RAS")
        code = signed(values["Signal_Code"], 32) if "Signal_Code" in values else None
        return Signal(values["Signal_Number"], code, address, pc).crash(self.input.source, "J9RAS")


class _Ras(NamedTuple):
    """A J9RAS that was found, with its VM or else the `problem` that keeps that from being read."""

    address: int
    vm: Vm | None = None
    problem: str = ""


def find(input: Input) -> Vm | None:
    """The input's OpenJ9 VM. An input that is plainly something else is not searched through."""
    ras = _find_ras(input)
    return ras.vm if ras else None


def has_ras(input: Input) -> bool:
    """Whether the input has a J9RAS, even one whose VM can't be read."""
    return _find_ras(input) is not None


def why_unreadable(input: Input) -> str | None:
    """What keeps the VM of an OpenJ9 process from being read, if anything does."""
    if ras := _find_ras(input):
        return None if ras.vm else f"the VM can't be read: {ras.problem}"
    return "the dump does not hold the VM's J9RAS structure" if names_openj9(input) else None


def require(input: Input) -> Vm:
    """The input's OpenJ9 VM, wherever it is. InputError says why there is none."""
    ras = _find_ras(input) or input.cached(_search_everywhere)
    if ras is None:
        lacks = "".join(f"; {lack}" for lack in input.source.missing)
        raise InputError(f"{input.name} holds no OpenJ9 VM (there is no J9RAS structure in it){lacks}")
    if ras.vm is None:
        raise InputError(f"the OpenJ9 VM in {input.name} can't be read: {ras.problem}")
    return ras.vm


def _find_ras(input: Input) -> _Ras | None:
    return input.cached(_search)


def _search(input: Input) -> _Ras | None:
    process = input.source.process
    if process and (not process.files or names_openj9(input)):
        return input.cached(_search_everywhere)
    return _best(input, search(input, _EYECATCHER))


def _search_everywhere(input: Input) -> _Ras | None:
    return _best(input, _candidates(input))


def _candidates(input: Input) -> Iterator[int]:
    yield from _glance(input, _searched_regions(input), _EYECATCHER)
    yield from kept_if_large(input, _ras_by_scan)


def _ras_by_scan(input: Input) -> list[int]:
    """The address of the best J9RAS in all memory, if there is one."""
    if input.source.archive:
        return []
    ras = _best(input, input.memory.find(_EYECATCHER, align=4, progress=input.progress))
    return [ras.address] if ras else []


def _best(input: Input, candidates: Iterator[int]) -> _Ras | None:
    """The first whose VM can be read or, with no such, the first of all."""
    first, patterns = None, packer(input.memory, "II")
    for address in candidates:
        # The name alone also stands in the libraries that write it.
        after_name = patterns.unpack(input.memory.peek(address + len(_EYECATCHER), patterns.size).data)
        if after_name in ((_PATTERN, _PATTERN), (_SWAPPED_PATTERN, _SWAPPED_PATTERN)):
            if (ras := input.cached(_RasAt(address))).vm:
                return ras
            first = first or ras
    return first


@frozen
class _RasAt:
    """For `Input.cached`, so that a J9RAS is read once however often it is found."""

    address: int

    def __call__(self, input: Input) -> _Ras:
        try:
            return _Ras(self.address, _attach(input, self.address))
        except Unreadable as error:
            return _Ras(self.address, problem=str(error))


def _attach(input: Input, ras: int) -> Vm:
    start = packer(input.memory, _RAS_START)
    pattern, _, version, blob = start.unpack(input.memory.read(ras, start.size))
    if pattern != _PATTERN:
        other = "big" if input.memory.endian == "little" else "little"
        raise BadDataError(f"it is {other}-endian; give --endian {other}")
    if version < _FIRST_VERSION_WITH_BLOB or not blob:
        raise BadDataError("it has no structure blob, since it found no j9ddr.dat at start-up")
    vm = Vm(input, ras, ddr.Blob(input.memory, blob, input.limits))
    # Either pointer is proof enough, and the other may be the damage that is being looked for.
    if vm.java_vm.javaVM.value() != vm.java_vm.address and vm.java_vm.j9ras.value() != ras:
        raise BadDataError(f"J9RAS points at {vm.java_vm.address:#x}, which is no J9JavaVM")
    return vm


def names_openj9(input: Input) -> bool:
    """Whether the process had OpenJ9's libraries mapped."""
    process = input.source.process
    return process is not None and any(_LIBRARY.search(file.path) for file in process.files)


def search(input: Input, pattern: bytes) -> Iterator[int]:
    """Where a brief search finds a pattern, likely places first; one may come twice.

    It only glances at a process that names its files, and samples the start of any other input.
    """
    process, regions = input.source.process, _searched_regions(input)
    yield from _glance(input, regions, pattern)
    is_all_seen = len(regions) <= 1 and all(region.size <= _GLANCE for region in regions)
    if not (process and process.files) and not is_all_seen:
        yield from input.memory.find(pattern, end=_end_of_sample(regions), align=4)


def kept_if_large(input: Input, make: Callable[[Input], list[int]]) -> Sequence[int]:
    """What a search finds. Dumps of any program are searched, so it is kept only where that is clearly quicker."""
    is_large = sum(region.size for region in _searched_regions(input)) > _LARGEST_SEARCHED_AGAIN
    return input.kept(make) if is_large else make(input)


def _glance(input: Input, regions: list[Region], pattern: bytes) -> Iterator[int]:
    for region in regions[:_REGIONS_GLANCED_AT]:
        head = input.memory.peek(region.start, min(region.size, _GLANCE)).data
        yield from (region.start + match.start() for match in re.finditer(re.escape(pattern), head))


def _searched_regions(input: Input) -> list[Region]:
    regions = [] if input.source.archive else input.memory.regions()
    return [region for region in regions if region.backing and region.backing.searched]


def _end_of_sample(regions: list[Region]) -> int:
    left = _SAMPLE
    for region in regions:
        if region.size >= left:
            return region.start + left
        left -= region.size
    return regions[-1].end
