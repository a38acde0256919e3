"""Real cores, held against what OpenJ9's own tools and the running VM said of them."""

import json

import pytest

import formatkit
from formatkit.jvm import j9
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


@pytest.mark.parametrize("position", [0, 5])
def test_a_list_of_segments_that_ends_early_is_found_and_made_up_for(real, position):
    core = formatkit.open(real.core)
    classes, vm = len(core.list("j9.ramclass")), j9.require(core)
    link = vm.java_vm.classMemorySegments.cast("J9MemorySegmentList*").nextSegment
    for _ in range(position):
        link = link.cast("J9MemorySegment*").nextSegment
    core.memory.set(link.address, 64, 0)
    assert [finding.damage_at for finding in core.check("j9.romclass") if finding.severity == "error"] == [link.address]
    assert len(core.list("j9.ramclass")) == classes


def test_a_segment_whose_first_link_is_zeroed_keeps_its_classes(real):
    core = formatkit.open(real.core)
    classes, segment = core.list("j9.ramclass").where("state=loaded"), j9.class_segments(j9.require(core)).ram[0]
    core.memory.set(segment.base, 64, 0)
    assert [finding.damage_at for finding in core.check("j9.ramclass")] == [segment.base]
    assert len(core.list("j9.ramclass").where("state=loaded", "kind!=primitive")) == len(
        classes.where("kind!=primitive")
    )


def test_the_command_line_is_whole(real):
    assert formatkit.open(real.core).info().details["command_line"].split(" shop.Shop")[0].count(" -") > 8


def test_a_count_of_segments_that_says_to_look_elsewhere_loses_nothing(real, tmp_path):
    data = bytearray(real.core.read_bytes())
    data[56:58] = b"\xff\xff"
    (tmp_path / "core").write_bytes(data)
    damaged = formatkit.open(tmp_path / "core")
    assert list(damaged.list("j9.memtag")) == list(formatkit.open(real.core).list("j9.memtag"))
    assert "count of segments is damaged" in damaged.source.warnings[0]
