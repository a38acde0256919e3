"""HotSpot's performance counters, from a VM or from an hsperfdata file."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Describer, Format, Input, hookimpl, lazy
from formatkit.jvm import hotspot

if TYPE_CHECKING:
    from formatkit import Description

MAGIC = bytes.fromhex("cafec0c0")

_DECODER = f"{__name__}.decoder"
_describe_file: Callable[[Input], Description] = lazy.function(f"{_DECODER}:describe_file")


def has_magic(input: Input, at: int) -> bool:
    return input.memory.has(at, len(MAGIC)) and input.memory.peek(at, len(MAGIC)).data == MAGIC


def is_counters_file(input: Input) -> bool:
    return input.source.process is None and has_magic(input, input.start)


class PerfData(Format):
    name = "hotspot.perfdata"
    summary = "a performance counter, as jstat reads them, in a VM or an hsperfdata file"
    columns = (
        AT,
        Column("name", help="the counter, such as sun.gc.collector.0.time"),
        Column("units", help="none, bytes, ticks, events, string or hertz"),
        Column("variability", help="constant, monotonic or variable"),
        Column("meaning", help="ticks as seconds, and bytes in a larger unit"),
        Column("value", "mixed", "a number as it is stored, text, or a list of numbers"),
        Column("supported", "boolean", "whether the counter is a supported interface", detail=True),
    )
    identity = ("name",)
    # The command line and some system properties are counters.
    reads_user_data = True
    gives_way = True

    decode = lazy.function(f"{_DECODER}:decode")
    list = lazy.function(f"{_DECODER}:table")
    whatis = lazy.function(f"{_DECODER}:places")
    needs = lazy.function(f"{_DECODER}:ranges")

    def probe(self, input: Input) -> bool:
        return is_counters_file(input)

    def applies(self, input: Input) -> bool:
        return is_counters_file(input) or hotspot.find(input) is not None

    def unavailable(self, input: Input) -> str | None:
        vm = hotspot.find(input)
        return hotspot.why_no_counters(vm) if vm else None


class CountersFile(Describer):
    # It reads nothing of a process, and only those have snapshots.
    reads_user_data = False

    def describe(self, input: Input) -> Description | None:
        return _describe_file(input) if is_counters_file(input) else None


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(PerfData())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(CountersFile())
