"""Scopes, against JVMTI's records, javap and the program's source."""

import random
import re
import subprocess
from pathlib import Path

import pytest

import formatkit
from formatkit import UnavailableError, testing
from formatkit.jvm import hotspot
from formatkit.jvm.hotspot import nmethods
from tests.support.compiled_code import compiled_code, line_with
from tests.support.hotspot_app import App
from tests.support.javap import jdk_home
from tests.support.specimens import HOTSPOT

SCOPE, OOPMAP = "hotspot.scope", "hotspot.oopmap"
SIGNATURE = "(Ljava/lang/Object;I)"


@pytest.fixture(scope="module")
def compiled(request):
    return compiled_code(request)


def errors(input):
    return [finding for finding in input.check(SCOPE) if finding.format]


def test_every_row_is_one_of_jvmtis_records(compiled):
    vm, records = hotspot.require(compiled.input), compiled.load_records()
    codes = {each.compile_id: each.code.start for each in hotspot.all_nmethods(vm).items if each.method}
    expected = {
        (code, int(pc["pc"], 16), depth, *method, bci)
        for code in records.keys() & codes.values()
        for pc in records[code]["pcs"]
        for depth, (method, bci) in enumerate(zip(pc["methods"], pc["bcis"], strict=True))
    }
    keys = ("address", "depth", "class", "method", "signature", "bci")
    rows = [(codes.get(row["compile_id"]), *(row[key] for key in keys)) for row in compiled.input.list(SCOPE)]
    assert sorted(row for row in rows if row[0] in records) == sorted(expected)
    assert len(expected) > 0.9 * len(rows) > 100


def test_lines_are_those_of_javap(compiled):
    command = [jdk_home() / "bin" / "javap", "-p", "-l", "-c", "-cp", compiled.folder / "classes", "Scopes"]
    methods = re.findall(r" (\w+)\(.*\n((?: {4}.*\n)+)", subprocess.check_output(command, text=True))
    tables = {name: re.findall(r"line (\d+): (\d+)", body) for name, body in methods}
    rows = list(compiled.input.list(SCOPE).where("class=Scopes"))
    for row in rows:
        starts = [(int(bci), int(line)) for line, bci in tables[row["method"]] if int(bci) <= max(row["bci"], 0)]
        assert row["line"] == max(starts)[1]
    assert len({row["line"] for row in rows}) > 15


def test_values_are_those_of_the_source(compiled):
    desc = compiled.call_in_inner()
    inner, middle, outer = desc["scopes"]
    (pair,) = desc["objects.items"]
    assert re.fullmatch(r"eliminated Scopes\$Pair #\d+", pair.text)
    assert "int 4242" in [field.text for field in pair["fields.items"]]
    constants = {"small: int -77", f"big: long {-0x123456789AB}", "real: double 2.625", "nothing: null"}
    assert constants | {f"pair: {pair.text}"} <= {local.text for local in outer["locals.items"]}
    kept = re.fullmatch(r"kept: (\S+ \(oop\))", inner["locals.items[0]"].text)[1]
    assert re.fullmatch(rf"{re.escape(kept)}, with its lock at \[sp\+\d+\]", middle["monitors.items[0]"].text)
    assert re.fullmatch(rf"{re.escape(pair.text)}, with its lock at .*, eliminated", outer["monitors.items[0]"].text)


def test_whatis_gives_the_chain_and_says_when_it_is_only_the_nearest(compiled):
    pc = compiled.call_in_inner()["_pc_offset"].link.at
    chain = (
        f"Scopes.inner{SIGNATURE}I line {line_with('kept.hashCode()') - 1},"
        f" inlined in Scopes.middle{SIGNATURE}I line {line_with('return inner(')},"
        f" inlined in Scopes.outer{SIGNATURE}D line {line_with('number = middle(')}"
    )
    for address, text in ((pc, chain), (pc - 2, f"nearest scope, at {pc:#x} (+2): {chain}")):
        assert [place.text for place in compiled.input.whatis(address) if place.format == SCOPE] == [text]


def test_the_crash_has_its_inlined_chain(compiled):
    chain = f"Scopes.load(J)I line {line_with('unsafe.getInt')}, inlined in Scopes.peek(J)I line {line_with('* 31')}"
    assert chain in compiled.input.info().crash.where


def test_at_takes_a_row_a_pc_or_an_address_in_the_data(compiled):
    input, desc = compiled.input, compiled.call_in_inner()
    pc, constant = desc["_pc_offset"].link.at, desc["objects.items[0].fields.items[0]"]
    assert {row["at"] for row in input.list(SCOPE).where(f"address={pc:#x}")} == {desc.at}
    assert {input.decode(SCOPE, at).focus for at in (desc.at, desc.at + 5, pc, pc - 1)} == {f"pc_descs{desc.name}"}
    tree = input.decode(SCOPE, constant.at)
    assert (tree[tree.focus].at, tree[tree.focus].text) == (constant.at, constant.text)
    assert input.whatis(constant.at)[-1].text.startswith(f"field {tree.focus}.code = ")


def test_a_locations_bit_fields_cover_its_bytes_once(compiled):
    location = compiled.call_in_inner()["scopes[1].monitors.items[0].basic_lock"]
    masks = [int.from_bytes(location[name].mask, "little") for name in ("type", "in_register", "offset")]
    assert location.size == 2
    assert masks == [0x000F, 0x0010, 0xFFE0]


def plain(value):
    """A value's node as the library gives it, but for oops and objects."""
    code = value["code"].text
    if code == "location":
        location = value["location"]
        scale = 1 if location["in_register"].value else 4
        return location["type"].text, location["in_register"].value, location["offset"].value * scale
    if code == "constant_long":
        return "long", (value["high"].value << 32) + value["low"].value % (1 << 32)
    return ("int", value["int_value"].value) if code == "constant_int" else None


@pytest.mark.parametrize("name", HOTSPOT)
def test_trees_rows_and_the_library_agree_and_find_no_damage(specimen, registry, name):
    with formatkit.open(specimen(name).core, registry=registry) as input:
        vm, rows = hotspot.require(input), input.list(SCOPE)
        assert errors(input) == []
        for row in (rows[index] for index in random.Random(13).sample(range(len(rows)), 6)):
            tree = input.decode(SCOPE, row["at"])
            assert tree.all_findings() == []
            desc = tree[tree.focus]
            scope = desc["scopes"][row["depth"]]
            assert (desc["_pc_offset"].link.at, scope["bci"].value) == (row["address"], row["bci"])
            assert scope["method_index"].text == f"{row['class']}.{row['method']}{row['signature']}"
            assert scope["bci"].text == (row["line"] and f"line {row['line']}")
            assert len(desc["scopes"].children) == len(rows.where(f"at={row['at']:#x}"))
            info = hotspot.DebugInfo(vm, hotspot.nmethod_at(vm, row["address"]))
            found = info.pc_desc_at(row["address"])
            values = info.values(found, info.chain(found)[row["depth"]].locals_offset)
            for node, value in zip(scope.get("locals.items") or (), values, strict=True):
                assert plain(node) in (value, None)


def test_small_batches_give_the_same_rows_and_leave_names_unread(compiled, monkeypatch):
    whole = [list(compiled.input.list(format)) for format in (SCOPE, OOPMAP)]
    monkeypatch.setattr(nmethods, "_NMETHODS_A_BATCH", 7)
    assert len(list(compiled.input.listing(SCOPE))) > 3
    assert [list(compiled.input.list(format)) for format in (SCOPE, OOPMAP)] == whole
    monkeypatch.setattr(hotspot, "line_of", None)
    assert len(compiled.input.list(SCOPE)) == len(whole[0])


# The node to overwrite, the bytes, and what is said of them. 0xbf is the highest integer of one byte.
DAMAGE = [
    ("_pc_offset", b"\x7f\x7f\x7f\x7f", "lies outside the code"),
    ("_pc_offset", b"\0\0\0\0", "out of order"),
    ("_scope_decode_offset", b"\x7f\x7f\x7f\x7f", "bytes of scopes data"),
    ("_obj_decode_offset", b"\x7f\x7f\x7f\x7f", "bytes of scopes data"),
    ("scopes[0].method_index", b"\xbf", "cells of the nmethod's metadata"),
    ("scopes[0].bci", b"\xbf", "bytes of Scopes.inner"),
    ("scopes[2].method_index", b"\x03", "Scopes.(middle|inner)"),
    ("scopes[2].locals.items[2].code", b"\x40", "unknown code"),
    ("scopes[1].monitors.items[0].basic_lock.type", b"\xcf", "unknown type"),
    ("objects.items[0].fields.items[0].code", b"\x40", "unknown code"),
    ("objects.items[0].klass.oop_index", b"\xbf", "cells of the nmethod's oops"),
]


@pytest.mark.parametrize(("path", "data", "message"), DAMAGE)
def test_damage_is_one_finding_on_its_bytes_and_spares_the_other_nmethods(compiled, path, data, message):
    input, nmethod, at = compiled.input, compiled.nmethod("outer"), compiled.call_in_inner()[path].at
    others = f"compile_id!={nmethod['compile_id']}"
    sound = list(input.list(SCOPE).where(others))
    with compiled.patched(at, data):
        (finding,) = errors(input)
        assert re.search(f"nmethod {nmethod['compile_id']} Scopes.outer.*{message}", finding.message)
        blamed = range(finding.damage_at, finding.damage_at + finding.damage_size)
        # With another method, the bci may be what is out of place.
        assert at in blamed or (path.endswith("method_index") and at + 1 in blamed)
        assert list(input.list(SCOPE).where(others)) == sound
        tree = input.decode(SCOPE, finding.at)
        assert [each.damage_at for each in tree[tree.focus].findings] == [finding.damage_at]


def test_a_scope_that_is_its_own_caller_ends_its_chain(compiled):
    vm = hotspot.require(compiled.input)
    data = hotspot.nmethod_at(vm, compiled.nmethod("peek")["at"]).sections["scopes_data"]
    # Nothing but the byte that stands for "none" comes before the first scope, and that has no lists.
    with compiled.patched(data[1], bytes([1 + hotspot.excluded_bytes(vm)])):
        (finding,) = errors(compiled.input)
    assert (finding.damage_at, "does not come before it" in finding.message) == (data[1], True)


def test_a_method_cell_that_leads_nowhere_is_blamed(compiled):
    nmethod = compiled.input.decode("hotspot.nmethod", compiled.nmethod("outer")["at"])
    cell = next(cell for cell in nmethod["sections.metadata"] if "Scopes.inner" in (cell.text or ""))
    with compiled.patched(cell.at, b"\x08" + bytes(cell.size - 1)):
        (finding,) = errors(compiled.input)
    assert (finding.damage_at, finding.damage_size) == (cell.at, cell.size)


def test_a_zombie_has_its_pcs_and_bcis_but_no_names(compiled):
    input, nmethod = compiled.input, compiled.nmethod("outer")
    own, cell = f"compile_id={nmethod['compile_id']}", input.decode("hotspot.nmethod", nmethod["at"])["header._method"]
    alive = list(input.list(SCOPE).where(own))
    with compiled.patched(cell.at, bytes(cell.size)):
        rows = input.list(SCOPE).where(own)
        assert list(rows) == [row | dict.fromkeys(("class", "method", "signature", "line")) for row in alive]
        assert [finding for finding in errors(input) if finding.format == SCOPE] == []


def test_missing_pages_are_a_warning(compiled):
    memory, at = compiled.input.memory, compiled.call_in_inner()["scopes[0]"].at
    memory.mark_unreadable(at, 1)
    try:
        assert [finding.severity for finding in errors(compiled.input)] == ["warning"]
    finally:
        memory.mark_readable(at, 1)


def test_the_check_and_the_tree_see_the_same_random_damage(compiled):
    input, at = compiled.input, compiled.nmethod("outer")["at"]
    vm, seen = hotspot.require(input), 0
    nmethod = hotspot.nmethod_at(vm, at)
    parts = [nmethod.sections[name] for name in ("scopes_pcs", "scopes_data", "scopes_data", "metadata")]
    for address in testing.spoil_at_random(input, parts, 16):
        table = hotspot.ScopeTable(hotspot.require(input), [nmethod])
        table.check_values()
        tree = input.decode(SCOPE, address)
        assert table.suspects[0] or not tree.all_findings()
        list(tree[tree.focus or "pc_descs[1]"].walk())
        seen += bool(tree.all_findings())
    assert seen > 3


def take_snapshot(compiled, registry, path, *formats):
    """With only these formats, beside those of nmethods and relocations."""
    kept = ("hotspot.nmethod", "hotspot.reloc", *formats)
    fewer = registry.without([format for format in registry.formats.values() if format.name not in kept])
    with formatkit.open(compiled.folder / "core", registry=fewer) as input:
        input.snapshot(path)
        assert [warning for warning in input.source.warnings if "snapshot" in warning] == []
    return formatkit.open(path, registry=registry)


def test_a_snapshot_has_the_same_rows_trees_and_crash(compiled, tmp_path, registry):
    input, at = compiled.input, compiled.call_in_inner().at
    with take_snapshot(compiled, registry, tmp_path / "snapshot", SCOPE, OOPMAP) as snapshot:
        assert snapshot.info().crash.where == input.info().crash.where
        for format in (SCOPE, OOPMAP, "hotspot.nmethod"):
            start = compiled.nmethod("outer")["at"] if format != SCOPE else at
            original, copy = (each.decode(format, start) for each in (input, snapshot))
            part = original.focus if format == SCOPE else "maps" if format == OOPMAP else "disassembly"
            assert [repr(node) for _, node in copy[part].walk()] == [repr(node) for _, node in original[part].walk()]


def test_a_snapshot_that_was_made_without_them_says_so(compiled, tmp_path, registry):
    with take_snapshot(compiled, registry, tmp_path / "snapshot") as snapshot:
        assert [finding for finding in snapshot.check() if finding.format in (SCOPE, OOPMAP)] == []
        assert "Scopes.peek(J)I" in snapshot.info().crash.where
        for format in (SCOPE, OOPMAP):
            assert "snapshot was made without" in snapshot.unavailable()[format]
            with pytest.raises(UnavailableError):
                snapshot.decode(format, compiled.nmethod("outer")["at"])


def test_a_vm_that_does_not_describe_them_lacks_them(opened):
    input = opened(App())
    assert {SCOPE, OOPMAP} <= input.unavailable().keys()
    assert input.check() == []


def test_the_commands(specimen, tmp_path):
    (tmp_path / "core").symlink_to(specimen("jdk17-s390x").core)
    testing.check_transcript(Path(__file__).with_name("s390x") / "scope.transcript", tmp_path)
