"""A spec's YAML, and the specs that it imports."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from formatkit.errors import UsageError
from formatkit.model.text import parse_integer

_LONGEST_SPEC = 4 << 20
_MOST_VALUES = 500_000
_DEEPEST = 100
_SCALA_INT_LIMIT = 1 << 31
# The official compiler reads YAML 1.1, so specs may spell these flags "yes" or "off", and 010 is eight.
_FLAGS = {"size-eos", "consume", "include", "eos-error", "-hidden", "-address"}
_OLD_TRUTHS = {"yes": True, "on": True, "no": False, "off": False}
_OLD_OCTAL = "[-+]?0[0-7_]+"
_NUMBER = "-?[0-9]{1,40}|0x[0-9a-fA-F]+"
_LEAST_BYTE, _MOST_BYTE = -128, 255

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Document:
    """One .ksy file. `lines` gives the line of each value, by the keys that lead to it."""

    path: Path
    data: dict[str, Any]
    lines: dict[Keys, int]

    @property
    def id(self) -> str:
        return str(self.data["meta"]["id"])

    def at(self, keys: Keys) -> Any:
        """The value that some keys lead to, or None."""
        value: Any = self.data
        for key in keys:
            value = value[int(key)] if isinstance(value, list) else value.get(key) if isinstance(value, dict) else None
        return value

    def error(self, keys: Keys, cause: str) -> UsageError:
        """An error at the line of `keys`, or of as many of them as exist."""
        line = next(self.lines[keys[:n]] for n in range(len(keys), -1, -1) if keys[:n] in self.lines)
        return UsageError(f"{self.path}:{line}: {cause}")


def types_in(type: dict[str, Any], keys: Keys = ()) -> Iterator[tuple[Keys, dict[str, Any]]]:
    """A type and all those defined in it, each with the keys that lead to it."""
    yield keys, type
    for name, nested in members(type, "types"):
        yield from types_in(nested, (*keys, "types", name))


def members(type: dict[str, Any], part: str) -> list[tuple[str, dict[str, Any]]]:
    """The entries of a list or mapping. What has the wrong shape is left for the compiler to report."""
    entries = type.get(part)
    pairs = entries.items() if isinstance(entries, dict) else enumerate(entries) if isinstance(entries, list) else ()
    return [(str(key), member) for key, member in pairs if isinstance(member, dict)]


def inherited(document: Document, keys: Keys, name: str) -> str:
    """A key of `meta`, by the nearest type that has it; empty if that leaves it to the data."""
    type, value = document.data, ""
    for key in (None, *keys):
        type = type if key is None else type[key]
        if key != "types" and isinstance(meta := type.get("meta"), dict) and name in meta:
            value = meta[name] if isinstance(meta[name], str) else ""
    return value


def read_with_imports(
    path: Path, import_dirs: Sequence[Path], read: Callable[[Path], Document] | None = None
) -> list[Document]:
    """A spec, then all that it imports. Each import is renamed to the id of the spec that it found.

    `read` stands in for `read_document`, and must give a new document each time.
    """
    read = read or read_document
    documents = [read(path)]
    for document in documents:
        imports = document.data["meta"].setdefault("imports", [])
        if not isinstance(imports, list):
            raise document.error(("meta", "imports"), "imports must be a list of names")
        imports += _opaque_types_with_specs(document, import_dirs)
        for index, name in enumerate(imports):
            keys = ("meta", "imports", str(index))
            if (found := _find_import(document, str(name), import_dirs)) is None:
                searched = ", ".join(map(str, (document.path.parent, *import_dirs)))
                searched += ", nor in a folder around the spec" if str(name).startswith("/") else ""
                raise document.error(keys, f"the import {name}.ksy is not in {searched}; name its folder with -I DIR")
            imported = next((known for known in documents if known.path.samefile(found)), None)
            if imported is None:
                imported = read(found)
                if twin := next((known for known in documents if known.id == imported.id), None):
                    raise document.error(keys, f"{found} and {twin.path} both have the id {twin.id}")
                documents.append(imported)
            imports[index] = imported.id
    return documents


def read_document(path: Path) -> Document:
    reader, contents = _Reader(path), _contents(path)
    try:
        root = reader.yaml.compose(contents)
        data = None if root is None else reader.plain(root, (), root.start_mark.line + 1)
    except MarkedYAMLError as error:
        raise _syntax_error(path, contents, error) from None
    except ReaderError as error:
        if error.encoding == "unicode":
            line = _line_of(chr(error.character), contents)
            raise UsageError(f"{path}:{line}: YAML does not allow the character U+{error.character:04X}") from None
        raise UsageError(f"{path} is not {error.encoding.upper()} text; save it as UTF-8") from None
    except RecursionError:
        raise UsageError(f"{path}: nested more than {_DEEPEST} levels deep") from None
    if not isinstance(data, dict) or not isinstance(data.get("meta"), dict) or not data["meta"].get("id"):
        line = reader.lines.get(("meta",), 1)
        raise UsageError(f"{path}:{line}: a spec needs a name, as in `meta: {{id: my_format}}`")
    return Document(path, data, reader.lines)


def _syntax_error(path: Path, contents: bytes, error: MarkedYAMLError) -> UsageError:
    line = (error.problem_mark or error.context_mark).line + 1
    cause = ": ".join(filter(None, (error.context, error.problem)))
    if 0 < (suspect := _line_of("\N{NO-BREAK SPACE}", contents)) <= line:
        cause += f"; line {suspect} has a no-break space, which YAML does not take for a space"
    return UsageError(f"{path}:{line}: not valid YAML: {cause}")


def _line_of(character: str, contents: bytes) -> int:
    """The first line that has a character; 0 if none does."""
    return next((n for n, line in enumerate(contents.splitlines(), 1) if character.encode() in line), 0)


def _contents(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(_LONGEST_SPEC + 1)
    except OSError as error:
        raise UsageError(f"cannot read the spec {path}: {error.strerror}") from None
    if len(data) > _LONGEST_SPEC:
        raise UsageError(f"{path} is longer than the {_LONGEST_SPEC >> 20} MiB that a spec may be")
    return data


def _find_import(document: Document, name: str, import_dirs: Sequence[Path]) -> Path | None:
    beside = document.path.parent
    # An absolute name counts from the root of a collection of specs, which is one of the folders around this one.
    around = Path(os.path.abspath(beside)).parents
    folders = [*import_dirs, beside, *around] if name.startswith("/") else [beside, *import_dirs]
    return next(filter(os.path.isfile, (folder / f"{name.lstrip('/')}.ksy" for folder in folders)), None)


def _opaque_types_with_specs(document: Document, import_dirs: Sequence[Path]) -> list[str]:
    """An opaque type is compiled elsewhere. If its spec can be found, that is as good as an import."""
    if document.data["meta"].get("ks-opaque-types") is not True:
        return []
    used = {str(document.at(keys)) for keys in document.lines if "type" in keys[-3:]}
    defined = {keys[-1] for keys in document.lines if keys[-2:-1] == ("types",)}
    names = sorted(filter(str.isidentifier, used - defined - {document.id}))
    return [name for name in names if _find_import(document, name, import_dirs)]


class _Reader:
    """Turns YAML nodes into values that mean the same after a trip through JavaScript."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.yaml = YAML(typ="safe", pure=True)
        self.lines: dict[Keys, int] = {}

    def plain(self, node: Any, keys: Keys, line: int) -> Any:
        self.lines[keys] = line
        if len(keys) > _DEEPEST or len(self.lines) > _MOST_VALUES:
            limits = f"{_DEEPEST} levels or {_MOST_VALUES:,} values"
            raise UsageError(f"{self.path}:{line}: with its aliases expanded, the spec has more than {limits}")
        if isinstance(node, SequenceNode):
            return [self.plain(item, (*keys, str(n)), item.start_mark.line + 1) for n, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return dict(self._entries(node, keys))
        if node.value and (keys[-1:] == ("id",) or keys[-3:-2] == ("enums",)):
            return node.value  # A name, even if it is "null" or "true".
        value = self._scalar(node)
        self._require_byte(node, keys, value, line)
        return _OLD_TRUTHS.get(str(value).lower(), value) if keys and keys[-1] in _FLAGS else value

    def _require_byte(self, node: Any, keys: Keys, value: Any, line: int) -> None:
        """The compiler fails on a wide number in `contents`, or takes its digits for text."""
        is_item = keys[-2:-1] == ("contents",) and keys[-1].isdecimal() and keys[-3:-2] != ("enums",)
        is_whole = keys[-1:] == ("contents",) and node.tag.endswith(":int")
        if not (is_item or is_whole) or not re.fullmatch(_NUMBER, str(value)):
            return
        if is_whole or not _LEAST_BYTE <= parse_integer(str(value)) <= _MOST_BYTE:
            number = abs(parse_integer(str(value)))
            listed = ", ".join(f"{byte:#04x}" for byte in number.to_bytes(max(1, (number.bit_length() + 7) // 8)))
            step = f"list them in the order of the file, as in [{listed}]"
            raise UsageError(f"{self.path}:{line}: contents are bytes, not a number such as {node.value}; {step}")

    def _entries(self, node: Any, keys: Keys) -> Iterator[tuple[str, Any]]:
        own = set()
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key.value, str):
                raise UsageError(f"{self.path}:{line}: a key must be plain text; put it in quotes")
            if key.tag.endswith(":merge"):
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(merged := self.plain(base, (*keys, f"<<{len(self.lines)}"), line), dict):
                        raise UsageError(f"{self.path}:{line}: only a mapping can be merged")
                    inherited = {name: item for name, item in merged.items() if name not in own}
                    yield from inherited.items()
                continue
            name = str(self._scalar(key)) if key.tag.endswith(":int") else key.value
            if name in own:
                raise UsageError(f"{self.path}:{line}: the key {key.value} is given twice")
            own.add(name)
            yield name, self.plain(value, (*keys, name), line)

    def _scalar(self, node: Any) -> Any:
        """Floats and large integers stay text, which the compiler reads exactly."""
        if not node.tag.endswith((":int", ":bool", ":null")):
            return node.value
        try:
            is_octal = node.tag.endswith(":int") and re.fullmatch(_OLD_OCTAL, node.value)
            value = int(node.value.replace("_", ""), 8) if is_octal else self.yaml.constructor.construct_object(node)
        except (ValueError, LookupError):
            return node.value
        return str(value) if isinstance(value, int) and abs(value) >= _SCALA_INT_LIMIT else value
