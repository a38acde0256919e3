"""What-if edits of what relocations refer to."""

from __future__ import annotations

from formatkit import Input, UsageError
from formatkit.jvm.hotspot.nmethods import nmethod_at
from formatkit.plugins.hotspot.reloc.reading import records_of
from formatkit.plugins.hotspot.reloc.referents import table_cells


def set_oop(input: Input, code: range, target: int) -> bool:
    memory, nmethod = input.memory, nmethod_at(input, code.start)
    if nmethod is None:
        raise UsageError(f"no nmethod holds {code.start:#x}")
    if nmethod.problem:
        raise nmethod.problem
    records = records_of(input, nmethod, {})
    rows, cells = table_cells(records, "oops", "oop")
    for address, cell in zip(records.addresses[rows].tolist(), cells.tolist(), strict=True):
        if address in code:
            if memory.word(cell) == target:
                return False
            memory.set(cell, 8 * memory.word_size, target)
            return True
    return False
