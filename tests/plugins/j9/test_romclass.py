import pytest

from tests.support.openj9_shop import OBJECT, errors, only_finding, put, spoil


def test_classes_are_listed_from_segments_and_from_ram_classes(core, shop):
    rows = {row["name"]: row for row in core.list("j9.romclass")}
    assert {name: row["at"] for name, row in rows.items()} == {name: rom.at for name, rom in shop.rom.items()}
    order = shop.rom["shop/Order"]
    assert rows["shop/Order"] == {
        "at": order.at,
        "address": order.at,
        "name": "shop/Order",
        "rom_size": order.end - order.at,
        "field_count": 3,
        "method_count": 3,
        "superclass": "shop/Node",
        "outer_class": None,
        "interfaces": ["shop/Priced"],
        "ram_cp_count": 10,
        "rom_cp_count": 12,
        "cp_types": [0, 1, 2, 3, 4, 7, 10, 14, 17, 1, 5, 6],
    }
    assert rows["shop/Order$Wide"]["outer_class"] == "shop/Order"


def test_the_constant_pool(core, shop):
    pool = core.decode("j9.romclass", shop.rom["shop/Order"].at).constant_pool
    assert [entry.text for entry in pool] == [
        "unused",
        "class shop/Order",
        "string Größe\0",
        "int -7",
        "float 1.5",
        "field shop/Order.total:I",
        "static_method shop/Order.of:()Lshop/Order;",
        "method_handle invokeStatic #6",
        "constant_dynamic zero:I",
        "class java/io/IOException",
        "long -1099511627776",
        "double 2.25",
    ]
    assert [core.memory.u8(entry.type.at) for entry in pool] == [entry.type.value for entry in pool]


def test_fields_and_methods_with_all_their_parts(core, shop):
    order = shop.rom["shop/Order"]
    tree = core.decode("j9.romclass", order.at)
    assert [field.at for field in tree.fields] == list(order.fields.values())
    assert [method.at for method in tree.methods] == [method.at for method in order.methods.values()]
    limit, rate = tree.fields[1].values(), tree.fields[2].values()
    assert (limit["constant_value"], limit["generic_signature"], rate["constant_value"]) == (1 << 33, "TT;", 0.5)
    assert (limit["annotations"]["data"], limit["type_annotations"]["data"]) == (b"abcde", b"fg")
    pay = tree.methods[0].values()
    sized = "annotations", "parameter_annotations", "default_annotation", "type_annotations", "code_type_annotations"
    assert [pay[name]["data"] for name in (*sized, "debug_info")] == [
        b"1",
        b"22",
        b"333",
        b"4444",
        b"55555",
        b"linesxyz",
    ]
    assert (pay["generic_signature"], pay["exception_info"]["throws"]) == ("<T>(I)V", ["java/lang/Error"])
    assert [catch.text for catch in tree.methods[0].exception_info.catches] == ["java/io/IOException", "any"]
    assert [parameter["name"] for parameter in pay["parameters"]["list"]] == ["amount", None]
    assert (tree.methods[1].debug_info.text, tree.all_findings()) == ("out of line", [])


def test_stack_maps_have_the_types_of_primitive_arrays(core, shop):
    assert [(row["method"], row["pc"], row["locals"], row["stack"]) for row in core.list("stackmap")] == [
        ("pay", 2, ["class:shop/Order", "class:[[I"], []),
        ("pay", 6, [], ["class:[B"]),
        ("of", 1, [], []),
    ]
    link = core.decode("j9.romclass", shop.rom["shop/Order"].at).methods[0].stack_map.table.link
    assert "aload0getfield" in str(core.follow(link).values(lambda node: (node.value, node.text)))


def test_whatis_gives_class_method_and_frame(core, shop):
    pay = shop.rom["shop/Order"].methods["pay"]
    texts = [place.text for place in core.whatis(pay.table + 3)]
    assert texts[1:3] == ["ROM class shop/Order", "method shop/Order.pay(I)V"]
    assert "append frame at pc 2" in texts
    assert "method shop/Order.pay(I)V, pc 4" in [place.text for place in core.whatis(pay.code + 4)]


@pytest.mark.parametrize("pointer", ["interfaces", "innerClasses", "romFields", "romMethods", "cpShapeDescription"])
def test_a_part_outside_the_segment(core, shop, pointer):
    order = shop.rom["shop/Order"].at
    at = shop.image.field(order, "J9ROMClass", pointer)
    spoil(core, at + (2 if core.memory.endian == "little" else 1))
    (finding,) = errors(core)
    assert (finding.format, finding.at, finding.damage_at) == ("j9.romclass", order, at)
    assert "outside the class's segment" in finding.message
    assert core.decode("j9.romclass", order).all_findings()[0].path == f"header.{pointer}"


@pytest.mark.parametrize("byte", [0x00, 0x80, 0xC3, 0xF0])
@pytest.mark.parametrize("arch", ["s390x"])
def test_a_name_that_is_no_utf8_is_reported_once(core, shop, byte):
    at = shop.utf8("shop/Node") + 2 + 3
    core.memory.write(at, bytes([byte]))
    (finding,) = errors(core)
    assert (finding.at, finding.damage_at, finding.message[:10]) == (shop.rom["shop/Node"].at, at, "className:")


@pytest.mark.parametrize("name", ["superclassName", "outerClassName"])
def test_the_other_names_are_checked(core, shop, name):
    unused, room = shop.rom["shop/Unused"].at, shop.blocks[2].data
    put(core, shop, unused, "J9ROMClass", **{name: room})
    core.memory.write(room, shop.image.pack("H", 5) + b"a\xe0\x80\x80b")
    assert core.check() == [], "an overlong form passes"
    core.memory.write(room + 6, b"\xe0")
    finding = only_finding(core)
    assert (finding.at, finding.damage_at, finding.message.startswith(name)) == (unused, room + 6, True)


def test_a_class_without_a_name(core, shop):
    put(core, shop, shop.rom["shop/Unused"].at, "J9ROMClass", className=0)
    assert only_finding(core).message == "className: it is null"


def test_more_ram_entries_than_rom_entries(core, shop):
    order = shop.rom["shop/Order"].at
    put(core, shop, order, "J9ROMClass", ramConstantPoolCount=12)
    assert core.check() == []
    put(core, shop, order, "J9ROMClass", ramConstantPoolCount=13)
    finding = only_finding(core)
    assert (finding.at, finding.damage_at) == (order, shop.image.field(order, "J9ROMClass", "ramConstantPoolCount"))


@pytest.mark.parametrize("count", ["romMethodCount", "romFieldCount", "interfaceCount", "romConstantPoolCount"])
def test_an_absurd_count_spoils_only_its_class(core, shop, count):
    order = shop.rom["shop/Order"].at
    put(core, shop, order, "J9ROMClass", **{count: 0xFFFFFFFF})
    assert {finding.at for finding in errors(core) if finding.format == "j9.romclass"} == {order}
    assert len(core.list("j9.romclass")) == len(shop.rom)
    assert core.decode("j9.romclass", order).all_findings()


@pytest.mark.parametrize("change", [-8, 8, 1 << 30])
def test_the_walk_goes_on_after_a_wrong_size(core, shop, change):
    node = shop.rom["shop/Node"]
    put(core, shop, node.at, "J9ROMClass", romSize=node.end - node.at + change)
    assert [(finding.at, finding.message[:7]) for finding in errors(core)] == [(node.at, "romSize")]
    assert core.list("j9.romclass")["at"].tolist() == [rom.at for rom in shop.rom.values()]


def test_a_wrong_size_of_a_part_keeps_the_methods_before_it(core, shop):
    order = shop.rom["shop/Order"]
    size_at = order.methods["of"].table - 4
    core.memory.write(size_at, b"\x7f" * 4)
    assert [(finding.at, finding.damage_at) for finding in errors(core)] == [(order.at, size_at)]
    assert set(core.list("stackmap")["method"]) == {"pay"}
    assert [method.text for method in core.decode("j9.romclass", order.at).methods] == ["pay(I)V"]


def test_a_cycle_of_segments(core, shop):
    put(core, shop, shop.rom_segment, "J9MemorySegment", nextSegment=shop.ram_segment)
    assert ["has a cycle" in finding.message for finding in errors(core)] == [True]
    assert core.list("j9.romclass")[0]["name"] == OBJECT


@pytest.mark.parametrize("field", ["className", "superclassName", "outerClassName"])
def test_a_wild_name_pointer_is_itself_the_damage(core, shop, field):
    rom = shop.rom["shop/Order$Wide"].at
    put(core, shop, rom, "J9ROMClass", **{field: 0x4000_0000})
    (finding,) = errors(core)
    assert (finding.at, finding.damage_at, finding.damage_size) == (rom, shop.image.field(rom, "J9ROMClass", field), 4)
