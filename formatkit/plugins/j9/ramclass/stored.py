"""What a J9Class says of its instances."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from formatkit import BadDataError
from formatkit.jvm.j9.ram import RamClass, RamReader
from formatkit.jvm.j9.reading import behind

REFERENCES = "instanceDescription"
LEAVES = "instanceLeafDescription"


class Description(NamedTuple):
    """Description bits for `slots` slots. Bit 0 is bit `shift` of the word at `at`: 1 in a tagged word, else 0."""

    bits: int
    slots: int
    at: int
    shift: int

    def bit(self, slot: int, word_size: int) -> tuple[int, int]:
        """The address of the word with a slot's bit, and that bit."""
        index, bit = divmod(slot + self.shift, 8 * word_size)
        return self.at + index * word_size, 1 << bit

    def size(self, word_size: int) -> int:
        """The bytes of the words that hold the bits."""
        return word_size if self.shift else -(-self.slots // (8 * word_size)) * word_size

    def marked(self) -> list[int]:
        """The slots whose bit is set."""
        data = np.frombuffer(self.bits.to_bytes(self.bits.bit_length() // 8 + 1, "little"), np.uint8)
        slots: list[int] = np.unpackbits(data, bitorder="little")[: self.slots].nonzero()[0].tolist()
        return slots


def read_description(reader: RamReader, ram: RamClass, field: str) -> Description | None:
    """The bits behind REFERENCES or LEAVES; None in a build that keeps no leaf bits."""
    if (word := ram.description if field == REFERENCES else ram.leaf_description) is None:
        return None
    memory, at = reader.memory, reader.field_address(ram, field)
    reader.vm.limits.require("count", ram.size, "the instance size", reader.field_address(ram, "totalInstanceSize"))
    slots, width = ram.size // reader.vm.reference_size, 8 * memory.word_size
    # Builds with value types leave a class without references tagged and empty, however large it is.
    if word == 1 or (word & 1 and slots < width):
        return Description(word >> 1, slots, at, 1)
    if word & 1 or slots < width:
        form = "is tagged, but has no room for" if word & 1 else "is not tagged, though it has room for"
        raise BadDataError(f"it {form} the class's {slots:,} slots", at, memory.word_size)
    with behind(at, memory.word_size):
        words = memory.array(word, -(-slots // width), "word").astype(f"<u{memory.word_size}")
    return Description(int.from_bytes(words.tobytes(), "little"), slots, word, 0)


def stored_numbers(reader: RamReader, ram: RamClass) -> dict[str, int]:
    """The size and offsets that this build stores, by the names of their fields."""
    numbers = {
        "totalInstanceSize": ram.size,
        "lockOffset": ram.lock_offset,
        "backfillOffset": ram.backfill_offset,
        "finalizeLinkOffset": ram.finalize_link_offset,
        "selfReferencingField1": ram.self_referencing_1,
        "selfReferencingField2": ram.self_referencing_2,
    }
    return {name: reader.signed(word) for name, word in numbers.items() if word is not None}
