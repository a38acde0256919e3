"""What any VM offers: typed objects from its own type database, and bounded walks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import wraps
from typing import TYPE_CHECKING, Any, Self, TypeVar

from formatkit.engine.input import Input
from formatkit.errors import BadDataError
from formatkit.jvm.damage import Damage, Unreadable
from formatkit.limits import Limits
from formatkit.model.layout import Layouts
from formatkit.model.objects import Object, Objects

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

T = TypeVar("T")
AnyVm = TypeVar("AnyVm", bound="BaseVm")


class BaseVm:
    """A VM in an input. `layouts` is its type database. `damage` collects for the walks that are given no collector."""

    def __init__(self, input: Input, layouts: Layouts) -> None:
        self.input = input
        self.memory = input.memory
        self.limits = input.limits
        self.layouts = layouts
        self.damage = Damage()
        self._makers: dict[object, Callable[[Input], Any]] = {}

    def object(self, type: str, address: int = 0) -> Object:
        """The structure, pointer or integer at an address. Static fields need no address."""
        return Object(self.layouts, address, type)

    def objects(self, type: str, addresses: ArrayLike) -> Objects:
        """The bulk form of `object`."""
        return Objects(self.layouts, addresses, type)

    def cached(self, make: Callable[[Self], T], keeps_reading: bool = False) -> T:
        """`make(self)`, kept as `Input.cached` keeps things."""
        if make not in self._makers:
            self._makers.setdefault(make, lambda _: make(self))
        result: T = self.input.cached(self._makers[make], keeps_reading)
        return result

    def walk(
        self,
        head: Object,
        link: str,
        damage: Damage | None = None,
        *,
        what: str = "",
        ring: bool = False,
        seen: set[int] | None = None,
        require: Callable[[int], None] | None = None,
        listed: bool = False,
    ) -> Iterator[Object]:
        """The structures of the list that starts at the pointer `head`, and runs through their field `link`.

        A cycle, or a link that leads nowhere, ends it with a finding on that link. `require` raises for
        an address that holds no such structure. `listed` says that the structures are a listing's rows, so
        that a finding is `at` the one with the link. `ring` and `seen` are as for `linked_list`.
        """
        struct = head.type.target or head.type.type_name
        type, field = self.layouts.type(struct), self.layouts.field(struct, link)
        cell, previous, following = head.address, None, 0
        try:
            # Each link is read before its structure is given out, so that a wrong one is never taken for it.
            for address in linked_list(head.value(), lambda _: following, self.limits, ring=ring, seen=seen):  # noqa: B023
                if require:
                    require(address)
                following = self.layouts.value_at(address + field.offset, field, struct)
                yield Object(self.layouts, address, type)
                cell, previous = address + field.offset, address if listed else None
        except Unreadable as error:
            what = what or f"the list of {struct} breaks off"
            (damage or self.damage).pointer(error, what, previous, range(cell, cell + field.size))


def cached(walk: Callable[[AnyVm], T]) -> Callable[[AnyVm], T]:
    """Has a function of a VM run once until memory changes."""

    @wraps(walk)
    def once(vm: AnyVm) -> T:
        return vm.cached(walk)

    return once


def linked_list(
    first: int,
    following: Callable[[int], int],
    limits: Limits,
    what: str = "the list",
    ring: bool = False,
    seen: set[int] | None = None,
) -> Iterator[int]:
    """The addresses in a list that ends at null or, for a `ring`, back at the first. BadDataError for a cycle.

    Lists that can have no member in common may share a set of those that were `seen`.
    """
    seen = set() if seen is None else seen
    previous, address = None, first
    while address:
        if address in seen:
            raise BadDataError(f"{what} has a cycle: it comes back to {address:#x}", previous)
        yield address
        seen.add(address)
        limits.require("count", len(seen), f"the length of {what}", address)
        previous, address = address, following(address)
        if ring and address == first:
            return
        if ring and not address:
            raise BadDataError(f"{what} ends in a null link, though it is a ring", previous)


def signed(number: int, bits: int) -> int:
    """The low bits of a number, read in two's complement."""
    sign = 1 << (bits - 1)
    return (number + sign) % (1 << bits) - sign
