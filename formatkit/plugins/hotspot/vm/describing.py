"""What `info` says of a HotSpot VM."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from formatkit import Description, Input, Process, signal_name
from formatkit.jvm import Unreadable, hotspot

_NAME = "HotSpot"


def describe(input: Input) -> Description | None:
    vm, lack, process = hotspot.find(input), hotspot.why_unreadable(input), input.source.process
    if vm and process:
        description = _describe_vm(vm)
    elif lack and process:
        already_said = any("libjvm.so" in other.what for other in input.source.missing)
        description = Description(_NAME, missing=[] if already_said else [lack])
    else:
        return None
    _add_crash(input, process, description)
    return description


def secrets(input: Input) -> Iterable[range]:
    vm = hotspot.find(input)
    return hotspot.private_arguments(vm) if vm else ()


def _describe_vm(vm: hotspot.Vm) -> Description:
    description = Description(_NAME, vm.version, warnings=list(filter(None, [hotspot.version_warning(vm.jdk)])))
    details: dict[str, Callable[[], Any]] = {
        "command_line": lambda: hotspot.command_line(vm),
        "vm_options": lambda: None if "command_line" in description.details else hotspot.vm_options(vm),
        "collector": lambda: vm.flags.collector(),
        "flags": lambda: {name: _json_value(value) for name, value in vm.flags.changed().items()},
    }
    for key, read in details.items():
        try:
            if (value := read()) is not None:
                description.details[key] = value
        except Unreadable as error:
            description.warnings.append(f"the VM's {key.replace('_', ' ')} can't be read: {error}")
    return description


def _json_value(value: object) -> object:
    """JSON has no number for what damage can make of a double."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _add_crash(input: Input, process: Process, description: Description) -> None:
    if input.settings.hs_err:
        description.crash, pid = hotspot.read_hs_err(input.settings.hs_err, input.source)
        if process.pid not in (None, pid):
            description.warnings.append(
                f"{description.crash.origin} is of process {pid}, and this dump of {process.pid}"
            )
        return
    description.crash = hotspot.find_crash(input)
    if description.crash is None and process.signal:
        record = "with no fault on record" if description.version else "perhaps after a crash; --hs-err FILE would tell"
        description.details["ended_by"] = f"{signal_name(process.signal)}, {record}"
