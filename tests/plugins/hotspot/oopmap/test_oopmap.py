"""Oop maps, against what the VM prints of them, and their spec against streams from the coding's definition."""

import random
import re
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit import InputError, testing
from formatkit.jvm import hotspot
from formatkit.jvm.hotspot.streams import CompressedStreams
from formatkit.lazy import numpy as np
from formatkit.plugins.hotspot.oopmap import hotspot_oopmap_ksy
from tests.support.compiled_code import compiled_code
from tests.support.specimens import HOTSPOT

OOPMAP = "hotspot.oopmap"
KINDS = {"Oop": "oop", "NarrowOop": "narrowoop", "Derived_oop": "derived_oop", "Callers": "callee_saved"}


@pytest.fixture(scope="module")
def compiled(request):
    return compiled_code(request)


def errors(input):
    return [finding for finding in input.check(OOPMAP) if finding.format]


def printed_values(text):
    """From such as "rbp=Oop [8]=Derived_oop_[0]"."""
    for place, kind, other in re.findall(r"(\S+)=(Oop|NarrowOop|Derived_oop|Callers)_?(\S*)", text):
        yield place.replace("[", "[sp+"), KINDS[kind], other.replace("[", "[sp+") or None


def test_every_map_that_the_vm_prints_has_the_same_values(compiled):
    """With no disassembler it prints four bytes at a time, each after the map that lies in or just after them."""
    rows, found, compared = compiled.input.list(OOPMAP), defaultdict(list), 0
    for row in rows:
        found[row["compile_id"], (row["address"] - 1) & -4].append((row["location"], row["kind"], row["of"]))
    for part in compiled.printed.split("Compiled method (")[1:]:
        compile_id = int(re.match(r"[^)]*\) +\d+ +(\d+)", part)[1])
        for pc, text in re.findall(r"(0x\w+): ; ImmutableOopMap \{(.*)\}", part):
            expected = list(printed_values(text))
            assert found[compile_id, int(pc, 16)] == expected
            compared += len(expected)
    assert compared > 0.9 * len(rows) > 100


def encoded(number, excluded):
    """As UNSIGNED5::write_uint."""
    low_bytes, stream = 192 - excluded, []
    while number >= low_bytes and len(stream) < 4:
        number, digit = divmod(number - low_bytes, 64)
        stream.append(excluded + low_bytes + digit)
    return bytes([*stream, excluded + number])


@given(
    st.lists(st.integers(0, 32).flatmap(lambda bits: st.integers(0, (1 << bits) - 1)), min_size=1), st.integers(0, 1)
)
def test_the_spec_and_both_readers_decode_every_integer(numbers, excluded):
    parts = [encoded(number, excluded) for number in numbers]
    data, starts = b"".join(parts), np.cumsum([0, *map(len, parts)])
    params = {"excluded": excluded, "type_bits": 1, "callee_saved_value": 2, "derived_oop_value": 2}
    memory = formatkit.Memory.from_bytes(data)
    tree = formatkit.parse(hotspot_oopmap_ksy, memory, 0, params=params | {"num_values": len(numbers)})
    assert [value["bits.value"].value for value in tree["values"]] == numbers
    stream = hotspot.CompressedStream(data, 0, excluded)
    assert [stream.read_int() for _ in numbers] == numbers
    streams = CompressedStreams(np.frombuffer(data, np.uint8), starts[:-1], excluded)
    assert streams.read_int(np.arange(len(numbers))).tolist() == numbers
    assert (streams.positions.tolist(), streams.sound.all()) == (starts[1:].tolist(), True)


@pytest.mark.parametrize("name", HOTSPOT)
def test_trees_and_rows_agree_and_find_no_damage(specimen, registry, name):
    with formatkit.open(specimen(name).core, registry=registry) as input:
        rows = input.list(OOPMAP)
        assert rows.findings == []
        chosen = [rows[index] for index in random.Random(13).sample(range(len(rows)), 8)]
        for row in (*chosen, rows.where("kind=derived_oop")[0]):
            tree = input.decode(OOPMAP, row["at"])
            assert tree.all_findings() == []
            map = tree[tree.focus]
            assert map["_pc_offset"].link.at == row["address"]
            assert input.decode(OOPMAP, row["address"]).focus == tree.focus
            values = [(each["reg"].text, each["type"].text, each.get("content_reg")) for each in map["values"]]
            assert [(place, kind, content and content.text) for place, kind, content in values] == [
                (each["location"], each["kind"], each["of"]) for each in rows.where(f"at={row['at']:#x}")
            ]


def a_map(compiled):
    """With a stack slot as its last value, and a map on each side."""
    maps = compiled.input.decode(OOPMAP, compiled.nmethod("outer")["at"])["maps"].children[1:-1]
    return next(map for map in maps if map.get("values") and map["values[-1]"].text.startswith("[sp+"))


def test_whatis_and_at_find_a_value_in_malloc_memory(compiled):
    value = a_map(compiled)["values[-1]"]
    *_, instance, field = compiled.input.whatis(value.at + 1)
    assert re.match(r"oop maps of nmethod \d+ Scopes.outer", instance.text)
    assert (field.at, field.size) == (value.at, value.size)
    tree = compiled.input.decode(OOPMAP, value.at)
    assert tree[tree.focus]["values[-1]"].at == value.at
    with pytest.raises(InputError, match="no nmethod or oop map holds"):
        compiled.input.decode(OOPMAP, hotspot.require(compiled.input).library.addresses.start)


@pytest.mark.parametrize(
    ("path", "data", "message"),
    [
        ("_pc_offset", b"\x7f\x7f\x7f\x7f", "lies outside the code"),
        ("_pc_offset", b"\0\0\0\0", "out of order"),
        ("_oopmap_offset", b"\x7f\x7f\x7f\x7f", "lies outside the set"),
        ("_count", b"\x7f\x7f\x7f\x7f", "claims 2,139,062,143 values"),
        ("values[-1]", b"\xc1\xbf", "lies beyond the frame"),
    ],
)
def test_damage_is_one_finding_on_its_bytes_and_spares_the_other_nmethods(compiled, path, data, message):
    input, at = compiled.input, a_map(compiled)[path].at
    others = f"compile_id!={compiled.nmethod('outer')['compile_id']}"
    sound = list(input.list(OOPMAP).where(others))
    with compiled.patched(at, data):
        (finding,) = errors(input)
        assert message in finding.message
        assert at in range(finding.damage_at, finding.damage_at + finding.damage_size)
        assert list(input.list(OOPMAP).where(others)) == sound
        assert finding.damage_at in [each.damage_at for each in input.decode(OOPMAP, finding.at).all_findings()]


@pytest.mark.parametrize("part", ["pointer", "count"])
def test_a_set_that_cannot_be_read_is_blamed(compiled, part):
    input, at = compiled.input, compiled.nmethod("outer")["at"]
    node = input.decode("hotspot.nmethod", at)["header._oop_maps"]
    if part == "count":
        node = input.decode(OOPMAP, at)["header._count"]
    with compiled.patched(node.at, b"\x7f" * node.size):
        (finding,) = errors(input)
        assert (finding.at, finding.damage_at, finding.damage_size) == (at, node.at, node.size)
        assert input.decode(OOPMAP, at).all_findings()


def test_a_watchpoint_sees_the_listing_read_a_value(compiled):
    watch = compiled.input.memory.watch(a_map(compiled)["values[-1]"].at)
    try:
        compiled.input.list(OOPMAP)
        assert watch.hits
    finally:
        compiled.input.memory.unwatch(watch)


@pytest.mark.parametrize("name", ["jdk8-x64", "jdk25-x64"])
def test_the_listing_and_the_tree_see_the_same_random_damage(specimen, registry, name):
    with formatkit.open(specimen(name).core, registry=registry) as input:
        vm, seen = hotspot.require(input), 0
        nmethod = next(each for each in hotspot.walk_nmethods(vm) if 3 < len(hotspot.OopMaps(vm, each.address)) < 9)
        parts = [part for part in hotspot.OopMapTable(vm, [nmethod]).extents() if part]
        for _ in testing.spoil_at_random(input, parts, 15):
            findings = input.decode(OOPMAP, nmethod.address).all_findings()
            assert hotspot.OopMapTable(hotspot.require(input), [nmethod]).suspects[0] or not findings
            seen += bool(findings)
        assert seen > 3
