"""The Java heap: its objects, what fills it, and a heap dump for other tools."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit import (
    AT,
    Column,
    Exporter,
    Format,
    Input,
    MasterDetail,
    Option,
    Options,
    Sizes,
    UnavailableError,
    Verb,
    hookimpl,
    jvm,
    lazy,
)
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot import CLASS_FIELDS, HotSpotFormat, is_snapshot

if TYPE_CHECKING:
    import argparse
    from collections.abc import Iterable

    from formatkit import Place, Table

_VIEWS = f"{__name__}.views"
_places = lazy.function(f"{__name__}.trees:places")


class JavaObjects(HotSpotFormat):
    name = "hotspot.object"
    summary = "an object in the Java heap; grouped by class, the histogram"
    options = (Option("live", "boolean", "only reachable objects, which needs the heap's graph", default=False),)
    columns = (
        AT,
        Column("address", "address", "the object", detail=True),
        Column("class", help="its class"),
        Column("size", "integer", "its own bytes, with header and padding", quantity=True),
        Column("length", "integer", "an array's elements; null for any other object"),
        Column("space", help="eden, survivor, old or humongous, where the VM says which"),
        Column("klass", "address", "its Klass, which tells apart classes of one name", detail=True),
    )
    identity = ("address", "class")
    views = (
        MasterDetail(
            "Heap",
            lazy.function(f"{_VIEWS}:histogram"),
            lazy.function(f"{_VIEWS}:instances"),
            None,
            name,
            "the histogram, and the objects of each class",
        ),
        Sizes("Leaks", lazy.function(f"{_VIEWS}:suspects"), "what keeps most of the heap alive, as a treemap"),
    )
    cost = "heavy"
    reads_user_data = True
    # Its roots are on stacks, and that of a running thread is walked from its registers.
    reads_registers = True
    requires = (
        *CLASS_FIELDS, "Universe._collectedHeap", "CollectedHeap._reserved", "java_lang_Class._oop_size_offset",
        "ThreadLocalAllocBuffer._top", "InstanceKlass._nonstatic_oop_map_size",
    )  # fmt: skip

    tree = lazy.function(f"{__name__}.trees:tree")
    batches = lazy.function(f"{__name__}.tables:batches")
    ranges = lazy.function(f"{__name__}.trees:ranges")
    check = lazy.function(f"{__name__}.checks:check")

    def list(self, input: Input, options: Options) -> Table:
        return input.listing(self, options=options).table()

    def places(self, vm: hotspot.Vm, address: int) -> Iterable[Place]:
        is_in_heap = not vm.layouts.lacking(self.requires) and address in hotspot.heap_range(vm)
        return _places(vm, address) if is_in_heap else ()

    def unavailable(self, input: Input) -> str | None:
        if (vm := self.find(input)) is None:
            return None
        if lack := super().unavailable(input):
            return lack
        if is_snapshot(input) and not jvm.or_none(_has_heap, vm):
            return "this snapshot has no Java heap, which is user data"
        return hotspot.why_unwalkable(vm)


def _has_heap(vm: hotspot.Vm) -> bool:
    spaces = [] if hotspot.why_unwalkable(vm) else hotspot.heap_spaces(vm).items
    return bool(spaces) and all(vm.memory.has(space.used.start, len(space.used)) for space in spaces)


def require_heap(input: Input) -> hotspot.Vm:
    """The VM, if its heap can be walked."""
    vm = hotspot.require(input)
    if lack := JavaObjects().unavailable(input):
        raise UnavailableError(f"{JavaObjects.name} is unavailable: {lack}")
    return vm


class HeapReport(Verb):
    name = "heap"
    summary = "Say what fills the Java heap: the biggest classes, then the leak suspects with their paths from a root."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        only = parser.add_mutually_exclusive_group().add_argument
        only("--histogram", action="store_true", help="only the classes, which takes far less time and memory")
        only("--path-to", metavar="ADDR", help="only what keeps the object at this address alive")
        parser.add_argument("--all", action="store_true", help="every class, suspect and step")
        parser.add_argument("--json", action="store_true", help="a line of JSON for each suspect, or for each class")

    run = lazy.function(f"{__name__}.report:run")


class HeapDump(Exporter):
    name = "hprof"
    summary = "HotSpot's Java heap with its roots and stacks, as MAT and VisualVM read it"

    write = lazy.function(f"{__name__}.hprof:write")


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(JavaObjects())


@hookimpl
def register_verbs(register: Callable[[Verb], None]) -> None:
    register(HeapReport())


@hookimpl
def register_exporters(register: Callable[[Exporter], None]) -> None:
    register(HeapDump())
