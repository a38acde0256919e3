"""Which format a whole file is taken to be of, and what is said of one that has none."""

from __future__ import annotations

from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from formatkit import Format, Glance, Input, Place, UsageError
from formatkit_gui.jobs import Jobs
from formatkit_gui.state.outline import Outline
from formatkit_gui.state.spaces import Space

_CHANNEL = "glance"


class Fit(NamedTuple):
    """The `formats` that fit a file, of which the first is taken. `faults` are of broken ones that came before."""

    formats: tuple[Format, ...] = ()
    faults: tuple[str, ...] = ()


class Recognition(QObject):
    """A file `is_unknown` if it is plain and no format takes it. Its `glance` is None until that has been taken."""

    changed = Signal()

    def __init__(self, input: Input, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self._input = input
        self._jobs = jobs
        self.fit = Fit()
        self.is_unknown = False
        self.glance: Glance | None = None
        self.is_glancing = False
        self.was_cancelled = False
        jobs.cancelled.connect(self._cancelled)

    def take(self, fit: Fit) -> None:
        self.fit, self.is_unknown = fit, is_plain(self._input) and not fit.formats
        self.look_inside()

    def look_inside(self) -> None:
        """Search an unknown file for signatures."""
        self.is_glancing, self.was_cancelled = self.is_unknown, False
        self._jobs.drop(_CHANNEL)
        if self.is_unknown:
            self._jobs.run(_CHANNEL, self._input.glance, self._take_glance, label="Looking for signatures")
        self.changed.emit()

    def _take_glance(self, glance: Glance | None) -> None:
        self.glance, self.is_glancing = glance, False
        self.changed.emit()

    def _cancelled(self, channel: str) -> None:
        if channel == _CHANNEL:
            self.was_cancelled = True
            self._take_glance(None)


def is_plain(input: Input) -> bool:
    """Whether it is just a run of bytes: no dump, no archive, and not empty."""
    return not (input.source.process or input.source.archive) and input.memory.has(input.start)


def fit_of(input: Input) -> Fit:
    """It may compile specs, so it is for a job."""
    candidates, faults = input.candidates(), list[str]()
    for position, format in enumerate(candidates):
        try:
            format.prepare()
        except UsageError as error:
            faults.append(f"the spec {format.name} fits this file, but is broken: {error}")
        else:
            return Fit(tuple(candidates[position:]), tuple(faults))
    return Fit((), tuple(faults))


def is_only_a_tree(input: Input) -> bool:
    """Whether it is the file of a bare spec, so that a check or `whatis` would only read the tree on show again."""
    format = None if input.source.process else input.probe()
    return format is not None and format.gives_way and not format.columns and input.formats() == [format]


def places_at(outline: Outline | None, space: Space, address: int) -> list[Place]:
    """As `Input.whatis`. For the file of a bare spec it asks the tree on show, whose arrays are counted already."""
    if space.input is None:
        return []
    if not is_only_a_tree(space.input):
        return space.input.whatis(address)
    if outline is None or (item := outline.at_address(address, space)) is None or item.at is None:
        return []
    format, root = outline.format, outline.root
    whole = Place(outline.target.format, root.at or 0, root.size, format.summary or format.name, outline.target.options)
    text = " = ".join(filter(None, (f"field {item.path}", item.value)))
    field = Place(whole.format, item.at, item.size, text, kind="field")
    return [whole, field] if item.path else [whole]
