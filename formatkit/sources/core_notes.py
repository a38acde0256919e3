"""What the notes of a Linux core say of its process."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from formatkit import architectures
from formatkit.model.source import MappedFile, Process, Thread
from formatkit.sources.elf import Header, Note
from formatkit.sources.linux import DELETED, STOP_SIGNALS
from formatkit.sources.signals import Signal

OWNER = b"CORE"
NT_PRSTATUS, NT_PRPSINFO, NT_AUXV = 1, 3, 6
NT_SIGINFO, NT_FILE = 0x53494749, 0x46494C45
CUT = "…"
"""Ends a command line that filled the room in its note."""

_ARGUMENTS_SIZE = 80
# pid, ppid, pgrp and sid, then the program's name, stand before the arguments at the end of prpsinfo.
# Its start differs, since some architectures have 16-bit user ids.
_PID_FROM_END = 16 + 16 + _ARGUMENTS_SIZE


def read_process(header: Header, notes: Iterable[Note]) -> Process:
    process = Process()
    readers = {
        NT_PRSTATUS: _read_thread,
        NT_PRPSINFO: _read_identity,
        NT_AUXV: _read_auxv,
        NT_SIGINFO: _read_signal,
        NT_FILE: _read_files,
    }
    for note in notes:
        if note.owner == OWNER and note.type in readers:
            readers[note.type](process, header, note.data)
    # qemu-user writes its threads in the order in which they started.
    process.threads.sort(key=lambda thread: not thread.signal)
    if process.threads and process.threads[0].signal not in STOP_SIGNALS:
        process.signal = process.threads[0].signal or None
    return process


def parse_auxv(header: Header, data: bytes) -> dict[int, int]:
    words = _words(header, data)
    return dict(zip(words[::2], words[1::2], strict=False))


def _words(header: Header, data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"{header.order}{len(data) // header.word_size}{header.word}", data)


def _read_thread(process: Process, header: Header, data: bytes) -> None:
    word = header.word_size
    registers_at = 32 + 10 * word
    if len(data) < registers_at:
        return
    (signal,) = struct.unpack_from(header.order + "H", data, 12)
    (thread_id,) = struct.unpack_from(header.order + "I", data, 16 + 2 * word)
    registers = _words(header, data[registers_at:-word])
    architecture = architectures.of_elf(header.machine, word, header.endian)
    names = architecture.registers if architecture else ()
    named = dict(zip(names, registers, strict=False))
    pc = sp = None
    if architecture and architecture.pc in named and architecture.sp in named:
        pc = named[architecture.pc] & architecture.address_mask
        sp = named[architecture.sp] & architecture.address_mask
    process.threads.append(Thread(thread_id, signal, pc, sp, registers, names))


def _read_identity(process: Process, header: Header, data: bytes) -> None:
    if len(data) >= _PID_FROM_END + 12:
        (process.pid,) = struct.unpack_from(header.order + "I", data, len(data) - _PID_FROM_END)
        stored = data[-_ARGUMENTS_SIZE:].split(b"\0")[0]
        is_cut = len(stored) >= _ARGUMENTS_SIZE - 1
        process.command_line = stored.decode(errors="backslashreplace").strip() + (CUT if is_cut else "")


def _read_auxv(process: Process, header: Header, data: bytes) -> None:
    process.auxv = parse_auxv(header, data)


def _read_signal(process: Process, header: Header, data: bytes) -> None:
    address_at = 16 if header.word_size == 8 else 12
    if len(process.threads) <= 1 and len(data) >= address_at + header.word_size:
        signal, _, code = struct.unpack_from(header.order + "iii", data)
        process.signal_code = code
        process.fault_address = Signal(signal, code, _words(header, data[address_at:])[0]).fault_address


def _read_files(process: Process, header: Header, data: bytes) -> None:
    word = header.word_size
    if len(data) < 2 * word:
        return
    count, page_size = _words(header, data[: 2 * word])
    paths_at = (2 + 3 * count) * word
    places = _words(header, data[2 * word : paths_at])
    paths = data[paths_at:].decode(errors="surrogateescape").split("\0")[:-1]
    entries = zip(places[1::3], places[::3], places[2::3], paths, strict=False)
    # In the order of their ends, one wrong entry costs only itself, however many others it covers.
    for end, start, pages, path in sorted(entries):
        offset = pages * page_size
        if (process.files[-1].end if process.files else 1) <= start < end and offset < (1 << 64):
            process.files.append(MappedFile(start, end, offset, path.removesuffix(DELETED)))


def files_are_sound(header: Header, notes: Iterable[Note], process: Process) -> bool:
    """Whether the list of files gave as many as it states, and no more paths than that."""
    for note in notes:
        if (note.owner, note.type) == (OWNER, NT_FILE) and len(note.data) >= header.word_size:
            (count,) = _words(header, note.data[: header.word_size])
            paths = note.data[(2 + 3 * count) * header.word_size :]
            return count == len(process.files) == paths.rstrip(b"\0").count(0) + bool(paths)
    return True
