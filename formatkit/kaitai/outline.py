"""Splits a spec in two: what the compiler is given, and what the adapter is told."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from formatkit.errors import UsageError
from formatkit.kaitai import field_shapes
from formatkit.kaitai.document import Document, Keys, inherited, members, types_in
from formatkit.kaitai.schema import CUSTOM_PROCESS, SPEC_VERSION, class_name
from formatkit.model.text import did_you_mean, parse_integer

_PARTS = ("params", "seq", "instances")
_PROSE = ("doc", "doc-ref", "title", "application", "license", "xref", "tags", "file-extension")
_FIELD_KEYS = (
    "consume", "contents", "doc", "doc-ref", "encoding", "enum", "eos-error", "id", "if", "include", "io", "pad-right",
    "parent", "pos", "process", "repeat", "repeat-expr", "repeat-until", "size", "size-eos", "terminator", "type",
    "valid", "value",
)  # fmt: skip
_BUILT_IN_TYPE = re.compile(r"[usfb][0-9]+([bl]e)?|strz?")
_WITHOUT_BYTE_ORDER = re.compile("[usf][248]")
_BUILT_IN_PROCESS = re.compile(r"\s*(zlib\s*$|(xor|rol|ror)\s*\()")
_PROCESS_NAME = re.compile(r"^\s*[a-z][a-z0-9_.]*")


def for_compiler(document: Document) -> dict[str, Any]:
    """The spec without its prose, which the compiler would paste into the code unescaped."""
    data = copy.deepcopy(document.data)
    for keys, type in types_in(data):
        enum_values = [value for _, enum in members(type, "enums") for value in enum.values()]
        fields = [field for part in _PARTS for _, field in members(type, part)]
        for owner in (type, type.get("meta"), *fields, *enum_values):
            if isinstance(owner, dict):
                for key in [key for key in owner if key in _PROSE or key.startswith("-")]:
                    del owner[key]
        for _, enum in members(type, "enums"):
            for key in _wide_keys(enum):
                enum[str(_stand_in(key))] = enum.pop(str(key))
        for field in fields:
            if "process" in field and not _BUILT_IN_PROCESS.match(str(field["process"])):
                # The compiler would import a class of that name. The stream looks it up instead.
                field["process"] = _PROCESS_NAME.sub(CUSTOM_PROCESS, str(field["process"]))
        _check_fields(document, keys, type)
    return data


def restore_wide_enums(code: str, documents: Sequence[Document]) -> str:
    """The compiler takes no enum value of 2**63 or more, so it was given stand-ins for them."""
    types = (type for document in documents for _, type in types_in(document.data))
    for key in (key for type in types for _, enum in members(type, "enums") for key in _wide_keys(enum)):
        code = code.replace(f" = {_stand_in(key)}\n", f" = {key}\n")
    return code


def for_adapter(documents: Sequence[Document]) -> dict[str, Any]:
    """The SPEC of the module for a spec and its imports, which have compiled."""
    root, reaching = documents[0], _types_that_reach_out(documents)
    types = {
        ".".join(map(class_name, (document.id, *keys[1::2]))): _describe_type(document, keys, type, reaching)
        for document in documents
        for keys, type in types_in(document.data)
    }
    return {
        "version": SPEC_VERSION,
        "id": root.id,
        "title": title_of(root),
        "root": class_name(root.id),
        "types": types,
    }


def title_of(document: Document) -> str:
    return str(document.data["meta"].get("title") or _doc(document.data).partition("\n")[0])


def parameters_of(document: Document) -> list[dict[str, Any]]:
    """The root's, as keywords for FieldSpec."""
    return [_describe_field("params", key, field, "") for key, field in members(document.data, "params")]


def check_names(documents: Sequence[Document]) -> None:
    """Raise UsageError for a key, type or enum that is unknown. It finds most faults, with no compiler."""
    types = [(document, keys, type) for document in documents for keys, type in types_in(document.data)]
    type_names = {keys[-1] if keys else document.id for document, keys, _ in types}
    enum_names = {name for _, _, type in types for name, _ in members(type, "enums")}
    for document, keys, type in types:
        _check_fields(document, keys, type)
        for part in ("seq", "instances"):
            for key, field in members(type, part):
                used = [name for name in field_shapes.type_names(field) if not _BUILT_IN_TYPE.fullmatch(name)]
                if unknown := next((name for name in used if name not in type_names), None):
                    cause = f"unable to find type '{unknown}'{did_you_mean(unknown, type_names)}"
                    raise document.error((*keys, part, key, "type"), cause)
                if "enum" in field and (name := str(field["enum"]).rpartition("::")[2]) not in enum_names:
                    raise document.error((*keys, part, key, "enum"), f"unable to find enum '{name}'")


def _wide_keys(enum: dict[str, Any]) -> list[int]:
    return [int(key) for key in enum if re.fullmatch("[1-9][0-9]{18,19}", key) and (1 << 63) <= int(key) < (1 << 64)]


def _stand_in(key: int) -> int:
    return hash(key) ^ 0x5EED_5EED_5EED_5EED


def _check_fields(document: Document, keys: Keys, type: dict[str, Any]) -> None:
    for part in _PARTS:
        for key, field in members(type, part):
            # The compiler would report what a misspelt key leaves missing, not the key.
            for unknown in (name for name in field if name not in _FIELD_KEYS and not name.startswith("-")):
                guess = did_you_mean(unknown, _FIELD_KEYS)
                raise document.error((*keys, part, key, unknown), f"a field has no key {unknown}{guess}")


def _types_that_reach_out(documents: Sequence[Document]) -> set[str]:
    """The names of the types in or below which an instance has a position. Types of one name count as one."""
    reaching, users = set(), defaultdict(set)
    for document in documents:
        for keys, type in types_in(document.data):
            name = keys[-1] if keys else document.id
            if any("value" not in field for _, field in members(type, "instances")):
                reaching.add(name)
            for used in (used for _, field in members(type, "seq") for used in field_shapes.type_names(field)):
                users[used].add(name)
    untried = list(reaching)
    while untried:
        found = users[untried.pop()] - reaching
        reaching |= found
        untried += found
    return reaching


def _describe_type(document: Document, keys: Keys, type: dict[str, Any], reaching: set[str]) -> dict[str, Any]:
    described: dict[str, Any] = {"doc": _doc(type), "has_text": "to-string" in type}
    described |= {"name": keys[-1] if keys else document.id, "preview": str(type.get("-webide-representation") or "")}
    endian, encoding = inherited(document, keys, "endian"), inherited(document, keys, "encoding")
    decides_endian = isinstance(type.get("meta"), dict) and isinstance(type["meta"].get("endian"), dict)
    for part in _PARTS:
        described[part] = []
        for key, field in members(type, part):
            facts = _describe_field(part, key, field, endian) | _bits(document, (*keys, part, key), field, type)
            if part == "seq" or "repeat" in field:
                facts |= field_shapes.shape(field, encoding, decides_endian)
            if "repeat" in field and reaching.intersection(field_shapes.type_names(field)):
                facts["reaches_out"] = True
            described[part].append(facts)
    return {key: value for key, value in described.items() if value}


def _type_name(field: dict[str, Any], endian: str) -> str | None:
    """Of one element. A structure has its own, since a switch may choose it."""
    type = field.get("type")
    if not isinstance(type, str) or not _BUILT_IN_TYPE.fullmatch(type):
        return None
    return type + endian if _WITHOUT_BYTE_ORDER.fullmatch(type) else type


def _describe_field(part: str, key: str, field: dict[str, Any], endian: str) -> dict[str, Any]:
    described = {
        "name": key if part == "instances" else _id(key, field),
        "doc": _doc(field),
        "type": field.get("type") if part == "params" else None,
        "enum": None if "value" in field else field.get("enum"),
        "type_name": _type_name(field, endian),
        "process": field.get("process"),
        "repeated": "repeat" in field,
        "positioned": part == "instances" and "value" not in field,
        "computed": part == "instances" and "value" in field,
        "hidden": field.get("-hidden") is True,
        "address": field.get("-address") is True,
    }
    return {key: value for key, value in described.items() if value}


def _bits(document: Document, keys: Keys, field: dict[str, Any], type: dict[str, Any]) -> dict[str, Any]:
    if (bits := field.get("-bits")) is None:
        return {}
    keys = (*keys, "-bits")
    if "value" not in field or not isinstance(bits, dict) or set(bits) != {"of", "mask"}:
        raise document.error(keys, "-bits goes on a value instance, as in `-bits: {of: flags, mask: 0x0f}`")
    if bits["of"] not in _names(type):
        raise document.error(keys, f"-bits is of {bits['of']}, which is no field of this type")
    if bits["mask"] in _names(type) + _names(document.data):
        return {"bits": (bits["of"], bits["mask"])}
    try:
        return {"bits": (bits["of"], parse_integer(str(bits["mask"])))}
    except UsageError:
        raise document.error(
            keys, f"the mask {bits['mask']} is no number, nor a name in this type or the root"
        ) from None


def _names(type: dict[str, Any]) -> list[str]:
    return [key if part == "instances" else _id(key, field) for part in _PARTS for key, field in members(type, part)]


def _id(index: str, field: dict[str, Any]) -> str:
    id = field.get("id")
    return f"_unnamed{index}" if id is None else str(id)


def _doc(owner: dict[str, Any]) -> str:
    references = owner.get("doc-ref") or []
    lines = [f"See {reference}" for reference in (references if isinstance(references, list) else [references])]
    return "\n".join([str(owner.get("doc") or "").strip(), *lines]).strip()
