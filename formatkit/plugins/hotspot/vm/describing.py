"""What `info` says of a HotSpot VM."""

from __future__ import annotations

import math
import shlex
from collections.abc import Callable
from typing import Any

from formatkit import BadDataError, Crash, Description, Input, Lack, Process
from formatkit.jvm.hotspot.crash import ending, noted_crash, recorded_crash
from formatkit.jvm.hotspot.damage import Unreadable
from formatkit.jvm.hotspot.library import LIBRARY_NAME
from formatkit.jvm.hotspot.vm import Vm, find_vm, version_findings
from formatkit.plugins.hotspot.vm.hs_err import read_report

_NAME = "HotSpot"
_MOST_ARGUMENTS = 100_000
_LONGEST_ARGUMENT = 4 << 20
_COLLECTORS = {
    "UseG1GC": "G1",
    "UseZGC": "ZGC",
    "UseShenandoahGC": "Shenandoah",
    "UseEpsilonGC": "Epsilon",
    "UseConcMarkSweepGC": "CMS",
    "UseParallelGC": "Parallel",
    "UseParNewGC": "ParNew",
}


def describe(input: Input) -> Description | None:
    vm, process = find_vm(input), input.source.process
    if vm is None or process is None:
        return None
    if isinstance(vm, Lack):
        already_said = any(LIBRARY_NAME in lack.what for lack in input.source.missing)
        description = Description(_NAME, missing=[] if already_said else [vm])
    else:
        description = Description(_NAME, vm.version, warnings=[found.message for found in version_findings(vm.jdk)])
        for key, read in _DETAILS.items():
            try:
                description.details[key] = read(vm)
            except Unreadable as error:
                description.warnings.append(f"the VM's {key.replace('_', ' ')} can't be read: {error}")
    description.crash = _crash(input, vm if isinstance(vm, Vm) else None, process, description)
    return description


def _crash(input: Input, vm: Vm | None, process: Process, description: Description) -> Crash | None:
    if input.settings.hs_err:
        reported, pid = read_report(input.settings.hs_err)
        if process.pid not in (None, pid):
            description.warnings.append(f"{reported.origin} is of process {pid}, and this dump of {process.pid}")
        return reported
    if crash := (vm and recorded_crash(vm, process, input.source.arch)) or noted_crash(vm, process):
        return crash
    if signal := ending(vm, process):
        description.details["ended_by"] = signal
    return None


def _command_line(vm: Vm) -> str:
    """From the VM's own copy, since a core's notes keep only 80 characters."""
    layouts, memory = vm.layouts, vm.memory
    array, count = layouts.static("Arguments", "_jvm_args_array"), layouts.static("Arguments", "_num_jvm_args")
    if not 0 <= count <= _MOST_ARGUMENTS:
        raise BadDataError(f"it claims {count:,} arguments")
    arguments = [vm.string(memory.word(array + index * memory.word_size), _LONGEST_ARGUMENT) for index in range(count)]
    command = layouts.static("Arguments", "_java_command")
    return f"{shlex.join(['java', *arguments])} {vm.string(command, _LONGEST_ARGUMENT) if command else ''}".strip()


def _collector(vm: Vm) -> str:
    """JDK 8 sets no flag when it falls back on the serial collector."""
    return next((name for flag, name in _COLLECTORS.items() if vm.flags.get(flag)), "Serial")


def _flags(vm: Vm) -> dict[str, Any]:
    changed = vm.flags.changed().items()
    # JSON has no number for what damage can make of a double.
    return {name: str(v) if isinstance(v, float) and not math.isfinite(v) else v for name, v in changed}


_DETAILS: dict[str, Callable[[Vm], Any]] = {"command_line": _command_line, "collector": _collector, "flags": _flags}
