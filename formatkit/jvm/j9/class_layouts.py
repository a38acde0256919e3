"""Feeds the layout calculation from a VM's ROM classes and settings."""

from __future__ import annotations

from functools import cached_property

from formatkit.errors import BadDataError
from formatkit.jvm.damage import Damage
from formatkit.jvm.j9.classes import RamClass, ram_reader
from formatkit.jvm.j9.object_layout import (
    MINIMIZE_FOOTPRINT,
    SYNCHRONIZED_ONLY,
    ClassSpec,
    FieldSpec,
    ObjectLayout,
    Storage,
    VmSettings,
    lay_out,
)
from formatkit.jvm.j9.pools import read_pool
from formatkit.jvm.j9.rom import ExtraClassFlag, FieldFlag, Member, MethodFlag, read_field
from formatkit.jvm.j9.vm import Vm
from formatkit.jvm.vm import linked_list
from formatkit.model.finding import Finding

_SETTINGS = "the VM's settings for object layout"
_DEEP_SCAN = "J9_EXTENDED_RUNTIME2_ENABLE_DEEPSCAN"
_IS_VALUE_TYPE = 0x400
_NO_LOCKWORD_TAG = 1
_WIDEST_CACHE_LINE = 4096
_FINALIZERS = (ExtraClassFlag.NEEDS_FINALIZING | ExtraClassFlag.EMPTY_FINALIZER).value


class LayoutCalculator:
    """Works out layouts from ROM classes alone, each once."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self._rams = ram_reader(vm)
        self._roms = self._rams.roms
        self._has_value_types = bool(self._vm.build_flag("J9VM_OPT_VALHALLA_VALUE_TYPES"))
        self._damage = Damage()
        self._layouts: dict[int, ObjectLayout] = {}

    @cached_property
    def settings(self) -> VmSettings:
        """As far as they can be read, with the defaults for the rest."""
        vm, damage = self._vm, self._damage
        mode = damage.attempt(_SETTINGS, None, self._number, "lockwordMode", MINIMIZE_FOOTPRINT) or 0
        line = damage.attempt(_SETTINGS, None, self._number, "dCacheLineSize", _WIDEST_CACHE_LINE) or 0
        exceptions = damage.attempt(_SETTINGS, None, self._lockword_exceptions) or {}
        flag = vm.constants("J9Consts").get(_DEEP_SCAN)
        deep_scan = flag is None or bool(vm.java_vm.extendedRuntimeFlags2.value() & flag)
        return VmSettings(vm.reference_size, mode, exceptions, self._hidden_fields(), line, deep_scan)

    @property
    def findings(self) -> list[Finding]:
        """What is wrong with the VM's settings. With any, `layout` raises where a class's own numbers disagree."""
        self._damage.attempt(_SETTINGS, None, lambda: self.settings)
        return self._damage.findings

    def layout(self, ram: RamClass) -> ObjectLayout:
        def unknown_parent(address: int) -> int:
            return 0 if address in self._layouts else self._rams.superclass(self._rams.read(address))

        parent = None
        line = list(linked_list(ram.address, unknown_parent, self._vm.limits, "the line of superclasses"))
        for address in reversed(line):
            if address not in self._layouts:
                self._layouts[address] = lay_out(self.spec(self._rams.read(address)), parent, self.settings)
            parent = self._layouts[address]
        layout = self._layouts[ram.address]
        if self._damage.findings:
            stored = ram.numbers(self._vm.memory.word_size)
            if (layout.size, layout.lock_offset) != (ram.size, stored["lockOffset"]):
                raise BadDataError("it depends on settings of the VM that are damaged")
        return layout

    def spec(self, ram: RamClass) -> ClassSpec:
        rom = self._roms.read(ram.rom_class)
        fields = [
            self._field(field) for field in self._roms.fields(rom) if not field.modifiers & FieldFlag.STATIC.value
        ]
        if any(field.is_null_restricted for field in fields):
            raise BadDataError("it has null-restricted fields, and whether the VM flattened them is not read")
        # Only two modes ask, and the methods are the bulk of a class.
        methods = self._roms.methods(rom) if self.settings.lockword_mode >= SYNCHRONIZED_ONLY else ()
        instance_methods = (method for method in methods if not method.modifiers & MethodFlag.STATIC.value)
        return ClassSpec(
            self._roms.valid_text(rom.name_at),
            fields,
            has_synchronized_method=any(
                method.modifiers & MethodFlag.SYNCHRONIZED.value for method in instance_methods
            ),
            has_finalizer=bool(rom.extra_modifiers & _FINALIZERS),
            is_inner=bool(rom.outer_class_at),
            is_contended=bool(rom.extra_modifiers & ExtraClassFlag.CONTENDED.value),
            is_value=self._has_value_types and bool((ram.class_flags or 0) & _IS_VALUE_TYPE),
        )

    def _field(self, field: Member) -> FieldSpec:
        storage: Storage = "double" if field.modifiers & FieldFlag.DOUBLE_SIZE.value else "single"
        return FieldSpec(
            self._roms.text(field.name_at),
            self._roms.text(field.signature_at),
            "reference" if field.modifiers & FieldFlag.REFERENCE.value else storage,
            self._has_value_types and bool(field.modifiers & FieldFlag.NULL_RESTRICTED.value),
        )

    def _number(self, name: str, most: int) -> int:
        if (value := self._vm.optional(name)) > most:
            field = self._vm.java_vm[name]
            raise BadDataError(f"no VM has a {name} of {value:,}", field.address, field.type.size)
        return value

    def _lockword_exceptions(self) -> dict[str, bool]:
        vm = self._vm
        if not (table := vm.java_vm.lockwordExceptions.cast("J9HashTable*")):
            return {}
        pool = read_pool(vm.input, table.listNodePool.value(), Damage())
        if not pool.whole:
            raise BadDataError(f"the pool of lockword exceptions at {pool.address:#x} can't be read", pool.address)
        entries = map(vm.memory.word, pool.elements())
        return {self._roms.text(entry & ~_NO_LOCKWORD_TAG): not entry & _NO_LOCKWORD_TAG for entry in entries}

    def _hidden_fields(self) -> dict[str, list[FieldSpec]]:
        vm = self._vm
        found: dict[str, list[FieldSpec]] = {}
        head = vm.java_vm.hiddenInstanceFields.cast("J9HiddenInstanceField*")
        for field in vm.walk(head, "next", self._damage, what="the VM's hidden fields"):
            with self._damage.reading("one of the VM's hidden fields"):
                shape = read_field(vm.memory, field.shape.value(), range(1 << 64))
                found.setdefault(self._roms.text(field.className.value()), []).append(self._field(shape))
        return found


def layout_calculator(vm: Vm) -> LayoutCalculator:
    """The one that all share."""
    return vm.cached(LayoutCalculator, keeps_reading=True)
