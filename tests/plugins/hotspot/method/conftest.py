import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import formatkit
from tests.support.javap import jdk_home
from tests.support.javap_code import javac


@pytest.fixture(scope="session")
def shapes(tmp_path_factory, registry):
    """A JVM that has run Shapes.java and waits: its `input`, the folder of its `classes`, and what it `printed`."""
    classes, tools = tmp_path_factory.mktemp("shapes"), jdk_home() / "bin"
    source = Path(__file__).with_name("Shapes.java")
    javac("-g", "-parameters", "-d", classes, source)
    command = [tools / "java", "-Xbatch", "-Xmx16m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", classes, "Shapes"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        printed = process.stdout.readline()
        with formatkit.open(f"pid:{process.pid}", registry=registry) as input:
            yield SimpleNamespace(input=input, classes=classes, printed=printed)
