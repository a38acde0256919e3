"""OpenJ9's RAM classes, and the layout of their instances."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from formatkit import AT, Column, Finding, Format, Input, hookimpl, lazy
from formatkit.jvm import j9
from formatkit.plugins.j9 import OpenJ9Format


class RamClasses(OpenJ9Format):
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
    reads_user_data = False
    requires = j9.LAYOUT_FIELDS

    tree = lazy.function(f"{__name__}.decoder:tree")
    table = lazy.function(f"{__name__}.decoder:class_table")
    places = lazy.function(f"{__name__}.decoder:places")
    check = lazy.function(f"{__name__}.checks:check")


class Fields(OpenJ9Format):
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
    named_by = ("class", "name")
    reads_user_data = False
    requires = j9.LAYOUT_FIELDS

    tree = lazy.function(f"{__name__}.decoder:fields_tree")
    table = lazy.function(f"{__name__}.decoder:field_table")

    def check(self, input: Input) -> Iterable[Finding]:
        return ()  # The offsets are worked out, not stored. What is stored is checked with the class.


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(RamClasses())
    register(Fields())
