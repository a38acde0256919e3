"""The tree of the counters' Kaitai spec, in the shape of the VM's structures and with readable values."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import formatkit
from formatkit import Input, Node, byte_count, lazy
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot.perfdata import checks

_PARSER = lazy.module("formatkit.plugins.hotspot.perfdata.hotspot_perfdata_ksy")
_FREQUENCY = "sun.os.hrt.frequency"
# These say ticks but hold milliseconds or percentages (gc/shared/gcPolicyCounters.cpp and its subclasses).
_NOT_REALLY_TICKS = "sun.gc.policy."
_KIB = 1024
# The spec has a field for each type, and an entry has one of them.
_VALUE_FIELDS = ("long_value", "long_vector", "byte_value", "byte_vector", "string")


def read_tree(input: Input, region: hotspot.PerfMemory) -> Node:
    memory = input.memory
    root = formatkit.parse(_PARSER, memory, region.start, size=region.size, name="perfdata", limits=input.limits)
    _dissolve_body(root)
    if entries := root.get("entries"):
        # A pass over lazy children makes them anew, which would lose what is added to them.
        entries.children = list(entries)
        checks.drop_overrun(root, entries)
        for entry in entries:
            _shape_entry(input, entry)
    checks.check_prologue(root, region)
    _explain(root)
    _name_instances(root)
    return root


def entries_of(root: Node) -> list[Node]:
    return list(root.get("entries") or ())


def counter_value(entry: Node) -> Any:
    """A number, text or a list of numbers; None if it could not be read."""
    value = entry.get("value")
    return value.values() if value else None


def _dissolve_body(node: Node) -> None:
    """The spec needs a `body` to switch the byte order or to bound the offsets. The VM's structures have none."""
    children: list[Node] = []
    for child in node:
        if child.name == "body":
            children += child.children
            node.findings += child.findings
        else:
            children.append(child)
    # The gaps are padding, and room for more counters.
    node.children = [child for child in children if child.kind != "gap"]


def _shape_entry(input: Input, entry: Node) -> None:
    is_cut = checks.is_cut(entry)
    _dissolve_body(entry)
    for field in entry:
        if field.name in _VALUE_FIELDS:
            field.name = "value"
    name = entry.get("name")
    entry.text = str(name.value) if name and name.value else None
    if is_cut:
        checks.report_cut(input.memory, entry)
    else:
        checks.check_entry(entry)
    if (value := entry.get("value")) and isinstance(value.value, bytes):
        value.value = value.value.decode(errors="backslashreplace")


def _explain(root: Node) -> None:
    entries = entries_of(root)
    frequency = next((counter_value(entry) for entry in entries if entry.text == _FREQUENCY), None)
    for entry in entries:
        if (value := entry.get("value")) is None:
            continue
        units = entry["data_units"].text
        if units == "ticks" and not (entry.text or "").startswith(_NOT_REALLY_TICKS):
            value.children = list(value)
            for number in (value, *value.children):
                number.text = _seconds(number.value, frequency)
        elif units == "bytes" and isinstance(value.value, int) and value.value >= _KIB:
            value.text = byte_count(value.value)
    if stamp := root.get("mod_time_stamp"):
        stamp.text = _seconds(stamp.value, frequency)
    if (overflow := root.get("overflow")) and isinstance(overflow.value, int) and overflow.value > 0:
        overflow.text = f"{byte_count(overflow.value)} of counters did not fit; raise -XX:PerfDataMemorySize"


def _seconds(ticks: object, frequency: object) -> str | None:
    if isinstance(ticks, int) and isinstance(frequency, int) and frequency > 0:
        return f"{ticks / frequency:.6f} s"
    return None


def _name_instances(root: Node) -> None:
    """Gives each finding the address of its counter, or else of the region."""
    for instance in (*entries_of(root), root):
        for node in (instance, *instance.children):
            node.findings = [replace(each, at=instance.at) if each.at is None else each for each in node.findings]
