"""The fields that a class declares (oops/fieldInfo.hpp and fieldStreams.hpp)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError, UnavailableError
from formatkit.jvm.hotspot.constant_pool import array_cells, read_cells, read_shorts
from formatkit.jvm.hotspot.streams import CompressedStream
from formatkit.jvm.hotspot.vm import Vm
from formatkit.model.objects import Object

_U2 = 2
# JVM_RECOGNIZED_FIELD_MODIFIERS. Up to JDK 20, the VM has flags of its own in the other bits.
_MODIFIERS = 0x50DF
_HAS_GENERIC_SIGNATURE = 0x800
_FIELD_SLOTS = 6
_TAG_BITS = 2
# The FieldFlags that each add a number to a field in the stream, in that order. The last two came with value classes.
_OPTIONAL_NUMBERS = ("initialized", "generic", "contended", "flat", "null_marker")
# The stream is younger than the coding that leaves out the zero byte.
_EXCLUDED_BYTES = 1


class FieldInfo(NamedTuple):
    """The indexes are into the constant pool. Two are 0 for a field with no such attribute."""

    access_flags: int
    name_index: int
    signature_index: int
    initializer_index: int
    generic_signature_index: int
    offset: int


def java_fields(vm: Vm, klass: int) -> Iterator[FieldInfo]:
    """In the class file's order, and without those that the VM injects, as JavaFieldStream gives them."""
    holder = vm.object("InstanceKlass", klass)
    return _from_stream(vm, holder) if holder.has("_fieldinfo_stream") else _from_array(vm, holder)


def _from_stream(vm: Vm, holder: Object) -> Iterator[FieldInfo]:
    """As FieldInfoReader::read_field_info."""
    cells = array_cells(vm, holder._fieldinfo_stream.value(), 1)
    read = CompressedStream(read_cells(vm, cells), cells.start, _EXCLUDED_BYTES).read_int
    bits = {name: vm.constants.get(f"FieldInfo::FieldFlags::_ff_{name}") for name in _OPTIONAL_NUMBERS}
    if bits["initialized"] is None or bits["generic"] is None:
        raise UnavailableError("the VM's type database has no FieldInfo::FieldFlags")
    masks = {name: 1 << bit for name, bit in bits.items() if bit is not None}
    count, _injected = read(), read()
    for _ in range(count):
        name, signature, offset, access_flags, field_flags = (read() for _ in range(5))
        optional = {flag: read() for flag, mask in masks.items() if field_flags & mask}
        initializer, generic_signature = optional.get("initialized", 0), optional.get("generic", 0)
        yield FieldInfo(access_flags & _MODIFIERS, name, signature, initializer, generic_signature, offset)


def _from_array(vm: Vm, holder: Object) -> Iterator[FieldInfo]:
    """The array ends with the generic signatures of those fields that have one."""
    shorts = read_shorts(vm, array_cells(vm, holder._fields.value(), _U2))
    count = holder._java_fields_count
    if count.value() * _FIELD_SLOTS > len(shorts):
        problem = f"it claims {count.value():,} fields, and has room for {len(shorts) // _FIELD_SLOTS:,}"
        raise BadDataError(problem, count.address, count.type.size)
    starts = range(0, count.value() * _FIELD_SLOTS, _FIELD_SLOTS)
    # No injected field has one.
    generic_count = sum(bool(shorts[start] & _HAS_GENERIC_SIGNATURE) for start in starts)
    generic_signatures = iter(shorts[len(shorts) - generic_count :])
    for start in starts:
        flags, name, signature, initializer, low, high = shorts[start : start + _FIELD_SLOTS]
        offset = ((high << 16) | low) >> _TAG_BITS
        generic_signature = next(generic_signatures) if flags & _HAS_GENERIC_SIGNATURE else 0
        yield FieldInfo(flags & _MODIFIERS, name, signature, initializer, generic_signature, offset)
