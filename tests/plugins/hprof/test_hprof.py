"""The references are jcmd's dumps and histograms, the tests' own reader, and files built from the layout."""

import gzip
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit.plugins.hprof import reader
from formatkit.testing import exercise, run, spoil_at_random
from tests.support import heap_dumps
from tests.support.dumps import put
from tests.support.hprof_files import PRIMITIVES, hprof
from tests.support.javap import jdk_home
from tests.support.made_cores import other_jdks

each_id_size = pytest.mark.parametrize("id_size", [4, 8])
each_version = pytest.mark.parametrize("version", ["1.0.1", "1.0.2"])


def dump_with_jcmd(home, folder, *options):
    """The heap dump of Held.java, and its histogram."""
    subprocess.run([home / "bin" / "javac", "-d", folder, Path(__file__).with_name("Held.java")], check=True)
    command = [home / "bin" / "java", "-Xmx64m", "-cp", folder, "Held"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as java:
        java.stdout.readline()
        jcmd = [home / "bin" / "jcmd", str(java.pid)]
        subprocess.check_output([*jcmd, "GC.heap_dump", *options, folder / "heap"])
        return folder / "heap", heap_dumps.histogram(subprocess.check_output([*jcmd, "GC.class_histogram"], text=True))


@pytest.mark.parametrize("version", [None, *other_jdks()])
def test_a_dump_from_jcmd(tmp_path, version):
    """The default JDK's is compressed."""
    home, options = (other_jdks()[version], []) if version else (jdk_home(), ["-gz=1"])
    path, histogram = dump_with_jcmd(home, tmp_path, *options)
    expected = heap_dumps.read_hprof(put(tmp_path / "plain", gzip.decompress(path.read_bytes())) if options else path)
    with formatkit.open(path) as input:
        rows = input.list("hprof.object")
        named = {row["address"]: heap_dumps.plain_name(row["class"]) for row in rows}
        assert named == {id: name for id, (name, _) in expected.objects.items()} | dict.fromkeys(
            expected.classes, "java/lang/Class"
        )
        counts = Counter(named.values())
        assert (counts["Held$Item"], counts["[LHeld$Item;"]) == (histogram["Held$Item"][0], 1) == (1234, 1)
        assert rows.where("class=[B").sort("-size")[0]["size"] == 3 << 20

        item = rows.where("class=Held$Item")[0]
        fields = input.decode("hprof.object", item["at"])["body.fields"].values()
        own = {"hidden": 2, "yes": True, "letter": ord("x"), "half": 0.5, "big": -5_000_000_000}
        assert fields == own | {"self": item["address"], "hidden#6": 1}
        assert item["size"] == 4 + 1 + 2 + 8 + 8 + 8 + 4

        loaded = input.list("hprof").where("tag=load_class")["text"]
        assert set(map(heap_dumps.plain_name, loaded)) == set(expected.names.values())
        assert input.check(deep=True) == []


@each_id_size
@each_version
def test_every_kind_of_record(id_size, version):
    tree = formatkit.open(hprof(id_size, version)).decode()
    assert tree.all_findings() == []
    assert [path for path, node in tree.walk() if node.kind == "gap"] == []
    assert tree["timestamp"].text == "1970-01-02 00:00:00 UTC"
    bodies = {record.text: record.get("body") for record in tree["records"]}
    assert bodies["utf8 nul\0 😀"]["text"].value == "nul\0 😀"
    assert bodies["frame main"]["class_serial"].text == bodies["load_class Point"]["class_id"].text == "Point"
    assert bodies["frame main"]["line"].text == "native"
    assert bodies["unload_class"].values() == {"class_serial": 3}
    assert bodies["trace"]["frame_ids"].values() == [1]
    assert bodies["heap_summary"]["allocated_instances"].value == 4
    assert bodies["start_thread main"]["object_id"].value == 0x1000
    assert bodies["end_thread"].values() == {"thread_serial": 1}
    assert bodies["control_settings"].values() == {"flags": 3, "trace_depth": 4}
    assert list(bodies["alloc_sites"]["sites[0]"].values().values()) == ["int", 2, 1, 5, 6, 7, 8]
    assert bodies["cpu_samples"]["traces"].values() == [{"samples": 9, "trace_serial": 1}]

    subs = {node.text: node for node in sub_records(tree)}
    assert len([title for title in subs if title.startswith("root_")]) == 9
    point = subs["class_dump 0x200 Point"]["body"]
    assert point["constants"].values() == [{"index": 3, "type": "short", "value": -2}]
    statics = [(field.text, field["value"].value) for field in point["static_fields"]]
    assert statics == [("object next", 0x1000), ("double x", 1.5)]
    assert subs["instance_dump 0x1000 Point"]["body.fields"].values() == {"x": -5, "next": 0x1000, "x#2": 7}
    assert subs["obj_array_dump 0x1010 [LPoint;"]["body.elements"].values() == [0x1000, 0]
    assert subs["prim_array_dump 0x1020 [C"]["body.elements"].text == '"hi"'
    assert subs["prim_array_dump 0x1030 [J"]["body.elements"].values() == [-1]


def sub_records(tree):
    return [node for record in tree["records"] for node in record.get("body.sub_records") or ()]


IDS, BITS = st.integers(0x1000, 0xFFFF_FFFF), st.lists(st.integers(0, 1), max_size=40)
OBJECTS = st.tuples(st.just("instance"), IDS, st.integers(-9, 9)) | st.tuples(
    st.sampled_from(["array", *PRIMITIVES]), IDS, BITS
)


@given(
    st.sampled_from([4, 8]), st.sampled_from(["1.0.1", "1.0.2"]), st.lists(OBJECTS, max_size=8), st.integers(26, 300)
)
def test_the_tables_equal_the_tree(registry, id_size, version, objects, step):
    input = formatkit.open(hprof(id_size, version, objects), registry=registry)
    with pytest.MonkeyPatch.context() as patch:
        # So that the walks meet the ends of what they have read in all places.
        patch.setattr(reader, "_SUB_RECORDS_STEP", step)
        patch.setattr(reader, "_RECORDS_STEP", step)
        tree, records, rows = input.decode(), input.list("hprof"), input.list("hprof.object")
    assert [(row["at"], row["tag"], row["time"], row["size"]) for row in records] == [
        (node.at, node["tag"].text, node["time"].value, node["length"].value) for node in tree["records"]
    ]
    nodes = [node for node in sub_records(tree) if node["tag"].text.endswith("_dump")]
    assert len(nodes) == len(objects) + 2
    for row, node in zip(rows, nodes, strict=True):
        body = node["body"]
        values = [field["value"] for field in body.get("static_fields") or ()]
        values += filter(None, (body.get("fields"), body.get("elements")))
        assert (row["at"], row["address"], row["size"]) == (node.at, node["id"].value, sum(v.size for v in values))
        assert (row["class"], row["length"]) == (body.text or "java/lang/Class", body.values().get("length"))
        assert input.decode("hprof.object", row["at"]).values() == node.values()


def test_an_array_of_gigabytes_is_not_read(tmp_path):
    data, length = hprof(8, "1.0.2", [(8, 0x1000, [])]), 3 << 30
    row = formatkit.open(data).list("hprof.object").where("class=[B")[0]
    at, end = row["at"], row["at"] + 18
    with (path := tmp_path / "sparse.hprof").open("wb") as file:
        file.write(data[: at - 4] + (18 + length).to_bytes(4) + data[at : at + 13] + length.to_bytes(4) + b"\x08")
        file.seek(end + length)
        file.write(data[end:])
    with formatkit.open(path) as input, input.memory.pages_read() as pages:
        assert input.list("hprof.object").where("class=[B")[0] == row | {"size": length, "length": length}
        assert input.decode().all_findings() == []
        assert input.decode("hprof.object", at)["body.elements"].text == "3.0 GiB"
    assert len(pages) < 2000


def test_a_compressed_dump_may_be_larger_than_other_data(tmp_path):
    path = put(tmp_path / "heap.hprof.gz", gzip.compress(hprof()))
    result = run("info", path, "--json", "--max-raw", 100)
    assert (result.document["packing"], result.document["formats"]) == (["gzip"], ["hprof", "hprof.object"])


def test_whatis_goes_down_to_the_field():
    input = formatkit.open(hprof())
    row = input.list("hprof.object").where("class=Point")[0]
    assert [place.text for place in input.whatis(row["at"] + 26)[1:]] == [
        "record heap_dump_segment",
        "instance_dump 0x1000 Point",
        "field body.fields.x = -5",
    ]


@each_version
def test_only_a_cut_between_the_records_after_the_heap_passes_unnoticed(registry, version):
    data = hprof(4, version)
    starts = formatkit.open(data).list("hprof")["at"].tolist()
    unnoticed = []
    for length in sorted({*range(1, len(data), 7), *starts}):
        input = formatkit.open(data[:length], registry=registry)
        if "error" not in [finding.severity for finding in input.decode("hprof").all_findings()]:
            unnoticed.append(length)
        else:
            assert exercise(input, "hprof.object"), length
    assert unnoticed == starts[-2:]


def test_a_cut_far_beyond_what_is_shown_fails_a_plain_decode(tmp_path):
    data = hprof(objects=[("instance", 0x1000, 0)] * 20_000)
    path = put(tmp_path / "cut.hprof", data[:-5000])
    status, _, err = run("decode", path)
    assert (status, "the dump is cut short" in err) == (1, True)
    assert len(run("list", path, "hprof.object", "--json").rows) > 19_000


def test_damage_in_a_segment_spares_the_others():
    input = formatkit.open(hprof())
    first = input.list("hprof.object")[1]
    input.memory.write(first["at"], b"\x77")
    rows = input.list("hprof.object")
    assert rows["class"].tolist() == ["java/lang/Class", "Point", "[LPoint;", "[C", "[J"]
    (finding,) = rows.findings
    assert (finding.damage_at, finding.message.endswith("its tag 0x77 is unknown")) == (first["at"], True)
    assert input.decode().all_findings()[0].damage_at == first["at"]


@each_id_size
def test_spoilt_bytes_give_no_traceback(registry, id_size):
    input = formatkit.open(data := hprof(id_size), registry=registry)
    noticed = 0
    for address in spoil_at_random(input, [range(len(data))], 25):
        input.whatis(address)
        noticed += bool(exercise(input, "hprof") + exercise(input, "hprof.object"))
    assert noticed > 5
