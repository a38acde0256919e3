"""Small ELF files of any word size and byte order, laid out as the gABI and Linux's elfcore.h describe them."""

import struct

# A word size, a byte order and a machine: i386, ppc, x86_64, s390x and mips64el.
KINDS = [(4, "<", 3), (4, ">", 20), (8, "<", 62), (8, ">", 22), (8, "<", 8)]
BUILD_ID = bytes(range(1, 9))
LOADED_AT = 0x10000
CODE = b"\x90" * 8
SYMBOLS = [(b"start", 0, 8, 0x12)]


class _Packer:
    def __init__(self, word_size, order, machine):
        self.word_size, self.order, self.machine = word_size, order, machine
        self.is_64 = word_size == 8
        self.header_size, self.segment_size, self.section_size = (64, 56, 64) if self.is_64 else (52, 32, 40)

    def pack(self, codes, *values):
        """W is a word, and w a signed one."""
        words = {ord("W"): "Q", ord("w"): "q"} if self.is_64 else {ord("W"): "I", ord("w"): "i"}
        return struct.pack(self.order + codes.translate(words), *values)

    def header(self, kind, segments, sections_at=0, sections=0):
        ident = b"\x7fELF" + bytes([self.word_size // 4, 1 if self.order == "<" else 2, 1]) + bytes(9)
        sizes = self.header_size, self.segment_size, segments, self.section_size, sections, max(0, sections - 1)
        return ident + self.pack("HHIWWWI6H", kind, self.machine, 1, 0, self.header_size, sections_at, 0, *sizes)

    def segment(self, kind, flags, offset, size):
        place = offset, LOADED_AT + offset, 0, size, size
        return self.pack("II6W", kind, flags, *place, 4) if self.is_64 else self.pack("I5WIW", kind, *place, flags, 4)

    def symbol(self, name, value, size, info, section):
        if self.is_64:
            return self.pack("IBBHWW", name, info, 0, section, value, size)
        return self.pack("IWWBBH", name, value, size, info, 0, section)

    def relocation(self, offset, symbol, kind, addend):
        if self.is_64 and self.machine == 8:
            return self.pack("WI3xBw", offset, symbol, kind, addend)
        return self.pack("WWw", offset, (symbol << (32 if self.is_64 else 8)) | kind, addend)

    def note(self, owner, kind, data):
        return self.pack("III", len(owner) + 1, len(data), kind) + _padded(owner + b"\0") + _padded(data)


def _padded(data):
    return data + bytes(-len(data) % 4)


def small_library(word_size, order, machine, symbols=SYMBOLS, has_sections=True, relocation_type=1):
    """Each of `symbols` is a name, an offset in the code, a size and an st_info."""
    packer = _Packer(word_size, order, machine)
    code_at = packer.header_size + 3 * packer.segment_size
    strings, entries = b"\0libc.so.6\0libsmall.so\0", packer.symbol(0, 0, 0, 0, 0)
    for name, offset, size, info in symbols:
        entries += packer.symbol(len(strings), LOADED_AT + code_at + offset, size, info, 1)
        strings += name + b"\0"
    dynamic = packer.pack("10W", 1, 1, 14, 11, 5, LOADED_AT + code_at + len(CODE), 10, len(strings), 0, 0)
    # A name, a type, a link, the size of an entry, and the contents.
    sections = [
        (b".text", 1, 0, 0, CODE),
        (b".dynstr", 3, 0, 0, strings),
        (b".dynsym", 11, 2, len(packer.symbol(0, 0, 0, 0, 0)), entries),
        (b".rela", 4, 3, 3 * word_size, packer.relocation(LOADED_AT, 1, relocation_type, -4)),
        (b".note", 7, 0, 0, packer.note(b"GNU", 3, BUILD_ID) + packer.note(b"GNU", 1, packer.pack("4I", 0, 3, 2, 0))),
        (b".dynamic", 6, 2, 2 * word_size, dynamic),
    ]
    names = b"\0" + b"".join(name + b"\0" for name, *_ in sections) + b".shstrtab\0"
    body, table, places = b"", bytes(packer.section_size), {}
    for name, kind, link, entry_size, contents in [*sections, (b".shstrtab", 3, 0, 0, names)]:
        at, size = places[name] = code_at + len(body), len(contents)
        info = 1 if kind == 11 else 0
        table += packer.pack(
            "II4WIIWW", names.index(name), kind, 2, LOADED_AT + at, at, size, link, info, 4, entry_size
        )
        body += _padded(contents)
    end = code_at + len(body)
    segments = [(1, 5, 0, end), (2, 6, *places[b".dynamic"]), (4, 4, *places[b".note"])]
    header = packer.header(3, 3, end, len(sections) + 2) if has_sections else packer.header(3, 3)
    return header + b"".join(packer.segment(*each) for each in segments) + body + table * has_sections


def small_core(word_size, order, machine):
    """Of the process 77, whose thread 78 took a SIGSEGV at the address 0xbad. Register N holds 100 + N."""
    packer = _Packer(word_size, order, machine)
    registers = packer.pack("17W", *range(100, 117))
    status = packer.pack("3ih2xWW4i8W", 11, 0, 0, 11, 0, 0, 78, 1, 77, 77, *range(8)) + registers + packer.pack("i", 1)
    ids = "HH" if machine == 3 else "II"
    gap = f"{word_size - 4}x"
    process = packer.pack(f"Bc2b{gap}W{ids}4i16s80s", 0, b"R", 0, 0, 0, 1000, 100, 77, 1, 77, 77, b"app", b"app \xc3")
    errno_and_code = (1, 0) if machine == 8 else (0, 1)
    notes = b"".join(
        packer.note(b"CORE", kind, data)
        for kind, data in {
            1: status + bytes(word_size - 4),
            3: process,
            0x53494749: packer.pack(f"3i{gap}W", 11, *errno_and_code, 0xBAD).ljust(128, b"\0"),
            6: packer.pack("4W", 6, 4096, 0, 0),
            0x46494C45: packer.pack("5W", 1, 4096, 0x20000, 0x21000, 2) + "/opt/é\0".encode(),
        }.items()
    )
    notes_at = packer.header_size + 2 * packer.segment_size
    segments = packer.segment(4, 0, notes_at, len(notes)) + packer.segment(1, 6, notes_at + len(notes), len(CODE))
    return packer.header(4, 2) + segments + notes + CODE
