"""What a table's columns are."""

from __future__ import annotations

import json
import math
from typing import Any, Literal

from formatkit.frozen import frozen

ColumnKind = Literal["address", "integer", "text", "boolean", "list", "record", "mixed", "float"]


@frozen
class Column:
    """One key of a format's rows. Any cell may be None.

    An address is an int in Python and a hex string in output. A `quantity` is totalled when rows are
    grouped. A column that is a `detail` is left out of output for people, unless it is asked for.
    A record is a dict of the columns in `fields`. A mixed column has integers, text and lists side by side.
    """

    name: str
    kind: ColumnKind = "text"
    help: str = ""
    quantity: bool = False
    detail: bool = False
    fields: tuple[Column, ...] = ()

    def text(self, value: Any) -> str:
        """A cell as text; empty for None. Nothing in it is escaped."""
        if value is None:
            return ""
        if self.kind == "address":
            return f"{value:#x}"
        if self.kind == "record":
            return " ".join(f"{field.name}={field.text(value[field.name])}" for field in self.fields)
        return _plain_text(value)

    def json(self, value: Any) -> Any:
        """A cell as a JSON value. An address is a string, since jq and JavaScript round large numbers."""
        if value is not None and self.kind == "record":
            return {field.name: field.json(value[field.name]) for field in self.fields}
        if isinstance(value, float):
            return float_json(value)
        return f"{value:#x}" if value is not None and self.kind == "address" else value


def float_json(number: float) -> float | str:
    """JSON has only finite numbers, so "NaN" and "Infinity" go as strings."""
    return number if math.isfinite(number) else json.dumps(number)


def _plain_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


AT = Column("at", "address", "where `decode --at` shows this row")
MEMBER = Column("member", "text", "the file in the archive or folder", detail=True)
