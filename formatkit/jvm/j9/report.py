"""Collects what a walk could not read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar, TypeVarTuple

from formatkit import BadDataError, FaultError, Finding, Input
from formatkit.jvm.j9.libraries import library_at

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Report:
    """The findings of one walk. What is lost with the same missing file makes one warning, not thousands."""

    def __init__(self, input: Input) -> None:
        self._input = input
        self._findings: list[Finding] = []
        self._first_loss: dict[str | None, Finding] = {}
        self._losses: Counter[str | None] = Counter()

    def add(self, *findings: Finding) -> None:
        self._findings += findings

    def fault(self, error: BadDataError | FaultError, what: str, at: int | None = None) -> None:
        """Record the error that was met while reading `what`, of the instance `at`."""
        finding = Finding.from_error(error, what, at)
        if finding.severity == "error" or error.address is None:
            self.add(finding)
        else:
            library = library_at(self._input, error.address)
            path = library[0] if library else None
            self._first_loss.setdefault(path, finding)
            self._losses[path] += 1

    @contextmanager
    def reading(self, what: str, at: int | None = None) -> Iterator[None]:
        """Damage inside the `with` block ends it, and becomes a finding."""
        try:
            yield
        except (BadDataError, FaultError) as error:
            self.fault(error, what, at)

    def attempt(self, what: str, at: int | None, read: Callable[[*Ts], T], *arguments: *Ts) -> T | None:
        """`read(*arguments)` or, with a finding, None."""
        try:
            return read(*arguments)
        except (BadDataError, FaultError) as error:
            self.fault(error, what, at)
            return None

    @property
    def findings(self) -> list[Finding]:
        return [*self._findings, *map(self._loss, self._first_loss)]

    def _loss(self, path: str | None) -> Finding:
        first, others = self._first_loss[path], self._losses[path] - 1
        return replace(first, message=f"{first.message}; {others:,} more lost in the same way") if others else first


def as_warnings(findings: Iterable[Finding]) -> list[Finding]:
    """For damage that another format reports as its own."""
    return [replace(finding, severity="warning") for finding in findings]


def or_none(read: Callable[[*Ts], T], *arguments: *Ts) -> T | None:
    """`read(*arguments)`, or None for damage that is reported elsewhere."""
    try:
        return read(*arguments)
    except (BadDataError, FaultError):
        return None
