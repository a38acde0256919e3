"""OpenJ9's pools of equal-sized elements, their puddles and their slots."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Finding, Format, Node, Option, Options, Place, hookimpl

if TYPE_CHECKING:
    from formatkit import Input, Table

_POOL = Column("pool", "address", "the J9Pool")
_OWNER = Column("owner", help="the field that points at the pool, where one is known")
_CALLSITE = Column("callsite", help="where the pool was made")
_SHAPE_OPTIONS = (
    Option("elements", "integer", "slots of a puddle, holes included; for one that is read without its pool"),
    Option("element_size", "integer", "bytes from one slot to the next"),
    Option("holes", "boolean", "whether every 16th slot is a hole", default=False),
)


class _PoolFormat(Format):
    def applies(self, input: Input) -> bool:
        from formatkit.plugins.j9.pool.presence import holds_pools

        return holds_pools(input)


class Pools(_PoolFormat):
    name = "j9.pool"
    summary = "OpenJ9's pools, each with its owner and how full it is"
    columns = (
        AT,
        Column("address", "address", "the J9Pool", detail=True),
        Column("used_count", "integer", "elements in use, by the pool's own count", quantity=True),
        Column("capacity", "integer", "elements that its puddles have room for"),
        Column("element_size", "integer", "bytes from one slot to the next"),
        Column("elements_per_puddle", "integer", "slots of a puddle, holes included", detail=True),
        Column("uses_holes", "boolean", "whether every 16th slot is kept to find the puddle", detail=True),
        Column("puddles", "integer", "how many it has"),
        Column("bytes", "integer", "the memory that its puddles take", quantity=True, detail=True),
        _OWNER,
        _CALLSITE,
    )
    identity = ("callsite", "owner")

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.j9.pool.pool_tree import decode

        return decode(input, at)

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.j9.pool.listing import list_pools

        return list_pools(input, self.columns)

    def check(self, input: Input) -> Iterable[Finding]:
        from formatkit.plugins.j9.pool.checks import check_pools

        return check_pools(input)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        if not self.applies(input):
            return ()
        from formatkit.plugins.j9.pool.placing import places

        return places(input, address)


class Puddles(_PoolFormat):
    name = "j9.puddle"
    summary = "the puddles of OpenJ9's pools, with the bitmap of their slots"
    options = _SHAPE_OPTIONS
    columns = (
        AT,
        Column("address", "address", "the J9PoolPuddle", detail=True),
        _POOL,
        Column("used", "integer", "slots in use, by the puddle's own count", quantity=True),
        Column("capacity", "integer", "slots that can be used", quantity=True),
        Column("first_element", "address", "slot 0"),
        _OWNER,
        _CALLSITE,
    )
    identity = ("address",)

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.j9.pool.puddle_tree import decode

        return decode(input, at, options)

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.j9.pool.listing import list_puddles

        return list_puddles(input, self.columns, options)

    def check(self, input: Input) -> Iterable[Finding]:
        from formatkit.plugins.j9.pool.checks import check_puddles

        return check_puddles(input)


class Slots(Puddles):
    name = "j9.pool-slot"
    summary = "the elements that are in use in OpenJ9's pools"
    columns = (
        AT,
        Column("address", "address", "the element", detail=True),
        _POOL,
        Column("puddle", "address", "the J9PoolPuddle"),
        Column("index", "integer", "the slot's number in its puddle"),
        Column("size", "integer", "the pool's element size", quantity=True),
        _OWNER,
        _CALLSITE,
    )

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.j9.pool.listing import list_slots

        return list_slots(input, self.columns, options)

    def check(self, input: Input) -> Iterable[Finding]:
        return ()  # A slot is one bit of its puddle, and is checked with that.


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    for format in (Pools(), Puddles(), Slots()):
        register(format)
