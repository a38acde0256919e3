"""Stack map frames: from class files, from either VM's memory, or from a raw table."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import AT, MEMBER, Column, Finding, Format, Node, Option, Options, Place, hookimpl

if TYPE_CHECKING:
    from formatkit import Input, Table


class StackMaps(Format):
    name = "stackmap"
    summary = "the verifier's frames of each method: the types of its locals and stack"
    options = (Option("dialect", help="of a raw table", default="classfile", choices=("classfile", "openj9")),)
    columns = (
        AT,
        Column("class", help="the method's class"),
        Column("method", help="the method's name"),
        Column("signature", help="the method's descriptor", detail=True),
        Column("pc", "integer", "the bytecode index at which the frame holds"),
        Column("kind", help="same, chop, append, full and so on"),
        Column("frame_type", "integer", "the frame's first byte", detail=True),
        Column("locals", "list", "the locals that the frame itself lists"),
        Column("stack", "list", "the operand stack"),
        MEMBER,
    )
    identity = ("class", "method", "signature", "pc")

    def applies(self, input: Input) -> bool:
        from formatkit.plugins.stackmap.finder import providers

        return bool(providers(input))

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.stackmap.tree import decode

        return decode(input, at, options["dialect"])

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.stackmap.listing import list_frames

        return list_frames(input, self.columns, options["dialect"])

    def check(self, input: Input) -> Iterable[Finding]:
        from formatkit.plugins.stackmap.checks import check_all

        return check_all(input)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        from formatkit.plugins.stackmap.finder import places

        return places(input, self.name, address)

    def needs(self, input: Input) -> Iterable[range]:
        from formatkit.plugins.stackmap.finder import opcodes_at_frames

        return opcodes_at_frames(input)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(StackMaps())
