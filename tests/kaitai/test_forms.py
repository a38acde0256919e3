"""The numpy form of an array gives the rows that its tree does."""

import io
import math
import random

import pytest

import formatkit
from formatkit.kaitai import adapter, forms
from formatkit.model import tree_export
from tests.support.kaitai_specs import parser_of

NUMBERS = [f"{kind}{size}{order}" for kind in "us" for size in (2, 4, 8) for order in ("le", "be", "")]
NUMBERS += ["u1", "s1", "f4", "f4le", "f8", "f8le"]
ENUMS = "enums: {colour: {0: none, 1: red, 2: class, 5: green, 200: dark}}"


def random_fields(chance, order, may_nest):
    fields = []
    for number in range(chance.randint(1, 6)):
        kind = chance.choice(["number", "number", "bits", "bits", "bits", "enum", "bytes", "text", "nested", "array"])
        bits = f"b{chance.choice([1, 1, 2, 3, 5, 7, 8, 9, 12, 17, 31, 33, 57, 63, 64])}{order}"
        keys = {
            "number": f"type: {chance.choice(NUMBERS)}",
            "bits": f"type: {bits}",
            "enum": f"type: {chance.choice(['u1', 's1', f'b1{order}', f'b3{order}'])}, enum: colour",
            "bytes": f"size: {chance.randint(1, 5)}",
            "text": f"size: 3, type: {chance.choice(['str', 'strz', 'str, pad-right: 32'])}, encoding: ISO-8859-1",
            "nested": chance.choice(["type: inner", "type: inner, size: 64"]) if may_nest else "type: u1",
            "array": "type: u2, repeat: expr, repeat-expr: 2",
        }
        fields.append(f"{{id: f{number}, {keys[kind]}}}")
    return ", ".join(fields)


def random_spec(seed):
    chance = random.Random(seed)
    order = chance.choice(["be", "le"])
    return f"""
seq: [{{id: skip, size: {chance.randint(0, 3)}}}, {{id: items, type: item, repeat: expr, repeat-expr: 90}}]
types:
  item: {{seq: [{random_fields(chance, order, True)}]}}
  inner: {{seq: [{random_fields(chance, order, False)}]}}
{ENUMS}
"""


RANDOM = {f"random{seed}": random_spec(seed) for seed in range(80)}
SPECS = {
    "plain": f"seq: [{{id: items, type: u1, enum: colour, repeat: eos}}]\n{ENUMS}",
    "twelve_bits": "seq: [{id: items, type: b12, repeat: eos}]",
    "computed": """
seq: [{id: items, type: item, repeat: eos}]
types: {item: {seq: [{id: index, type: u1}, {id: at, type: u1}], instances: {sum: {value: index + at}}}}
""",
    "checked": """
seq: [{id: items, type: item, repeat: eos}]
types:
  item:
    seq:
      - {id: mark, contents: [7]}
      - {id: level, type: u1, valid: {min: 1, max: 99}}
      - {id: name, type: str, size: 1, encoding: ASCII}
""",
    "by_header": """
seq: [{id: wide, type: u1}, {id: items, type: item, repeat: eos}]
types: {item: {seq: [{id: low, type: u1}, {id: high, type: u2, if: _root.wide == 1}, {id: pad, size: _parent.wide}]}}
""",
    "by_own_field": """
seq: [{id: items, type: item, repeat: eos}]
types:
  item:
    seq: [{id: kind, type: u1}, {id: body, size: 2, type: {switch-on: kind, cases: {0: small, 1: big}}}]
  small: {seq: [{id: x, type: u1}]}
  big: {seq: [{id: x, type: u2}, {id: late, size: 0}]}
""",
    "varying": f"""
seq: [{{id: items, type: item, repeat: eos}}]
types:
  item:
    seq:
      - {{id: kind, type: b3, enum: colour}}
      - {{id: length, type: b2, valid: {{expr: _ < 9}}}}
      - {{id: name, size: length, type: str, encoding: ISO-8859-1}}
      - {{id: secret, type: u1, -hidden: true}}
      - {{id: codes, type: u1, repeat: expr, repeat-expr: length}}
      - {{id: body, type: {{switch-on: length, cases: {{0: f4, 1: s2, 2: inner}}}}}}
  inner: {{seq: [{{id: flag, type: b1}}, {{id: raw, size: 2, if: flag}}]}}
{ENUMS}
""",
    "own_byte_order": """
seq: [{id: items, type: item, repeat: eos}]
types:
  item:
    seq: [{id: order, type: u1}, {id: body, type: body}]
    types:
      body:
        meta: {endian: {switch-on: _parent.order, cases: {0: le, 1: be}}}
        seq: [{id: x, type: u2}]
""".replace("\nseq", "\nmeta: {id: own_byte_order}\nseq", 1),
}


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    return parser_of(tmp_path_factory.mktemp("specs"), RANDOM | SPECS)


@pytest.fixture(autouse=True)
def in_small_batches(monkeypatch):
    monkeypatch.setattr(adapter, "EAGER_FIELDS", 0)
    monkeypatch.setattr(forms, "_MOST_BYTES", 333)
    monkeypatch.setattr(tree_export, "_FEWEST_IN_BULK", 10)


def table_of(root):
    return formatkit.Listing(formatkit.array_batches(root["items"], "items")).table()


def values_text(root):
    tree_export.write_tree_values(root, text := io.StringIO())
    return text.getvalue()


def in_bulk(root):
    return root["items"].children.cells(range(20, 30))[0] > 0


def plain_fields(values, path=""):
    if isinstance(values, dict):
        for name, value in values.items():
            yield from plain_fields(value, formatkit.join_path(path, name))
    elif isinstance(values, float):
        yield path, "nan" if math.isnan(values) else values.hex()
    elif not isinstance(values, list | None):
        yield path or "value", (type(values), values) if not isinstance(values, bytes) else (str, values.hex())


def rows_of_tree(root):
    return [
        dict(plain_fields(item.values())) | dict(plain_fields({"at": item.at, "index": n}))
        for n, item in enumerate(root["items"])
    ]


def test_the_table_of_any_fixed_record_is_its_tree(parse):
    bulky = 0
    for seed, name in enumerate(RANDOM):
        chance = random.Random(seed)
        data = bytes(
            chance.choice((0, 1, 5, 32, 255, chance.randrange(256), chance.randrange(256))) for _ in range(40_000)
        )
        lazy, eager = (parse(name, data.hex(), at=0x1001, lazy=lazy) for lazy in (True, False))
        assert [dict(plain_fields(row)) for row in table_of(lazy)] == rows_of_tree(eager), RANDOM[name]
        assert values_text(lazy) == values_text(eager), RANDOM[name]
        bulky += in_bulk(lazy)
    # The others start and end with loose bits, so that the first record is not like the rest.
    assert bulky >= 60


@pytest.mark.parametrize(
    ("name", "data", "is_bulky"),
    [
        ("plain", "000102c805ff" * 20, True),
        ("twelve_bits", "abcdef" * 40, True),
        ("by_header", "01" + "0a0b0c0d" * 50, True),
        ("by_header", "00" + "0a0b0c0d" * 50, True),
        ("own_byte_order", "000102" * 30 + "010102" * 30, False),
    ],
)
def test_these_tables_are_their_trees(parse, name, data, is_bulky):
    lazy = parse(name, data, lazy=True)
    assert [dict(plain_fields(row)) for row in table_of(lazy)] == rows_of_tree(parse(name, data))
    assert in_bulk(lazy) == is_bulky


@pytest.mark.parametrize("cut", ["", "0a"])
def test_the_values_of_flat_records_need_no_node_for_each(parse, monkeypatch, cut):
    data, made = "01" + "0a0b0c0d" * 500 + cut, []
    expected, lazy = values_text(parse("by_header", data)), parse("by_header", data, lazy=True)
    passing = formatkit.LazyNodes.passing
    monkeypatch.setattr(formatkit.LazyNodes, "passing", lambda self, index: made.append(index) or passing(self, index))
    assert (values_text(lazy), len(made) < 5) == (expected, True)


def test_the_table_of_varying_records_is_their_tree(parse):
    data = random.Random(1).randbytes(30_000).hex()
    lazy = parse("varying", data, lazy=True)
    table = table_of(lazy)
    assert [dict(plain_fields(row)) for row in table] == rows_of_tree(parse("varying", data))
    assert lazy["items"].children.cells(range(2000, 3000))[0] == 1000
    assert table.notes == []


def test_what_a_plugin_explains_is_in_the_table(parse):
    def explain(node):
        node.value = "own" if node.name == "low" else node.value

    table = table_of(parse("by_header", "01" + "0a0b0c0d" * 50, lazy=True, explain=explain))
    assert set(table["low"]) == {"own"}


def test_a_computed_field_has_a_column_and_the_specs_names_win(parse):
    table = table_of(parse("computed", "0102" * 99 + "0304", lazy=True))
    assert table[-1] == {"_index": 99, "_at": 198, "index": 3, "at": 4, "sum": 7}


@pytest.mark.parametrize(
    ("bad", "path"), [("080541", "mark"), ("070041", "level"), ("076441", "level"), ("0705ff", "name")]
)
def test_a_record_that_breaks_a_rule_gets_its_finding(parse, bad, path):
    assert in_bulk(parse("checked", "070541" * 400, lazy=True))
    table = table_of(parse("checked", "070541" * 300 + bad + "070642" * 99, lazy=True))
    assert [(finding.path, finding.at) for finding in table.findings] == [(f"items[300].{path}", 900)]
    assert (len(table), table[-1]["name"]) == (400, "B")


def test_a_cut_record_has_a_row_with_what_was_read(parse):
    assert in_bulk(parse("checked", "070541" * 50 + "0709", lazy=True))
    table = table_of(parse("checked", "070541" * 50 + "0709", lazy=True))
    assert table[-1] == {"index": 50, "at": 150, "mark": "07", "level": 9, "name": None}
    assert [finding.path for finding in table.findings] == ["items[50].name"]


def test_a_field_that_comes_late_is_named_in_a_note(parse):
    table = table_of(parse("by_own_field", "000102" * 2100 + "010102", lazy=True))
    assert table[-1]["body.x"] == 0x0102
    assert table.notes == ["no column has body.late, which the first 2,000 elements lack; `decode --path` shows them"]
