"""From a bare core to the VM, by way of J9RAS and the blob."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from formatkit import BadDataError, FaultError, Input, InputError, Layouts, Memory
from formatkit.jvm.j9.blob import Blob
from formatkit.jvm.j9.reading import chain, packer
from formatkit.jvm.j9.search import may_be_openj9, names_openj9, search

_EYECATCHER = b"J9VMRAS\0"
_PATTERN = 0xAA55AA55
_SWAPPED_PATTERN = 0x55AA55AA
# The start of J9RAS is the same in every release: the eyecatcher, two patterns, version, length and ddrData.
_RAS_START = "8xIII4xP"
_FIRST_VERSION_WITH_BLOB = 0x20000
_COMPRESS_OBJECT_REFERENCES = 0x2


class Vm:
    """A J9JavaVM, with the blob that describes it."""

    def __init__(self, input: Input, ras: int, blob: Blob) -> None:
        self.memory = input.memory
        self.limits = input.limits
        self.ras = ras
        self.blob = blob
        self.layouts = Layouts(input.memory, blob)
        self.address = self.layouts.read(ras, "J9RAS", "vm")

    def read(self, field: str) -> int:
        """A field of J9JavaVM."""
        return self.layouts.read(self.address, "J9JavaVM", field)

    def read_optional(self, field: str) -> int:
        """A field of J9JavaVM; 0 in a build without it."""
        return self.read(field) if self.layouts.find("J9JavaVM", field) else 0

    def linked(self, first: int, struct: str, link: str, what: str = "the list", ring: bool = False) -> Iterator[int]:
        """The structures of a list that runs through the field `link`."""
        return chain(first, lambda node: self.layouts.read(node, struct, link), self.limits, what, ring)

    def build_flag(self, *spellings: str) -> int | None:
        flags = self.blob.constants("J9BuildFlags")
        return next((flags[name] for name in spellings if name in flags), None)

    @cached_property
    def reference_size(self) -> int:
        """The bytes of a reference, and of an object header."""
        if self.memory.word_size == 4:
            return 4
        compressed = self.build_flag("J9VM_GC_COMPRESSED_POINTERS", "gc_compressedPointers")
        if compressed is None or self.blob.constants("DDRAlgorithmVersions").get("MIXED_REFERENCE_MODE"):
            compressed = self.read("extendedRuntimeFlags2") & _COMPRESS_OBJECT_REFERENCES
        return 4 if compressed else 8


@dataclass(frozen=True)
class Sighting:
    """A J9RAS, with its VM or else the `problem` that keeps that from being read."""

    ras: int
    vm: Vm | None = None
    problem: str = ""


def sighting(input: Input) -> Sighting | None:
    """The input's J9RAS. An input that is plainly something else is not searched through."""
    return input.cached(_search_everywhere if may_be_openj9(input) else _search_briefly)


def find_vm(input: Input) -> Vm | None:
    found = sighting(input)
    return found.vm if found else None


def why_unreadable(input: Input) -> str | None:
    """What keeps the VM of an OpenJ9 process from being read, if anything does."""
    if found := sighting(input):
        return None if found.vm else f"the VM can't be read: {found.problem}"
    return "the dump does not hold the VM's J9RAS structure" if names_openj9(input) else None


def require_vm(input: Input) -> Vm:
    """The VM, wherever it is. InputError says why there is none."""
    found = sighting(input) or input.cached(_search_everywhere)
    if found is None:
        lacks = "".join(f"; {lack}" for lack in input.source.missing)
        raise InputError(f"{input.name} holds no OpenJ9 VM (there is no J9RAS structure in it){lacks}")
    if found.vm is None:
        raise InputError(f"the OpenJ9 VM in {input.name} can't be read: {found.problem}")
    return found.vm


def _search_briefly(input: Input) -> Sighting | None:
    return _best(input, search(input, _EYECATCHER, everywhere=False))


def _search_everywhere(input: Input) -> Sighting | None:
    return _best(input, search(input, _EYECATCHER, everywhere=True))


def _best(input: Input, candidates: Iterator[int]) -> Sighting | None:
    first = None
    for address in candidates:
        # The name alone also stands in the libraries that write it.
        if _patterns(input.memory, address) in ((_PATTERN,) * 2, (_SWAPPED_PATTERN,) * 2):
            try:
                return Sighting(address, _attach(input, address))
            except (BadDataError, FaultError) as error:
                first = first or Sighting(address, problem=str(error))
    return first


def _patterns(memory: Memory, address: int) -> tuple[int, ...]:
    return packer(memory, "II").unpack(memory.peek(address + len(_EYECATCHER), 8).data)


def _attach(input: Input, ras: int) -> Vm:
    start = packer(input.memory, _RAS_START)
    pattern, _, version, blob = start.unpack(input.memory.read(ras, start.size))
    if pattern != _PATTERN:
        other = "big" if input.memory.endian == "little" else "little"
        raise BadDataError(f"it is {other}-endian; give --endian {other}")
    if version < _FIRST_VERSION_WITH_BLOB or not blob:
        raise BadDataError("it has no structure blob, since it found no j9ddr.dat at start-up")
    vm = Vm(input, ras, Blob(input.memory, blob, input.limits))
    # Either pointer is proof enough, and the other may be the damage that is being looked for.
    if vm.read("javaVM") != vm.address and vm.read("j9ras") != ras:
        raise BadDataError(f"J9RAS points at {vm.address:#x}, which is no J9JavaVM")
    return vm
