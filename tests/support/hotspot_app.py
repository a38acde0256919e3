"""A HotSpot VM that has run a small program, so that it has classes, profiles and compiled code."""

import formatkit
from tests.support.hotspot_streams import Encoder
from tests.support.hotspot_vm import SEGMENT, EmptyVm

VERSIONS = [
    *(("x86_64", jdk) for jdk in (8, 11, 17, 21, 22, 23, 24, 25)),
    *(("aarch64", jdk) for jdk in (8, 11, 17, 25)),
    *(("x86", jdk) for jdk in (8, 17, 21)),
    *((arch, jdk) for arch in ("arm32", "ppc64", "ppc64le", "riscv64", "s390x") for jdk in (17, 25)),
]
CONSTANTS, INSTRUCTIONS, STUBS = 16, 128, 32
OOPS = (0x1111_1110, 0x2222_2220)
# An append frame at pc 1 with the class at index 1 of the constant pool, then a same frame at pc 3.
STACK_MAP = bytes.fromhex("0002 fc 0001 07 0001 01")
BYTECODE = bytes([42, 220, 0, 177])


class App(EmptyVm):
    """`classes`, `methods`, `profiles` and `nmethods` give addresses by name.

    Each of the `copies` is a further class with one profiled, compiled method.
    `encoder` packs the relocations, and `counter_cells` is what follows the count in a record with receivers.
    """

    def __init__(self, arch="x86_64", jdk=17, encoder=None, counter_cells=None, copies=0, **options):
        super().__init__(arch, jdk, segments=64 + 10 * copies, **options)
        self.encoder = encoder or Encoder.of(arch, jdk)
        self._counter_cells = int(options.get("jvmci", False) and jdk < 22) if counter_cells is None else counter_cells
        self._width = options.get("flags", {}).get("TypeProfileWidth", 2)
        self.classes, self.methods, self.consts, self.profiles, self.nmethods, self.contents = {}, {}, {}, {}, {}, {}
        self.streams, self.tables, self._segments, self._last_class = {}, {}, 0, 0
        self._last_subclass = 0
        self.loader = self.new("ClassLoaderData")
        self.set(0, "ClassLoaderDataGraph", _head=self.loader)
        for name in ("Circle", "Square", "[I"):
            self._add_class(name)
        names = ["run", "draw", *(f"copy{number}" for number in range(copies))]
        for name in names[2:]:
            self._add_class(name.title(), [name])
        self._add_class("App", ["run", "draw", "hash"])
        self._add_profile("run", self._all_records(), self._extra_records())
        self._add_block(100, self.nmethod_names[2])
        self._add_block(200, self.nmethod_names[0], used=False)
        for number, name in enumerate(names, 1):
            self._add_nmethod(name, number, tier=4 if name == "run" else 3, entry_bci=7 if name == "draw" else -1)
        for name in names[1:]:
            self._add_profile(name, self._call_sites())
        self._add_nmethod("hash", 99, tier=0, native=True)

    def open(self, folder, **options):
        return formatkit.open(self.save(folder / "app.core"), **options)

    def _symbol(self, text):
        symbol = self.new("Symbol", text.encode(), _length=len(text))
        self.heap.write(self.at(symbol, "Symbol", "_body"), text.encode())
        return symbol

    def _add_class(self, name, methods=()):
        struct, supers = "ArrayKlass" if name[0] == "[" else "InstanceKlass", self.at(0, "Klass", "_primary_supers[0]")
        klass = self.classes[name] = self.new(struct, _name=self._symbol(name), _next_link=self._last_class)
        self.set(klass, struct, _layout_helper=-1 if name[0] == "[" else 16, _super_check_offset=supers)
        self.store(klass + supers, "P", klass)
        self.set(self.loader, "ClassLoaderData", _klasses=klass)
        self._last_class = klass
        # The first class stands for java/lang/Object.
        root = next(iter(self.classes.values()))
        self.set(klass, "Klass", _class_loader_data=self.loader)
        if klass != root:
            self.set(klass, "Klass", _super=root, _next_sibling=self._last_subclass)
            self.set(root, "Klass", _subklass=klass)
            self._last_subclass = klass
        if methods:
            shape = self._symbol("Shape")
            slot = self.words(shape | 1) if self.jdk == 8 else self.heap.pack("I", 2 << 16).ljust(self.word, b"\0")
            slots = self.words(0) + slot + self.words(shape, *map(self._symbol, ("(LShape;)V", *methods)))
            tags = self.heap.add(self.heap.pack("i", 4 + len(methods)) + bytes([0, 100, 1, 1] + [1] * len(methods)))
            pool = self.new("ConstantPool", slots, _pool_holder=klass, _tags=tags)
            added = [self._add_method(method, pool, index) for index, method in enumerate(methods, 4)]
            self.method_array = self.heap.add(
                self.heap.pack("i", len(added)).ljust(self.word, b"\0") + self.words(*added)
            )
            self.set(klass, struct, _methods=self.method_array, _idnum_allocated_count=len(added))

    def _add_method(self, name, pool, index):
        const = self.consts[name] = self.new("ConstMethod", BYTECODE, _constants=pool, _name_index=index)
        self.set(const, "ConstMethod", _signature_index=3, _code_size=len(BYTECODE))
        if name not in ("draw", "hash"):
            self.set(
                const, "ConstMethod", _stackmap_data=self.heap.add(self.heap.pack("i", len(STACK_MAP)) + STACK_MAP)
            )
        self.methods[name] = self.new("Method", _constMethod=const, _access_flags=8)
        return self.methods[name]

    def _record(self, tag, bci, *cells, flags=0, trapped=False):
        """A trap is a failed class check that led to recompilation."""
        if self.jdk == 8:
            header = self.heap.pack("BBH", tag, flags | 0xC0 * trapped, bci).ljust(self.word, b"\0")
        else:
            header = self.heap.pack("BBHI", tag, flags, bci, 0x8000_0004 * trapped)
        return header + self.words(*cells)

    def _receivers(self, count, **rows):
        cells = [cell for name, calls in rows.items() for cell in (self.classes[name], calls)][: 2 * self._width]
        return count, *[0] * self._counter_cells, *cells, *[0] * (2 * self._width - len(cells))

    def _all_records(self):
        circle, square, record = self.classes["Circle"], self.classes["Square"], self._record
        return [
            record(1, 1, flags=1),
            record(2, 2, 20),
            record(3, 3, 30, -16),
            record(4, 4, *self._receivers(-3, Square=40), flags=1),
            record(5, 5, *self._receivers(0, Circle=50, Square=51), trapped=True),
            record(6, 6, 60, 9, 61, 24, -1, 0, 0),
            record(7, 7, 70, 32, 71),
            record(8, 8, 6, 80, 8, 81, 16, 82, 24),
            record(10, 10, 100, 5, 0, circle, 3, square | 3, 1),
            record(11, 11, *self._receivers(0, Circle=110), 1, self.classes["[I"] | 1),
        ]

    def _extra_records(self):
        padding = [0] * (self.word == 4 and self.jdk > 8)
        return [self._record(13, 5, self.methods["draw"], *padding, trapped=True), self._record(0, 0)]

    def _call_sites(self):
        rows = self._receivers(700, Circle=100, Square=200), self._receivers(0), self._receivers(9)
        return [self._record(5, bci, *cells) for bci, cells in enumerate(rows, 1)]

    def _add_profile(self, name, records, extra=()):
        data = b"".join(records)
        before_parameters = data + b"".join(extra) + self._record(9, 0, 1, 0)
        body = before_parameters + self._record(12, 0, 2, 0, 0) + self._record(1, 12) * (self.jdk >= 22)
        start = self.at(0, "MethodData", "_data[0]")
        profile = self.profiles[name] = self.heap.add(bytes(start) + body)
        self.set(profile, "MethodData", _method=self.methods[name], _size=start + len(body), _data_size=len(data))
        self.set(profile, "MethodData", _parameters_type_data_di=len(before_parameters))
        self.set(self.methods[name], "Method", _method_data=profile)

    def _add_block(self, size, name, used=True, struct="CodeBlob"):
        block, length = self.code.base + self._segments * SEGMENT, -(-(size + self.sizes["HeapBlock"]) // SEGMENT)
        self.heap.write(self.segment_map + self._segments, bytes(range(length)))
        self._segments += length
        self.set(block, "HeapBlock::Header", _length=length, _used=used)
        self.set(
            blob := block + self.sizes["HeapBlock"], "CodeBlob", _name=name, _size=size, _header_size=self.sizes[struct]
        )
        return blob

    def _relocations(self):
        """Offsets count from the constants, and distances backwards in the architecture's units."""
        add, unit, library = self.encoder.record, self.encoder.unit, self.library.base + 0x40
        external = (
            [5] if self.jdk >= 24 else self.encoder.longs(*[library & 0xFFFFFFFF, library >> 32][: self.word // 4])
        )
        words = [
            *add("none", CONSTANTS),
            *add("oop", 4, [2]),
            *add("metadata", 8, [1]),
            *add("section_word", 8, [-8 // unit << 2]),
            *add("external_word", 8, external),
            *add("virtual_call", 12, [4 // unit] + [2] * (self.jdk > 8)),
            *add("static_call", 8),
            *add("poll_return", 16),
            *add("static_stub", INSTRUCTIONS - 64, [-48 // unit]),
        ]
        return self.heap.pack(f"{len(words)}H", *words)

    def _add_nmethod(self, name, compile_id, tier, entry_bci=-1, native=False):
        stream, header = self._relocations(), self.sizes["nmethod"]
        stream += bytes(-len(stream) % 8)
        metadata, outside = self.words(self.classes["Circle"], self.methods["draw"]), self.jdk >= 25
        content = header + (0 if outside else len(stream)) + 16
        code, stubs, oops = (
            content + CONSTANTS,
            content + CONSTANTS + INSTRUCTIONS,
            content + CONSTANTS + INSTRUCTIONS + STUBS,
        )
        tables = self.words(*OOPS) + metadata * (not outside)
        blob = self.nmethods[name] = self._add_block(oops + len(tables), self.nmethod_names[native], struct="nmethod")
        self.contents[name], self.tables[name] = blob + content, blob + oops
        self.code.write(blob + oops, tables)
        self.streams[name] = self.heap.add(stream + metadata) if outside else blob + header
        self.store(self.streams[name], f"{len(stream)}s", stream)
        self.set(
            blob, "nmethod", _method=self.methods[name], _compile_id=compile_id, _comp_level=tier, _entry_bci=entry_bci,
            _relocation_size=len(stream), _end=blob + header + len(stream), _content_offset=content,
            _content_begin=blob + content, _code_offset=code, _code_begin=blob + code, _stub_offset=stubs,
            _oops_offset=oops, _data_offset=oops, _metadata_offset=2 * self.word + oops * (self.jdk < 23),
            _scopes_pcs_offset=(oops + len(tables)) * (self.jdk < 23), _mutable_data=self.streams[name],
            _mutable_data_size=len(stream + metadata),
        )  # fmt: skip
