"""An nmethod's disassembly, against what the VM prints and what the program calls."""

import re
import sys

import pytest

import formatkit
from formatkit import Architecture
from tests.support.compiled_code import compiled_code, line_with
from tests.support.hotspot_app import App
from tests.support.specimens import HOTSPOT

NMETHOD = "hotspot.nmethod"


@pytest.fixture(scope="module")
def compiled(request):
    return compiled_code(request)


def instructions(input, at):
    return [instruction for section in input.decode(NMETHOD, at)["disassembly"] for instruction in section]


def test_a_call_has_its_callee_scope_and_oop_map(compiled):
    input, desc = compiled.input, compiled.call_in_inner()
    tree = input.decode(NMETHOD, desc["_pc_offset"].link.at - 1)
    call = tree.locate(desc["_pc_offset"].link.at - 1)[-1]
    assert [note.name for note in call] == ["static_call", "callee", "scope", "oop_map"]
    assert all((note.text or note.name) in call.text for note in call)
    assert "Scopes.opaque()V" in input.follow(call.link).text
    assert re.match(rf"Scopes.inner.* line {line_with('kept.hashCode()') - 1}, inlined in", call["scope"].text)
    assert input.follow(call["scope"].link).focus == f"pc_descs{desc.name}"
    place = re.match(r"kept: (\S+)", desc["scopes[0].locals.items[0]"].text)[1]
    assert place in call["oop_map"].text.split(", ")
    assert input.decode(NMETHOD, call.at).focus == f"disassembly.instructions{call.name}"


def test_labels_are_at_the_entry_that_the_vm_prints_and_at_the_jumps_to_its_handlers(compiled):
    at = compiled.nmethod("outer")["at"]
    printed = compiled.printed.split(f"total in heap  [0x{at:016x}")[-1]
    entry = int(re.search(r"\[Verified Entry Point\]\n(?: +#.*\n)* +(0x\w+):", printed)[1], 16)
    lines = instructions(compiled.input, at)
    assert [each.at for each in lines if "verified entry point>" in each.text] == [entry]
    for label, blob in (("<exception handler>", "ExceptionBlob"), ("<deoptimization handler>", "DeoptimizationBlob")):
        (start,) = [index for index, each in enumerate(lines) if each.text.startswith(label)]
        assert blob in next(each["callee"].text for each in lines[start:] if each.get("callee"))


def test_a_catch_block_is_labelled(compiled):
    lines = instructions(compiled.input, compiled.nmethod("guarded", tier=3)["at"])
    # The try block is invokestatic, aload_0, iconst_2, iaload and ireturn: seven bytes.
    assert any("handler at bci 7" in each.text for each in lines)


def test_a_poll_has_the_scope_at_its_own_address(specimen, registry):
    with formatkit.open(specimen("jdk17-x64").core, registry=registry) as input:
        poll = next(row for row in specimen("jdk17-x64").answers("relocs") if row["type"] == "poll")
        tree = input.decode(NMETHOD, poll["address"])
        assert tree[tree.focus].text.startswith("test ")
        assert tree[tree.focus]["oop_map"].link.at == int(poll["address"], 16)


@pytest.mark.parametrize("name", HOTSPOT)
def test_instructions_cover_the_code_and_start_where_the_vm_has_calls(specimen, registry, name):
    relocations = specimen(name).answers("relocs")
    with formatkit.open(specimen(name).core, registry=registry) as input:
        for nmethod in list(input.list(NMETHOD).where("size<4000"))[::80]:
            code, lines = input.decode(NMETHOD, nmethod["at"])["disassembly"], instructions(input, nmethod["at"])
            assert [each.at for each in lines] + [code.at + code.size] == [code.at] + [
                each.at + each.size for each in lines
            ]
            by_address = {each.at: each for each in lines}
            for row in relocations:
                if row["compile_id"] == nmethod["compile_id"] and row["type"].endswith("_call"):
                    assert by_address[int(row["address"], 16)].get(row["type"])


def test_an_unknown_instruction_is_shown_and_the_listing_gets_back_in_step(specimen, registry):
    with formatkit.open(specimen("jdk17-x64").core, registry=registry) as input:
        at = input.list(NMETHOD).where("class=Workload", "tier=3")[0]["at"]
        sound = [(each.at, each.text) for each in instructions(input, at)]
        # 0x06 is no opcode in 64-bit mode.
        input.memory.write(sound[1][0], b"\x06")
        _, unknown, *rest = instructions(input, at)
        assert re.match(r"\(\d+ bytes not decoded\)", unknown.text)
        assert [(each.at, each.text) for each in rest] == sound[-len(rest) :]
        assert len(rest) > len(sound) / 2


def test_findings_and_whatis_disassemble_nothing(compiled, monkeypatch):
    at = compiled.nmethod("outer")["at"]
    monkeypatch.setattr(Architecture, "disassembler", lambda self: pytest.fail("it was disassembled"))
    tree = compiled.input.decode(NMETHOD, at)
    tree.children = [child for child in tree if child.name != "relocations"]
    assert tree.all_findings() == []
    assert compiled.input.whatis(tree["header._compile_id"].at)[-1].text.startswith("field header._compile_id")


def test_damaged_scopes_leave_the_instructions(compiled):
    at, desc = compiled.nmethod("outer")["at"], compiled.call_in_inner()
    count = len(instructions(compiled.input, at))
    with compiled.patched(desc["_scope_decode_offset"].at, b"\x7f\x7f\x7f\x7f"):
        lines = instructions(compiled.input, at)
    assert (len(lines), sum("scope: unreadable" in each.text for each in lines)) == (count, 1)


def test_without_capstone_it_says_how_to_get_it(opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "capstone", None)
    app = App()
    assert "pip install capstone" in opened(app).decode(NMETHOD, app.nmethods["run"])["disassembly"].text
