"""HotSpot's performance counters: a spec, with a listing, a check and links on top."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import formatkit
from formatkit import AT, Column, Finding, Link, Node, Options

FREQUENCY = "sun.os.hrt.frequency"


class PerfData(formatkit.SpecFormat):
    columns = (
        AT,
        Column("name", help="the counter"),
        Column("value", "integer", "its value, if it is a number"),
        Column("units", help="none, bytes, ticks, events, string or hertz"),
        Column("variability", help="constant, monotonic or variable"),
        Column("text", help="its value, if it is a string"),
    )
    identity = ("name",)

    def __init__(self) -> None:
        summary = "HotSpot's performance counters, from /tmp/hsperfdata_USER/PID"
        super().__init__("hsperfdata", f"{__name__}.hsperfdata_ksy", summary, magic=bytes.fromhex("cafec0c0"))

    def decode(self, input: formatkit.Input, at: int | None, options: Options) -> Node:
        # In a counters file, an address is that of a row: formatkit puts the focus on it.
        tree = super().decode(input, None if self.probe(input) else at, options)
        entries = _entries(tree)
        clock = next((entry for entry in entries if entry.text == FREQUENCY), None)
        for entry in entries:
            self._explain(entry, clock)
        return tree

    def list(self, input: formatkit.Input, options: Options) -> formatkit.Table:
        if not self.probe(input):
            raise formatkit.InputError(f"{input.name} is no hsperfdata file; a JVM keeps one in /tmp/hsperfdata_USER")
        tree = self.decode(input, None, options)
        return formatkit.Table.from_rows(self.columns, map(_row, _entries(tree)), tree.all_findings())

    def check(self, input: formatkit.Input) -> Iterator[Finding]:
        yield from super().check(input)
        tree = input.decode(self)
        if (entries := tree.get("counters.entries")) is None or entries.all_findings():
            return
        used, overflow = tree["counters.used"], tree["counters.overflow"]
        if used.value != (end := entries.at + entries.size - tree.at):
            message = f"the header says that {used.value} bytes are used, but the entries end after {end}"
            yield Finding("error", message, tree.at, used.at, used.size)
        if overflow.value:
            message = f"{overflow.value} bytes of counters did not fit; raise -XX:PerfDataMemorySize"
            yield Finding("warning", message, tree.at, overflow.at, overflow.size)

    def _explain(self, entry: Node, clock: Node | None) -> None:
        """Shows a string as text, and ticks as seconds, with a link to the counter that gives their rate."""
        row = _row(entry)
        if row["text"] is not None:
            entry["body.characters"].text = row["text"]
        if row["units"] == "ticks" and row["value"] is not None and clock and (hertz := _row(clock)["value"]):
            entry["body.number"].text = f"{row['value'] / hertz:.3f} s"
            entry["body.number"].link = Link(clock.at, self.name)


def _entries(tree: Node) -> list[Node]:
    return [*(tree.get("counters.entries") or ())]


def _row(entry: Node) -> dict[str, Any]:
    """Whatever could be read of an entry."""
    fields = body.values() if (body := entry.get("body")) and body.kind == "struct" else {}
    text = fields.get("characters")
    return {
        "at": entry.at,
        "name": fields.get("name"),
        "value": fields.get("number"),
        "units": fields.get("units"),
        "variability": fields.get("variability"),
        "text": None if text is None else text.decode(errors="backslashreplace"),
    }


@formatkit.hookimpl
def register_formats(register: Callable[[formatkit.Format], None]) -> None:
    register(PerfData())
