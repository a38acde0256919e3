"""Spells the public API, a line for each name, member, hook and option."""

import argparse
import ast
import importlib
import inspect
import textwrap

from formatkit.cli.main import VERBS, verb_module

# By module, its public names; None where those are its __all__.
MODULES = {
    "formatkit": None,
    "formatkit.testing": None,
    "formatkit.lazy": None,
    "formatkit.native": None,
    "formatkit.jvm": None,
    "formatkit.jvm.hotspot": None,
    "formatkit.jvm.j9": None,
    "formatkit.jvm.j9.object_layout": None,
    "formatkit.plugins": None,
    "formatkit.plugins.hotspot": None,
    "formatkit.plugins.hotspot.reloc": None,
    "formatkit.plugins.j9": None,
    "formatkit.plugins.stackmap.provider": ["PackedStackMaps", "StackMap", "StackMapProvider"],
}


def public_objects():
    for module_name, names in MODULES.items():
        module = importlib.import_module(module_name)
        for name in sorted(names or module.__all__):
            yield f"{module_name}.{name}", getattr(module, name)


def is_ours(thing):
    return (inspect.isclass(thing) or inspect.isroutine(thing)) and thing.__module__.startswith("formatkit")


def parameters(thing):
    """Such as "(input, /, at=…, *, name=…)"; empty for what is not called, or not ours."""
    is_plain_error = inspect.isclass(thing) and issubclass(thing, BaseException) and "__init__" not in vars(thing)
    if not getattr(thing, "__module__", None) or not is_ours(thing) or is_plain_error or hasattr(thing, "__members__"):
        return ""
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in inspect.signature(thing).parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "…")


def members(cls):
    """Its own and those that it inherits from our classes, with the attributes that a constructor sets."""
    names = set()
    for owner in filter(is_ours, cls.__mro__):
        names |= {*vars(owner), *inspect.get_annotations(owner)}
        if inspect.isfunction(init := vars(owner).get("__init__")) and not init.__code__.co_filename.startswith("<"):
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(init)))):
                if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
                    names.add(node.attr)
    return sorted(name for name in names if not name.startswith("_"))


def listing(hookspecs):
    """By name, its parameters."""
    lines = {}
    for name, thing in public_objects():
        lines[name] = parameters(thing)
        for member in members(thing) if inspect.isclass(thing) and is_ours(thing) else ():
            lines[f"{name}.{member}"] = parameters(getattr(thing, member, None))
    for name, hook in vars(hookspecs).items():
        if hasattr(hook, "formatkit_spec"):
            lines[f"hook {name}"] = parameters(hook)
    for verb in VERBS:
        parser = argparse.ArgumentParser(add_help=False)
        verb_module(verb).add_arguments(parser)
        lines[f"command {verb}"] = ""
        lines |= {f"command {verb} {flag}": "" for action in parser._actions for flag in action.option_strings}
    return lines
