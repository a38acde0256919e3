"""Reads what jstack prints, and what `formatkit threads` does, into the same terms."""

import re
from dataclasses import dataclass, field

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
