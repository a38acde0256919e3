"""MethodData: a method's profile, as records that do not state their own size (oops/methodData.hpp)."""

from __future__ import annotations

import struct
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.vm import Vm

LARGEST_PROFILE = 1 << 25
PROFILE_PARTS = ("records", "extra_data", "parameters", "exception_handlers")

_IN_LINE, _EXTRA_DATA, _PARAMETERS, _EXCEPTION_HANDLERS = range(len(PROFILE_PARTS))
_HEADER_FIELDS = ("_size", "_method", "_data_size", "_parameters_type_data_di")
_MOST_ROWS = 64
_REASON_PREFIX = "Deoptimization::Reason_"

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


VIRTUAL_CALLS = (Tag.VirtualCallData, Tag.VirtualCallTypeData)
WITH_RECEIVERS = (Tag.ReceiverTypeData, *VIRTUAL_CALLS)
WITH_TYPES = (Tag.CallTypeData, Tag.VirtualCallTypeData, Tag.ParametersTypeData)
WITH_COUNT = (Tag.CounterData, Tag.RetData, Tag.CallTypeData, *WITH_RECEIVERS)
# In these, the last fixed cell counts the cells that follow.
_OPEN_ENDED = frozenset(map(int, (Tag.MultiBranchData, Tag.ArgInfoData, *WITH_TYPES)))
_OUT_OF_LINE = (Tag.ArgInfoData, Tag.ParametersTypeData, Tag.SpeculativeTrapData)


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


class ProfileReader:
    """Knows the sizes of one VM's records, as each ProfileData's cell_count gives them.

    `jvmci_cells` counts the cells between a count and its receiver rows. `fixed_sizes` is by tag.
    """

    def __init__(self, vm: Vm, jvmci_cells: int) -> None:
        layouts, flags = vm.layouts, vm.flags
        self._vm = vm
        self.word = word = vm.memory.word_size
        self.data_at = layouts.offset("MethodData", "_data[0]")
        self.header_size = layouts.offset("DataLayout", "_cells[0]")
        self.has_trap_word = layouts.find("DataLayout", "_header._struct._traps") is not None
        self.jvmci_cells = jvmci_cells
        widths = [flags.number(f"{name}ProfileWidth") for name in ("Type", "Method", "Bci")]
        is_aligned = self.header_size in (4, 8) and self.data_at % word == 0
        if not is_aligned or not all(0 <= width <= _MOST_ROWS for width in widths):
            raise BadDataError(f"the VM's profile widths {widths}, or its layout of profiles, are impossible")
        self.receiver_rows, self.method_rows, self.ret_rows = widths
        self.fixed_sizes = [self.header_size + word * cells for cells in self._fixed_cells()]
        self._cell = struct.Struct(("<" if vm.memory.endian == "little" else ">") + ("Q" if word == 8 else "I"))
        self._read_header = layouts.reader("MethodData", _HEADER_FIELDS)
        in_line = {tag for tag in Tag if tag not in _OUT_OF_LINE}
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
        """Why compiled code left at a record's bytecode, as Deoptimization::format_trap_state says it."""
        if not state:
            return None
        recompile_bit = 1 << (31 if self.has_trap_word else 3)
        reason = state & (recompile_bit - 1)
        names = (
            name.removeprefix(_REASON_PREFIX)
            for name, value in self._vm.constants.items()
            if value == reason and name.startswith(_REASON_PREFIX) and not name.endswith("LIMIT")
        )
        text = "many" if reason == recompile_bit - 1 else next(names, f"reason {reason}")
        return f"{text} recompiled" if state & recompile_bit else text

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
        field = self._vm.object("MethodData", address)[name]
        return BadDataError(problem, field.address, field.type.size)
