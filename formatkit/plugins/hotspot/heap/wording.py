"""Objects, their values and the paths to them, in a few words."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

import numpy as np

from formatkit import plural
from formatkit.jvm import hotspot, or_none

STRING = "java/lang/String"
BOXES = {
    f"java/lang/{name}" for name in ("Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double")
}

_LONGEST_STRING = 80
_STEPS_AT_EACH_END = 8
_ROOTS = {"jni_global": "a JNI global reference", "vm": "the VM itself"}


def describe(vm: hotspot.Vm, oop: int) -> str:
    """Such as `java/lang/String "text"`, `java/lang/Integer 7` or `[B of 12 elements`."""
    name = hotspot.oops(vm).class_name(oop)
    content = or_none(_content, vm, oop, name)
    return name if content is None else f"{name} {content}"


def root_text(root: hotspot.Root) -> str:
    return root.thread.title if root.thread else _ROOTS.get(root.kind, "a class")


def path_text(steps: Sequence[hotspot.Step], is_cut: bool = True) -> str:
    """Such as "static Cache.entries → HashMap.table". A long one loses its middle if it `is_cut`."""
    words = list(_step_texts(steps))
    if is_cut and (hidden := len(words) - 2 * _STEPS_AT_EACH_END) > 1:
        words[_STEPS_AT_EACH_END:-_STEPS_AT_EACH_END] = [f"({hidden:,} more steps)"]
    return " → ".join(words)


def _step_texts(steps: Sequence[hotspot.Step]) -> Iterator[str]:
    """A class goes without its package. An array's element joins the field that holds the array."""
    text = ""
    for step in steps:
        short = step.class_name.rpartition("/")[2].removesuffix(";")
        if step.kind == "element" and text and step.repeats == 1:
            text += step.field
            continue
        if text:
            yield text
        if step.kind == "local":
            text = f"local {step.field} of {short}.{step.method}"
        elif step.kind == "element":
            text = step.field
        else:
            text = f"{'static ' if step.kind == 'static' else ''}{short}.{step.field}"
        text += f" ({step.repeats:,} times)" if step.repeats > 1 else ""
    if text:
        yield text


def primitive(vm: hotspot.Vm, at: int, signature: str) -> tuple[int | float, str | None]:
    """A field's or element's value, and a char as itself."""
    value = hotspot.oops(vm).primitive(at, signature)
    if signature == "F":
        # With no more digits than a float has.
        return float(str(np.float32(value))), None
    return value, repr(chr(int(value))) if signature == "C" else None


def _content(vm: hotspot.Vm, oop: int, name: str) -> str | None:
    objects = hotspot.oops(vm)
    if name == STRING:
        return _quoted(vm, oop)
    if name in BOXES:
        field = objects.fields(objects.klass(oop))["value"]
        value, text = primitive(vm, oop + field.offset, field.signature)
        return text or json.dumps(value)
    if name.startswith("["):
        return f"of {plural(objects.elements(oop)[1], 'element')}"
    if klass := objects.mirrored(oop):
        return f"for {vm.names.klass(klass)}"
    named = next((base for base in ("java/lang/Enum", hotspot.THREAD_CLASS) if objects.is_a(oop, base)), None)
    return _quoted(vm, objects.get(oop, "name", named)) if named else None


def _quoted(vm: hotspot.Vm, string: int) -> str | None:
    text = hotspot.oops(vm).text(string, _LONGEST_STRING)
    return None if text is None else json.dumps(text, ensure_ascii=False)
