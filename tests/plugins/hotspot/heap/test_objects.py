"""Trees, places and costs. The expected values are in the source of the program."""

import gzip

import pytest

import formatkit
from formatkit.jvm import hotspot
from formatkit.jvm.hotspot.heap import headers
from formatkit.testing import run
from tests.support import specimens
from tests.support.made_cores import other_jdks

HOMES = [pytest.param(home, id=str(version)) for version, home in {"default": None, **other_jdks()}.items()]


@pytest.mark.parametrize("home", HOMES)
def test_an_object_has_the_fields_of_its_source(made, home, registry):
    flags = "-Dorders=10", "-Dlinks=10", "-XX:+UseCompactObjectHeaders"
    with made("Heap", *flags, home=home).open(registry=registry) as input:
        (row,) = input.list("hotspot.object").where("class=Heap$Sample")
        sample = input.decode(at=row["at"])
        fields = {field.name: field for field in sample.fields}
        values = {"shadowed": 2, "Heap$Base::shadowed": 1, "yes": True, "tiny": -3, "letter": ord("é"), "small": -300}
        values |= {"big": -5_000_000_000, "quarter": 0.25, "half": -0.5, "nothing": 0}
        assert {name: fields[name].value for name in values} == values
        assert input.memory.integer(fields["big"].at, fields["big"].size, signed=True) == values["big"]
        assert fields["boxed"].text == "java/lang/Long 1234567890123"
        assert [input.follow(fields[name].link)["text"].value for name in ("latin", "wide")] == [
            "Größe",
            "日本\x1b[31m",
        ]
        assert input.follow(fields["shorts"].link).elements.values() == [1, -2, 3]
        assert input.follow(fields["doubles"].link).elements.values() == [1.5, -2.5]
        inner = input.follow(input.follow(fields["nested"].link).elements[0].link)
        assert inner.elements.values() == [sample.at, 0]
        statics = input.follow(sample.header.mirror.link).statics
        assert (statics.counter.value, statics.label.text) == (42, 'java/lang/String "statics"')
        assert sample.header.mark.lock.text in ("locked", "inflated", "biased")
        assert sample.all_findings() == []


def statics_of(input, name):
    vm = hotspot.require(input)
    (klass,) = input.list("hotspot.klass").where(f"name={name}")["at"].tolist()
    return input.decode("hotspot.object", hotspot.oops(vm).mirror(klass)).statics


def test_the_hash_is_the_one_that_the_program_was_given(input):
    entries = input.follow(statics_of(input, "Heap$Cache").entries.link)
    assert entries.header.mark.hash.value == statics_of(input, "Heap").hash.value != 0
    assert entries.header.mark.lock.text == "unlocked"


def test_text_from_the_heap_stays_text(core, rows):
    shown = run("decode", core.core, "--at", hex(rows("Heap$Sample")[0]["at"])).out
    assert "日本" in shown
    assert "\x1b" not in shown


def test_whatis_names_the_element_at_the_end_of_a_long_array(input):
    array = statics_of(input, "Heap").humongous.value
    last = input.decode("hotspot.object", array).elements[-1]
    *_, place, field = input.whatis(last.at + 1)
    assert (place.at, place.text) == (array, "[Ljava/lang/Object; of 700,000 elements")
    assert field.text == f"field elements[699999] = {last.value:#x} (Heap$Base)"


def test_a_local_and_a_lock_lead_to_their_objects(input):
    (row,) = input.list("hotspot.frame").where("method=hold")
    method = input.decode("hotspot.frame", row["at"])["methods[0]"]
    assert input.follow(method["locals.local"].link).text == "Heap$Local"
    assert input.follow(method["monitors[0]"].link).text == "Heap$Sample"


@pytest.mark.parametrize("name", specimens.HOTSPOT)
def test_each_specimens_heap_is_whole_and_every_byte_has_its_object(specimen, name, registry):
    with formatkit.open(specimen(name).core, registry=registry) as input:
        vm, objects = hotspot.require(input), input.list("hotspot.object")
        assert (objects.findings, [each for each in input.check("hotspot.object") if each.format]) == ([], [])
        assert objects["size"].sum() == sum(len(space.used) for space in hotspot.heap_spaces(vm).items)
        for row in objects[:: len(objects) // 20]:
            tree = input.decode("hotspot.object", row["at"] + row["size"] - 1)
            assert (tree.at, tree.size, tree.all_findings()) == (row["at"], row["size"], [])


def test_fields_that_look_like_headers_are_passed_over(input, rows):
    before = input.list("hotspot.object")["at"]
    (load,) = rows("[J").where("length=1000")
    link = rows("Heap$Link")[0]
    input.memory.write(load["at"] + 16, input.memory.read(link["at"], link["size"]) * (8000 // link["size"]))
    after = input.list("hotspot.object")
    assert (after["at"].tolist(), after.findings) == (before.tolist(), [])


@pytest.mark.parametrize("size", [256, 4096 + 8])
def test_the_size_of_a_window_changes_nothing(input, monkeypatch, size):
    before = input.list("hotspot.object")["at"].tolist()
    monkeypatch.setattr(headers.Window.__init__, "__defaults__", (size,))
    assert input.list("hotspot.object")["at"].tolist() == before


def test_diff_shows_what_grew(core, made):
    later = made("Heap", "-Dorders=5000", "-Dlinks=2000", "-Dcollect=true", "-XX:+UseSerialGC")
    changes = run("diff", core.core, later.core, "hotspot.object", "--group-by", "class", "--json").rows
    (orders,) = (row for row in changes if row["class"] in ("Heap$Order", "Heap$Link"))
    assert (orders["class"], orders["old"]["count"], orders["new"]["count"]) == ("Heap$Order", 3000, 5000)


def test_info_check_and_the_overview_do_not_walk_the_heap(core, monkeypatch):
    walks = []
    monkeypatch.setattr(hotspot.HeapWalk, "through", lambda *arguments: walks.append(arguments) or ())
    for verb in ("info", "check", "decode"):
        assert (run(verb, core.core).status, walks) == (0, [])
    run("check", core.core, "hotspot.object")
    assert walks


def test_a_snapshot_has_no_heap_unless_it_is_asked_for(core, tmp_path):
    run("snapshot", core.core, tmp_path / "plain")
    assert b"Gr\xf6\xdfe" not in (tmp_path / "plain").read_bytes()
    for command in (["heap"], ["list", "hotspot.object"], ["export", "hprof", tmp_path / "out"]):
        status, _, err = run(command[0], tmp_path / "plain", *command[1:])
        assert (status, "this snapshot has no Java heap" in err) == (2, True)
    run("snapshot", core.core, tmp_path / "with", "--include", "hotspot.object")
    assert run("heap", tmp_path / "with", "--json").rows == run("heap", core.core, "--json").rows


def test_a_compressed_export_is_the_same_dump_and_can_be_read_back(core, tmp_path):
    plain, packed = tmp_path / "out.hprof", tmp_path / "out.hprof.gz"
    assert [run("export", core.core, "hprof", path).status for path in (plain, packed)] == [0, 0]
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()
    orders = run("list", packed, "hprof.object", "--where", "class=Heap$Order", "--json").rows
    assert len(orders) == 3000


def test_zgc_is_refused_plainly_but_one_object_decodes(made, registry):
    core = made("Heap", "-Dorders=10", "-Dlinks=10", "-XX:+UseZGC", "-Xmx64m")
    status, _, err = run("heap", core.core)
    assert (status, "ZGC's pages hold dead objects" in err) == (2, True)
    with core.open(registry=registry) as input:
        assert input.follow(statics_of(input, "Heap").sample.link)["fields.big"].value == -5_000_000_000


def test_a_walk_can_be_cancelled(core, registry):
    def stop(task, done, total):
        if task == "following references":
            raise formatkit.Cancelled

    with core.open(registry=registry, progress=stop) as input, pytest.raises(formatkit.Cancelled):
        input.check("hotspot.object")
