"""What `info` says of an input."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from formatkit.model.source import Lack

if TYPE_CHECKING:
    from formatkit.engine.input import Input


@dataclass(frozen=True)
class Crash:
    """The signal that ended a process, by name. `where` places `pc`; `origin` says who recorded it."""

    signal: str
    pc: int | None = None
    fault_address: int | None = None
    where: str | None = None
    origin: str | None = None

    def __str__(self) -> str:
        parts = [
            self.signal + ("" if self.pc is None else f" at pc {self.pc:#x}"),
            "" if self.fault_address is None else f"fault address {self.fault_address:#x}",
            f"from {self.origin}" if self.origin else "",
        ]
        return ", ".join(filter(None, parts))


@dataclass
class Description:
    """The program that a dump is of. `details` holds further facts as JSON values, under lower-case keys."""

    vm: str | None = None
    version: str | None = None
    crash: Crash | None = None
    details: dict[str, Any] = field(default_factory=dict)
    missing: list[Lack] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Info(Description):
    """What an input is, what it lacks, and the formats that apply to it."""

    container: str
    packing: list[str]
    arch: str | None
    endian: str
    word_size: int
    formats: list[str]

    def facts(self) -> list[tuple[str, list[str]]]:
        """All of it for people: labels, each with its lines. Nothing in them is escaped."""
        machine = [self.arch, f"{8 * self.word_size}-bit", f"{self.endian}-endian"]
        facts = {
            "container": " in ".join([self.container, *self.packing[::-1]]),
            "architecture": ", ".join(filter(None, machine)) if self.arch else None,
            "vm": " ".join(filter(None, (self.vm, self.version))),
            **{key.replace("_", " "): value for key, value in self.details.items()},
            "crash": self.crash and [str(self.crash), *filter(None, [self.crash.where])],
            "missing": [str(lack) for lack in self.missing],
            "warning": self.warnings,
            "formats": ", ".join(self.formats) or "none applies by itself",
        }
        return [(label, lines) for label, value in facts.items() if (lines := _lines(value))]


def _lines(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}={', '.join(_lines(item))}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [" ".join(_lines(item)) for item in value]
    if value is None or value == "":
        return []
    return [str(value).lower() if isinstance(value, bool) else str(value)]


class Describer(ABC):
    """A provider that recognises the program behind a dump."""

    @abstractmethod
    def describe(self, input: Input) -> Description | None:
        """None if the input is not of this program. A crash's `where` may be left for `whatis` to fill."""
