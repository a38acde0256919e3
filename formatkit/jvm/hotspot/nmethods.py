"""Compiled methods, and where their parts lie in each generation of the VM (code/nmethod.hpp, the *_begin methods)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError, UnavailableError
from formatkit.jvm.damage import Damage, Found, Unreadable, or_none
from formatkit.jvm.hotspot.code_cache import Blob, blob_at, code_heap_at, walk_blobs
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached
from formatkit.model.intervals import Intervals

_TABLES = ("scopes_data", "scopes_pcs", "dependencies", "handler_table", "nul_chk_table")
_IMMUTABLE_TABLES = ("nul_chk_table", "handler_table", "scopes_pcs", "scopes_data")
_REQUIRED = ("_method", "_compile_id", "_comp_level", "_entry_bci", "_state", "_header_size", "_stub_offset")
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

# A section's name, where it starts, and the field that says so.
_Start = tuple[str, int, str]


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

    def section_at(self, address: int) -> str | None:
        return next((name for name, section in self.sections.items() if address in section), None)

    def title(self, vm: Vm) -> str:
        """Its compile id and, where that can be read, its method."""
        return f"nmethod {self.compile_id} {or_none(vm.names.title, self.method) or ''}".rstrip()


class _Reader:
    """Chooses the layout by the fields that the VM has, since vendors move them between versions."""

    def __init__(self, vm: Vm) -> None:
        self._layouts = vm.layouts
        self._read = vm.layouts.reader("nmethod", _REQUIRED, _OPTIONAL)
        self._header_size = vm.layouts.struct("nmethod").size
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
        return NMethod(
            address=blob.address,
            size=blob.size if sections else blob.room,
            compile_id=fields["_compile_id"],
            method=fields["_method"],
            tier=fields["_comp_level"],
            entry_bci=fields["_entry_bci"],
            state=state,
            native=blob.name == "native nmethod",
            sections=sections,
            problem=problem,
        )

    def _sections(self, blob: Blob, fields: dict[str, int]) -> dict[str, range]:
        if blob.name is None:
            raise self._wrong(blob, "_name", "its _name does not lead to a name in libjvm.so")
        if not self._header_size <= blob.size <= blob.room:
            raise self._wrong(blob, "_size", f"its size is {blob.size:,}, in a block with room for {blob.room:,}")
        if fields["_header_size"] != self._header_size:
            raise self._wrong(blob, "_header_size", f"its header size is not the VM's {self._header_size}")
        sections = self._cut(blob, blob.address + blob.size, _inner_starts(blob.address, fields))
        if "_mutable_data" in fields:
            start = fields["_mutable_data"]
            starts = [
                ("relocations", start, "_mutable_data"),
                ("metadata", start + fields["_relocation_size"], "_relocation_size"),
            ]
            sections |= self._cut(blob, self._end_of(blob, fields, "_mutable_data"), starts)
        if (start := fields.get("_immutable_data", 0)) and fields["_immutable_data_size"]:
            starts = [("dependencies", start, "_immutable_data")]
            starts += [(name, start + fields[f"_{name}_offset"], f"_{name}_offset") for name in _IMMUTABLE_TABLES]
            sections |= self._cut(blob, self._end_of(blob, fields, "_immutable_data"), starts)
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

    def _cut(self, blob: Blob, end: int, starts: list[_Start]) -> dict[str, range]:
        """Sections that each run to the start of the next, and the last to `end`."""
        addresses = [address for _, address, _ in starts]
        sections, lowest, stops = {}, addresses[0], [*addresses[1:], end]
        for (name, start, field), stop in zip(starts, stops, strict=True):
            if not lowest <= start <= end:
                raise self._wrong(blob, field, f"its {field} leads to {start:#x}, outside {lowest:#x} to {end:#x}")
            sections[name], lowest = range(start, stop), start
        return sections

    def _wrong(self, blob: Blob, name: str, problem: str) -> BadDataError:
        if field := self._layouts.find("nmethod", name):
            return BadDataError(problem, blob.address + field.offset, field.size)
        return BadDataError(problem, blob.address, self._header_size)


def _inner_starts(address: int, fields: dict[str, int]) -> list[_Start]:
    """The sections inside the blob itself."""

    def start(section: str, stem: str) -> _Start:
        if (name := f"_{stem}_begin") in fields:
            return (section, fields[name], name)
        return (section, address + fields[f"_{stem}_offset"], f"_{stem}_offset")

    starts, after_header = [("header", address, "")], address + fields["_header_size"]
    if "_mutable_data" in fields:
        starts.append(("padding", after_header, "_header_size"))
    else:
        starts.append(("relocations", after_header, "_header_size"))
        if "_relocation_size" in fields:
            starts.append(("padding", after_header + fields["_relocation_size"], "_relocation_size"))
        else:
            starts.append(("padding", fields["_relocation_end"], "_relocation_end"))
    starts += [start("constants", "content"), start("instructions", "code"), start("stubs", "stub")]
    if "_oops_offset" in fields:
        tables = (table for table in _TABLES if f"_{table}_offset" in fields or f"_{table}_begin" in fields)
        return starts + [start(name, name) for name in ("oops", "metadata", *tables)]
    starts.append(start("oops", "data"))
    if "_mutable_data" not in fields:
        _, oops_at, _ = starts[-1]
        starts.append(("metadata", oops_at + fields["_metadata_offset"], "_metadata_offset"))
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
