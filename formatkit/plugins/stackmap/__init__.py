"""Stack map frames: from class files, from either VM's memory, or from a raw table."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from formatkit import AT, MEMBER, Column, Format, Input, Option, Place, hookimpl, lazy
from formatkit.plugins.stackmap.provider import providers, table_at

_places: Callable[..., Iterable[Place]] = lazy.function(f"{__name__}.decoder:places")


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
    reads_user_data = False

    decode = lazy.function(f"{__name__}.decoder:decode")
    batches = lazy.function(f"{__name__}.listing:batches")
    check = lazy.function(f"{__name__}.decoder:check")
    needs = lazy.function(f"{__name__}.decoder:opcodes_at_frames")

    def applies(self, input: Input) -> bool:
        return bool(providers(input))

    def unavailable(self, input: Input) -> str | None:
        return next(filter(None, (provider.unavailable(input) for provider in providers(input))), None)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        table = table_at(input, address)
        return _places(table, address) if table else ()


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(StackMaps())
