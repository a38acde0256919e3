"""An instance slot by slot. Each slot's node is its bit in the class's description."""

from __future__ import annotations

from collections import defaultdict

from formatkit import Grid, LazyNodes, Node, bit_node
from formatkit.jvm.j9.object_model import ObjectLayout, PlacedField
from formatkit.jvm.j9.ram import RamClass, RamReader
from formatkit.plugins.j9.ramclass.stored import Description

# Of a slot's roles, the picture shows the last.
_ROLES = ("padding", "reference", "leaf", "data", "lockword", "finalize link", "self-referencing", "backfill gap")
_DATA = "data"


class Slots:
    """The roles come from what the J9Class stores, and the names from the calculated `layout`, if there is one."""

    def __init__(
        self,
        reader: RamReader,
        ram: RamClass,
        references: Description,
        leaves: Description | None,
        layout: ObjectLayout | None,
    ) -> None:
        self._memory = reader.memory
        self._width = reader.vm.reference_size
        self._references = references
        self._has_layout = layout is not None
        self._fields: defaultdict[int, list[PlacedField]] = defaultdict(list)
        for field in layout.fields if layout else ():
            for offset in range(field.offset, field.offset + field.size, self._width):
                self._fields[self._slot(offset)].append(field)
        offsets = {
            "lockword": [ram.lock_offset],
            "finalize link": [ram.finalize_link_offset],
            "self-referencing": [ram.self_referencing_1 or 0, ram.self_referencing_2 or 0],
            "backfill gap": [ram.backfill_offset],
        }
        marked = {"reference": references.marked(), "leaf": leaves.marked() if leaves else []}
        self._roles: defaultdict[int, list[str]] = defaultdict(list)
        for role, slots in (marked | {role: list(map(self._slot, some)) for role, some in offsets.items()}).items():
            for slot in slots:
                self._roles[slot].append(role)

    def node(self) -> Node:
        count, size = self._references.slots, self._references.size(self._memory.word_size)
        cells = bytearray([_ROLES.index("padding" if self._has_layout else _DATA)]) * count
        for slot in self._fields.keys() | self._roles.keys():
            if 0 <= slot < count:
                cells[slot] = _ROLES.index(self._roles_of(slot)[-1])
        children = LazyNodes(count, self._slot_node, ordered=False, damaged=())
        grid = Grid(_ROLES, bytes(cells)) if count else None
        return Node("slots", kind="array", at=self._references.at, size=size, children=children, grid=grid)

    def _slot(self, offset: int) -> int:
        return offset // self._width - 1

    def _roles_of(self, slot: int) -> list[str]:
        roles = self._roles.get(slot, [])
        # With references of 8 bytes, the gap shares its slot with a field.
        if roles == ["backfill gap"] and slot in self._fields:
            return [_DATA, *roles]
        return roles or ["padding" if self._has_layout and slot not in self._fields else _DATA]

    def _slot_node(self, slot: int) -> Node:
        size, value = self._memory.word_size, self._references.bits >> slot & 1
        word, bit = self._references.bit(slot, size)
        stored = word < self._references.at + self._references.size(size)
        node = bit_node(f"[{slot}]", value, self._memory, word, size, bit) if stored else Node(f"[{slot}]", value)
        roles = self._roles_of(slot)
        named = (field for field in self._fields.get(slot, ()) if not field.hidden or _DATA in roles)
        names = ", ".join(f"{field.name} {field.signature}" for field in named)
        node.text = f"offset {(slot + 1) * self._width}, {', '.join(roles)}" + (f": {names}" if names else "")
        return node
