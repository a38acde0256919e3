"""Reads what jstack prints, and what `formatkit threads` does, into the same terms.

`python -m tests.support.thread_dumps FOLDER...` compares the two for folders from scripts/make-cores.
"""

import re
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tests.support.made_cores import Made

_HEADER = re.compile(r'"(?P<name>.*)" (?:#(?P<id>\d+) )?(?:\[\d+\] )?(?P<rest>.*tid=(?P<address>0x\w+).*)')
_OWNED = "   Locked ownable synchronizers:"


@dataclass
class Thread:
    name: str
    id: str | None
    address: int
    nid: int | None
    daemon: bool
    priority: str | None
    os_state: str | None
    state: str | None = None
    stack: list[str] = field(default_factory=list)
    mounted: list[str] = field(default_factory=list)
    owned: set[str] = field(default_factory=set)

    @property
    def frames(self):
        return [line for line in self.stack if line.startswith("at ")]


def threads(dump):
    """By name."""
    found, lines = {}, None
    # Older VMs end the line of an eliminated lock with no newline.
    dump = dump.replace(")\tat ", ")\n\tat ")
    for line in dump.partition("Found one Java-level")[0].split("\n"):
        if header := _HEADER.fullmatch(line):
            found[header["name"]] = thread = _thread(header)
            lines = thread.stack
        elif line.startswith("   java.lang.Thread.State: "):
            thread.state = line.partition(": ")[2]
        elif line.startswith(("   Mounted virtual", "   Carrying virtual")):
            lines = thread.mounted if "Mounted" in line else thread.stack
        elif line == _OWNED:
            lines = None
        elif line.startswith("\t") and lines is not None:
            lines.append(line[1:])
        elif line.startswith("\t") and line != "\t- None":
            thread.owned.add(line[1:])
    return found


def _thread(header):
    rest = header["rest"]
    nid, priority = re.search(r"nid=(\w+) (.*?) *(\[.*)?$", rest), re.search(r"\bprio=(\d+)", rest)
    numbers = header["id"], int(header["address"], 16), nid and int(nid[1], 0)
    return Thread(header["name"], *numbers, rest.startswith("daemon"), priority and priority[1], nid and nid[2])


def deadlocks(dump):
    """Each thread of a cycle, with what it waits for and who holds that. Some JDKs list those behind one too."""
    waits = re.findall(r'^"(.*)":\n  (waiting .*),\n  which is held by "(.*)"$', dump, re.MULTILINE)
    owners = {owner for _, _, owner in waits}
    return {wait for wait in waits if wait[0] in owners}


def differences(jstack, ours):
    """All that `formatkit threads` says otherwise than jstack, but for where it knows more."""
    expected, found = threads(jstack), threads(ours)
    # qemu's core is asked for with a signal that counts as a crash of the thread that takes it.
    names = {name for name in expected.keys() ^ found.keys() if not name.startswith("<native thread")}
    problems = [f"only one has the thread {name!r}" for name in sorted(names)]
    for name in sorted(expected.keys() & found.keys()):
        theirs, own = _comparable(expected[name], found[name])
        problems += [f"{name}: {key} is {own[key]!r}, not {theirs[key]!r}" for key in own if own[key] != theirs[key]]
    return problems + [f"only one has the deadlock {wait}" for wait in deadlocks(jstack) ^ deadlocks(ours)]


def _comparable(expected, found):
    theirs, own = asdict(expected), asdict(found)
    vague = set()
    if expected.name == "Attach Listener":
        vague.add("os_state")
    if expected.nid is None:
        # jstack says less of a carrier, and before JDK 23 nothing of its virtual thread.
        vague |= {"nid", "os_state", "state"} | (set() if expected.mounted else {"mounted"})
    for each in (theirs, own):
        each["stack"] = _comparable_stack(each["stack"], expected)
    return ({key: value for key, value in each.items() if key not in vague} for each in (theirs, own))


def _comparable_stack(lines, expected):
    if expected.name.startswith("busy"):
        # It has moved on since, but not out of its loop.
        return [re.sub(r"(spin\(.*java).*", r"\1", line) for line in lines if ".mix(" not in line and line[0] != "<"]
    if not any("Class initialization" in line for line in expected.stack):
        lines = [line for line in lines if "Class initialization" not in line]
    if any("no object reference available" in line for line in expected.stack):
        lines = [line for line in lines if not line.startswith(("- waiting on", "- waiting to re-lock"))]
    # Older VMs do not tell waiting from locking again, and JDK 11 says the latter of the frame that holds the lock.
    relock = "- waiting to re-lock in wait()"
    return [line.replace(relock, "- waiting on" if index == 1 else "- locked") for index, line in enumerate(lines)]


if __name__ == "__main__":
    failed = False
    for made in (Made(Path(folder)) for folder in sys.argv[1:]):
        jstack = made.text("jstack.txt")
        problems = differences(jstack, made.run("threads").stdout)
        frames = sum(len(thread.frames) for thread in threads(jstack).values())
        print(f"{made.folder}: {frames} frames, {len(problems)} differences", *problems, sep="\n  ")
        failed |= bool(problems)
    sys.exit(failed)
