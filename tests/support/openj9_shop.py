"""A whole small OpenJ9 process, for each kind of machine."""

from functools import cache
from types import SimpleNamespace

import formatkit
from formatkit import Process
from tests.support import openj9_classes as c
from tests.support.openj9_image import FREED, J9Image

# The byte order, word size and reference size of each.
MACHINES = {
    "x86_64": ("little", 8, 4),
    "s390x": ("big", 8, 4),
    "ppc64": ("big", 8, 8),
    "aarch64": ("little", 8, 8),
    "x86": ("little", 4, 4),
    "s390": ("big", 4, 4),
}
FORMATS = ("j9.memtag", "j9.pool", "j9.puddle", "j9.pool-slot", "j9.romclass", "j9.ramclass", "j9.field", "stackmap")
SECRET = b"card 4111-1111-1111-1111"
OBJECT = "java/lang/Object"

# Worked out from the VM's rules, for references of 4 and of 8 bytes:
# size, lockword, backfill, finalize link, self-referencing fields, references, leaves.
LAYOUTS = {
    OBJECT: {4: (4, 4, 8, 0, (0, 0), [], []), 8: (8, 8, 16, 0, (0, 0), [], [])},
    "java/lang/String": {4: (12, -1, 12, 0, (0, 0), [4], [4]), 8: (16, -1, 20, 0, (0, 0), [8], [8])},
    "java/lang/ref/Reference": {4: (12, 4, 16, 0, (0, 0), [8], []), 8: (24, 8, 32, 0, (0, 0), [24], [])},
    "shop/Node": {4: (20, 4, 24, 0, (16, 0), [16, 20], [20]), 8: (32, 8, 40, 0, (24, 0), [24, 32], [32])},
    "shop/Order": {4: (28, 4, 32, 28, (16, 0), [16, 20], [20]), 8: (48, 8, 52, 40, (24, 0), [24, 32], [32])},
    "shop/Order$Wide": {
        4: (284, 4, 288, 0, (0, 0), list(range(8, 288, 4)), []),
        8: (568, 8, 576, 0, (0, 0), list(range(16, 576, 8)), []),
    },
}


@cache
def shop(arch="x86_64"):
    """The image, with the addresses of what is in it. It is shared: change it only through an input's overlay."""
    return build_shop(arch)


def open_variant(arch, folder, **more_fields):
    """A shop whose structures have further fields, and its input."""
    variant = build_shop(arch, more_fields=more_fields)
    return variant, formatkit.open(variant.image.save_core(folder / "variant.core", arch, Process()))


def open_shop(arch, folder, process=None, **settings):
    return formatkit.open(shop(arch).image.save_core(folder / f"{arch}.core", arch, process or Process()), **settings)


def build_shop(arch, copies=0, more_fields=None, without=None):
    """`copies` adds so many more classes with a stack map, pools and blocks. `more_fields` is by structure."""
    endian, word_size, reference_size = MACHINES[arch]
    image = J9Image(endian, word_size, more_fields=more_fields)
    it = SimpleNamespace(image=image, reference_size=reference_size, copies=[f"shop/Copy{n}" for n in range(copies)])
    it.ras = image.new("J9RAS", eyecatcher=b"J9VMRAS", bitpattern1=0xAA55AA55, bitpattern2=0xAA55AA55, version=0x50000)
    it.vm = image.new(
        "J9JavaVM", j9ras=it.ras, extendedRuntimeFlags2=0x10 | 2 * (reference_size == 4), dCacheLineSize=64
    )
    image.put(it.vm, "J9JavaVM", javaVM=it.vm)
    it.blob = image.blob(
        {
            "J9BuildFlags": {"J9VM_GC_COMPRESSED_POINTERS": 1},
            "J9Consts": {"J9_EXTENDED_RUNTIME2_ENABLE_DEEPSCAN": 0x10},
            "DDRAlgorithmVersions": {"MIXED_REFERENCE_MODE": 1},
        },
        without,
    )
    level = image.string(f"JRE 17 Linux {arch} (build 17.0.9+9)")
    image.put(
        it.ras, "J9RAS", ddrData=it.blob, vm=it.vm, pid=4242, hostname=b"shop-1", osname=b"Linux", serviceLevel=level
    )
    writer = c.ClassWriter(image, room=4096 + 32 * copies)
    _add_blocks(it)
    _add_pools(it, writer)
    _add_rom_classes(it, writer)
    _add_ram_classes(it, writer)
    for number in range(copies):
        image.block(number % 100, f"copy.c:{number % 50}")
        image.pool(16, 8, [[0, 3], [1, 2, 5]], site="copies.c:1")
    return it


def _add_blocks(it):
    image = it.image
    sites = [("cart.c:10", 40), ("cart.c:10", 41), ("invoice.c:77", 1003), ("cart.c:10", 0)]
    for site, _ in sites:
        image.string(site)
    image.category("Unsafe")
    it.blocks = [image.block(size, site, "Unsafe") for site, size in sites]
    it.freed = image.block(16, "cart.c:10", "Unsafe", FREED)
    it.lookalike = image.block(8 * image.word_size + 8, "cart.c:10", "Unsafe")
    image.write(it.blocks[0].data, SECRET)
    image.write(it.lookalike.data, (SECRET * 3)[: it.lookalike.size])


def _add_pools(it, writer):
    image = it.image
    it.pools = pools = SimpleNamespace(
        references=image.pool(8, 48, [[1, 2, 17, 47], range(1, 16)], holes=True, site="jni.c:5"),
        loaders=image.pool(24, 4, [[1]], site="loaders.c:6"),
        exceptions=image.pool(24, 4, [[0, 2]], site="Lockword table"),
        monitors=image.pool(40, 3, [[]], site="thread.c:7"),
        ids=image.pool(16, 2, [[0, 1]], site="ids.c:8"),
        threads=image.pool(32, 2, [[0]], site="omrthread.c:9", eyecatchers=None),
        unowned=image.pool(16, 35, [[0, 33]], site="gc.c:11"),
    )
    it.destroyed_pool = image.pool(16, 2, [[0]], site="gone.c:12", eyecatchers=FREED)
    image.write(pools.unowned.puddles[0].slots[0], SECRET[:12])
    it.loader = pools.loaders.puddles[0].slots[1]
    image.put(it.loader, "J9ClassLoader", jniIDs=pools.ids.at)
    entries = pools.exceptions.puddles[0].slots
    image.store(entries[0], "P", writer.utf8("java/lang/String") | 1)
    image.store(entries[2], "P", writer.utf8("java/lang/ref/Reference"))
    native = image.new("J9Thread", library=image.new("J9ThreadLibrary", thread_pool=pools.threads.at))
    it.thread = image.new("J9VMThread", osThread=native)
    it.worker = image.new("J9VMThread", monitorEnterRecordPool=pools.monitors.at, linkNext=it.thread)
    image.put(it.thread, "J9VMThread", linkNext=it.worker)
    exceptions = image.new("J9HashTable", listNodePool=pools.exceptions.at)
    image.put(it.vm, "J9JavaVM", mainThread=it.thread, lockwordExceptions=exceptions)
    image.put(it.vm, "J9JavaVM", jniGlobalReferences=pools.references.at, classLoaderBlocks=pools.loaders.at)


def _order(writer):
    pool = [
        (c.CLASS, "shop/Order"), (c.STRING, "Größe\0"), (c.INT, -7), (c.FLOAT, 1.5), (c.FIELD, 1, "total", "I"),
        (c.STATIC_METHOD, 1, "of", "()Lshop/Order;"), (c.METHOD_HANDLE, 6, 6 << 4 | 4), (c.DYNAMIC, "zero", "I"),
        (c.CLASS, "java/io/IOException"), (c.LONG, -(1 << 40)), (c.DOUBLE, 2.25),
    ]  # fmt: skip
    # An append of an Order and an int[][] at pc 2, then a frame with a byte[] on the stack at pc 6.
    table = c.frames(b"\xfd\0\x02\x07\0\x01\x09\0\x01", b"\x43\x0e\0\0")
    members = [
        c.field("total", "I"),
        c.field("LIMIT", "J", 0x18, constant=1 << 33, generic="TT;", annotations=b"abcde", type_annotations=b"fg"),
        c.field("RATE", "F", 0x18, constant=0.5),
        c.method(
            "pay", "(I)V", bytes([0, 0, 215, 0, 0, 0, 172]), 0x21, generic="<T>(I)V", annotations=b"1",
            catches=([(0, 2, 6, 9), (0, 6, 6, 0)], ["java/lang/Error"]), parameter_annotations=b"22",
            default_annotation=b"333", type_annotations=b"4444", code_type_annotations=b"55555", debug=b"linesxyz",
            stack_map=table, parameters=["amount", None],
        ),
        c.method("of", "()Lshop/Order;", b"\0\x01\xad", 0x9, debug="elsewhere", stack_map=c.frames(b"\x01")),
        c.method("finalize", "()V"),
    ]  # fmt: skip
    lists = {"interfaces": ["shop/Priced"], "inner": ["shop/Order$Wide"]}
    return writer.rom("shop/Order", "shop/Node", extra=0x40000000, pool=pool, members=members, **lists)


def _add_rom_classes(it, writer):
    any_object = f"L{OBJECT};"
    node = [c.field("next", "Lshop/Node;"), c.field("id", "J"), c.field("made", "I", 0x8), c.field("data", "[B")]
    it.rom = {
        OBJECT: writer.rom(OBJECT, extra=0x200000),
        "java/lang/String": writer.rom(
            "java/lang/String", OBJECT, members=[c.field("value", "[C"), c.field("hash", "I")]
        ),
        "java/lang/ref/Reference": writer.rom(
            "java/lang/ref/Reference", OBJECT, members=[c.field("referent", any_object)]
        ),
        "shop/Node": writer.rom("shop/Node", OBJECT, members=[*node, c.method("all", "()V", flags=0x28)]),
        "shop/Order": _order(writer),
        "shop/Unused": writer.rom("shop/Unused", OBJECT),
        "shop/Order$Wide": writer.rom(
            "shop/Order$Wide", OBJECT, outer="shop/Order", members=[c.field(f"r{n}", any_object) for n in range(70)]
        ),
        "shop/Priced": writer.rom("shop/Priced", OBJECT, flags=0x600),
        "[L": writer.rom("[L", OBJECT, flags=0x10000),
    }
    counting = c.method("count", "()V", bytes(4), stack_map=c.frames(b"\xfc\0\x01\x01", b"\x01"))
    members = [c.field("next", any_object), *node[1:], counting]
    it.rom |= {name: writer.rom(name, OBJECT, members=members) for name in it.copies}
    it.rom_segment = it.image.new("J9MemorySegment", type=0x20000, heapBase=it.rom[OBJECT].at, heapAlloc=it.image.end)
    it.rom["int"] = writer.rom("int", flags=0x20000)
    link = writer.field(c.field("gcLink", "I" if it.reference_size == 4 else "J"))
    it.hidden = it.image.new("J9HiddenInstanceField", className=writer.utf8("java/lang/ref/Reference"), shape=link)
    it.image.put(it.vm, "J9JavaVM", hiddenInstanceFields=it.hidden)
    it.utf8 = writer.utf8


def _add_ram_classes(it, writer):
    image, size = it.image, it.reference_size
    base = image.allocate(image.word_size)
    it.ram = ram = {}
    for name, layouts in LAYOUTS.items():
        parent = ram.get("shop/Node" if name == "shop/Order" else OBJECT)
        ram[name] = writer.ram(it.rom[name], parent, it.loader, size, layouts[size])
    ram["shop/Priced"] = writer.ram(it.rom["shop/Priced"], ram[OBJECT], it.loader, size, (3, 4, 8, 0, (0, 0), [], []))
    ram["int"] = writer.ram(it.rom["int"], None, it.loader, size)
    for name, leaf, arity in (("[Lshop/Node;", "shop/Node", 1), ("[[I", "int", 2)):
        ram[name] = writer.ram(it.rom["[L"], ram[OBJECT], it.loader, size)
        image.put(ram[name].at, "J9ArrayClass", leafComponentType=ram[leaf].at, arity=arity)
    like_node = (*LAYOUTS["shop/Node"][size][:4], (0, 0), *LAYOUTS["shop/Node"][size][5:])
    ram |= {name: writer.ram(it.rom[name], ram[OBJECT], it.loader, size, like_node) for name in it.copies}
    newest = 0
    for written in ram.values():
        image.put(written.at, "J9Class", nextClassInSegment=newest)
        newest = written.at
    image.store(base, "P", newest)
    it.ram_segment = image.new(
        "J9MemorySegment", type=0x10000, heapBase=base, classLoader=it.loader, nextSegment=it.rom_segment
    )
    image.put(it.vm, "J9JavaVM", classMemorySegments=image.new("J9MemorySegmentList", nextSegment=it.ram_segment))


def spoil(input, address, bits=1):
    """Flip bits of one byte, through the overlay."""
    input.memory.write(address, bytes([input.memory.read(address, 1)[0] ^ bits]))


def put(input, it, address, struct, **values):
    """Overwrite fields, through the overlay."""
    for name, value in values.items():
        field, at = it.image.structs[struct].fields[name], it.image.field(address, struct, name)
        value = value and value - at if field.kind == "SRP" else it.image.word(value) if field.code == "P" else value
        input.memory.write(at, it.image.pack(field.code, value))


def set_link(input, it, at, target, code="i"):
    """Overwrite a self-relative pointer."""
    input.memory.write(at, it.image.pack(code, target and target - at))


def only_finding(input):
    """The one thing that `check` finds."""
    (finding,) = input.check()
    return finding


def errors(input):
    return [finding for finding in input.check() if finding.severity == "error"]
