"""Writes ROM and RAM classes into a J9Image."""

import struct
from types import SimpleNamespace

CLASS, STRING, INT, FLOAT, LONG, DOUBLE, FIELD, STATIC_METHOD, METHOD_HANDLE, DYNAMIC = 1, 2, 3, 4, 5, 6, 7, 10, 14, 17
_NUMBERS = {INT: "i4x", FLOAT: "f4x", LONG: "q", DOUBLE: "d"}
_FIELD_PARTS = {"constant": 0x400000, "generic": 0x40000000, "annotations": 0x20000000, "type_annotations": 0x800000}
_METHOD_PARTS = {
    "generic": 0x2000000,
    "catches": 0x20000,
    "annotations": 0x20000000,
    "parameter_annotations": 0x40000000,
    "default_annotation": 0x80000000,
    "type_annotations": 0x4000000,
    "code_type_annotations": 0x4000000,
    "debug": 0x40000,
    "stack_map": 0x10000000,
    "parameters": 0x800000,
}


def field(name, signature, flags=0, **parts):
    kind = 0x20000 if signature[0] in "L[" else 0x40000 if signature in "JD" else 0
    modifiers = flags | kind | sum(_FIELD_PARTS[part] for part in parts)
    return SimpleNamespace(name=name, signature=signature, modifiers=modifiers, parts=parts)


def method(name, signature, code=b"\xac", flags=0, **parts):
    modifiers = flags | sum({_METHOD_PARTS[part] for part in parts})
    return SimpleNamespace(name=name, signature=signature, modifiers=modifiers, code=code, parts=parts)


class ClassWriter:
    """ROM classes follow each other with no gap, so their strings go into room that is set aside before."""

    def __init__(self, image, room):
        self.image = image
        self._free = image.allocate(room)
        self._arena_end = image.end
        self._texts = {}

    def _aside(self, size):
        address, self._free = self._free, self._free + size + -size % 4
        assert self._free <= self._arena_end
        return address

    def utf8(self, text):
        if text and text not in self._texts:
            data = text.encode().replace(b"\0", b"\xc0\x80")
            self._texts[text] = self._aside(2 + len(data))
            self.image.write(self._texts[text], self.image.pack("H", len(data)) + data)
        return self._texts.get(text, 0)

    def _emit(self, layout, *values):
        return self.image.add(self.image.pack(layout, *values), 1)

    def _pointers(self, *targets):
        start = self.image.end
        for target in targets:
            self.image.point(self._emit("i", 0), target)
        return start

    def _names(self, *texts):
        return self._pointers(*map(self.utf8, texts))

    def _pair(self, name, signature):
        pair = self._aside(8)
        self.image.point(pair, self.utf8(name))
        self.image.point(pair + 4, self.utf8(signature))
        return pair

    def _counted(self, parts, *names):
        for data in filter(None, map(parts.get, names)):
            self._emit(f"I{len(data) + -len(data) % 4}s", len(data), data)

    def rom(self, name, superclass=None, *, flags=0, extra=0, outer=None, pool=(), interfaces=(), inner=(), members=()):
        image = self.image
        at = image.new("J9ROMClass")
        entries = [(0,), *pool] if pool else []
        for entry in entries:
            self._entry(*entry)
        lists = {"interfaces": self._names(*interfaces), "innerClasses": self._names(*inner), "romFields": image.end}
        fields = {m.name: self.field(m) for m in members if not hasattr(m, "code")}
        lists["romMethods"] = image.end
        methods = {m.name: self._method(m) for m in members if hasattr(m, "code")}
        shape = image.end if pool else 0
        for start in range(0, len(entries), 4):
            self._emit("I", sum(entry[0] << 8 * n for n, entry in enumerate(entries[start : start + 4])))
        image.allocate(0)
        image.put(
            at, "J9ROMClass", romSize=image.end - at, modifiers=flags, extraModifiers=extra, className=self.utf8(name),
            superclassName=self.utf8(superclass), outerClassName=self.utf8(outer), interfaceCount=len(interfaces),
            innerClassCount=len(inner), romFieldCount=len(fields), romMethodCount=len(methods), majorVersion=52,
            ramConstantPoolCount=sum(entry[0] not in (LONG, DOUBLE) for entry in entries),
            romConstantPoolCount=len(entries), cpShapeDescription=shape, **lists,
        )  # fmt: skip
        return SimpleNamespace(at=at, end=image.end, fields=fields, methods=methods)

    def _entry(self, kind, *values):
        if kind in _NUMBERS:
            self._emit(_NUMBERS[kind], *values)
        elif kind in (CLASS, STRING):
            self._names(values[0], None)
        elif kind in (FIELD, STATIC_METHOD):
            self._emit("I", values[0])
            self._pointers(self._pair(*values[1:]))
        elif kind == DYNAMIC:
            self._pointers(self._pair(*values), 0)
        else:
            self._emit("II", *(values or (0, 0)))

    def field(self, member):
        at, parts = self._names(member.name, member.signature), member.parts
        self._emit("I", member.modifiers)
        if "constant" in parts:
            self._emit({"J": "q", "D": "d", "F": "f"}.get(member.signature, "i"), parts["constant"])
        if "generic" in parts:
            self._names(parts["generic"])
        self._counted(parts, "annotations", "type_annotations")
        return at

    def _method(self, member):
        at, parts, size = self._names(member.name, member.signature), member.parts, len(member.code)
        self._emit(f"IHHBBH{size + -size % 4}s", member.modifiers, 2, size & 0xFFFF, size >> 16, 1, 3, member.code)
        if extended := ("type_annotations" in parts) | ("code_type_annotations" in parts) << 1:
            self._emit("I", extended)
        if "generic" in parts:
            self._names(parts["generic"])
        if "catches" in parts:
            catches, throws = parts["catches"]
            self._emit(f"HH{4 * len(catches)}I", len(catches), len(throws), *(n for catch in catches for n in catch))
            self._names(*throws)
        self._counted(parts, *(name for name in _METHOD_PARTS if "annotation" in name))
        if parts.get("debug") == "elsewhere":
            self._pointers(self._aside(12))
        elif data := parts.get("debug"):
            self._emit(f"I{len(data)}s", 4 + len(data) + 1, data)
        table = None
        if data := parts.get("stack_map"):
            padded = len(data) + -len(data) % 4
            table = self._emit(f"I{padded}s", 4 + padded, data) + 4
        if "parameters" in parts:
            self._emit("B", len(parts["parameters"]))
            for name in parts["parameters"]:
                self._names(name)
                self._emit("H", 0x10)
            self.image.allocate(0, 4)
        return SimpleNamespace(at=at, code=at + 20, table=table)

    def ram(self, rom, parent, loader, reference_size, layout=None):
        """A J9Class. `layout` has size, lock, backfill, finalize, self, references and leaves, as offsets."""
        image = self.image
        ancestors = [*parent.ancestors, parent.at] if parent else []
        superclasses = image.add(image.pack(f"{len(ancestors)}P", *ancestors))
        size, lock, backfill, finalize, (first, second), references, leaves = layout or (0, -1, 0, 0, (0, 0), [], [])
        descriptions = [self._description(offsets, size, reference_size) for offsets in (references, leaves)]
        at = image.new(
            "J9Class", 256, eyecatcher=0x99669966, romClass=rom.at, classLoader=loader, superclasses=superclasses,
            classDepthAndFlags=len(ancestors), totalInstanceSize=size, lockOffset=lock, backfillOffset=backfill,
            finalizeLinkOffset=finalize, selfReferencingField1=first, selfReferencingField2=second,
            instanceDescription=descriptions[0], instanceLeafDescription=descriptions[1],
        )  # fmt: skip
        return SimpleNamespace(at=at, ancestors=ancestors, layout=layout, description=descriptions[0])

    def _description(self, offsets, size, reference_size):
        width, slots = 8 * self.image.word_size, size // reference_size
        marked = [offset // reference_size - 1 for offset in offsets]
        if slots < width:
            return 1 + sum(2 << slot for slot in marked)
        words = [sum(1 << slot % width for slot in marked if slot // width == n) for n in range(-(-slots // width))]
        return self.image.add(self.image.pack(f"{len(words)}P", *words))


def frames(*encoded):
    return struct.pack(">H", len(encoded)) + b"".join(encoded)
