"""Real cores, against what their VMs said of themselves."""

import re
import subprocess
from dataclasses import replace

import pytest

import formatkit
from formatkit.jvm import hotspot
from tests.support.specimens import HOTSPOT

SECTIONS = {"relocation": "relocations", "main_code": "instructions", "stub_code": "stubs"}
SECTIONS |= {name: name for name in ("constants", "oops", "scopes_data", "scopes_pcs", "dependencies")}


@pytest.fixture(params=HOTSPOT)
def real(request, specimen, registry):
    found = specimen(request.param)
    with formatkit.open(found.core, registry=registry) as input:
        yield found, input


@pytest.mark.parametrize("name", HOTSPOT)
def test_every_row_equals_the_vms_answer(specimen, name):
    specimen(name).compare_answers()


def test_sections_are_where_the_vm_prints_them(real):
    found, input = real
    for answer in found.answers("nmethods")[::7]:
        tree = input.decode("hotspot.nmethod", int(answer["address"], 16))
        for printed in answer["sections"].keys() & SECTIONS.keys() if not answer["native"] else ():
            node = tree.get(SECTIONS[printed]) or tree["sections"][SECTIONS[printed]]
            assert [hex(node.at), hex(node.at + node.size)] == answer["sections"][printed]


@pytest.mark.parametrize("name", [name for name in HOTSPOT if name != "jdk8-x64"])
def test_branch_counters_are_what_the_vm_prints(specimen, registry, name):
    (path,) = specimen(name).folder.glob("methoddata.txt*")
    printed = subprocess.check_output(["zstd", "-dcf", path]).decode()
    expected = re.findall(r" BranchData .*taken\((\d+)\) .*\s+not taken\((\d+)\)", printed)
    with formatkit.open(specimen(name).core, registry=registry) as input:
        rows = input.list("hotspot.profile").where("kind=BranchData")
        assert sorted((str(row["taken"]), str(row["not_taken"])) for row in rows) == sorted(expected)


def test_the_workloads_polluted_sites_stand_out(real):
    _, input = real
    sites = input.list("hotspot.call-site").where("class=Workload", "method=call*")
    assert {site["method"]: site["shape"] for site in sites} == {
        "callMono": "monomorphic",
        "callGröße": "monomorphic",
        "callBi": "bimorphic",
        "callMega": "megamorphic",
        "callNever": "never run",
    }
    unknown = input.list("hotspot.type-entry").where("class=Workload", "method=site*", "state=unknown")
    assert set(unknown["method"]) == {"sitePoly", "sitePolyNull"}


def test_a_core_of_an_idle_vm_shows_no_crash(real):
    info = real[1].info()
    assert (info.vm, info.crash, info.details["collector"]) == ("HotSpot", None, "Serial")


def test_every_call_names_its_callee(real):
    calls = real[1].list("hotspot.reloc").where("type=*call*", "type!=post_call_nop")
    assert len(calls) > 3000
    assert [row for row in calls if not (row["refers_to"] and row["destination"])] == []


def test_on_s390x_the_constants_repeat_each_runtime_calls_destination(specimen, registry):
    with formatkit.open(specimen("jdk17-s390x").core, registry=registry) as input:
        vm = hotspot.require(input)
        constants = {each.compile_id: each.sections["constants"].start for each in hotspot.all_nmethods(vm).items}
        calls = list(input.list("hotspot.reloc").where("type=runtime_call_w_cp"))
        kept = [input.memory.word(constants[call["compile_id"]] + call["index"]) for call in calls]
    assert len(calls) > 2000
    assert [call["destination"] for call in calls] == kept


def test_profiles_are_read_without_the_rows_that_jdk_27_dropped(real, registry):
    sound = real[1]
    expected, layouts = list(sound.list("hotspot.profile")), hotspot.require(sound).layouts
    with formatkit.open(sound.source.path, registry=registry) as input:
        structs = hotspot.require(input).layouts.structs
        structs["MethodData"] = replace(
            structs["MethodData"], fields={"_method": layouts.field("MethodData", "_method")}
        )
        del structs["DataLayout"]
        assert (list(input.list("hotspot.profile")), input.check()) == (expected, [])


def test_a_list_of_loaders_that_ends_early_is_found_and_made_up_for(real, registry):
    expected = sorted(real[1].list("hotspot.klass")["at"])
    with formatkit.open(real[1].source.path, registry=registry) as input:
        link = next(hotspot.require(input).class_loaders())._next
        input.memory.set(link.address, 64, 0)
        (finding,) = input.check("hotspot.klass")
        assert (finding.damage_at, sorted(input.list("hotspot.klass")["at"])) == (link.address, expected)
