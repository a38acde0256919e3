"""Any structure of a VM's own type database, by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from formatkit import (
    Format,
    Input,
    InputError,
    LayoutProvider,
    Link,
    Node,
    Option,
    Options,
    UsageError,
    did_you_mean,
    hookimpl,
)

if TYPE_CHECKING:
    from formatkit import Layouts


class Structs(Format):
    name = "struct"
    summary = "any structure of the VM's own type database; its name also works as FORMAT"
    options = (Option("type", help="the structure's name, such as InstanceKlass or J9JavaVM", required=True),)
    reads_user_data = False

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        if (layouts := _layouts(input)) is None:
            raise InputError(f"{input.name} has no VM with a type database that can be read; see `formatkit info`")
        name = options["type"]
        if name not in layouts.structs:
            raise UsageError(f"this VM's type database has no {name!r}{did_you_mean(name, layouts.structs)}")
        if at is not None:
            return layouts.node(at, name, self._link)
        statics = layouts.statics_node(name, self._link)
        if not statics.children:
            raise UsageError(f"{name} has no static fields; give the address of one with --at")
        return statics

    def alias(self, input: Input, name: str) -> Mapping[str, Any] | None:
        layouts = _layouts(input)
        return {"type": name} if layouts and name in layouts.structs else None

    def _link(self, address: int, name: str) -> Link:
        return Link(address, self.name, {"type": name})


def _layouts(input: Input) -> Layouts | None:
    for provider in input.registry.providers(LayoutProvider):
        with input.surviving(provider):
            if layouts := provider.layouts(input):
                return layouts
    return None


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Structs())
