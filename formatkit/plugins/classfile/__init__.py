"""Class files, alone or in a folder, jar or jmod. They also feed `stackmap`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import AT, MEMBER, Column, Finding, Format, Node, Options, Place, hookimpl
from formatkit.plugins.stackmap.provider import StackMap, StackMapProvider

if TYPE_CHECKING:
    from formatkit import Input, Table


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

    def probe(self, input: Input) -> bool:
        from formatkit.plugins.classfile.finder import is_class_file

        return is_class_file(input)

    def applies(self, input: Input) -> bool:
        from formatkit.plugins.classfile.finder import has_classes

        return has_classes(input)

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.classfile.tree import decode

        return decode(input, input.start if at is None else at)

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.classfile.listing import list_classes

        return list_classes(input, self.columns)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        from formatkit.plugins.classfile.finder import places

        return places(input, self.name, address)


class ClassFileStackMaps(StackMapProvider):
    def applies(self, input: Input) -> bool:
        from formatkit.plugins.classfile.finder import has_classes

        return has_classes(input)

    def stack_maps(self, input: Input) -> Iterable[StackMap | Finding]:
        from formatkit.plugins.classfile.finder import stack_maps

        return stack_maps(input)

    def stack_map_at(self, input: Input, address: int) -> StackMap | None:
        # An address in an archive is one of its packed bytes, not of a member.
        return None if input.source.archive else super().stack_map_at(input, address)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(ClassFiles())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(ClassFileStackMaps())
