"""Finds the counters of an input, and gives them as a tree, rows, places or a description."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from formatkit import Description, Finding, Input, InputError, Node, Options, Place, Table, UnavailableError, plural
from formatkit.jvm import Unreadable, hotspot
from formatkit.plugins.hotspot import is_raw
from formatkit.plugins.hotspot.perfdata import MAGIC, PerfData, has_magic, is_counters_file
from formatkit.plugins.hotspot.perfdata.tree import counter_value, entries_of, read_tree

# Up to here HotSpot had version numbers of its own, such as 25.472 for JDK 8.
_OLD_JDK_PREFIX = "1."


def decode(input: Input, at: int | None, options: Options) -> Node:
    """An address is that of a counter, on which the focus then lies, or of a region anywhere in the input."""
    if at is not None and has_magic(input, at) and not any(places(input, at)):
        return read_tree(input, _rest_of(input, at))
    region = _require_region(input)
    if at is not None and not _holds(region, at):
        raise InputError(f"no counter is at {at:#x}; `formatkit list` gives their addresses")
    return read_tree(input, region)


def table(input: Input, options: Options) -> Table:
    try:
        root = read_tree(input, _require_region(input))
    except UnavailableError:
        raise
    except Unreadable as error:
        return Table.from_rows(PerfData.columns, [], [Finding.from_error(error, "the counters can't be found")])
    overflow = root.get("overflow")
    notes = [overflow.text] if overflow and overflow.text else []
    return Table.from_rows(PerfData.columns, _rows(root), root.all_findings(), notes)


def places(input: Input, address: int) -> Iterator[Place]:
    region = _find_region(input)
    if region is None or not _holds(region, address):
        return
    yield Place(PerfData.name, region.start, region.size, "the VM's performance counters")
    for entry in entries_of(read_tree(input, region)):
        if entry.at is not None and entry.covers(address):
            yield Place(PerfData.name, entry.at, entry.size or 0, f"counter {entry.text or entry.name}")


def ranges(input: Input) -> Iterator[range]:
    """With the padding, which nothing reads."""
    if region := _find_region(input):
        yield range(region.start, region.start + region.size)


def describe_file(input: Input) -> Description:
    root = read_tree(input, _require_region(input))
    rows = list(_rows(root))
    strings = {row["name"]: row["value"] for row in rows if isinstance(row["value"], str)}
    version = strings.get("java.property.java.version")
    if not (version and version.startswith(_OLD_JDK_PREFIX)):
        version = strings.get("java.property.java.vm.version", version)

    description = Description("HotSpot", version, commands=[("list", PerfData.name)])
    order = root.get("byte_order")
    facts = ["an hsperfdata file", plural(len(rows), "performance counter")]
    if order and order.text:
        facts.append(f"{order.text}-endian")
    description.details["content"] = ", ".join(facts)
    if command := strings.get("sun.rt.javaCommand"):
        words = ("java", strings.get("java.rt.vmArgs"), command)
        description.details["command_line"] = " ".join(filter(None, words))
    if findings := root.all_findings():
        description.warnings.append(f"{findings[0].message}; `formatkit check` gives all findings")
    return description


def _rows(root: Node) -> Iterator[dict[str, Any]]:
    """A row for each entry of which the name or the value could be read."""
    for entry in entries_of(root):
        value = entry.get("value")
        if entry.text is None and value is None:
            continue
        yield {
            "at": entry.at,
            "name": entry.text,
            "units": entry["data_units"].text,
            "variability": entry["data_variability"].text,
            "meaning": value.text if value else None,
            "value": counter_value(entry),
            "supported": entry["supported"].value,
        }


def _find_region(input: Input) -> hotspot.PerfMemory | None:
    if is_counters_file(input):
        return _rest_of(input, input.start)
    vm = hotspot.find(input)
    return hotspot.perf_memory(vm) if vm else None


def _require_region(input: Input) -> hotspot.PerfMemory:
    if not is_raw(input) and (lack := hotspot.why_no_counters(hotspot.require(input))):
        raise UnavailableError(lack)
    if region := _find_region(input):
        return region
    raise InputError(
        f"{input.name} is no hsperfdata file, which starts with {MAGIC.hex(' ')}; "
        "a running JVM keeps one as /tmp/hsperfdata_USER/PID"
    )


def _rest_of(input: Input, start: int) -> hotspot.PerfMemory:
    """A region of which no VM gives the size."""
    return hotspot.PerfMemory(start, input.memory.present(start))


def _holds(region: hotspot.PerfMemory, address: int) -> bool:
    return region.start <= address < region.start + region.size
