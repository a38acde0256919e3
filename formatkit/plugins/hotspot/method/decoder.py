"""Methods as rows and as places, and the check of their bytecode."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from formatkit import Finding, Input, Labels, Numbers, Place, Table, UnavailableError
from formatkit.jvm import Damage, Unreadable, hotspot, or_none
from formatkit.plugins.hotspot import class_findings, method_columns
from formatkit.plugins.hotspot.method import Methods
from formatkit.plugins.hotspot.method.wording import instruction_text, modifiers

_NOT_IN_SNAPSHOT = "the snapshot holds no bytecode; one that is taken with `--include hotspot.method` does"


def require_bytecode(vm: hotspot.Vm) -> None:
    """What a snapshot leaves out by design is no damage. The methods of java/lang/Object stand for all."""
    if vm.input.source.details.get("snapshot") and not or_none(_has_code_of_object, vm):
        raise UnavailableError(_NOT_IN_SNAPSHOT)


def _has_code_of_object(vm: hotspot.Vm) -> bool:
    cells = hotspot.method_cells(vm, hotspot.well_known_class(vm, "Object"))
    consts = (hotspot.read_const_method(vm, vm.memory.word(cell)) for cell in cells)
    return all(vm.memory.has(const.code.start, len(const.code)) for const in consts)


def table(vm: hotspot.Vm) -> Table:
    methods = hotspot.all_methods(vm)
    consts = vm.objects("ConstMethod", methods.consts)
    sizes = consts._code_size.values()
    data = {
        "at": methods.addresses,
        **method_columns(vm, hotspot.MethodNames(vm, methods.addresses), slice(None)),
        "access": Labels(vm.objects("Method", methods.addresses)._access_flags.values(), modifiers),
        "code_size": Numbers(sizes, consts._code_size.readable()),
        "profiled": methods.profiles != 0,
        "code": Numbers(methods.consts + consts.type.size, sizes != 0),
        "holder": methods.holders,
    }
    return Table(Methods.columns, data, class_findings(vm))


def check(input: Input) -> list[Finding]:
    vm, damage = hotspot.require(input), Damage()
    require_bytecode(vm)
    methods = hotspot.all_methods(vm)
    reader_of = cache(lambda pool: hotspot.BytecodeReader(vm, hotspot.ConstantPool(vm, pool)))
    # What a class's methods share, such as its constant pool, would spoil them all; the first stands for the rest.
    reported = set()
    for done, (method, holder) in enumerate(zip(methods.addresses.tolist(), methods.holders.tolist(), strict=True)):
        input.progress("disassembling methods", done, len(methods.addresses))
        if holder in reported:
            continue
        try:
            const = hotspot.read_const_method(vm, method)
            hotspot.inline_tables(vm, const)
            reader_of(const.pool).read(const).require_sound()
        except Unreadable as error:
            damage.record(error, f"the code of {_title(vm, method)}", method)
            reported.add(holder)
    return class_findings(vm) + damage.findings


def _title(vm: hotspot.Vm, method: int) -> str:
    return or_none(vm.names.title, method) or "a method"


def places(vm: hotspot.Vm, address: int) -> Iterator[Place]:
    if not hotspot.may_be_metadata(vm, address) or (method := hotspot.method_holding(vm, address)) is None:
        return
    title, size = _title(vm, method), vm.layouts.struct("Method").size
    if method <= address < method + size:
        yield Place(Methods.name, method, size, f"Method of {title}")
        return
    stored = vm.object("Method", method)._constMethod[0]
    const = or_none(hotspot.read_const_method, vm, method)
    size = const.end - const.address if const else stored.type.size + stored._code_size.value()
    yield Place(Methods.name, stored.address, size, f"ConstMethod of {title}")
    if const and address in const.code:
        unread = Place(Methods.name, address, 1, f"bci {address - const.code.start}")
        yield or_none(_instruction_place, vm, const, address) or unread


def _instruction_place(vm: hotspot.Vm, const: hotspot.ConstMethod, address: int) -> Place:
    pool = hotspot.ConstantPool(vm, const.pool)
    bytecode = hotspot.BytecodeReader(vm, pool).read(const)
    for instruction in bytecode.instructions:
        if address < const.code.start + instruction.bci + instruction.size:
            is_sound = instruction.bci not in bytecode.problems
            words = or_none(instruction_text, vm, pool, instruction) if is_sound else None
            text = f"bci {instruction.bci}: {words or instruction.name}"
            return Place(Methods.name, const.code[instruction.bci], instruction.size, text)
    raise bytecode.problems[max(bytecode.problems)]


def ranges(vm: hotspot.Vm) -> Iterator[range]:
    """All that trees and the export show. Rebuilding each class reads it, which a snapshot records."""
    or_none(_has_code_of_object, vm)
    for klass in hotspot.all_classes(vm).items:
        if klass.struct == "InstanceKlass":
            or_none(hotspot.reconstitute, vm, klass.address)
    for method in hotspot.all_methods(vm).addresses.tolist():
        if const := or_none(hotspot.read_const_method, vm, method):
            yield range(const.address, const.end)
