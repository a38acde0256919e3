"""What readelf and formatkit each say of an ELF file, in one shape."""

import os
import re
import shutil
import subprocess

import pytest

_HEX = "([0-9a-f]+)"
_SEGMENT = re.compile(rf"^  (\S+) +0x{_HEX} 0x{_HEX} 0x\w+ 0x{_HEX} 0x{_HEX} (...) (\w+)$", re.MULTILINE)
_SECTION = re.compile(
    rf"^  \[ *\d+\] (\S*) +(SYMTAB SECTION INDICES|\S+) +{_HEX} {_HEX} {_HEX} {_HEX}"
    r" +([A-Za-z]*) +(\d+) +(\d+) +(\d+)$",
    re.MULTILINE,
)
_SYMBOL = re.compile(rf"^ *\d+: {_HEX} +(\w+) (\w+) +(\w+) +(\w+)(?: +\[.*?\])? +(\w+) ?(.*)$", re.MULTILINE)
_RELOCATION = re.compile(rf"^{_HEX}  {_HEX} (\S+) *(?: \S+ +([^\s@]*)\S*)??(?: +([-+]?) ?{_HEX})?$", re.MULTILINE)
_DYNAMIC = re.compile(rf"^ 0x{_HEX} \((\w+)\) *(?:[\w ]+: \[(.*)\])?", re.MULTILINE)
_NOTE = re.compile(rf"^  (\S+) +0x{_HEX}\t(?:NT_(?:GNU_)?(\w+))?", re.MULTILINE)
_SPECIAL_SECTIONS = {"UND": "undef", "ABS": "abs", "COM": "common"}
_SECTION_LETTERS = "WAXMSILOGTCRE"


def readelf(path, option):
    if not shutil.which("readelf"):
        pytest.skip("readelf is not installed")
    command = ["readelf", "--wide", option, path]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}).stdout


def _named(ours, theirs):
    """Types that belong to one machine are only numbers to formatkit."""
    return theirs if ours.startswith("0x") and int(ours, 16) >= 0x6000_0000 else ours


def _in_pairs(ours, theirs):
    assert len(ours) == len(theirs)
    return zip(ours, theirs, strict=True)


def compare_parts(input, path):
    """Each of these asserts that the two agree, and returns how many things it compared."""
    table = input.list("elf")
    for row, line in _in_pairs(table.where("kind=segment"), _SEGMENT.findall(readelf(path, "--segments"))):
        kind, *numbers, flags, alignment = line
        assert _named(row["type"], kind.lower()) == kind.lower()
        assert [row[key] for key in ("offset", "address", "size", "memory_size")] == [int(n, 16) for n in numbers]
        assert (row["flags"], row["alignment"]) == (flags.lower().translate({32: "-", 101: "x"}), int(alignment, 16))
    for row, line in _in_pairs(table.where("kind=section"), _SECTION.findall(readelf(path, "--sections"))):
        name, kind, address, offset, size, entry_size, flags, *numbers = line
        kind = kind.lower().replace(" section indices", "_shndx")
        assert (row["name"] or "", _named(row["type"], kind)) == (name, kind)
        assert [row["address"], row["offset"], row["entry_size"]] == [int(n, 16) for n in (address, offset, entry_size)]
        assert [row["link"], row["info"], row["alignment"]] == list(map(int, numbers))
        assert row["size"] == (0 if kind in ("null", "nobits") else int(size, 16))
        assert row["memory_size"] == (int(size, 16) if "A" in flags else 0)
        assert set(row["flags"]) - {"R"} == set(flags) & set(_SECTION_LETTERS) - {"R"}
    return len(table)


def compare_symbols(input, path):
    names = input.list("elf").where("kind=section")["name"]
    lines = _SYMBOL.findall(readelf(path, "--syms"))
    for row, (value, size, kind, bind, visibility, section, name) in _in_pairs(
        input.list("elf.symbol") if lines else [], lines
    ):
        assert (row["value"], row["size"]) == (int(value, 16), int(size, 0))
        assert (row["type"], row["bind"], row["visibility"]) == (kind.lower(), bind.lower(), visibility.lower())
        assert row["section"] == (_SPECIAL_SECTIONS.get(section) or names[int(section)])
        # readelf adds a dynamic symbol's version, and names a section's symbol after the section.
        assert (row["name"] or (row["section"] if kind == "SECTION" else "")).split("@")[0] == name.split("@")[0]
    return len(lines)


def _below(tree, table, path):
    return [node for part in tree.get(table) or () for node in part.get(path) or ()]


def compare_relocations(tree, path):
    lines = _RELOCATION.findall(readelf(path, "--relocs"))
    ours = _below(tree, "sections", "contents.relocations")
    for node, (offset, info, kind, name, sign, addend) in _in_pairs(ours, lines):
        values = node.values()
        shift = 32 if len(info) == 16 else 8
        assert (values["r_offset"], values["r_sym"]) == (int(offset, 16), int(info, 16) >> shift)
        assert values["r_type"] & 0xFF == int(info, 16) & 0xFF
        assert (node["r_type"].text or kind).replace("JUMP", "JMP") == kind.replace("JUMP", "JMP")
        assert values.get("symbol_name", name).split("@")[0] == name
        if "r_addend" in values:
            assert (values["r_addend"] - int(sign + addend, 16)) % (1 << 64) == 0
    return len(lines)


def compare_dynamic(tree, path):
    lines = _DYNAMIC.findall(readelf(path, "--dynamic"))
    for node, (tag, name, string) in _in_pairs(_below(tree, "segments", "contents.entries"), lines):
        assert (node["d_tag"].value, node["d_tag"].text or name.lower()) == (int(tag, 16), name.lower())
        assert (node["d_val"].text or "") == string
    return len(lines)


def compare_notes(tree, path):
    text = readelf(path, "--notes")
    ours = _below(tree, "sections" if "notes found in:" in text else "segments", "contents.notes")
    lines = _NOTE.findall(text)
    for node, (owner, size, kind) in _in_pairs(ours, lines):
        assert (node["owner"].value, node["n_descsz"].value) == (owner, int(size, 16))
        assert (node["n_type"].text or kind).upper() == kind.replace("386", "I386")
    titles = [node.text for node in ours]
    assert all(f"GNU build_id {build_id}" in titles for build_id in re.findall(r"Build ID: (\w+)", text))
    assert all(f"GNU abi_tag linux {version}" in titles for version in re.findall(r"OS: Linux, ABI: (\S+)", text))
    return len(lines)


def compare_all(input, path):
    tree = input.decode("elf")
    counts = {"parts": compare_parts(input, path), "symbols": compare_symbols(input, path)}
    counts |= {"relocations": compare_relocations(tree, path), "dynamic": compare_dynamic(tree, path)}
    counts["notes"] = compare_notes(tree, path)
    assert tree.all_findings() == input.check("elf") == []
    return counts
