"""MethodData: a method's profile, as records that do not state their own size."""

from __future__ import annotations

import struct
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.records import RecordReader
from formatkit.jvm.hotspot.vm import Vm
from formatkit.model.layout import Field

LARGEST_PROFILE = 1 << 25
PARTS = ("records", "extra_data", "parameters", "exception_handlers")

_MOST_ROWS = 64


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


class Profile(NamedTuple):
    """The bytes of a MethodData, and for each of PARTS its records' offsets in them.

    If there is a `problem`, the records are those before it.
    """

    address: int
    method: int
    data: bytes
    parts: tuple[list[int], ...]
    problem: BadDataError | None


class ProfileReader:
    """Knows the sizes of one VM's records. `jvmci_cells` counts the cells between a count and its receiver rows."""

    def __init__(self, vm: Vm, jvmci_cells: int) -> None:
        layouts, flags = vm.layouts, vm.flags
        self._vm = vm
        self.word = word = vm.memory.word_size
        self.data_at = layouts.offset("MethodData", "_data[0]")
        self.header_size = layouts.offset("DataLayout", "_cells[0]")
        self.jvmci_cells = jvmci_cells
        widths = [flags.number(f"{name}ProfileWidth") for name in ("Type", "Method", "Bci")]
        if (
            not all(0 <= width <= _MOST_ROWS for width in widths)
            or self.header_size not in (4, 8)
            or self.data_at % word
        ):
            raise BadDataError(f"the VM's profile widths {widths}, or its layout of profiles, are impossible")
        self.receiver_rows, self.method_rows, self.ret_rows = widths
        self.fixed_sizes = [self.header_size + word * cells for cells in self._fixed_cells()]
        self._cell = struct.Struct(("<" if vm.memory.endian == "little" else ">") + ("Q" if word == 8 else "I"))
        self._fields = {name: layouts.field("MethodData", name) for name in ("_size", "_method", "_data_size")}
        # JDK 8 does not export the int that follows `_data_size`.
        unexported = Field("_parameters_type_data_di", self._fields["_data_size"].offset + 4, 4, "signed")
        self._fields[unexported.name] = layouts.find("MethodData", unexported.name) or unexported
        self._read_header = RecordReader(vm.memory, self._fields.values())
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
        parts: tuple[list[int], ...] = ([], [], [], [])
        data, problem = b"", None
        try:
            self._check(address, header)
            data = self._vm.memory.read(address, header["_size"])
            self._walk(address, data, header, parts)
            if header["_method"] != method:
                raise self._wrong(address, "_method", f"it names {header['_method']:#x} as its method, not {method:#x}")
        except BadDataError as error:
            problem = error
            del parts[0][self._ascending(data, parts[0]) :]
        return Profile(address, method, data, parts, problem)

    def size_at(self, data: bytes, offset: int) -> int:
        """The bytes of a record that the walk has found."""
        size = self.fixed_sizes[data[offset]]
        further: int = self._cell.unpack_from(data, offset + size - self.word)[0] if data[offset] in _OPEN_ENDED else 0
        return size + further * self.word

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

    def _walk(self, address: int, data: bytes, header: dict[str, int], parts: tuple[list[int], ...]) -> None:
        parameters = header["_parameters_type_data_di"]
        extra_end = self.data_at + parameters if parameters >= 0 else len(data)
        offset = self._walk_part(address, data, self.data_at, self.data_at + header["_data_size"], 0, parts[0])
        offset = self._walk_part(address, data, offset, extra_end, 1, parts[1], Tag.ArgInfoData)
        if parameters >= 0:
            if offset != extra_end:
                raise self._wrong(address, "_parameters_type_data_di", "its parameters do not follow its extra data")
            offset = self._walk_part(address, data, offset, len(data), 2, parts[2], Tag.ParametersTypeData)
        if offset < len(data):
            self._walk_part(address, data, offset, len(data), 3, parts[3])

    def _walk_part(
        self, address: int, data: bytes, offset: int, end: int, part: int, found: list[int], last: int | None = None
    ) -> int:
        """Add the records from `offset` on to `found`, up to `end` or the `last` kind. Returns where they stop."""
        sizes, word, cell = self._sizes[part], self.word, self._cell.unpack_from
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
        where = f"at offset {offset - self.data_at} of its {PARTS[part].replace('_', ' ')}"
        if size := self._sizes[part][tag]:
            problem = f"the record {where} runs past their end, at {end - self.data_at}"
            return BadDataError(problem, address + offset, min(size, end - offset))
        return BadDataError(f"the tag {tag} {where} is of no record that belongs there", address + offset, 1)

    def _ascending(self, data: bytes, offsets: list[int]) -> int:
        """How many records have rising bytecode indexes. After a wrong size, the walk reads cells as headers."""
        bcis = [int.from_bytes(data[offset + 2 : offset + 4], self._vm.memory.endian) for offset in offsets]
        return next((count for count, (bci, later) in enumerate(pairwise(bcis), 1) if later <= bci), len(bcis))

    def _wrong(self, address: int, name: str, problem: str) -> BadDataError:
        return BadDataError(problem, address + self._fields[name].offset, self._fields[name].size)


def trap_text(vm: Vm, state: int) -> str | None:
    """Why compiled code left at a record's bytecode. Before JDK 11 the state has four bits."""
    recompiled = 1 << 31 if vm.layouts.find("DataLayout", "_header._struct._traps") else 1 << 3
    if not state:
        return None
    reason, prefix = state & recompiled - 1, "Deoptimization::Reason_"
    names = (name for name, value in vm.constants.items() if value == reason and name.startswith(prefix))
    name = next((name.removeprefix(prefix) for name in names if not name.endswith("LIMIT")), f"reason {reason}")
    return ("many" if reason == recompiled - 1 else name) + (" recompiled" if state & recompiled else "")
