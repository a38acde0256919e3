import pytest

import formatkit
from formatkit import InputError, MappedFile
from tests.support.hotspot_app import App
from tests.support.hotspot_vm import LIBRARY_PATH

AT_PHDR, AT_PHNUM, AT_BASE = 3, 5, 7
PT_DYNAMIC, PT_PHDR, DT_DEBUG = 2, 6, 21


def add_link_map(app):
    """Returns the address of the dynamic linker's r_debug, whose list has the program and libjvm.so."""
    heap = app.heap
    libjvm = heap.add(app.words(app.library.base, heap.add_string(LIBRARY_PATH), app.dynamic, 0))
    program = heap.add(app.words(0, heap.add_string(""), 0, libjvm))
    return heap.add(heap.pack("i", 1).ljust(app.word, b"\0") + app.words(program, 0, 0, heap.base))


def found(app, folder, registry):
    """The VM's version, and the paths of the files that are known to be mapped."""
    with app.open(folder, registry=registry) as input:
        return input.info().version, [file.path for file in input.source.process.files]


@pytest.mark.parametrize("arch", ["x86", "riscv64", "s390x"])
@pytest.mark.parametrize("gnu_hash", [True, False])
def test_symbols_are_found_by_either_hash_table(tmp_path, registry, arch, gnu_hash):
    assert found(App(arch, gnu_hash=gnu_hash), tmp_path, registry) == ("17.0.1+9", [LIBRARY_PATH])


def test_with_no_list_of_files_the_link_map_names_the_library(tmp_path, registry):
    app = App("s390x")
    dynamic = app.heap.add(app.words(DT_DEBUG, add_link_map(app), 0, 0))
    headers = app.heap.allocate(2 * 56)
    app.store(headers, "I12xQ32xI12xQ", PT_PHDR, headers - app.heap.base, PT_DYNAMIC, dynamic - app.heap.base)
    app.process.files, app.process.auxv = [], {AT_PHDR: headers, AT_PHNUM: 2}
    assert found(app, tmp_path, registry) == ("17.0.1+9", [LIBRARY_PATH])


def test_with_no_program_headers_the_linker_has_the_link_map(tmp_path, registry):
    app = App("arm32")
    add_link_map(app)
    app.process.files, app.process.auxv = [], {AT_PHDR: 0x40, AT_PHNUM: 2, AT_BASE: app.heap.base}
    assert found(app, tmp_path, registry) == ("17.0.1+9", [LIBRARY_PATH])


def test_with_no_notes_the_library_is_searched_for(tmp_path, registry):
    app = App()
    app.process.files = []
    assert found(app, tmp_path, registry) == ("17.0.1+9", [])


def test_a_vm_inside_its_launcher(tmp_path, registry):
    app = App()
    app.process.files = [MappedFile(app.library.base, app.library.end, 0, "/opt/app/bin/app")]
    assert found(app, tmp_path, registry) == ("17.0.1+9", ["/opt/app/bin/app"])


def test_a_dump_without_the_librarys_pages_says_what_it_lacks(tmp_path, registry):
    app = App(jdk=8)
    memory = app.memory()
    memory.mark_unreadable(app.library.base + 256, 4096)
    with formatkit.open(app.save(tmp_path / "core", memory), registry=registry) as input:
        info = input.info()
        assert (info.vm, info.formats) == ("HotSpot", [])
        with pytest.raises(InputError, match=r"libjvm\.so.*--sysroot"):
            input.list("hotspot.nmethod")
