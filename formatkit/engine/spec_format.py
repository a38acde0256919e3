"""A format that is nothing but a spec."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from formatkit import lazy
from formatkit.engine.format import Format
from formatkit.engine.input import Input
from formatkit.errors import PluginError, UsageError
from formatkit.kaitai.schema import FieldSpec, Schema, python_name, spec_name
from formatkit.memory.space import Memory
from formatkit.model.node import Node
from formatkit.model.option import Option, Options
from formatkit.model.text import parse_integer
from formatkit.sources.raw import raw_file

if TYPE_CHECKING:
    from formatkit.kaitai import adapter, tree
else:
    adapter = lazy.module("formatkit.kaitai.adapter")
    tree = lazy.module("formatkit.kaitai.tree")

_Kind = Literal["text", "integer", "address", "boolean", "float", "bytes"]
_KINDS: dict[str, _Kind] = {
    "str": "text", "bytes": "bytes", "bool": "boolean", "b1": "boolean", "f4": "float", "f8": "float",
}  # fmt: skip


class SpecProcess(ABC):
    """A provider of a `process` that Kaitai does not have, such as a cipher. `name` is as specs spell it."""

    name: str

    @abstractmethod
    def decode(self, data: bytes, *arguments: Any) -> bytes:
        """What a field's stored bytes become. `arguments` are those that the spec gives."""


class SpecFormat(Format):
    """Decodes with the generated module of the name `parser`, which is imported when it is first needed.

    The options are the spec's parameters. An input that starts with `magic` is taken to be of this
    format. Subclass it to decorate the tree, or to add a listing or a check.
    """

    def __init__(self, name: str, parser: str, summary: str = "", magic: bytes = b"") -> None:
        self.name = name
        self.summary = summary
        self._parser = parser
        self.magic = magic

    @cached_property
    def options(self) -> tuple[Option, ...]:  # type: ignore[override]
        try:
            params = self._params
        except PluginError:
            return ()  # Listing the formats must go on, so only `decode` reports this.
        return options_of(self.name, params, self._choices)

    def probe(self, input: Input) -> bool:
        memory, magic = input.memory, self.magic
        plain = bool(magic) and not input.source.process and memory.has(input.start, len(magic))
        return plain and memory.read(input.start, len(magic)) == magic

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        size = None
        if at is None and (packed := self._packed_memory(input)):
            at, size = input.start, packed.present(input.start)
            root = self._tree(input, packed, at, size, options)
            root.space = packed
            return root
        if at is None:
            at, size = input.start, input.memory.present(input.start)
            if input.source.process:
                raise UsageError(f"{input.name} is a dump; give the address of {self.name} with --at, or use --raw")
            if input.source.archive and not size:
                raise UsageError(f"{input.name} holds many files; name one with --member")
        return self._tree(input, input.memory, at, size, options)

    def _packed_memory(self, input: Input) -> Memory | None:
        """The bytes of the file itself, if it was unpacked and this is the format of its packing."""
        source = input.source
        if not (self.magic and source.packing and source.path and source.path.is_file() and not source.process):
            return None
        own = raw_file(source.path, input.settings)
        source.resources.push(own.resources)
        own.memory.name = f"the {source.packing[0]} data"
        return own.memory if own.memory.peek(input.start, len(self.magic)).data == self.magic else None

    def _tree(self, input: Input, memory: Memory, at: int, size: int | None, options: Options) -> Node:
        params = {param.name: self._argument(param, options[param.name]) for param in self._params}
        processes = {process.name: process.decode for process in input.registry.providers(SpecProcess)}
        root = adapter.read(
            self._schema,
            memory,
            at,
            size,
            params,
            input.limits,
            lazy=True,
            processes=processes,
            progress=input.progress,
            keep_open=input.keep_open_for,
            is_patient=True,
        )
        return tree.Tree(root, complete=True).root(self.name)

    def _choices(self, enum: str) -> str:
        return ", ".join(map(spec_name, self._schema.enum(enum).__members__)) + " or a number"

    def _argument(self, param: FieldSpec, value: Any) -> Any:
        if not param.enum:
            if (allowed := _integers(param.type or "")) and value not in allowed:
                raise UsageError(
                    f"option {param.name}: a {param.type} is from {allowed[0]} to {allowed[-1]}, not {value}"
                )
            return value
        enum = self._schema.enum(param.enum)
        if (member := enum.__members__.get(python_name(value))) is not None:
            return member
        try:
            number = parse_integer(value)
        except UsageError:
            raise UsageError(f"option {param.name}: {value!r} is not {self._choices(param.enum)}") from None
        return next((member for member in enum if member == number), number)

    @property
    def _params(self) -> Sequence[FieldSpec]:
        return [param for param in self._schema.root.params if param.type != "io"]

    def _load(self) -> ModuleType:
        return importlib.import_module(self._parser)

    @cached_property
    def _schema(self) -> Schema:
        try:
            return Schema(self._load())
        except Exception as error:
            raise PluginError(self.name, f"could not load its parser: {type(error).__name__}: {error}") from error


def options_of(
    format: str, params: Sequence[FieldSpec], choices: Callable[[str], str] | None = None
) -> tuple[Option, ...]:
    """A spec's parameters as options. `choices` words the values of an enum."""
    options = []
    for param in (param for param in params if param.type != "io"):
        doc = " ".join((param.doc or "").split()).removesuffix(".")
        help = "; ".join(filter(None, (doc, param.enum and choices and choices(param.enum))))
        options.append(Option(param.name, _kind(format, param), help, required=True))
    return tuple(options)


def _integers(type: str) -> range | None:
    """The values of an integer type."""
    if type in _KINDS or not (type[1:].isdecimal() and type[0] in "usb"):
        return None
    bits = int(type[1:]) * (1 if type[0] == "b" else 8)
    count = 1 << bits
    return range(-count // 2, count // 2) if type[0] == "s" else range(count)


def _kind(format: str, param: FieldSpec) -> _Kind:
    type = "str" if param.enum else param.type or "bytes"
    if type in _KINDS:
        return _KINDS[type]
    if _integers(type):
        return "address" if param.address else "integer"
    raise UsageError(f"{format} takes {param.name} of type {type}, which only another spec can give it")
