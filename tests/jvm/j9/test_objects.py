"""Typed objects and walkers, as a third party uses them."""

import json

import pytest

import formatkit
from formatkit.jvm import j9
from tests.support.specimens import OPENJ9


@pytest.mark.parametrize("name", OPENJ9)
def test_real_cores_answer_as_the_vm_did(specimen, name, registry):
    facts, classes = json.loads((specimen(name).folder / "vm.json").read_text()), specimen(name).answers("classes")
    with formatkit.open(specimen(name).core, registry=registry) as input:
        vm = j9.find(input)
        assert hex(vm.java_vm.systemClassLoader.value()) == facts["system_class_loader"]
        loaders = [hex(loader.address) for loader in j9.class_loaders(vm)]
        assert sorted(loaders) == sorted(row["address"] for row in specimen(name).answers("loaders"))
        threads = list(vm.threads())
        assert {thread.javaVM.value() for thread in threads} == {int(facts["vm"], 16)}
        assert threads[-1].linkNext.value() == threads[0].address

        # A class's name lies behind a self-relative pointer.
        plain = [row for row in classes if row["kind"] == "class" and row["name"].isascii()]
        addresses = [int(row["address"], 16) for row in plain]
        lengths = vm.objects("J9Class", addresses).romClass.className.length.values()
        assert lengths.tolist() == [len(row["name"]) for row in plain]
        assert vm.object("J9Class", addresses[0]).romClass.className.length.value() == lengths[0]
        assert vm.damage.findings == []
