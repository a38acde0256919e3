"""The crash as the VM's own report, hs_err_pidN.log, gives it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from formatkit import Crash, UsageError

_HEAD_SIZE = 4 << 20
_SIGNAL = re.compile(r"# +(SIG\w+) \(0x\w+\) at pc=(0x[0-9a-fA-F]+), pid=(\d+)")
_OTHER_ERROR = re.compile(r"# +((?:Internal|Out of Memory) Error \(.*\)), pid=(\d+)")
_FAULT_ADDRESS = re.compile(r"siginfo: ?si_signo.*si_addr[:=] ?(0x[0-9a-fA-F]+)")


class Report(NamedTuple):
    crash: Crash
    pid: int


def read_report(path: Path) -> Report:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            text = file.read(_HEAD_SIZE)
    except OSError as error:
        raise UsageError(f"cannot open {path}: {error.strerror}") from error
    if signal := _SIGNAL.search(text):
        fault = _FAULT_ADDRESS.search(text)
        crash = Crash(signal[1], int(signal[2], 16), int(fault[1], 16) if fault else None, origin=path.name)
        return Report(crash, int(signal[3]))
    if other := _OTHER_ERROR.search(text):
        return Report(Crash("SIGABRT", where=other[1], origin=path.name), int(other[2]))
    raise UsageError(f"{path} is no hs_err file in UTF-8: it has no line like `#  SIGSEGV (0xb) at pc=0x…, pid=…`")
