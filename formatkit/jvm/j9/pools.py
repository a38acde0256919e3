"""Pools and their puddles (OMR's include_core/j9pool.h and util/pool/pool.c), and where they are found.

Their layout is the same in every release, so they need no blob.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntFlag
from typing import TYPE_CHECKING, NamedTuple

from formatkit import lazy
from formatkit.engine.input import Input
from formatkit.errors import BadDataError, UnavailableError
from formatkit.jvm.damage import Damage, Found, behind
from formatkit.jvm.j9.primitives import SRP_SIZE, align
from formatkit.jvm.j9.tags import sound_header, tag_size
from formatkit.jvm.j9.vm import Vm, find, why_unreadable
from formatkit.jvm.vm import linked_list
from formatkit.lazy import numpy as np
from formatkit.model.finding import Finding
from formatkit.model.layout import Field, FieldKind, Layouts, RecordReader, Struct
from formatkit.model.objects import Object

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from formatkit.jvm.j9 import tag_scan
else:
    tag_scan = lazy.module("formatkit.jvm.j9.tag_scan")

HOLE_FREQUENCY = 16

_WORD = 0
# J9Pool, J9PoolPuddleList and J9PoolPuddle, under the names that their trees show.
_STRUCTS: dict[str, tuple[tuple[str, int, FieldKind], ...]] = {
    "pool": (
        ("element_size", _WORD, "unsigned"),
        ("elements_per_puddle", _WORD, "unsigned"),
        ("puddle_alloc_size", _WORD, "unsigned"),
        ("puddle_list", _WORD, "relative"),
        ("mem_alloc", _WORD, "pointer"),
        ("mem_free", _WORD, "pointer"),
        ("pool_creator_callsite", _WORD, "pointer"),
        ("user_data", _WORD, "pointer"),
        ("alignment", 2, "unsigned"),
        ("flags", 2, "unsigned"),
        ("memory_category", 4, "unsigned"),
    ),
    "list": (("num_elements", _WORD, "unsigned"), ("next_puddle", _WORD, "relative")),
    "puddle": (
        ("used_elements", _WORD, "unsigned"),
        ("first_element_address", SRP_SIZE, "relative"),
        ("first_free_slot", SRP_SIZE, "relative"),
        ("prev_puddle", _WORD, "relative"),
        ("next_puddle", _WORD, "relative"),
        ("prev_available_puddle", _WORD, "relative"),
        ("next_available_puddle", _WORD, "relative"),
        ("user_data", _WORD, "unsigned"),
        ("flags", _WORD, "unsigned"),
    ),
}
_BITS_A_WORD = 32
_LARGEST_PUDDLE = 1 << 31
# Structures that hold pools for whoever points at them.
_HOLDERS = ("J9HashTable", "J9MemorySegmentList")
_NEARBY = 256 << 10


class PoolFlag(IntFlag):
    """The flags of a J9Pool."""

    NEVER_FREE_PUDDLES = 0x2
    KEEP_SORTED = 0x4
    NO_ZERO = 0x8
    ROUND_TO_PAGE_SIZE = 0x10
    USES_HOLES = 0x20


class Shape(NamedTuple):
    """What a pool knows of all its puddles. `elements` counts holes. Sizes are None where they are not known."""

    elements: int
    element_size: int | None
    holes: bool
    puddle_size: int | None = None

    @property
    def capacity(self) -> int:
        """The slots of a puddle that can be handed out."""
        return self.elements - (align(self.elements, HOLE_FREQUENCY) // HOLE_FREQUENCY if self.holes else 0)


class Puddle(NamedTuple):
    """One puddle. `bitmap` is its words in big-endian order, which puts its bits in the order of the slots."""

    address: int
    shape: Shape
    used: int
    first_element: int
    first_free: int
    previous: int
    next: int
    bitmap_at: int
    bitmap: bytes

    @property
    def end(self) -> int:
        return self.address + self.shape.puddle_size if self.shape.puddle_size else self.bitmap_at + len(self.bitmap)

    @property
    def misplaced(self) -> bool:
        """Whether firstElementAddress leads outside the room for slots, as far as that is known."""
        if not self.shape.puddle_size:
            return bool(self.shape.element_size) and self.first_element < self.end
        return not self.bitmap_at + len(self.bitmap) <= self.first_element < self.end

    def free_bits(self) -> NDArray[np.bool_]:
        return np.unpackbits(np.frombuffer(self.bitmap, np.uint8), count=self.shape.elements).view(np.bool_)

    def used_slots(self) -> list[int]:
        return [slot for slot in np.flatnonzero(~self.free_bits()).tolist() if not self.is_hole(slot)]

    def is_hole(self, slot: int) -> bool:
        return self.shape.holes and slot % HOLE_FREQUENCY == 0

    def element(self, slot: int) -> int | None:
        size = self.shape.element_size
        return self.first_element + slot * size if size and not self.misplaced else None

    def slot_at(self, address: int) -> int | None:
        """The slot whose element holds an address."""
        if not self.shape.element_size or self.misplaced:
            return None
        slot = (address - self.first_element) // self.shape.element_size
        return slot if 0 <= slot < self.shape.elements else None

    def bit(self, slot: int) -> tuple[int, int]:
        """The address of the 32-bit word with a slot's bit, and that bit, as PUDDLE_SLOT_FREE finds it."""
        word, place = divmod(slot, _BITS_A_WORD)
        return self.bitmap_at + 4 * word, 1 << (_BITS_A_WORD - 1 - place)


@dataclass
class Pool:
    """A pool, as far as it could be read. It is `whole` if that took in all its puddles."""

    address: int
    shape: Shape
    site: int
    puddle_list: int
    owner: str | None = None
    count: int | None = None
    puddles: list[Puddle] = field(default_factory=list)
    whole: bool = False

    def elements(self) -> list[int]:
        """The addresses of the used elements."""
        found = (puddle.element(slot) for puddle in self.puddles for slot in puddle.used_slots())
        return [address for address in found if address is not None]


def all_used_slots(puddles: Sequence[Puddle]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each used slot of many puddles, its puddle's position among them and its number."""
    shapes = [(8 * len(puddle.bitmap), puddle.shape.elements, puddle.shape.holes) for puddle in puddles]
    bits, elements, holes = np.array(shapes, np.intp).reshape(-1, 3).T
    ends = np.cumsum(bits)
    clear = np.flatnonzero(np.unpackbits(~np.frombuffer(b"".join(puddle.bitmap for puddle in puddles), np.uint8)))
    owners = np.searchsorted(ends, clear, side="right")
    slots = clear - (ends - bits)[owners]
    used = (slots < elements[owners]) & ((holes[owners] == 0) | (slots % HOLE_FREQUENCY != 0))
    return owners[used], slots[used]


def pool_layouts(input: Input) -> Layouts:
    """The structures "pool", "list" and "puddle"."""
    return input.cached(_pool_layouts)


def _pool_layouts(input: Input) -> Layouts:
    structs = {}
    for name, members in _STRUCTS.items():
        fields, offset = {}, 0
        for member, size, kind in members:
            fields[member] = Field(member, offset, size or input.memory.word_size, kind)
            offset += fields[member].size
        structs[name] = Struct(name, offset, fields)
    return Layouts(input.memory, structs)


def _readers(input: Input) -> dict[str, RecordReader]:
    return {
        name: RecordReader(input.memory, each.fields.values()) for name, each in pool_layouts(input).structs.items()
    }


def read_pool(input: Input, address: int, damage: Damage) -> Pool:
    """Raises only if the J9Pool itself can't be read."""
    header = input.cached(_readers)["pool"](address)
    size, elements, puddle_size = header["element_size"], header["elements_per_puddle"], header["puddle_alloc_size"]
    shape = Shape(elements, size, bool(header["flags"] & PoolFlag.USES_HOLES), puddle_size)
    pool = Pool(address, shape, header["pool_creator_callsite"], header["puddle_list"])
    with damage.reading("the pool's puddles", address):
        if size < SRP_SIZE or not 0 < elements * size < puddle_size < _LARGEST_PUDDLE:
            problem = f"{elements:,} elements of {size:,} bytes make no puddle of {puddle_size:,} bytes"
            raise BadDataError(problem, address, pool_layouts(input).offset("pool", "puddle_list"))
        _read_puddles(input, pool)
    return pool


def read_puddle(input: Input, address: int, shape: Shape) -> Puddle:
    """A puddle's header and bitmap."""
    input.limits.require("count", shape.elements, "the number of a puddle's slots", address)
    header = input.cached(_readers)["puddle"](address)
    bitmap_at = address + pool_layouts(input).struct("puddle").size
    bitmap = array("I", input.memory.read(bitmap_at, align(shape.elements, _BITS_A_WORD) // 8))
    if input.memory.endian == "little":
        bitmap.byteswap()
    return Puddle(
        address=address,
        shape=shape,
        used=header["used_elements"],
        first_element=header["first_element_address"],
        first_free=header["first_free_slot"],
        previous=header["prev_puddle"],
        next=header["next_puddle"],
        bitmap_at=bitmap_at,
        bitmap=bitmap.tobytes(),
    )


def _read_puddles(input: Input, pool: Pool) -> None:
    layouts, word = pool_layouts(input), input.memory.word_size
    with behind(pool.address + layouts.offset("pool", "puddle_list"), word):
        head = input.cached(_readers)["list"](pool.puddle_list)
    pool.count = head["num_elements"]
    previous, link = 0, pool.puddle_list + layouts.offset("list", "next_puddle")
    for address in linked_list(head["next_puddle"], lambda _: pool.puddles[-1].next, input.limits):
        with behind(link, word):
            puddle = read_puddle(input, address, pool.shape)
        if not _is_puddle(puddle, previous):
            raise BadDataError(f"the list leads to {address:#x}, which is no puddle", link, word)
        pool.puddles.append(puddle)
        previous, link = address, address + layouts.offset("puddle", "next_puddle")
    pool.whole = True


def _is_puddle(puddle: Puddle, previous: int) -> bool:
    """Tells a puddle with a wrong field from whatever a wrong link leads to."""
    doubts = (
        puddle.misplaced,
        puddle.previous != previous,
        puddle.used > puddle.shape.elements or not (puddle.used or puddle.first_free),
    )
    return sum(doubts) < 2


def class_loaders(vm: Vm, damage: Damage | None = None) -> Iterator[Object]:
    """Each J9ClassLoader, as the elements of the VM's pool of them."""
    damage = damage or vm.damage
    with damage.reading("the class loaders"):
        if loaders := vm.optional("classLoaderBlocks"):
            for address in read_pool(vm.input, loaders, damage).elements():
                yield vm.object("J9ClassLoader", address)


def all_pools(input: Input) -> Found[Pool]:
    """Every pool, in address order. It takes a scan of all memory."""
    return input.cached(_all_pools)


def pools_at(input: Input, address: int) -> list[tuple[Pool, Puddle | None]]:
    """Each pool whose J9Pool holds an address, and each that has a puddle there, with that puddle."""
    known = input.cached(_known_pools, keeps_reading=True)
    found = []
    for at, part in sorted((at, part) for _, _, at, part in input.indexed(_pool_parts, address)):
        if pool := known.get(at) or next(_read_pools(input, [at], Damage()), None):
            known[at] = pool
            found.append((pool, pool.puddles[part - 1] if part else None))
    return found


def puddle_at(input: Input, address: int) -> tuple[Pool, Puddle] | None:
    """The puddle that holds an address. Memory is scanned only if its pool has no owner and is not nearby."""
    for pool in _likely_pools(input, address):
        for puddle in pool.puddles:
            if puddle.address <= address < puddle.end:
                return pool, puddle
    return next(((pool, puddle) for pool, puddle in pools_at(input, address) if puddle), None)


def pool_owner(input: Input, pool: int) -> str | None:
    """The way to the field that points at a pool, where one is known."""
    return input.cached(_Owners).names.get(pool)


def _all_pools(input: Input) -> Found[Pool]:
    owners = input.cached(_Owners)
    damage = Damage(owners.damage.findings)
    addresses = sorted({*owners.names, *_tagged(input, tag_scan.all_blocks(input))})
    pools = list(_read_pools(input, addresses, damage))
    input.cached(_known_pools, keeps_reading=True).update((pool.address, pool) for pool in pools)
    return Found(pools, damage.findings)


def _known_pools(input: Input) -> dict[int, Pool]:
    """Those that were read, by address."""
    return {}


def _pool_parts(input: Input) -> list[list[int]]:
    """The start and size of each J9Pool and puddle, its pool, and its number there. The J9Pool's own is 0."""
    pool_size = pool_layouts(input).struct("pool").size
    parts = [(pool, *part) for pool in all_pools(input).items for part in enumerate((None, *pool.puddles))]
    return [
        [puddle.address if puddle else pool.address for pool, _, puddle in parts],
        [puddle.end - puddle.address if puddle else pool_size for _, _, puddle in parts],
        [pool.address for pool, _, _ in parts],
        [number for _, number, _ in parts],
    ]


def _likely_pools(input: Input, near: int) -> Iterator[Pool]:
    yield from _read_pools(input, list(input.cached(_Owners).names), Damage())
    nearby = tag_scan.find_blocks(input.memory, max(0, near - _NEARBY), near + _NEARBY)
    yield from _read_pools(input, _tagged(input, nearby), Damage())


def _read_pools(input: Input, addresses: list[int], damage: Damage) -> Iterator[Pool]:
    for address in addresses:
        owner = pool_owner(input, address)
        if pool := damage.attempt(
            f"the pool of {owner or 'a tagged block'}", address, read_pool, input, address, damage
        ):
            pool.owner = owner
            yield pool


def _tagged(input: Input, blocks: tag_scan.Blocks) -> list[int]:
    """A pool is allocated under the call site that it keeps for its puddles. A freed one still looks sound."""
    memory, layouts, tags = input.memory, pool_layouts(input), blocks.tags
    fitting = np.flatnonzero((tags.size == layouts.struct("pool").size) & ~tags.flag & (tags.site != 0))
    addresses = tags.address[fitting] + np.uint64(tag_size(memory))
    cells = addresses + np.uint64(layouts.offset("pool", "pool_creator_callsite"))
    sites, present = memory.gather(cells, "word", peek=True)
    found: list[int] = addresses[present & (sites == tags.site[fitting])].tolist()
    return found


class _Owners:
    """`names` has, for each pool that a known field points at, the way to that field."""

    def __init__(self, input: Input) -> None:
        self.names: dict[int, str] = {}
        self.damage = Damage()
        if vm := find(input):
            for root, name in list(self._roots(vm)):
                self._add_pools(vm, root, name)
        elif problem := why_unreadable(input):
            message = f"{problem}; so pools are found only by their tags, and classes not at all"
            self.damage.add(Finding("warning", message))

    def _roots(self, vm: Vm) -> Iterator[tuple[Object, str]]:
        yield vm.java_vm, "J9JavaVM"
        # Damage to the loaders' pool is reported when that pool is read.
        for loader in class_loaders(vm, Damage()):
            yield loader, f"J9ClassLoader({loader.address:#x})"
        # Without them, the threads' pools are still found by their tags.
        with suppress(UnavailableError), self.damage.reading("the threads"):
            if not vm.optional("mainThread"):
                return
            main = vm.java_vm.mainThread.cast("J9VMThread*")
            struct = next((name for name in ("J9Thread", "J9AbstractThread") if vm.layouts.find(name, "library")), None)
            library = main.osThread.cast(f"{struct}*").library if struct and main.osThread else None
            if library and "J9ThreadLibrary" in vm.layouts.structs:
                yield vm.object("J9ThreadLibrary", library.value()), "J9ThreadLibrary"
            for thread in vm.threads(self.damage):
                yield thread, f"J9VMThread({thread.address:#x})"

    def _add_pools(self, vm: Vm, owner: Object, name: str) -> None:
        fields = vm.layouts.struct(owner.type.type_name).fields
        wanted = ("J9Pool",) if owner.type.target in _HOLDERS else ("J9Pool", *_HOLDERS)
        with self.damage.reading(name):
            for member in fields.values():
                if member.kind != "pointer" or member.target not in wanted or not owner[member.name]:
                    continue
                target, way = owner[member.name][0], f"{name}.{member.name}"
                if member.target in _HOLDERS:
                    self._add_pools(vm, target, way)
                    continue
                _, is_freed = sound_header(vm.memory, target.address - tag_size(vm.memory)) or (None, False)
                if is_freed:
                    self.damage.add(Finding("warning", f"{way} points at {target.address:#x}, a pool that was freed"))
                else:
                    self.names.setdefault(target.address, way)
