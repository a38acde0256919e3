"""Where one command's CPU time goes: `python -m benchmarks.sampling list core hotspot.reloc --json >/dev/null`.

cProfile's own cost for each call would hide the share of imports and of numpy, so this samples the stack.
"""

from __future__ import annotations

import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from types import FrameType

_INTERVAL = 0.001
_LINES = 60
_START = "start and imports"


class _Sampler:
    """Seconds by function, with those of its callees but not of the imports that it causes."""

    def __init__(self) -> None:
        self.total = time.thread_time()
        self.spent = Counter({_START: self.total})

    def sample(self, _signal: int, frame: FrameType | None) -> None:
        # A signal waits for a call of C to end, so each sample weighs as much as the time since the last.
        now = time.thread_time()
        callers = set(_callers(frame))
        is_importing = any(module.startswith("importlib.") for module, _ in callers)
        ours = [f"{module}.{function}" for module, function in callers if module.startswith("formatkit")]
        self.spent.update(dict.fromkeys([_START] if is_importing else ours, now - self.total))
        self.total = now


def _callers(frame: FrameType | None) -> Iterator[tuple[str, str]]:
    while frame:
        yield frame.f_globals.get("__name__", ""), frame.f_code.co_qualname
        frame = frame.f_back


def main() -> None:
    sampler = _Sampler()
    signal.signal(signal.SIGPROF, sampler.sample)
    signal.setitimer(signal.ITIMER_PROF, _INTERVAL, _INTERVAL)
    # Imported here, so that the import is measured.
    from formatkit.cli.main import command

    command()
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{sampler.total:.3f} s", file=sys.stderr)
    for function, seconds in sampler.spent.most_common(_LINES):
        print(f"{seconds / sampler.total:6.1%} {function}", file=sys.stderr)


if __name__ == "__main__":
    main()
