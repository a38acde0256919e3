"""Objects in a heap that each test lays out by the rules of the shop's classes."""

from contextlib import suppress
from types import SimpleNamespace

import pytest

import formatkit
from formatkit import InputError, Link
from formatkit.testing import spoil_at_random
from tests.support.openj9_shop import open_variant, put
from tests.support.specimens import OPENJ9

HEAP = 0x400000
FLAGS = 0x2A


@pytest.fixture
def variant(arch, tmp_path):
    return open_variant(arch, tmp_path, J9JavaVM="compressedPointersShift:UDATA")


@pytest.fixture
def shop(variant):
    return variant[0]


@pytest.fixture
def core(variant):
    with variant[1] as input:
        yield input


@pytest.fixture
def heap(core, shop):
    """A Node that refers to a second one and to nothing, that second one, and an array of both."""
    wide, code = shop.reference_size == 8, "Q" if shop.reference_size == 8 else "I"
    size, node, array = 40 if wide else 24, shop.ram["shop/Node"].at, shop.ram["[Lshop/Node;"].at
    it = SimpleNamespace(first=HEAP, second=HEAP + size, array=HEAP + 2 * size, next_at=24 if wide else 16)
    nodes = [shop.image.pack(f"2{code}q2{code}", node | FLAGS, 0, *rest, 0) for rest in ((-7, it.second), (8, 0))]
    header = shop.image.pack(f"{code}I", array, 2).ljust(2 * shop.reference_size, b"\0")
    core.memory.map_bytes(HEAP, b"".join(nodes) + header + shop.image.pack(f"2{code}", it.first, it.second) + bytes(64))
    return it


def test_fields_are_named_and_references_are_links(core, shop, heap):
    tree = core.decode("j9.object", heap.first)
    values = {
        "clazz": shop.ram["shop/Node"].at,
        "flags": FLAGS,
        "lockword": 0,
        "id": -7,
        "next": heap.second,
        "data": 0,
    }
    assert (tree.text, tree.values(), tree.all_findings()) == ("shop/Node", values, [])
    assert (tree["next"].link, tree["next"].text, tree["data"].text) == (
        Link(heap.second, "j9.object"),
        "shop/Node",
        "null",
    )


def test_an_array_has_its_elements(core, heap):
    tree = core.decode("j9.object", heap.array)
    assert (tree.text, tree["elements"].values()) == ("[Lshop/Node;, 2 elements", [heap.first, heap.second])


@pytest.mark.parametrize("wild", [HEAP + 8, HEAP + 1, 0x7777_7770])
def test_a_marked_slot_that_holds_no_object_is_an_error(core, shop, heap, wild):
    core.memory.set(heap.first + heap.next_at, 8 * shop.reference_size, wild)
    (finding,) = core.decode("j9.object", heap.first).all_findings()
    assert (finding.severity, finding.path, finding.damage_at) == ("error", "next", heap.first + heap.next_at)


def test_the_description_bits_say_what_is_a_reference(core, shop, heap):
    node = shop.ram["shop/Node"]
    id_slot = (16 if shop.reference_size == 8 else 8) // shop.reference_size - 1
    put(core, shop, node.at, "J9Class", instanceDescription=1 | 2 << id_slot)
    findings = {finding.path: finding.severity for finding in core.decode("j9.object", heap.first).all_findings()}
    assert findings == {"id": "error", "next": "warning", "data": "warning"}


@pytest.mark.parametrize("arch", ["x86_64", "s390x"])
def test_a_compressed_reference_is_shifted(core, shop, heap):
    put(core, shop, shop.vm, "J9JavaVM", compressedPointersShift=3)
    core.memory.set(heap.first + heap.next_at, 32, heap.second >> 3)
    assert core.decode("j9.object", heap.first)["next"].link.at == heap.second


def test_whatis_names_the_field(core, heap):
    places = core.whatis(heap.second + heap.next_at + 1)
    assert [(place.at, place.text) for place in places[-2:]] == [
        (heap.second, "object of shop/Node"),
        (heap.second + heap.next_at, "field next = 0x0 (null)"),
    ]


def test_random_damage_gives_no_traceback(core, shop, heap):
    classes = [range(shop.ram[name].at, shop.ram[name].at + 128) for name in ("shop/Node", "[Lshop/Node;")]
    damaged = 0
    for _ in spoil_at_random(core, [range(HEAP, heap.array + 32), *classes], 60, seed=1):
        for at in (heap.first, heap.array):
            with suppress(InputError):
                tree = core.decode("j9.object", at)
                damaged += bool(tree.all_findings())
                tree.values()
            core.whatis(at + 9)
    assert (damaged > 0, core.problems) == (True, [])


def test_another_address_is_refused(core, shop):
    with pytest.raises(InputError, match="there is no object at"):
        core.decode("j9.object", shop.blocks[0].data)


@pytest.mark.parametrize("name", OPENJ9)
def test_the_real_heap_is_sound_and_each_class_object_leads_back_to_its_class(specimen, name):
    core = formatkit.open(specimen(name).core)
    for row in core.list("j9.ramclass").where("name=shop/*", "state=loaded")[:12]:
        tree = core.follow(core.decode("j9.ramclass", row["at"])["classObject"].link)
        assert (tree.text, tree["vmRef"].value, tree.all_findings()) == ("java/lang/Class", row["at"], [])
        assert core.whatis(tree["vmRef"].at)[-1].text.startswith("field vmRef")
