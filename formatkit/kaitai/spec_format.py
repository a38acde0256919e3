"""A format that is nothing but a spec."""

from __future__ import annotations

import importlib
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from formatkit.errors import UsageError
from formatkit.model.format import Format
from formatkit.model.node import Node
from formatkit.model.option import Option, Options

if TYPE_CHECKING:
    from formatkit.engine.input import Input
    from formatkit.kaitai.schema import FieldSpec, Schema


class SpecFormat(Format):
    """Decodes with the generated module of the name `parser`, which is imported when it is first needed.

    The options are the spec's parameters. An input that starts with `magic` is taken to be of this
    format. Subclass it to decorate the tree, or to add a listing or a check.
    """

    def __init__(self, name: str, parser: str, summary: str = "", magic: bytes = b"") -> None:
        self.name = name
        self.summary = summary
        self._parser = parser
        self._magic = magic

    @cached_property
    def options(self) -> tuple[Option, ...]:  # type: ignore[override]
        return tuple(_option(self.name, param) for param in self._schema.root.params if param.type != "io")

    def probe(self, input: Input) -> bool:
        memory, magic = input.memory, self._magic
        plain = bool(magic) and not input.source.process and memory.has(input.start, len(magic))
        return plain and memory.read(input.start, len(magic)) == magic

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.kaitai.adapter import read
        from formatkit.kaitai.tree import Tree

        size = None
        if at is None:
            if input.source.process:
                raise UsageError(f"{input.name} is a process's memory; say where the {self.name} is with --at ADDR")
            if input.source.archive:
                raise UsageError(f"{input.name} holds many files; name one with --member, or read it whole with --raw")
            at, size = input.start, input.memory.present(input.start)
        params = {param.name: options[param.name] for param in self._schema.root.params if param.name in options}
        root = read(self._schema, input.memory, at, size, params, input.limits)
        return Tree(root, complete=True).root(self.name)

    def _load(self) -> ModuleType:
        return importlib.import_module(self._parser)

    @cached_property
    def _schema(self) -> Schema:
        from formatkit.kaitai.schema import Schema

        return Schema(self._load())


def _option(format: str, param: FieldSpec) -> Option:
    return Option(param.name, _kind(format, param), " ".join((param.doc or "").split()), required=True)


def _kind(format: str, param: FieldSpec) -> Literal["text", "integer", "address", "boolean", "float", "bytes"]:
    kinds: dict[str, Any] = {"str": "text", "bool": "boolean", "b1": "boolean", "f4": "float", "f8": "float"}
    type = param.type or "bytes"
    if type[0] in "usb" and type[1:].isdecimal() and (type != "b1" or param.enum):
        return "address" if param.address else "integer"
    if type == "bytes":
        return "bytes"
    if type not in kinds:
        raise UsageError(f"{format} takes {param.name} of type {type}, which only another spec can give it")
    return kinds[type]  # type: ignore[no-any-return]
