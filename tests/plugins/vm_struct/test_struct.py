import pytest

import formatkit
from formatkit import Field, LayoutProvider, Layouts, Link, Struct, UsageError, hookimpl
from formatkit.testing import Image


def struct(name, size, *fields, base=None):
    return Struct(name, size, {field.name: field for field in fields}, base)


class Plugin(LayoutProvider):
    """A program with one Cell, which points at itself."""

    def __init__(self, endian, word):
        self.image = image = Image(endian, word)
        self.cell = image.allocate(16 + 2 * word)
        image.store(self.cell, "hxxiHxxxxxxPP", -2, -4, 7, self.cell, image.add_string("first"))
        structs = [
            struct("Base", 4, Field("depth", 0, 2, "signed")),
            struct("Inner", 2, Field("count", 0, 2, "unsigned")),
            struct(
                "Cell",
                16 + 2 * word,
                Field("next", 16, word, "pointer", "Cell*", "Cell"),
                Field("title", 16 + word, word, "string"),
                Field("back", 4, 4, "relative"),
                Field("inner", 8, 2, "embedded", "Inner", "Inner"),
                Field("head", self.cell + 16, word, "pointer", "Cell*", "Cell", static=True),
                base="Base",
            ),
        ]
        self.structs = {found.name: found for found in structs}

    def layouts(self, input):
        return Layouts(input.memory, self.structs)

    @hookimpl
    def register_providers(self, register):
        register(self)

    def open(self):
        return formatkit.open(self.image.memory(), registry=formatkit.Registry({"test": self}))


@pytest.fixture(params=[("little", 8), ("big", 4)])
def plugin(request):
    return Plugin(*request.param)


def test_structure_decodes_by_its_name_with_pointers_as_links(plugin):
    input = plugin.open()
    tree = input.decode("Cell", plugin.cell)
    values = tree.values()
    assert list(values) == ["depth", "back", "inner", "next", "title"]
    assert (values["depth"], values["back"], values["inner"], tree.title.text) == (
        -2,
        plugin.cell,
        {"count": 7},
        "first",
    )
    assert tree.next.link == Link(plugin.cell, "struct", {"type": "Cell"})
    assert input.follow(tree.next.link).values() == values


def test_statics_decode_with_no_address(plugin):
    assert plugin.open().decode("Cell").values() == {"head": plugin.cell}


def test_structure_that_runs_into_missing_bytes_has_one_finding(plugin):
    input = plugin.open()
    input.memory.mark_unreadable(plugin.cell + 16, 16)
    tree = input.decode("Cell", plugin.cell)
    assert (tree.depth.value, [finding.path for finding in tree.all_findings()]) == (-2, ["next"])


def test_watch_names_the_field(plugin):
    input = plugin.open()
    watch = input.memory.watch(plugin.cell + 8, 2)
    input.decode("Cell", plugin.cell).values()
    assert [(hit.path, hit.value) for hit in watch.hits] == [("Inner.count", 7)]


def test_gather_reads_as_read_does(plugin):
    values, ok = plugin.layouts(plugin.open()).gather([plugin.cell, 8], "Cell", "depth")
    assert (values[0], ok.tolist()) == (-2, [True, False])


def test_unknown_name_gets_a_suggestion(plugin):
    with pytest.raises(UsageError, match="did you mean Cell"):
        plugin.open().decode("struct", plugin.cell, type="cell")
