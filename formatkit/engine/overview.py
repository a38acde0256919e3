"""The tree of an input that holds many instances: a branch for each format that applies."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from formatkit.model.description import Info
from formatkit.model.node import LazyNodes, Link, Node

if TYPE_CHECKING:
    from formatkit.model.table import Table

_COLUMNS_IN_LABEL = 6


def root(info: Info, branches: list[Node]) -> Node:
    facts = (info.vm, info.version, info.arch, f"{info.endian}-endian" if info.arch else None, info.container)
    lacking = [Node(name, text=f"unavailable: {reason}") for name, reason in info.unavailable.items()]
    return Node("overview", text=", ".join(filter(None, facts)), children=[*branches, *lacking])


def branch(format: str, summary: str, table: Table, blaming: Callable[[], AbstractContextManager[None]]) -> Node:
    """A link for each row. Rows are made inside `blaming()`, since that runs the plugin's code."""
    shown = [column for column in table.columns if not column.detail and column.kind != "address"][:_COLUMNS_IN_LABEL]
    table = table.select("at", *(column.name for column in shown), *{"member"}.intersection(table.names))

    def row_node(index: int) -> Node:
        with blaming():
            row = table[index]
        label = " ".join(f"{c.name}={c.text(row[c.name])}" for c in shown if row[c.name] not in (None, "", []))
        return Node(f"[{index}]", text=label, link=Link(row["at"], format, member=row.get("member")))

    # Damage is the business of `check`; here it only marks the branch.
    findings = [replace(finding, severity="warning") for finding in table.findings]
    rows = LazyNodes(len(table), row_node, ordered=False, damaged=())
    return Node(format, text=summary, kind="array", children=rows, findings=findings)
