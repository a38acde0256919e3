"""`--path`, `--hex`, `diff` by field and unknown files, on inputs whose every value the test chose."""

import gzip
import random
import struct

import pytest

from formatkit.testing import run
from tests.support.classes import FRAMES

SPEC = """
meta: {id: log, endian: le}
seq:
  - {id: title, type: strz, encoding: UTF-8}
  - {id: count, type: u4}
  - {id: records, type: record, repeat: expr, repeat-expr: count}
types:
  record:
    seq:
      - {id: id, type: u4}
      - {id: kind, type: b3, enum: kind}
      - {id: level, type: b5}
      - {id: place, type: place}
  place: {seq: [{id: x, type: s1}, {id: y, type: f4}]}
enums:
  kind: {0: cold, 1: warm}
"""
MANY = 30_000


def record(number, level=None):
    return struct.pack("<IBbf", number, ((number % 3) << 5) | (level or number % 32), -(number % 100), number / -4)


def log(records, title=b"T"):
    return title + b"\0" + struct.pack("<I", len(records)) + b"".join(records)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.ksy").write_text(SPEC)
    (tmp_path / "big").write_bytes(log([record(number) for number in range(MANY)]))

    def write(name, data):
        (tmp_path / name).write_bytes(data)
        return name

    return write


@pytest.mark.parametrize("path", ["records[29998].place", ".records[-2].place", "log.records[ 29998 ].place "])
def test_a_path_gives_only_its_node(files, path):
    assert run("decode", "big", "log.ksy", "--path", path, "--values").document == {"x": -98, "y": -7499.5}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("recods", "log has no recods; did you mean records?"),
        ("records[30000]", "records has 30,000 items, so there is no [30000]"),
        ("records.id", "records is an array; name an element, as in records[0].id"),
        ("records[5].zzz", "records[5] has no zzz; it has id, kind, level, place"),
    ],
)
def test_a_wrong_path_is_told_what_there_is(files, path, cause):
    assert run("decode", "big", "log.ksy", "--path", path) == (2, "", f"formatkit: error: {cause}\n")


def test_damage_counts_only_where_it_touches_the_path(files):
    cut = files("cut", log([record(number) for number in range(MANY)])[:250_000])
    assert run("decode", cut, "log.ksy", "--path", "records[20000]").status == 0
    beyond = run("decode", cut, "log.ksy", "--path", "records[29000]")
    assert beyond.status == run("decode", cut, "log.ksy").status == 1
    assert "there is no [29000]; records[24999].kind is damaged: needs 1 byte" in beyond.err
    listed = run("list", cut, "log.ksy", "--path", "records", "--group-by", "kind", "--json")
    assert (listed.status, sum(row["count"] for row in listed.rows)) == (0, 25_000)
    assert "records[24999].kind" in listed.err


def test_a_middling_file_is_read_whole_and_a_big_one_says_that_it_is_not(files):
    spec = "meta: {id: words}\nseq: [{id: words, type: strz, encoding: ASCII, repeat: eos}]"
    files("words.ksy", spec.encode())
    middling = run("decode", files("middling", b"word\0" * 50_000 + b"cut"), "words.ksy")
    assert (middling.status, "words: 50,001 items" in middling.out, "note" in middling.err) == (1, True, False)
    big = run("decode", files("big", b"word\0" * 500_000 + b"cut"), "words.ksy")
    assert (big.status, "words: at least" in big.out) == (0, True)
    assert "big arrays are read only as far as they are shown" in big.err


def test_hex_shows_each_fields_bytes(files):
    small = files("small", log([record(34)], b"a long title\x1b"))
    assert run("decode", small, "log.ksy", "--hex").out.splitlines()[1:8] == [
        '0x0:14      61 20 6c 6f 6e 67 20 74  a long t  ├ title: "a long title\\x1b"',
        "            69 74 6c 65 1b 00        itle..    │",
        "0xe:4       01 00 00 00              ....      ├ count: 1",
        "0x12:10                                        └ records: 1 item",
        "0x12:10                                          └ [0]",
        '0x12:4      22 00 00 00              "...          ├ id: 34',
        '0x16:1 &e0  22                       "             ├ kind: 1 (warm)',
    ]


def test_an_array_is_a_table(files):
    def rows(*words):
        return run("list", "big", "log.ksy", "--path", "records", *words)

    assert rows("--where", "place.y<-7499.4", "--sort", "place.y", "--csv").out.splitlines() == [
        "index,at,id,kind,level,place.x,place.y",
        "29999,0x493dc,29999,2,15,-99,-7499.75",
        "29998,0x493d2,29998,warm,14,-98,-7499.5",
    ]
    assert rows("--where", "id<10", "--group-by", "kind", "--json").rows == [
        {"kind": "cold", "count": 4},
        {"kind": 2, "count": 3},
        {"kind": "warm", "count": 3},
    ]
    assert rows("--where", "place.y=0.1").out.endswith("no rows\n")
    assert "--path takes an array, such as records" in run("list", "big", "log.ksy", "--path", "").err
    assert "such as records" in run("list", "big", "log.ksy").err


def test_an_array_of_any_formats_tree_is_a_table(files):
    rows = run(
        "list", "hex:000200410100", "stackmap", "--path", "frames", "--columns", "index,frame_type", "--json"
    ).rows
    assert [row["index"] for row in rows] == [0, 1]


@pytest.mark.parametrize("count", [40, MANY])
def test_diff_finds_what_changed_though_all_else_has_shifted(files, count):
    records = [record(number) for number in range(count)]
    changed = [*records[:5], record(99999), record(5, level=30), *records[6:-9], *records[-8:]]
    changed[count // 2] = record(count // 2 - 1, level=31 - (count // 2 - 1) % 32)
    old, new = files("old", log(records)), files("new", log(changed, b"Longer"))
    rows = run("diff", old, new, "log.ksy", "--json").rows
    assert [(row["change"], row["path"]) for row in rows] == [
        ("changed", "title"),
        ("added", "records[5]"),
        ("changed", "records[6].level"),
        ("changed", f"records[{count // 2}].level"),
        ("removed", f"records[{count - 9}]"),
    ]
    assert (rows[0]["old"], rows[0]["new"], rows[1]["new"]["id"]) == ("T", "Longer", 99999)
    assert (rows[2]["old_at"], rows[2]["new_at"]) == (hex(6 + 50 + 4), hex(11 + 60 + 4))
    assert len(run("diff", old, new, "log.ksy", "--path", "records", "--where", "change=changed", "--json").rows) == 2


def test_diff_compares_what_has_no_value_by_its_bytes(files):
    old, new = files("old", log([]) + bytes(9000) + b"ab"), files("new", log([], b"Tt") + bytes(9000) + b"Ab")
    assert run("diff", old, old, "log.ksy", "--json") == (0, "", "")
    gap = {"change": "changed", "path": "_gap0", "old": "6162", "new": "4162", "old_at": "0x232e", "new_at": "0x232f"}
    assert run("diff", old, new, "log.ksy", "--json").rows[1:] == [gap]


def test_diff_finds_such_bytes_in_an_element_and_says_when_only_padding_differs(files):
    spec = """
meta: {id: blobs}
seq: [{id: flag, type: b1}, {id: items, size: 5000, type: blob, repeat: eos}]
types: {blob: {seq: [{id: head, size: 40}]}}
"""
    data = bytearray(15_001)
    spec, old, padded = files("blobs.ksy", spec.encode()), files("old", data), files("padded", b"\1" + data[1:])
    data[31], data[9000] = 7, 8
    lines = run("diff", old, files("new", data), spec).out.splitlines()
    assert [line.split()[1:4] for line in lines[1:]] == [
        ["items[0].head", "+30:", "00"],
        ["items[1]._gap0", "00", "00"],
    ]
    assert lines[2].split()[-1] == hex(9000)
    assert "no field differs, but other bytes do, first at 0x0" in run("diff", old, padded, spec).err


def test_diff_recognises_the_format(files):
    old, new = files("A.class", FRAMES), files("B.class", FRAMES[:7] + b"\x37" + FRAMES[8:])
    assert [(row["path"], row["new"]) for row in run("diff", old, new, "--json").rows] == [("major_version", 0x37)]
    assert "A.class is classfile, but big is not" in run("diff", old, "big").err
    assert run("diff", old, new, "classfile", "--tree", "--json").rows[0]["path"] == "major_version"


def test_an_unknown_file_shows_what_is_in_it_and_how_to_go_on(files):
    noise = random.Random(1).randbytes
    # The second straddles the end of a scan's chunk, whatever power of two its size is.
    data = (noise(1000) + FRAMES).ljust((8 << 20) - 2, b"\1") + gzip.compress(b"words") + noise(99) + b"%PDF-"
    name = files("a b.dat", data)
    info = run("info", name, "--json").document
    assert (info["size"], info["first_bytes"], info["formats"]) == (len(data), data[:64].hex(), [])
    assert info["signatures"] == [
        {"at": "0x3e8", "name": "classfile", "format": "classfile"},
        {"at": "0x7ffffe", "name": "gzip", "format": None},
        {"at": hex(len(data) - 5), "name": "PDF", "format": None},
    ]
    decoded = run("decode", name)
    assert decoded.status == 0
    for text in (decoded.out + decoded.err, run("info", name).out):
        assert data[:8].hex(" ") in text
        assert "formatkit decode 'a b.dat' classfile --at 0x3e8" in text
        assert "tail -c +8388607 < 'a b.dat' | formatkit info -" in text
    assert run("decode", name, "classfile", "--at", "0x3e8").status == 0


def test_a_file_full_of_signatures_is_summed_up(files):
    facts = run("info", files("zips", b"x" + b"PK\3\4" * 300_000)).out
    assert "100,000 known signatures in the first 390.6 KiB; 99,900 not listed" in facts


def test_a_file_that_is_only_named_leads_to_its_bytes(files):
    name = files("a.dmp", b"MDMP" + bytes(20))
    assert run("info", name).err.endswith("; `formatkit info --raw` shows its bytes\n")
    assert run("info", name, "--raw", "--json").document["size"] == 24
