"""A jar's frames are read in bulk. Its rows and findings must be those that its classes give one by one."""

import random
import zipfile

import pytest

import formatkit
from formatkit.plugins.classfile import ClassFileStackMaps, bulk, packing
from formatkit.plugins.stackmap.frames import Frames
from tests.support.assembler import Class, u2
from tests.support.classes import FRAMES
from tests.support.javap import jdk_home

SOUND = {
    "no methods": Class(),
    "no frames": Class().method("run()V", "return", frames={}),
    "a table with no bytes": Class().method("run()V", "return", frames=b""),
    "too old for frames": Class(version=49).method("run()V", "return", frames=b"\xff"),
    "names past ASCII": Class("p/Größe").method("größer()V", "return", frames={0: ("p/Öl", "uninitialized:7")}),
    "255 locals": Class().method("run()V", "return", frames={0: ("int a/B a/C " * 85, "")}),
    "extended frames": Class().method("run()V", "return", frames=bytes.fromhex("0003 f7 0100 05 fb ffff f8 0001")),
    "two tables": Class().method("run()V", "return", {0: ("", "")}, attributes=[("StackMapTable", u2(1) + b"\5")]),
    "names nearly known": Class().method("run()V", "return", attributes=[("StackMapTablf", u2(1) + b"\5")]),
}
UNUSUAL = {
    "an empty file": b"",
    "cut short": FRAMES[:-1],
    "a pool of no slots": FRAMES[:8] + u2(0) + FRAMES[10:],
    "an unknown version": Class(version=99).method("run()V", "return", frames={0: ("", "")}),
    "no such minor version": FRAMES[:4] + u2(5) + FRAMES[6:],
    "256 locals": Class().method("run()V", "return", frames={0: ("int " * 256, "")}),
    "65 attributes": Class().method("run()V", "return", frames={0: ("", "")}, attributes=[("Other", b"")] * 64),
    "half a count": Class().method("run()V", "return", frames=b"\0"),
    "a frame too few": Class().method("run()V", "return", frames=u2(2) + b"\0"),
    "a frame too many": Class().method("run()V", "return", frames=u2(1) + b"\0\0"),
    "a type of OpenJ9": Class().method("run()V", "return", frames=bytes.fromhex("0001 40 090000")),
    "a text for a class": Class().method("run()V", "return", frames=bytes.fromhex("0001 40 070001")),
}


@pytest.fixture(params=[0, 1, 2], ids="{} pools left to Python".format)
def any_walk(request, monkeypatch):
    monkeypatch.setattr(bulk, "_FEWEST_IN_STEP", request.param)


@pytest.fixture
def read_in_bulk(tmp_path, registry):
    """Holds the two ways equal on a jar of these classes, and says whether every table was read in bulk."""

    def listed(path, **settings):
        with formatkit.open(path, registry=registry, **settings) as input:
            table = input.list("stackmap")
            return list(table), table.findings

    def compare(classes, **settings):
        with zipfile.ZipFile(path := tmp_path / "a.jar", "w") as jar:
            for number, data in enumerate(classes):
                jar.writestr(f"C{number}.class", bytes(data))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ClassFileStackMaps, "packed_stack_maps", ClassFileStackMaps.stack_maps)
            expected = listed(path, **settings)
        read_singly, read = [], Frames.read
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Frames, "read", lambda frames, table: read_singly.append(table) or read(frames, table))
            assert listed(path, **settings) == expected
        return not read_singly

    return compare


@pytest.fixture(scope="module")
def jdk_classes():
    with zipfile.ZipFile(jdk_home() / "jmods/java.base.jmod") as jmod:
        return [jmod.read(name) for name in [name for name in jmod.namelist() if name.endswith(".class")][::40]]


def test_the_jdks_classes_are_read_in_bulk(read_in_bulk, jdk_classes):
    assert read_in_bulk(jdk_classes, base=0x7000)


@pytest.mark.parametrize("shape", SOUND)
def test_sound_classes_are_read_in_bulk(read_in_bulk, any_walk, shape):
    assert read_in_bulk([SOUND[shape], FRAMES, SOUND[shape]])


@pytest.mark.parametrize("shape", UNUSUAL)
def test_unusual_classes_are_read_one_by_one(read_in_bulk, any_walk, shape):
    assert not read_in_bulk([UNUSUAL[shape], FRAMES])
    assert not read_in_bulk([FRAMES, UNUSUAL[shape]])


def test_a_member_that_is_not_read_keeps_its_finding(read_in_bulk):
    assert not read_in_bulk([FRAMES, FRAMES + b"\0"], limits=formatkit.Limits(string=len(FRAMES)))


def test_a_huge_class_is_not_copied(read_in_bulk):
    assert not read_in_bulk([FRAMES + bytes(bulk._MOST_BYTES)])


def test_rows_keep_their_order_when_only_some_packs_are_sound(read_in_bulk, monkeypatch):
    monkeypatch.setattr(packing, "_CLASSES_A_PACK", 2)
    assert not read_in_bulk([FRAMES, FRAMES, *UNUSUAL.values(), *SOUND.values(), FRAMES[:40], FRAMES])


def test_random_damage_gives_the_same_rows_and_findings(read_in_bulk, any_walk):
    chance = random.Random(bulk._FEWEST_IN_STEP)
    outcomes = []
    for _ in range(100):
        data = bytearray(FRAMES)
        at = chance.randrange(len(data))
        data[at] = chance.choice([0, 0xFF, data[at] ^ 1, chance.randrange(21), chance.randrange(256)])
        outcomes.append(read_in_bulk(chance.sample([data, FRAMES], 2)))
    assert 10 < sum(outcomes) < 90
