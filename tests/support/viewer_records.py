"""Files of many records, with their specs."""

import struct

FIXED_SPEC = """\
meta: {id: readings, endian: le}
seq:
  - {id: magic, contents: READ}
  - {id: records, type: record, repeat: eos}
types:
  record:
    seq:
      - {id: id, type: u4}
      - {id: kind, type: u1, enum: kind}
      - {id: place, type: place}
      - {id: weight, type: f4}
  place:
    seq: [{id: shelf, type: s2}]
enums:
  kind: {0: bolt, 1: nut, 2: washer}
"""
VARYING_SPEC = """\
meta: {id: names, endian: le}
seq:
  - {id: records, type: record, repeat: until, repeat-until: _.name == "last"}
types:
  record:
    seq:
      - {id: id, type: u4}
      - {id: len, type: u1}
      - {id: name, type: str, size: len, encoding: UTF-8}
"""
KINDS = ("bolt", "nut", "washer")
FIXED_SIZE = 11


def fixed_values(number):
    return 1000 + number, number % len(KINDS), 50 - number % 100, number / 4


def fixed_at(number):
    return len(b"READ") + FIXED_SIZE * number


def fixed_bytes(count):
    return b"READ" + b"".join(struct.pack("<IBhf", *fixed_values(number)) for number in range(count))


def varying_records(count):
    names = [*(b"n%d" % number for number in range(count - 1)), b"last"]
    return [struct.pack("<IB", number, len(name)) + name for number, name in enumerate(names)]


def varying_bytes(count):
    return b"".join(varying_records(count))


def save(folder, name, data, spec):
    """Returns the arguments that open the file with its spec."""
    (folder / f"{name}.bin").write_bytes(data)
    (folder / f"{name}.ksy").write_text(spec)
    return folder / f"{name}.bin", str(folder / f"{name}.ksy")
