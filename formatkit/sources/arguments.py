"""A program's whole command line, from where the kernel put it (fs/binfmt_elf.c, create_elf_tables).

At the top of the first stack lie argc, argv, envp and the auxiliary vector, and above those their strings.
"""

from __future__ import annotations

from contextlib import suppress
from itertools import dropwhile, islice

from formatkit.errors import BadDataError, FaultError
from formatkit.memory.space import Memory
from formatkit.model.source import Process
from formatkit.sources.core_notes import CUT

_AT_RANDOM = 25
_LARGEST_TABLES = 1 << 20
_LONGEST_ARGUMENT = 128 << 10


def whole_command_line(memory: Memory, process: Process) -> str | None:
    """In place of the one that the notes cut, if the stack has one that starts the same."""
    cut = process.command_line
    if not cut or not cut.endswith(CUT) or not (above := process.auxv.get(_AT_RANDOM)):
        return cut
    with suppress(BadDataError, FaultError):
        arguments = (memory.c_string(pointer, _LONGEST_ARGUMENT) for pointer in _argv(memory, process, above))
        whole = b" ".join(arguments).decode(errors="backslashreplace")
        # The cut may have split a character.
        if whole.startswith(cut.removesuffix(CUT).partition("\\x")[0]):
            return whole
    return cut


def _argv(memory: Memory, process: Process, above: int) -> list[int]:
    word = memory.word_size
    first_entry = b"".join(number.to_bytes(word, memory.endian) for number in next(iter(process.auxv.items())))
    start = max(0, above - above % word - _LARGEST_TABLES)
    tables = memory.peek(start, above - start).data
    # The null that ends envp stands before the auxiliary vector.
    if (position := tables.rfind(bytes(word) + first_entry)) < 0:
        return []
    below = (int.from_bytes(tables[at : at + word], memory.endian) for at in range(position - word, -1, -word))
    # Going down: the environment's pointers, the null that ends argv, its pointers, and their number.
    arguments = islice(dropwhile(bool, below), 1, None)
    pointers: list[int] = []
    for value in arguments:
        if value == len(pointers):
            return pointers[::-1]
        pointers.append(value)
    return []
