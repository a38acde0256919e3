"""Small run-time images, laid out as libjimage/imageFile.hpp describes them."""

import struct
import zlib
from itertools import count

_SEED = 0x01000193


def _hash(name, seed=_SEED):
    for byte in name:
        seed = ((seed * _SEED) ^ byte) % (1 << 32)
    return seed % (1 << 31)


def _perfect_hash(names):
    """The redirect table, and the name in each slot. Every bucket gets a seed of its own."""
    length = len(names)
    buckets = [[name for name in names if _hash(name) % length == bucket] for bucket in range(length)]
    redirect, slots = [0] * length, [None] * length
    for bucket in sorted(range(length), key=lambda bucket: -len(buckets[bucket])):
        if len(buckets[bucket]) == 1:
            redirect[bucket] = -1 - slots.index(None)
            slots[slots.index(None)] = buckets[bucket][0]
        elif buckets[bucket]:
            for seed in count(1):
                places = {_hash(name, seed) % length: name for name in buckets[bucket]}
                if len(places) == len(buckets[bucket]) and not any(slots[place] for place in places):
                    break
                assert seed < 10_000, "these names have no perfect hash; use an odd number of them"
            redirect[bucket] = seed
            for place, name in places.items():
                slots[place] = name
    return redirect, slots


def jimage(resources, order="<", zipped=False):
    """`resources` has the bytes for each name such as b"/java.base/java/lang/Object.class"."""
    strings, locations, contents, offsets = bytearray(b"\0"), bytearray(b"\0"), bytearray(), {}

    def string(text):
        if (b"\0" + text + b"\0") not in strings and text:
            strings.extend(text + b"\0")
        return strings.index(b"\0" + text + b"\0") + 1 if text else 0

    for name, data in resources.items():
        module, _, path = name[1:].partition(b"/")
        parent, _, file = path.rpartition(b"/")
        base, _, extension = file.partition(b".")
        stored = data
        if zipped:
            packed = zlib.compress(data)
            stored = struct.pack(f"{order}IQQIiB", 0xCAFEFAFA, len(packed), len(data), string(b"zip"), -1, 1) + packed
        values = [*map(string, (module, parent, base, extension)), len(contents), zipped * len(stored), len(data)]
        offsets[name] = len(locations)
        for kind, value in enumerate(values, 1):
            if length := (value.bit_length() + 7) // 8:
                locations += bytes([(kind << 3) | (length - 1)]) + value.to_bytes(length)
        locations.append(0)
        contents += stored
    redirect, slots = _perfect_hash(list(resources))
    length = len(slots)
    header = struct.pack(f"{order}7I", 0xCAFEDADA, 1 << 16, 0, length, length, len(locations), len(strings))
    tables = struct.pack(f"{order}{length}i{length}I", *redirect, *map(offsets.get, slots))
    return header + tables + locations + strings + contents


RESOURCES = {b"/app/a/b/Note.txt": b"a note, " * 4, b"/app/LICENSE": b"none", b"/lib/empty.dat": b""}
