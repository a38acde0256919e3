"""What an input is and holds, found out bit by bit in the background."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

from PySide6.QtCore import QObject, Signal

from formatkit import Column, Finding, Format, FormatkitError, Info, Input, Summary, SummaryLine, Table, join_path
from formatkit_gui.jobs import Jobs, progress
from formatkit_gui.state.locator import ArrayPlace
from formatkit_gui.state.recognition import is_only_a_tree

CHANNEL = "scan"
_MOST_LINES = 16


@dataclass(frozen=True)
class Listing:
    """A format that applies, or an `array` of its tree. Until it is listed it has neither a `table` nor a `problem`.

    A heavy one is `deferred` until the user chooses it. An `outdated` one is from before an edit. One that
    `is_partial` has only its first rows.
    """

    format: Format
    options: Mapping[str, Any] = field(default_factory=dict)
    table: Table | None = None
    problem: str = ""
    deferred: bool = False
    outdated: bool = False
    array: ArrayPlace | None = None
    is_partial: bool = False

    @property
    def name(self) -> str:
        return join_path(self.format.name, self.array.path).removesuffix(".") if self.array else self.format.name

    @property
    def key(self) -> str:
        """It tells the listings apart. A tree's root may be an array, which then has the name of the format."""
        return f"{self.name}[]" if self.array else self.name

    @property
    def columns(self) -> tuple[Column, ...]:
        """An array's are known only once it has rows."""
        if self.array:
            return () if self.table is None else self.table.columns
        return self.format.columns

    @property
    def count(self) -> str:
        if self.table is not None:
            return f"{len(self.table):,}" + "+" * self.is_partial
        if self.problem:
            return "failed"
        if not (self.format.columns or self.array):
            return ""
        return "on request" if self.deferred else "…"


class Survey(QObject):
    """`findings` is None until the checks have run. `problem` says why the survey stopped short, if it did.

    `summaries` has the lines of each Summary that the formats declare. The format `in_sight` is listed first.
    """

    described = Signal()
    listed = Signal()
    checked = Signal()

    def __init__(self, input: Input, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self._input = input
        self._jobs = jobs
        self._asked: Listing | None = None
        self._wanted: set[str] = set()
        self.info: Info | None = None
        self.listings: dict[str, Listing] = {}
        self.findings: list[Finding] | None = None
        self.problem = ""
        self.summaries: dict[str, list[SummaryLine]] = {}
        self.in_sight = ""
        self.leaves_it_to_the_tree = False
        """Whether nothing is checked but the tree on show."""
        jobs.cancelled.connect(self._cancelled)

    def ask_for(self, listing: Listing) -> None:
        """List this format first and with these options, whether it applies by itself or not."""
        self._asked = listing

    def want(self, listing: Listing) -> Listing:
        """List a deferred format, now and in every later scan. Returns it as it stands meanwhile."""
        name = listing.format.name
        self._wanted.add(name)
        self.listings[name] = waiting = replace(listing, deferred=False, outdated=False)
        self._jobs.run(f"{CHANNEL} {name}", partial(self._list, waiting), self._take, label=f"Listing {name}")
        return waiting

    @property
    def unchecked(self) -> list[str]:
        """The heavy formats, which the scan does not check."""
        return [name for name, listing in self.listings.items() if listing.format.cost == "heavy"]

    def outdate(self) -> None:
        """The bytes have changed, and a scan will follow."""
        self._jobs.drop(CHANNEL)
        self.listings = {name: replace(listing, outdated=True) for name, listing in self.listings.items()}
        self.listed.emit()

    def start(self) -> None:
        self.problem = ""
        self._jobs.stream(CHANNEL, self._steps, lambda step: step(), failed=self._stop, label="Scanning")

    def _steps(self) -> Iterator[Callable[[], None]]:
        input = self._input
        progress("looking for formats", 0, None)
        found = {
            format.name: Listing(format, deferred=format.cost == "heavy" and format.name not in self._wanted)
            for format in input.formats()
        }
        asked = {self._asked.format.name: self._asked} if self._asked else {}
        yield partial(self._expect, found | asked)
        yield partial(self._describe, input.info(), self._summarise())
        listable = [
            listing for listing in (asked | found | asked).values() if listing.format.columns and not listing.deferred
        ]
        listable.sort(key=lambda listing: listing.format.name != self.in_sight)
        for done, listing in enumerate(listable):
            progress(f"listing {listing.format.name}", done, len(listable))
            yield partial(self._take, self._list(listing))
        if is_only_a_tree(input):
            yield partial(self._check, [], leaves_it_to_the_tree=True)
            return
        findings = input.check() if found else []
        findings.sort(key=lambda finding: finding.severity != "error")
        yield partial(self._check, findings, leaves_it_to_the_tree=not (found or asked))

    def _summarise(self) -> dict[str, list[SummaryLine]]:
        input, summaries = self._input, dict[str, list[SummaryLine]]()
        for format in input.formats():
            for view in format.views:
                with input.surviving(format):
                    if isinstance(view, Summary) and (lines := list(islice(view.lines(input), _MOST_LINES))):
                        summaries.setdefault(view.title, []).extend(lines)
        return summaries

    def _list(self, listing: Listing) -> Listing:
        try:
            return replace(listing, table=self._input.list(listing.format, **listing.options))
        except FormatkitError as error:
            return replace(listing, problem=str(error))

    def _expect(self, listings: dict[str, Listing]) -> None:
        # After an edit the old tables stay until the new ones are there.
        self.listings = {name: self.listings.get(name, listing) for name, listing in listings.items()}
        self.listed.emit()

    def _describe(self, info: Info, summaries: dict[str, list[SummaryLine]]) -> None:
        self.info, self.summaries = info, summaries
        self.described.emit()

    def _take(self, listing: Listing) -> None:
        self.listings[listing.format.name] = listing
        self.listed.emit()

    def _check(self, findings: list[Finding], leaves_it_to_the_tree: bool) -> None:
        self.findings, self.leaves_it_to_the_tree = findings, leaves_it_to_the_tree
        self.checked.emit()

    def _cancelled(self, channel: str) -> None:
        if channel == CHANNEL:
            self._stop("the scan was cancelled; press F5 to run it again")
        elif listing := self.listings.get(channel.removeprefix(f"{CHANNEL} ")):
            self._wanted.discard(listing.format.name)
            self._take(replace(listing, deferred=True))

    def _stop(self, problem: str) -> None:
        self.problem = problem
        for signal in (self.described, self.listed, self.checked):
            signal.emit()
