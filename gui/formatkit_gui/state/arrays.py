"""An array of a tree as a table, which is listed again when the bytes or the spec change."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from PySide6.QtCore import QObject, Signal

from formatkit import UsageError, array_batches
from formatkit_gui.jobs import Jobs, progress
from formatkit_gui.state.items import Item, is_counted, len_so_far
from formatkit_gui.state.joining import joined
from formatkit_gui.state.locator import ArrayPlace, Locator, array_at
from formatkit_gui.state.navigator import Navigator
from formatkit_gui.state.survey import Listing
from formatkit_gui.timers import delayed

_CHANNEL = "array"
_MS_BEFORE_LISTING_AGAIN = 600


class ArrayTable(QObject):
    """`listing` is that of the array which was asked for last. A long one has its first rows before the rest."""

    listed = Signal()

    def __init__(self, navigator: Navigator, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self._navigator = navigator
        self._jobs = jobs
        self._again = delayed(_MS_BEFORE_LISTING_AGAIN, self._start, self)
        self.listing: Listing | None = None
        jobs.cancelled.connect(self._cancelled)

    def ask_for_nearest(self) -> Listing:
        """List the array that is selected, or the one nearest to what is."""
        if (outline := self._navigator.outline) is None:
            raise UsageError("there is no tree to take an array from; decode something first")
        if (item := _nearest_array(self._navigator.item or outline.root)) is None:
            raise UsageError("select an array in the tree, or one of its elements, to see it as a table")
        self.listing = Listing(outline.format, array=ArrayPlace(outline.target, item.key, item.path))
        self._start()
        return self.listing

    def outdate(self) -> None:
        """The old rows stay until the new ones are there."""
        if self.listing:
            self._jobs.drop(_CHANNEL)
            self._take(replace(self.listing, outdated=True, problem=""))
            self._again.start()

    def _start(self) -> None:
        self._again.stop()
        if (listing := self.listing) and listing.array:
            has_rows = listing.table is not None and not listing.is_partial
            work = partial(_listings, self._navigator.locator, listing.array, has_rows)
            self._jobs.stream(_CHANNEL, work, self._take, failed=self._fail, label="Making a table")

    def _take(self, listing: Listing) -> None:
        self.listing = listing
        self.listed.emit()

    def _fail(self, problem: str) -> None:
        if self.listing:
            self._take(Listing(self.listing.format, problem=problem, array=self.listing.array))

    def _cancelled(self, channel: str) -> None:
        if channel == _CHANNEL and self.listing:
            self._take(replace(self.listing, problem="listing was cancelled; F5 runs it again"))


def _nearest_array(selected: Item) -> Item | None:
    """The innermost around an item, itself included; else the first one below it that has a row."""
    items = chain(reversed(selected.lineage), selected.made_items())
    return next((item for item in items if item.node.kind == "array" and not item.span), None)


def _listings(locator: Locator, place: ArrayPlace, has_rows: bool) -> Iterator[Listing]:
    # From a tree of its own, so that the one on show is not held up.
    outline = locator.decode(place.target)
    array = array_at(outline, place).node
    elements = outline.below(array)
    with outline.blaming():
        batches = array_batches(array, place.path, progress)
        first = next(batches)
        if not has_rows and (len(first) < len_so_far(elements) or not is_counted(elements)):
            yield Listing(outline.format, table=first, array=place, is_partial=True)
        table = joined(chain([first], batches))
    yield Listing(outline.format, table=table, array=place)
