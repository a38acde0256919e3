"""The tree of ksy/elf.ksy, with the meanings that a spec can't give."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property

import formatkit
from formatkit import ARCHITECTURES, Input, Memory, Node, lazy, signal_name, type_text
from formatkit.plugins import number_in, show_as_bytes
from formatkit.plugins.elf.reader import (
    PARSER,
    SHN_LORESERVE,
    ElfFile,
    as_text,
    name_in,
    permissions,
    section_flags,
)

_RELOCATION_NAMES = lazy.module("elftools.elf.enums")
# By the spec's name for the machine, the end of the name of pyelftools' table.
_RELOCATION_TABLES = {
    "aarch64": "AARCH64", "arm": "ARM", "bpf": "BPF", "i386": "i386", "loongarch": "LOONGARCH", "mips": "MIPS",
    "ppc": "PPC", "ppc64": "PPC64", "s390": "S390X", "x86_64": "x64",
}  # fmt: skip
# pyelftools gives these numbers other names than the ABI for AArch64 does.
_AARCH64_CORRECTIONS = {
    1028: "R_AARCH64_TLS_DTPMOD64", 1029: "R_AARCH64_TLS_DTPREL64",
    1031: "R_AARCH64_TLSDESC", 1032: "R_AARCH64_IRELATIVE",
}  # fmt: skip
_FILE_TYPES = {"rel": "object file", "exec": "executable", "dyn": "shared object", "core": "core"}
_STRING_TAGS = ("needed", "soname", "rpath", "runpath", "config", "depaudit", "audit", "auxiliary", "filter")
_DT_FLAGS_1, _DF_1_PIE = 0x6FFFFFFB, 0x8000000


def read_tree(input: Input, memory: Memory, start: int, file: ElfFile | None) -> Node:
    """`file` is None if its header is too damaged for the reader."""
    is_mapped = bool(file and file.is_mapped)
    root = formatkit.parse(
        PARSER,
        memory,
        start,
        size=None if is_mapped else memory.present(start),
        params={"is_mapped": is_mapped, "header_vaddr": file.header_vaddr if file else 0},
        name="elf",
        limits=input.limits,
        lazy=True,
        keep_open=input.keep_open_for,
        progress=input.progress,
        explain=_Explainer(file).explain if file else None,
    )
    root.text = summary(file) if file else None
    return root


def summary(file: ElfFile) -> str:
    """Such as "64-bit little-endian shared object for x86_64"."""
    kind = name_in(PARSER.Elf.FileType, file.header.type)
    kind = _FILE_TYPES.get(kind, f"file of type {kind}")
    if dict(file.dynamic_entries).get(_DT_FLAGS_1, 0) & _DF_1_PIE:
        kind = "position-independent executable"
    order = "little" if file.order == "<" else "big"
    return f"{8 * file.word_size}-bit {order}-endian {kind} for {machine_name(file)}"


def machine_name(file: ElfFile) -> str:
    return name_in(PARSER.Elf.Machine, file.header.machine)


class _Explainer:
    """A structure that is cut short lacks its later fields, so none is taken for granted."""

    def __init__(self, file: ElfFile) -> None:
        self._file = file
        self._by_type: dict[str, Callable[[Node], None]] = {
            "segment_32": self._segment,
            "segment_64": self._segment,
            "section": self._section,
            "symbol_32": self._symbol,
            "symbol_64": self._symbol,
            "relocation": self._relocation,
            "dynamic_entry": self._dynamic_entry,
            "note": self._note,
            "abi_tag": self._abi_tag,
            "prstatus": self._prstatus,
            "siginfo": self._siginfo,
            "auxv_entry": self._auxv_entry,
            "unread": lambda node: show_as_bytes(node, file.memory),
        }

    def explain(self, node: Node) -> None:
        if isinstance(node.value, str):
            node.value = _as_utf8(node.value)
        elif node.kind == "struct":
            node.text = node.text and _as_utf8(node.text)
            if explain := self._by_type.get(type_text(node)):
                explain(node)

    def _segment(self, node: Node) -> None:
        if (kind := number_in(node, "p_type")) is not None and (flags := number_in(node, "p_flags")) is not None:
            node["p_flags"].text = permissions(flags)
            node.text = f"{name_in(PARSER.Elf.SegmentType, kind)} {permissions(flags)}"

    def _section(self, node: Node) -> None:
        if flags := number_in(node, "sh_flags"):
            node["sh_flags"].text = section_flags(flags) or None
        if link := number_in(node, "sh_link"):
            node["sh_link"].text = self._section_name(link)

    def _symbol(self, node: Node) -> None:
        if (number := number_in(node, "st_shndx")) and number < SHN_LORESERVE:
            node["st_shndx"].text, node["st_shndx"].kind = self._section_name(number), "value"

    def _relocation(self, node: Node) -> None:
        if (kind := number_in(node, "r_type")) is None:
            return
        words = [self._relocation_names.get(kind)]
        node["r_type"].text = words[0]
        if symbol := node.get("symbol_name"):
            self.explain(symbol)
            words.append(str(symbol.value or ""))
        node.text = " ".join(filter(None, words)) or None

    def _dynamic_entry(self, node: Node) -> None:
        node.text = _name_number(node, "d_tag", PARSER.Elf.DynamicTag)
        if node.text in _STRING_TAGS and (offset := number_in(node, "d_val")) is not None:
            node["d_val"].text = self._file.string(self._file.dynamic_strings, offset)
            node.text += f" {node['d_val'].text or '?'}"

    def _note(self, node: Node) -> None:
        owner, desc = node.get("owner"), node.get("desc")
        if owner is None:
            return
        types = {"GNU": PARSER.Elf.GnuNote, "CORE": PARSER.Elf.CoreNote, "LINUX": PARSER.Elf.CoreNote}
        kind = _name_number(node, "n_type", types[str(owner.value)]) if owner.value in types else None
        words = [str(owner.value or ""), kind]
        if desc and isinstance(desc.value, bytes) and kind == "build_id":
            words.append(desc.value.hex())
        elif desc and desc.kind == "struct":
            words.append(desc.text)
        node.text = " ".join(filter(None, words)) or None

    def _abi_tag(self, node: Node) -> None:
        if number_in(node, "teeny") is not None:
            version = ".".join(str(node[name].value) for name in ("major", "minor", "teeny"))
            node.text = f"{node['os'].text or 'kernel'} {version}"

    def _prstatus(self, node: Node) -> None:
        if signal := number_in(node, "pr_cursig"):
            node["pr_cursig"].text = signal_name(signal)
        if (thread := number_in(node, "pr_pid")) is not None:
            node.text = f"thread {thread}"
        for name, register in zip(self._register_names, node.get("pr_reg") or (), strict=False):
            register.text = name

    def _siginfo(self, node: Node) -> None:
        if signal := number_in(node, "si_signo"):
            node.text = node["si_signo"].text = signal_name(signal)

    def _auxv_entry(self, node: Node) -> None:
        node.text = _name_number(node, "a_type", PARSER.Elf.AuxvType)

    def _section_name(self, number: int) -> str | None:
        sections = self._file.sections
        return self._file.section_name(sections[number]) if number < len(sections) else None

    @cached_property
    def _relocation_names(self) -> dict[int, str]:
        machine = machine_name(self._file)
        table = getattr(_RELOCATION_NAMES, f"ENUM_RELOC_TYPE_{_RELOCATION_TABLES.get(machine)}", {})
        names = {number: name for name, number in table.items() if isinstance(number, int)}
        return names | _AARCH64_CORRECTIONS if machine == "aarch64" else names

    @cached_property
    def _register_names(self) -> tuple[str, ...]:
        kind = self._file.header.machine, self._file.word_size
        return next(
            (each.registers for each in ARCHITECTURES.values() if (each.elf_machine, each.word_size) == kind), ()
        )


def _name_number(node: Node, name: str, enum: type[IntEnum]) -> str | None:
    """Make an enum of a field, which a spec can't where the width or the set of names varies. Returns its name."""
    if (number := number_in(node, name)) is None:
        return None
    field, text = node[name], name_in(enum, number)
    field.kind, field.text = "enum", None if text.startswith("0x") else text
    return text


def _as_utf8(text: str) -> str:
    """The spec reads each byte as a character."""
    return text if text.isascii() else as_text(text.encode("latin-1"))
