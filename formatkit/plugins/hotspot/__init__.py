"""HotSpot's formats, and what their declarations share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from formatkit import Column, Format, UsageError

if TYPE_CHECKING:
    from formatkit import Input

METHOD_COLUMNS = (
    Column("class", help="the method's class"),
    Column("method", help="the method's name"),
    Column("signature", help="the method's descriptor", detail=True),
)
METHOD_KEYS = tuple(column.name for column in METHOD_COLUMNS)
PROFILE_COLUMNS = (*METHOD_COLUMNS, Column("mdo", "address", "the MethodData", detail=True))


def is_raw(input: Input, insisted: bool = False) -> bool:
    """Whether to read the input's own bytes. A file that is known as something else is, only if the user `insisted`."""
    source = input.source
    return source.process is None and (insisted or not (source.archive or source.identified))


class HotSpotFormat(Format):
    """A format whose instances are found through the VM."""

    def applies(self, input: Input) -> bool:
        from formatkit.jvm.hotspot.vm import has_vm

        return has_vm(input)

    def address(self, input: Input, at: int | None) -> int:
        """The address to decode, in an input that must hold a VM."""
        from formatkit.jvm.hotspot.vm import require_vm

        require_vm(input)
        if at is None:
            raise UsageError(f"say which {self.name} to decode with --at ADDR; `formatkit list` gives their addresses")
        return at
