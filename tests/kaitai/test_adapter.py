"""Where each node lies, and what it holds."""

import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from tests.support.kaitai_specs import messages, parser_of, place

HIGH = 0xFFFF_8000_0000_1000
SPECS = {
    "bits": """
seq:
  - {id: a, type: b4}
  - {id: b, type: b2}
  - {id: c, type: b7}
  - {id: after, type: pair}
  - {id: d, type: b3le}
  - {id: e, type: b10le}
types:
  pair: {seq: [{id: x, type: u1}]}
""",
    "annotated": """
params: [{id: wide_mask, type: u2}]
seq:
  - {id: big, type: u2, doc: The first word.}
  - {id: little, type: u2le}
  - {id: pointer, type: u4, -address: true}
  - {id: padding, size: 1, -hidden: true}
instances:
  top: {value: big >> 12, -bits: {of: big, mask: 0xf000}}
  low_top: {value: little >> 12, -bits: {of: little, mask: 0xf000}}
  wide: {value: little & wide_mask, -bits: {of: little, mask: wide_mask}}
  sum: {value: big + little}
""",
    "nested": """
seq:
  - {id: lead, type: u1}
  - {id: outer, type: outer, size: 5}
  - {id: last, type: u1}
types:
  outer:
    seq:
      - {id: skip, type: u1}
      - {id: inner, type: inner, size: 3}
  inner:
    seq: [{id: x, type: u1}]
    instances:
      own: {pos: 2, type: u1}
      of_root: {pos: 0, type: u1, io: _root._io}
""",
    "between_bits": """
seq:
  - {id: a, type: b4}
  - {id: b, type: b4, if: far == 7}
instances:
  far: {pos: 1, type: u1}
""",
    "packed": """
seq:
  - {id: key, type: u1}
  - {id: plain, size: 2, process: xor(key)}
  - {id: body, type: body, size-eos: true, process: zlib}
types:
  body:
    seq: [{id: word, type: u2}]
    instances: {key: {pos: 0, type: u1, io: _root._io}}
""",
    "numbers": """
seq:
  - {id: count, type: u4}
  - {id: items, type: s2, repeat: expr, repeat-expr: count}
  - {id: colours, type: u1, enum: colour, repeat: eos}
instances:
  starts_red: {value: "colours[0] == colour::red"}
enums: {colour: {1: red}}
""",
    "chain": """
params: [{id: memory, type: io}]
seq: [{id: head, type: link}]
types:
  link:
    to-string: '"to " + pointer.to_s'
    seq: [{id: pointer, type: u2}]
    instances:
      next: {io: _root.memory, pos: pointer, type: link, if: pointer != 0}
""",
    "awkward_names": """
params: [{id: in, type: u1}]
seq:
  - {id: class, type: u1, enum: kind}
  - {id: off, type: none}
  - {id: "null", type: u8, enum: kind}
instances:
  from: {value: in + off.def}
types:
  none: {seq: [{id: def, type: u1}]}
enums: {kind: {1: pass, 0xfffffffffffffffe: name}}
""",
    "unmatched": """
seq:
  - {id: tags, type: u1, repeat: expr, repeat-expr: 3}
  - {id: bodies, type: {switch-on: "tags[_index]", cases: {1: u1, 2: u2}}, repeat: expr, repeat-expr: 3}
  - {id: never, type: u1, if: false}
""",
    "shared_table": """
seq:
  - {id: table, type: table}
  - {id: users, type: user, repeat: eos}
instances:
  chosen: {value: table}
types:
  table: {seq: [{id: cells, type: u1, repeat: expr, repeat-expr: 100}]}
  user:
    seq: [{id: x, type: u1}]
    instances: {table: {value: _root.table}}
""",
    "packed_list": """
seq: [{id: items, type: item, size: 1, process: xor(1), repeat: eos}]
types: {item: {seq: [{id: x, type: u1}]}}
""",
    "sparse": """
instances:
  marks: {pos: 0, type: mark(_index), repeat: expr, repeat-expr: 20}
types:
  mark:
    params: [{id: index, type: u1}]
    instances: {byte: {pos: 2 * index, type: u1}}
""",
}


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    return parser_of(tmp_path_factory.mktemp("specs"), SPECS)


def test_bit_fields_have_exact_masks(parse):
    root = parse("bits", "ff ff 09 ff ff", HIGH)
    assert [place(node) for node in root] == [
        (HIGH, 1, "f0"),
        (HIGH, 1, "0c"),
        (HIGH, 2, "03f8"),
        (HIGH + 2, 1, None),
        (HIGH + 3, 1, "07"),
        (HIGH + 3, 2, "f81f"),
    ]
    assert place(root.after.x) == (HIGH + 2, 1, None)


@given(st.binary(min_size=5, max_size=5))
def test_the_masked_bits_are_the_value(parse, data):
    root = parse("bits", data.hex())
    for name, order in {"a": "big", "b": "big", "c": "big", "d": "little", "e": "little"}.items():
        node = root[name]
        mask = int.from_bytes(node.mask, order)
        assert (int.from_bytes(data[node.at : node.at + node.size], order) & mask) // (mask & -mask) == node.value


def test_annotations(parse):
    root = parse("annotated", "1234 5678 00001000 00", params={"wide_mask": 0x03FF})
    assert [node.name for node in root] == ["big", "little", "pointer", "top", "low_top", "wide", "sum"]
    assert [place(root[name]) for name in ("top", "low_top", "wide", "sum")] == [
        (0, 1, "f0"),
        (3, 1, "f0"),
        (2, 2, "ff03"),
        (None, None, None),
    ]
    assert (root.pointer.kind, root.big.doc, root.size) == ("address", "The first word.", 9)


def test_wrong_parameters_are_named(parse):
    with pytest.raises(formatkit.UsageError, match="are wide_mask, not mask"):
        parse("annotated", "00", params={"mask": 1})


def test_substreams_have_absolute_ranges_and_gaps(parse):
    root = parse("nested", "0a 0b 0c 0d 0e 0f 10 11", HIGH, size=8)
    assert {path: (node.at - HIGH, node.size) for path, node in root.walk()} == {
        "": (0, 8),
        "lead": (0, 1),
        "outer": (1, 5),
        "outer.skip": (1, 1),
        "outer.inner": (2, 3),
        "outer.inner.x": (2, 1),
        "outer.inner.own": (4, 1),
        "outer.inner.of_root": (0, 1),
        "outer.inner._gap0": (3, 1),
        "outer._gap0": (5, 1),
        "last": (6, 1),
        "_gap0": (7, 1),
    }
    assert root.values()["outer"] == {"skip": 0x0B, "inner": {"x": 0x0C, "own": 0x0E, "of_root": 0x0A}}


def test_many_gaps_are_gathered(parse):
    gaps = parse("sparse", "00" * 40, size=40)["_gaps"]
    assert (gaps.kind, gaps.text) == ("gap", "20 bytes not decoded, in 20 places")
    assert [node.at for node in gaps.places] == list(range(1, 40, 2))


def test_a_byte_is_found_in_whichever_element_reaches_it(parse):
    assert formatkit.path_of(parse("sparse", "00" * 40).locate(14)) == "marks[7].byte"
    root = parse("packed_list", "00" * 9)
    assert formatkit.path_of(root.locate(0, root["items[7].x"].space)) == "items[7].x"


def test_an_instance_keeps_the_pending_bits(parse):
    assert parse("between_bits", "12 07").values() == {"a": 1, "b": 2, "far": 7}


def test_processed_bytes_are_a_space_of_their_own(parse):
    packed = zlib.compress(b"\x12\x34")
    root = parse("packed", "ff fefd" + packed.hex(), 0x100)
    word = root.body.word
    assert (place(root.body), place(word), word.value) == ((0x103, len(packed), None), (0, 2, None), 0x1234)
    assert (word.space.name, word.space.read(0, 2)) == ("body after zlib", b"\x12\x34")
    assert (root.plain.value, root.plain.processed.space.read(0, 2)) == (b"\1\2", b"\1\2")
    assert (root.body.key.space, root.body.key.at) == (None, 0x100)
    assert root.locate(1, word.space)[-1] is word


def test_a_million_numbers_make_only_the_nodes_that_are_asked_for(parse, monkeypatch):
    made, init = [], formatkit.Node.__init__
    monkeypatch.setattr(formatkit.Node, "__init__", lambda *a, **k: made.append(init(*a, **k)))
    root = parse("numbers", "000f4240" + "fffe" * 1_000_000 + "0102" * 500_000)
    assert root.all_findings() == []
    assert (root.locate(2_000_003)[-1].name, root["items[-1]"].value) == ("[999999]", -2)
    assert [(node.value, node.text) for node in root.colours.children[:2]] == [(1, "red"), (2, None)]
    assert root.starts_red.value is True
    assert len(made) < 50


def test_what_a_plugin_adds_to_an_element_stays(parse):
    root = parse("numbers", "00000002 0001 0002 01")
    for item in root["items"]:
        item.findings.append(formatkit.Finding("warning", "odd"))
    assert messages(root) == {"items[0]": "odd", "items[1]": "odd"}


def test_pointers_are_followed_until_they_come_round(parse):
    root = parse("chain", formatkit.Memory.from_bytes(bytes.fromhex("0104 0102 0102"), 0x100), 0x102)
    assert [node.text for _, node in root.head.walk() if node.kind == "struct"] == ["to 258", "same as head"]
    root = parse("chain", formatkit.Memory.from_bytes(bytes.fromhex("0000 0100"), 0x100), 0x102)
    assert (root.head.next.at, root.all_findings()) == (0x100, [])


def test_names_that_python_or_yaml_reserve(parse):
    root = parse("awkward_names", "01 02 fffffffffffffffe", params={"in": 40})
    assert root.values() == {"class": "pass", "off": {"def": 2}, "null": "name", "from": 42}


def test_a_switch_with_no_case_leaves_the_other_elements_in_place(parse):
    root = parse("unmatched", "010902 0a 000b")
    assert [(node.value, node.at, node.size) for node in root.bodies] == [(10, 3, 1), (None, 4, 0), (11, 4, 2)]
    assert root.get("never") is None


def test_a_big_structure_is_not_repeated_for_each_element(parse):
    root = parse("shared_table", "07" * 103)
    assert root["chosen.cells[99]"].at == 99
    assert [(user.table.text, user.table.expandable) for user in root.users] == [("same as table", False)] * 3


@pytest.mark.parametrize(
    ("name", "data", "address", "path"),
    [("nested", "00" * 8, 4, "outer.inner.own"), ("numbers", "00000003" + "00" * 7, 7, "items[1]")],
)
def test_a_watch_names_the_field(parse, name, data, address, path):
    memory = formatkit.Memory.from_bytes(bytes.fromhex(data))
    unwatched = parse(name, memory).values()
    watch = memory.watch(address)
    assert parse(name, memory).values() == unwatched
    assert [hit.path for hit in watch.hits] == [path]


def test_each_node_is_explained_as_it_is_made(parse):
    def explain(node):
        node.text = f"{node.name} at {node.at:#x}"

    root = parse("bits", "ff ff 09 ff ff", HIGH, explain=explain)
    assert root.after.x.text == f"x at {HIGH + 2:#x}"
