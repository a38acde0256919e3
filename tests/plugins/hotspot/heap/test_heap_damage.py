"""Damage, missing pages and collections under way: what is said, and what is still counted."""

import io

import pytest

from formatkit import FormatkitError, PluginError, byte_count, testing
from formatkit.jvm import hotspot
from formatkit.testing import run

KLASS_AT, LENGTH_AT, NEXT_AT = 8, 12, 12


def neighbours(input, name):
    """An object from the middle of a class's, with the one before it."""
    every = input.list("hotspot.object")
    of_class = every.where(f"class={name}")
    index = every["at"].tolist().index(of_class[len(of_class) // 2]["at"])
    return every[index - 1], every[index], len(every)


@pytest.mark.parametrize("pointer", [0, 0xDEADBEEF, 0x41414141])
def test_a_bad_class_pointer_costs_one_object_and_names_the_one_before(input, pointer):
    before, victim, count = neighbours(input, "Heap$Order")
    input.memory.set(victim["at"] + KLASS_AT, 32, pointer)
    assert len(input.list("hotspot.object")) == count - 1
    (finding,) = input.check("hotspot.object")
    assert (finding.severity, finding.at, finding.damage_at) == ("error", victim["at"], victim["at"] + KLASS_AT)
    assert f"the {before['class']} at {before['at']:#x}" in finding.message
    assert f"{victim['size']} bytes were skipped" in finding.message
    (in_tree,) = input.decode("hotspot.object", victim["at"]).all_findings()
    assert f"{before['at']:#x}" in in_tree.message


def test_an_overrun_is_skipped_and_every_byte_is_accounted_for(core, input):
    before, victim, _ = neighbours(input, "Heap$Order")
    every = input.list("hotspot.object")
    total, resumed = every["size"].sum(), every.where(f"at>={victim['at'] + 5000}")[0]["at"]
    input.memory.write(victim["at"], b"A" * 5000)
    walk = hotspot.HeapWalk(vm := hotspot.require(input))
    assert hotspot.object_classes(vm).totals(objects for _, objects in walk).sizes.sum() + walk.skipped == total
    assert [gap.skipped for gap in walk.gaps] == [range(victim["at"], resumed)]
    status, out, err = run("heap", core.core, "--patch", f"{victim['at']:#x}={'41' * 5000}")
    assert (status, f"skipped      {byte_count(walk.skipped)}" in out, f"{before['at']:#x}" in err) == (1, True, True)


@pytest.mark.parametrize("length", [-1, 0x7FFFFFFF])
def test_an_impossible_length_is_named(input, length):
    _, victim, count = neighbours(input, "[B")
    input.memory.set(victim["at"] + LENGTH_AT, 32, length)
    found = input.list("hotspot.object")
    assert (len(found), [each.damage_at for each in found.findings]) == (count - 1, [victim["at"] + LENGTH_AT])


@pytest.mark.parametrize("word", [0, 0x4141414141414141, 0x4242424242424242, 0x4343434343434343])
def test_an_overrun_of_one_word_shows_in_the_mark(input, word):
    before, victim, _ = neighbours(input, "Heap$Link")
    input.memory.set(victim["at"], 64, word)
    (finding,) = input.check("hotspot.object")
    assert (finding.at, finding.damage_size, f"{before['at']:#x}" in finding.message) == (victim["at"], 8, True)


@pytest.mark.parametrize(("target", "where"), [(None, "inside the Heap$Link"), (0x1000, "outside the heap")])
def test_a_reference_to_no_object_is_named(input, target, where):
    _, victim, _ = neighbours(input, "Heap$Link")
    base, shift = hotspot.oops(hotspot.require(input)).narrow_oops
    input.memory.set(victim["at"] + NEXT_AT, 32, ((target or victim["at"] + 8) - base) >> shift)
    (finding,) = input.check("hotspot.object")
    assert (finding.severity, finding.at, finding.damage_at) == ("error", victim["at"], victim["at"] + NEXT_AT)
    assert ("field next of the Heap$Link" in finding.message, where in finding.message) == (True, True)
    assert [each.path for each in input.decode("hotspot.object", victim["at"]).all_findings()] == ["fields.next"]


def test_missing_pages_are_skipped_with_a_warning(input, registry):
    _, victim, _ = neighbours(input, "Heap$Order")
    every = input.list("hotspot.object")
    hole = range(victim["at"] + 4, victim["at"] + 4 + 8192)
    input.memory.mark_unreadable(hole.start, len(hole))
    found = input.list("hotspot.object")
    lost = set(every["at"].tolist()) - set(found["at"].tolist())
    assert hole.start - 100 < min(lost) <= max(lost) < hole.stop
    (finding,) = input.check("hotspot.object")
    assert finding.severity == "warning"
    assert f"so {every['size'].sum() - found['size'].sum():,} bytes were skipped" in finding.message
    assert [each.message for each in registry.exporter("hprof").write(input, io.BytesIO())] == [finding.message]


def test_a_copied_object_counts_once_and_references_follow_it(input):
    vm, memory = hotspot.require(input), input.memory
    links = input.list("hotspot.object").where("class=Heap$Link")
    _, old, _ = neighbours(input, "Heap$Link")
    # The copy takes the place of garbage of the same size.
    (new,) = input.list("hotspot.object").where("class=Heap$Weak")
    memory.write(new["at"], memory.read(old["at"], old["size"]))
    memory.set(old["at"], 64, new["at"] | 3)
    memory.set(vm.object("Universe")._collectedHeap._is_gc_active.address, 8, 1)
    found = input.list("hotspot.object", live=True)
    assert set(found.where("class=Heap$Link")["at"].tolist()) == set(links["at"].tolist()) ^ {old["at"], new["at"]}
    assert ["in the middle of a collection" in each.message for each in found.findings] == [True]


@pytest.mark.parametrize("flags", [("-XX:+UseG1GC",), ("-XX:+UseParallelGC", "-Dfull=true"), ("-XX:+UseSerialGC",)])
def test_a_program_that_never_rests_has_no_errors(made, flags, registry):
    with made("Churn", *flags).open(registry=registry) as input:
        assert [each for each in input.check("hotspot.object") if each.severity == "error"] == []
        found = input.list("hotspot.object")
        assert len(found.where("class=Churn$Kept")) >= 100_000 or found.findings


def test_dead_objects_of_unloaded_classes_are_no_errors(made, registry):
    with made("Churn", "-XX:+UseG1GC", "-Dunload=true", "-Xmx64m").open(registry=registry) as input:
        assert [each for each in input.check("hotspot.object") if each.severity == "error"] == []
        assert len(input.list("hotspot.object", live=True).where("class=Churn$Kept")) == 100_000


def test_random_damage_gives_no_traceback(made, registry):
    with made("Heap", "-Dorders=10", "-Dlinks=10", "-Dcollect=true").open(registry=registry) as input:
        vm, every = hotspot.require(input), input.list("hotspot.object")
        headers = [range(at, at + 24) for at in every["at"][:: len(every) // 50].tolist()]
        classes = [range(at, at + 520) for at in every.group_by("klass")["klass"][:12].tolist()]
        buffers = [range(thread._tlab.address, thread._tlab.address + 48) for thread in vm.threads()]
        noticed = 0
        for address in testing.spoil_at_random(input, headers + classes * 4 + buffers, 20):
            noticed += bool(input.check("hotspot.object"))
            try:
                input.whatis(address)
                registry.exporter("hprof").write(input, io.BytesIO())
                heap = hotspot.object_graph(hotspot.require(input))
                assert all(hotspot.path_to(heap, suspect.node) for suspect in hotspot.leak_suspects(heap))
            except FormatkitError as error:
                assert not isinstance(error, PluginError)  # noqa: PT017
        assert (noticed > 0, input.problems) == (True, [])
