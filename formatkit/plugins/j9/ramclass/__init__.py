"""OpenJ9's RAM classes, and the layout of their instances."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Finding, Format, Node, Options, Place, hookimpl
from formatkit.plugins.j9.vm import VmFormat, has_vm

if TYPE_CHECKING:
    from formatkit import Input, Table


class RamClasses(VmFormat):
    name = "j9.ramclass"
    summary = "OpenJ9's loaded classes, with which slots of an instance hold references"
    columns = (
        AT,
        Column("address", "address", "the J9Class", detail=True),
        Column("name", help="the class's name"),
        Column("kind", help="class, interface, array or primitive"),
        Column("state", help="loaded, replaced (by a redefinition) or unloading", detail=True),
        Column("rom_class", "address", "its J9ROMClass", detail=True),
        Column("loader", "address", "its J9ClassLoader"),
        Column("superclass", "address", "its superclass's J9Class", detail=True),
        Column("size", "integer", "the bytes of an instance, without the header that each offset counts"),
        Column("lock_offset", "integer", "of the lockword; -1 for none"),
        Column("lockword_reason", help="why it should have a lockword, or none", detail=True),
        Column(
            "backfill_offset", "integer", "of 4 bytes left free for a subclass; the object's end for none", detail=True
        ),
        Column("finalize_link_offset", "integer", "of the link for the finalizer; 0 for none", detail=True),
        Column("self_referencing", "list", "the offsets of two fields of its own type; 0 for none", detail=True),
        Column("reference_offsets", "list", "the slots that the collector follows"),
        Column("leaf_offsets", "list", "those of them that lead only to primitive arrays", detail=True),
    )
    identity = ("name",)

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.j9.ramclass.tree import decode

        return decode(input, self.address(at))

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.j9.ramclass.listing import list_classes

        return list_classes(input, self.columns)

    def check(self, input: Input) -> Iterable[Finding]:
        from formatkit.plugins.j9.ramclass.checks import check_all

        return check_all(input)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        if not has_vm(input):
            return ()
        from formatkit.plugins.j9.ramclass.listing import places

        return places(input, self.name, address)


class Fields(VmFormat):
    name = "j9.field"
    summary = "the instance fields of OpenJ9's classes at their offsets, inherited and hidden ones too"
    columns = (
        AT,
        Column("ramclass", "address", "the J9Class", detail=True),
        Column("class", help="the class whose instances hold the field"),
        Column("offset", "integer", "from the start of the object's header"),
        Column("size", "integer", "the bytes that it takes", quantity=True, detail=True),
        Column("name", help="the field's name"),
        Column("signature", help="its type"),
        Column("declared_in", help="the class that adds it"),
        Column("hidden", "boolean", "whether it is the VM's own"),
    )
    identity = ("class", "declared_in", "name")

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.j9.ramclass.tree import decode

        root = decode(input, self.address(at))
        root.focus = "fields" if root.get("fields") else None
        return root

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.j9.ramclass.listing import list_fields

        return list_fields(input, self.columns)

    def check(self, input: Input) -> Iterable[Finding]:
        return ()  # The offsets are worked out, not stored. What is stored is checked with the class.


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(RamClasses())
    register(Fields())
