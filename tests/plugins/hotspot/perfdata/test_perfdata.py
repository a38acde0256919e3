"""Files of counters, built as PerfMemory::initialize and PerfData::create_entry lay them out."""

import struct
from pathlib import Path

import pytest

import formatkit
from formatkit import testing
from tests.support.dumps import DATA_AT, held, save_core

FORMAT = "hotspot.perfdata"
NONE, BYTES, TICKS, EVENTS, STRING, HERTZ = range(1, 7)
PROLOGUE_SIZE, HEADER_SIZE = 32, 20
MAJOR_AT, ACCESSIBLE_AT, USED_AT, OVERFLOW_AT, ENTRY_OFFSET_AT, COUNT_AT = 5, 7, 8, 12, 24, 28
LENGTH_AT, NAME_OFFSET_AT, VECTOR_LENGTH_AT, TYPE_AT, UNITS_AT, DATA_OFFSET_AT = 0, 4, 8, 12, 14, 16
COUNTERS = {
    "sun.gc.time": (TICKS, 2500),
    "sun.gc.used": (BYTES, 3 << 20),
    "sun.gc.cause": (STRING, "No GC"),
    "sun.gc.ages": (EVENTS, [-1, 1 << 40]),
    "sun.gc.policy.cost": (TICKS, 100),
    "sun.os.hrt.frequency": (HERTZ, 1000),
}
VALUES = {name: value for name, (_, value) in COUNTERS.items()}


def entry(order, name, units, value):
    if isinstance(value, str | bytes):
        data = value.encode() + b"\0" if isinstance(value, str) else value
        type, element, length = b"B", 1, len(data)
    else:
        numbers = value if isinstance(value, list) else [value]
        data = struct.pack(f"{order}{len(numbers)}q", *numbers)
        type, element, length = b"J", 8, len(numbers) if isinstance(value, list) else 0
    name = name.encode() + b"\0"
    name += bytes(-(HEADER_SIZE + len(name)) % element)
    data_offset = HEADER_SIZE + len(name)
    data += bytes(-(data_offset + len(data)) % 8)
    header = (data_offset + len(data), HEADER_SIZE, length, type, 0, units, 3, data_offset)
    return struct.pack(f"{order}iiicBBBi", *header) + name + data


def region(counters=COUNTERS, order="<", spare=64):
    entries = b"".join(entry(order, name, *rest) for name, rest in counters.items())
    fields = (order == "<", 2, 0, 1, PROLOGUE_SIZE + len(entries), 0, 0, PROLOGUE_SIZE, len(counters))
    return bytes.fromhex("cafec0c0") + struct.pack(f"{order}BBBBiiqii", *fields) + entries + bytes(spare)


SECOND_AT = PROLOGUE_SIZE + len(entry("<", "sun.gc.time", TICKS, 0))


@pytest.fixture
def file(registry):
    return formatkit.open(region(), registry=registry)


def values(table):
    return {row["name"]: row["value"] for row in table}


def damage(table):
    return [(finding.severity, finding.damage_at) for finding in table.findings]


@pytest.mark.parametrize("order", "<>")
def test_either_byte_order(order, registry):
    file = formatkit.open(region(order=order), registry=registry)
    table = file.list(FORMAT)
    assert values(table) == VALUES
    assert list(table["units"]) == ["ticks", "bytes", "string", "events", "ticks", "hertz"]
    assert list(table["meaning"]) == ["2.500000 s", "3.0 MiB", None, None, None, None]
    assert file.decode()["entries[2].value"].value == "No GC"
    assert file.check() == []


def test_bytes_that_are_no_whole_text(registry):
    counters = {"cut": (STRING, b"caf\xc3\0"), "array": (NONE, b"\1\0\xff"), "digits": (STRING, "17")}
    table = formatkit.open(region(counters), registry=registry).list(FORMAT)
    assert (values(table), table.findings) == ({"cut": "caf\\xc3", "array": [1, 0, 255], "digits": "17"}, [])


def test_a_diff_pairs_counters_that_moved(file, registry):
    later = {"sun.gc.new": (EVENTS, 1)} | COUNTERS | {"sun.gc.ages": (EVENTS, [0, 0])}
    changes = file.diff(formatkit.open(region(later, ">"), registry=registry), FORMAT)
    assert [(row["change"], row["name"]) for row in changes] == [("added", "sun.gc.new"), ("changed", "sun.gc.ages")]


def test_a_region_at_an_address_needs_no_vm(tmp_path, registry):
    with formatkit.open(save_core(tmp_path / "core", [held(DATA_AT, region())]), registry=registry) as core:
        assert core.decode(FORMAT, DATA_AT)["entries[0].value"].value == 2500


def test_another_kind_of_file_is_refused(registry):
    with pytest.raises(formatkit.InputError, match="is no hsperfdata file"):
        formatkit.open(bytes(64), registry=registry).list(FORMAT)


@pytest.mark.parametrize("at", [USED_AT, COUNT_AT, SECOND_AT + LENGTH_AT])
@pytest.mark.parametrize("wrong", [0, 1, 41, -8, 0x7FFFFFF8])
def test_a_wrong_count_or_length_loses_no_counter(file, at, wrong):
    file.memory.set(at, 32, wrong % (1 << 32))
    table = file.list(FORMAT)
    assert (values(table), damage(table)) == (VALUES, [("error", at)])


def test_a_length_that_swallows_the_next_entry_is_blamed(file):
    file.memory.set(PROLOGUE_SIZE, 32, 2 * (SECOND_AT - PROLOGUE_SIZE))
    assert damage(file.list(FORMAT)) == [("warning", COUNT_AT), ("error", PROLOGUE_SIZE)]


@pytest.mark.parametrize(
    ("field", "bits", "wrong", "name", "value"),
    [
        *((NAME_OFFSET_AT, 32, wrong, None, 3 << 20) for wrong in (-1, 4, 40, 1 << 30)),
        *((DATA_OFFSET_AT, 32, wrong, "sun.gc.used", None) for wrong in (-8, 0, 24, 33, 1 << 30)),
        *((VECTOR_LENGTH_AT, 32, wrong, "sun.gc.used", None) for wrong in (-1, 2, 1 << 30)),
        (TYPE_AT, 8, ord("Z"), "sun.gc.used", None),
        (UNITS_AT, 8, 9, "sun.gc.used", 3 << 20),
    ],
)
def test_a_wrong_field_spares_the_rest(file, field, bits, wrong, name, value):
    file.memory.set(SECOND_AT + field, bits, wrong % (1 << bits))
    table = file.list(FORMAT)
    assert (len(table), table[1]["name"], table[1]["value"]) == (len(COUNTERS), name, value)
    assert damage(table) == [("error", SECOND_AT + field)]
    assert table.findings[0].at == SECOND_AT


def test_a_name_or_string_that_may_lack_a_part(file):
    third_at = file.list(FORMAT)[2]["at"]
    file.memory.set(SECOND_AT + NAME_OFFSET_AT, 32, HEADER_SIZE + 1)
    file.memory.set(third_at + VECTOR_LENGTH_AT, 32, 2)
    expected = [("warning", SECOND_AT + NAME_OFFSET_AT), ("warning", third_at + VECTOR_LENGTH_AT)]
    assert damage(file.list(FORMAT)) == expected


def test_a_wiped_entry_ends_the_walk(file):
    file.memory.write(SECOND_AT, bytes(HEADER_SIZE))
    table = file.list(FORMAT)
    assert (values(table), damage(table)) == ({"sun.gc.time": 2500}, [("error", SECOND_AT)])


@pytest.mark.parametrize(("at", "wrong"), [(4, 2), (MAJOR_AT, 1), (MAJOR_AT, 3), (ENTRY_OFFSET_AT, 8)])
def test_an_unknown_prologue_gives_no_rows(file, at, wrong):
    file.memory.set(at, 8, wrong)
    table = file.list(FORMAT)
    assert (len(table), damage(table)) == (0, [("error", at)])
    assert file.info().warnings


def test_a_vm_that_is_still_starting(file, registry):
    file.memory.set(ACCESSIBLE_AT, 8, 0)
    table = file.list(FORMAT)
    assert (values(table), damage(table)) == (VALUES, [("warning", ACCESSIBLE_AT)])
    fresh = formatkit.open(region({}), registry=registry)
    fresh.memory.set(USED_AT, 32, 0)
    assert (len(fresh.list(FORMAT)), fresh.check()) == (0, [])


def test_counters_that_did_not_fit_are_no_damage(file):
    file.memory.set(OVERFLOW_AT, 32, 64)
    assert file.check() == []
    assert file.list(FORMAT).notes == ["64 bytes of counters did not fit; raise -XX:PerfDataMemorySize"]


def test_every_cut_is_noticed_and_misreads_nothing(registry):
    data = region(dict(list(COUNTERS.items())[:3]), spare=0)
    ends = [row["at"] for row in formatkit.open(data, registry=registry).list(FORMAT)][1:]
    for length in range(4, len(data)):
        table = formatkit.open(data[:length], registry=registry).list(FORMAT)
        whole = sum(end <= length for end in ends)
        assert list(values(table).items()) == list(VALUES.items())[:whole]
        assert [finding.severity for finding in table.findings] == ["error"], length


def test_random_damage_gives_findings_and_nothing_worse(file):
    spoiling = testing.spoil_at_random(file, [range(len(region(spare=0)))], 15)
    found = [testing.exercise(file, FORMAT) for _ in spoiling]
    assert any(found)


def test_the_commands(tmp_path):
    (tmp_path / "counters").write_bytes(region())
    (tmp_path / "later").write_bytes(region(COUNTERS | {"sun.gc.time": (TICKS, 4000)}))
    testing.check_transcript(Path(__file__).parent / "built" / "perfdata.transcript", tmp_path)


def test_a_plugin_that_knows_the_same_magic_comes_first():
    class Mine(formatkit.Format):
        name = "mine"

        def probe(self, input):
            return True

        def decode(self, input, at, options):
            return formatkit.Node("mine")

    class Plugin:
        @formatkit.hookimpl
        def register_formats(self, register):
            register(Mine())

    input = formatkit.open(region(), registry=formatkit.Registry({"mine": Plugin()}))
    assert (input.decode().name, [format.name for format in input.formats()]) == ("mine", ["mine"])
    assert len(input.list("hotspot.perfdata")) == len(COUNTERS)
