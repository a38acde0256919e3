"""The ELF note that marks a core as a snapshot, and keeps what its bytes can't say of the original.

The note's type is the version of the format, and its data is JSON. A release may add keys within a
version, and must open every earlier version.
"""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from formatkit.memory.regions import ADDRESS_LIMIT, Region
from formatkit.model.export import hex_or_none
from formatkit.model.source import Crash, Lack, MappedFile, Source
from formatkit.sources.elf import PERMISSIONS, Note
from formatkit.sources.snapshot_source import NOT_KEPT, NamedRange, SnapshotSource, mapping_at

OWNER = b"FORMATKIT"
VERSION = 1


@dataclass
class Original:
    """What a snapshot was taken of.

    `outline` is every address that it had, each with why it is absent now. `crash` is from a report beside it.
    `command_line` stands in for the one in the process's note, which has room for 79 bytes.
    `symbols` are those that the formats looked up, in files that the snapshot's reader may not have.
    """

    outline: list[Region] = field(default_factory=list)
    missing: list[Lack] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    crash: Crash | None = None
    command_line: str | None = None
    symbols: list[NamedRange] = field(default_factory=list)

    @classmethod
    def of(
        cls, source: Source, crash: Crash | None, command_line: str | None, symbols: Iterable[NamedRange] = ()
    ) -> Original:
        outline: list[Region] = []
        files = sorted(source.process.files if source.process else (), key=attrgetter("start"))
        for start, end, backing, _, label, permissions, why in source.memory.regions():
            # The pieces that an earlier snapshot kept have no label, and would not join the holes around them.
            label = label or _path_at(files, start)
            region = Region(start, end, None, 0, label, permissions, NOT_KEPT if backing else why)
            # Two mappings stay apart though they look alike, since one may be a stack, whose end must be known.
            continues_mapping = (mapping_at(source, start) or region).start < start
            if continues_mapping and outline and outline[-1]._replace(start=outline[-1].end, end=end) == region:
                region = region._replace(start=outline.pop().start)
            outline.append(region)
        return cls(outline, source.missing, source.warnings, crash, command_line, sorted(symbols))

    def restore(self, source: SnapshotSource) -> None:
        source.outline = self.outline
        source.symbols = self.symbols
        source.missing += self.missing
        source.warnings += self.warnings
        source.crash = self.crash
        if source.process and self.command_line:
            source.process.command_line = self.command_line
        source.details["snapshot"] = True


def _path_at(files: list[MappedFile], address: int) -> str:
    index = bisect_right(files, address, key=attrgetter("start"))
    return files[index - 1].path if index and address < files[index - 1].end else ""


def pack(original: Original) -> Note:
    crash = original.crash
    document = {
        "outline": [[f"{r.start:#x}", f"{r.end:#x}", r.label, r.permissions, r.why_missing] for r in original.outline],
        "missing": [[lack.what, lack.remedy] for lack in original.missing],
        "warnings": original.warnings,
        "crash": crash and [crash.signal, hex_or_none(crash.pc), hex_or_none(crash.fault_address), crash.origin or ""],
        # Where there is a pc, the snapshot places it itself.
        "crash_remarks": crash and [crash.where if crash.pc is None else None, crash.cause],
        "command_line": original.command_line,
        "symbols": [[f"{start:#x}", f"{start + size:#x}", name] for start, size, name in original.symbols],
    }
    return Note(OWNER, VERSION, json.dumps(document, separators=(",", ":")).encode())


def unpack(note: Note) -> Original:
    """A note that can't be read costs only the explanations of the snapshot's holes."""
    if note.type != VERSION:
        return Original(warnings=[f"this snapshot is of version {note.type}; a later formatkit may read more of it"])
    try:
        document = json.loads(note.data)
        return Original(
            sorted(_region(*map(_text, entry)) for entry in document["outline"]),
            [Lack(*map(_text, lack)) for lack in document["missing"]],
            list(map(_text, document["warnings"])),
            _crash(*document["crash"], *document.get("crash_remarks", ())) if document.get("crash") else None,
            _optional_text(document.get("command_line")),
            sorted(_symbol(*map(_text, entry)) for entry in document.get("symbols", ())),
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return Original(warnings=["the snapshot's own note is damaged, so what it left out shows as not mapped"])


def _region(start: str, end: str, label: str, permissions: str, why: str) -> Region:
    region = Region(int(start, 16), int(end, 16), None, 0, label, permissions, why)
    if not 0 <= region.start < region.end <= ADDRESS_LIMIT or permissions not in ("", *PERMISSIONS):
        raise ValueError(region)
    return region


def _symbol(start: str, end: str, name: str) -> NamedRange:
    return NamedRange(int(start, 16), int(end, 16) - int(start, 16), name)


def _crash(
    signal: str, pc: str | None, fault_address: str | None, origin: str, where: Any = None, cause: Any = None
) -> Crash:
    at, fault = (None if address is None else int(address, 16) for address in (pc, fault_address))
    return Crash(_text(signal), at, fault, _optional_text(where), _text(origin), _optional_text(cause))


def _optional_text(value: Any) -> str | None:
    return None if value is None else _text(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value
