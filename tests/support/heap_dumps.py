"""The VM's answers about its heap: jcmd's histogram, and an HPROF file read one record at a time."""

import re
import struct
from collections import Counter, defaultdict
from dataclasses import dataclass, field

_SIZES = {4: 1, 5: 2, 6: 4, 7: 8, 8: 1, 9: 2, 10: 4, 11: 8}
_OBJECT = 2
# The ids and the four-byte numbers of each kind of root.
_ROOTS = {0xFF: (1, 0), 1: (2, 0), 2: (1, 2), 3: (1, 2), 4: (1, 1), 5: (1, 0), 6: (1, 1), 7: (1, 0), 8: (1, 2)}


def plain_name(name):
    """Each tool has its own way to write the address in a hidden class's name."""
    return re.sub(r"[/+](0x[0-9a-f]+|\d+)(?=;?$)", "", name.replace(".", "/"))


def histogram(text):
    """The count and bytes of each class."""
    counts, sizes = Counter(), Counter()
    for count, size, name in re.findall(r"^ *\d+: +(\d+) +(\d+) +(\S+)", text, re.MULTILINE):
        counts[plain_name(name)] += int(count)
        sizes[plain_name(name)] += int(size)
    return {name: (counts[name], sizes[name]) for name in counts}


@dataclass
class Class:
    parent: int
    loader: int
    statics: dict
    fields: list


@dataclass
class HeapDump:
    """`objects` has, by id, a class's name with the fields by class and name, or with the elements."""

    classes: dict = field(default_factory=dict)
    names: dict = field(default_factory=dict)
    objects: dict = field(default_factory=dict)
    roots: dict = field(default_factory=lambda: defaultdict(list))
    stacks: dict = field(default_factory=dict)

    def references(self, oop):
        if oop in self.classes:
            values = self.classes[oop].statics.values()
            return [self.classes[oop].loader, *(value for value in values if isinstance(value, int))]
        content = self.objects[oop][1]
        values = content.values() if isinstance(content, dict) else content if isinstance(content, list) else ()
        return [value for value in values if isinstance(value, int)]


class _Reader:
    """A reference is read as an integer, and any other value as its bytes."""

    def __init__(self, data, at, id_size=0):
        self.data, self.at, self.id_size = data, at, id_size

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return bytes(self.data[self.at - size : self.at])

    def number(self, size=4):
        return int.from_bytes(self.take(size))

    def id(self):
        return self.number(self.id_size)

    def value(self, type):
        return self.id() if type == _OBJECT else self.take(_SIZES[type])


def read_hprof(path):
    data, dump, texts, frames, raw = memoryview(path.read_bytes()), HeapDump(), {}, {}, {}
    file = _Reader(data, len("JAVA PROFILE 1.0.2\0"))
    id_size, _ = file.number(), file.number(8)
    while file.at < len(data):
        tag, _, size = struct.unpack(">BII", file.take(9))
        body = _Reader(file.take(size), 0, id_size)
        if tag == 1:
            texts[body.id()] = body.data[id_size:].decode(errors="replace")
        elif tag == 2:
            _, oop, _ = body.number(), body.id(), body.number()
            dump.names[oop] = plain_name(texts[body.id()])
        elif tag == 4:
            number, method, _, source, _ = body.id(), body.id(), body.id(), body.id(), body.number()
            frames[number] = texts[method], texts.get(source), struct.unpack(">i", body.take(4))[0]
        elif tag == 5:
            serial, _ = body.number(), body.number()
            dump.stacks[serial] = [frames[body.id()] for _ in range(body.number())]
        while tag in (0x0C, 0x1C) and body.at < size:
            _read_sub_record(body, dump, texts, raw)
    for oop, (klass, content) in raw.items():
        values, holder, body = {}, klass, _Reader(content, 0, id_size)
        while holder:
            values |= {(dump.names[holder], name): body.value(type) for name, type in dump.classes[holder].fields}
            holder = dump.classes[holder].parent
        assert body.at == len(content)
        dump.objects[oop] = dump.names[klass], values
    return dump


def _read_sub_record(body, dump, texts, raw):
    tag = body.number(1)
    if tag in _ROOTS:
        ids, numbers = _ROOTS[tag]
        dump.roots[tag].append([body.id() for _ in range(ids)] + [body.number() for _ in range(numbers)])
        return
    oop, _ = body.id(), body.number()
    if tag == 0x20:
        parent, loader, *_ = (body.id() for _ in range(6))
        _, constants = body.number(), body.number(2)
        assert constants == 0
        statics = {texts[body.id()]: body.value(body.number(1)) for _ in range(body.number(2))}
        fields = [(texts[body.id()], body.number(1)) for _ in range(body.number(2))]
        dump.classes[oop] = Class(parent, loader, statics, fields)
    elif tag == 0x21:
        raw[oop] = body.id(), body.take(body.number())
    elif tag == 0x22:
        length, klass = body.number(), body.id()
        elements = struct.unpack(f">{length}{'Q' if body.id_size == 8 else 'I'}", body.take(length * body.id_size))
        dump.objects[oop] = dump.names[klass], list(elements)
    else:
        assert tag == 0x23
        length, type = body.number(), body.number(1)
        dump.objects[oop] = "[" + "ZCFDBSIJ"[type - 4], body.take(length * _SIZES[type])
