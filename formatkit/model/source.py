"""What opening an input gives, and how a plugin opens new kinds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from formatkit import lazy
from formatkit.frozen import frozen
from formatkit.limits import Limits
from formatkit.memory.backing import FileBacking
from formatkit.memory.space import Memory
from formatkit.memory.watch import Endian
from formatkit.progress import Progress, no_progress

if TYPE_CHECKING:
    from formatkit import architectures
else:
    architectures = lazy.module("formatkit.architectures")


@frozen
class Settings:
    """What the user said about an input. `base`, `endian` and `word_size` describe raw bytes."""

    base: int | None = None
    endian: Endian | None = None
    word_size: int | None = None
    raw: bool = False
    sysroots: tuple[Path, ...] = ()
    hs_err: Path | None = None
    limits: Limits = field(default_factory=Limits)
    member: str | None = None
    classpath: tuple[Path, ...] = ()
    jdk: Path | None = None


@frozen
class Lack:
    """Something that a dump lacks, and how to supply it."""

    what: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.what}; {self.remedy}" if self.remedy else self.what


@frozen
class Crash:
    """The signal that ended a process, by name. `where` places `pc`; `origin` says who recorded it.

    `cause` is what the signal's code and the stack pointer add, such as "stack overflow".
    """

    signal: str
    pc: int | None = None
    fault_address: int | None = None
    where: str | None = None
    origin: str | None = None
    cause: str | None = None

    def __str__(self) -> str:
        parts = [
            self.signal + ("" if self.pc is None else f" at pc {self.pc:#x}"),
            "" if self.fault_address is None else f"fault address {self.fault_address:#x}",
            f"from {self.origin}" if self.origin else "",
        ]
        return ", ".join(filter(None, parts))


@frozen
class MappedFile:
    """The addresses [start, end) showed the file at `path` from `offset` on."""

    start: int
    end: int
    offset: int
    path: str


@frozen
class Thread:
    """A thread as the dump recorded it. `pc` and `sp` are None on an unknown architecture."""

    id: int
    signal: int
    pc: int | None
    sp: int | None
    registers: tuple[int, ...] = ()
    register_names: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def named_registers(self) -> dict[str, int]:
        """The registers by name, such as "rip" or "x29"; none on an unknown architecture."""
        return dict(zip(self.register_names, self.registers, strict=False))


@dataclass
class Process:
    """What the operating system recorded of a process. The thread that took the signal comes first.

    `signal_code` is that signal's si_code. A `command_line` that the dump holds only in part ends in "…".
    """

    pid: int | None = None
    command_line: str | None = None
    signal: int | None = None
    fault_address: int | None = None
    threads: list[Thread] = field(default_factory=list)
    files: list[MappedFile] = field(default_factory=list)
    auxv: Mapping[int, int] = field(default_factory=dict)
    live: bool = False
    signal_code: int | None = field(default=None, compare=False)

    def file_at(self, address: int) -> tuple[MappedFile, int] | None:
        """The mapping of a file that holds an address, and the distance from where that file was loaded."""
        file = next((file for file in self.files if file.start <= address < file.end), None)
        if file is None:
            return None
        starts = [other.start for other in self.files if other.path == file.path and not other.offset]
        return file, address - max((start for start in starts if start <= address), default=file.start - file.offset)


class Archive(ABC):
    """The files of a folder, jar or other archive."""

    @abstractmethod
    def names(self) -> Sequence[str]:
        """Every file's name, with "/" between folders."""

    @abstractmethod
    def read(self, name: str) -> bytes:
        """One file's bytes. Raises a FormatkitError if it is absent or damaged."""


@dataclass
class Source:
    """An opened input.

    `container` is its kind, such as "raw" or "elf-core", and `packing` what it came wrapped in,
    outermost first. `path` is the file or folder that the user named, and `file` holds its bytes once
    unpacked. `process` is set for a dump or a live process, and `archive` for a collection of files.
    `identified` says what an input is that formatkit can only show as bytes, with the next step.
    `details` are facts for `info`. `warnings` say what may make an answer wrong, and grow as memory is
    read. `crash` is one that the container itself reports. `name` stands in messages for a location that
    reads badly. `resources` closes what it holds open.
    """

    container: str
    memory: Memory
    path: Path | None = None
    arch: str | None = None
    process: Process | None = None
    archive: Archive | None = None
    packing: list[str] = field(default_factory=list)
    missing: list[Lack] = field(default_factory=list)
    identified: str | None = None
    resources: ExitStack = field(default_factory=ExitStack)
    file: FileBacking | None = None
    name: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    crash: Crash | None = None

    @property
    def architecture(self) -> architectures.Architecture | None:
        """What is known of the processor that `arch` names."""
        return architectures.ARCHITECTURES.get(self.arch or "")


@frozen
class Opening:
    """An input that is being opened. `open_file` opens another file in the same way, such as an unpacked one.

    `layers` counts the wrappings that were taken off so far.
    """

    settings: Settings
    open_file: Callable[[Path, Opening], Source]
    progress: Progress = no_progress
    layers: int = 0


class SourceType:
    """One kind of input. Each is asked in turn, and a file that none takes is raw bytes."""

    name: str

    def open_location(self, location: str, opening: Opening) -> Source | None:
        """Open something that is no regular file, such as "pid:12" or a folder, if it is of this kind."""
        return None

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        """Open a file if it is of this kind. `head` is its first 4,096 bytes."""
        return None
