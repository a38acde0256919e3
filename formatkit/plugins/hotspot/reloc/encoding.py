"""How each architecture and version packs its relocations. None of this is in the VM's type database."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from formatkit import Options, UsageError

FORMAT = "hotspot.reloc"

TYPES = (
    "none", "oop", "virtual_call", "opt_virtual_call", "static_call", "static_stub", "runtime_call", "external_word",
    "internal_word", "section_word", "poll", "poll_return", "metadata", "trampoline_stub", "runtime_call_w_cp",
    "data_prefix", "post_call_nop", "entry_guard", "barrier",
)  # fmt: skip
PREFIX = TYPES.index("data_prefix")
SECTIONS = ("constants", "instructions", "stubs")
CHOICES = {"type_bits": (4, 5), "format_bits": (0, 1, 2, 3), "unit": (1, 2, 4)}

_OLDEST_JDK = 8
_FIRST_JDK_WITH_5_TYPE_BITS = 19
_SMALLEST_PAGE = 4096
_OOP_FORMATS = ("uncompressed", "compressed")


class _Machine(NamedTuple):
    """`fields` has the offset unit and the format bits, by the first JDK that uses them."""

    word_size: int
    endian: Literal["big", "little"]
    fields: Mapping[int, tuple[int, int]]
    formats: tuple[str, ...] = _OOP_FORMATS


_MACHINES = {
    "x86_64": _Machine(8, "little", {8: (1, 2), 21: (1, 3)}, ("immediate", "displacement", "call", "compressed")),
    "x86": _Machine(4, "little", {8: (1, 1)}, ("immediate", "displacement")),
    "aarch64": _Machine(8, "little", {8: (1, 2), 9: (1, 0), 17: (4, 1), 21: (4, 2)}),
    "arm32": _Machine(4, "little", {8: (4, 0)}),
    "ppc64": _Machine(8, "big", {8: (4, 1), 21: (4, 2)}),
    "ppc64le": _Machine(8, "little", {8: (4, 1), 21: (4, 2)}),
    "riscv64": _Machine(8, "little", {8: (1, 1), 21: (1, 2)}),
    "s390x": _Machine(8, "big", {8: (2, 2)}, (*_OOP_FORMATS, "pcrel_addr", "pcrel_data")),
}
_ALIASES = {"x64": "x86_64", "amd64": "x86_64", "i386": "x86", "i686": "x86", "arm64": "aarch64", "arm": "arm32"}


class Payload(NamedTuple):
    """What a record's data means; each part is a number, or an array for many records.

    The target is `distance` bytes from `origin`, which is a section's number, the record's own address or 0.
    """

    origin: Any = None
    distance: Any = None
    index: Any = None


FROM_RECORD, FROM_ZERO, NO_TARGET = 4, 5, 6
"""Origins beside the sections, whose numbers take two bits."""
NO_INDEX = -(1 << 40)


@dataclass(frozen=True)
class Encoding:
    arch: str
    jdk: int
    word_size: int
    endian: Literal["big", "little"]
    type_bits: int
    format_bits: int
    unit: int

    def __str__(self) -> str:
        return " ".join(f"{name}={getattr(self, name)}" for name in CHOICES)

    def type_name(self, type: int) -> str:
        return TYPES[type] if type < len(TYPES) else f"type_{type}"

    def format_name(self, type: int, format: int) -> str | None:
        """None for a barrier, whose format says which of its collector's barriers it is."""
        names = _MACHINES[self.arch].formats
        return names[format] if format < len(names) and self.type_name(type) != "barrier" else None

    def payload(self, type: int, data: Sequence[Any], count: Any) -> Payload | None:
        """The meaning of `count` words of data, of which `data` is the first four, padded with zeros.

        It uses arithmetic alone, so that the same rules serve one record and an array of them.
        """
        long, unit = _long(data[0], data[1]), self.unit
        single = _choose(count > 1, long, data[0])
        first = _choose(count > 2, long, data[0])
        second = _choose(count > 3, _long(data[2], data[3]), _choose(count > 2, data[2], data[1]))
        match self.type_name(type):
            case "oop" | "metadata":
                return Payload(NO_TARGET, 0, first if self.jdk < 23 else single)
            case "virtual_call":
                x, index = (single, NO_INDEX) if self.jdk == 8 else (first, second)
                return Payload(_choose(x != 0, FROM_RECORD, FROM_ZERO), -x * unit, index)
            case "static_call" | "opt_virtual_call" if self.jdk > 8:
                return Payload(NO_TARGET, 0, single)
            case "static_stub":
                # While the JDK had an ahead-of-time compiler, a flag followed.
                return Payload(1, -(first if 9 <= self.jdk <= 16 else single) * unit, NO_INDEX)
            case "trampoline_stub":
                return Payload(1, -single * unit, NO_INDEX)
            case "internal_word":
                return Payload(_choose(single != 0, FROM_RECORD, FROM_ZERO), -single * unit, NO_INDEX)
            case "section_word":
                return Payload(single & 3, -(single >> 2) * unit, single & 3)
            case "runtime_call_w_cp":
                return Payload(NO_TARGET, 0, single * 4)
            case "external_word":
                return self._external(single, first, second)
        return None

    def _external(self, single: Any, low: Any, high: Any) -> Payload:
        if self.jdk >= 24:
            return Payload(NO_TARGET, 0, single)
        address = single & 0xFFFFFFFF if self.word_size == 4 else (high << 32) + (low & 0xFFFFFFFF)
        is_stub_number = (address > 0) & (address < (_SMALLEST_PAGE if self.jdk == 8 else 0))
        return Payload(
            _choose(is_stub_number, NO_TARGET, FROM_ZERO), address, _choose(is_stub_number, address, NO_INDEX)
        )


def _long(high: Any, low: Any) -> Any:
    return (high << 16) + (low & 0xFFFF)


def _choose(condition: Any, yes: Any, no: Any) -> Any:
    return no + condition * (yes - no)


def encoding_for(options: Options, arch: str | None = None, jdk: int | None = None) -> Encoding:
    """The encoding of an architecture and version, with whatever the options override."""
    arch, jdk = options.get("arch") or arch, jdk if options.get("jdk") is None else options["jdk"]
    if arch is None or jdk is None:
        raise UsageError("a raw stream needs its architecture and version, such as -o arch=s390x -o jdk=17")
    name = arch.strip().lower().replace("-", "_")
    if (machine := _MACHINES.get(name := _ALIASES.get(name, name))) is None:
        raise UsageError(f"relocations of {arch} are not known; choose one of {', '.join(_MACHINES)} with -o arch=NAME")
    if jdk < _OLDEST_JDK:
        raise UsageError(f"relocations are known from JDK {_OLDEST_JDK} on, not for JDK {jdk}")
    unit, format_bits = machine.fields[max(first for first in machine.fields if first <= jdk)]
    type_bits = 5 if jdk >= _FIRST_JDK_WITH_5_TYPE_BITS else 4
    return replace(
        Encoding(name, jdk, machine.word_size, machine.endian, type_bits, format_bits, unit), **overrides(options)
    )


def overrides(options: Options) -> dict[str, Any]:
    given = {name: options[name] for name in CHOICES if options.get(name) is not None}
    for name, value in given.items():
        if value not in CHOICES[name]:
            raise UsageError(f"option {name}: {value} is not one of {', '.join(map(str, CHOICES[name]))}")
    return given
