"""MethodData: a method's profile, as records that do not state their own size (oops/methodData.hpp)."""

from __future__ import annotations

import struct
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.vm import Vm
from formatkit.model.layout import Field, RecordReader

# The low bits of a cell that holds a type (class TypeEntries).
TYPE_NULL_SEEN, TYPE_UNKNOWN = 1, 2
LARGEST_PROFILE = 1 << 25
PROFILE_PARTS = ("records", "extra_data", "parameters", "exception_handlers")

_IN_LINE, _EXTRA_DATA, _PARAMETERS, _EXCEPTION_HANDLERS = range(len(PROFILE_PARTS))
_INT_SIZE = 4
_HEADER_SIZE = 8
_MOST_ROWS = 64
_REASON_PREFIX = "Deoptimization::Reason_"
# The reasons that a record keeps under another's number (Deoptimization::reason_recorded_per_bytecode_if_any).
_RECORDED_AS = {
    "null_check": ("div0_check", "speculate_null_check"),
    "null_assert": ("speculate_null_assert",),
    "range_check": ("unstable_fused_if",),
    "class_check": ("speculate_class_check",),
    "intrinsic": ("unstable_if",),
}

# DataLayout's header: a tag, flags, a bci and, from JDK 11, a trap state. Before, that is the flags' high half.
FLAGS_AT, BCI_AT, TRAPS_AT = 1, 2, 4
OLD_TRAP_SHIFT = 4


class Tag(IntEnum):
    """The kinds of record, under HotSpot's names. An empty slot of the extra data has the tag 0."""

    BitData = 1
    CounterData = 2
    JumpData = 3
    ReceiverTypeData = 4
    VirtualCallData = 5
    RetData = 6
    BranchData = 7
    MultiBranchData = 8
    ArgInfoData = 9
    CallTypeData = 10
    VirtualCallTypeData = 11
    ParametersTypeData = 12
    SpeculativeTrapData = 13
    ArrayStoreData = 14
    ArrayLoadData = 15
    ACmpData = 16


VIRTUAL_CALLS = (Tag.VirtualCallData, Tag.VirtualCallTypeData)
TYPE_CHECKS = (Tag.ReceiverTypeData, Tag.ArrayStoreData)
BRANCHES = (Tag.BranchData, Tag.ACmpData)
WITH_RECEIVERS = (*TYPE_CHECKS, *VIRTUAL_CALLS)
WITH_TYPES = (Tag.CallTypeData, Tag.VirtualCallTypeData, Tag.ParametersTypeData)
WITH_COUNT = (Tag.CounterData, Tag.RetData, Tag.CallTypeData, *WITH_RECEIVERS)
# In these, the last fixed cell counts the cells that follow.
_OPEN_ENDED = frozenset(map(int, (Tag.MultiBranchData, Tag.ArgInfoData, *WITH_TYPES)))
_OUT_OF_LINE = (Tag.ArgInfoData, Tag.ParametersTypeData, Tag.SpeculativeTrapData)
_OF_VALUE_CLASSES = (Tag.ArrayStoreData, Tag.ArrayLoadData, Tag.ACmpData)
_FIRST_JDK_WITH_VALUE_CLASSES = 28


_Parts = tuple[list[int], ...]


class Profile(NamedTuple):
    """The bytes of a MethodData, and for each of PROFILE_PARTS its records' offsets in them.

    If there is a `problem`, the records are those before it.
    """

    address: int
    method: int
    data: bytes
    parts: tuple[list[int], ...]
    problem: BadDataError | None


class ProfileLayout(NamedTuple):
    """What differs between builds of one version, and the type database may not tell.

    `jvmci_cells` counts the cells between a count and its receiver rows. `ints` counts those from `_data_size`
    up to the records, with any padding.
    """

    jvmci_cells: int
    ints: int


def profile_layouts(vm: Vm) -> list[ProfileLayout]:
    """Those that the VM may have, the likeliest first."""
    # Until JDK 22 a build with JVMCI had a further counter, used or not. Vendors have ported its arrival and removal.
    cells = int(vm.jdk < 22 and bool(vm.constants.get("INCLUDE_JVMCI")))
    # The index of the parameters follows `_data_size` and, from JDK 22, that of the exception handlers.
    ints = 2 if vm.jdk < 22 else 3
    paddings = (0,) if vm.layouts.find("MethodData", "_data_size") else (0, 1)
    return [ProfileLayout(each, ints + padding) for each in (cells, 1 - cells) for padding in paddings]


class ProfileReader:
    """Knows the sizes of one VM's records, as each ProfileData's cell_count gives them.

    `fields` are those of the MethodData that it reads, which JDK 27 does not describe. `fixed_sizes` is by tag.
    """

    def __init__(self, vm: Vm, layout: ProfileLayout) -> None:
        layouts, flags = vm.layouts, vm.flags
        self._vm = vm
        self.word = word = vm.memory.word_size
        first_record, first_cell = layouts.find("MethodData", "_data[0]"), layouts.find("DataLayout", "_cells[0]")
        # The class ends in the first word of its records.
        self.data_at = first_record.offset if first_record else layouts.struct("MethodData").size - word
        self.header_size = first_cell.offset if first_cell else _HEADER_SIZE
        self.has_trap_word = bool(layouts.find("DataLayout", "_header._struct._traps")) or vm.jdk >= 11
        self.jvmci_cells = layout.jvmci_cells
        self.fields = self._header_fields(layout)
        widths = [flags.number(f"{name}ProfileWidth") for name in ("Type", "Method", "Bci")]
        is_aligned = self.header_size in (4, 8) and self.data_at % word == 0
        if not is_aligned or not all(0 <= width <= _MOST_ROWS for width in widths):
            raise BadDataError(f"the VM's profile widths {widths}, or its layout of profiles, are impossible")
        self.receiver_rows, self.method_rows, self.ret_rows = widths
        self.fixed_sizes = [self.header_size + word * cells for cells in self._fixed_cells()]
        self._cell = struct.Struct(("<" if vm.memory.endian == "little" else ">") + ("Q" if word == 8 else "I"))
        self._read_header = RecordReader(vm.memory, self.fields.values())
        in_line = {tag for tag in Tag if tag not in _OUT_OF_LINE}
        if vm.jdk < _FIRST_JDK_WITH_VALUE_CLASSES:
            in_line -= set(_OF_VALUE_CLASSES)
        extra = (0, Tag.BitData, Tag.SpeculativeTrapData, Tag.ArgInfoData)
        # For each part, the fixed size by tag; 0 for a tag that does not belong in it.
        self._sizes = [
            [self.fixed_sizes[tag] if tag in tags else 0 for tag in range(256)]
            for tags in (in_line, extra, (Tag.ParametersTypeData,), (Tag.BitData,))
        ]

    def read(self, address: int, method: int) -> Profile:
        """The profile that `method` points at."""
        header = self._read_header(address)
        parts: _Parts = ([], [], [], [])
        data, problem = b"", None
        try:
            self._check(address, header)
            data = self._vm.memory.read(address, header["_size"])
            self._walk(address, data, header, parts)
            if header["_method"] != method:
                raise self._wrong(address, "_method", f"it names {header['_method']:#x} as its method, not {method:#x}")
        except BadDataError as error:
            problem = error
            del parts[_IN_LINE][self._ascending(data, parts[_IN_LINE]) :]
        return Profile(address, method, data, parts, problem)

    def size_at(self, data: bytes, offset: int) -> int:
        """The bytes of a record that the walk has found."""
        size = self.fixed_sizes[data[offset]]
        if data[offset] in _OPEN_ENDED:
            (further_cells,) = self._cell.unpack_from(data, offset + size - self.word)
            size += further_cells * self.word
        return size

    def trap_text(self, state: int) -> str | None:
        """Why compiled code left at a record's bytecode, after Deoptimization::format_trap_state: all it may be."""
        if not state:
            return None
        recompile_bit = 1 << (31 if self.has_trap_word else 3)
        reason = state & (recompile_bit - 1)
        names = (
            name.removeprefix(_REASON_PREFIX)
            for name, value in self._vm.constants.items()
            if value == reason and name.startswith(_REASON_PREFIX) and not name.endswith("LIMIT")
        )
        name = "many" if reason == recompile_bit - 1 else next(names, f"reason {reason}")
        text = " or ".join([name, *filter(self._has_reason, _RECORDED_AS.get(name, ()))])
        return f"{text} recompiled" if state & recompile_bit else text

    def _has_reason(self, name: str) -> bool:
        # JDK 8 has this one, but does not export it.
        return f"{_REASON_PREFIX}{name}" in self._vm.constants or name == "speculate_class_check"

    def _header_fields(self, layout: ProfileLayout) -> dict[str, Field]:
        layouts = self._vm.layouts
        method = layouts.field("MethodData", "_method")

        def integer(name: str, offset: int) -> Field:
            return layouts.find("MethodData", name) or Field(name, offset, _INT_SIZE, "signed", "int")

        size = integer("_size", method.offset + self.word)
        known = layouts.find("MethodData", "_parameters_type_data_di")
        data_size = integer("_data_size", known.offset - _INT_SIZE if known else self.data_at - layout.ints * _INT_SIZE)
        parameters = integer("_parameters_type_data_di", data_size.offset + _INT_SIZE)
        return {field.name: field for field in (method, size, data_size, parameters)}

    def _fixed_cells(self) -> list[int]:
        receivers = 1 + self.jvmci_cells + 2 * self.receiver_rows
        virtual_call = receivers + 2 * self.method_rows
        cells = {
            Tag.CounterData: 1,
            Tag.JumpData: 2,
            Tag.ReceiverTypeData: receivers,
            Tag.VirtualCallData: virtual_call,
            Tag.RetData: 1 + 3 * self.ret_rows,
            Tag.BranchData: 3,
            Tag.MultiBranchData: 1,
            Tag.ArgInfoData: 1,
            Tag.CallTypeData: 2,
            Tag.VirtualCallTypeData: virtual_call + 1,
            Tag.ParametersTypeData: 1,
            # It fills two slots of the extra data, each the size of a header.
            Tag.SpeculativeTrapData: self.header_size // self.word,
            Tag.ArrayStoreData: receivers + 1,
            Tag.ArrayLoadData: 2,
            Tag.ACmpData: 5,
        }
        return [0, *(cells.get(tag, 0) for tag in Tag)]

    def _check(self, address: int, header: dict[str, int]) -> None:
        size, data_size, parameters = header["_size"], header["_data_size"], header["_parameters_type_data_di"]
        if not self.data_at <= size <= LARGEST_PROFILE or size % self.word:
            raise self._wrong(address, "_size", f"its size is {size:,}")
        if not 0 <= data_size <= size - self.data_at:
            raise self._wrong(address, "_data_size", f"it claims {data_size:,} bytes of records, in {size:,} bytes")
        if parameters >= 0 and not data_size <= parameters < size - self.data_at:
            raise self._wrong(address, "_parameters_type_data_di", f"its parameters at {parameters:,} lie outside it")

    def _walk(self, address: int, data: bytes, header: dict[str, int], parts: _Parts) -> None:
        parameters = header["_parameters_type_data_di"]
        extra_end = self.data_at + parameters if parameters >= 0 else len(data)
        offset = self._walk_part(address, data, self.data_at, self.data_at + header["_data_size"], _IN_LINE, parts)
        offset = self._walk_part(address, data, offset, extra_end, _EXTRA_DATA, parts, Tag.ArgInfoData)
        if parameters >= 0:
            if offset != extra_end:
                raise self._wrong(address, "_parameters_type_data_di", "its parameters do not follow its extra data")
            offset = self._walk_part(address, data, offset, len(data), _PARAMETERS, parts, Tag.ParametersTypeData)
        if offset < len(data):
            self._walk_part(address, data, offset, len(data), _EXCEPTION_HANDLERS, parts)

    def _walk_part(
        self, address: int, data: bytes, offset: int, end: int, part: int, parts: _Parts, last: int | None = None
    ) -> int:
        """Add the records from `offset` on to a part, up to `end` or the `last` kind. Returns where they stop."""
        found, sizes, word, cell = parts[part], self._sizes[part], self.word, self._cell.unpack_from
        while offset < end:
            tag = data[offset]
            stop = offset + sizes[tag]
            if tag in _OPEN_ENDED and offset < stop <= end:
                stop += cell(data, stop - word)[0] * word
            if not offset < stop <= end:
                raise self._misfit(address, offset, tag, end, part)
            if tag:
                found.append(offset)
                if tag == last:
                    return stop
            offset = stop
        return offset

    def _misfit(self, address: int, offset: int, tag: int, end: int, part: int) -> BadDataError:
        where = f"at offset {offset - self.data_at} of its {PROFILE_PARTS[part].replace('_', ' ')}"
        if size := self._sizes[part][tag]:
            problem = f"the record {where} runs past their end, at {end - self.data_at}"
            return BadDataError(problem, address + offset, min(size, end - offset))
        return BadDataError(f"the tag {tag} {where} is of no record that belongs there", address + offset, 1)

    def _ascending(self, data: bytes, offsets: list[int]) -> int:
        """How many records have rising bytecode indexes. After a wrong size, the walk reads cells as headers."""
        bcis = [
            int.from_bytes(data[offset + BCI_AT : offset + BCI_AT + 2], self._vm.memory.endian) for offset in offsets
        ]
        return next((count for count, (bci, later) in enumerate(pairwise(bcis), 1) if later <= bci), len(bcis))

    def _wrong(self, address: int, name: str, problem: str) -> BadDataError:
        return BadDataError(problem, address + self.fields[name].offset, self.fields[name].size)
