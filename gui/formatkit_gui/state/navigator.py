"""Which tree is shown, which of its nodes is selected, and the way back."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from formatkit import Finding, Link
from formatkit_gui.jobs import Jobs
from formatkit_gui.state import walks
from formatkit_gui.state.items import Item, Route
from formatkit_gui.state.locator import (
    ArrayPlace,
    ByteRange,
    HistoryEntry,
    Location,
    Locator,
    link_of,
    range_of,
    reopened,
)
from formatkit_gui.state.outline import Outline
from formatkit_gui.state.reading_on import ReadingOn
from formatkit_gui.state.request import Target, is_spec
from formatkit_gui.state.selection import Selection
from formatkit_gui.state.spaces import Space, Spaces
from formatkit_gui.state.specs import Specs

_HISTORY_KEPT = 200


class Navigator(QObject):
    """Ties the tree to the selected bytes, both ways.

    `moved` follows a jump to somewhere else, and `problem` says why there was none; it is empty after one. A tree
    `is_renewed` if it is the same one decoded again. Each of `keepers` gives a function that restores its own part.
    """

    tree_changed = Signal()
    item_changed = Signal()
    damage_changed = Signal()
    moved = Signal()
    problem = Signal(str)

    def __init__(self, spaces: Spaces, selection: Selection, specs: Specs, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self._spaces = spaces
        self._selection = selection
        self.locator = Locator(spaces, specs)
        self._jobs = jobs
        self.outline: Outline | None = None
        self.item: Item | None = None
        self.damage = walks.Damage()
        self.past: deque[HistoryEntry] = deque(maxlen=_HISTORY_KEPT)
        self.future: deque[HistoryEntry] = deque()
        self._pending: tuple[Callable[[], Location], Callable[[], None], bool] | None = None
        self._cursor_leads = False
        self.is_renewed = False
        self._has_arrived = False
        self.keepers: list[Callable[[], Callable[[], object]]] = []
        self._departure: HistoryEntry | None = None
        self._restorers: tuple[Callable[[], object], ...] = ()
        self.reading_on = ReadingOn(jobs, self)
        self.reading_on.checked.connect(self._set_damage)
        self.reading_on.grown.connect(self._light_measured_item)
        specs.changed.connect(self.refresh)
        jobs.cancelled.connect(self._cancelled)

    def show(self, target: Target, start: int | None = None, size: int = 1) -> None:
        """Decode a target, and select what it focuses on or else the node with these bytes."""
        self._navigate(partial(self.locator.reach, target, start, size), self._remember, is_spec(target.format))

    def go_to(self, address: int, size: int | None = None, member: str | None = None) -> None:
        """Select some bytes, and show the tree of whatever they are part of."""
        outline = self.outline
        self._navigate(
            lambda: self.locator.identify(outline, self._spaces.of(member)[1], address, size), self._remember
        )

    def go_within(self, space: Space, address: int, size: int | None = None) -> None:
        self._navigate(partial(self.locator.identify, self.outline, space, address, size), self._remember)

    def show_element(self, place: ArrayPlace, index: int) -> None:
        self._navigate(partial(self.locator.element, self.outline, place, index), self._remember)

    def follow(self, item: Item) -> bool:
        """Go where a link or a pointer leads. False if the item is neither."""
        if (link := link_of(item)) is None or self.outline is None:
            return False
        self.open_link(link, self.outline.target.member)
        return True

    def open_link(self, link: Link, member: str | None = None) -> None:
        if link.format:
            self.show(Target(link.format, link.at, link.options, link.member or member))
        else:
            self.go_to(link.at or 0, member=link.member or member)

    def clear(self) -> None:
        """Show no tree."""
        self._navigate(partial(Location, None, None), self._remember)

    def begin(self) -> None:
        """What is on show now is the first view, to which Back may lead."""
        self._has_arrived = True

    def depart(self) -> None:
        """The next jump counts as from here, though panels change before it."""
        self._departure = self._here()

    def show_finding(self, finding: Finding) -> None:
        start, size = finding.damage_at, finding.damage_size or 1
        if (outline := self.outline) and (route := self.damage.findings.get(finding)) is not None:
            self._navigate(partial(self.locator.damaged_node, outline, route, start, size), self._remember)
        elif finding.format in self._spaces.input.registry.formats and (finding.at is not None or finding.member):
            self.show(Target(finding.format, finding.at, member=finding.member), start, size)
        elif start is not None:
            self.go_to(start, size, finding.member)
        else:
            self.problem.emit(f"this finding is about no bytes in particular: {finding.message}")

    def select(self, item: Item) -> None:
        """Select an item, and light its bytes."""
        self._jobs.drop("locate")
        self._cursor_leads = False
        self._set_item(item)
        if item.at is not None:
            self._selection.jump(item.space, item.at, item.size)

    def reveal(self, route: Route) -> None:
        if outline := self.outline:
            self._jobs.run("locate", partial(outline.at_route, route), self.select, label="Finding the field")

    def follow_cursor(self) -> None:
        """Select the node under the cursor, if this tree has one there."""
        self._cursor_leads = True
        if outline := self.outline:
            locate = partial(outline.at_address, self._selection.cursor, self._selection.space)
            self._jobs.run("locate", locate, self._found_at_cursor, failed=self.problem.emit)

    def back(self) -> None:
        self._return(self.past, self.future)

    def forward(self) -> None:
        self._return(self.future, self.past)

    def refresh(self) -> None:
        """Decode again, after the bytes or the spec have changed, and keep the place."""
        if self._pending:
            self._navigate(*self._pending)
        elif self.outline:
            # Reading on in the old tree would only slow down the new one.
            self.reading_on.stop()
            self._renew(partial(self.locator.decode, self.outline.target))

    def _navigate(self, reach: Callable[[], Location], record: Callable[[], None], tries_again: bool = False) -> None:
        """One that fails with no tree on show, or that `tries_again`, comes up once its spec is mended."""

        def arrive(location: Location) -> None:
            self._pending, self._cursor_leads = None, False
            record()
            self._take(location)
            if byte_range := location.byte_range or range_of(location.item):
                self._selection.jump(*byte_range)
            self.moved.emit()
            restorers, self._restorers = self._restorers, ()
            for restore in restorers:
                restore()

        def fail(message: str) -> None:
            self._pending = self._pending if tries_again or not self.outline else None
            self._departure = None
            self.problem.emit(message)

        self._pending = reach, record, tries_again
        self._jobs.run("tree", reach, arrive, failed=fail, label="Decoding")

    def _cancelled(self, channel: str) -> None:
        if channel == "tree":
            self._pending = None

    def _return(self, source: deque[HistoryEntry], other: deque[HistoryEntry]) -> None:
        def record() -> None:
            self._restorers = source.pop().restorers
            other.append(self._here())

        if source:
            self._navigate(partial(self.locator.restore, source[-1]), record)

    def _remember(self) -> None:
        # The first view of an input has none before it.
        if self._has_arrived or self._departure:
            self.past.append(self._departure or self._here())
        self._departure, self._has_arrived = None, True
        self.future.clear()

    def _here(self) -> HistoryEntry:
        outline, selection = self.outline, self._selection
        expanded = [item.key for item in outline.root.open_items()] if outline else []
        byte_range = ByteRange(selection.space, selection.start, selection.size)
        target, selected = outline.target if outline else None, self.item.key if self.item else None
        return HistoryEntry(target, selected, expanded, byte_range, tuple(keep() for keep in self.keepers))

    def _renew(self, outline: Callable[[], Outline]) -> None:
        entry = self._here()
        work, then = lambda: reopened(outline(), entry), partial(self._renewed, entry)
        self._jobs.run("tree", work, then, failed=self.problem.emit, label="Decoding")

    def _renewed(self, entry: HistoryEntry, location: Location) -> None:
        now, renewed = self._here(), location.outline
        if renewed and (now.selected, now.expanded) != (entry.selected, entry.expanded):
            self._renew(lambda: renewed)  # The user has moved on meanwhile.
            return
        was_lit, byte_range = range_of(self.item) == now.byte_range, range_of(location.item)
        self.is_renewed = True
        self._take(location)
        self.is_renewed = False
        if self._cursor_leads:
            self.follow_cursor()
        elif was_lit and byte_range and byte_range != now.byte_range:
            self._selection.jump(*byte_range)

    def _take(self, location: Location) -> None:
        self._jobs.drop("locate")
        self.problem.emit("")
        if location.outline is not self.outline:
            self.outline, self.item = location.outline, None
            self._set_damage(walks.Damage())
            self.tree_changed.emit()
            self.reading_on.start(self.outline)
        self._set_item(location.item)

    def _set_item(self, item: Item | None) -> None:
        self.item = item
        self.item_changed.emit()
        self.reading_on.look()

    def _light_measured_item(self) -> None:
        """An item that was selected before it had a size has lit no bytes."""
        selection, byte_range = self._selection, range_of(self.item)
        if byte_range and byte_range._replace(size=0) == (selection.space, selection.start, selection.size):
            selection.widen(*byte_range)

    def _set_damage(self, damage: walks.Damage) -> None:
        before, self.damage = self.damage, damage
        if damage.findings or before.findings:
            self.damage_changed.emit()

    def _found_at_cursor(self, item: Item | None) -> None:
        # Finding the same node again in a renewed tree must not scroll to it.
        if item is not self.item:
            self._set_item(item)
        if (
            self._selection.size == 1
            and item
            and item.node.kind not in ("array", "gap")
            and (byte_range := range_of(item))
        ):
            self._selection.widen(*byte_range)
