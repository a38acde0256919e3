"""Real cores, against what their VMs said of themselves."""

import re
import subprocess

import pytest

import formatkit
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
