import pytest

from tests.support.hotspot_app import App

TRAP = "class_check or speculate_class_check recompiled"
RUN = [
    (1, "BitData", None, None, None, None),
    (2, "CounterData", 20, None, None, None),
    (3, "JumpData", None, 30, None, None),
    (4, "ReceiverTypeData", -3, None, None, None),
    (5, "VirtualCallData", 0, None, None, TRAP),
    (6, "RetData", 60, None, None, None),
    (7, "BranchData", None, 70, 71, None),
    (8, "MultiBranchData", None, None, None, None),
    (10, "CallTypeData", 100, None, None, None),
    (11, "VirtualCallTypeData", 0, None, None, None),
    (5, "SpeculativeTrapData", None, None, None, TRAP),
    (0, "ArgInfoData", None, None, None, None),
    (None, "ParametersTypeData", None, None, None, None),
]
RECEIVERS = [
    (4, "cast", "Square", 40),
    (5, "call", "Circle", 50),
    (5, "call", "Square", 51),
    (11, "call", "Circle", 110),
]


def cells(table, *columns):
    return [tuple(row.values()) for row in table.select(*columns)]


def test_all_thirteen_kinds_of_record(any_app, opened):
    table = opened(any_app).list("hotspot.profile").where("method=run")
    handlers = [(12, "BitData", None, None, None, None)] * (any_app.jdk >= 22)
    assert cells(table, "bci", "kind", "count", "taken", "not_taken", "trap") == RUN + handlers
    assert table[7]["cases"] == [80, 81, 82]
    assert table[10]["trap_method"] == "App.draw(LShape;)V"
    assert (table[0]["offset"], table[0]["mdo"], table.findings) == (0, any_app.profiles["run"], [])


def test_a_record_has_its_receivers_and_types(any_app, opened):
    table = opened(any_app).list("hotspot.profile").where("method=run")
    assert [row for row in cells(table, "bci", "receivers", "counts", "types") if any(row[1:])] == [
        (4, ["Square"], [40], None),
        (5, ["Circle", "Square"], [50, 51], None),
        (10, None, None, ["Circle", "unknown (null seen)", "returns none (null seen)"]),
        (11, ["Circle"], [110], ["returns [I (null seen)"]),
        (None, None, None, ["none"]),
    ]


def test_each_row_decodes_to_its_record(any_app, opened):
    input = opened(any_app)
    for row in input.list("hotspot.profile"):
        tree = input.decode("hotspot.profile", row["at"])
        record = tree[tree.focus]
        values, keys = record.values(), ("count", "taken", "not_taken", "flags")
        assert (record.at, values["tag"], record["traps"].text) == (row["at"], row["kind"], row["trap"])
        assert [values.get(key) for key in keys] == [row[key] for key in keys]
    for row in input.list("hotspot.receiver"):
        tree = input.decode("hotspot.receiver", row["at"])
        assert (tree[tree.focus]["klass"].text, tree[tree.focus]["count"].value) == (row["klass"], row["count"])


@pytest.mark.parametrize(
    "options",
    [
        {"jdk": 17},
        {"jdk": 17, "jvmci": True},
        {"jdk": 25, "jvmci": True},
        {"jdk": 17, "flags": {"TypeProfileWidth": 5}},
        {"jdk": 21, "jvmci": True, "counter_cells": 0, "copies": 3},
        {"jdk": 8, "counter_cells": 1, "copies": 3},
    ],
    ids=["plain", "jvmci", "jvmci-without-cell", "wider", "removal-ported", "arrival-ported"],
)
def test_receiver_rows_follow_the_build(opened, options):
    app = App(**options)
    table = opened(app).list("hotspot.receiver")
    assert cells(table.where("method=run"), "bci", "site", "klass", "count") == RECEIVERS
    assert table.findings == []
    assert opened(app).decode("hotspot.profile", app.profiles["run"])["records[4].receivers[1]"].text == "Square"


def test_call_sites_come_hottest_first_with_their_shapes(any_app, opened):
    assert cells(opened(any_app).list("hotspot.call-site"), "method", "calls", "shape", "receivers", "counts") == [
        ("draw", 1000, "megamorphic", ["Square", "Circle"], [200, 100]),
        ("run", 110, "monomorphic", ["Circle"], [110]),
        ("run", 101, "bimorphic", ["Square", "Circle"], [51, 50]),
        ("draw", 9, "direct", [], []),
        ("draw", 0, "never run", [], []),
    ]


def test_whatis_goes_down_to_the_field(opened):
    app = App("s390x")
    input = opened(app)
    row = input.list("hotspot.receiver")[0]
    assert [place.text for place in input.whatis(row["at"] + 8)][1:] == [
        "MethodData, the profile of App.run(LShape;)V",
        "field records[3].receivers[0].count = 40",
    ]


def test_diff_pairs_rows_by_name_though_they_moved(tmp_path, registry):
    (tmp_path / "new").mkdir()
    with (
        App().open(tmp_path, registry=registry) as old,
        App("s390x", 21).open(tmp_path / "new", registry=registry) as new,
    ):
        new.memory.set(new.list("hotspot.receiver")[0]["at"] + 8, 64, 41)
        changes = old.diff(new, "hotspot.receiver")
        assert cells(changes, "change", "method", "bci", "differences") == [("changed", "run", 4, "count 40 → 41")]


def test_a_count_goes_past_32_bits(opened):
    app = App()
    app.store(app.at(app.profiles["draw"], "MethodData", "_data[0]") + 24, "P", 4_299_939_584)
    input = opened(app)
    (row,) = input.list("hotspot.receiver").where("method=draw", "klass=Circle")
    assert (
        row["count"]
        == input.decode("hotspot.profile", row["at"])["records[0].receivers[0].count"].value
        == 4_299_939_584
    )
    assert input.list("hotspot.call-site")[0]["calls"] == 4_299_939_584 + 900


def test_a_trap_is_named_for_every_reason_that_shares_its_number(opened):
    app = App()
    app.store(app.at(app.profiles["draw"], "MethodData", "_data[0]") + 4, "I", 6)
    assert opened(app).list("hotspot.profile").where("method=draw")[0]["trap"] == "intrinsic or unstable_if"


@pytest.mark.parametrize(("width", "shape"), [(0, "unprofiled"), (1, "polymorphic"), (2, "megamorphic")])
def test_a_shape_says_no_more_than_the_rows_can(opened, width, shape):
    table = opened(App(flags={"TypeProfileWidth": width})).list("hotspot.call-site").where("method=draw", "bci=1")
    assert (table[0]["shape"], len(table.notes)) == (shape, not width)


@pytest.mark.parametrize(("arch", "jdk"), [("x86_64", 17), ("x86_64", 27), ("s390x", 28), ("x86", 27)])
def test_the_rows_that_jdk_27_dropped_are_not_needed(opened, arch, jdk):
    dropped = [f"MethodData.{name}" for name in ("_size", "_data_size", "_parameters_type_data_di", "_data[0]")]
    dropped += ["DataLayout._cells[0]", "DataLayout._header._struct._traps"]
    app = App(arch, jdk, without=dropped)
    input = opened(app)
    assert cells(input.list("hotspot.profile"), "bci", "kind", "count", "taken", "not_taken", "trap")[:13] == RUN
    assert input.check() == []
    assert input.decode("hotspot.profile", app.profiles["run"])["header._data_size"].value > 0


def test_the_records_for_value_classes(opened):
    app = App(jdk=28)
    circle = app.classes["Circle"]
    records = [(14, 1, *app._receivers(-2, Square=5), circle), (15, 2, circle, 1), (16, 3, 7, 48, 8, circle, 0)]
    app._add_profile("hash", [app._record(*record) for record in records])
    input = opened(app)
    assert cells(input.list("hotspot.profile").where("method=hash")[:3], "kind", "count", "taken", "not_taken") == [
        ("ArrayStoreData", -2, None, None),
        ("ArrayLoadData", None, None, None),
        ("ACmpData", None, 7, 8),
    ]
    assert cells(input.list("hotspot.receiver").where("method=hash"), "site", "klass") == [("cast", "Square")]
    assert "Circle" in input.decode("hotspot.profile", app.profiles["hash"])["records[2].left"].text
