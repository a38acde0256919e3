"""Compiled methods, and where their parts lie in each generation of the VM (code/nmethod.hpp, the *_begin methods)."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from operator import add, itemgetter
from typing import TYPE_CHECKING, NamedTuple

from formatkit.errors import BadDataError, FaultError, UnavailableError
from formatkit.jvm.damage import Damage, Found, Unreadable, or_none
from formatkit.jvm.hotspot.code_cache import Blob, blob_at, code_heap_at, walk_blobs
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached
from formatkit.lazy import numpy as np
from formatkit.model.finding import Finding
from formatkit.model.intervals import Intervals

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TABLES = ("scopes_data", "scopes_pcs", "dependencies", "handler_table", "nul_chk_table")
_IMMUTABLE_TABLES = ("nul_chk_table", "handler_table", "scopes_pcs", "scopes_data")
_REQUIRED = ("_method", "_compile_id", "_comp_level", "_entry_bci", "_state", "_header_size", "_stub_offset")
_IDENTITY = itemgetter("_compile_id", "_method", "_comp_level", "_entry_bci")
_OPTIONAL = (
    "_relocation_size", "_relocation_end", "_content_offset", "_code_offset", "_data_offset", "_content_begin",
    "_code_begin", "_oops_offset", "_metadata_offset", "_scopes_data_begin", "_mutable_data", "_mutable_data_size",
    "_immutable_data", "_immutable_data_size", *(f"_{table}_offset" for table in _TABLES),
)  # fmt: skip
# The names of `_state` from 0 up, by the first JDK that numbers them so.
_STATES = {
    23: ("in_use", "not_entrant"),
    20: ("in_use", "not_used", "not_entrant"),
    13: ("in_use", "not_used", "not_entrant", "unloaded", "zombie"),
    9: ("in_use", "not_used", "not_entrant", "zombie", "unloaded"),
    8: ("in_use", "not_entrant", "zombie", "unloaded"),
}
_NOT_INSTALLED = -1
_SMALLEST_ALIGNMENT = 32
_LARGEST_OUTSIDE_PART = 1 << 28
_TOP_TIER = 4
_MOST_PARAMETERS = 255
_ARGUMENT_SIZE = 8
# The most that a calling convention keeps between a frame and its arguments, as on s390x.
_LINKAGE_AREA = 160
_SAMPLE = 64
_NMETHODS_A_BATCH = 4096
_HANDLER_ENTRY = 12
_OSR_LABEL = "OSR entry point"
# The fields that may give each label, as an address or as an offset from the start of a section.
_LABELS: dict[str, dict[str, str | None]] = {
    "entry point": {"_entry_point": None, "_entry_offset": "instructions"},
    "verified entry point": {"_verified_entry_point": None, "_verified_entry_offset": "instructions"},
    _OSR_LABEL: {"_osr_entry_point": None},
    "exception handler": {"_exception_offset": "header"},
    "deoptimization handler": {
        "_deopt_handler_begin": None,
        "_deoptimize_offset": "header",
        "_deopt_handler_offset": "header",
        "_deopt_handler_entry_offset": "header",
    },
    "deoptimization handler of method handles": {
        "_deopt_mh_handler_begin": None,
        "_deoptimize_mh_offset": "header",
        "_deopt_mh_handler_offset": "header",
    },
}

# A section's name, what its start is counted from, and the field that says how far. Beside the VM's fields, either
# may be "zero", "blob" for the nmethod's address, "body" for the end of its header, or "data" for that of its code.
_Start = tuple[str, str, str]
_MUTABLE_STARTS = [("relocations", "zero", "_mutable_data"), ("metadata", "_mutable_data", "_relocation_size")]
_IMMUTABLE_STARTS = [
    ("dependencies", "zero", "_immutable_data"),
    *((table, "_immutable_data", f"_{table}_offset") for table in _IMMUTABLE_TABLES),
]


class NMethod(NamedTuple):
    """`method` is null in a zombie. If the header contradicts itself, `problem` says how and there are no sections."""

    address: int
    size: int
    compile_id: int
    method: int
    tier: int
    entry_bci: int
    state: str
    native: bool
    sections: dict[str, range]
    problem: BadDataError | None

    @property
    def content(self) -> range:
        """Constants, instructions and stubs: all that relocations apply to."""
        return range(self.sections["constants"].start, self.sections["stubs"].stop)

    @property
    def code(self) -> range:
        """Instructions and stubs. A pc offset counts from its start."""
        return range(self.sections["instructions"].start, self.sections["stubs"].stop)

    def section_at(self, address: int) -> str | None:
        return next((name for name, section in self.sections.items() if address in section), None)

    def title(self, vm: Vm) -> str:
        """Its compile id and, where that can be read, its method."""
        return f"nmethod {self.compile_id} {or_none(vm.names.title, self.method) or ''}".rstrip()


class Fault(NamedTuple):
    """What is wrong with the record `at`, in one of an nmethod's tables. It `follows` from damage to something else."""

    at: int
    error: BadDataError | FaultError
    follows: bool = False

    @property
    def finding(self) -> Finding:
        finding = Finding.from_error(self.error, at=self.at)
        return replace(finding, severity="warning") if self.follows else finding


class _Part:
    """Sections that lie one after the other."""

    def __init__(self, starts: Sequence[_Start]) -> None:
        self.names, origins, self.fields = zip(*starts, strict=True)
        self._origins, self._distances = itemgetter(*origins), itemgetter(*self.fields)

    def starts(self, values: Mapping[str, int]) -> Iterator[int]:
        return map(add, self._origins(values), self._distances(values))


class _Reader:
    """Chooses the layout by the fields that the VM has, since vendors move them between versions."""

    def __init__(self, vm: Vm) -> None:
        self._layouts = vm.layouts
        self._read = vm.layouts.reader("nmethod", _REQUIRED, _OPTIONAL)
        self._header_size = vm.layouts.struct("nmethod").size
        self._inner = _Part(_inner_starts({name for name in _OPTIONAL if vm.layouts.find("nmethod", name)}))
        self._mutable, self._immutable = _Part(_MUTABLE_STARTS), _Part(_IMMUTABLE_STARTS)
        states = next((names for first, names in _STATES.items() if vm.jdk >= first), ())
        # Some builds declare the byte as unsigned.
        self._states = dict(enumerate(states)) | dict.fromkeys((_NOT_INSTALLED, _NOT_INSTALLED & 0xFF), "not_installed")

    def read(self, blob: Blob) -> NMethod:
        fields = self._read(blob.address)
        try:
            sections, problem = self._sections(blob, fields), None
        except BadDataError as error:
            sections, problem = {}, error
        except KeyError as name:
            raise UnavailableError(f"the VM's type database has no field {name.args[0]} in nmethod") from None
        state = self._states.get(fields["_state"]) or str(fields["_state"])
        size, is_native = blob.size if sections else blob.room, blob.name == "native nmethod"
        compile_id, method, tier, entry_bci = _IDENTITY(fields)
        return NMethod(blob.address, size, compile_id, method, tier, entry_bci, state, is_native, sections, problem)

    def _sections(self, blob: Blob, fields: dict[str, int]) -> dict[str, range]:
        if blob.name is None:
            raise self._wrong(blob, "_name", "its _name does not lead to a name in libjvm.so")
        if not self._header_size <= blob.size <= blob.room:
            raise self._wrong(blob, "_size", f"its size is {blob.size:,}, in a block with room for {blob.room:,}")
        if fields["_header_size"] != self._header_size:
            raise self._wrong(blob, "_header_size", f"its header size is not the VM's {self._header_size}")
        fields["zero"], fields["blob"], fields["body"] = 0, blob.address, blob.address + self._header_size
        fields["data"] = blob.address + fields.get("_data_offset", 0)
        sections = self._cut(blob, fields, self._inner, blob.address + blob.size)
        if "_mutable_data" in fields:
            sections |= self._cut(blob, fields, self._mutable, self._end_of(blob, fields, "_mutable_data"))
        if fields.get("_immutable_data") and fields["_immutable_data_size"]:
            sections |= self._cut(blob, fields, self._immutable, self._end_of(blob, fields, "_immutable_data"))
        self._require_relocations(blob, fields, sections["relocations"], sections.pop("padding"))
        return sections

    def _require_relocations(self, blob: Blob, fields: dict[str, int], stream: range, padding: range) -> None:
        """Nothing in a stream marks its end, so a size that is too small would cut it in silence."""
        field = "_relocation_size" if "_relocation_size" in fields else "_relocation_end"
        # Each has at least the call in its exception handler.
        if not stream and blob.name != "native nmethod":
            raise self._wrong(blob, field, f"its {field} leaves it no relocations, and compiled Java always has some")
        # The content follows at the next aligned address (CodeBlob::align_code_offset).
        widest_alignment = max(padding.stop & -padding.stop, _SMALLEST_ALIGNMENT)
        if "_mutable_data" not in fields and len(padding) >= widest_alignment:
            raise self._wrong(blob, field, f"its {field} leaves {len(padding):,} bytes unused before the code")

    def _end_of(self, blob: Blob, fields: dict[str, int], part: str) -> int:
        size = fields[f"{part}_size"]
        if not 0 <= size < _LARGEST_OUTSIDE_PART or fields[part] + size >= (1 << 63):
            raise self._wrong(blob, f"{part}_size", f"its {part} has {size:,} bytes at {fields[part]:#x}")
        return fields[part] + size

    def _cut(self, blob: Blob, fields: dict[str, int], part: _Part, end: int) -> dict[str, range]:
        """Sections that each run to the start of the next, and the last to `end`."""
        bounds = [*part.starts(fields), end]
        if bounds != sorted(bounds):
            lowest = bounds[0]
            for field, start in zip(part.fields, bounds, strict=False):
                if not lowest <= start <= end:
                    raise self._wrong(blob, field, f"its {field} leads to {start:#x}, outside {lowest:#x} to {end:#x}")
                lowest = start
        return dict(zip(part.names, map(range, bounds, bounds[1:]), strict=True))

    def _wrong(self, blob: Blob, name: str, problem: str) -> BadDataError:
        if field := self._layouts.find("nmethod", name):
            return BadDataError(problem, blob.address + field.offset, field.size)
        return BadDataError(problem, blob.address, self._header_size)


def _inner_starts(fields: Container[str]) -> list[_Start]:
    """The sections inside the blob itself, in a VM that has these of the optional fields."""

    def start(section: str, stem: str) -> _Start:
        if (name := f"_{stem}_begin") in fields:
            return (section, "zero", name)
        return (section, "blob", f"_{stem}_offset")

    starts = [("header", "blob", "zero")]
    if "_mutable_data" in fields:
        starts.append(("padding", "blob", "_header_size"))
    else:
        starts.append(("relocations", "blob", "_header_size"))
        if "_relocation_size" in fields:
            starts.append(("padding", "body", "_relocation_size"))
        else:
            starts.append(("padding", "zero", "_relocation_end"))
    starts += [start("constants", "content"), start("instructions", "code"), start("stubs", "stub")]
    if "_oops_offset" in fields:
        tables = (table for table in _TABLES if f"_{table}_offset" in fields or f"_{table}_begin" in fields)
        return starts + [start(name, name) for name in ("oops", "metadata", *tables)]
    starts.append(start("oops", "data"))
    if "_mutable_data" not in fields:
        starts.append(("metadata", "data", "_metadata_offset"))
    return starts


def read_nmethod(vm: Vm, blob: Blob) -> NMethod:
    return vm.cached(_Reader).read(blob)


def walk_nmethods(vm: Vm, damage: Damage | None = None) -> Iterator[NMethod]:
    """Every compiled method in the code cache, zombies included."""
    reader, damage = vm.cached(_Reader), damage or vm.damage
    for blob in walk_blobs(vm, damage):
        if blob.is_nmethod:
            try:
                nmethod = reader.read(blob)
            except Unreadable as error:
                damage.record(error, "an nmethod", blob.address)
                continue
            if nmethod.problem:
                damage.record(nmethod.problem, nmethod.title(vm), blob.address)
            yield nmethod


@cached
def all_nmethods(vm: Vm) -> Found[NMethod]:
    """The result of `walk_nmethods`, which is kept."""
    damage = Damage()
    return Found(list(walk_nmethods(vm, damage)), damage.findings)


def nmethod_at(vm: Vm, address: int) -> NMethod | None:
    """The nmethod that holds an address, in the code cache or in a part that it keeps elsewhere."""
    if code_heap_at(vm, address):
        blob = blob_at(vm, address)
        return read_nmethod(vm, blob) if blob and blob.is_nmethod else None
    region = vm.memory.region_at(address)
    if not vm.layouts.find("nmethod", "_immutable_data") or region is None or region.permissions == "r-x":
        return None
    owners, index = _outside_parts(vm)
    return next((owners[position] for position in index.containing(address)), None)


@cached
def _outside_parts(vm: Vm) -> tuple[list[NMethod], Intervals]:
    """Nothing leads back from malloc memory to its owner, so this indexes the sections that lie there."""
    owners, parts = [], []
    for nmethod in all_nmethods(vm).items:
        for part in nmethod.sections.values():
            if part and not 0 <= part.start - nmethod.address < nmethod.size:
                owners.append(nmethod)
                parts.append(part)
    return owners, Intervals([part.start for part in parts], [len(part) for part in parts])


def nmethod_batches(vm: Vm) -> Iterator[tuple[list[NMethod], bool]]:
    """Those whose tables can be read, a few thousand at a time, in at least one batch. The last comes with True.

    One that is not installed yet is left out, since its tables may be half written.
    """
    every, _ = all_nmethods(vm)
    nmethods = [each for each in every if not each.problem and each.state != "not_installed"]
    for first in range(0, max(len(nmethods), 1), _NMETHODS_A_BATCH):
        vm.input.progress("reading compiled methods", first, len(nmethods))
        end = first + _NMETHODS_A_BATCH
        yield nmethods[first:end], end >= len(nmethods)


def record_first_fault(vm: Vm, nmethod: NMethod, table: str, faults: Iterable[Fault], damage: Damage) -> None:
    """Only the first, since the rest may follow from it."""
    for at, error, follows in islice(faults, 1):
        damage.record(error, f"the {table} of {nmethod.title(vm)}", at, follows)


def snapshot_lacks(vm: Vm, start_of: Callable[[NMethod], int]) -> bool:
    """Whether the input is a snapshot that was made without a table. `start_of` gives 0 for an nmethod with none."""
    if not vm.input.source.details.get("snapshot"):
        return False
    starts = (or_none(start_of, nmethod) for nmethod in walk_nmethods(vm, Damage()) if not nmethod.problem)
    sample = list(islice(filter(None, starts), _SAMPLE))
    return bool(sample) and not any(map(vm.memory.has, sample))


def is_jvmci(vm: Vm, nmethod: NMethod) -> bool:
    """Whether a JVMCI compiler, such as Graal, stands in for C2 and so has made it."""
    return nmethod.tier == _TOP_TIER and bool(or_none(lambda: vm.flags.get("UseJVMCICompiler")))


def frame_reaches(vm: Vm, nmethods: Sequence[NMethod]) -> NDArray[np.int64]:
    """How many bytes from its stack pointer each may use: its frame and, beyond that, the arguments of its call."""
    words = vm.objects("CodeBlob", [nmethod.address for nmethod in nmethods])._frame_size.values()
    methods = vm.objects("Method", [nmethod.method for nmethod in nmethods])
    counts = methods._constMethod._size_of_parameters
    parameters = np.where(counts.readable(), counts.values(), _MOST_PARAMETERS).astype(np.int64)
    return words.astype(np.int64) * vm.memory.word_size + _LINKAGE_AREA + parameters * _ARGUMENT_SIZE


def code_labels(vm: Vm, nmethod: NMethod) -> Iterator[tuple[int, str]]:
    """The entry points and handlers that the header names, each with its address."""
    for label, fields in _LABELS.items():
        if label == _OSR_LABEL and nmethod.entry_bci < 0:
            continue
        for field, origin in fields.items():
            if vm.layouts.find("nmethod", field):
                address = vm.layouts.read(nmethod.address, "nmethod", field)
                address += nmethod.sections[origin].start if origin else 0
                # One that it lacks is null, or has an offset of 0 or -1.
                if address in nmethod.code:
                    yield address, label


def catch_handlers(vm: Vm, nmethod: NMethod) -> Iterator[tuple[int, int]]:
    """The address and bci of each handler in its ExceptionHandlerTable (code/exceptionHandlerTable.cpp).

    At bci -1 the exception leaves the method.
    """
    table = nmethod.sections.get("handler_table", range(0))
    entries = vm.memory.array(table.start, len(table) // _HANDLER_ENTRY, "3i4").tolist() if table else []
    remaining = 0
    for bci, pc_offset, _ in entries:
        if remaining <= 0:
            # The handlers of a call follow an entry that has their count in place of a bci.
            remaining = bci
            continue
        remaining -= 1
        if (address := nmethod.code.start + pc_offset) in nmethod.code:
            yield address, bci
