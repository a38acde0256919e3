"""Collects what a walk could not read."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from formatkit.errors import BadDataError, FaultError
from formatkit.model.finding import Finding
from formatkit.model.text import plural

Unreadable = (BadDataError, FaultError)
"""What reading a damaged or incomplete structure raises."""


class Damage:
    """The findings of one format.

    They carry its name, so that `check` gives each once, though other formats repeat them in their listings.
    Pages that a dump lacks may cut off thousands of structures, which then share one warning.
    """

    def __init__(self, format: str) -> None:
        self._format = format
        self._findings: dict[object, Finding] = {}
        self._repeats: Counter[object] = Counter()

    def add(self, error: BadDataError | FaultError, what: str, at: int | None, follows: bool = False) -> None:
        """Record the error met in `what`. One that `follows` from another finding is a warning."""
        finding = replace(Finding.from_error(error, what, at), format=self._format)
        key: object = finding
        if isinstance(error, FaultError) and error.reason == "missing":
            key = error.detail
            self._repeats[key] += 1
        self._findings.setdefault(key, replace(finding, severity="warning") if follows else finding)

    def pointer(
        self, error: BadDataError | FaultError, what: str, at: int | None, cell: range, follows: bool = False
    ) -> None:
        """Record that the pointer in `cell` led to an error: unless pages are missing, those are the wrong bytes."""
        if not (isinstance(error, FaultError) and error.reason == "missing"):
            error = BadDataError(str(error), cell.start, len(cell))
        self.add(error, what, at, follows)

    @property
    def findings(self) -> list[Finding]:
        return [self._summed_up(key, finding) for key, finding in self._findings.items()]

    def _summed_up(self, key: object, finding: Finding) -> Finding:
        if (others := self._repeats[key] - 1) <= 0:
            return finding
        return replace(finding, message=f"{finding.message}; the same goes for {plural(others, 'other')}")
