"""One spoilt structure gives one error, and nothing gives a traceback."""

import pytest

from formatkit import UnavailableError
from formatkit.testing import exercise, spoil_at_random
from tests.support.hotspot_app import App
from tests.support.hotspot_vm import SEGMENT, declarations

WILD = 0x7777_7770


def field(table, struct, name, layout, value):
    return lambda app: (app.at(getattr(app, table)["draw"], struct, name), layout, value)


def stream(index, layout, *words):
    return lambda app: (app.streams["draw"] + 2 * index, layout, *words)


def record(cell, layout, value):
    return lambda app: (app.at(app.profiles["draw"], "MethodData", "_data[0]") + 8 * cell, layout, value)


def no_relocations(app):
    name, layout, value = ("_end", "P", app.streams["draw"]) if app.jdk < 23 else ("_relocation_size", "i", 0)
    return field("nmethods", "nmethod", name, layout, value)(app)


# Each gives the address of the wrong bytes, their layout and their value.
SPOILINGS = {
    "nmethod size": (field("nmethods", "nmethod", "_size", "i", 1 << 30), "its size is"),
    "nmethod name": (field("nmethods", "nmethod", "_name", "P", WILD), "_name does not lead"),
    "nmethod header size": (field("nmethods", "nmethod", "_header_size", "H", 7), "its header size"),
    "nmethod stubs": (field("nmethods", "nmethod", "_stub_offset", "i", -8), "_stub_offset leads to"),
    "nmethod method": (field("nmethods", "nmethod", "_method", "P", WILD), "the method of nmethod 2"),
    "no method": (field("nmethods", "nmethod", "_method", "P", 0), "null, though the code is in use"),
    "block length": (lambda app: (app.nmethods["draw"] - app.sizes["HeapBlock"], "I", 0), "segment map"),
    "endless prefix": (stream(0, "H", 0x7FFF), "the stream ends before the record"),
    "unknown type": (stream(0, "H", 25 << 11), "no relocation of type_25"),
    "long offset": (stream(0, "H", 10 << 11 | 0xFF), "past the end of the code"),
    "no relocations": (no_relocations, "leaves it no relocations"),
    "profile size": (field("profiles", "MethodData", "_size", "i", -1), "its size is -1"),
    "profile data size": (field("profiles", "MethodData", "_data_size", "i", 1 << 20), "bytes of records"),
    "profile method": (field("profiles", "MethodData", "_method", "P", WILD), "as its method"),
    "profile tag": (record(0, "B", 99), "the tag 99"),
    "receiver": (record(2, "P", WILD), "a class pointer"),
    "receiver that is no class": (lambda app: (*record(2, "P", 0)(app)[:2], app.methods["run"]), "is no class"),
}


@pytest.mark.parametrize("jdk", [21, 25])
@pytest.mark.parametrize("name", SPOILINGS)
def test_one_spoilt_method_gives_one_finding_and_the_others_list(opened, name, jdk):
    app, (spoiling, message) = App(jdk=jdk), SPOILINGS[name]
    sound = opened(app)
    expected = {
        format.name: list(sound.list(format).where("method=run"))
        for format in sound.formats()
        if "method" in format.identity
    }
    address, *stored = spoiling(app)
    app.store(address, *stored)
    input = opened(app)
    (finding,) = input.check()
    assert (finding.severity, finding.damage_at) == ("error", address)
    assert message in finding.message
    assert {format: list(input.list(format).where("method=run")) for format in expected} == expected


@pytest.mark.parametrize(
    "spoil",
    [
        lambda app: app.set(app.methods["draw"], "Method", _constMethod=WILD),
        lambda app: app.set(app.methods["draw"], "Method", _method_data=WILD),
        lambda app: app.set(app.consts["draw"], "ConstMethod", _constants=WILD),
        lambda app: app.set(app.consts["run"], "ConstMethod", _stackmap_data=WILD),
        lambda app: app.set(app.classes["App"], "Klass", _name=WILD),
        lambda app: app.set(app.classes["Circle"], "Klass", _name=WILD),
        lambda app: app.set(app.classes["Circle"], "Klass", _super_check_offset=1),
        lambda app: app.set(app.classes["Circle"], "Klass", _next_link=app.classes["App"]),
        lambda app: app.set(app.loader, "ClassLoaderData", _next=app.loader),
        lambda app: app.store(app.method_array, "I", 0xFFFF_FFFF),
        lambda app: app.store(app.method_array + 8, "P", WILD),
        lambda app: app.store(app.segment_map + (app.nmethods["draw"] - app.code.base) // SEGMENT, "B", 9),
        lambda app: app.store(app.segment_map + (app.nmethods["draw"] - app.code.base) // SEGMENT + 2, "B", 0),
    ],
)
def test_damage_to_what_many_share_is_one_error(opened, spoil):
    app = App()
    spoil(app)
    input = opened(app)
    assert [finding.severity for finding in input.check()].count("error") == 1
    assert len(input.list("hotspot.nmethod")) == 3


@pytest.mark.parametrize(
    ("place", "layout", "message"),
    [
        (lambda app: app.at(app.classes["App"], "Klass", "_next_link"), "P", "has 3 further classes"),
        (lambda app: app.at(app.classes["App"], "InstanceKlass", "_methods"), "P", "has numbered 3 methods"),
        (lambda app: app.method_array, "i", "has numbered 3 methods"),
        (lambda app: app.at(0, "ClassLoaderDataGraph", "_head"), "P", "holds no class"),
        (lambda app: app.at(app.loader, "ClassLoaderData", "_klasses"), "P", "holds no class"),
    ],
)
def test_a_list_that_ends_early_is_an_error(opened, place, layout, message):
    app = App()
    app.store(place(app), layout, 0)
    (finding,) = opened(app).check("hotspot.klass")
    assert (finding.severity, finding.damage_at, message in finding.message) == ("error", place(app), True)


def test_classes_that_a_list_has_lost_are_reached_through_their_relatives(opened):
    app = App()
    app.set(app.classes["App"], "Klass", _next_link=0)
    assert sorted(opened(app).list("hotspot.klass")["name"]) == sorted(app.classes)


def test_a_class_whose_loader_is_being_unloaded_is_no_damage(opened):
    app = App()
    app.set(app.classes["[I"], "Klass", _next_link=app.classes["Circle"])
    app.set(app.classes["Square"], "Klass", _class_loader_data=app.new("ClassLoaderData"))
    assert opened(app).check("hotspot.klass") == []


@pytest.mark.parametrize("length", [0, 0xFFFF])
@pytest.mark.parametrize("name", [b"Square", b"draw"])
def test_a_symbol_of_a_wrong_length_is_an_error(opened, name, length):
    app = App()
    app.heap.allocate(1 << 16)
    at = app.heap.base + app.heap.data.index(name) - 2
    app.store(at, "H", length)
    assert [finding.damage_at for finding in opened(app).check("hotspot.klass")] == [at]


FIELDS = [
    f"{struct if '::' in struct else struct.partition(':')[0]}.{field.partition(':')[0].lstrip('@')}"
    for struct, fields in declarations(17).items()
    for field in fields.split()
    if field[0] != "-" and struct != "Abstract_VM_Version"
]


@pytest.mark.parametrize("field", FIELDS)
def test_what_a_vm_does_not_describe_is_unavailable_and_no_damage(opened, field):
    input = opened(App(without=[field]))
    offered = input.info().formats
    assert input.check() == []
    for name, reason in input.unavailable().items():
        assert (name in offered, "type database has no" in reason) == (False, True)
        with pytest.raises(UnavailableError, match=f"{name} is unavailable"):
            list(input.list(name))


def test_missing_pages_are_one_warning(opened):
    app = App(copies=5)
    input = opened(app)
    for profile in app.profiles.values():
        input.memory.mark_unreadable(profile, 8)
    (finding,) = input.check()
    assert finding.severity == "warning"
    assert finding.message.endswith("the same goes for 6 others")


@pytest.mark.parametrize(("arch", "jdk"), [("x86", 8), ("s390x", 17), ("aarch64", 25)])
def test_random_damage_gives_no_traceback(opened, arch, jdk):
    app = App(arch, jdk)
    input = opened(app)
    formats, code = input.formats(), range(app.code.base, app.tables["hash"])
    profile, library = range(app.profiles["run"], app.heap.end), range(app.library.base, app.library.end)
    found = 0
    for address in spoil_at_random(input, [range(app.heap.base, app.heap.end), profile, code, library], 40, seed=jdk):
        found += any([exercise(input, format) for format in formats])  # noqa: C419 - every format must run
        input.whatis(address)
        input.info()
    assert found
    assert input.problems == []
