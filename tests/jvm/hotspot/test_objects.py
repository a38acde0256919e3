"""Typed objects and walkers, as a third party uses them."""

import re
import subprocess

import numpy as np
import pytest

import formatkit
from formatkit import BadDataError, FaultError
from formatkit.jvm import Damage, hotspot
from tests.support.dumps_jvm import running_jvm, take_core
from tests.support.hotspot_app import App
from tests.support.specimens import HOTSPOT


@pytest.fixture(params=[("x86_64", 8), ("x86", 17), ("s390x", 25)], ids=str)
def app(request):
    return App(*request.param)


@pytest.fixture
def vm(app, tmp_path, registry):
    with app.open(tmp_path, registry=registry) as input:
        yield hotspot.find(input)


def test_an_input_without_a_vm():
    input = formatkit.open(b"no core")
    assert hotspot.find(input) is None
    with pytest.raises(formatkit.InputError, match="no HotSpot VM"):
        hotspot.require(input)


def test_fields_follow_pointers_and_know_their_addresses(app, vm):
    nmethod = vm.object("nmethod", app.nmethods["draw"])
    holder = nmethod._method._constMethod._constants._pool_holder
    assert (holder.value(), holder._name._length.value()) == (app.classes["App"], len("App"))
    assert nmethod._entry_bci.address == app.at(app.nmethods["draw"], "nmethod", "_entry_bci")
    assert vm.object("nmethod", app.nmethods["run"])._entry_bci.value() == -1
    assert holder["_primary_supers[0]"][0].address == app.classes["App"]
    assert (holder.has("_methods"), holder.has("_dimension"), "_methods" in dir(holder)) == (True, False, True)


def test_statics_arrays_and_strings(app, vm):
    options = vm.object("Arguments")._jvm_args_array
    assert (options.type.pointer_depth, options.type.element.kind) == (2, "string")
    assert [options[index].string() for index in range(2)] == ["-Xmx1g", "-Dgreeting=hello world"]
    methods = vm.object("InstanceKlass", app.classes["App"])._methods.cast("Array<Method*>*")
    assert [method.value() for method in vm.elements(methods)] == [app.methods[n] for n in ("run", "draw", "hash")]


def test_what_cannot_be_read_is_said(app, vm):
    method = vm.object("Method", app.methods["hash"])
    assert (bool(method._constMethod), bool(method._method_data)) == (True, False)
    with pytest.raises(FaultError, match="is not mapped"):
        method._method_data._size.value()
    with pytest.raises(BadDataError, match="no field _size in Method"):
        method._size.value()
    with pytest.raises(BadDataError, match="no type Mehtod"):
        vm.object("Mehtod")
    with pytest.raises(BadDataError, match="knows no fields of int"):
        method._access_flags._flags.value()
    with pytest.raises(BadDataError, match="no integer"):
        method.value()


def test_the_bulk_form_equals_the_single_one_and_marks_what_is_out_of_reach(app, vm):
    methods = vm.objects("Method", [app.methods["run"], app.methods["hash"], 8])
    sizes = methods._method_data._size
    size = vm.object("Method", app.methods["run"])._method_data._size.value()
    assert (np.asarray(sizes).tolist(), sizes.readable().tolist()) == ([size, 0, 0], [True, False, False])
    assert methods._constMethod._constants._pool_holder.values().tolist() == [app.classes["App"]] * 2 + [0]


def test_a_walk_gives_what_lies_before_a_wrong_link_and_blames_that(app, vm):
    link = vm.object("Klass", app.classes["[I"])._next_link
    vm.memory.set(link.address, 8 * app.word, app.classes["App"])
    (loader,), damage = vm.class_loaders(), Damage()
    assert [klass.address for klass in vm.classes(loader, damage)] == [app.classes["App"], app.classes["[I"]]
    (finding,) = damage.findings
    assert (finding.at, finding.damage_at, "has a cycle" in finding.message) == (app.classes["[I"], link.address, True)
    assert vm.damage.findings == []
    list(vm.classes(loader))
    assert vm.damage.findings == [finding]


@pytest.mark.parametrize("name", HOTSPOT)
def test_threads_and_mark_word_masks_of_real_cores(specimen, name, registry):
    with formatkit.open(specimen(name).core, registry=registry) as input:
        vm = hotspot.find(input)
        ids = [thread._osthread._thread_id.value() for thread in vm.threads()]
        assert len(set(ids)) == len(ids) > 5
        assert (set(ids) - {thread.id for thread in input.source.process.threads}, vm.damage.findings) == (set(), [])
        # From markWord.hpp: four bits of age, above two of lock and one that biased locking had.
        assert vm.long_constants[f"{'markOopDesc' if vm.jdk < 17 else 'markWord'}::age_mask_in_place"] == 0b1111 << 3


def test_threads_are_jstacks_and_registers_are_gdbs(tmp_path, registry):
    with running_jvm(tmp_path, "-XX:+StartAttachListener") as jvm:
        report = subprocess.check_output(["jstack", str(jvm.process.pid)], text=True)
        core = take_core(jvm, tmp_path)
    java_threads = re.findall(r'^".*" #\d+ .* tid=(\w+) nid=(\w+)', report, re.MULTILINE)
    shown = subprocess.check_output(["gdb", "-batch", "-c", core, "-ex", "info registers"], text=True)
    registers = {name: int(value, 16) for name, value in re.findall(r"^(\w+) +(0x\w+)", shown, re.MULTILINE)}
    with formatkit.open(core, registry=registry) as input:
        threads = [(each.address, each._osthread._thread_id.value()) for each in hotspot.find(input).threads()]
        named = input.source.process.threads[0].named_registers
    assert threads == [(int(address, 0), int(id, 0)) for address, id in java_threads]
    in_both = named.keys() & registers.keys()
    assert len(in_both) > 16
    assert {name: named[name] for name in in_both} == {name: registers[name] for name in in_both}
