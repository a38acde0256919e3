"""What is fuzzed: each harness takes any bytes, and raises only if formatkit is at fault."""

import gzip
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import formatkit
from formatkit.testing import exercise
from tests.support import dumps
from tests.support.classes import FRAMES
from tests.support.elf_files import KINDS, small_core, small_library
from tests.support.hotspot_app import STACK_MAP, App
from tests.support.hprof_files import hprof
from tests.support.jimages import RESOURCES, jimage
from tests.support.openj9_shop import shop

_LIMITS = formatkit.Limits(unpacked=16 << 20)
_registry = cache(formatkit.Registry)


class Harness(NamedTuple):
    """Both are given a folder to write in."""

    run: Callable[[Path, bytes], None]
    seeds: Callable[[Path], list[bytes]]


def _open_file(folder, data):
    (path := folder / "input").write_bytes(data)
    try:
        with formatkit.open(path, sysroots=[folder / "root"], limits=_LIMITS, registry=_registry()) as input:
            for format in input.formats():
                exercise(input, format)
            input.info()
            if input.problems:
                raise input.problems[0]
    except formatkit.PluginError:
        raise
    except formatkit.FormatkitError:
        pass


def _file_harness(seeds):
    def with_sysroot(folder):
        dumps.put(folder / "root" / "libjvm.so", dumps.library())
        return seeds(folder / "seed")

    return Harness(_open_file, with_sysroot)


def _cores(path):
    snapshot = Path(dumps.__file__).parents[1] / "data" / "version-1.snapshot"
    return [dumps.save_core_without_text(path).read_bytes(), snapshot.read_bytes()]


def _containers(path):
    core = dumps.save_core_without_text(path).read_bytes()
    zips = ({"/core": core, dumps.LIBRARY_PATH: dumps.library()}, {"Frames.class": FRAMES})
    return [
        *(compress(core) for compress in dumps.COMPRESSORS.values()),
        *(dumps.save_zip(path, members).read_bytes() for members in zips),
        dumps.apport_report(gzip.compress(core), 100),
    ]


def _hotspot_cores(path):
    return [App(*version).save(path).read_bytes() for version in (("s390x", 17), ("x86", 8), ("x86_64", 25))]


def _openj9_cores(path):
    return [shop(arch).image.save_core(path, arch).read_bytes() for arch in ("x86_64", "s390")]


def _decode(format, options, folder, data):
    exercise(formatkit.open(data, registry=_registry()), format, **options)


def _raw_harness(format, seed, **options):
    return Harness(partial(_decode, format, options), lambda folder: [seed])


def _paste(folder, data):
    with suppress(formatkit.UsageError):
        formatkit.open(f"hex:{data.decode(errors='surrogateescape')}", registry=_registry())


HARNESSES = {
    "elf": _file_harness(_cores),
    "elf-file": _file_harness(lambda path: [small_library(*kind) for kind in KINDS]),
    "elf-of-core": Harness(partial(_decode, "elf", {}), lambda folder: [small_core(*kind) for kind in KINDS]),
    "containers": _file_harness(_containers),
    "hotspot": _file_harness(_hotspot_cores),
    "openj9": _file_harness(_openj9_cores),
    "classfile": _file_harness(lambda path: [FRAMES]),
    "hprof": _file_harness(lambda path: [hprof(4, "1.0.1"), hprof(8, "1.0.2")]),
    "jimage": _file_harness(lambda path: [jimage(RESOURCES), jimage({b"/app/Frames.class": FRAMES}, ">", zipped=True)]),
    "stackmap": _raw_harness("stackmap", STACK_MAP),
    "stackmap-openj9": _raw_harness("stackmap", STACK_MAP, dialect="openj9"),
    "reloc": _raw_harness("hotspot.reloc", bytes.fromhex("f001 1402 f802 0001 0002 2003"), arch="s390x", jdk=17),
    "type-entry": _raw_harness("hotspot.type-entry", bytes.fromhex("0100000000000000 0210000000000000")),
    "puddle": _raw_harness("j9.puddle", bytes(64), elements=40, element_size=8, holes=True),
    "hex": Harness(_paste, lambda folder: [b"{0xca, 0xFE}; \\x01 02"]),
}
