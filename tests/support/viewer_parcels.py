"""A third party's plugin, of which the viewer knows nothing, and a small sparse core for it."""

import struct
import threading
import time

import numpy as np

import formatkit
from formatkit import AT, Column, Finding, Grid, LazyNodes, Link, Memory, Node, Option, Place, Table, bit_node
from formatkit.sources.core_writer import write_core

BASE, MISSING, FAR = 0x10000, 0x11000, 0x7F00_0000_0000
SIZE = 32
MAGIC = b"PRCL"
MARKUP = "<b>x</b>&amp"
# The label, size and flags of each parcel. The last one's magic is wrong.
PARCELS = [("apples", 300, 0x9805), ("pears", 20, 0x1001), ("apples", 4000, 0x2402), (MARKUP, 7, 0), ("plums", 50, 0)]
DAMAGED = BASE + 4 * SIZE


def at(index):
    return BASE + index * SIZE


def parcel_bytes():
    records = [
        struct.pack(">4sHHQI12s", b"PRXL" if at(n) == DAMAGED else MAGIC, flags, 0b101, at(n + 1), size, label.encode())
        for n, (label, size, flags) in enumerate(PARCELS)
    ]
    return b"".join(records).ljust(0x1000, b"\0")


def save_core(path):
    memory = Memory.from_bytes(parcel_bytes(), BASE, "big")
    memory.mark_unreadable(MISSING)
    memory.map_bytes(FAR, (b"far away" + at(2).to_bytes(8, "big") + "wide".encode("utf-16-be")).ljust(0x1000, b"\0"))
    with open(path, "wb") as stream:
        write_core(stream, memory, memory.regions(), "s390x", formatkit.Process(pid=7))
    return path


class Parcel(formatkit.Format):
    name = "parcel"
    summary = "a parcel in the post"
    options = (
        Option("unit", choices=("g", "kg"), default="g", help="of the size"),
        Option("tare", "integer", default=0),
    )
    columns = (AT, Column("label"), Column("size", "integer", quantity=True), Column("flags", "integer", detail=True))

    def applies(self, input):
        return input.memory.peek(BASE, 4).data == MAGIC

    def list(self, input, options):
        nodes = [self.decode(input, at(index), options) for index in range(len(PARCELS))]
        rows = [{"at": n.at, "label": n["label"].value, "size": n["size"].value, "flags": n.flags.value} for n in nodes]
        return Table.from_rows(self.columns, rows, [finding for node in nodes for finding in node.all_findings()])

    def whatis(self, input, address):
        if self.applies(input) and BASE <= address < at(len(PARCELS)):
            yield Place(self.name, address - address % SIZE, SIZE, f"parcel number {(address - BASE) // SIZE}")

    def decode(self, input, at, options):
        memory, at = input.memory, input.start if at is None else at
        magic = Node("magic", memory.read(at, 4), at=at, size=4)
        if magic.value != MAGIC:
            magic.findings.append(
                Finding("error", "the magic is wrong", at, at + 2, 1, "PRCL", magic.value.decode("latin-1"))
            )
        with memory.decoding("flags"):
            word = memory.u16(at + 4)
        fields = {"kind": (word >> 12, 0xF000), "mode": (word >> 10 & 3, 0x0C00), "weight": (word & 0x3FF, 0x03FF)}
        bits = [bit_node(name, value, memory, at + 4, 2, mask) for name, (value, mask) in fields.items()]
        used = [memory.u16(at + 6) >> slot & 1 for slot in range(16)]
        slots = [bit_node(f"[{slot}]", bit, memory, at + 6, 2, 1 << slot) for slot, bit in enumerate(used)]
        following, size, label = memory.u64(at + 8), memory.u32(at + 16), memory.read(at + 20, 12).rstrip(b"\0")
        mirror = Memory.from_bytes(label[::-1], name="mirrored label")
        children = [
            Node("header", at=at, size=4, children=[magic, Node("check", "sealed")]),
            Node("flags", word, at=at + 4, size=2, kind="value", children=bits),
            Node("slots", at=at + 6, size=2, kind="array", children=slots, grid=Grid(("free", "used"), bytes(used))),
            Node("next", following, at=at + 8, size=8, kind="address", link=Link(following, self.name)),
            Node("size", size, text=f"{size - options['tare']} {options['unit']}", at=at + 16, size=4),
            Node("label", label.decode("latin-1"), text=label.decode("latin-1"), at=at + 20, size=12),
            Node("mirrored", label[::-1], at=0, size=len(label), space=mirror),
        ]
        return Node(self.name, at=at, size=SIZE, children=children)


class Ruler(formatkit.Format):
    """Sixteen million elements, which tell when they are made."""

    name = "ruler"

    def __init__(self):
        self.made = set()

    def decode(self, input, at, options):
        def make(index):
            self.made.add(index)
            findings = [Finding("warning", "worn")] if index == 15_000_123 else []
            return Node(f"[{index}]", index, at=index, size=1, findings=findings)

        marks = LazyNodes(16_000_000, make, damaged=[15_000_123])
        return Node(self.name, at=0, size=len(marks), kind="array", children=marks)


class Crowd(Parcel):
    """A million rows."""

    name = "crowd"

    def whatis(self, input, address):
        return ()

    def list(self, input, options):
        numbers = np.arange(1_000_000)
        labels = formatkit.Labels(numbers % 1000, lambda key: f"site {key}")
        return Table(self.columns, {"at": at(numbers % 4), "label": labels, "size": numbers, "flags": numbers})


class Faulty(Parcel):
    """Raises in whichever of its parts `fails` names."""

    name = "faulty"

    def __init__(self, fails):
        self._fails = fails

    def _reach(self, part):
        if part == self._fails:
            raise ZeroDivisionError(f"bad {part}")

    def list(self, input, options):
        self._reach("list")
        labels = formatkit.Labels(np.arange(1), lambda key: self._reach("cell"))
        return Table(self.columns, {"at": [BASE], "label": labels, "size": [1], "flags": [0]})

    def whatis(self, input, address):
        return self._reach("whatis") or ()

    def decode(self, input, at, options):
        self._reach("decode")
        branch = Node("branch", children=lambda: self._reach("children") or [])
        elements = LazyNodes(2, lambda index: (index and self._reach("element")) or Node(f"[{index}]", index))
        return Node(self.name, at=at, size=4, children=[branch, Node("elements", kind="array", children=elements)])


class Slow(Parcel):
    """Lists only once it is let go, reporting progress until then."""

    name = "slow"

    def __init__(self):
        self.go, self.stopped = threading.Event(), threading.Event()

    def list(self, input, options):
        try:
            while not self.go.is_set():
                input.progress("counting parcels", 1, 4)
                time.sleep(0.005)
        finally:
            self.stopped.set()
        return super().list(input, options)


class Running(formatkit.SourceType, formatkit.Backing):
    """The input "running:" is a live process, whose `data` the test changes."""

    name = "running"

    def __init__(self):
        self.data = bytearray(parcel_bytes())

    def read_into(self, offset, buffer):
        buffer[:] = self.data[offset : offset + len(buffer)]
        return len(buffer)

    def open_location(self, location, opening):
        if location != "running:":
            return None
        memory = Memory("big")
        memory.map_region(formatkit.Region(BASE, BASE + len(self.data), self))
        return formatkit.Source("process", memory, process=formatkit.Process(live=True))


class Plugin:
    def __init__(self, *parts):
        self._parts = parts

    @formatkit.hookimpl
    def register_formats(self, register):
        for part in self._parts:
            if isinstance(part, formatkit.Format):
                register(part)

    @formatkit.hookimpl
    def register_sources(self, register):
        for part in self._parts:
            if isinstance(part, formatkit.SourceType):
                register(part)
