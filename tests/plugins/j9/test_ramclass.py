import pytest

from tests.support.openj9_shop import LAYOUTS, OBJECT, errors, only_finding, open_variant, put, spoil

LAYOUT_KEYS = "size lock_offset backfill_offset finalize_link_offset self_referencing reference_offsets leaf_offsets"


def flip_bit(core, word, bit):
    """Flip a bit of the words from `word` on, counted from the low bit of each. Returns the byte's address."""
    size = core.memory.word_size
    index, byte = divmod(bit // 8, size)
    address = word + index * size + (byte if core.memory.endian == "little" else size - 1 - byte)
    spoil(core, address, 1 << bit % 8)
    return address


def test_classes_are_listed_with_their_stored_layouts(core, shop):
    rows = {row["name"]: row for row in core.list("j9.ramclass")}
    assert {name: row["at"] for name, row in rows.items()} == {name: ram.at for name, ram in shop.ram.items()}
    for name, layouts in LAYOUTS.items():
        *numbers, pair, references, leaves = layouts[shop.reference_size]
        assert [rows[name][key] for key in LAYOUT_KEYS.split()] == [*numbers, list(pair), references, leaves]
    others = [(rows[name]["kind"], rows[name]["size"]) for name in ("shop/Priced", "int", "[[I")]
    assert others == [("interface", None), ("primitive", None), ("array", None)]
    assert (rows["shop/Order"]["superclass"], rows[OBJECT]["superclass"]) == (shop.ram["shop/Node"].at, None)
    assert rows["java/lang/String"]["lockword_reason"] == "the exceptions table lists it as noLockword"


def test_fields_include_inherited_and_hidden_ones(core, shop):
    offsets = {
        4: {"lockword": 4, "id": 8, "next": 16, "data": 20, "total": 24, "finalizeLink": 28},
        8: {"lockword": 8, "id": 16, "next": 24, "data": 32, "finalizeLink": 40, "total": 48},
    }
    fields = core.list("j9.field").where("class=shop/Order")
    assert {row["name"]: row["offset"] for row in fields} == offsets[shop.reference_size]
    hidden = core.list("j9.field").where("hidden=true", "name!=lockword")
    assert [(row["name"], row["declared_in"]) for row in hidden] == [
        ("gcLink", "java/lang/ref/Reference"),
        ("finalizeLink", "shop/Order"),
    ]
    assert core.decode("j9.field", fields[0]["at"]).focus == "fields"


@pytest.mark.parametrize("arch", ["ppc64"])
def test_each_slot_is_its_bit_and_says_what_it_holds(core, shop):
    order = shop.ram["shop/Order"].at
    slots = core.decode("j9.ramclass", order).slots
    assert [(slot.value, slot.text) for slot in slots] == [
        (0, "offset 8, lockword"),
        (0, "offset 16, data: id J"),
        (1, "offset 24, reference, self-referencing: next Lshop/Node;"),
        (1, "offset 32, reference, leaf: data [B"),
        (0, "offset 40, finalize link"),
        (0, "offset 48, data, backfill gap: total I"),
    ]
    assert (slots[2].at, slots[2].mask) == (shop.image.field(order, "J9Class", "instanceDescription") + 7, b"\x08")
    assert [slots.grid.states[cell] for cell in slots.grid.cells[:4]] == [
        "lockword",
        "data",
        "self-referencing",
        "leaf",
    ]


def test_a_wrong_bit_in_a_tagged_description(core, shop):
    order = shop.ram["shop/Order"]
    slot = order.layout[5][0] // shop.reference_size - 1
    byte = flip_bit(core, shop.image.field(order.at, "J9Class", "instanceDescription"), slot + 1)
    finding = only_finding(core)
    assert (finding.severity, finding.format, finding.at, finding.damage_at) == ("error", "j9.ramclass", order.at, byte)
    assert f"offset {order.layout[5][0]} (next Lshop/Node;) is not marked as a reference" in finding.message
    assert [found.path for found in core.decode("j9.ramclass", order.at).all_findings()] == ["instanceDescription"]


def test_a_wrong_bit_in_an_indirect_description(core, shop):
    wide = shop.ram["shop/Order$Wide"]
    byte = flip_bit(core, wide.description, 66)
    finding = only_finding(core)
    assert (finding.at, finding.damage_at, "(r65 " in finding.message) == (wide.at, byte, True)
    slot = core.decode("j9.ramclass", wide.at).slots[66]
    assert (slot.value, slot.at, slot.mask) == (0, byte, b"\x04")


def test_a_wrong_leaf_bit(core, shop):
    node = shop.ram["shop/Node"]
    flip_bit(
        core, shop.image.field(node.at, "J9Class", "instanceLeafDescription"), node.layout[5][0] // shop.reference_size
    )
    finding = only_finding(core)
    assert (finding.at, "is marked as a leaf" in finding.message) == (node.at, True)


@pytest.mark.parametrize(
    ("field", "bit"),
    [
        *((name, 4) for name in ("totalInstanceSize", "lockOffset", "backfillOffset", "finalizeLinkOffset")),
        *((name, 2) for name in ("selfReferencingField1", "selfReferencingField2", "eyecatcher")),
        ("totalInstanceSize", 31),
        ("instanceDescription", 0),
    ],
)
def test_a_wrong_word_is_the_one_finding_and_spares_the_subclasses(core, shop, field, bit):
    node = shop.ram["shop/Node"].at
    flip_bit(core, at := shop.image.field(node, "J9Class", field), bit)
    finding = only_finding(core)
    assert (finding.severity, finding.at, finding.damage_at, field in finding.message) == ("error", node, at, True)
    assert len(core.list("j9.ramclass")) == len(shop.ram)
    assert core.decode("j9.ramclass", node).all_findings()


def test_a_difference_that_a_subclass_inherits_is_a_warning(core, shop):
    modifiers = shop.rom["shop/Node"].fields["data"] + 8
    core.memory.write(shop.rom["shop/Node"].fields["data"] + 4, shop.image.pack("i", shop.utf8("[[B") - modifiers + 4))
    found = [(finding.severity, finding.at) for finding in core.check()]
    assert found == [("error", shop.ram["shop/Node"].at), ("warning", shop.ram["shop/Order"].at)]


def test_the_lockword_mode_and_the_rom_classes_decide(core, shop):
    put(core, shop, shop.vm, "J9JavaVM", lockwordMode=3)
    locked = core.list("j9.field").where("name=lockword")
    assert {row["class"]: row["declared_in"] for row in locked} == {
        OBJECT: OBJECT,
        "java/lang/ref/Reference": OBJECT,
        "shop/Order": "shop/Order",
        "shop/Order$Wide": OBJECT,
    }


def test_self_references_are_left_out_without_the_deep_scan(core, shop):
    put(core, shop, shop.vm, "J9JavaVM", extendedRuntimeFlags2=2 * (shop.reference_size == 4))
    for name in ("shop/Node", "shop/Order"):
        put(core, shop, shop.ram[name].at, "J9Class", selfReferencingField1=0)
    assert core.check() == []


def test_pointers_to_no_class(core, shop):
    order = shop.ram["shop/Order"].at
    for field, value in (("romClass", shop.rom["shop/Order"].at + 16), ("romClass", 8), ("classDepthAndFlags", 3)):
        put(core, shop, order, "J9Class", **{field: value})
        assert [(finding.format, finding.at) for finding in errors(core)] == [("j9.ramclass", order)]
        core.memory.revert()


def test_cycles_end(core, shop):
    fields = list(core.list("j9.field"))
    put(core, shop, shop.ram[OBJECT].at, "J9Class", nextClassInSegment=shop.ram["shop/Node"].at)
    assert "has a cycle" in only_finding(core).message
    assert len(core.list("j9.ramclass")) == len(shop.ram)
    core.memory.revert()
    put(core, shop, shop.hidden, "J9HiddenInstanceField", next=shop.hidden)
    assert "hidden fields: the list has a cycle" in only_finding(core).message
    assert list(core.list("j9.field")) == fields
    core.memory.revert()
    core.memory.write(
        core.decode("j9.ramclass", shop.ram["shop/Node"].at).superclass.at,
        shop.image.pack("P", shop.ram["shop/Order"].at),
    )
    assert "superclasses has a cycle" in core.list("j9.field").findings[0].message
    assert errors(core)


def test_whatis_goes_down_to_the_field(core, shop):
    places = core.whatis(shop.image.field(shop.ram["java/lang/String"].at, "J9Class", "lockOffset"))
    assert [place.text for place in places[-2:]] == [
        "RAM class java/lang/String",
        "field lockOffset = -1 (no lockword: the exceptions table lists it as noLockword)",
    ]


@pytest.mark.parametrize("field", ["romClass", "superclasses", "instanceDescription", "nextClassInSegment"])
@pytest.mark.parametrize("name", ["shop/Node", "shop/Order$Wide"])
def test_a_wild_pointer_is_itself_the_damage(core, shop, name, field):
    put(core, shop, shop.ram[name].at, "J9Class", **{field: 0x4000_0000})
    (finding,) = errors(core)
    assert finding.damage_at == shop.image.field(shop.ram[name].at, "J9Class", field)


def test_a_lost_depth_is_one_error(core, shop):
    node = shop.ram["shop/Node"].at
    put(core, shop, node, "J9Class", classDepthAndFlags=0)
    (finding,) = errors(core)
    assert (finding.at, finding.damage_at) == (node, shop.image.field(node, "J9Class", "classDepthAndFlags"))


def test_classes_that_a_segments_list_has_lost_are_found_through_the_ring_of_subclasses(arch, tmp_path):
    shop, core = open_variant(arch, tmp_path, J9Class="subclassTraversalLink:J9Class*")
    ring = [ram.at for ram in shop.ram.values()]
    for ram, following in zip(ring, [*ring[1:], ring[0]], strict=True):
        put(core, shop, ram, "J9Class", subclassTraversalLink=following)
    assert core.check() == []
    last_listed = shop.ram["shop/Order"].at
    put(core, shop, last_listed, "J9Class", nextClassInSegment=0)
    assert only_finding(core).damage_at == shop.image.field(last_listed, "J9Class", "nextClassInSegment")
    assert len(core.list("j9.ramclass")) == len(shop.ram)


def test_a_wrong_setting_costs_only_the_classes_that_depend_on_it(core, shop):
    put(core, shop, shop.hidden, "J9HiddenInstanceField", shape=0x7777_7770)
    fields = core.list("j9.field")
    assert {"shop/Node", "shop/Order"} <= set(fields["class"])
    assert len(errors(core)) == 1
