from hypothesis import given
from hypothesis import strategies as st

from formatkit import Node, diff_trees, preview_text, type_text


def array(name, values):
    return Node(name, kind="array", children=[Node(f"[{index}]", value) for index, value in enumerate(values)])


def changes(old, new):
    return [(each.change, each.path) for each in diff_trees(old, new)]


def test_a_preview_takes_the_web_ides_modifiers():
    flags = Node("flags", children=[Node("read", True), Node("write", False), Node("run", True)])
    parts = [
        Node("id", 255),
        Node("tag", b"a\x1bb"),
        Node("kind", 2, text="link", kind="enum"),
        flags,
        array("ports", [1, 2]),
    ]
    template = "{id} {id:dec} {tag:str} {kind} {flags:flags} {ports:dec:sep=/} {flags.read} {absent}"
    assert preview_text(Node("x", children=parts, preview=template)) == r"0xff 255 a\x1bb link read|run 1/2 true ?"
    assert preview_text(Node("x", children=parts)) == "id=255, tag=61 1b 62, kind=link"


def test_a_child_may_still_be_called_type_name_or_preview():
    node = Node("x", children=[Node("type_name", 1), Node("preview", 2)], type_name="mine", preview="p")
    assert (node.type_name.value, node.preview.value, type_text(node)) == (1, 2, "mine")


def test_fields_pair_by_name_wherever_they_lie():
    old = Node("r", children=[Node("a", 1, at=0, size=1), Node("b", 2, at=1, size=1), Node("nan", float("nan"))])
    new = Node("r", children=[Node("c", 3), Node("a", 1, at=4, size=1), Node("nan", float("nan"))])
    assert changes(old, new) == [("added", "c"), ("removed", "b")]


def test_an_element_that_is_put_in_shifts_no_other():
    assert changes(array("r", [1, 2, 3, -1]), array("r", [1, 9, 2, 3, -2])) == [("added", "[1]"), ("changed", "[4]")]


@given(st.lists(st.integers(0, 3)), st.lists(st.integers(0, 3)))
def test_arrays_differ_just_when_changes_are_found(old, new):
    kinds = [change for change, _ in changes(array("r", old), array("r", new))]
    assert (bool(kinds), kinds.count("added") - kinds.count("removed")) == (old != new, len(new) - len(old))


def test_a_tree_that_comes_back_to_itself_ends():
    old, new = Node("r", at=0, children=[Node("a", 1)]), Node("r", at=0, children=[Node("a", 2)])
    assert changes(old.add(old), new.add(new)) == [("changed", "a")]
