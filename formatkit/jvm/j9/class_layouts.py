"""Feeds the layout calculation from a VM's ROM classes and settings."""

from __future__ import annotations

from functools import cached_property

from formatkit import BadDataError, Input
from formatkit.jvm.j9.flags import ExtraClassFlag, FieldFlag, MethodFlag
from formatkit.jvm.j9.lockword import MINIMIZE_FOOTPRINT, SYNCHRONIZED_ONLY
from formatkit.jvm.j9.object_layout import lay_out
from formatkit.jvm.j9.object_model import ClassSpec, FieldSpec, ObjectLayout, Storage, VmSettings
from formatkit.jvm.j9.pools import read_pool
from formatkit.jvm.j9.ram import RamClass, RamReader
from formatkit.jvm.j9.reading import chain
from formatkit.jvm.j9.report import Report
from formatkit.jvm.j9.rom_members import Member, read_field

_DEEP_SCAN = "J9_EXTENDED_RUNTIME2_ENABLE_DEEPSCAN"
_IS_VALUE_TYPE = 0x400
_NO_LOCKWORD_TAG = 1
_WIDEST_CACHE_LINE = 4096
_FINALIZERS = (ExtraClassFlag.NEEDS_FINALIZING | ExtraClassFlag.EMPTY_FINALIZER).value


class Calculator:
    """Works out layouts from ROM classes alone, each once. For `input.cached`."""

    def __init__(self, input: Input) -> None:
        self._input = input
        self._rams = input.cached(RamReader)
        self._roms = self._rams.roms
        self._vm = self._rams.vm
        self._has_value_types = bool(self._vm.build_flag("J9VM_OPT_VALHALLA_VALUE_TYPES"))
        self._layouts: dict[int, ObjectLayout] = {}

    @cached_property
    def settings(self) -> VmSettings:
        vm = self._vm
        mode, line = vm.read("lockwordMode"), vm.read_optional("dCacheLineSize")
        if mode > MINIMIZE_FOOTPRINT or line > _WIDEST_CACHE_LINE:
            raise BadDataError(f"no VM has lockword mode {mode} and cache lines of {line:,} bytes", vm.address)
        flag = vm.blob.constants("J9Consts").get(_DEEP_SCAN)
        deep_scan = flag is None or bool(vm.read("extendedRuntimeFlags2") & flag)
        return VmSettings(vm.reference_size, mode, self._lockword_exceptions(), self._hidden_fields(), line, deep_scan)

    def layout(self, ram: RamClass) -> ObjectLayout:
        def unknown_parent(address: int) -> int:
            return 0 if address in self._layouts else self._rams.superclass(self._rams.read(address))

        parent = None
        for address in list(chain(ram.address, unknown_parent, self._vm.limits, "the line of superclasses"))[::-1]:
            if address not in self._layouts:
                self._layouts[address] = lay_out(self.spec(self._rams.read(address)), parent, self.settings)
            parent = self._layouts[address]
        return self._layouts[ram.address]

    def spec(self, ram: RamClass) -> ClassSpec:
        rom = self._roms.read(ram.rom_class)
        fields = [
            self._field(field) for field in self._roms.fields(rom) if not field.modifiers & FieldFlag.STATIC.value
        ]
        if any(field.is_null_restricted for field in fields):
            raise BadDataError("it has null-restricted fields, and whether the VM flattened them is not read")
        # Only two modes ask, and the methods are the bulk of a class.
        methods = self._roms.methods(rom) if self.settings.lockword_mode >= SYNCHRONIZED_ONLY else ()
        synchronized, static = MethodFlag.SYNCHRONIZED.value, MethodFlag.STATIC.value
        return ClassSpec(
            self._roms.valid_text(rom.name_at),
            fields,
            has_synchronized_method=any(
                method.modifiers & (synchronized | static) == synchronized for method in methods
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

    def _lockword_exceptions(self) -> dict[str, bool]:
        vm = self._vm
        if not (table := vm.read("lockwordExceptions")):
            return {}
        pool = read_pool(
            vm.memory, vm.layouts.read(table, "J9HashTable", "listNodePool"), vm.limits, Report(self._input)
        )
        if not pool.whole:
            raise BadDataError(f"the pool of lockword exceptions at {pool.address:#x} can't be read", pool.address)
        entries = map(vm.memory.word, pool.elements())
        return {self._roms.text(entry & ~_NO_LOCKWORD_TAG): not entry & _NO_LOCKWORD_TAG for entry in entries}

    def _hidden_fields(self) -> dict[str, list[FieldSpec]]:
        vm, struct = self._vm, "J9HiddenInstanceField"
        found: dict[str, list[FieldSpec]] = {}
        for node in vm.linked(vm.read("hiddenInstanceFields"), struct, "next", "the list of hidden fields"):
            shape = read_field(vm.memory, vm.layouts.read(node, struct, "shape"), range(1 << 64))
            found.setdefault(self._roms.text(vm.layouts.read(node, struct, "className")), []).append(self._field(shape))
        return found
