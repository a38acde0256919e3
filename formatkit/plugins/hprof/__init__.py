"""Java heap dumps and profiles in the HPROF format."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Describer, Format, Input, hookimpl, lazy
from formatkit.plugins import file_starts_with

if TYPE_CHECKING:
    from formatkit import Description

MAGIC = b"JAVA PROFILE 1.0"

_DECODER = f"{__name__}.decoder"
_describe: Callable[[Input], Description] = lazy.function(f"{_DECODER}:describe")


def is_hprof(input: Input) -> bool:
    return file_starts_with(input, MAGIC)


class Records(Format):
    name = "hprof"
    summary = "a record of a Java heap dump or profile"
    magic = MAGIC
    columns = (
        AT,
        Column("tag", help="such as utf8, load_class or heap_dump_segment"),
        Column("time", "integer", "microseconds since the file's timestamp", detail=True),
        Column("size", "integer", "the bytes of its body, as it states them", quantity=True),
        Column("text", help="a string's text, or the name of a class, method or thread"),
    )
    reads_user_data = True
    gives_way = True

    decode = lazy.function(f"{_DECODER}:decode")
    batches = lazy.function(f"{_DECODER}:records")
    whatis = lazy.function(f"{_DECODER}:record_places")

    def probe(self, input: Input) -> bool:
        return is_hprof(input)


class Objects(Format):
    name = "hprof.object"
    summary = "an object in a Java heap dump"
    columns = (
        AT,
        Column("address", "address", "its id, for which HotSpot gives its address"),
        Column("size", "integer", "the bytes of its fields or elements in the dump, with no header", quantity=True),
        Column("length", "integer", "an array's elements"),
        Column("class", help="such as java/lang/String or [B"),
    )
    identity = ("address", "class")
    cost = "heavy"
    reads_user_data = True

    decode = lazy.function(f"{_DECODER}:decode_object")
    batches = lazy.function(f"{_DECODER}:objects")
    whatis = lazy.function(f"{_DECODER}:object_places")

    def applies(self, input: Input) -> bool:
        return is_hprof(input)


class DumpFacts(Describer):
    # It reads nothing of a process, and only those have snapshots.
    reads_user_data = False

    def describe(self, input: Input) -> Description | None:
        return _describe(input) if is_hprof(input) else None


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Records())
    register(Objects())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(DumpFacts())
