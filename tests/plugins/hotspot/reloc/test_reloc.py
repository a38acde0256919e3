import sys

import pytest

from formatkit import UsageError
from formatkit.plugins.hotspot.reloc import set_oop
from tests.support.hotspot_app import CONSTANTS, INSTRUCTIONS, OOPS, App
from tests.support.hotspot_streams import Encoder

RELOC = "hotspot.reloc"


def test_records_are_placed_and_resolved(any_app, opened):
    table = opened(any_app).list(RELOC)
    content, old, new = any_app.contents["run"], any_app.jdk == 8, any_app.jdk >= 24
    code, external = content + CONSTANTS, any_app.library.base + 0x40
    rows = table.where("compile_id=1", "type!=none").select("type", "address", "target", "index", "refers_to")
    assert [tuple(row.values()) for row in rows] == [
        ("oop", code + 4, None, 2, None),
        ("metadata", code + 12, None, 1, "Circle"),
        ("section_word", code + 20, content + 8, 0, "constants+0x8"),
        ("external_word", code + 28, *((None, 5, None) if new else (external, None, "libjvm.so+0x40"))),
        ("virtual_call", code + 40, code + 36, *((None, "instructions+0x24") if old else (2, "App.draw(LShape;)V"))),
        ("static_call", code + 48, None, None if old else 0, None),
        ("poll_return", code + 64, None, None, None),
        ("static_stub", code + INSTRUCTIONS, code + 48, None, "static_call"),
    ]
    assert (table.findings, table.notes) == ([], [])


def test_each_row_decodes_to_its_record(any_app, opened):
    input = opened(any_app)
    for row in input.list(RELOC).where("compile_id=2"):
        tree = input.decode(RELOC, row["at"])
        values = tree[tree.focus].values()
        keys = ("type", "word", "address", "target", "index", "refers_to")
        assert [values.get(key) for key in keys] == [row[key] for key in keys]


def test_a_build_with_another_layout_is_recognised(opened):
    app = App("aarch64", 11, encoder=Encoder(4, 4, 1), copies=3)
    table = opened(app).list(RELOC)
    assert table.where("type=oop")[0]["address"] == app.contents["run"] + CONSTANTS + 4
    assert table.findings == []
    assert "do not fit OpenJDK's layout" in table.notes[0]
    assert len(opened(app).list(RELOC, unit=1).findings) == len(app.nmethods)


@pytest.mark.parametrize(
    ("arch", "code", "text"),
    [
        ("x86_64", "4889c8", "mov rax, rcx"),
        ("x86", "89c8", "mov eax, ecx"),
        ("aarch64", "c0035fd6", "ret"),
        ("arm32", "1eff2fe1", "bx lr"),
        ("ppc64", "4e800020", "blr"),
        ("ppc64le", "2000804e", "blr"),
        ("riscv64", "13051500", "addi a0, a0, 1"),
        ("s390x", "b9040012", "lgr %r1, %r2"),
    ],
)
def test_a_record_shows_its_instruction(opened, arch, code, text):
    app = App(arch)
    app.code.write(app.contents["run"] + CONSTANTS + 4, bytes.fromhex(code))
    input = opened(app)
    assert input.decode(RELOC, app.nmethods["run"])["records[1].instruction"].value == text
    assert input.list(RELOC, disassemble=True)[1]["instruction"] == text


@pytest.mark.parametrize(
    ("arch", "layout", "encode"),
    [
        ("x86_64", "Bi", lambda distance: (0xE8, distance - 5)),
        ("x86", "Bi", lambda distance: (0xE9, distance - 5)),
        ("aarch64", "I", lambda distance: (0x94000000 | distance // 4 % 2**26,)),
        ("arm32", "I", lambda distance: (0xEB000000 | (distance - 8) // 4 % 2**24,)),
        ("ppc64", "I", lambda distance: (0x48000001 | distance % 2**26,)),
        ("s390x", "Hi", lambda distance: (0xC0E5, distance // 2)),
    ],
)
def test_a_direct_call_names_where_it_goes(opened, arch, layout, encode):
    app = App(arch)
    for caller, destination in (("run", app.contents["draw"]), ("draw", app.code.base + 0x50)):
        call = app.contents[caller] + CONSTANTS + 48
        app.store(call, layout, *encode(destination - call))
    names = list(opened(app).list(RELOC).where("type=static_call")["refers_to"])
    assert names == ["nmethod 2 App.draw(LShape;)V", f"Interpreter+{0x50 - app.sizes['HeapBlock']:#x}", None]


def test_without_capstone_there_is_no_instruction(opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "capstone", None)
    app = App()
    assert opened(app).decode(RELOC, app.nmethods["run"]).get("records[1].instruction") is None
    with pytest.raises(UsageError, match="pip install capstone"):
        opened(app).list(RELOC, disassemble=True)


def test_set_oop_changes_the_cell_in_the_overlay_once(any_app, opened):
    input = opened(any_app)
    before, code = input.source.path.read_bytes(), any_app.contents["run"] + CONSTANTS
    assert not set_oop(input, code, code + 4, 0x3333_3330)
    assert not set_oop(input, code, code + 5, OOPS[1])
    assert input.memory.edits() == []
    assert set_oop(input, code, code + 5, 0x3333_3330)
    assert input.memory.edits() == [(any_app.tables["run"] + any_app.word, any_app.words(0x3333_3330))]
    assert not set_oop(input, code, code + 5, 0x3333_3330)
    assert input.source.path.read_bytes() == before
