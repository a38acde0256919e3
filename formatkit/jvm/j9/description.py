"""What `info` says of an OpenJ9 process."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from formatkit import Crash, Description, Input, Lack
from formatkit.jvm.j9.lockword import mode_name
from formatkit.jvm.j9.report import Report
from formatkit.jvm.j9.vm import Vm, find_vm, why_unreadable
from formatkit.sources.linux import FAULT_SIGNALS, signal_name

_NAME = "OpenJ9"
_SIGABRT = 6
_REGISTER = re.compile(r"(\w+)=(?:0x)?([0-9A-Fa-f]+)\b")
_PC_NAMES = ("RIP", "EIP", "NIP", "psw", "PC")
_STILL_READABLE = "its memory tags and tagged pools can still be listed"


def describe(input: Input) -> Description | None:
    if (vm := find_vm(input)) is None:
        problem = why_unreadable(input)
        return Description(_NAME, missing=[Lack(problem, _STILL_READABLE)]) if problem else None
    report = Report(input)
    facts: dict[str, Callable[[], Any]] = {
        "pid": lambda: _ras(vm, "pid"),
        "host": lambda: _ras_text(vm, "hostname"),
        "os": lambda: " ".join(filter(None, (_ras_text(vm, "osname"), _ras_text(vm, "osversion")))),
        "reference_size": lambda: vm.reference_size,
        "lockword_mode": lambda: mode_name(vm.read("lockwordMode")),
        "java_vm": lambda: f"{vm.address:#x}",
    }
    details = {name: value for name, read in facts.items() if (value := report.attempt(name, None, read))}
    version = report.attempt("the service level", None, _ras_text, vm, "serviceLevel")
    crash = report.attempt("the crash", None, lambda: _recorded_crash(vm) or _unhandled_crash(input, vm))
    return Description(_NAME, version, crash, details, warnings=[finding.message for finding in report.findings])


def _ras(vm: Vm, field: str) -> int:
    return vm.layouts.read(vm.ras, "J9RAS", field) if vm.layouts.find("J9RAS", field) else 0


def _ras_text(vm: Vm, name: str) -> str | None:
    """A string that J9RAS holds or points at."""
    if (field := vm.layouts.find("J9RAS", name)) is None:
        return None
    address = vm.ras + field.offset if field.kind == "opaque" else _ras(vm, name)
    return vm.memory.c_string(address).decode(errors="backslashreplace") if address else None


def _recorded_crash(vm: Vm) -> Crash | None:
    """The VM's signal handler leaves the text that it printed: NAME=HEX for the signal and each register."""
    if not (record := _ras(vm, "crashInfo")):
        return None
    text = vm.memory.c_string(vm.layouts.read(record, "J9RASCrashInfo", "gpInfo")).decode(errors="replace")
    values = {name: int(digits, 16) for name, digits in _REGISTER.findall(text)}
    signal = signal_name(values["Signal_Number"]) if "Signal_Number" in values else "an unknown signal"
    pc = next((values[name] for name in _PC_NAMES if name in values), None)
    return Crash(signal, pc, values.get("InaccessibleAddress"), origin="J9RAS")


def _unhandled_crash(input: Input, vm: Vm) -> Crash | None:
    # To write a dump the VM forks a child that kills itself, and that signal is no crash.
    process = input.source.process
    if process is None or process.pid != _ras(vm, "pid") or process.signal not in (*FAULT_SIGNALS, _SIGABRT):
        return None
    pc = process.threads[0].pc if process.threads else None
    return Crash(signal_name(process.signal or 0), pc, process.fault_address, origin="the core's notes")
