"""The HotSpot VM as a whole: how it ran and crashed, its structures by name, its classes and their stack maps."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Describer, Format, Input, LayoutProvider, hookimpl, lazy
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot import CLASS_FIELDS, HotSpotFormat
from formatkit.plugins.stackmap.provider import StackMapProvider

if TYPE_CHECKING:
    from formatkit import Layouts

_STACK_MAP_FIELDS = (
    "ConstMethod._stackmap_data",
    "ConstMethod._code_size",
    "Method._access_flags",
    "ConstantPool._tags",
    "ConstantPool._resolved_klasses|CodeCache._heap",
)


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
    reads_user_data = False
    requires = CLASS_FIELDS

    tree = lazy.function(f"{__name__}.classes:tree")
    table = lazy.function(f"{__name__}.classes:table")
    places = lazy.function(f"{__name__}.classes:places")
    ranges = lazy.function(f"{__name__}.classes:ranges")


class HotSpot(Describer, LayoutProvider, StackMapProvider):
    reads_user_data = False

    describe = lazy.function(f"{__name__}.describing:describe")
    secrets = lazy.function(f"{__name__}.describing:secrets")
    stack_maps = lazy.function(f"{__name__}.classes:stack_maps")
    stack_map_at = lazy.function(f"{__name__}.classes:stack_map_at")

    def layouts(self, input: Input) -> Layouts | None:
        vm = hotspot.find(input)
        return vm.layouts if vm else None

    def applies(self, input: Input) -> bool:
        # Every listing of a class file asks this, and need not load the VM's library.
        return input.source.process is not None and hotspot.find(input) is not None

    def unavailable(self, input: Input) -> str | None:
        return hotspot.require(input).layouts.lacking((*CLASS_FIELDS, *_STACK_MAP_FIELDS))


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Classes())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(HotSpot())
