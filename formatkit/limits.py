"""Bounds on what an input may ask for."""

from __future__ import annotations

from dataclasses import field

from formatkit.errors import LimitError
from formatkit.frozen import frozen

DEEPEST = 5000
"""No `depth` allows more levels, since each takes room on the stack."""


@frozen
class Limits:
    """Each limit lies well above what real dumps need, and has a `--max-NAME` option."""

    depth: int = field(default=200, metadata={"help": "levels of nesting"})
    count: int = field(default=20_000_000, metadata={"help": "elements of one array or list"})
    string: int = field(default=64 << 20, metadata={"help": "bytes of one string or field"})
    unpacked: int = field(default=256 << 30, metadata={"help": "bytes that an input unpacks to"})
    raw: int = field(default=1 << 30, metadata={"help": "unpacked bytes that are no part of a core"})

    def require(self, limit: str, amount: int, what: str, address: int | None = None) -> None:
        """Raise LimitError if `amount` is past the named limit. `what` says what was measured."""
        allowed = getattr(self, limit)
        if limit == "depth" and amount > DEEPEST:
            raise LimitError(f"{what} is {amount:,}, past the {DEEPEST:,} levels that formatkit can follow", address)
        if amount > allowed:
            raise LimitError(
                f"{what} is {amount:,}, past the limit of {allowed:,}; raise it with --max-{limit}", address
            )
