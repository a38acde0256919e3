"""Small HPROF files with every kind of record, laid out as the comment atop heapDumper.cpp describes them."""

import struct

BASE, POINT, POINTS = 0x100, 0x200, 0x300
NAMES = {
    1: b"Base",
    2: b"Point",
    3: b"[LPoint;",
    4: b"x",
    5: b"next",
    6: b"main",
    7: b"nul\xc0\x80 \xed\xa0\xbd\xed\xb8\x80",
}
PRIMITIVES = {4: "?", 5: "H", 6: "f", 7: "d", 8: "b", 9: "h", 10: "i", 11: "q"}
OBJECTS = [("instance", 0x1000, -5), ("array", 0x1010, [0x1000, 0]), (5, 0x1020, [104, 105]), (11, 0x1030, [-1])]


def hprof(id_size=8, version="1.0.2", objects=OBJECTS):
    """Each of `objects` is "instance", "array" or a primitive type, an id, and a Point's x or the elements."""

    def pack(codes, *values):
        return struct.pack(">" + codes.replace("P", "Q" if id_size == 8 else "I"), *values)

    def record(tag, body=b""):
        return pack("BII", tag, 9, len(body)) + body

    def class_dump(id, parent, statics, fields):
        head = pack("BPIPPPPPPI", 0x20, id, 1, parent, 0, 0, 0, 0, 0, 16)
        counted = (pack("H", len(each)) + b"".join(each) for each in ([pack("HBh", 3, 9, -2)], statics, fields))
        return head + b"".join(counted)

    def object_dump(kind, id, content):
        if kind == "instance":
            return pack("BPIPIiPh", 0x21, id, 1, POINT, 4 + id_size + 2, content, id, 7)
        if kind == "array":
            return pack(f"BPIIP{len(content)}P", 0x22, id, 1, len(content), POINTS, *content)
        return pack(f"BPIIB{len(content)}{PRIMITIVES[kind]}", 0x23, id, 1, len(content), kind, *content)

    classes = [
        class_dump(BASE, 0, [], [pack("PB", 4, 9)]),
        class_dump(
            POINT, BASE, [pack("PBP", 5, 2, 0x1000), pack("PBd", 4, 7, 1.5)], [pack("PB", 4, 10), pack("PB", 5, 2)]
        ),
    ]
    roots = {0xFF: "", 1: "P", 2: "II", 3: "II", 4: "I", 5: "", 6: "I", 7: "", 8: "II"}
    heap = [
        b"".join(classes),
        b"".join(object_dump(*each) for each in objects),
        b"".join(pack(f"BP{codes}", tag, 0x1000, *[1] * len(codes)) for tag, codes in roots.items()),
    ]
    records = [
        *(record(1, pack("P", id) + text) for id, text in NAMES.items()),
        *(record(2, pack("IPIP", serial, id, 1, serial)) for serial, id in enumerate((BASE, POINT, POINTS), 1)),
        record(3, pack("I", 3)),
        record(4, pack("PPPPIi", 1, 6, 4, 4, 2, -3)),
        record(5, pack("IIIP", 1, 1, 1, 1)),
        record(7, pack("IIQQ", 1, 2, 3, 4)),
        record(0x0A, pack("IPIPPP", 1, 0x1000, 1, 6, 6, 0)),
        record(0x0B, pack("I", 1)),
        record(0x0E, pack("IH", 3, 4)),
    ]
    if version == "1.0.1":
        records.append(record(0x0C, b"".join(heap)))
    else:
        records += *(record(0x1C, segment) for segment in heap), record(0x2C)
    records += (
        record(6, pack("HfIIQQIB6I", 2, 0.5, 1, 2, 3, 4, 1, 10, 2, 1, 5, 6, 7, 8)),
        record(0x0D, pack("4I", 9, 1, 9, 1)),
    )
    return b"JAVA PROFILE %b\0" % version.encode() + pack("IQ", id_size, 86_400_000) + b"".join(records)
