"""Real cores, held against what OpenJ9's own tools and the running VM said of them."""

import json

import pytest

import formatkit
from tests.support.openj9_shop import FORMATS
from tests.support.openj9_trees import assert_same_trees
from tests.support.specimens import OPENJ9


@pytest.fixture(params=OPENJ9)
def real(request, specimen):
    return specimen(request.param)


def test_every_listing_and_the_check(real):
    real.compare_answers()


def test_the_vm_and_its_structures(real):
    facts, core = json.loads((real.folder / "vm.json").read_text()), formatkit.open(real.core)
    info = core.info()
    assert (info.version, info.details["java_vm"], info.crash) == (facts["service_level"], facts["vm"], None)
    assert info.details["reference_size"] == facts["reference_size"]
    vm = int(facts["vm"], 16)
    assert core.decode("J9JavaVM", vm).systemClassLoader.link.at == int(facts["system_class_loader"], 16)
    for struct in real.answers("structs"):
        found = {(node.name, node.at - vm) for node in core.decode(struct["name"], vm)}
        assert found == {(name, offset) for name, _, offset in struct["fields"]}


def test_owners_of_pools(real):
    owners = {row["at"]: row["owner"] for row in formatkit.open(real.core).list("j9.pool")}
    for pool in real.answers("pools"):
        owner = owners[int(pool["address"], 16)]
        assert [name.partition(".")[2] for name in pool["owners"]] == ([owner.partition(".")[2]] if owner else [])


def test_the_trees_of_rom_classes(real):
    core = formatkit.open(real.core)
    for rom in real.answers("romclasses")[::8]:
        tree = core.decode("j9.romclass", int(rom["address"], 16))
        for kind in ("fields", "methods"):
            found = [(hex(node.at), node["name"].value, hex(node["modifiers"].value)) for node in tree[kind]]
            assert found == [(member["address"], member["name"], member["modifiers"]) for member in rom[kind]]
        assert tree.all_findings() == []


def test_a_snapshot_gives_the_same(real, tmp_path):
    core = formatkit.open(real.core)
    core.snapshot(tmp_path / "snapshot")
    assert core.source.warnings == []
    assert_same_trees(core, formatkit.open(tmp_path / "snapshot"), FORMATS, most=8)
