"""What is run when: heavy formats, batches, and the results that a watch drops."""

import re

import pytest

import formatkit
from formatkit import AT, Column, Finding, Format, Memory, Node, Place, Table
from formatkit.jvm import hotspot
from formatkit.testing import run
from tests.support import dumps
from tests.support.hotspot_app import App

PAGE = 4096


class Heap(Format):
    name = "test.heap"
    summary = "objects"
    columns = (AT, Column("size", "integer", quantity=True))
    cost = "heavy"
    reads_user_data = False

    def __init__(self):
        self.batches_made = 0

    def applies(self, input):
        return True

    def decode(self, input, at, options):
        return Node("object", at=at, size=1)

    def batches(self, input, options):
        for number in range(4):
            self.batches_made += 1
            rows = [{"at": 100 * number + index, "size": index % 2} for index in range(40)]
            yield Table.from_rows(self.columns, rows, [Finding("error", "a bad object")] if number == 3 else [])

    def whatis(self, input, address):
        return [Place(self.name, address, 1, "an object")]


@pytest.fixture
def heap(monkeypatch):
    registry = dumps.registry_with(heap := Heap())
    monkeypatch.setattr("formatkit.cli.arguments.Registry", lambda: registry)
    return heap


@pytest.fixture
def core(tmp_path):
    return App().save(tmp_path / "core")


def test_a_heavy_format_is_named_but_not_walked(heap, core, tmp_path):
    assert "test.heap" in run("info", core).out
    assert "test.heap: objects; `formatkit list` walks them" in run("decode", core).out
    assert "an object" in run("whatis", core, "1").out
    status, out, err = run("check", core)
    assert (status, "test.heap" in out) == (0, False)
    assert re.search(r"^formatkit: note: not checked without --deep: .*test\.heap$", err, re.MULTILINE)
    assert run("snapshot", core, tmp_path / "snapshot", "--json").document["left_out"]["test.heap"] == "it is heavy"
    assert heap.batches_made == 0


@pytest.mark.parametrize("asking", ["--deep", "test.heap"])
def test_it_is_checked_on_request(heap, core, asking):
    result = run("check", core, asking, "--json")
    assert (result.status, [(row["format"], row["message"]) for row in result.rows]) == (
        1,
        [("test.heap", "a bad object")],
    )


def test_a_limit_makes_only_the_batches_that_it_needs(heap, core):
    rows = run("list", core, "test.heap", "--where", "size=1", "--limit", "21", "--json").rows
    assert (len(rows), rows[-1]["at"], heap.batches_made) == (21, hex(101), 2)


def test_batches_are_one_listing_in_every_output(heap, core):
    lines = run("list", core, "test.heap", "--csv").out.splitlines()
    assert (len(lines), lines.count("at,size")) == (161, 1)
    _, out, err = run("list", core, "test.heap")
    assert (len(out.splitlines()), "110 more rows of 160" in out, "a bad object" in err) == (52, True, True)
    groups = run("list", core, "test.heap", "--group-by", "size", "--json").rows
    assert [(row["size"], row["count"], row["total_size"]) for row in groups] == [(1, 80, 80), (0, 80, 0)]
    with formatkit.open(core) as input:
        assert len(input.list(heap)) == len(heap.list(input, {})) == 160


def test_a_format_with_no_batches_still_has_its_columns(heap, core):
    heap.batches = lambda input, options: []
    assert run("list", core, "test.heap", "--csv").out == "at,size\n"


def test_a_watch_drops_only_the_results_that_read_its_page():
    input, made = formatkit.open(Memory.from_bytes(bytes(64 * PAGE))), []

    def reader(name, read):
        return lambda input: made.append(name) or read()

    first = reader("first", lambda: input.memory.u8(8))
    gathered = reader("gathered", lambda: input.memory.gather([2 * PAGE], "u4"))
    long = reader("long", lambda: input.memory.read(10 * PAGE, 20 * PAGE))
    built_on_first = reader("built on first", lambda: input.cached(first))
    names = reader("names", dict)

    def remade_after_watching(address):
        made.clear()
        watch = input.memory.watch(address)
        for make in (first, gathered, long, built_on_first):
            input.cached(make)
        input.cached(names, keeps_reading=True)
        return made[:], len(watch.hits)

    input.memory.u8(8)  # A page that is already at hand counts too.
    remade_after_watching(PAGE)
    assert remade_after_watching(PAGE) == (["names"], 0)
    assert remade_after_watching(8) == (["first", "built on first", "names"], 1)
    assert remade_after_watching(2 * PAGE) == (["gathered", "names"], 1)
    assert remade_after_watching(25 * PAGE) == (["long", "names"], 1)


def test_a_watch_on_code_keeps_the_walk_of_the_classes_and_still_sees_loads(tmp_path, registry):
    app = App()
    with app.open(tmp_path, registry=registry) as input:
        vm = hotspot.find(input)
        classes = hotspot.all_classes(vm)
        input.list("hotspot.nmethod")
        watch = input.memory.watch(app.at(app.nmethods["run"], "nmethod", "_compile_id"), 4)
        input.list("hotspot.nmethod")
        assert (hotspot.all_classes(vm) is classes, len(watch.hits) > 0) == (True, True)
