"""Packs relocations as HotSpot's relocInfo.hpp and relocInfo_ARCH.hpp say."""

from typing import NamedTuple

TYPES = {
    "none": 0, "oop": 1, "virtual_call": 2, "opt_virtual_call": 3, "static_call": 4, "static_stub": 5,
    "runtime_call": 6, "external_word": 7, "internal_word": 8, "section_word": 9, "poll": 10, "poll_return": 11,
    "metadata": 12, "trampoline_stub": 13, "runtime_call_w_cp": 14, "post_call_nop": 16, "entry_guard": 17,
    "barrier": 18,
}  # fmt: skip
# offset_unit and format_width in JDK 8, 11, 17, and 21 and later.
_FIELDS = {
    "x86_64": ((1, 2), (1, 2), (1, 2), (1, 3)),
    "x86": ((1, 1),) * 4,
    "aarch64": ((1, 2), (1, 0), (4, 1), (4, 2)),
    "arm32": ((4, 0),) * 4,
    "ppc64": ((4, 1), (4, 1), (4, 1), (4, 2)),
    "riscv64": ((1, 1), (1, 1), (1, 1), (1, 2)),
    "s390x": ((2, 2),) * 4,
}


class Encoder(NamedTuple):
    type_bits: int
    unit: int
    format_bits: int

    @classmethod
    def of(cls, arch, jdk):
        return cls(4 if jdk < 21 else 5, *_FIELDS[arch.removesuffix("le")][sum(jdk > last for last in (8, 11, 17))])

    def record(self, type, distance=0, data=(), format=0):
        """The words of a record that applies `distance` bytes after the one before."""
        shift = 16 - self.type_bits
        counted = 1 << shift - 1
        word = TYPES[type] << shift | format << shift - self.format_bits | distance // self.unit
        if len(data) == 1 and 0 <= data[0] < counted:
            return [15 << shift | data[0], word]
        return [15 << shift | counted | len(data), *(datum & 0xFFFF for datum in data), word] if data else [word]

    @staticmethod
    def longs(*values):
        """Integers of 32 bits as signed words, the high half first."""
        return [(half & 0xFFFF ^ 0x8000) - 0x8000 for value in values for half in (value >> 16, value)]
