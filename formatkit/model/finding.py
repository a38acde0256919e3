"""Damage, as data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Literal

from formatkit.errors import BadDataError, FaultError, FormatkitError, is_missing
from formatkit.frozen import frozen

Severity = Literal["error", "warning"]


@frozen
class Finding:
    """Something wrong in an input.

    `at` is the instance that it concerns, as `list` gives it, and `damage_at` and `damage_size` are the
    wrong bytes. What only follows from another finding, or from pages that a dump lacks, is a warning.
    `format`, `path` and `member` are filled in where a format leaves them out. `facts` are further keys
    for `check --json`. One that `is_summary` tells what a check had to leave open, and is no damage.
    """

    severity: Severity
    message: str
    at: int | None = None
    damage_at: int | None = None
    damage_size: int | None = None
    expected: str | None = None
    found: str | None = None
    format: str = ""
    path: str = ""
    member: str | None = None
    facts: Mapping[str, Any] = field(default_factory=dict, compare=False)
    is_summary: bool = False

    @classmethod
    def from_error(cls, error: FormatkitError, what: str = "", at: int | None = None) -> Finding:
        """The finding for an error met while reading `what`, in a listing or a check.

        Bytes that are missing from the dump say nothing against the process, so they give a warning.
        """
        return cls(
            "warning" if is_missing(error) else "error",
            f"{what}: {error}" if what else str(error),
            at,
            error.address if isinstance(error, BadDataError | FaultError) else None,
            error.size if isinstance(error, BadDataError) else None,
        )

    def __str__(self) -> str:
        where = [self.member, self.format, None if self.at is None else f"at {self.at:#x}", self.path]
        return ": ".join(filter(None, (self.severity, " ".join(filter(None, where)), self.message)))
