"""An nmethod's instructions with what the VM knows of each, as nmethod::decode2 prints them (code/nmethod.cpp)."""

from __future__ import annotations

import importlib.util
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar, cast

from formatkit import Finding, LazyNodes, Link, Node, UnavailableError, byte_count
from formatkit.jvm import Unreadable, hotspot, or_none

T = TypeVar("T")
Disassembler = Callable[[bytes, int], Iterator[tuple[int, int, str]]]

_SECTIONS = ("instructions", "stubs")
_POLLS = ("poll", "poll_return")
_JAVA_CALLS = ("virtual_call", "opt_virtual_call", "static_call")
_FIXED_WIDTH = 4
_UNWINDS = -1
# The stub of a call to an interpreted method loads that method within so many bytes.
_LONGEST_STUB_PREFIX = 16


class _Instruction(NamedTuple):
    """`text` is None for bytes that could not be decoded."""

    addresses: range
    text: str | None


class _Relocation(NamedTuple):
    at: int
    type: str
    referent: int
    destination: int | None


class _ByAddress(Generic[T]):
    def __init__(self, pairs: Iterable[tuple[int, T]]) -> None:
        ordered = sorted(pairs, key=lambda pair: pair[0])
        self.addresses = [address for address, _ in ordered]
        self._items = [item for _, item in ordered]

    def within(self, addresses: range) -> list[T]:
        return self._items[bisect_left(self.addresses, addresses.start) : bisect_left(self.addresses, addresses.stop)]


def disassembly_node(vm: hotspot.Vm, nmethod: hotspot.NMethod) -> Node:
    """Nothing is decoded until a section is asked for. The damage in it is that of other formats, which report it."""
    architecture, names = vm.input.source.architecture, [name for name in _SECTIONS if nmethod.sections[name]]
    if architecture is None or not architecture.capstone:
        return Node("disassembly", text=f"there is no disassembler for {vm.input.source.arch}")
    if not importlib.util.find_spec("capstone"):
        return Node("disassembly", text="it needs capstone, the disasm extra; run `pip install capstone`")

    @cache
    def listing() -> _Listing:
        # Where relocations count in words, each instruction is one.
        units = [widths.unit for widths in architecture.relocation_widths.values()]
        return _Listing(vm, nmethod, cast("Disassembler", architecture.disassembler()), _FIXED_WIDTH in units)

    sections = LazyNodes(len(names), cache(lambda index: listing().section(names[index])), damaged=())
    return Node("disassembly", at=nmethod.code.start, size=len(nmethod.code), children=sections)


class _Listing:
    def __init__(self, vm: hotspot.Vm, nmethod: hotspot.NMethod, disassemble: Disassembler, fixed_width: bool) -> None:
        self._vm = vm
        self._nmethod = nmethod
        self._disassemble = disassemble
        self._fixed_width = fixed_width
        self._lacks: list[Finding] = []
        self._relocations = self._read("relocations", self._relocations_by_address)
        self._labels = self._read("labels", self._labels_by_address)
        self._pc_descs = self._read("scopes", lambda: ((desc.pc, desc) for desc in self._info.pc_descs()))
        self._oop_maps = self._read(
            "oop maps", lambda: ((nmethod.code.start + map.pc_offset, map) for map in self._maps)
        )

    def section(self, name: str) -> Node:
        addresses = self._nmethod.sections[name]
        node = Node(name, at=addresses.start, size=len(addresses), kind="array", findings=self._lacks)
        try:
            instructions = list(self._instructions(addresses))
        except Unreadable as error:
            return node.fail(error)
        node.children = LazyNodes(len(instructions), lambda index: self._node(index, instructions[index]))
        return node

    @cached_property
    def _info(self) -> hotspot.DebugInfo:
        return hotspot.DebugInfo(self._vm, self._nmethod)

    @cached_property
    def _maps(self) -> hotspot.OopMaps:
        return hotspot.OopMaps(self._vm, self._nmethod.address)

    def _read(self, what: str, pairs: Callable[[], Iterable[tuple[int, T]]]) -> _ByAddress[T]:
        """As many as can be read. The instructions are worth having without the rest."""
        found: list[tuple[int, T]] = []
        try:
            for pair in pairs():
                found.append(pair)  # noqa: PERF402 - an error must leave the earlier ones in place
        except UnavailableError:
            pass
        except Unreadable as error:
            self._lacks.append(Finding("warning", f"{what} are lacking: {error}"))
        return _ByAddress(found)

    def _relocations_by_address(self) -> Iterator[tuple[int, _Relocation]]:
        vm = self._vm
        records = hotspot.relocations_of(vm, self._nmethod)
        rows, found = hotspot.call_destinations(vm, records)
        destinations = dict(zip(rows.tolist(), found.tolist(), strict=True))
        columns = records.addresses, records.at, records.types, hotspot.referents(vm, records)
        for row, (address, at, type, referent) in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
            if type:
                yield address, _Relocation(at, records.encoding.type_name(type), referent, destinations.get(row))

    def _labels_by_address(self) -> Iterator[tuple[int, str]]:
        yield from hotspot.code_labels(self._vm, self._nmethod)
        for address, bci in dict.fromkeys(hotspot.catch_handlers(self._vm, self._nmethod)):
            yield address, "unwinding handler" if bci == _UNWINDS else f"handler at bci {bci}"

    def _instructions(self, section: range) -> Iterator[_Instruction]:
        """Decoding starts afresh at each pc that the VM names, so that data among the code can't put it out of step."""
        code = self._vm.memory.read(section.start, len(section))
        known = {*self._labels.addresses, *self._pc_descs.addresses, *self._oop_maps.addresses}
        edges = sorted({section.start, section.stop, *(address for address in known if address in section)})
        for address, end in pairwise(edges):
            while address < end:
                for at, size, text in self._disassemble(code[address - section.start : end - section.start], address):
                    address = at + size
                    yield _Instruction(range(at, address), text)
                if address < end:
                    unknown = range(address, min(self._resumption(address), end))
                    address = unknown.stop
                    yield _Instruction(unknown, None)

    def _resumption(self, address: int) -> int:
        """Where the next instruction is known to start, after one that capstone does not know."""
        if self._fixed_width:
            return address + _FIXED_WIDTH
        relocated = self._relocations.addresses
        after = bisect_right(relocated, address)
        return relocated[after] if after < len(relocated) else self._nmethod.code.stop

    def _node(self, index: int, instruction: _Instruction) -> Node:
        addresses = instruction.addresses
        labels = ", ".join(self._labels.within(addresses))
        notes = [*self._relocation_nodes(addresses), *self._safepoint_nodes(addresses)]
        text = instruction.text or f"({byte_count(len(addresses))} not decoded)"
        remarks = (f"{note.name}: {note.text}" if note.text else note.name for note in notes)
        line = " ; ".join([f"<{labels}> {text}" if labels else text, *remarks])
        node = Node(f"[{index}]", text=line, at=addresses.start, size=len(addresses), children=notes or None)
        node.link = next((note.link for note in notes if note.name == "callee"), None)
        return node

    def _relocation_nodes(self, addresses: range) -> Iterator[Node]:
        for relocation in self._relocations.within(addresses):
            link, name = Link(relocation.at, "hotspot.reloc"), hotspot.referent_name(self._vm, relocation.referent)
            if relocation.destination is None:
                yield Node(relocation.type, text=name, link=link)
            else:
                yield Node(relocation.type, link=link)
                yield self._callee(relocation, relocation.destination, name)

    def _callee(self, call: _Relocation, destination: int, name: str | None) -> Node:
        vm, link = self._vm, Link(destination)
        if destination in self._nmethod.sections["stubs"] and call.type in _JAVA_CALLS:
            loads = self._relocations.within(range(destination, destination + _LONGEST_STUB_PREFIX))
            methods = (hotspot.referent_name(vm, each.referent) for each in loads if each.type == "metadata")
            if method := next(filter(None, methods), None):
                name = f"{method}, interpreted"
        if (blob := or_none(hotspot.blob_at, vm, destination)) and blob.is_nmethod:
            link = Link(destination, "hotspot.nmethod")
        return Node("callee", destination, text=name or hex(destination), kind="address", link=link)

    def _safepoint_nodes(self, addresses: range) -> Iterator[Node]:
        """A poll is described at its own address, and any other instruction at its end."""
        first = addresses.start if self._is_poll(addresses.start) else addresses.start + 1
        last = addresses.stop - 1 if self._is_poll(addresses.stop) else addresses.stop
        pcs = range(first, last + 1)
        for desc in self._pc_descs.within(pcs)[:1]:
            chain = or_none(self._info.chain, desc)
            text = hotspot.chain_text(self._vm, chain) if chain else "unreadable"
            yield Node("scope", text=text, link=Link(desc.at, "hotspot.scope"))
        for map in self._oop_maps.within(pcs)[:1]:
            pc = self._nmethod.code.start + map.pc_offset
            yield Node("oop_map", text=or_none(self._maps.text, map) or "unreadable", link=Link(pc, "hotspot.oopmap"))

    def _is_poll(self, address: int) -> bool:
        return any(each.type in _POLLS for each in self._relocations.within(range(address, address + 1)))
