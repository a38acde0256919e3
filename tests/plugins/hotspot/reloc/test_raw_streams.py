import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit import UsageError
from formatkit.testing import cut_at_every_byte
from tests.support.hotspot_app import VERSIONS
from tests.support.hotspot_streams import TYPES, Encoder
from tests.support.hotspot_vm import MACHINES

RELOC = "hotspot.reloc"
SECTIONS = {"code": 0x1000, "instructions": 0x2000, "stubs": 0x3000}


def pack(words, arch):
    return struct.pack(f"{'>' if MACHINES[arch][0] == 'big' else '<'}{len(words)}H", *words)


@pytest.mark.parametrize(
    ("arch", "jdk", "type", "data", "target", "index"),
    [
        ("s390x", 17, "oop", [], None, 0),
        ("s390x", 17, "oop", [3, 8], None, 3),
        ("s390x", 17, "metadata", [1, -2, 8], None, 0x1FFFE),
        ("x86_64", 23, "metadata", [1, -2], None, 0x1FFFE),
        ("s390x", 17, "virtual_call", [5, 7], 0x1040 - 10, 7),
        ("s390x", 17, "virtual_call", [0, 5, 1, 0], 0x1040 - 10, 0x10000),
        ("s390x", 17, "virtual_call", [], 0, 0),
        ("x86_64", 8, "virtual_call", [0, 10], 0x1040 - 10, None),
        ("x86_64", 8, "static_call", [], None, None),
        ("x86_64", 11, "opt_virtual_call", [4], None, 4),
        ("x86_64", 11, "static_stub", [-32, 1], 0x2020, None),
        ("x86_64", 17, "static_stub", [-1, -32768], 0xA000, None),
        ("aarch64", 17, "trampoline_stub", [-3], 0x200C, None),
        ("ppc64", 17, "internal_word", [-2], 0x1048, None),
        ("ppc64", 17, "internal_word", [], 0, None),
        ("s390x", 17, "section_word", [-16], 0x1008, 0),
        ("s390x", 17, "section_word", [-14], 0x3008, 2),
        ("s390x", 17, "runtime_call_w_cp", [6], None, 24),
        ("x86_64", 17, "external_word", [-1, -16, 0x7F00], 0x7F00_FFFF_FFF0, None),
        ("x86", 17, "external_word", [-4096, 16], 0xF000_0010, None),
        ("x86_64", 8, "external_word", [7], None, 7),
        ("x86_64", 25, "external_word", [0, 7], None, 7),
        ("riscv64", 21, "entry_guard", [], None, None),
        ("x86_64", 21, "barrier", [], None, None),
    ],
)
def test_payloads(registry, arch, jdk, type, data, target, index):
    input = formatkit.open(pack(Encoder.of(arch, jdk).record(type, 0x40, data), arch), registry=registry)
    (row,) = input.list(RELOC, arch=arch, jdk=jdk, **SECTIONS)
    assert [row[key] for key in ("type", "address", "data", "target", "index")] == [type, 0x1040, data, target, index]


def test_s390x_has_four_named_formats(registry):
    rows = formatkit.open(bytes.fromhex("1001 1401 1801 1fff"), registry=registry).list(RELOC, arch="s390x", jdk=17)
    assert list(rows["format_name"]) == ["uncompressed", "compressed", "pcrel_addr", "pcrel_data"]
    assert list(rows["address"]) == [2, 4, 6, 6 + 2046]


@pytest.mark.parametrize(
    ("arch", "jdk", "masks"),
    [
        ("s390x", 17, [(0, "f0"), (0, "0c"), (0, "03ff")]),
        ("x86_64", 17, [(1, "f0"), (1, "0c"), (0, "ff03")]),
        ("x86_64", 21, [(1, "f8"), (1, "07"), (0, "ff")]),
    ],
)
def test_fields_are_tied_to_their_bits(registry, arch, jdk, masks):
    record = formatkit.open(b"\x11\x11", registry=registry).decode(RELOC, arch=arch, jdk=jdk)["records[0]"]
    assert [(record[name].at, record[name].mask.hex()) for name in ("type", "format", "offset")] == masks


def test_a_section_that_the_options_do_not_place_gives_no_target(registry):
    input = formatkit.open(pack(Encoder.of("s390x", 17).record("static_stub", 0, [-4]), "s390x"), registry=registry)
    assert input.list(RELOC, arch="s390x", jdk=17)[0]["target"] is None


def test_options_override_the_layout(registry):
    input = formatkit.open(pack(Encoder(5, 4, 1).record("post_call_nop", 8, format=1), "x86_64"), registry=registry)
    (row,) = input.list(RELOC, arch="amd64", jdk=17, type_bits=5, format_bits=1, unit=4)
    assert (row["type"], row["format"], row["address"]) == ("post_call_nop", 1, 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "-o arch=s390x -o jdk=17"),
        ({"arch": "sparc", "jdk": 8}, "sparc are not known"),
        ({"arch": "x86", "jdk": 7}, "from JDK 8 on"),
        ({"arch": "x86", "jdk": 8, "unit": 3}, "3 is not one of 1, 2, 4"),
    ],
)
def test_wrong_options(registry, options, message):
    with pytest.raises(UsageError, match=message):
        formatkit.open(b"\0\0", registry=registry).list(RELOC, **options)


def test_a_cut_stream_is_an_error_unless_it_ends_with_a_record(registry):
    encoder = Encoder.of("s390x", 17)
    data = pack([*encoder.record("oop", 2, [1]), *encoder.record("virtual_call", 2, [-1, -1])], "s390x")
    found = cut_at_every_byte(data, RELOC, registry=registry, arch="s390x", jdk=17)
    assert [length for length, findings in found.items() if not findings] == [0, 4]


# Random words are seldom short prefixes, which is where the two decoders differ most.
_PREFIXES = st.builds(int.__or__, st.sampled_from([0xF000, 0xF800, 0x7800, 0x7C00]), st.integers(0, 5))


@st.composite
def streams(draw):
    arch, jdk = draw(st.sampled_from(VERSIONS))
    encoder = Encoder.of(arch, jdk)
    types = st.sampled_from([name for name, number in TYPES.items() if number < 1 << encoder.type_bits])
    data = st.lists(st.integers(-32768, 32767) | _PREFIXES, max_size=5)
    records = st.builds(encoder.record, types, st.integers(0, 255), data, st.integers(0, 2**encoder.format_bits - 1))
    parts = draw(st.lists(records | st.lists(_PREFIXES | st.integers(0, 0xFFFF), max_size=6), max_size=20))
    return arch, jdk, pack([word for part in parts for word in part], arch)


@given(streams())
def test_the_table_equals_the_tree(registry, stream):
    arch, jdk, data = stream
    input, options = formatkit.open(data, registry=registry), {"arch": arch, "jdk": jdk, **SECTIONS}
    table, tree = input.list(RELOC, **options), input.decode(RELOC, **options)

    def row(record):
        values = record.values()
        prefix = values.get("prefix")
        data = [] if prefix is None else prefix["data"] if prefix["counted"] else [prefix["number"]]
        shared = {key: values.get(key) for key in ("word", "address", "target", "index")}
        return {"at": record["word"].at, "format": values.get("format", 0), "data": data, **shared}

    rows = [row(record) for record in tree["records"] if record.get("address")]
    assert rows == list(table.select("at", "format", "data", "word", "address", "target", "index"))
    assert bool(table.findings) == bool(tree.all_findings())
