import re
import subprocess

import formatkit
from formatkit import testing

WAITER = """
class Waiter {
    public static void main(String[] arguments) throws Exception {
        System.out.println("started");
        System.in.read();
    }
}
"""


def test_each_loader_has_as_many_classes_as_the_vm_counts(tmp_path):
    (tmp_path / "Waiter.java").write_text(WAITER)
    command = ["java", "-Xmx32m", tmp_path / "Waiter.java"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as jvm:
        jvm.stdout.readline()
        report = subprocess.check_output(["jcmd", str(jvm.pid), "VM.classloader_stats"], text=True)
        with formatkit.open(f"pid:{jvm.pid}") as process:
            listed = {row["at"]: row["classes"] for row in process.list("class-loader")}
    # The columns are the loader, its parent, its ClassLoaderData and its classes.
    rows = re.findall(r"^0x\w+ +0x\w+ +(0x\w+) +(\d+)", report, re.MULTILINE)
    counted = {int(data, 16): int(classes) for data, classes in rows}
    assert len(counted) > 2
    assert {data: listed[data] for data in counted} == counted


def test_a_loader_links_to_its_classes():
    with formatkit.open("sample:") as core:
        (row,) = core.list("class-loader").where("newest=Workload*", "classes>1")
        newest = core.decode("class-loader", row["at"])["classes[0]"]
        assert core.follow(newest.link).text == f"class {row['newest']}"


def test_a_cycle_of_loaders_is_a_finding():
    with formatkit.open("sample:") as core:
        first, second = core.list("class-loader")["at"][:2].tolist()
        link = core.decode("class-loader", second)["_next"].at
    result = testing.run("check", "sample:", "class-loader", "--patch", f"{link:#x}={first:016x}", "--json")
    (finding,) = result.rows
    assert (result.status, finding["damage_at"], "has a cycle" in finding["message"]) == (1, hex(link), True)
