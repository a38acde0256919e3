"""Compiled methods, and where their parts lie in each generation of the VM."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.code_cache import Blob, code_cache
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.records import RecordReader
from formatkit.jvm.hotspot.vm import Vm, require_vm, version_findings
from formatkit.model.finding import Finding
from formatkit.model.layout import Field

if TYPE_CHECKING:
    from formatkit.engine.input import Input

FORMAT = "hotspot.nmethod"

_TABLES = ("scopes_data", "scopes_pcs", "dependencies", "handler_table", "nul_chk_table")
_IMMUTABLE_TABLES = ("nul_chk_table", "handler_table", "scopes_pcs", "scopes_data")
_REQUIRED = ("_method", "_compile_id", "_comp_level", "_entry_bci", "_state", "_header_size", "_stub_offset")
_OPTIONAL = (
    "_relocation_size", "_content_offset", "_code_offset", "_data_offset", "_content_begin", "_code_begin",
    "_oops_offset", "_metadata_offset", "_scopes_data_begin", "_mutable_data", "_mutable_data_size",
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
_LARGEST_OUTSIDE_PART = 1 << 28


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
        return " ".join(map(str, filter(None, (f"nmethod {self.compile_id}", readable(vm.names.method, self.method)))))


class NMethodReader:
    """Chooses the layout by the fields that the VM has, since vendors move them between versions."""

    def __init__(self, vm: Vm) -> None:
        layouts, word = vm.layouts, vm.memory.word_size
        fields = [layouts.field("nmethod", name) for name in _REQUIRED]
        fields += filter(None, (layouts.find("nmethod", name) for name in _OPTIONAL))
        if not layouts.find("nmethod", "_relocation_size"):
            # The stream's bounds are not exported, but follow this field.
            fields.append(Field("_relocation_end", layouts.offset("nmethod", "_data_end") + 2 * word, word, "pointer"))
        self._read = RecordReader(vm.memory, fields)
        self._layouts = layouts
        self._header_size = layouts.struct("nmethod").size
        states = next((names for first, names in _STATES.items() if vm.jdk >= first), ())
        self._states = dict(enumerate(states)) | {-1: "not_installed", 255: "not_installed"}

    def read(self, blob: Blob) -> NMethod:
        fields = self._read(blob.address)
        try:
            sections, problem = self._sections(blob, fields), None
        except BadDataError as error:
            sections, problem = {}, error
        except KeyError as name:
            sections, problem = {}, BadDataError(f"the VM's type database has no field {name.args[0]} in nmethod")
        state = self._states.get(fields["_state"]) or str(fields["_state"])
        return NMethod(
            blob.address, blob.size if sections else blob.room, fields["_compile_id"], fields["_method"],
            fields["_comp_level"], fields["_entry_bci"], state, blob.name == "native nmethod", sections, problem,
        )  # fmt: skip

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
            starts = [("relocations", start, "_mutable_data")]
            starts += [("metadata", start + fields["_relocation_size"], "_relocation_size")]
            sections |= self._cut(blob, self._end_of(blob, fields, "_mutable_data"), starts)
        if start := fields.get("_immutable_data", 0):
            starts = [("dependencies", start, "_immutable_data")]
            starts += [(name, start + fields[f"_{name}_offset"], f"_{name}_offset") for name in _IMMUTABLE_TABLES]
            if fields["_immutable_data_size"]:
                sections |= self._cut(blob, self._end_of(blob, fields, "_immutable_data"), starts)
        sections.pop("padding", None)
        return sections

    def _end_of(self, blob: Blob, fields: dict[str, int], part: str) -> int:
        size = fields[f"{part}_size"]
        if not 0 <= size < _LARGEST_OUTSIDE_PART or (fields[part] + size) >> 63:
            raise self._wrong(blob, f"{part}_size", f"its {part} has {size:,} bytes at {fields[part]:#x}")
        return fields[part] + size

    def _cut(self, blob: Blob, end: int, starts: list[tuple[str, int, str]]) -> dict[str, range]:
        """Sections that each run to the start of the next. With each start comes the field that gave it."""
        sections, lowest = {}, starts[0][1]
        for (name, start, field), (_, stop, _) in pairwise([*starts, ("", end, "")]):
            if not lowest <= start <= end:
                raise self._wrong(blob, field, f"its {field} leads to {start:#x}, outside {lowest:#x} to {end:#x}")
            sections[name], lowest = range(start, stop), start
        return sections

    def _wrong(self, blob: Blob, name: str, problem: str) -> BadDataError:
        if field := self._layouts.find("nmethod", name):
            return BadDataError(problem, blob.address + field.offset, field.size)
        return BadDataError(problem, blob.address, self._header_size)


def _inner_starts(address: int, fields: dict[str, int]) -> list[tuple[str, int, str]]:
    def start(section: str, stem: str) -> tuple[str, int, str]:
        if (name := f"_{stem}_begin") in fields:
            return section, fields[name], name
        return section, address + fields[f"_{stem}_offset"], f"_{stem}_offset"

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
        tables = (table for table in _TABLES if {f"_{table}_offset", f"_{table}_begin"} & fields.keys())
        return starts + [start(name, name) for name in ("oops", "metadata", *tables)]
    starts.append(start("oops", "data"))
    if "_mutable_data" not in fields:
        starts.append(("metadata", starts[-1][1] + fields["_metadata_offset"], "_metadata_offset"))
    return starts


def walk_nmethods(input: Input, damage: Damage) -> Iterator[NMethod]:
    reader = input.cached(_reader)
    for blob in code_cache(input).blobs(damage):
        if blob.is_nmethod:
            try:
                nmethod = reader.read(blob)
            except Unreadable as error:
                damage.add(error, "an nmethod", blob.address)
                continue
            if nmethod.problem:
                damage.add(nmethod.problem, nmethod.title(require_vm(input)), blob.address)
            yield nmethod


def all_nmethods(input: Input) -> tuple[list[NMethod], list[Finding]]:
    return input.cached(_all_nmethods)


def nmethod_at(input: Input, address: int) -> NMethod | None:
    """The nmethod that holds an address, in the code cache or in a part that it keeps elsewhere."""
    cache = code_cache(input)
    if cache.heap_at(address):
        blob = cache.blob_at(address)
        return input.cached(_reader).read(blob) if blob and blob.is_nmethod else None
    vm = require_vm(input)
    region = input.memory.region_at(address)
    if not vm.layouts.find("nmethod", "_immutable_data") or region is None or region.permissions == "r-x":
        return None
    # Nothing leads back from malloc memory to its owner.
    return next((nmethod for nmethod in all_nmethods(input)[0] if nmethod.section_at(address)), None)


def _reader(input: Input) -> NMethodReader:
    return NMethodReader(require_vm(input))


def _all_nmethods(input: Input) -> tuple[list[NMethod], list[Finding]]:
    damage = Damage(FORMAT)
    return list(walk_nmethods(input, damage)), version_findings(require_vm(input).jdk) + damage.findings
