"""One object of OpenJ9's Java heap."""

from __future__ import annotations

from collections.abc import Callable

from formatkit import Format, Input, UsageError, hookimpl, lazy
from formatkit.plugins.j9 import OpenJ9Format


class HeapObjects(OpenJ9Format):
    name = "j9.object"
    summary = "one Java object or array, with its fields named and its references as links"
    reads_user_data = True

    tree = lazy.function(f"{__name__}.decoder:tree")
    places = lazy.function(f"{__name__}.decoder:places")

    def applies(self, input: Input) -> bool:
        return False  # It finds no objects by itself.

    def address(self, at: int | None) -> int:
        if at is None:
            raise UsageError("give the object's address with --at; the tree of a j9.ramclass has its classObject")
        return at


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(HeapObjects())
