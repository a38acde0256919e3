"""What a spec's text says of a field's shape. FieldSpec explains the keys."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from formatkit.errors import UsageError
from formatkit.kaitai.schema import BY_DATA, BY_NOTHING, BY_ROOT
from formatkit.model.text import parse_integer

_STRING = re.compile(r"'[^']*'" + r'|"(?:[^"\\]|\\.)*"')
_NAMES = re.compile(r"(?<![\w.])[A-Za-z_][\w:]*(?:\s*\.\s*\w+)*")
_CHANGING = re.compile(r"\b(_io|_index)\b|\{")
_WORDS = {"true", "false", "and", "or", "not", "_"}
_WIDE_ENCODING = re.compile(r"(utf|ucs)\W?(16|32|2|4)", re.IGNORECASE)
_PARAMETERS = re.compile(r"\(.*", re.DOTALL)


def shape(field: Mapping[str, Any], encoding: str | None, decides_endian: bool) -> dict[str, Any]:
    """`encoding` is the default for its strings. It is in a type that `decides_endian` by its own data, or not."""
    type, repeat = field.get("type"), field.get("repeat")
    sized = "size" in field
    count_by = _decided_by(field.get("if"), field.get("repeat-expr")) if repeat in (None, "expr") else BY_DATA
    if isinstance(type, dict):
        type_by = _decided_by(type.get("switch-on"), *type.get("cases", ()))
        # A case may be a string that runs to its terminator.
        type_by = BY_DATA if any(case in ("str", "strz") for case in type.get("cases", {}).values()) else type_by
    else:
        type_by = BY_NOTHING
    is_open_ended = field.get("size-eos") or (not sized and ("terminator" in field or type == "strz"))
    # Only a string's trimming is described, and `parent` leads `_parent` elsewhere.
    is_trimmed = type not in ("str", "strz") and ("terminator" in field or "pad-right" in field)
    if is_open_ended or is_trimmed or decides_endian or "parent" in field:
        type_by = BY_DATA
    levels = {"count_by": count_by, "size_by": _decided_by(field.get("size")), "type_by": type_by}
    facts = {"sized": sized, "check": _check(field), "text": _text(field, encoding) if sized else None}
    return {key: level for key, level in levels.items() if level != BY_NOTHING} | {
        key: fact for key, fact in facts.items() if fact
    }


def type_names(field: Mapping[str, Any]) -> list[str]:
    """The last part of the name of each type that a field may have."""
    type = field.get("type")
    cases = type.get("cases") if isinstance(type, dict) else None
    # What has the wrong shape is left for the compiler to report.
    types = [name for name in (cases.values() if isinstance(cases, dict) else [type]) if isinstance(name, str)]
    return [_PARAMETERS.sub("", name).rpartition("::")[2].strip() for name in types]


def _decided_by(*expressions: Any) -> int:
    """The nearest thing that any of them depends on."""
    levels = []
    for expression in (str(each) for each in expressions if not isinstance(each, int | None)):
        if _CHANGING.search(expression):
            return BY_DATA
        for name in _NAMES.findall(_STRING.sub("0", expression)):
            steps = [step.strip() for step in name.split(".")]
            if steps[0] == "_root":
                levels.append(BY_ROOT)
            elif "::" not in steps[0] and steps[0] not in _WORDS:
                levels.append(next((count for count, step in enumerate(steps) if step != "_parent"), len(steps)))
    # What depends on the root and on something nearer would have to meet two conditions.
    return BY_DATA if BY_ROOT in levels and min(levels) < BY_ROOT else min(levels, default=BY_NOTHING)


def _check(field: Mapping[str, Any]) -> str | None:
    if "contents" in field:
        return "set"
    if (valid := field.get("valid")) is None:
        return None
    rules = valid if isinstance(valid, dict) else {"eq": valid}
    bounds = [bound for rule in rules.values() for bound in (rule if isinstance(rule, list) else [rule])]
    if "expr" in rules or _decided_by(*bounds) != BY_NOTHING:
        return "other"
    return "range" if set(rules) <= {"min", "max"} else "set"


def _text(field: Mapping[str, Any], encoding: str | None) -> tuple[str, int | None, int | None, bool] | None:
    encoding = str(field.get("encoding") or encoding)
    # In these, a terminator takes several bytes.
    if field.get("type") not in ("str", "strz") or (field["type"] == "strz" and _WIDE_ENCODING.match(encoding)):
        return None
    terminator = field.get("terminator", 0 if field["type"] == "strz" else None)
    pad, terminator = (_byte(byte) for byte in (field.get("pad-right"), terminator))
    return encoding, pad, terminator, field.get("include") is True


def _byte(value: Any) -> int | None:
    try:
        return None if value is None else parse_integer(str(value))
    except UsageError:
        return None
