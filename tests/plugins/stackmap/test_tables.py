import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit.jvm import opcode_name
from formatkit.testing import check_transcript, cut_at_every_byte, run
from tests.support.classes import DATA, FRAMES

# same, then full with (int, class #12) and (uninitialized 3), then chop 1.
TABLE = bytes.fromhex("0003 05 ff0002 0002 01 07000c 0001 080003 fa0100")


@pytest.fixture
def opened(registry):
    return lambda data, **settings: formatkit.open(data, registry=registry, **settings)


def u2(number):
    return struct.pack(">H", number)


types = st.one_of(
    st.integers(0, 6).map(lambda tag: bytes([tag])),
    st.tuples(st.integers(7, 16), st.integers(0, 254)).map(lambda pair: bytes([pair[0]]) + u2(pair[1])),
)


@st.composite
def frames(draw):
    frame_type = draw(st.integers(0, 127) | st.integers(247, 255))
    data = bytes([frame_type]) + (u2(draw(st.integers(0, 0xFFFF))) if frame_type > 246 else b"")
    if frame_type == 255:
        lists = [draw(st.lists(types, max_size=4)) for _ in range(2)]
        return data + b"".join(u2(len(entries)) + b"".join(entries) for entries in lists)
    count = 1 if 64 <= frame_type <= 247 else max(0, frame_type - 251)
    return data + b"".join(draw(types) for _ in range(count))


tables = st.lists(frames(), max_size=8).map(lambda found: u2(len(found)) + b"".join(found))


@given(data=tables | st.binary(min_size=1, max_size=30).map(lambda rest: b"\0\4" + rest))
def test_tree_and_table_agree(registry, data):
    input = formatkit.open(data, base=0x1000, registry=registry)
    table, tree = input.list("stackmap", dialect="openj9"), input.decode("stackmap", dialect="openj9")

    def names(array):
        return [entry.text for entry in array or ()]

    from_tree = [
        (frame.at, frame.pc.value, frame.frame_type.text, names(frame.get("locals")), names(frame.get("stack")))
        for frame in tree.frames
        if frame.get("pc")
    ]
    assert from_tree == [(row["at"], row["pc"], row["kind"], row["locals"], row["stack"]) for row in table]
    assert bool(tree.all_findings()) or not table.findings


def test_raw_table_has_absolute_pcs_and_unresolved_classes(opened):
    rows = [(row["pc"], row["kind"], row["locals"], row["stack"]) for row in opened(TABLE).list("stackmap")]
    assert rows == [(5, "same", [], []), (8, "full", ["int", "class:#12"], ["uninitialized:3"]), (265, "chop", [], [])]


def test_openj9_arrays_store_their_dimensions_less_one(opened):
    data = bytes.fromhex("0001 fe0000 090000 0e0001 100002")
    assert opened(data).list("stackmap", dialect="openj9")[0]["locals"] == ["class:[I", "class:[[B", "class:[[[Z"]
    (finding,) = opened(data).list("stackmap").findings
    assert (finding.damage_at, "dialect=openj9" in finding.message) == (5, True)


@pytest.mark.parametrize("frame_type", [128, 200, 246])
def test_reserved_frame_ends_the_table(opened, frame_type):
    input = opened(bytes([0, 3, 1, frame_type, 1]))
    table = input.list("stackmap")
    assert table["pc"].tolist() == [1]
    for (finding,) in (table.findings, input.decode("stackmap").all_findings()):
        assert (finding.severity, finding.damage_at, finding.damage_size) == ("error", 3, 1)
        assert f"frame type {frame_type} is reserved" in finding.message


def test_reserved_frame_ends_only_its_own_table(opened):
    input = opened(FRAMES)
    frame = input.list("stackmap").where("method=loop", "pc=30")[0]["at"]
    input.memory.write(frame, b"\x80")
    assert input.list("stackmap").group_by("method").where("method=loop")[0]["count"] == 1
    assert len(input.list("stackmap").where("method=far")) == 3
    assert [finding.damage_at for finding in input.check()] == [frame]
    assert [finding.damage_at for finding in input.decode().all_findings()] == [frame]


def test_locals_accumulate_from_the_descriptor(opened):
    input = opened(FRAMES)
    tree = input.decode("stackmap", input.list("stackmap").where("method=loop")[0]["at"])
    assert [frame.accumulated_locals.value for frame in tree.frames][:4] == [
        "[class:Frames, class:[I, long, float, int]",
        "[class:Frames, class:[I, long, float, int]",
        "[class:Frames, class:[I, long, float]",
        "[class:Frames, class:[I, long, float, top, double]",
    ]


def test_constructor_starts_with_uninitialized_this(opened):
    tree = opened(FRAMES).decode("stackmap")
    assert tree["[0].frames[0].accumulated_locals"].value == "[uninitialized_this, int]"


@pytest.mark.parametrize(
    ("where", "offset", "data", "message"),
    [
        ("pc=152", 0, b"\x3f", "past the method's 154 bytes"),
        ("pc=76", 0, b"\xf9", "chops 2 locals of 1"),
        ("pc=149", 4, b"\xff\xff", "there is no constant #65535"),
        ("pc=76", -2, b"\0\2", "leave 1 byte of the table over"),
    ],
)
def test_one_fault_gives_one_finding(opened, where, offset, data, message):
    input = opened(FRAMES)
    at = input.list("stackmap").where("method=far", where)[0]["at"]
    input.memory.write(at + offset, data)
    for (finding,) in (input.check(), input.decode("stackmap").all_findings()):
        assert message in finding.message


@pytest.mark.parametrize("data", [TABLE, FRAMES])
def test_every_rows_address_decodes_to_that_frame(opened, data):
    input = opened(data, base=0x400)
    for row in input.list("stackmap"):
        tree = input.decode("stackmap", row["at"])
        assert (tree[tree.focus].at, tree[tree.focus].pc.value) == (row["at"], row["pc"])


def test_table_in_the_middle_of_raw_bytes(opened):
    tree = opened(bytes(7) + TABLE + b"rest").decode("stackmap", 7)
    assert ([frame.pc.value for frame in tree.frames], tree.all_findings()) == ([5, 8, 265], [])


def test_whatis_goes_down_to_the_field(opened):
    input = opened(FRAMES)
    at = input.list("stackmap").where("pc=149")[0]["at"]
    *_, table, frame, field = input.whatis(at + 5)
    assert table.text == "stack map of Frames.far(I)I, 3 frames"
    assert (frame.at, frame.size, frame.text) == (at, 6, "same_locals_1_stack_item_extended frame at pc 149")
    assert (field.at, field.size, "frames[1].stack[0].cpool_index" in field.text) == (at + 4, 2, True)


def test_every_cut_is_reported():
    assert all(cut_at_every_byte(TABLE, "stackmap").values())


def test_absurd_count_gives_the_frames_that_are_there(tmp_path):
    (path := tmp_path / "table").write_bytes(b"\xff\xff\1\2")
    result = run("decode", path, "stackmap", "--values")
    assert (result.status, [frame.get("pc") for frame in result.document["frames"]][:2]) == (1, [1, 4])
    assert result.err.count("\n") == 1


def test_opcode_numbers_are_those_of_the_specification():
    known = {
        0x15: "iload",
        0x57: "pop",
        0x84: "iinc",
        0x90: "d2f",
        0xA7: "goto",
        0xBB: "new",
        0xC9: "jsr_w",
        0xD0: None,
    }
    assert {opcode: opcode_name(opcode) for opcode in known} == known


def test_transcript():
    check_transcript(DATA / "stackmap.transcript")
