"""What `info` says of the thread that ended a VM: its name, its top frames and its last words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from formatkit import Crash, Description, Input, lazy, native, plural, signal_name
from formatkit.jvm import Damage, hotspot
from formatkit.plugins.hotspot.thread import Threads

if TYPE_CHECKING:
    from formatkit.plugins.hotspot.thread import tables, wording
else:
    tables = lazy.module("formatkit.plugins.hotspot.thread.tables")
    wording = lazy.module("formatkit.plugins.hotspot.thread.wording")

_C_FRAMES_SHOWN, _JAVA_FRAMES_SHOWN = 12, 8
_FRAMES_SEARCHED = 1000


def elaborate(input: Input, description: Description) -> None:
    vm, process = hotspot.find(input), input.source.process
    if vm is None or process is None or Threads().unavailable(input):
        return
    if words := hotspot.last_words(vm) or native.last_words(input):
        description.details["last_words"] = words
        description.details.pop("ended_by", None)
        if description.crash is None:
            description.crash = Crash(signal_name(process.signal) if process.signal else "SIGABRT")
        elif description.crash.pc is None and not input.settings.hs_err:
            description.crash = replace(description.crash, where="the VM reported a fatal error")
    # Most dumps are of a VM that lived on, and those need not load what walks threads.
    has_died = description.crash or process.signal or hotspot.reporting_thread(vm)
    if thread := has_died and hotspot.dying_thread(vm):
        kind = {"java": thread.vm_state, "vm": "the VM's own", "native": "unknown to the VM"}[thread.kind]
        description.details["thread"] = f"{thread.title.removeprefix('thread ')} ({kind})"
        description.details["stack"] = list(_top_frames(vm, thread))
        description.commands.append(("decode", Threads.name, "--at", hex(tables.thread_at(thread))))
    description.commands.append(("threads", "--mixed") if thread else ("threads",))


def _top_frames(vm: hotspot.Vm, thread: hotspot.JvmThread) -> Iterator[str]:
    """A long run of C frames is cut, so that the Java frames behind it show."""
    damage, words = Damage(), wording.wording(vm)
    java_count = c_count = 0
    for frame in islice(hotspot.walk_stack(vm, thread, damage, mixed=True), _FRAMES_SEARCHED):
        if not frame.method:
            if java_count and frame.activation and frame.activation.code.kind == "entry":
                break
            c_count += 1
            if c_count <= _C_FRAMES_SHOWN:
                yield words.frame(frame)
            continue
        if c_count > _C_FRAMES_SHOWN:
            yield f"… {plural(c_count - _C_FRAMES_SHOWN, 'more C frame')}"
        if java_count == _JAVA_FRAMES_SHOWN:
            yield "…"
            return
        java_count, c_count = java_count + 1, 0
        yield f"{words.java_frame(frame)} [{words.traits(frame)}]"
    if c_count > _C_FRAMES_SHOWN:
        yield "…"
    yield from (f"({finding.message})" for finding in damage.findings)
