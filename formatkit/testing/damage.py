"""Feeds a format damaged input."""

from __future__ import annotations

import io
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from formatkit.engine import opening
from formatkit.engine.format import Format
from formatkit.engine.input import Input
from formatkit.engine.registry import Registry
from formatkit.errors import FormatkitError, PluginError
from formatkit.model import export, tree_export
from formatkit.model.finding import Finding

_ROWS_DECODED = 3
_TELLING_BYTES = (b"\0", b"\xff", b"\0" * 8, b"\xff" * 4, b"\xff" * 8, b"\x7f\xff\xff\xff", b"\x80\0\0\0")


def exercise(input: Input, format: str | Format, /, **options: Any) -> list[Finding]:
    """Decode, list and check a format as the commands do, and return all that they found or refused.

    Any exception but a clear refusal of the input is raised.
    """
    chosen = input.resolve(format)[0]
    findings: list[Finding] = []
    addresses: list[int | None] = [] if input.source.process else [None]
    if chosen.columns:
        with _refusals(findings):
            table = input.list(chosen, **options)
            export.write_json_lines(table, io.StringIO())
            findings += table.findings
            addresses += table["at"][:: max(1, len(table) // _ROWS_DECODED)].tolist()
            addresses += [finding.at for finding in table.findings[:_ROWS_DECODED] if finding.at is not None]
    for at in dict.fromkeys(addresses):
        with _refusals(findings):
            tree = input.decode(chosen, at, **options)
            tree_export.write_tree_json(tree, io.StringIO())
            findings += tree.all_findings()
    if chosen in input.formats():
        with _refusals(findings):
            findings += chosen.check(input)
    if input.problems:
        raise input.problems[0]
    return findings


def cut_at_every_byte(
    data: bytes, format: str | Format, /, registry: Registry | None = None, **options: Any
) -> dict[int, list[Finding]]:
    """Exercise a format on every proper prefix of `data`. Returns what was found at each length."""
    registry = registry or Registry()
    return {
        length: exercise(opening.open(data[:length], registry=registry), format, **options)
        for length in range(len(data))
    }


def spoil_at_random(input: Input, ranges: Sequence[range], times: int, seed: int = 0) -> Iterator[int]:
    """Overwrite a few bytes in one of the ranges, yield their address, and restore them; so many times."""
    rng = random.Random(seed)
    for _ in range(times):
        address = rng.choice(rng.choice(ranges))
        flipped = bytes([input.memory.peek(address, 1).data[0] ^ (1 << rng.randrange(8))])
        data = rng.choice((flipped, rng.randbytes(rng.randint(1, 8)), rng.choice(_TELLING_BYTES)))
        data = data[: input.memory.present(address, len(data))]
        old = input.memory.write(address, data)
        try:
            yield address
        finally:
            input.memory.write(address, old)


@contextmanager
def _refusals(findings: list[Finding]) -> Iterator[None]:
    try:
        yield
    except PluginError:
        raise
    except FormatkitError as error:
        findings.append(Finding("error", str(error)))
