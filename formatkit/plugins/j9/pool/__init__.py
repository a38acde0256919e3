"""OpenJ9's pools of equal-sized elements, their puddles and their slots."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from formatkit import AT, Column, Finding, Format, Input, Option, Place, hookimpl, lazy
from formatkit.jvm import j9
from formatkit.plugins.j9 import may_be_memory

_places: Callable[..., Iterable[Place]] = lazy.function(f"{__name__}.decoder:places")
_POOL = Column("pool", "address", "the J9Pool")
_OWNER = Column("owner", help="the field that points at the pool, where one is known")
_CALLSITE = Column("callsite", help="where the pool was made")
_SHAPE_OPTIONS = (
    Option("elements", "integer", "slots of a puddle, holes included; for one that is read without its pool"),
    Option("element_size", "integer", "bytes from one slot to the next"),
    Option("holes", "boolean", "whether every 16th slot is a hole", default=False),
)


class _PoolFormat(Format):
    reads_user_data = False

    def applies(self, input: Input) -> bool:
        return may_be_memory(input) and j9.holds_pools(input)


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

    decode = lazy.function(f"{__name__}.decoder:pool_tree")
    list = lazy.function(f"{__name__}.decoder:pool_table")
    check = lazy.function(f"{__name__}.checks:check_pools")

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        return _places(input, address) if self.applies(input) else ()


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

    decode = lazy.function(f"{__name__}.decoder:puddle_tree")
    list = lazy.function(f"{__name__}.decoder:puddle_table")
    check = lazy.function(f"{__name__}.checks:check_puddles")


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

    list = lazy.function(f"{__name__}.decoder:slot_table")

    def check(self, input: Input) -> Iterable[Finding]:
        return ()  # A slot is one bit of its puddle, and is checked with that.


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    for format in (Pools(), Puddles(), Slots()):
        register(format)
