"""Class files, alone or in a folder, jar or jmod. They also feed `stackmap`."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from formatkit import AT, MEMBER, CodeListing, Column, Finding, Format, Input, Place, hookimpl, lazy
from formatkit.plugins.stackmap.provider import PackedStackMaps, StackMap, StackMapProvider

MAGIC = b"\xca\xfe\xba\xbe"
OLDEST_VERSION, NEWEST_VERSION = 45, 71

_places: Callable[..., Iterable[Place]] = lazy.function(f"{__name__}.decoder:places")
_packs: Callable[..., Iterable[PackedStackMaps | StackMap | Finding]] = lazy.function(f"{__name__}.packing:packs")


class ClassFiles(Format):
    name = "classfile"
    summary = "a Java class file, alone or in a folder, jar or jmod"
    columns = (
        AT,
        Column("name", help="the class, as java/lang/String"),
        Column("major_version", "integer", "the class-file version"),
        Column("minor_version", "integer", "65535 if it uses preview features", detail=True),
        Column("release", help="the Java release of that version"),
        Column("superclass"),
        Column("field_count", "integer"),
        Column("method_count", "integer"),
        Column("size", "integer", "bytes", quantity=True),
        MEMBER,
    )
    identity = ("name",)
    views = (CodeListing("Bytecode", ("methods[*].attributes[*].info.instructions",), ("stack", "locals")),)
    magic = MAGIC
    reads_user_data = False

    decode = lazy.function(f"{__name__}.decoder:decode")
    batches = lazy.function(f"{__name__}.decoder:batches")
    check = lazy.function(f"{__name__}.decoder:check")

    def probe(self, input: Input) -> bool:
        return is_class_file(input)

    def applies(self, input: Input) -> bool:
        return is_class_file(input) or bool(class_members(input))

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        return _places(input, address) if is_class_file(input) else ()


class ClassFileStackMaps(StackMapProvider):
    reads_user_data = False

    stack_maps = lazy.function(f"{__name__}.decoder:stack_maps")
    check = lazy.function(f"{__name__}.verification:check")

    def applies(self, input: Input) -> bool:
        return ClassFiles().applies(input)

    def packed_stack_maps(self, input: Input) -> Iterable[PackedStackMaps | StackMap | Finding]:
        return _packs(input) if input.source.archive else super().packed_stack_maps(input)

    def stack_map_at(self, input: Input, address: int) -> StackMap | None:
        # An address in an archive is one of its packed bytes, not of a member.
        return None if input.source.archive else super().stack_map_at(input, address)


def is_class_file(input: Input) -> bool:
    if input.source.archive or input.source.process:
        return False
    head, absent = input.memory.peek(input.start, 8)
    # A Mach-O universal binary has the same magic, and then its small number of architectures.
    return head.startswith(MAGIC) and (absent is not None or int.from_bytes(head[4:]) >= OLDEST_VERSION)


def class_members(input: Input) -> list[str]:
    return input.cached(_class_members)


def _class_members(input: Input) -> list[str]:
    names = input.source.archive.names() if input.source.archive else ()
    # macOS stores a file's metadata beside it, as ._Name.class.
    return [name for name in names if name.endswith(".class") and not name.rpartition("/")[2].startswith("._")]


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(ClassFiles())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(ClassFileStackMaps())
