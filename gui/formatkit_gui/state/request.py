"""What the user asks to see."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Stamp = tuple[int, int, int] | None


@dataclass(frozen=True)
class Target:
    """One tree. `format` is a name or the path of a .ksy, and `member` a file of an archive."""

    format: str
    at: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    member: str | None = None


@dataclass(frozen=True)
class Request:
    """An input to open, and what to show of it first. `keywords` are those of `formatkit.open`.

    Without `scan`, the formats are neither counted nor checked.
    """

    location: str
    format: str | None = None
    at: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    keywords: Mapping[str, Any] = field(default_factory=dict)
    import_dirs: Sequence[str] = ()
    watches: Sequence[tuple[int, int]] = ()
    patches: Sequence[tuple[int, bytes]] = ()
    scan: bool = True

    @property
    def path(self) -> Path | None:
        """The file or folder; None for a process, a pipe or pasted bytes."""
        path = Path(self.location)
        try:
            return path.resolve() if self.location != "-" and (path.is_file() or path.is_dir()) else None
        except OSError:  # Pasted hex can be longer than any file's name.
            return None

    def is_of_same_input(self, other: Request) -> bool:
        place, other_place = ((each.path or each.location, each.keywords.get("member")) for each in (self, other))
        return place == other_place

    @property
    def title(self) -> str:
        name = path.name if (path := self.path) else self.location[:40]
        return " / ".join(filter(None, (name, self.keywords.get("member"))))


def is_spec(format: str) -> bool:
    return format.lower().endswith(".ksy")


def stamp_of(file: Path) -> Stamp:
    """It changes when the file is written or replaced."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
