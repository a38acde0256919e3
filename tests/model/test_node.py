import io

import pytest

from formatkit import BadDataError, Finding, LazyNodes, Memory, Node, bit_node, path_of, write_tree_json


@pytest.fixture
def tree():
    items = [Node(f"[{n}]", at=4 + 2 * n, size=2, children=[Node("size", n, at=4 + 2 * n, size=1)]) for n in range(3)]
    unpacked = Node("unpacked", b"ab", at=0, size=2, space=Memory(name="zlib"))
    far = Node("far", children=[Node("word", 9, at=100, size=4)])
    kind = Node("tag", 1, text="one", kind="enum", at=0, size=4)
    return Node("root", at=0, size=10, children=[unpacked, kind, Node("items", kind="array", children=items), far])


def test_children_by_attribute_path_and_index(tree):
    assert tree.items[2]["size"] is tree["items[2].size"] is tree["items[-1].size"]
    assert (tree.get("items[3]"), hasattr(tree, "nothing"), "items" in dir(tree)) == (None, False, True)
    with pytest.raises(KeyError, match=r"root has no far\.byte"):
        tree["far.byte"]


def test_every_walked_path_leads_to_its_node(tree):
    assert [node for _, node in tree.walk()] == [tree[path] for path, _ in tree.walk()]


@pytest.mark.parametrize(("address", "path"), [(1, "tag"), (6, "items[1].size"), (7, "items[1]"), (103, "far.word")])
def test_locate_finds_the_innermost_node_of_the_same_space(tree, address, path):
    assert path_of(tree.locate(address)) == path


def test_locate_in_another_space_and_outside(tree):
    assert (path_of(tree.locate(1, tree.unpacked.space)), tree.locate(50)) == ("unpacked", [])


def test_values_are_plain(tree):
    items = [{"size": 0}, {"size": 1}, {"size": 2}]
    assert tree.values() == {"unpacked": b"ab", "tag": "one", "items": items, "far": {"word": 9}}


def test_error_in_lazy_children_keeps_the_earlier_ones():
    def children():
        yield Node("first", 1)
        raise BadDataError("no second", 8, 2)

    root = Node("root", children=[Node("part", children=children)])
    assert root.all_findings() == [Finding("error", "no second", None, 8, 2, path="part")]
    assert root.values() == {"part": {"first": 1}}


def test_huge_array_makes_only_the_elements_it_needs():
    made = []

    def element(index):
        made.append(index)
        return Node(f"[{index}]", index, at=4 * index, size=4)

    root = Node("root", kind="array", children=LazyNodes(16_000_000, element, damaged=()))
    assert (root.locate(4 * 15_999_998 + 1)[-1].value, root.all_findings()) == (15_999_998, [])
    assert len(made) < 40


@pytest.mark.parametrize(
    ("endian", "bits", "expected"),
    [("big", 0xF000, (8, 1, "f0")), ("little", 0xF000, (9, 1, "f0")), ("little", 0x03FF, (8, 2, "ff03"))],
)
def test_bit_node_covers_only_the_bytes_with_its_bits(endian, bits, expected):
    node = bit_node("field", 0, Memory(endian), 8, 2, bits)
    assert (node.at, node.size, node.mask.hex()) == expected


def test_repr_is_one_safe_line(tree):
    assert repr(tree) == "<Node root at 0x0:10 {unpacked, tag, items, far}>"
    assert repr(Node("name", "a\x1b", text="b\n")) == '<Node name = "a\\x1b" (b\\n)>'


def same_object():
    root = Node("root", at=0, size=8, children=[Node("value", 1, at=0, size=4)])
    return root.add(Node("inner", at=4, size=4, children=[root]))


def ring(address=0, name="root", count=3):
    """A doubly linked ring whose pointers have their targets as lazy children."""

    def fields():
        yield Node("value", 1, at=address, size=4)
        yield ring((address + 8) % (8 * count), "next", count)
        yield ring((address - 8) % (8 * count), "previous", count)

    return Node(name, at=address, size=8, children=fields)


@pytest.mark.parametrize("make", [same_object, ring, lambda: ring(count=1), lambda: ring(count=12)])
def test_a_cycle_shows_as_a_link_in_every_pass(make):
    assert make().locate(2)[-1].name == "value"
    assert make().locate(1000) == []
    assert make().all_findings() == []
    links = [node for _, node in make().walk() if node.link]
    assert links
    assert all(node.text.startswith("same as ") and not node.expandable for node in links)
    assert "same as " in str(make().values())
    write_tree_json(make(), text := io.StringIO())
    assert text.getvalue().count('"link"') == len(links)


def test_wrappers_on_the_same_bytes_are_no_cycle():
    def wrapper(depth):
        return Node("body", at=0, size=4, children=[wrapper(depth - 1) if depth else Node("value", 7, at=0, size=4)])

    assert wrapper(5).locate(0)[-1].value == 7


def test_a_long_chain_is_located_without_recursion():
    def chain(index):
        return Node("next", at=index, size=1, children=lambda: [chain(index + 1)] if index < 1500 else [])

    assert len(chain(0).locate(1500)) == 1501
