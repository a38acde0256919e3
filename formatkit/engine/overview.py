"""The tree of an input that holds many instances: a branch for each format that applies."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from formatkit.engine import describing
from formatkit.errors import FormatkitError
from formatkit.model.format import Format
from formatkit.model.node import LazyNodes, Link, Node

if TYPE_CHECKING:
    from formatkit.engine.input import Input

_COLUMNS_IN_LABEL = 6


def overview(input: Input) -> Node:
    formats = input.formats()
    if not formats:
        raise describing.nothing_applies(input)
    info = input.info()
    facts = (info.vm, info.version, info.arch, f"{info.endian}-endian" if info.arch else None, info.container)
    return Node("overview", text=", ".join(filter(None, facts)), children=[_branch(input, f) for f in formats])


def _branch(input: Input, format: Format) -> Node:
    if not format.columns:
        return Node(format.name, text=format.summary, link=Link(None, format.name))
    try:
        table = input.list(format)
    except FormatkitError as error:
        return Node(format.name, text=format.summary, kind="array").fail(error)
    shown = [column for column in table.columns if not column.detail and column.kind != "address"][:_COLUMNS_IN_LABEL]
    table = table.select("at", *(column.name for column in shown), *{"member"}.intersection(table.names))

    def row_node(index: int) -> Node:
        with input.registry.blaming(format):
            row = table[index]
        label = " ".join(f"{c.name}={c.text(row[c.name])}" for c in shown if row[c.name] not in (None, "", []))
        return Node(f"[{index}]", text=label, link=Link(row["at"], format.name, member=row.get("member")))

    # Damage is the business of `check`; here it only marks the branch.
    findings = [replace(finding, severity="warning") for finding in table.findings]
    rows = LazyNodes(len(table), row_node, ordered=False, damaged=())
    return Node(format.name, text=format.summary, kind="array", children=rows, findings=findings)
