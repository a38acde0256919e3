"""What to show first of an input that has been opened. Working it out may compile a spec, so a job does it."""

from __future__ import annotations

from typing import NamedTuple

from formatkit import Format, Input
from formatkit_gui.state.recognition import Fit, fit_of, is_plain
from formatkit_gui.state.request import Target, is_spec
from formatkit_gui.state.session import Session
from formatkit_gui.state.survey import Listing


class Asked(NamedTuple):
    """The tree that a request names, its listing, and whether it can be decoded with no row picked."""

    target: Target
    listing: Listing | None
    decodes: bool


def first_view(session: Session) -> Asked | Fit:
    request, input = session.request, session.input
    if request.format is None:
        return fit_of(input) if request.at is None or is_plain(input) else Fit()
    format, implied = session.navigator.locator.resolve(input, request.format)
    target = Target(
        request.format if is_spec(request.format) else format.name, request.at, {**implied, **request.options}
    )
    listed = request.scan and _can_list(input, format, request.at)
    is_one_of_many = listed and request.at is None and bool(input.source.process or input.source.archive)
    return Asked(target, Listing(format, target.options) if listed else None, not is_one_of_many)


def _can_list(input: Input, format: Format, at: int | None) -> bool:
    """A format that does not apply by itself may still list raw bytes, if all of them were meant."""
    with input.surviving(format):
        return bool(format.columns) and (at is None or format.applies(input))
    return False
