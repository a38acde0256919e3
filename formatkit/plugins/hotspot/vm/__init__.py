"""The HotSpot VM as a whole: how it ran and crashed, its structures by name, its classes and their stack maps."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import (
    AT,
    Column,
    Describer,
    Description,
    Finding,
    Format,
    LayoutProvider,
    Layouts,
    Node,
    Options,
    Place,
    hookimpl,
)
from formatkit.plugins.hotspot import HotSpotFormat
from formatkit.plugins.stackmap.provider import StackMap, StackMapProvider

if TYPE_CHECKING:
    from formatkit import Input, Table


class Classes(HotSpotFormat):
    name = "hotspot.klass"
    summary = "a class that HotSpot has loaded"
    columns = (
        AT,
        Column("name", help="in the VM's form, such as java/lang/String or [I"),
        Column("kind", help="instance or array"),
        Column("loader", "address", "its ClassLoaderData"),
        Column("methods", "integer", "how many it declares", quantity=True),
    )
    identity = ("name",)

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.hotspot.vm.classes import decode

        return decode(input, self.address(input, at))

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.hotspot.vm.class_listing import list_classes

        return list_classes(input, self.columns)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        from formatkit.plugins.hotspot.vm.classes import places

        return places(input, address) if self.applies(input) else ()

    def needs(self, input: Input) -> Iterable[range]:
        from formatkit.plugins.hotspot.vm.classes import needs

        return needs(input)


class HotSpot(Describer, LayoutProvider, StackMapProvider):
    def describe(self, input: Input) -> Description | None:
        from formatkit.plugins.hotspot.vm.describing import describe

        return describe(input)

    def layouts(self, input: Input) -> Layouts | None:
        from formatkit.jvm.hotspot.vm import require_vm

        return require_vm(input).layouts if self.applies(input) else None

    def applies(self, input: Input) -> bool:
        return Classes().applies(input)

    def stack_maps(self, input: Input) -> Iterable[StackMap | Finding]:
        from formatkit.plugins.hotspot.vm.stack_maps import all_stack_maps

        return all_stack_maps(input)

    def stack_map_at(self, input: Input, address: int) -> StackMap | None:
        from formatkit.jvm.hotspot.code_cache import may_be_metadata

        if not may_be_metadata(input, address):
            return None
        from formatkit.plugins.hotspot.vm.stack_maps import stack_map_at

        return stack_map_at(input, address)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Classes())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(HotSpot())
