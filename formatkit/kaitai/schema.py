"""What the adapter must know of a spec, which a generated module carries as its SPEC."""

from __future__ import annotations

import keyword
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache, reduce
from itertools import accumulate
from types import ModuleType
from typing import Any, cast

from formatkit.errors import UsageError

SPEC_VERSION = 1
"""Of SPEC, and of the calls that generated code makes. Published plugins rely on both."""


_NAMES_KEPT = 256
_FIELDS_AN_OFFSET = 8

CUSTOM_PROCESS = "custom_process"
"""The name under which the compiler is given each `process` that is not its own."""


def is_reserved(name: str) -> bool:
    """Python's keywords, and the one name that it allows no member of an enum."""
    return keyword.iskeyword(name) or name == "mro"


def python_name(name: str) -> str:
    """A spec's name, as generated code spells it. No spec has a name with this suffix."""
    return f"{name}_K" if is_reserved(name) else name


def spec_name(name: str) -> str:
    return name.removesuffix("_K")


def class_name(id: str) -> str:
    return python_name("".join(word[:1].upper() + word[1:] for word in id.split("_")))


BY_DATA, BY_ROOT, BY_NOTHING = -1, 98, 99
"""What decides a part of a field's shape. The numbers between are structures: 0 its own, 1 that one's parent."""


@dataclass(frozen=True)
class FieldSpec:
    """A parameter, a field of the sequence, or an instance, which is `positioned` or `computed`.

    `count_by` says what decides whether and how often it is there, `size_by` its size if it is `sized`, and `type_by`
    its type. `check` is "range" or "set" for the values that it allows, or "other". A string's `text` is its encoding,
    its padding, its terminator and whether that is included. It `reaches_out` if an instance below it has a position.
    """

    name: str
    doc: str | None = None
    type: str | None = None
    enum: str | None = None
    process: str | None = None
    repeated: bool = False
    positioned: bool = False
    computed: bool = False
    hidden: bool = False
    address: bool = False
    bits: tuple[str, int | str] | None = None
    type_name: str | None = None
    count_by: int = BY_NOTHING
    size_by: int = BY_NOTHING
    type_by: int = BY_NOTHING
    sized: bool = False
    check: str | None = None
    text: tuple[str, int | None, int | None, bool] | None = None
    reaches_out: bool = False

    @property
    def process_name(self) -> str:
        return str(self.process).partition("(")[0].strip()

    @cached_property
    def attribute(self) -> str:
        return python_name(self.name)

    @cached_property
    def slot(self) -> str:
        """The attribute that holds an instance's value once it is known."""
        return f"_m_{self.name}"


class TypeSpec:
    def __init__(self, data: dict[str, Any]) -> None:
        self.doc: str | None = data.get("doc")
        self.has_text: bool = data.get("has_text", False)
        self.name: str | None = data.get("name")
        self.preview: str | None = data.get("preview")
        self.params, self.seq, self.instances = (
            [FieldSpec(**field) for field in data.get(part, ())] for part in ("params", "seq", "instances")
        )
        self.fields = {field.name: field for field in (*self.seq, *self.instances)}
        self.follows_offsets = any(instance.positioned for instance in self.instances)
        # A guess at the fields that its instances will read.
        self.instance_weight = sum(_FIELDS_AN_OFFSET if field.positioned else 1 for field in self.instances)
        self.names = {*self.fields, *(param.name for param in self.params)}


class Schema:
    """The types of a generated module."""

    def __init__(self, module: ModuleType) -> None:
        spec = getattr(module, "SPEC", {})
        if spec.get("version") != SPEC_VERSION:
            raise UsageError(f"{module.__name__} is no parser that this formatkit knows; run `formatkit compile`")
        self.id: str = spec["id"]
        self.title: str = spec["title"]
        self.root_class: type = getattr(module, spec["root"])
        self._module = module
        self._data = spec["types"]
        self._types: dict[type, TypeSpec] = {}
        self._namers: dict[type[IntEnum], Callable[[int], Any]] = {}
        self.root = self.of(self.root_class)

    def enum(self, path: str, within: type | None = None) -> type[IntEnum]:
        """The enum that a class, by default the root's, calls by a name such as "animal" or "other_spec::animal"."""
        names = [class_name(name) for name in path.split("::")]
        scopes = accumulate((within or self.root_class).__qualname__.split("."), getattr, initial=self._module)
        nearest = [scope for scope in scopes if hasattr(scope, names[0])][-1]
        return cast(type[IntEnum], reduce(getattr, names, nearest))

    def namer(self, enum: type[IntEnum]) -> Callable[[int], str | int]:
        """Gives a number's name in an enum, or else the number. Tables that share it are joined quickly."""
        if enum not in self._namers:
            names: dict[Any, Any] = {member.value: spec_name(member.name) for member in enum}
            self._namers[enum] = lru_cache(_NAMES_KEPT)(lambda number: names.get(number, number))
        return self._namers[enum]

    def of(self, parser_class: type) -> TypeSpec:
        if (known := self._types.get(parser_class)) is None:
            known = self._types[parser_class] = TypeSpec(self._data[parser_class.__qualname__])
        return known
