"""An empty HotSpot VM of any architecture and version: a libjvm.so with vmStructs, flags and a code heap."""

from functools import reduce

from formatkit import MappedFile, Memory, Process
from formatkit.sources.core_writer import write_core
from formatkit.testing import Image

MACHINES = {
    "x86_64": ("little", 8, 62),
    "x86": ("little", 4, 3),
    "aarch64": ("little", 8, 183),
    "arm32": ("little", 4, 40),
    "ppc64": ("big", 8, 21),
    "ppc64le": ("little", 8, 21),
    "riscv64": ("little", 8, 243),
    "s390x": ("big", 8, 22),
}
LIBRARY_PATH = "/opt/jdk/lib/server/libjvm.so"
SEGMENT = 64

_INTEGERS = {"bool": "B", "u1": "B", "int8_t": "b", "u2": "H", "int": "i", "u4": "I", "size_t": "P"}
_TABLES = {
    "Struct": "TypeName:P FieldName:P TypeString:P IsStatic:i Offset:Q Address:P",
    "Type": "TypeName:P SuperclassName:P IsOopType:i IsIntegerType:i IsUnsigned:i Size:Q",
    "IntConstant": "Name:P Value:i",
}
_FLAG_TYPES = {bool: (0, "bool", "B"), int: (3, "intx", "p"), float: (7, "double", "d"), str: (8, "ccstr", "P")}
_REASONS = {"class_check": 4, "intrinsic": 6, "speculate_class_check": 19, "unstable_if": 23}
_DEFAULT_FLAGS = {"TypeProfileWidth": 2, "BciProfileWidth": 2, "TypeProfileLevel": 111, "UseG1GC": False}


def declarations(jdk):
    """Each structure's fields. One with "-" is there but not exported, and one with "@" is static."""
    hide = "-" * (jdk == 8)
    if jdk < 23:
        tables = "_oops_offset:int _metadata_offset:int _scopes_pcs_offset:int"
    else:
        tables = "_metadata_offset:u2" if jdk < 25 else "_mutable_data:address _mutable_data_size:int"
        tables += " _immutable_data:address _immutable_data_size:int"
        tables += " _nul_chk_table_offset:u2 _handler_table_offset:u2 _scopes_pcs_offset:int _scopes_data_offset:int"
    if 8 < jdk < 23:
        blob = "_code_begin:address _content_begin:address _data_end:address -_begin:address -_end:address"
    else:
        blob = "_relocation_size:int _content_offset:int _code_offset:int _data_offset:int"
    return {
        "Abstract_VM_Version": "@_s_vm_release:char* @_vm_major_version:int",
        "Arguments": "@_jvm_args_array:char** @_num_jvm_args:int @_java_command:char*",
        "Flag"
        if jdk == 8
        else "JVMFlag": f"_name:char* _addr:address _flags:int _type:{'char*' if jdk < 17 else 'int'}"
        " @flags:address @numFlags:size_t",
        "Symbol": "_hash:u4 _length:u2 _body:u1",
        "ConstantPool": "_tags:address _pool_holder:InstanceKlass*" + " _resolved_klasses:address" * (jdk > 8),
        "Klass": "_layout_helper:int _super_check_offset:u4 _name:Symbol* _secondary_super_cache:Klass*"
        f" _primary_supers[0]:Klass* _super:Klass* _subklass:Klass* _next_sibling:Klass* {hide}_next_link:Klass*"
        " _class_loader_data:ClassLoaderData*",
        "InstanceKlass:Klass": "_methods:address _idnum_allocated_count:u2",
        "ArrayKlass:Klass": "_dimension:int",
        "ClassLoaderData": f"-_oop:address {hide}_klasses:Klass* -_a:address -_b:address -_c:address _next:address",
        "ClassLoaderDataGraph": "@_head:ClassLoaderData*",
        "ConstMethod": "_constants:ConstantPool* _stackmap_data:address _code_size:u2"
        " _name_index:u2 _signature_index:u2",
        "Method": "_constMethod:ConstMethod* _method_data:MethodData* _access_flags:int",
        "MethodData": f"_method:Method* _size:int _data_size:int {hide}_parameters_type_data_di:int"
        f"{' -_exception_handler_data_di:int' * (jdk >= 22)} _data[0]:size_t",
        "DataLayout": "_header._struct._tag:u1 _header._struct._bci:u2"
        f"{' _header._struct._traps:u4' * (jdk > 8)} _cells[0]:size_t",
        "VirtualSpace": "_low:address _high:address",
        "CodeHeap": "_memory:VirtualSpace _segmap:VirtualSpace _log2_segment_size:int",
        "GrowableArrayBase": "_len:int",
        "GrowableArray<int>:GrowableArrayBase": "_data:address",
        "CodeCache": "@_heap:CodeHeap*" if jdk == 8 else "@_heaps:address @_low_bound:address",
        "HeapBlock::Header": f"_length:{'size_t' if jdk < 23 else 'u4'} _used:bool",
        "HeapBlock": "_header:HeapBlock::Header",
        "CodeBlob": f"_name:char* _size:int _header_size:{'int' if jdk < 23 else 'u2'} {blob}",
        "nmethod:CodeBlob": "_method:Method* _entry_bci:int _compile_id:int"
        f" _comp_level:{'int' if jdk < 21 else 'int8_t'} _state:int8_t _stub_offset:int {tables}",
    }


class EmptyVm:
    """`library`, `heap` (malloc memory and metaspace), `code` and `stack` are the images that it is made of.

    It does not export the fields `without`, each like "Klass._name".
    """

    def __init__(self, arch="x86_64", jdk=17, flags=None, jvmci=False, gnu_hash=True, segments=256, without=()):
        self.arch, self.jdk, self._without = arch, jdk, without
        self.endian, self.word, self._machine = MACHINES[arch]
        high = 0x7F00_0000_0000 if self.word == 8 else 0x8000_0000
        self.images = [Image(self.endian, self.word, high + (number << 28)) for number in range(4)]
        self.library, self.heap, self.code, self.stack = self.images
        self.library.allocate(256)
        self.stack.allocate(0x4000)
        self.sizes, self._fields, self._exported = {}, {}, {table: [] for table in _TABLES}
        for name, fields in declarations(jdk).items():
            self._declare(*name.partition(":")[::2] if "::" not in name else (name, ""), fields.split())
        self.nmethod_names = [self.library.add_string(name) for name in ("nmethod", "native nmethod", "Interpreter")]
        self.reporter = self.library.allocate(4 * self.word)
        reasons = {f"Deoptimization::Reason_{name}": number for name, number in _REASONS.items()}
        self._export_tables({"INCLUDE_JVMCI": int(jvmci), **reasons}, gnu_hash)
        self._start(flags or {}, segments)
        self.process = Process(pid=4242, files=[MappedFile(self.library.base, self.library.end, 0, LIBRARY_PATH)])

    def at(self, address, struct, name):
        """The address of a field. For a static one, `address` is 0."""
        return address + self._fields[struct][name][0]

    def store(self, address, layout, *values):
        next(image for image in self.images if image.base <= address < image.end).store(address, layout, *values)

    def set(self, address, struct, **values):
        """Store those of the fields that this version has."""
        for name in values.keys() & self._fields[struct].keys():
            self.store(self.at(address, struct, name), self._fields[struct][name][1], values[name])

    def new(self, struct, extra=b"", **values):
        address = self.heap.add(bytes(self.sizes[struct]) + extra)
        self.set(address, struct, **values)
        return address

    def words(self, *values):
        return self.heap.pack(f"{len(values)}P", *(value % (1 << 8 * self.word) for value in values))

    def memory(self):
        memory = Memory(self.endian, self.word)
        for image in self.images:
            memory.map_bytes(image.base, bytes(image.data))
        return memory

    def save(self, path, memory=None):
        memory = memory or self.memory()
        with open(path, "wb") as stream:
            write_core(stream, memory, memory.regions(), self.arch, self.process)
        return path

    def _declare(self, name, base, fields):
        text, size = self.library.add_string, self.sizes.get(base, 0)
        self._fields[name] = dict(self._fields.get(base, {}))
        for declared, type in (field.split(":", 1) for field in fields):
            code, static = _INTEGERS.get(type, "P"), declared[0] == "@"
            width = len(self.heap.pack(code, 0))
            offset = self.library.allocate(8) if static else size + -size % width
            size = size if static else offset + self.sizes.get(type, width)
            self._fields[name][declared.lstrip("@-")] = offset, code
            if declared[0] != "-" and f"{name}.{declared.lstrip('@')}" not in self._without:
                place = (1, 0, offset) if static else (0, offset, 0)
                self._exported["Struct"].append((text(name), text(declared.lstrip("@")), text(type), *place))
        self.sizes[name] = size + -size % self.word
        self._exported["Type"].append((text(name), text(base) if base else 0, 0, 0, 0, self.sizes[name]))

    def _export_tables(self, constants, gnu_hash):
        library, symbols = self.library, {}
        for name, code in _INTEGERS.items():
            self._exported["Type"].append(
                (library.add_string(name), 0, 0, 1, code.isupper(), len(library.pack(code, 0)))
            )
        self._exported["IntConstant"] = [(library.add_string(name), value) for name, value in constants.items()]
        for table, declared in _TABLES.items():
            columns, layout = dict(column.split(":") for column in declared.split()), ""
            for column, code in columns.items():
                offset = len(library.pack(layout, *[0] * len(layout)))
                symbols[f"gHotSpotVM{table}Entry{column}Offset"] = library.add(library.pack("Q", offset))
                layout += code
            rows = [library.pack(layout, *row) for row in (*self._exported[table], [0] * len(layout))]
            symbols[f"gHotSpotVM{table}EntryArrayStride"] = library.add(library.pack("Q", len(rows[0])))
            symbols[f"gHotSpotVM{table}s"] = library.add(self.words(library.add(b"".join(rows))))
        self.symbols = symbols
        self._write_elf(symbols, gnu_hash)

    def _write_elf(self, symbols, gnu_hash):
        """One chain holds every symbol. With the older hash, the dynamic section stays relative, as in musl."""
        library, count = self.library, len(symbols)
        entries = [
            (0, 0),
            *((library.add_string(name) - library.base, at - library.base) for name, at in symbols.items()),
        ]
        table = library.add(b"".join(library.pack("I4xQ8x" if self.word == 8 else "II8x", *entry) for entry in entries))
        if gnu_hash:
            hashes = [
                reduce(lambda value, byte: (value * 33 + byte) % 2**32, name.encode(), 5381) & ~1 for name in symbols
            ]
            hashed = library.pack(f"4IP{count + 1}I", 1, 1, 1, 0, 0, 1, *hashes[:-1], hashes[-1] | 1)
            tables = [0x6FFFFEF5, library.add(hashed), 5, library.base, 6, table]
        else:
            hashed = library.pack(
                f"{count + 4}{'Q' if self.arch == 's390x' else 'I'}", 1, count + 1, count, 0, *range(count)
            )
            tables = [4, library.add(hashed) - library.base, 5, 0, 6, table - library.base]
        self.dynamic = library.add(self.words(*tables, 0, 0))
        size, dynamic, wide = len(library.data), self.dynamic - library.base, self.word == 8
        header = b"\x7fELF" + bytes([self.word // 4, 1 + (self.endian == "big"), 1]).ljust(12, b"\0")
        library.write(
            library.base,
            header + library.pack("HHIPPPI3H", 3, self._machine, 1, 0, 64, 0, 0, 64, 56 if wide else 32, 2),
        )
        places = ((1, (0, 0, 0, size, size)), (2, (dynamic, dynamic, 0, 64, 64)))
        rows = (
            library.pack("II6Q", kind, 6, *at, 8) if wide else library.pack("8I", kind, *at, 6, 4)
            for kind, at in places
        )
        library.write(library.base + 64, b"".join(rows))

    def _start(self, flags, segments):
        heap, text = self.heap, self.heap.add_string
        release = "25.472-b08" if self.jdk == 8 else f"{self.jdk}.0.1+9"
        self.set(0, "Abstract_VM_Version", _s_vm_release=text(release), _vm_major_version=int(release.split(".")[0]))
        arguments = heap.add(self.words(text("-Xmx1g"), text("-Dgreeting=hello world")))
        self.set(0, "Arguments", _jvm_args_array=arguments, _num_jvm_args=2, _java_command=text("App input.txt"))
        struct, entries = "Flag" if self.jdk == 8 else "JVMFlag", _DEFAULT_FLAGS | flags
        first = heap.allocate(self.sizes[struct] * (len(entries) + 1))
        self.set(0, struct, flags=first, numFlags=len(entries) + 1)
        for index, (name, value) in enumerate(entries.items()):
            number, type_name, code = _FLAG_TYPES[type(value)]
            cell = heap.add(heap.pack(code, text(value) if code == "P" else value))
            kind = text(type_name) if self.jdk < 17 else number
            self.set(
                first + index * self.sizes[struct],
                struct,
                _name=text(name),
                _addr=cell,
                _type=kind,
                _flags=0x20 + (name in flags),
            )
        self.code.allocate(SEGMENT * segments)
        self.segment_map = heap.add(b"\xff" * segments)
        code_heap = self.new("CodeHeap", _log2_segment_size=6)
        self.store(code_heap, "4P", self.code.base, self.code.end, self.segment_map, self.segment_map + segments)
        heaps = self.new("GrowableArray<int>", _len=1, _data=heap.add(self.words(code_heap)))
        self.set(0, "CodeCache", _heap=code_heap, _heaps=heaps, _low_bound=self.code.base)
