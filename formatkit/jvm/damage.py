"""Collects what a walk could not read, so that it can go on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar, TypeVarTuple

from formatkit.errors import BadDataError, FaultError, UnavailableError, is_missing
from formatkit.model.finding import Finding
from formatkit.model.text import plural

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

Unreadable = (BadDataError, FaultError)
"""What reading a damaged or incomplete structure raises."""


class Found(NamedTuple, Generic[T]):
    """All that a walk found, and what it could not read."""

    items: list[T]
    findings: list[Finding]


class Damage:
    """The findings of a walk, each once.

    Pages that a dump lacks may cut off thousands of structures, which then share one warning.
    An UnavailableError is no damage, and is raised again.
    """

    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self._findings: dict[object, Finding] = {}
        self._losses: Counter[object] = Counter()
        self.add(*findings)

    def add(self, *findings: Finding) -> None:
        for finding in findings:
            self._findings.setdefault(finding, finding)

    def record(self, error: BadDataError | FaultError, what: str, at: int | None = None, follows: bool = False) -> None:
        """Record the error met in `what`, of the instance `at`. One that `follows` from another is a warning."""
        if isinstance(error, UnavailableError):
            raise error
        finding = Finding.from_error(error, what, at)
        key: object = finding
        if isinstance(error, FaultError) and error.reason == "missing":
            key = error.detail
            self._losses[key] += 1
        self._findings.setdefault(key, replace(finding, severity="warning") if follows else finding)

    def pointer(
        self, error: BadDataError | FaultError, what: str, at: int | None, cell: range, follows: bool = False
    ) -> None:
        """Record that the pointer in `cell` led to an error: unless pages are missing, those are the wrong bytes."""
        if not (is_missing(error) or isinstance(error, UnavailableError)):
            error = BadDataError(str(error), cell.start, len(cell))
        self.record(error, what, at, follows)

    @contextmanager
    def reading(self, what: str, at: int | None = None) -> Iterator[None]:
        """Damage inside the `with` block ends it, and is recorded."""
        try:
            yield
        except Unreadable as error:
            self.record(error, what, at)

    def attempt(self, what: str, at: int | None, read: Callable[[*Arguments], T], *arguments: *Arguments) -> T | None:
        """`read(*arguments)` or, with a finding, None."""
        try:
            return read(*arguments)
        except Unreadable as error:
            self.record(error, what, at)
            return None

    @property
    def findings(self) -> list[Finding]:
        return [self._summed_up(key, finding) for key, finding in self._findings.items()]

    def _summed_up(self, key: object, finding: Finding) -> Finding:
        if (others := self._losses[key] - 1) <= 0:
            return finding
        return replace(finding, message=f"{finding.message}; the same goes for {plural(others, 'other')}")


def or_none(read: Callable[[*Arguments], T], *arguments: *Arguments) -> T | None:
    """`read(*arguments)`, or None for damage that is reported elsewhere."""
    try:
        return read(*arguments)
    except Unreadable:
        return None


def as_warnings(findings: Iterable[Finding]) -> list[Finding]:
    """The same findings as warnings, for damage that is another structure's error."""
    return [replace(finding, severity="warning") for finding in findings]


@contextmanager
def behind(pointer_at: int, size: int) -> Iterator[None]:
    """For reading what a pointer leads to. If nothing is mapped there, the wrong bytes are the pointer's."""
    try:
        yield
    except FaultError as error:
        if error.reason == "missing":
            raise
        raise BadDataError(str(error), pointer_at, size) from None
