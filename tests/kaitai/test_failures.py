"""Bad data gives the partial tree, with a finding in plain words on the field that failed."""

import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatkit import Limits, Memory
from tests.support.kaitai_specs import messages, parser_of

SPECS = {
    "records": """
seq:
  - {id: magic, contents: [0xca, 0xfe]}
  - {id: count, type: u1}
  - {id: records, type: record, repeat: expr, repeat-expr: count}
instances:
  first_tag: {value: "records[0].body.tag"}
types:
  record:
    seq:
      - {id: length, type: s1}
      - {id: body, type: body, size: length}
  body:
    seq:
      - {id: tag, type: u1, valid: {max: 9}}
      - {id: words, type: u2, repeat: expr, repeat-expr: tag}
""",
    "hiding": """
seq: [{id: secret, type: secret, -hidden: true}]
types: {secret: {instances: {byte: {pos: 1, type: u1}}}}
""",
    "masked": """
seq: [{id: lead, size: 2}, {id: body, type: body, size: 3, process: xor(1)}]
types: {body: {seq: [{id: word, type: u4}]}}
""",
    "text": "seq: [{id: name, type: strz, encoding: UTF-8}]",
    "open_ended": "seq: [{id: name, terminator: 0, eos-error: false}]",
    "offsets": """
seq: [{id: offset, type: u1}, {id: divisor, type: u1}]
instances:
  far: {pos: offset, type: u2}
  near: {pos: 0, type: u1}
  ratio: {value: offset / divisor}
""",
    "empties": """
seq: [{id: count, type: u4}, {id: items, type: nothing, repeat: expr, repeat-expr: count}]
types: {nothing: {}}
""",
    "blob": "seq: [{id: size, type: u4}, {id: data, size: size}]",
    "bottomless": "seq: [{id: inner, type: bottomless}]",
    "rereading": """
seq: [{id: count, type: u2}, {id: items, type: whole, repeat: expr, repeat-expr: count}]
types: {whole: {instances: {all: {pos: 0, size-eos: true}}}}
""",
    "forking": """
seq: [{id: top, type: fork(0)}]
types:
  fork:
    params: [{id: level, type: u4}]
    instances: {left: {pos: 0, type: fork(level + 1)}, right: {pos: 0, type: fork(level + 1)}}
""",
    "shifting": "seq: [{id: log, type: u4}]\ninstances: {size: {value: 1 << log}}",
    "packed": "seq: [{id: data, size-eos: true, process: zlib}]",
}
GOOD = "cafe 02  03 01 0007  05 02 0008 0009"


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    return parser_of(tmp_path_factory.mktemp("specs"), SPECS)


def test_a_cut_substream_keeps_what_was_read(parse):
    root = parse("records", GOOD[:-2], 0x100)
    (finding,) = root.all_findings()
    assert finding.path == "records[1].body.words[1]"
    assert finding.message == "needs 2 bytes at 0x10b, but the data ends at 0x10c (records[1].body claims 5 bytes)"
    assert (finding.severity, finding.damage_at, finding.damage_size) == ("error", 0x10B, 2)
    assert (root["records[1].body.words[0]"].value, root.first_tag.value) == (8, 1)


def test_each_cut_gives_one_error(parse):
    data = bytes.fromhex(GOOD)
    assert [len(parse("records", data[:cut].hex()).all_findings()) for cut in range(len(data) + 1)] == [1] * 13 + [0]


def test_an_error_stays_inside_its_substream(parse):
    root = parse("records", "cafe 03  01 0a  02 01 00  03 01 0007")
    assert messages(root) == {
        "records[0].body.tag": "expected at most 9 at 0x4, found 10",
        "records[1].body.words[0]": "needs 2 bytes at 0x7, but records[1].body ends at 0x8",
    }
    assert root["records[2].body.words[0]"].value == 7


def test_a_failed_check_gives_both_values(parse):
    (finding,) = parse("records", "babe 00").all_findings()
    assert (finding.expected, finding.found, finding.damage_at, finding.damage_size) == ("ca fe", "ba be", 0, 2)


def test_the_given_size_is_the_end(parse):
    assert messages(parse("records", GOOD, size=2)) == {"count": "needs 1 byte at 0x2, but the data ends at 0x2"}


@pytest.mark.parametrize(
    ("name", "data", "path", "message"),
    [
        ("records", "cafe 01 ff", "records[0].body", "its size is negative (-1)"),
        ("records", "cafe 01 7f 00", "records[0].body", "needs 127 bytes at 0x4, but the data ends at 0x5"),
        ("text", "41 ff 00", "name", "the text at 0x0 is not UTF-8: it has ff at offset 1"),
        ("text", "41 42", "name", "needs a terminator (00) after 0x0, but the data ends at 0x2"),
        ("offsets", "00 00", "ratio", "no value here: an expression divides by zero"),
        ("offsets", "50 01", "far", "needs 2 bytes at 0x50, but address 0x50 is not mapped (the data ends at 0x2)"),
        ("blob", "ffffffff 00", "data", "needs 4,294,967,295 bytes at 0x4, but the data ends at 0x5"),
        ("shifting", "ffffffff", "size", "an expression shifts left by 4,294,967,295 bits"),
        ("packed", "789c 4b04", "data", "the zlib data at 0x0 is damaged: it is cut short"),
    ],
)
def test_the_cause_is_named(parse, name, data, path, message):
    assert messages(parse(name, data)) == {path: message}


def test_a_hidden_field_shows_once_it_holds_an_error(parse):
    assert parse("hiding", "00 00").values() == {}
    assert list(messages(parse("hiding", "00"))) == ["secret.byte"]


def test_damage_in_processed_bytes_is_placed_at_the_stored_ones(parse):
    (finding,) = parse("masked", "00" * 6, 0x100).all_findings()
    assert finding.message == "needs 4 bytes at 0x0, but body ends at 0x3 (in body after xor)"
    assert (finding.damage_at, finding.damage_size) == (0x102, 3)


def test_a_failed_instance_spares_the_others(parse):
    root = parse("offsets", "50 02")
    assert (root.far.at, root.near.value, root.ratio.value) == (None, 0x50, 0x28)


@pytest.mark.parametrize("name", ["text", "open_ended"])
def test_missing_bytes_are_not_taken_for_the_end(parse, name):
    memory = Memory.from_bytes(b"abcd")
    memory.mark_unreadable(2, 2)
    assert "address 0x2 is missing from the dump" in messages(parse(name, memory))["name"]


@pytest.mark.parametrize(
    ("name", "data", "option"),
    [
        ("empties", "ffffffff", "--max-count"),
        ("empties", "000fffff", "--max-count"),
        ("rereading", "ffff" + "00" * 100_000, "--max-count"),
        ("forking", "00", "--max-count"),
        ("bottomless", "00", "--max-depth"),
        ("blob", "00000101" + "00" * 0x101, "--max-string"),
        ("packed", zlib.compress(bytes(10_000)).hex(), "--max-string"),
    ],
    ids=lambda value: value[:12],
)
def test_a_tiny_input_cannot_ask_for_much(parse, name, data, option):
    limits = Limits(count=2_000_000, string=1 << 20 if name == "rereading" else 256)
    (finding,) = parse(name, data, limits=limits).all_findings()
    assert option in finding.message


def test_a_higher_limit_lets_the_same_input_through(parse):
    assert parse("empties", "00001000", limits=Limits(count=5000)).all_findings()
    assert not parse("empties", "00001000").all_findings()


def test_nesting_past_what_the_stack_holds_is_a_finding(parse):
    (finding,) = parse("bottomless", "00", limits=Limits(depth=10**6)).all_findings()
    assert "past the 5,000 levels" in finding.message


@given(st.binary(max_size=24))
def test_any_bytes_give_ranges_inside_them(parse, data):
    data = b"\xca\xfe" + data
    root = parse("records", data.hex(), 0x100, size=len(data))
    placed = [node for _, node in root.walk() if node.at is not None]
    assert all(0x100 <= node.at <= node.at + node.size <= 0x100 + len(data) for node in placed)
    leaves = [node for node in placed if node.kind not in ("struct", "array")]
    assert sum(node.size for node in leaves) == len(data)


def test_a_custom_process_runs_only_if_it_is_given(tmp_path):
    parse = parser_of(tmp_path, {"custom": "seq: [{id: n, type: u1}, {id: a, size: 2, process: os.system(n)}]"})
    assert messages(parse("custom", "026162")) == {
        "a": "the process os.system is not built in, and no plugin provides it as a SpecProcess"
    }
    assert parse("custom", "026162", processes={"os.system": lambda data, n: data * n})["a"].value == b"abab"
    failing = parse("custom", "006162", processes={"os.system": lambda data, n: 1 // n})
    assert messages(failing) == {"a": "the process os.system failed: integer division or modulo by zero"}
