"""One spoilt structure gives one error, and nothing gives a traceback."""

import pytest

from formatkit.testing import exercise, spoil_at_random
from tests.support.hotspot_app import App
from tests.support.hotspot_vm import SEGMENT

WILD = 0x7777_7770


def field(table, struct, name, layout, value):
    return lambda app: (app.at(getattr(app, table)["draw"], struct, name), layout, value)


def stream(index, layout, *words):
    return lambda app: (app.streams["draw"] + 2 * index, layout, *words)


def record(cell, layout, value):
    return lambda app: (app.at(app.profiles["draw"], "MethodData", "_data[0]") + 8 * cell, layout, value)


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
