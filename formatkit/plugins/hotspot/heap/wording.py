"""Objects and their values in a few words."""

from __future__ import annotations

import json

import numpy as np

from formatkit import plural
from formatkit.jvm import hotspot, or_none

STRING = "java/lang/String"
BOXES = {
    f"java/lang/{name}" for name in ("Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double")
}

_LONGEST_STRING = 80


def describe(vm: hotspot.Vm, oop: int) -> str:
    """Such as `java/lang/String "text"`, `java/lang/Integer 7` or `[B of 12 elements`."""
    name = hotspot.oops(vm).class_name(oop)
    content = or_none(_content, vm, oop, name)
    return name if content is None else f"{name} {content}"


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
