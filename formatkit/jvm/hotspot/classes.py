"""The loaded classes: the lists of their loaders, held against the tree of subclasses (oops/klass.hpp)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.damage import Damage, Found, Unreadable, or_none
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached
from formatkit.model.finding import Finding
from formatkit.model.intervals import Intervals
from formatkit.model.objects import Object
from formatkit.model.text import plural

_MOST_METHODS = 1 << 17
_LENGTH_SIZE = 4
# From a class that is found again, its loader's list goes on too.
_RELATIVES = ("_super", "_subklass", "_next_sibling", "_next_link")


class Klass(NamedTuple):
    """`struct` is InstanceKlass or ArrayKlass, `loader` its ClassLoaderData, and `methods` the cells of its Methods."""

    address: int
    struct: str
    loader: int = 0
    methods: range = range(0)


def klass_struct(vm: Vm, klass: int) -> str:
    """InstanceKlass or ArrayKlass."""
    return "ArrayKlass" if vm.layouts.read(klass, "Klass", "_layout_helper") < 0 else "InstanceKlass"


def well_known_class(vm: Vm, name: str) -> int:
    """A class that the VM keeps at hand, by its name there, such as Object or Thread (classfile/vmClasses.hpp)."""
    if "vmClasses" in vm.layouts.structs:
        return vm.layouts.static("vmClasses", f"_klasses[static_cast<int>(vmClassID::{name}_klass_knum)]")
    return vm.layouts.static("SystemDictionary", f"_well_known_klasses[SystemDictionary::{name}_klass_knum]")


def source_file(vm: Vm, klass: int) -> str | None:
    """The name of an instance class's source file; None if it has none."""
    holder = vm.object("InstanceKlass", klass)
    pool = holder._constants[0]
    index = (pool if pool.has("_source_file_name_index") else holder)._source_file_name_index.value()
    return vm.names.pool_text(pool.address, index) if index else None


def method_cells(vm: Vm, klass: int) -> range:
    """The addresses of an instance class's Method pointers. One that is still being parsed has none."""
    word = vm.memory.word_size
    array = vm.layouts.read(klass, "InstanceKlass", "_methods")
    if not 0 <= (count := array and vm.memory.i32(array)) <= _MOST_METHODS:
        raise BadDataError(f"it claims {count:,} methods", array, _LENGTH_SIZE)
    # A redefinition numbers more methods than the class has, so only a want of any tells.
    numbered = not count and vm.layouts.find("InstanceKlass", "_idnum_allocated_count")
    if numbered and (known := vm.layouts.value_at(klass + numbered.offset, numbered)):
        cell = (array, _LENGTH_SIZE) if array else (klass + vm.layouts.offset("InstanceKlass", "_methods"), word)
        raise BadDataError(f"it lists none, but has numbered {plural(known, 'method')}", *cell)
    return range(array + word, array + word * (count + 1), word)


@cached
def all_classes(vm: Vm) -> Found[Klass]:
    """The classes of every loader, and those that a list which ends early has lost."""
    damage, seen = Damage(), set[int]()
    loaders: dict[int, int] = {}
    # By loader, the null pointer that ends its classes. Under 0, the one that ends the loaders.
    ends: dict[int, Object] = {0: vm.object("ClassLoaderDataGraph")._head}
    for loader in vm.class_loaders(damage):
        ends[0], last = loader._next, None
        for last in vm.classes(loader, damage, seen):
            loaders[last.address] = loader.address
        ends[loader.address] = last._next_link if last else loader._klasses
    if not loaders and not damage.findings:
        last_end = [*ends.values()][-1]
        _record_early_end(last_end, "the list of class loaders holds no class, not even java/lang/Object", damage)
    loaders |= _lost_classes(vm, loaders, ends, damage)
    return Found([_klass(vm, address, loader, damage) for address, loader in loaders.items()], damage.findings)


def _klass(vm: Vm, address: int, loader: int, damage: Damage) -> Klass:
    try:
        struct = klass_struct(vm, address)
        return Klass(address, struct, loader, method_cells(vm, address) if struct == "InstanceKlass" else range(0))
    except Unreadable as error:
        damage.record(error, f"the methods of {vm.names.class_title(address)}", address)
        return Klass(address, "InstanceKlass", loader)


def _lost_classes(vm: Vm, listed: dict[int, int], ends: dict[int, Object], damage: Damage) -> dict[int, int]:
    """The loader of each class that only its relatives lead to."""
    if not all(vm.layouts.find("InstanceKlass", name) for name in (*_RELATIVES, "_class_loader_data")):
        return {}
    found = {klass: _loader_of(vm, klass) for klass in _unlisted_relatives(vm, listed)}
    # The boot loader is made first, so it comes last. Other loaders leave the list before their classes are unloaded.
    if all(loader in ends for klass, loader in found.items() if or_none(_is_root, vm, klass)):
        found = {klass: loader for klass, loader in found.items() if loader and loader in ends}
    for owner, count in Counter(loader if loader in ends else 0 for loader in found.values()).items():
        # A link that leads astray has its finding already.
        if or_none(ends[owner].value) == 0:
            what = f"classes of loader {owner:#x}" if owner else "class loaders"
            lost = plural(count, "further class", "further classes")
            _record_early_end(ends[owner], f"the list of {what} ends early: the tree of subclasses has {lost}", damage)
    return found


def _unlisted_relatives(vm: Vm, listed: Collection[int]) -> Iterator[int]:
    read, known, pending = vm.layouts.reader("Klass", _RELATIVES).stored, {0, *listed}, list(listed)
    while pending:
        for relative in or_none(read, pending.pop()) or ():
            if relative not in known:
                known.add(relative)
                if or_none(vm.names.klass, relative):
                    pending.append(relative)
                    yield relative


def _is_root(vm: Vm, klass: int) -> bool:
    return not vm.object("Klass", klass)._super and bool(vm.object("Klass", klass)._subklass)


def _loader_of(vm: Vm, klass: int) -> int:
    """0 where it can't be told. JDK 8 describes the field only for InstanceKlass, though every Klass has it."""
    return or_none(vm.layouts.read, klass, "InstanceKlass", "_class_loader_data") or 0


def _record_early_end(link: Object, message: str, damage: Damage) -> None:
    damage.add(Finding("error", message, None, link.address, link.type.size))


def class_at(vm: Vm, address: int) -> Klass | None:
    """The class whose Klass holds an address."""
    return next((all_classes(vm).items[index] for index in _class_index(vm).containing(address)), None)


@cached
def _class_index(vm: Vm) -> Intervals:
    classes = all_classes(vm).items
    return Intervals([klass.address for klass in classes], [vm.layouts.struct(klass.struct).size for klass in classes])
