"""Holds the public API to what was released.

public_api/ has a list for each release, which is never changed, and unreleased.txt for what has come since.
Nothing rewrites them. At a release, unreleased.txt takes the version as its name.
"""

import ast
import hashlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import formatkit
from formatkit.engine import hookspecs
from tests.support import api_listing

LISTS = Path(__file__).with_name("public_api")
ROOT = Path(__file__).parents[1]
RELEASED = {"0.1.0.txt": "8200d32d33b814e8", "0.2.0.txt": "08f849b0de0ae3e6"}


def read(name):
    lines = (line.partition("(") for line in (LISTS / name).read_text(encoding="utf-8").splitlines())
    return {name: bracket + rest for name, bracket, rest in lines}


def signature(parameters):
    return inspect.signature(eval(f"lambda {parameters[1:-1].replace('…', '...')}: None"))


def takes_every_call(now, before):
    """Whether each call that fitted the parameters `before` fits those of `now`, and means the same."""
    if not before or not now:
        return not before
    old, new = signature(before).parameters, signature(now).parameters
    positional = [name for name, each in old.items() if each.kind <= each.VAR_POSITIONAL]
    is_kept = all(
        name in new and new[name].kind == each.kind and (each.default is each.empty or new[name].default is ...)
        for name, each in old.items()
    )
    added = [each for name, each in new.items() if name not in old]
    are_optional = all(each.default is ... or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in added)
    return is_kept and are_optional and list(new)[: len(positional)] == positional


@pytest.fixture(scope="module")
def today():
    return api_listing.listing(hookspecs)


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("(a, b=…, *, c=…)", True),
        ("(a=…, b=…, d=…, *, e=…, c=…)", True),
        ("(a, b, *, c=…)", False),
        ("(a, d=…, b=…, *, c=…)", False),
        ("(a, b=…)", False),
        ("(a, b=…, *, c=…, d)", False),
        ("(a, /, b=…, *, c=…)", False),
        ("", False),
    ],
)
def test_a_break_is_told_from_an_addition(now, fits):
    assert takes_every_call(now, "(a, b=…, *, c=…)") == fits


def test_no_released_list_has_changed():
    released = (path for path in LISTS.iterdir() if path.name != "unreleased.txt")
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in released} == RELEASED


@pytest.mark.parametrize("name", [*RELEASED, "unreleased.txt"])
def test_all_that_is_listed_still_works(today, name):
    pinned = read(name).items()
    assert [key for key, before in pinned if key not in today or not takes_every_call(today[key], before)] == []


def test_all_that_is_public_is_listed(today):
    listed = {line for name in [*RELEASED, "unreleased.txt"] for line in read(name).items()}
    unlisted = "".join(
        f"{name}{parameters}\n" for name, parameters in today.items() if (name, parameters) not in listed
    )
    assert not unlisted, f"add these to unreleased.txt, if they are meant to be public:\n{unlisted}"


def test_public_classes_and_functions_have_docstrings():
    def has_own_docstring(name, thing):
        # A NamedTuple or a dataclass makes one up from its fields.
        return thing.__doc__ and not thing.__doc__.startswith(f"{name.rpartition('.')[2]}(")

    ours = ((name, thing) for name, thing in api_listing.public_objects() if api_listing.is_ours(thing))
    assert [name for name, thing in ours if not has_own_docstring(name, thing)] == []


def test_the_library_imports_no_qt():
    code = (
        "import sys, formatkit as f; [getattr(f, n) for n in f.__all__]; f.Registry(); print('PySide6' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def syntax(*patterns):
    for path in (path for pattern in patterns for path in ROOT.glob(pattern) if not path.name.endswith("_ksy.py")):
        yield from ((path.relative_to(ROOT), node) for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def test_the_examples_import_only_public_names(today):
    imported = [
        f"{node.module}.{name.name}"
        for _, node in syntax("examples/*/*.py", "examples/*/formatkit_*/*.py")
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "formatkit"
        for name in node.names
    ]
    assert "formatkit.jvm.Damage" in imported
    assert [name for name in imported if name not in today and name not in api_listing.MODULES] == []


def test_the_vm_libraries_name_no_format(registry):
    named = {name for name in registry.formats if "." in name} | {"stackmap", "classfile"}
    found = [
        (path, node.lineno)
        for path, node in syntax("formatkit/jvm/**/*.py")
        if getattr(node, "value", None) in tuple(named) or getattr(node, "id", None) in ("Node", "Table", "Format")
    ]
    assert found == []


def test_no_import_stands_inside_a_function():
    functions = ((path, node) for path, node in syntax("formatkit/**/*.py") if isinstance(node, ast.FunctionDef))
    inner = [
        (path, n.lineno) for path, f in functions for n in ast.walk(f) if isinstance(n, ast.Import | ast.ImportFrom)
    ]
    assert inner == []


def test_every_lazy_function_of_the_plugins_exists(registry):
    parts = [*registry.formats.values(), *registry.providers(object)]
    holders = [*(cls for part in parts for cls in type(part).__mro__), *map(inspect.getmodule, map(type, parts))]
    deferred = [each for holder in holders for each in vars(holder).values() if type(each).__name__ == "_Function"]
    assert len(deferred) > len(parts)
    assert all(inspect.isfunction(each.load()) for each in deferred)


def test_every_built_in_format_and_provider_declares_what_it_reads(registry):
    parts = [*registry.formats.values(), *registry.providers(object)]
    assert isinstance(parts[0], formatkit.Format)
    assert [part for part in parts if part.reads_user_data is None] == []
