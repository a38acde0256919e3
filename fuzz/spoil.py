"""Spoil the structures of a core at random, one at a time, and report each traceback or hang."""

import argparse
import signal
import sys
import traceback
from collections import Counter
from contextlib import contextmanager

import formatkit
from formatkit.testing import exercise, spoil_at_random


class Hang(BaseException):
    pass


@contextmanager
def within(seconds):
    def stop(*_):
        raise Hang(f"still running after {seconds} s of processor time")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def structures_of(input, format):
    """What a format reads, less what finding the VM does unless that is all; and that by itself."""
    with input.memory.recording() as shared:
        input.formats()
    with input.memory.recording() as read:
        exercise(input, format)
    return sorted(set(read) - set(shared), key=lambda part: part.start) or shared, shared


def spoil(input, format, times, seed, seconds):
    """Yields how each spoiling ended. A tenth go to the structures by which the VM is found."""
    own, shared = structures_of(input, format)
    sound = len(exercise(input, format))
    for ranges, count in ((own, times - times // 10), (shared or own, times // 10)):
        for address in spoil_at_random(input, ranges, count, seed):
            try:
                with within(seconds):
                    input.whatis(address)
                    outcome = "reported" if len(exercise(input, format)) != sound else "not reported"
            except (Exception, Hang):
                spoilt = input.memory.read(address, input.memory.present(address, 8))
                print(f"{format.name} with --patch {address:#x}={spoilt.hex()}")
                traceback.print_exc(file=sys.stdout)
                input.problems.clear()
                outcome = "FAILED"
            yield outcome


def main():
    parser = argparse.ArgumentParser("python -m fuzz.spoil", description=__doc__)
    parser.add_argument("core")
    parser.add_argument("--times", type=int, default=1000, help="spoilings in all, shared among the formats")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=20, help="the processor time that counts as a hang")
    args = parser.parse_args()
    failed = False
    with formatkit.open(args.core) as input:
        formats = [format for format in input.formats() if format.columns]
        for format in formats:
            outcomes = Counter(spoil(input, format, -(-args.times // len(formats)), args.seed, args.seconds))
            print(f"{format.name}: {', '.join(f'{n} {what}' for what, n in outcomes.most_common())}", flush=True)
            failed |= "FAILED" in outcomes
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
