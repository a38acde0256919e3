"""Which tree is shown, which of its nodes is selected, and the way back."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal

from formatkit import Finding, Format, Input, Link
from formatkit_gui.jobs import Jobs
from formatkit_gui.state import walks
from formatkit_gui.state.outline import Item, Key, Outline, Route
from formatkit_gui.state.request import Target, is_spec
from formatkit_gui.state.selection import Selection
from formatkit_gui.state.spaces import Space, Spaces
from formatkit_gui.state.specs import Specs

_STOPS_KEPT = 200
_ROWS_OPENED = 16


class Spot(NamedTuple):
    """Some bytes of a space."""

    space: Space
    start: int
    size: int = 1


class _Stop(NamedTuple):
    """All that it takes to come back to a view."""

    target: Target | None
    selected: Key | None
    expanded: list[Key]
    spot: Spot


class _Arrival(NamedTuple):
    """A tree, the item to select in it, and the bytes to select if they are not that item's."""

    outline: Outline | None
    item: Item | None
    spot: Spot | None = None


class Navigator(QObject):
    """Ties the tree to the selected bytes, both ways.

    `moved` follows a jump to somewhere else, and `problem` says why there was none; it is empty after one.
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
        self._specs = specs
        self._jobs = jobs
        self.outline: Outline | None = None
        self.item: Item | None = None
        self.damage = walks.Damage()
        self.past: deque[_Stop] = deque(maxlen=_STOPS_KEPT)
        self.future: deque[_Stop] = deque()
        self._underway: tuple[Callable[[], _Arrival], Callable[[], None]] | None = None
        specs.changed.connect(self.refresh)
        jobs.cancelled.connect(self._cancelled)

    def resolve(self, input: Input, format: str) -> tuple[Format, dict[str, Any]]:
        return (self._specs.load(format), {}) if is_spec(format) else input.resolve(format)

    def show(self, target: Target, start: int | None = None, size: int = 1) -> None:
        """Decode a target, and select what it focuses on or else the node with these bytes."""
        self._travel(partial(self._reach, target, start, size), self._remember)

    def go_to(self, address: int, size: int | None = None, member: str | None = None) -> None:
        """Select some bytes, and show the tree of whatever they are part of."""
        outline = self.outline
        self._travel(lambda: self._identify(outline, self._spaces.of(member)[1], address, size), self._remember)

    def go_within(self, space: Space, address: int, size: int | None = None) -> None:
        self._travel(partial(self._identify, self.outline, space, address, size), self._remember)

    def follow(self, item: Item) -> bool:
        """Go where a link or a pointer leads. False if the item is neither."""
        if (link := link_of(item)) is None or self.outline is None:
            return False
        member = link.member or self.outline.target.member
        if link.format:
            self.show(Target(link.format, link.at, link.options, member))
        else:
            self.go_to(link.at or 0, member=member)
        return True

    def show_finding(self, finding: Finding) -> None:
        start, size = finding.damage_at, finding.damage_size or 1
        if (outline := self.outline) and (route := self.damage.findings.get(finding)) is not None:
            self._travel(partial(self._damaged_node, outline, route, start, size), self._remember)
        elif finding.format in self._spaces.input.registry.formats and (finding.at is not None or finding.member):
            self.show(Target(finding.format, finding.at, member=finding.member), start, size)
        elif start is not None:
            self.go_to(start, size, finding.member)
        else:
            self.problem.emit(f"this finding is about no bytes in particular: {finding.message}")

    def select(self, item: Item) -> None:
        """Select an item, and light its bytes."""
        self._jobs.drop("locate")
        self._set_item(item)
        if item.at is not None:
            self._selection.jump(item.space, item.at, item.size)

    def reveal(self, route: Route) -> None:
        if outline := self.outline:
            self._jobs.run("locate", partial(outline.at_route, route), self.select)

    def follow_cursor(self) -> None:
        """Select the node under the cursor, if this tree has one there."""
        if outline := self.outline:
            locate = partial(outline.at_address, self._selection.cursor, self._selection.space)
            self._jobs.run("locate", locate, self._found_at_cursor, failed=self.problem.emit)

    def back(self) -> None:
        self._return(self.past, self.future)

    def forward(self) -> None:
        self._return(self.future, self.past)

    def refresh(self) -> None:
        """Decode again, after the bytes or the spec have changed, and keep the place."""
        if self._underway:
            self._travel(*self._underway)
        elif self.outline:
            restore = partial(self._restore, self._here())
            self._jobs.run("tree", restore, self._refreshed, failed=self.problem.emit, label="Decoding")

    def _travel(self, reach: Callable[[], _Arrival], record: Callable[[], None]) -> None:
        def arrive(arrival: _Arrival) -> None:
            self._underway = None
            record()
            self._take(arrival)
            if spot := arrival.spot or _spot_of(arrival.item):
                self._selection.jump(*spot)
            self.moved.emit()

        def fail(message: str) -> None:
            # With no tree yet, a spec that is then mended must still come up.
            self._underway = None if self.outline else self._underway
            self.problem.emit(message)

        self._underway = reach, record
        self._jobs.run("tree", reach, arrive, failed=fail, label="Decoding")

    def _cancelled(self, channel: str) -> None:
        if channel == "tree":
            self._underway = None

    def _return(self, source: deque[_Stop], other: deque[_Stop]) -> None:
        def record() -> None:
            source.pop()
            other.append(self._here())

        if source:
            self._travel(partial(self._restore, source[-1]), record)

    def _remember(self) -> None:
        if self.outline or self._selection.cursor != self._spaces.main.map.address_at(0):
            self.past.append(self._here())
        self.future.clear()

    def _here(self) -> _Stop:
        outline, selection = self.outline, self._selection
        expanded = [item.key for item in outline.root.open_items()] if outline else []
        spot = Spot(selection.space, selection.start, selection.size)
        return _Stop(outline.target if outline else None, self.item.key if self.item else None, expanded, spot)

    def _refreshed(self, arrival: _Arrival) -> None:
        before = _spot_of(self.item)
        self._take(arrival)
        selection, after = self._selection, _spot_of(arrival.item)
        if after and before == (selection.space, selection.start, selection.size) and after != before:
            stays = after.start <= selection.cursor < after.start + after.size
            (selection.widen if stays else selection.jump)(*after)

    def _take(self, arrival: _Arrival) -> None:
        self._jobs.drop("locate")
        self.problem.emit("")
        if arrival.outline is not self.outline:
            self.outline, self.item = arrival.outline, None
            self._set_damage(walks.Damage())
            self.tree_changed.emit()
            self._jobs.drop("damage")
            if outline := self.outline:
                self._jobs.run("damage", partial(walks.damage, outline), self._set_damage, label="Checking the tree")
        self._set_item(arrival.item)

    def _set_item(self, item: Item | None) -> None:
        self.item = item
        self.item_changed.emit()

    def _set_damage(self, damage: walks.Damage) -> None:
        self.damage = damage
        self.damage_changed.emit()

    def _found_at_cursor(self, item: Item | None) -> None:
        self._set_item(item)
        if self._selection.size == 1 and item and item.node.kind not in ("array", "gap") and (spot := _spot_of(item)):
            self._selection.widen(*spot)

    # The rest runs in jobs, and changes nothing that is shown.

    def _decode(self, target: Target) -> Outline:
        input, space = self._spaces.of(target.member)
        format, implied = self.resolve(input, target.format)
        target = replace(target, options=implied | dict(target.options))
        return Outline(target, format, input, space, input.decode(format, target.at, **target.options))

    def _reach(self, target: Target, start: int | None, size: int | None) -> _Arrival:
        outline = self._decode(target)
        item = outline.at_path(outline.root.node.focus or "")
        _open_up(outline, item)
        if start is None or outline.space.memory.region_at(start) is None:
            return _Arrival(outline, item, None if _spot_of(item) else Spot(outline.space, target.at or 0))
        return _arrival_at(outline, outline.at_address(start, outline.space) or item, outline.space, start, size)

    def _identify(self, outline: Outline | None, space: Space, address: int, size: int | None) -> _Arrival:
        if space.memory.region_at(address) is None:
            raise space.memory.fault(address)
        item = outline.at_address(address, space) if outline else None
        # Raw bytes inside the shown tree, such as a block's contents, may be an instance of their own.
        if space.input and (item is None or item.size > _ROWS_OPENED):
            places = [place for place in space.input.whatis(address) if place.kind == "instance"]
            known = [place for place in places if place.format in space.input.registry.formats]
            if known and (item is None or known[-1].size < item.size):
                return self._reach(
                    Target(known[-1].format, known[-1].at, known[-1].options, space.member), address, size
                )
        return _arrival_at(outline, item, space, address, size)

    def _damaged_node(self, outline: Outline, route: Route, start: int | None, size: int) -> _Arrival:
        item = outline.at_route(route)
        exists = start is not None and item.space.memory.region_at(start)
        return _Arrival(outline, item, Spot(item.space, start or 0, size) if exists else None)

    def _restore(self, stop: _Stop) -> _Arrival:
        if stop.target is None:
            return _Arrival(None, None, stop.spot)
        outline = self._decode(stop.target)
        for item in (outline.root, *map(outline.at_key, stop.expanded)):
            item.expanded = bool(outline.load(item))
        selected = None if stop.selected is None else outline.at_key(stop.selected)
        return _Arrival(outline, selected, stop.spot if stop.spot.space.input else None)


def link_of(item: Item) -> Link | None:
    """Where an item leads: its link or, for a pointer with none, the bytes that it points to."""
    node = item.node
    if item.span:
        return None
    is_pointer = node.kind == "address" and isinstance(node.value, int) and node.value
    return node.link or (Link(node.value) if is_pointer and isinstance(node.value, int) else None)


def _spot_of(item: Item | None) -> Spot | None:
    return None if item is None or item.at is None else Spot(item.space, item.at, item.size)


def _arrival_at(outline: Outline | None, item: Item | None, space: Space, start: int, size: int | None) -> _Arrival:
    whole_item = size is None and item is not None and item.at == start
    return _Arrival(outline, item, None if whole_item else Spot(space, start, size or 1))


def _open_up(outline: Outline, item: Item) -> None:
    """Expand an item, and below it as much as fits in a few rows."""
    item.expanded = bool(outline.load(item))
    queue = deque(outline.load(item))
    room = _ROWS_OPENED - len(queue)
    while queue and room > 0:
        child = queue.popleft()
        if not child.span and 0 < len(outline.below(child.node)) <= room:
            child.expanded = True
            queue.extend(outline.load(child))
            room -= len(outline.load(child))
