"""Pins the public names and signatures. A line of public_api.txt may be added, or given optional arguments."""

import importlib
import inspect
import os
import subprocess
import sys
from pathlib import Path

import formatkit
import formatkit.testing

PINNED = Path(__file__).with_name("public_api.txt")
MODULES = {
    "formatkit": formatkit.__all__,
    "formatkit.testing": formatkit.testing.__all__,
    "formatkit.plugins.stackmap.provider": ["StackMap", "StackMapProvider"],
    "formatkit.plugins.hotspot.reloc": ["set_oop"],
    "formatkit.jvm.j9.object_layout": ["ClassSpec", "FieldSpec", "VmSettings", "description_words", "lay_out"],
}


def public_objects():
    for module, names in MODULES.items():
        for name in sorted(names):
            yield f"{module}.{name}", getattr(importlib.import_module(module), name)


def is_ours(thing):
    return callable(thing) and getattr(thing, "__module__", "").startswith("formatkit")


def spell(name, thing):
    """A name with its parameters. `=…` marks an optional one."""
    if not is_ours(thing) or (
        inspect.isclass(thing) and issubclass(thing, BaseException) and "__init__" not in vars(thing)
    ):
        return name
    parameters = [
        parameter.replace(
            annotation=parameter.empty, default=parameter.empty if parameter.default is parameter.empty else ...
        )
        for parameter in inspect.signature(thing).parameters.values()
    ]
    return name + str(inspect.Signature(parameters)).replace("Ellipsis", "…")


def signatures():
    for name, thing in public_objects():
        yield spell(name, thing)
        if is_ours(thing) and inspect.isclass(thing):
            members = {*vars(thing), *inspect.get_annotations(thing)}
            for member in sorted(member for member in members if not member.startswith("_")):
                yield spell(f"{name}.{member}", getattr(thing, member, None))


def test_names_and_signatures_are_as_pinned():
    lines = list(signatures())
    if os.environ.get("FORMATKIT_UPDATE_TRANSCRIPTS"):
        PINNED.write_text("\n".join(lines) + "\n", encoding="utf-8")
    assert lines == PINNED.read_text(encoding="utf-8").splitlines()


def test_public_classes_and_functions_have_docstrings():
    assert [name for name, thing in public_objects() if is_ours(thing) and not thing.__doc__] == []


def test_the_library_imports_no_qt():
    code = (
        "import sys, formatkit as f; [getattr(f, n) for n in f.__all__]; f.Registry(); print('PySide6' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
