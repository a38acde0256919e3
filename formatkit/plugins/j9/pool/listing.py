"""Pools, puddles and used slots as tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from formatkit import Column, Finding, Input, Labels, Options, Table, UsageError
from formatkit.jvm.j9.libraries import Names
from formatkit.jvm.j9.pools import Puddle, all_used_slots, read_puddle
from formatkit.jvm.j9.report import Report
from formatkit.plugins.j9.pool.checks import misplacement
from formatkit.plugins.j9.pool.selection import given_shape, required_pools

_Origin = dict[str, Any]
"""The cells that a row takes from its pool."""


def list_pools(input: Input, columns: Sequence[Column]) -> Table:
    (pools, findings), names = required_pools(input), Names(input)
    rows = [
        {
            "at": pool.address,
            "address": pool.address,
            "used_count": pool.count,
            "capacity": pool.shape.capacity * len(pool.puddles),
            "element_size": pool.shape.element_size,
            "elements_per_puddle": pool.shape.elements,
            "uses_holes": pool.shape.holes,
            "puddles": len(pool.puddles),
            "bytes": (pool.shape.puddle_size or 0) * len(pool.puddles),
            "owner": pool.owner,
            "callsite": names.string(pool.site),
        }
        for pool in pools
    ]
    return Table.from_rows(columns, rows, [*findings, *names.findings])


def list_puddles(input: Input, columns: Sequence[Column], options: Options) -> Table:
    puddles, findings = _puddles(input, options)
    rows = (
        {
            "at": puddle.address,
            "address": puddle.address,
            "used": puddle.used,
            "capacity": puddle.shape.capacity,
            "first_element": puddle.first_element,
            **origin,
        }
        for origin, puddle in puddles
    )
    return Table.from_rows(columns, rows, findings)


def list_slots(input: Input, columns: Sequence[Column], options: Options) -> Table:
    if options["elements"] is not None and options["element_size"] is None:
        raise UsageError("the addresses of slots need -o element_size=N")
    found, findings = _puddles(input, options)
    findings += [misplacement(input.memory, puddle) for _, puddle in found if puddle.misplaced]
    found = [(origin, puddle) for origin, puddle in found if not puddle.misplaced]
    input.limits.require("count", sum(puddle.shape.elements for _, puddle in found), "the number of slots")
    rows, indexes = all_used_slots([puddle for _, puddle in found])
    described = [(puddle.address, puddle.first_element, puddle.shape.element_size) for _, puddle in found]
    addresses, firsts, sizes = np.array(described, np.uint64).reshape(-1, 3).T
    elements = firsts[rows] + indexes.astype(np.uint64) * sizes[rows]
    data = {"at": elements, "address": elements, "puddle": addresses[rows], "index": indexes, "size": sizes[rows]}
    origins = {key: Labels(rows, [origin.get(key) for origin, _ in found]) for key in ("pool", "owner", "callsite")}
    return Table(columns, {**data, **origins}, findings)


def _puddles(input: Input, options: Options) -> tuple[list[tuple[_Origin, Puddle]], list[Finding]]:
    puddles: list[tuple[_Origin, Puddle]] = []
    if shape := given_shape(options):
        if input.source.process:
            raise UsageError("the options describe a puddle in raw bytes; the pools of a dump are listed without them")
        report = Report(input)
        with report.reading("the puddle", input.start):
            puddles.append(({}, read_puddle(input.memory, input.start, shape, input.limits)))
        return puddles, report.findings
    (pools, findings), names = required_pools(input), Names(input)
    for pool in pools:
        origin = {"pool": pool.address, "owner": pool.owner, "callsite": names.string(pool.site)}
        puddles += [(origin, puddle) for puddle in pool.puddles]
    return puddles, [*findings, *names.findings]
