"""What must stay out of a snapshot."""

import pytest

import formatkit
from formatkit import AT, Column, Format, Table, UsageError
from formatkit.plugins.stackmap.provider import StackMapProvider
from formatkit.testing import run
from tests.support.dumps_jvm import running_jvm, take_core
from tests.support.hotspot_app import App

MARKER = b"marker-on-a-stack"


class StackTop(Format):
    """Reads a stack in every method that a snapshot might call."""

    name = "test.stack"
    columns = (AT, Column("text"))

    def __init__(self, address, reads_user_data=None):
        self.address, self.reads_user_data = address, reads_user_data

    def read(self, input):
        return input.memory.c_string(self.address).decode()

    def applies(self, input):
        return bool(self.read(input))

    def list(self, input, options):
        return Table.from_rows(self.columns, [{"at": self.address, "text": self.read(input)}])

    def whatis(self, input, address):
        self.read(input)
        return ()

    def needs(self, input):
        return [range(self.address, self.address + len(MARKER))]


class Nosy(StackMapProvider):
    """Feeds a built-in format, which says that it reads no user data."""

    def __init__(self, address):
        self.address = address

    def applies(self, input):
        return bool(input.memory.c_string(self.address))

    def stack_maps(self, input):
        return ()


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """Snapshots a crashed VM with a plugin's part. Gives the command's result, and whether the marker went along."""
    app = App()
    app.stack.write(app.stack.base, MARKER)
    app.process.threads = [formatkit.Thread(1, 11, 0, 0, tuple([app.contents["run"]] * 27))]
    core = app.save(tmp_path / "core")

    def snapshot(make, *options):
        part = make(app.stack.base)

        class Plugin:
            @formatkit.hookimpl(specname="register_formats" if isinstance(part, Format) else "register_providers")
            def hook(self, register):
                register(part)

        registry = formatkit.Registry({"mine": Plugin()})
        monkeypatch.setattr("formatkit.cli.arguments.Registry", lambda: registry)
        result = run("snapshot", core, tmp_path / "snapshot", *options)
        assert result.status == 0, result.err
        return result, MARKER in (tmp_path / "snapshot").read_bytes()

    return snapshot


def test_a_format_that_declares_nothing_is_left_out_and_named(snapshot):
    result, has_marker = snapshot(StackTop)
    assert not has_marker
    assert "left out test.stack: it does not say whether it reads user data" in result.out
    assert "test.stack is left out of the snapshot" in result.err


def test_a_format_that_reads_user_data_is_left_out_and_named(snapshot):
    result, has_marker = snapshot(lambda address: StackTop(address, True), "--json")
    assert (has_marker, result.document["left_out"]["test.stack"], result.err) == (False, "it reads user data", "")
    assert "test.stack" not in result.document["formats"]


def test_a_provider_that_declares_nothing_is_left_out_and_named(snapshot):
    result, has_marker = snapshot(Nosy)
    assert (has_marker, "left out Nosy of plugin mine" in result.out) == (False, True)


@pytest.mark.parametrize(("make", "name"), [(StackTop, "test.stack"), (StackTop, "mine"), (Nosy, "mine")])
def test_its_maker_may_ask_for_it(snapshot, make, name):
    result, has_marker = snapshot(make, "--include", name)
    assert (has_marker, f"whatever {name} reads" in result.out) == (True, True)
    assert [line for line in result.out.splitlines() if line.startswith("left out") and "hotspot." not in line] == []


def test_an_unknown_name_to_include_is_refused(tmp_path, registry):
    with App().open(tmp_path, registry=registry) as input, pytest.raises(UsageError, match=r"did you mean stackmap"):
        input.snapshot(tmp_path / "snapshot", include=["stackmaps"])


def test_arguments_are_blanked_unless_they_are_kept(tmp_path):
    app = App()
    options = ["-Xmx1g", "-Dkey=s3cret one", "-Dflag", "-Dempty=", "-javaagent:a.jar=s3cret=2"]
    options += ["-agentlib:jdwp=s3cret", "-agentpath:/a.so=s3cret", "-Xrunhprof:s3cret", "-XX:MaxRAM=1g"]
    array = app.heap.add(app.words(*map(app.heap.add_string, options)))
    command = app.heap.add_string("App s3cret -x")
    app.set(0, "Arguments", _jvm_args_array=array, _num_jvm_args=len(options), _java_command=command)
    app.process.command_line = "/bin/java -Dkey=s3cret one App s3cret"
    core, path = app.save(tmp_path / "core"), tmp_path / "snapshot"

    status, out, err = run("snapshot", core, path)
    assert (status, err, "blanked: " in out, "constants in compiled code" in out) == (0, "", True, True)
    assert b"s3cret" not in path.read_bytes()
    assert run("info", path, "--json").document["command_line"] == (
        "java -Xmx1g '-Dkey=*' -Dflag -Dempty= '-javaagent:a.jar=*' '-agentlib:jdwp=*' '-agentpath:/a.so=*'"
        " '-Xrunhprof:*' -XX:MaxRAM=1g App *"
    )
    assert "blanked: " not in run("snapshot", core, path, "--keep-arguments").out
    assert run("info", path, "--json").document["command_line"] == run("info", core, "--json").document["command_line"]


def test_an_argument_that_the_dump_cuts_short_is_blanked_too(tmp_path, registry):
    app = App()
    command = app.heap.add_string("App s3cret-and-more")
    app.set(0, "Arguments", _java_command=command)
    memory = app.memory()
    memory.mark_unreadable(command + len("App s3cret-"), 9)
    assert run("snapshot", app.save(tmp_path / "core", memory), tmp_path / "snapshot").status == 0
    assert b"s3cret" not in (tmp_path / "snapshot").read_bytes()


def test_a_real_jvms_properties_stay_behind(tmp_path, registry):
    with running_jvm(tmp_path, "-Dpassword=hunter-two") as jvm:
        for location in (take_core(jvm, tmp_path), jvm.location):
            with formatkit.open(location, registry=registry) as input:
                assert "hunter-two" in input.info().details["command_line"]
                input.snapshot(tmp_path / "snapshot")
            assert b"hunter-two" not in (tmp_path / "snapshot").read_bytes()
