"""What `info` says of an input, and `snapshot` of its work."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from formatkit.model.source import Crash, Lack

_MAIN_DETAILS = ("content", "ended_by", "last_words", "thread", "stack", "snapshot", "pid", "command_line")


@dataclass
class Description:
    """The program that a dump is of. `details` holds further facts as JSON values, under lower-case keys.

    `commands` are what to run next, each a verb and the arguments that follow the input.
    """

    vm: str | None = None
    version: str | None = None
    crash: Crash | None = None
    details: dict[str, Any] = field(default_factory=dict)
    missing: list[Lack] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    commands: list[tuple[str, ...]] = field(default_factory=list)


@dataclass(kw_only=True)
class Info(Description):
    """What an input is, what it lacks, and the formats that apply to it."""

    container: str
    packing: list[str]
    arch: str | None
    endian: str
    word_size: int
    formats: list[str]
    unavailable: dict[str, str] = field(default_factory=dict)

    def facts(self, brief: bool = False) -> list[tuple[str, list[str]]]:
        """For people, the main ones first: labels, each with its lines. Nothing in them is escaped.

        `brief` leaves out how the VM was set up.
        """
        machine = [self.arch, f"{8 * self.word_size}-bit", f"{self.endian}-endian"]
        crash = self.crash and [str(self.crash), *filter(None, [self.crash.cause, self.crash.where])]
        shown = [key for key in self.details if not (brief and self.vm) or key in _MAIN_DETAILS]
        details = {key.replace("_", " "): self.details[key] for key in shown}
        facts = {
            "vm": " ".join(filter(None, (self.vm, self.version))),
            "architecture": ", ".join(filter(None, machine)) if self.arch else None,
            "container": " in ".join([self.container, *self.packing[::-1]]),
            "crash": crash,
            **dict.fromkeys(("ended by", "last words", "thread", "stack")),
            **details,
            "missing": [str(lack) for lack in self.missing],
            "warning": self.warnings,
            "formats": ", ".join(self.formats) or "none applies by itself",
            "unavailable": [f"{name}: {reason}" for name, reason in self.unavailable.items()],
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


class Snapshot(NamedTuple):
    """What a snapshot was taken with: the formats in it and, by name, why each of the others is not."""

    formats: list[str]
    left_out: dict[str, str]
