"""Builds OpenJ9's structures in memory, for any byte order and word size.

The structures that a blob describes are laid out here in an order of our own, so that a decoder that
assumed a real build's offsets would fail.
"""

import struct
from functools import reduce
from operator import xor
from types import SimpleNamespace

from formatkit.testing import Image

LIVE = (0xB1234567, 0xB7654321)
FREED = (0xBADBAD67, 0xBADBAD21)

_STRUCTS = {
    "J9RAS": "eyecatcher:U8[8] bitpattern1:U32 bitpattern2:U32 version:I32 length:I32 ddrData:void* vm:UDATA "
    "hostname:U8[32] osname:U8[16] crashInfo:J9RASCrashInfo* pid:UDATA serviceLevel:U8*",
    "J9RASCrashInfo": "failingThread:J9VMThread* gpInfo:U8*",
    "J9JavaVM": "lockwordMode:UDATA javaVM:J9JavaVM* j9ras:J9RAS* extendedRuntimeFlags2:U32 mainThread:J9VMThread* "
    "classMemorySegments:J9MemorySegmentList* classLoaderBlocks:J9Pool* jniGlobalReferences:J9Pool* "
    "lockwordExceptions:J9HashTable* hiddenInstanceFields:J9HiddenInstanceField* dCacheLineSize:UDATA",
    "J9VMThread": "osThread:J9Thread* monitorEnterRecordPool:J9Pool* linkNext:J9VMThread*",
    "J9Thread": "tid:UDATA library:J9ThreadLibrary*",
    "J9ThreadLibrary": "thread_pool:J9Pool*",
    "J9ClassLoader": "flags:UDATA jniIDs:J9Pool*",
    "J9HashTable": "tableName:U8* listNodePool:J9Pool*",
    "J9Pool": "elementSize:UDATA",
    "J9MemorySegmentList": "nextSegment:J9MemorySegment* segmentPool:J9Pool*",
    "J9MemorySegment": "heapAlloc:U8* heapBase:U8* type:UDATA classLoader:J9ClassLoader* nextSegment:J9MemorySegment*",
    "J9HiddenInstanceField": "next:J9HiddenInstanceField* shape:void* className:J9UTF8*",
    "J9UTF8": "length:U16",
    "J9Class": "eyecatcher:UDATA classLoader:J9ClassLoader* romClass:J9ROMClass* classDepthAndFlags:UDATA "
    "superclasses:void** classFlags:U32 lockOffset:UDATA totalInstanceSize:UDATA backfillOffset:IDATA "
    "instanceDescription:UDATA* instanceLeafDescription:UDATA* finalizeLinkOffset:UDATA "
    "selfReferencingField1:UDATA selfReferencingField2:UDATA nextClassInSegment:J9Class*",
    "J9ArrayClass": "same:U8[40] leafComponentType:J9Class* arity:UDATA",
    "J9ROMClass": "romSize:U32 modifiers:U32 extraModifiers:U32 className:SRP superclassName:SRP outerClassName:SRP "
    "interfaceCount:U32 interfaces:SRP innerClassCount:U32 innerClasses:SRP romFieldCount:U32 romFields:SRP "
    "romMethodCount:U32 romMethods:SRP ramConstantPoolCount:U32 romConstantPoolCount:U32 cpShapeDescription:SRP "
    "majorVersion:U16 minorVersion:U16",
}
_CODES = {"U16": "H", "U32": "I", "I32": "i", "SRP": "i", "UDATA": "P", "IDATA": "P"}


class J9Image(Image):
    def __init__(self, endian="little", word_size=8, base=0x10000, more_fields=None):
        super().__init__(endian, word_size, base)
        self.tag_size = 32 if word_size == 8 else 24
        more = more_fields or {}
        self.structs = {name: self._lay_out(f"{fields} {more.get(name, '')}") for name, fields in _STRUCTS.items()}
        self._strings = {}
        self._categories = {}

    def _lay_out(self, fields):
        offset, laid_out = 0, {}
        for name, kind in (field.split(":") for field in fields.split()):
            code = f"{kind[3:-1]}s" if kind.endswith("]") else _CODES.get(kind, "P")
            size = len(self.pack(code, b"" if code.endswith("s") else 0))
            offset += 0 if code.endswith("s") else -offset % size
            laid_out[name] = SimpleNamespace(offset=offset, code=code, kind=kind)
            offset += size
        return SimpleNamespace(size=offset + -offset % self.word_size, fields=laid_out)

    def field(self, address, struct_name, name):
        return address + self.structs[struct_name].fields[name].offset

    def new(self, struct_name, align=8, **values):
        address = self.allocate(self.structs[struct_name].size, align)
        self.put(address, struct_name, **values)
        return address

    def put(self, address, struct_name, **values):
        for name, value in values.items():
            field = self.structs[struct_name].fields[name]
            if field.kind == "SRP":
                self.point(address + field.offset, value)
            else:
                self.store(address + field.offset, field.code, self.word(value) if field.code == "P" else value)

    def word(self, value):
        return value % (1 << 8 * self.word_size)

    def point(self, at, target, code="i"):
        """Store a self-relative pointer."""
        self.store(at, code, target and target - at)

    def string(self, text):
        if text not in self._strings:
            self._strings[text] = self.add_string(text)
        return self._strings[text]

    def category(self, name):
        if name not in self._categories:
            self._categories[name] = self.add(self.pack("P", self.string(name)) + bytes(5 * self.word_size))
        return self._categories[name]

    def tag(self, at, eyecatcher, size, site, category):
        fields = self.pack("PPP", size, site, category).ljust(self.tag_size - 8, b"\xdd")
        words = struct.unpack(f"{'<' if self.endian == 'little' else '>'}{len(fields) // 4}I", fields)
        sum_check = reduce(xor, words, eyecatcher ^ (at >> 32) ^ (at & 0xFFFFFFFF))
        self.write(at, self.pack("II", eyecatcher, sum_check) + fields)

    def block(self, size, site="alloc.c:1", category="VM", eyecatchers=LIVE, at=None):
        """A tagged block. `site` is text or the address of some."""
        pointers = self.string(site) if isinstance(site, str) else site, self.category(category)
        padded = size + -size % 8
        at = at or self.allocate(2 * self.tag_size + padded, self.word_size)
        data, footer = at + self.tag_size, at + self.tag_size + padded
        self.tag(at, eyecatchers[0], size, *pointers)
        self.write(data + size, b"\xdd" * (padded - size))
        self.tag(footer, eyecatchers[1], size, *pointers)
        return SimpleNamespace(at=at, data=data, size=size, footer=footer, end=footer + self.tag_size)

    def pool(self, element_size, elements, used, holes=False, site="pool.c:1", eyecatchers=LIVE):
        """A pool with a puddle for each collection of slots in `used`. With no `eyecatchers` it has no tags."""

        def allocate(size):
            return self.block(size, site, eyecatchers=eyecatchers).data if eyecatchers else self.allocate(size)

        word, callsite = self.word_size, self.string(site)
        alignment = 16 * element_size if holes else 8
        puddle_size = 7 * word + 8 + 4 * -(-elements // 32) + alignment + elements * element_size
        address, puddle_list = allocate(8 * word + 8), allocate(3 * word)
        self.store(address, "PPP", element_size, elements, puddle_size)
        self.point(address + 3 * word, puddle_list, "p")
        self.store(address + 6 * word, "PPHH", callsite, 0, 8, 32 * holes)
        self.store(puddle_list, "P", sum(map(len, used)))
        puddles, link = [], puddle_list + word
        for slots in used:
            puddles.append(self._puddle(allocate(puddle_size), element_size, elements, set(slots), holes, alignment))
            self.point(link, puddles[-1].at, "p")
            if len(puddles) > 1:
                self.point(puddles[-1].at + word + 8, puddles[-2].at, "p")
            link = puddles[-1].next_link
        return SimpleNamespace(at=address, list=puddle_list, puddles=puddles)

    def _puddle(self, at, element_size, elements, used, holes, alignment):
        word, words = self.word_size, -(-elements // 32)
        bitmap = at + 7 * word + 8
        first = bitmap + 4 * words + -(bitmap + 4 * words) % alignment
        self.store(at, "P", len(used))
        self.point(at + word, first)
        for index in range(words):
            bits = "".join("0" if 32 * index + bit in used else "1" for bit in range(32))
            self.store(bitmap + 4 * index, "I", int(bits, 2))
        slots, link = range(first, first + elements * element_size, element_size), at + word + 4
        for slot, element in enumerate(slots):
            if slot not in used and not (holes and slot % 16 == 0):
                self.point(link, element)
                link = element
        return SimpleNamespace(at=at, bitmap=bitmap, slots=slots, used=sorted(used), next_link=at + 2 * word + 8)

    def blob(self, constants, without=None):
        """The blob that describes `structs`, but for a field `without`. `constants` has a dict for each structure."""
        strings, offsets, records = bytearray(), {}, bytearray()

        def name(text):
            if text not in offsets:
                offsets[text] = len(strings)
                strings.extend(self.pack("H", len(text)) + text.encode() + bytes(len(text) % 2))
            return offsets[text]

        names = [*self.structs, *constants]
        for struct_name in names:
            described = self.structs.get(struct_name, SimpleNamespace(size=0, fields={}))
            values = constants.get(struct_name, {})
            fields = {key: field for key, field in described.fields.items() if f"{struct_name}.{key}" != without}
            records += self.pack("5I", name(struct_name), 0xFFFFFFFF, described.size, len(fields), len(values))
            for field_name, field in fields.items():
                records += self.pack("3I", name(field_name), name(_type_name(field.kind)), field.offset)
            for key, value in values.items():
                records += self.pack("IQ", name(key), value)
        bit_order = 1 if self.endian == "little" else 2
        header = self.pack("IBBBxIII", 1, 1, self.word_size, bit_order, len(records), len(strings), len(names))
        return self.add(header + records + strings)


def _type_name(kind):
    if kind == "SRP":
        return "J9SRP(U8)"
    return "U8[]" if kind.endswith("]") else f"struct {kind}" if kind.startswith("J9") else kind
