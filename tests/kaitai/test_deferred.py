"""A lazy tree is the tree that the parser's own loops give, and reads only what is asked for."""

import gc
import io
import json
import random
import struct
import threading
import zlib

import pytest

import formatkit
from formatkit.kaitai import adapter, deferred
from formatkit.kaitai.reading import Span
from tests.support.kaitai_specs import messages, parser_of

PAIR = "pair: {seq: [{id: a, type: u1}, {id: b, type: u2}]}"
TEXT = "text: {seq: [{id: n, type: b3}, {id: rest, type: b5}, {id: body, size: n}]}"

SPECS = {
    "fixed_to_end": f"seq: [{{id: items, type: pair, repeat: eos}}]\ntypes: {{{PAIR}}}",
    "fixed_then_more": f"""
seq:
  - {{id: count, type: u1}}
  - {{id: items, type: pair, repeat: expr, repeat-expr: count}}
  - {{id: after, type: u2}}
instances:
  last: {{value: items.last.b}}
  middle: {{value: "items[count / 2].a"}}
  length: {{value: items.size}}
  same: {{value: items}}
types: {{{PAIR}}}
""",
    "varying_to_end": f"seq: [{{id: items, type: text, repeat: eos}}]\ntypes: {{{TEXT}}}",
    "varying_counted": f"""
seq: [{{id: count, type: u1}}, {{id: items, type: text, repeat: expr, repeat-expr: count}}]
types: {{{TEXT}}}
""",
    "varying_then_more": f"""
seq:
  - {{id: items, type: text, repeat: expr, repeat-expr: 60}}
  - {{id: late, type: u1, if: _io.pos % 2 == 0}}
  - {{id: after, type: u2}}
types: {{{TEXT}}}
""",
    "until": f"""
seq: [{{id: items, type: pair, repeat: until, repeat-until: _.a > 252}}, {{id: after, type: u1}}]
types: {{{PAIR}}}
""",
    "bits_be": "seq: [{id: first, type: b3}, {id: items, type: b11, repeat: eos}]",
    "bits_le": "seq: [{id: first, type: b3le}, {id: items, type: b11le, repeat: expr, repeat-expr: 200}]",
    "varying_bits": """
seq: [{id: items, type: item, repeat: eos}]
types: {item: {seq: [{id: long, type: b1}, {id: more, type: b6, if: long}, {id: code, type: b3}]}}
""",
    "padded_bits": """
seq: [{id: items, type: item, repeat: expr, repeat-expr: 90}]
types: {item: {seq: [{id: x, type: b3}, {id: y, type: u1}, {id: z, type: b2}]}}
""",
    "nested": f"""
seq: [{{id: groups, type: group, repeat: eos}}]
types:
  group: {{seq: [{{id: items, type: text, repeat: expr, repeat-expr: 18}}]}}
  {TEXT}
""",
    "windows": f"""
seq: [{{id: items, type: item, repeat: eos}}]
types:
  item: {{seq: [{{id: n, type: b3}}, {{id: body, size: n, type: pair}}]}}
  {PAIR}
""",
    "offsets": """
seq: [{id: items, type: item(_index), repeat: expr, repeat-expr: 50}]
types:
  item:
    params: [{id: number, type: u4}]
    seq: [{id: offset, type: u1}]
    instances:
      target: {pos: 2 * offset + 100, type: u1}
      ratio: {value: number / (offset % 32)}
    to-string: '"item " + number.to_s'
""",
    "running_sum": """
seq: [{id: items, type: item(_index), repeat: eos}]
types:
  item:
    params: [{id: number, type: u4}]
    seq: [{id: x, type: u1}]
    instances:
      sum: {value: "(number == 0 ? 0 : _parent.items[number - 1].twice) + x"}
      twice: {value: 2 * x}
""",
    "own_length": """
seq: [{id: items, type: item, repeat: expr, repeat-expr: 40}]
types: {item: {seq: [{id: body, size: _parent.items.size % 20 / 17 + 1}]}}
""",
    "own_length_by_instance": """
seq: [{id: items, type: item, repeat: expr, repeat-expr: 40}]
types: {item: {seq: [{id: body, size: width}], instances: {width: {value: _parent.items.size % 20 / 17 + 1}}}}
""",
    "outer_position": """
seq: [{id: body, type: body, size: 100}, {id: after, type: u4}]
types:
  body: {seq: [{id: items, type: item, repeat: expr, repeat-expr: 40}]}
  item: {seq: [{id: x, size: _root._io.pos - 98}]}
""",
    "inner_values": """
seq: [{id: items, type: item, repeat: eos}]
types:
  item:
    seq:
      - {id: head, size: 1, type: head}
      - {id: numbers, type: u1, repeat: expr, repeat-expr: 2}
      - {id: body, size: "head.x % 3"}
  head: {seq: [{id: x, type: u1}]}
""",
    "inner_arrays": """
seq: [{id: items, type: item, repeat: eos}]
types:
  item:
    seq:
      - {id: numbers, type: u1, repeat: expr, repeat-expr: 2}
      - {id: codes, type: b3, repeat: until, repeat-until: _ < 4}
      - {id: name, terminator: 7, if: "numbers[1] < 5"}
      - {id: more, type: u1, if: codes.size == 3}
""",
    "shared_instance": """
seq: [{id: items, type: item, repeat: eos}]
instances: {width: {pos: 3, type: b2}}
types: {item: {seq: [{id: n, type: u1}, {id: body, size: _root.width, if: n > 240}]}}
""",
    "processed": f"seq: [{{id: items, type: pair, size: 3, process: xor(7), repeat: eos}}]\ntypes: {{{PAIR}}}",
    "placed_array": f"""
seq: [{{id: first, type: u1}}]
instances: {{items: {{pos: 9, type: text, repeat: expr, repeat-expr: first}}}}
types: {{{TEXT}}}
""",
}
CHECKED = {
    "checked": """
seq: [{id: items, type: item, repeat: eos}]
types: {item: {seq: [{id: x, type: u2, valid: {max: 60000}}]}}
""",
    "empty": """
seq: [{id: count, type: u4}, {id: items, type: item, repeat: expr, repeat-expr: count}]
types: {item: {instances: {x: {value: 1}}}}
""",
    "rereading": """
seq: [{id: items, type: item, repeat: eos}]
types:
  item: {seq: [{id: x, type: u1}], instances: {all: {pos: 0, type: byte, repeat: eos}}}
  byte: {seq: [{id: x, type: u1, valid: {max: 200}}]}
""",
    "numbers": """
seq: [{id: items, type: u4le, repeat: eos}]
instances: {most: {value: items.max}, last: {value: items.last}, kinds: {pos: 0, type: u1, enum: kind, repeat: eos}}
enums: {kind: {0: none}}
""",
    "many_numbers": "seq: [{id: items, type: u2, repeat: eos}]",
    "packed": "seq: [{id: items, size: 29, process: zlib, repeat: eos}]",
}


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    return parser_of(tmp_path_factory.mktemp("specs"), SPECS | CHECKED)


@pytest.fixture
def at_once(monkeypatch):
    """Puts off every array that is longer than its head."""
    monkeypatch.setattr(adapter, "EAGER_FIELDS", 0)
    monkeypatch.setattr(deferred, "EAGER_FIELDS_OF_ELEMENT", 0)


def document(root):
    stream = io.StringIO()
    formatkit.write_tree_json(root, stream)
    return json.loads(stream.getvalue())


def without_repeats(node):
    """A value that is a big array is shown as the array itself, with its places."""
    children = [without_repeats(child) for child in node.get("children", ()) if child["name"] != "same"]
    return node | {"children": children}


def read_by(memory, work):
    with memory.recording() as ranges:
        work()
    return sum(map(len, ranges))


@pytest.mark.parametrize("name", SPECS)
def test_it_is_the_eager_tree_whichever_way_it_is_read(parse, at_once, name):
    for seed in range(8):
        chance = random.Random(seed)
        data = chance.randbytes(chance.choice((150, 420, 900)))
        eager, lazy, jumped, checked = (
            parse(name, data.hex(), size=len(data), lazy=lazy) for lazy in (False, True, True, True)
        )
        assert without_repeats(document(lazy)) == without_repeats(document(eager))
        assert messages(checked) == messages(eager)
        assert formatkit.is_read(checked)
        nodes = [(path, node) for path, node in eager.walk() if not path.startswith("same")]
        for path, node in chance.sample(nodes, min(25, len(nodes))):
            assert (jumped[path].value, jumped[path].at, jumped[path].size) == (node.value, node.at, node.size), path
        for address in chance.sample(range(len(data)), 10):
            found = [tree.locate(address)[-1] for tree in (eager, jumped)]
            assert found[0].kind == found[1].kind
            assert found[1].covers(address)


@pytest.mark.parametrize("name", sorted(set(SPECS) - {"running_sum", "own_length"}))
def test_these_specs_are_put_off(parse, at_once, name, monkeypatch):
    begun = []
    monkeypatch.setattr(
        deferred.Deferred, "begin", lambda array, begin=deferred.Deferred.begin: begun.append(begin(array))
    )
    parse(name, "41" * 900, lazy=True)
    assert begun


def test_a_fixed_record_is_found_by_arithmetic(parse, at_once):
    memory = formatkit.Memory.from_bytes(b"".join(struct.pack(">BH", n % 251, n % 65521) for n in range(100_000)))
    found = []
    assert read_by(memory, lambda: found.append(parse("fixed_to_end", memory, lazy=True)["items[77777].b"])) < 100
    assert (found[0].value, found[0].at) == (77777 % 65521, 3 * 77777 + 1)


def test_others_are_indexed_only_as_far_as_is_needed(parse, at_once):
    memory = formatkit.Memory.from_bytes(b"\x40ab\x20c" * 50_000)
    root = parse("varying_to_end", memory, size=250_000, lazy=True)
    assert read_by(memory, lambda: root["items[101].body"]) < 400
    items = root["items"]
    assert (items[101].at, items.children.is_counted, formatkit.size_so_far(items)) == (253, False, None)
    assert formatkit.value_text(items) == "at least 102 items"
    assert [child.name for child in formatkit.children_so_far(root)] == ["items"]


def test_a_long_array_of_numbers_stays_in_its_file(parse):
    memory = formatkit.Memory.from_bytes(struct.pack("<300001I", *range(300_000), 7))
    root = parse("numbers", memory, lazy=True)
    assert (root["most"].value, root["last"].value, root["items[77777]"].value) == (299_999, 7, 77777)
    assert [root[f"kinds[{index}]"].values() for index in (3, 4)] == ["none", 1]
    assert read_by(memory, lambda: parse("many_numbers", memory, lazy=True)["items[500000]"]) == 2
    cut = parse("many_numbers", memory, size=1_200_001, lazy=True, limits=formatkit.Limits(count=1000))
    assert list(messages(cut)) == ["items[600000]"]


def test_a_small_file_is_read_whole(parse):
    root = parse("checked", "0001" * 900 + "ffff", lazy=True)
    assert formatkit.is_read(root)
    assert [finding.path for finding in formatkit.findings_so_far(root)] == ["items[900].x"]


def test_damage_in_an_unread_record_is_found_by_a_full_pass_and_spares_the_others(parse, at_once):
    root = parse("checked", "0001" * 500 + "ffff" + "0002" * 500, lazy=True)
    assert (formatkit.findings_so_far(root), formatkit.is_read(root)) == ([], False)
    assert messages(root) == {"items[500].x": "expected at most 60000 at 0x3e8, found 65535"}
    assert root["items[1000].x"].value == 2


def test_a_cut_record_is_known_at_once(parse, at_once):
    root = parse("fixed_to_end", "00" * 3002, lazy=True)
    assert [finding.path for finding in formatkit.findings_so_far(root)] == ["items[1000].b"]


def test_a_pass_keeps_few_elements(parse, at_once):
    root = parse("windows", "60000000" * 3000, lazy=True)
    assert root.all_findings() == []
    assert len(root.values()["items"]) == 3000
    gc.collect()
    assert sum(type(each) is Span and each.stream.reading.schema.id == "windows" for each in gc.get_objects()) < 1000


@pytest.mark.parametrize(("name", "data"), [("empty", "00ffffff"), ("rereading", "00" * 3000)])
def test_a_tiny_input_still_buys_little_work(parse, at_once, name, data):
    root = parse(name, data, lazy=True, limits=formatkit.Limits(count=1 << 24))
    assert any("--max-count" in finding.message for finding in root.all_findings())


def test_the_limits_are_on_what_is_held_at_once(parse, at_once):
    limits = formatkit.Limits(count=1000, string=10_000)
    assert parse("windows", "60000000" * 2000, lazy=True, limits=limits).all_findings() == []
    packed = zlib.compress(bytes(500)).ljust(29, b"\0").hex()
    assert parse("packed", packed * 100, lazy=True, limits=limits).all_findings() == []


def test_a_watch_sees_its_record(parse, at_once):
    memory, hits = formatkit.Memory.from_bytes(bytes(3000)), []
    memory.watch(1501, 1, hits.append)
    parse("fixed_to_end", memory, lazy=True).values()
    assert [hit.path for hit in hits] == ["items[500].b"]


def test_threads_may_share_a_tree(parse, at_once):
    data = random.Random(1).randbytes(6000)
    expected = parse("varying_to_end", data.hex()).values()["items"]
    items, results = parse("varying_to_end", data.hex(), lazy=True)["items"].children, {}

    def look(seed):
        indexes = random.Random(seed).sample(range(len(expected)), 400)
        results[seed] = all(items.count_to(n + 1) and items.passing(n).values() == expected[n] for n in indexes)

    threads = [threading.Thread(target=look, args=(seed,)) for seed in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {0: True, 1: True, 2: True}


def test_reading_can_be_cancelled_and_taken_up_again(parse, at_once):
    stops = [formatkit.Cancelled()]

    def progress(task, done, total):
        if stops:
            raise stops.pop()

    items = parse("varying_to_end", "20aa" * 3000, lazy=True, progress=progress)["items"]
    with pytest.raises(formatkit.Cancelled):
        len(items.children)
    assert len(items.children) == 3000


def test_a_tree_outlives_its_input(tmp_path, registry, at_once):
    (tmp_path / "pairs.ksy").write_text("meta: {id: pairs, endian: be}\n" + SPECS["fixed_to_end"])
    (tmp_path / "pairs.bin").write_bytes(b"\1\0\2" * 30_000)
    with formatkit.open(tmp_path / "pairs.bin", registry=registry) as input:
        root = input.decode(formatkit.load_spec(tmp_path / "pairs.ksy"))
    assert root["items[15000]"].values() == {"a": 1, "b": 2}
    del root
    gc.collect()
    assert input.source.file.read(0, 3) == b""
