"""Cores, libraries and containers for the tests of opening."""

import base64
import bz2
import gzip
import lzma
import random
import struct
import subprocess
import sys
import zipfile

import lz4.frame

import formatkit
from formatkit import AT, Column, Format, MappedFile, Memory, Process, Region, Table
from formatkit.memory.backing import BytesBacking
from formatkit.sources.compressed import zstd
from formatkit.sources.core_writer import write_core

PAGE = 4096
DATA_AT = 0x10000
DATA = random.Random(1).randbytes(300_000)
LIBRARY_AT = 0x7F00_0000_0000
LIBRARY_PATH = "/no such/jdk/lib/server/libjvm.so"

COMPRESSORS = {
    "zstd": zstd.compress,
    "gzip": gzip.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "lz4": lambda data: lz4.frame.compress(data, content_checksum=True),
    "bzip2": lambda data: bz2.compress(data, 1),
}


def held(start, data, permissions="rw-"):
    return Region(start, start + len(data), BytesBacking(data), permissions=permissions)


def left_out(start, size=PAGE, permissions="r--"):
    return Region(start, start + size, permissions=permissions)


def save_core(path, regions=None, process=None, arch="x86_64", endian="little", word_size=8):
    """By default a core that holds DATA at DATA_AT."""
    regions = [held(DATA_AT, DATA)] if regions is None else regions
    memory = Memory(endian, word_size)
    for region in regions:
        memory.map_region(region)
    with open(path, "wb") as stream:
        write_core(stream, memory, regions, arch, process or Process(pid=7))
    return path


def dynamic(loaded_at, strings_size=9):
    """A dynamic section with DT_STRTAB and DT_STRSZ."""
    return struct.pack("<6Q", 5, loaded_at + PAGE, 10, strings_size, 0, 0)


def library(build_id=b"\xaa" * 20, text=b"call site", machine=62, strings_size=9):
    """A shared library of three pages: its headers, its read-only `text`, and its data."""
    note = struct.pack("<III4s", 4, len(build_id), 3, b"GNU") + build_id if build_id else b""
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHI3QI6H", 3, machine, 1, 0, 64, 0, 0, 64, 56, 4, 0, 0, 0
    )
    segments = ((1, 5, 0, 2 * PAGE), (1, 6, 2 * PAGE, PAGE), (4, 4, 288, len(note)), (2, 6, 2 * PAGE + 16, 48))
    table = b"".join(struct.pack("<II6Q", kind, flags, at, at, at, size, size, 4) for kind, flags, at, size in segments)
    return b"".join(
        part.ljust(PAGE, b"\0")
        for part in (header + table + note, text, b"initial data\0\0\0\0" + dynamic(0, strings_size))
    )


def save_core_without_text(path, image=None, name=LIBRARY_PATH, more=()):
    """A core as the default filter leaves it: of the library, only the first page and the written data."""
    regions = [
        held(LIBRARY_AT, (image or library())[:PAGE], "r-x"),
        left_out(LIBRARY_AT + PAGE, permissions="r-x"),
        held(LIBRARY_AT + 2 * PAGE, (b"written data\0\0\0\0" + dynamic(LIBRARY_AT)).ljust(PAGE, b"\0")),
    ]
    files = [
        MappedFile(LIBRARY_AT + low, LIBRARY_AT + high, low, str(name)) for low, high in ((0, 8192), (8192, 12288))
    ]
    return save_core(path, [*more, *regions], Process(pid=7, files=files))


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def save_zip(path, members, zip64=False):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=zip64) as member:
                member.write(data)
    return path


def apport_report(packed, line_size=10_001):
    lines = (base64.b64encode(packed[low : low + line_size]) for low in range(0, len(packed), line_size))
    head = b"ProblemType: Crash\nExecutablePath: /usr/bin/java\nProcMaps:\n 1000-2000 r--p\nCoreDump: base64\n"
    return head + b"".join(b" " + line + b"\n" for line in lines) + b"Uname: Linux\n"


def command(*arguments):
    return [sys.executable, "-m", "formatkit", *map(str, arguments)]


def run_capped(*arguments, megabytes=1000, seconds=20, **options):
    """Runs formatkit in a process that may take only so much address space and processor time."""
    limit = f'ulimit -v {megabytes * 1024} -t {seconds}; OPENBLAS_NUM_THREADS=1 exec "$@"'
    return subprocess.run(["bash", "-c", limit, "-", *command(*arguments)], capture_output=True, text=True, **options)


class Records(Format):
    """A format to take snapshots of. A record is "REC!" and a pointer to its name, and is found by scanning."""

    name = "test.record"
    columns = (AT, Column("name", "text"))
    reads_user_data = False

    def applies(self, input):
        return any(input.memory.find(b"REC!"))

    def list(self, input, options):
        rows, findings = [], []
        for at in input.memory.find(b"REC!"):
            try:
                rows.append({"at": at, "name": input.memory.c_string(input.memory.word(at + 4)).decode()})
            except formatkit.FaultError as error:
                findings.append(formatkit.Finding.from_error(error, "the name", at))
        return Table.from_rows(self.columns, rows, findings)

    def needs(self, input):
        return [range(at, at + 4) for at in input.memory.find(b"REC!")]


def registry_with(format):
    class Plugin:
        @formatkit.hookimpl
        def register_formats(self, register):
            register(format)

    return formatkit.Registry({"test": Plugin()})
