"""Names the field at an address, for lists of many addresses. Only those that are on show are looked up."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import QObject, Signal

from formatkit import FormatkitError
from formatkit_gui.jobs import Jobs
from formatkit_gui.state.navigator import Navigator
from formatkit_gui.state.outline import Outline
from formatkit_gui.state.recognition import places_at
from formatkit_gui.state.spaces import Space
from formatkit_gui.state.watches import UNLOGGED
from formatkit_gui.timers import delayed

_MOST_WAITING = 100

_Spot = tuple[Space, int]


class Owners(QObject):
    found = Signal()

    def __init__(self, navigator: Navigator, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self._navigator = navigator
        self._jobs = jobs
        self._known: dict[_Spot, str] = {}
        self._waiting: dict[_Spot, None] = {}
        self._start = delayed(0, self._look_up, self)
        navigator.tree_changed.connect(self._forget_the_unknown)

    def of(self, space: Space, address: int) -> str:
        """Such as "flags.kind in parcel number 2"; "…" until `found` tells that it is known."""
        if (spot := (space, address)) not in self._known and spot not in self._waiting:
            self._waiting[spot] = None
            self._start.start()
        return self._known.get(spot, "…")

    def _forget_the_unknown(self) -> None:
        """A tree from the user's own spec may know what no format does."""
        self._known = {spot: text for spot, text in self._known.items() if text}
        self.found.emit()

    def _look_up(self) -> None:
        self._waiting = dict.fromkeys(list(self._waiting)[-_MOST_WAITING:])
        self._jobs.stream("owners", partial(_names, self._navigator.outline, list(self._waiting)), self._take)

    def _take(self, named: tuple[_Spot, str]) -> None:
        spot, self._known[named[0]] = named
        self._waiting.pop(spot, None)
        self.found.emit()


def _names(outline: Outline | None, spots: list[_Spot]) -> Iterator[tuple[_Spot, str]]:
    for space, address in spots:
        try:
            with space.memory.decoding(UNLOGGED):
                name = _name(outline, space, address)
        except FormatkitError:
            name = ""
        yield (space, address), name


def _name(outline: Outline | None, space: Space, address: int) -> str:
    places = places_at(outline, space, address)
    instance = next((place.text for place in reversed(places) if place.kind == "instance"), "")
    field = next((place.text.split()[1] for place in places if place.kind == "field"), "")
    if not field and outline and (item := outline.at_address(address, space)):
        field = item.path
    return " in ".join(filter(None, (field, instance)))
