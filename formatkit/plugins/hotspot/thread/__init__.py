"""HotSpot's threads, their frames and their locks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit import (
    AT,
    Column,
    Describer,
    Format,
    Input,
    MasterDetail,
    Option,
    Options,
    Summary,
    Verb,
    hookimpl,
    lazy,
)
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot import CLASS_FIELDS, CODE_FIELDS, METHOD_COLUMNS, METHOD_KEYS, HotSpotFormat, is_snapshot

if TYPE_CHECKING:
    import argparse

    from formatkit import Description, Table

_FRAME = "hotspot.frame"
_VIEWS = f"{__name__}.views"
_THREAD_FIELDS = (
    "JavaThread._threadObj", "JavaThread._anchor", "JavaThread._stack_base", "JavaThread._stack_size",
    "JavaThread._thread_state", "JavaThread._osthread", "JavaThread._current_pending_monitor", "OSThread._thread_id",
    "ThreadsSMRSupport._java_thread_list|Threads._thread_list", "AbstractInterpreter._code", "PcDesc._pc_offset",
    "StubRoutines._call_stub_return_address", "CodeBlob._frame_size",
)  # fmt: skip


class _OfThreads(HotSpotFormat):
    reads_user_data = True
    reads_registers = True
    requires = (*CLASS_FIELDS, *CODE_FIELDS, *_THREAD_FIELDS)

    ranges = lazy.function(f"{__name__}.keeping:ranges")

    def unavailable(self, input: Input) -> str | None:
        if lack := super().unavailable(input):
            return lack
        vm = self.find(input)
        if vm and is_snapshot(input) and not hotspot.has_threads(vm):
            return "this snapshot has no threads or stacks, which are user data"
        return None


class Threads(_OfThreads):
    name = "hotspot.thread"
    summary = "a thread, Java's or the VM's own, and what it waits for"
    columns = (
        AT,
        Column("address", "address", "its JavaThread or Thread, which jstack calls its tid", detail=True),
        Column("name", help="null where it has none"),
        Column("tid", "integer", "the system's id for it, which jstack calls its nid"),
        Column("id", "integer", "Thread.getId()", detail=True),
        Column("kind", help="java, vm, or native for one that crashed outside the VM's knowledge", detail=True),
        Column("daemon", "boolean", "null for the VM's own"),
        Column("state", help="a Thread.State; null for the VM's own"),
        Column("vm_state", help="_thread_in_native and so on", detail=True),
        Column("crashed", "boolean", "whether it is the one that crashed"),
        Column("waits_for", "address", "the object that it is locking, waiting on or parked on"),
        Column("waits_for_class", help="that object's class", detail=True),
        Column("blocked_by", help="the name of the thread that owns that"),
        Column("deadlocked", "boolean", "whether it is in a cycle of such waits"),
    )
    identity = ("name",)
    views = (
        Summary("Why it died", lazy.function(f"{_VIEWS}:crash")),
        Summary("Deadlocks", lazy.function(f"{_VIEWS}:deadlocks")),
        MasterDetail(
            "Threads",
            lazy.function(f"{_VIEWS}:threads"),
            lazy.function(f"{_VIEWS}:stack"),
            name,
            _FRAME,
            "each thread with its stack",
        ),
    )

    tree = lazy.function(f"{__name__}.trees:thread_tree")
    table = lazy.function(f"{__name__}.tables:thread_table")
    check = lazy.function(f"{__name__}.tables:check")
    places = lazy.function(f"{__name__}.trees:places")


class Frames(_OfThreads):
    name = _FRAME
    summary = "a frame of a thread's stack, with its locals and monitors"
    options = (Option("mixed", "boolean", "list the frames of C functions too", default=True),)
    columns = (
        AT,
        Column("thread", help="its thread's name"),
        Column("tid", "integer", "the system's id for that", detail=True),
        Column("depth", "integer", "0 for the innermost"),
        Column("kind", help="interpreted, compiled, inlined, native_method, stub or c"),
        Column("pc", "address", "where it stands, or returns to", detail=True),
        Column("sp", "address", "its stack pointer", detail=True),
        *METHOD_COLUMNS,
        Column("bci", "integer", "the bytecode index", detail=True),
        Column("line", "integer", "in the source file"),
        Column("compile_id", "integer", "of its nmethod", detail=True),
        Column("osr", "boolean", "whether that was entered in the middle of a loop", detail=True),
        Column("deoptimised", "boolean", "whether it will go on in the interpreter", detail=True),
        Column("exact", "boolean", "false where compiled code was stopped between two of its records", detail=True),
        Column("virtual", "boolean", "whether it is of a mounted virtual thread", detail=True),
        Column("symbol", help="a C function's library and symbol, or a stub's name"),
        Column("found_by", help="how a C frame was found, such as .eh_frame or frame pointer", detail=True),
    )
    identity = ("thread", "depth", *METHOD_KEYS)
    cost = "heavy"

    tree = lazy.function(f"{__name__}.trees:frame_tree")
    batches = lazy.function(f"{__name__}.tables:frame_batches")
    check = lazy.function(f"{__name__}.tables:check_frames")

    def list(self, input: Input, options: Options) -> Table:
        return input.listing(self, options=options).table()


class ThreadDump(Verb):
    name = "threads"
    summary = "Show every thread's stack and locks as jstack -l does, and the deadlocks."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--mixed", action="store_true", help="add the frames of C functions")
        parser.add_argument("--locals", action="store_true", help="add each frame's values")
        parser.add_argument("--quick", action="store_true", help="do not search the heap for the locks that are held")
        parser.add_argument("--json", action="store_true", help="a line of JSON for each thread, with its frames")

    run = lazy.function(f"{__name__}.thread_dump:run")


class DyingThread(Describer):
    """Adds to `info` what only stacks and the C heap can tell."""

    reads_user_data = True

    def describe(self, input: Input) -> Description | None:
        return None

    elaborate = lazy.function(f"{__name__}.describing:elaborate")


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Threads())
    register(Frames())


@hookimpl
def register_verbs(register: Callable[[Verb], None]) -> None:
    register(ThreadDump())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(DyingThread())
