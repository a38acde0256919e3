"""Holds the counters against what PerfMemory::alloc and PerfData::create_entry write (runtime/perf{Memory,Data}.cpp).

The spec leaves out what damaged fields would misplace. These checks say which field is to blame.
"""

from __future__ import annotations

from typing import Literal

from formatkit import Finding, Memory, Node, plural, value_text
from formatkit.jvm import hotspot

_HEADER_SIZE = 20
_ALIGNMENT = 8
_MINOR_VERSION = 0

_Severity = Literal["error", "warning"]


def is_cut(entry: Node) -> bool:
    """Whether the bytes end inside an entry, as the spec gives it. Nothing else makes its own fields fail."""
    return bool(entry.findings) or any(field.findings for field in entry)


def drop_overrun(root: Node, entries: Node) -> None:
    """If one of `used` and `num_entries` is too large, the spec tries an entry where the other says there is none."""
    if not entries.children:
        return
    *others, last = entries.children
    is_past_count = len(others) >= _number(root, "num_entries")
    is_past_used = _start(last) - _start(root) >= _number(root, "used")
    if (is_past_count or is_past_used) and last.get("body") is None:
        entries.children = others
        entries.size = _start(last) - _start(entries)


def report_cut(memory: Memory, entry: Node) -> None:
    """One finding in place of the spec's. Pages that a dump lacks say nothing against the process."""
    fields = [field for field in entry if not field.findings]
    causes = [finding for node in (entry, *entry.children) for finding in node.findings]
    end = _start(entry) + memory.present(_start(entry), max(_HEADER_SIZE, _number(entry, "entry_length")))
    is_missing = not memory.has(end) and memory.fault(end).reason == "missing"
    message = f"this counter and those after it are cut off: {causes[0].message}"
    entry.children = fields
    entry.findings = [Finding("warning" if is_missing else "error", message, damage_at=causes[0].damage_at)]


def check_entry(entry: Node) -> None:
    if _has_no_length(entry):
        _blame(entry["entry_length"], "which is no entry's length, so this counter and those after it are lost")
        return
    if _number(entry, "entry_length") != entry.size:
        _blame(entry["entry_length"], f"but the entry's data makes it {entry.size}")
    for enum in (entry["data_type"], entry["data_units"], entry["data_variability"]):
        if enum.text is None:
            _blame(enum, "which HotSpot never writes")
    _check_name(entry)
    _check_data(entry)


def check_prologue(root: Node, region: hotspot.PerfMemory) -> None:
    root.findings += region.findings
    if (minor := root.get("minor_version")) and minor.value not in (None, _MINOR_VERSION):
        _blame(minor, f"which is unknown, so it is read as {_MINOR_VERSION}", "warning")
    if (accessible := root.get("accessible")) and accessible.value == 0:
        _blame(accessible, "so the VM was still starting, and counters may be absent or unset", "warning")
    if (count := root.get("num_entries")) is None or count.value is None:
        return
    if _number(root, "overflow") < 0:
        _blame(root["overflow"], "which is no size")
    _check_totals(root)
    used = root["used"]
    if region.used is not None and not used.findings and _number(root, "used") not in (0, region.used):
        cause = "if the counters came from --sysroot, the file is of another process or another time"
        _blame(used, f"but the VM's own pointers say {region.used}; {cause}")


def _has_no_length(entry: Node) -> bool:
    return (entry.size or 0) <= _HEADER_SIZE


def _check_name(entry: Node) -> None:
    name, value = entry.get("name"), entry.get("value")
    if name is None:
        _blame(entry["name_offset"], f"which is not between the header and the entry's end at {entry.size}")
    elif name.value == "":
        _blame(entry["name_offset"], "where there is no name")
    elif name.value and value and _end(name) > _start(value):
        _blame(entry["data_offset"], "but the name runs on past that")
        # The value might be letters of the name.
        entry.children = [field for field in entry if field is not value]
    elif _number(entry, "name_offset") != _HEADER_SIZE:
        _blame(
            entry["name_offset"], f"but HotSpot puts the name at {_HEADER_SIZE}, so its start may be lost", "warning"
        )


def _check_data(entry: Node) -> None:
    if entry["data_type"].text is None or entry["data_offset"].findings:
        return
    if value := entry.get("value"):
        if (spare := _end(entry) - _end(value)) >= _ALIGNMENT:
            _blame(entry["entry_length"], f"but the value ends {plural(spare, 'byte')} before that")
        elif isinstance(value.value, bytes) and len(value.value) == value.size:
            _blame(entry["vector_length"], "but the string does not end within that, so its end may be lost", "warning")
        return
    name = entry.get("name")
    data_at = _start(entry) + _number(entry, "data_offset")
    lowest = _start(name) if name else _start(entry) + _HEADER_SIZE
    if lowest < data_at < _end(entry) and _number(entry, "vector_length") != 0:
        _blame(entry["vector_length"], f"which does not fit the entry's {entry.size} bytes")
    else:
        _blame(entry["data_offset"], f"which puts no value between the name and the entry's end at {entry.size}")


def _check_totals(root: Node) -> None:
    """Whether `num_entries` and `used` agree with the entries, unless those broke off."""
    array = root.get("entries")
    entries = list(array or ())
    if (array and array.findings) or (entries and (entries[-1].findings or _has_no_length(entries[-1]))):
        return
    # A wrong length makes the walk miss entries, so the totals may well be right.
    follows = any(entry["entry_length"].findings for entry in entries)
    severity: _Severity = "warning" if follows else "error"
    if _number(root, "num_entries") != len(entries):
        _blame(root["num_entries"], f"but the region has {plural(len(entries), 'entry', 'entries')}", severity)
    end = _end(entries[-1]) - _start(root) if entries else _number(root, "entry_offset")
    # `used` stays 0 until the first entry is made.
    if _number(root, "used") != end and (entries or _number(root, "used")):
        _blame(root["used"], f"but the entries end after {plural(end, 'byte')}", severity)


def _blame(field: Node, problem: str, severity: _Severity = "error") -> None:
    message = f"{field.name} is {value_text(field)}, {problem}"
    field.findings.append(Finding(severity, message, damage_at=field.at, damage_size=field.size))


def _number(parent: Node, name: str) -> int:
    """An integer field; 0 if it could not be read."""
    field = parent.get(name)
    return field.value if field and isinstance(field.value, int) else 0


def _start(node: Node) -> int:
    return node.at or 0


def _end(node: Node) -> int:
    return _start(node) + (node.size or 0)
