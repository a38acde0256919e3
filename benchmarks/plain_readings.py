"""What a user of plain Kaitai would write to print the benchmark's records: PARSER DATA rows|tree."""

from __future__ import annotations

import json
import runpy
import sys
from typing import Any

_FIRST_RECORD, _RECORD_SIZE = 4, 16


def values(record: Any) -> dict[str, Any]:
    return {
        "id": record.id,
        "kind": record.kind.name,
        "live": record.live,
        "level": record.level,
        "delta": record.delta,
        "weight": record.weight,
    }


def main(parser: str, data: str, shape: str) -> None:
    with open(data, "rb") as file:
        readings = runpy.run_path(parser)["Readings"].from_bytes(file.read())
    if shape == "tree":
        print(json.dumps({"count": readings.count, "records": list(map(values, readings.records))}, indent=2))
        return
    encode = json.JSONEncoder(separators=(",", ":")).encode
    with open(sys.stdout.fileno(), "w", encoding="utf-8") as out:
        for index, record in enumerate(readings.records):
            place = {"at": hex(_FIRST_RECORD + index * _RECORD_SIZE), "index": index}
            out.write(encode(place | values(record)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
