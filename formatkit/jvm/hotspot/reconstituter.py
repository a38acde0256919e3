"""A loaded class as a class file again, as JvmtiClassFileReconstituter (prims/) writes it."""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from formatkit.errors import BadDataError, UnavailableError
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.classes import method_cells
from formatkit.jvm.hotspot.const_method import (
    ConstMethod,
    Has,
    inline_tables,
    line_numbers,
    local_variables,
    read_const_method,
)
from formatkit.jvm.hotspot.constant_pool import (
    NUMBER_CODES,
    ConstantPool,
    PoolTag,
    array_cells,
    class_name_bytes,
    read_cells,
    read_shorts,
)
from formatkit.jvm.hotspot.field_info import java_fields
from formatkit.jvm.hotspot.rewriter import BytecodeReader
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached

_MAGIC = b"\xca\xfe\xba\xbe"
_U2, _U4 = 2, 4
_LARGEST_U2 = 0xFFFF
# JVM_RECOGNIZED_CLASS_MODIFIERS and JVM_RECOGNIZED_METHOD_MODIFIERS.
_CLASS_MODIFIERS, _METHOD_MODIFIERS = 0x7631, 0x1DFF
_INNER_CLASS_SHORTS, _ENCLOSING_METHOD_SHORTS = 4, 2
_UTF8_HEADER = struct.Struct(">BH")
_TWO_SLOTS = (PoolTag.Long, PoolTag.Double)

_ANNOTATIONS, _TYPE_ANNOTATIONS = "RuntimeVisibleAnnotations", "RuntimeVisibleTypeAnnotations"
_METHOD_ANNOTATIONS = {
    Has.METHOD_ANNOTATIONS: _ANNOTATIONS,
    Has.PARAMETER_ANNOTATIONS: "RuntimeVisibleParameterAnnotations",
    Has.TYPE_ANNOTATIONS: _TYPE_ANNOTATIONS,
    Has.DEFAULT_ANNOTATIONS: "AnnotationDefault",
}

Attributes = Iterable[tuple[str, bytes]]
"""The name and the content of each."""


def reconstitute(vm: Vm, klass: int) -> bytes:
    """The class file of an InstanceKlass. BadDataError or FaultError says why there can be none."""
    return _ClassWriter(vm, klass).write()


def reconstitution_gap(vm: Vm) -> str | None:
    """What every class file will lack, if this VM keeps some attributes where they can't be found."""
    if _unexported_fields(vm) is not None:
        return None
    return "this VM's InstanceKlass is of an unknown layout, so nests, records and permitted subclasses are left out"


class _UnexportedFields(NamedTuple):
    """Offsets in an InstanceKlass, each None in a JDK that is older than the attribute."""

    nest_members: int | None = None
    nest_host_index: int | None = None
    permitted_subclasses: int | None = None
    record_components: int | None = None


@cached
def _unexported_fields(vm: Vm) -> _UnexportedFields | None:
    """The room between the fields that vmStructs does give tells which lie there (oops/instanceKlass.hpp)."""
    layouts, word = vm.layouts, vm.memory.word_size
    start = layouts.offset("InstanceKlass", "_inner_classes") + word
    between = range(start, layouts.offset("InstanceKlass", "_source_debug_extension"), word)
    after_itable_len = layouts.offset("InstanceKlass", "_itable_len") + _U4
    # From JDK 15 on, _nest_host_index and _this_class_index lie here.
    has_two_shorts = layouts.offset("InstanceKlass", "_static_oop_field_count") == after_itable_len + 2 * _U2
    exported = layouts.find("InstanceKlass", "_nest_host_index")
    match between:
        case []:
            return _UnexportedFields()
        case [nest_members, nest_host_index, _nest_host]:
            return _UnexportedFields(nest_members, nest_host_index)
        case [nest_members, _nest_host, permitted, components] if exported or has_two_shorts:
            nest_host_index = exported.offset if exported else after_itable_len
            return _UnexportedFields(nest_members, nest_host_index, permitted, components)
    return None


def _u2(*numbers: int) -> bytes:
    try:
        return struct.pack(f">{len(numbers)}H", *numbers)
    except struct.error:
        wrong = next(number for number in numbers if not 0 <= number <= _LARGEST_U2)
        raise BadDataError(f"a count, index or line is {wrong:,}, for which a class file has no room") from None


def _counted(items: Iterable[bytes]) -> bytes:
    listed = list(items)
    return _u2(len(listed)) + b"".join(listed)


def _table(shorts: Sequence[int], per_entry: int = 1) -> bytes:
    return _u2(len(shorts) // per_entry, *shorts)


def _sized(content: bytes) -> bytes:
    return len(content).to_bytes(_U4) + content


class _PoolWriter:
    """Each constant keeps its index, which code, stack maps and annotations hold. What is lacking goes at the end."""

    def __init__(self, pool: ConstantPool) -> None:
        self._pool = pool
        self._entries = [b""] * len(pool)
        self._indexes: dict[bytes, int] = {}
        used = {index: pool.tag(index) for index in range(1, len(pool)) if not pool.is_unused(index)}
        # The VM's classes and strings have lost their Utf8's index, which is then found by its text.
        for index in sorted(used, key=lambda index: used[index] != PoolTag.Utf8):
            self._entries[index] = self._entry(index)
            self._indexes.setdefault(self._entries[index], index)
        second_halves = {index + 1 for index, tag in used.items() if tag in _TWO_SLOTS}
        for index in range(1, len(pool)):
            if index not in used and index not in second_halves:
                self._entries[index] = self._utf8_entry(b"")

    def utf8(self, text: bytes) -> int:
        return self._index_of(self._utf8_entry(text))

    def class_named(self, name: bytes) -> int:
        return self._index_of(bytes([PoolTag.Class]) + _u2(self.utf8(name)))

    def write(self) -> bytes:
        return _u2(len(self._entries)) + b"".join(self._entries)

    def _index_of(self, entry: bytes) -> int:
        if entry not in self._indexes:
            self._indexes[entry] = len(self._entries)
            self._entries.append(entry)
        return self._indexes[entry]

    @staticmethod
    def _utf8_entry(text: bytes) -> bytes:
        return _UTF8_HEADER.pack(PoolTag.Utf8, len(text)) + text

    def _entry(self, index: int) -> bytes:
        pool = self._pool
        match tag := pool.tag(index):
            case PoolTag.Utf8:
                return self._utf8_entry(pool.utf8(index))
            case PoolTag.Class | PoolTag.String | PoolTag.MethodType:
                content = _u2(self.utf8(pool.utf8(index)))
            case PoolTag.MethodHandle:
                kind, member = pool.handle(index)
                content = bytes([kind]) + _u2(member)
            case _:
                content = pool.number_bits(index) if tag in NUMBER_CODES else _u2(*pool.halves(index))
        return bytes([tag]) + content


class _ClassWriter:
    def __init__(self, vm: Vm, klass: int) -> None:
        self._vm = vm
        self._klass = vm.object("InstanceKlass", klass)
        self._pool = ConstantPool(vm, self._klass._constants.value())
        self._constants = _PoolWriter(self._pool)
        self._bytecodes = BytecodeReader(vm, self._pool)
        # An Annotations has four arrays (oops/annotations.hpp).
        word, annotations = vm.memory.word_size, self._klass._annotations.value()
        arrays = [annotations and vm.memory.word(annotations + number * word) for number in range(4)]
        self._class_annotations = arrays[0], arrays[2]
        self._field_annotations = [array_cells(vm, array, word) for array in (arrays[1], arrays[3])]

    def write(self) -> bytes:
        klass, memory = self._klass, self._vm.memory
        superclass = klass._super.value()
        interfaces = array_cells(self._vm, klass._local_interfaces.value(), memory.word_size)
        body = (
            _u2(klass._access_flags.value() & _CLASS_MODIFIERS),
            _u2(self._class_index(klass.address), superclass and self._class_index(superclass)),
            _table([self._class_index(memory.word(cell)) for cell in interfaces]),
            _counted(self._fields()),
            _counted(self._methods()),
            self._attributes(self._class_attributes()),
        )
        version = _u2(self._moved("_minor_version"), self._moved("_major_version"))
        return b"".join((_MAGIC, version, self._constants.write(), *body))

    def _moved(self, name: str) -> int:
        """A field that JDK 15 moved from the class to its pool."""
        return (self._klass if self._klass.has(name) else self._pool.object)[name].value()

    def _class_index(self, klass: int) -> int:
        return self._constants.class_named(class_name_bytes(self._vm, klass))

    def _indexes(self, tags: Collection[PoolTag], *indexes: int) -> bytes:
        return _u2(*(self._pool.require(index, tags) for index in indexes))

    def _texts(self, *indexes: int) -> bytes:
        return self._indexes((PoolTag.Utf8,), *indexes)

    def _classes(self, indexes: Sequence[int]) -> bytes:
        return _u2(len(indexes)) + self._indexes((PoolTag.Class,), *indexes)

    def _shorts(self, array: int) -> tuple[int, ...]:
        return read_shorts(self._vm, array_cells(self._vm, array, _U2))

    def _attributes(self, attributes: Attributes) -> bytes:
        return _counted(_u2(self._constants.utf8(name.encode())) + _sized(content) for name, content in attributes)

    def _verbatim(self, name: str, array: int) -> Attributes:
        """An attribute that the VM keeps as it came, in an Array<u1>."""
        if array:
            yield name, read_cells(self._vm, array_cells(self._vm, array, 1))

    def _common_attributes(self, generic_signature: int, annotations: int, type_annotations: int) -> Attributes:
        """What a class, a field and a record's component may all have."""
        if generic_signature:
            yield "Signature", self._texts(generic_signature)
        yield from self._verbatim(_ANNOTATIONS, annotations)
        yield from self._verbatim(_TYPE_ANNOTATIONS, type_annotations)

    def _fields(self) -> Iterator[bytes]:
        word = self._vm.memory.word
        for number, field in enumerate(java_fields(self._vm, self._klass.address)):
            annotations = (word(cells[number]) if number < len(cells) else 0 for cells in self._field_annotations)
            attributes = list(self._common_attributes(field.generic_signature_index, *annotations))
            if field.initializer_index:
                value = self._indexes((*NUMBER_CODES, PoolTag.String), field.initializer_index)
                attributes.insert(0, ("ConstantValue", value))
            header = _u2(field.access_flags) + self._texts(field.name_index, field.signature_index)
            yield header + self._attributes(attributes)

    def _methods(self) -> Iterator[bytes]:
        for method, const in self._declared_methods():
            stored = self._vm.object("ConstMethod", const.address)
            flags = self._vm.layouts.read(method, "Method", "_access_flags") & _METHOD_MODIFIERS
            try:
                if const.pool != self._pool.address:
                    raise BadDataError("its constant pool is not its class's", stored._constants.address)
                header = _u2(flags) + self._texts(stored._name_index.value(), stored._signature_index.value())
                yield header + self._attributes(self._method_attributes(const))
            except UnavailableError:
                raise
            except BadDataError as error:
                name = or_none(self._vm.names.method, method)
                where = f"{name.name}{name.signature}" if name else f"method {method:#x}"
                raise BadDataError(f"in {where}, {error}", error.address, error.size) from None

    def _declared_methods(self) -> list[tuple[int, ConstMethod]]:
        """The VM sorts methods, and notes their first order only for an agent or an archive.

        Otherwise the order in which they were allocated comes closest.
        """
        vm = self._vm
        methods = [vm.memory.word(cell) for cell in method_cells(vm, self._klass.address)]
        ordering = array_cells(vm, self._klass._method_ordering.value(), _U4)
        places = map(vm.memory.i32, ordering) if len(ordering) == len(methods) else methods
        read = [(method, read_const_method(vm, method)) for _, method in sorted(zip(places, methods, strict=True))]
        return [(method, const) for method, const in read if not const.flags & Has.IS_OVERPASS]

    def _method_attributes(self, const: ConstMethod) -> Attributes:
        vm, tables = self._vm, inline_tables(self._vm, const)
        if const.code:
            yield "Code", self._code(const, tables.get(Has.EXCEPTION_TABLE, range(0)))
        if Has.CHECKED_EXCEPTIONS in tables:
            yield "Exceptions", self._classes(read_shorts(vm, tables[Has.CHECKED_EXCEPTIONS]))
        if Has.METHOD_PARAMETERS in tables:
            parameters = tables[Has.METHOD_PARAMETERS]
            # This attribute alone counts in one byte.
            if len(parameters) >> 8:
                raise BadDataError(f"it claims {len(parameters):,} parameters", parameters.stop, _U2)
            yield "MethodParameters", bytes([len(parameters)]) + _u2(*read_shorts(vm, parameters))
        if Has.GENERIC_SIGNATURE in tables:
            yield "Signature", self._texts(*read_shorts(vm, tables[Has.GENERIC_SIGNATURE]))
        for table, name in _METHOD_ANNOTATIONS.items():
            if table in tables:
                yield from self._verbatim(name, vm.memory.word(tables[table].start))

    def _code(self, const: ConstMethod, handlers: range) -> bytes:
        bytecode = self._bytecodes.read(const)
        bytecode.require_sound()
        parts = (
            _u2(const.max_stack, const.max_locals),
            _sized(bytes(bytecode.code)),
            _u2(len(handlers), *read_shorts(self._vm, handlers)),
            self._attributes(self._code_attributes(const)),
        )
        return b"".join(parts)

    def _code_attributes(self, const: ConstMethod) -> Attributes:
        if lines := list(line_numbers(self._vm, const)):
            yield "LineNumberTable", _u2(len(lines), *chain.from_iterable(lines))
        plain, generic = [], []
        for variable in local_variables(self._vm, const):
            scope, slot = _u2(variable.start_bci, variable.length), _u2(variable.slot)
            plain.append(scope + self._texts(variable.name_index, variable.descriptor_index) + slot)
            if variable.signature_index:
                generic.append(scope + self._texts(variable.name_index, variable.signature_index) + slot)
        if plain:
            yield "LocalVariableTable", _counted(plain)
        if generic:
            yield "LocalVariableTypeTable", _counted(generic)
        yield from self._verbatim(
            "StackMapTable", self._vm.layouts.read(const.address, "ConstMethod", "_stackmap_data")
        )

    def _class_attributes(self) -> Attributes:
        yield from self._common_attributes(self._moved("_generic_signature_index"), *self._class_annotations)
        if source_file := self._moved("_source_file_name_index"):
            yield "SourceFile", self._texts(source_file)
        if extension := self._klass._source_debug_extension.value():
            yield "SourceDebugExtension", self._vm.memory.c_string(extension, self._vm.limits.string)
        yield from self._unexported_attributes()
        if methods := [_u2(method) + _table(arguments) for method, arguments in self._pool.bootstrap_methods()]:
            yield "BootstrapMethods", _counted(methods)
        # One array holds the inner classes, and then the class and method that enclose this one, or zeros.
        shorts = self._shorts(self._klass._inner_classes.value())
        if len(shorts) % _INNER_CLASS_SHORTS == _ENCLOSING_METHOD_SHORTS:
            enclosing_class, enclosing_method = shorts[-_ENCLOSING_METHOD_SHORTS:]
            shorts = shorts[:-_ENCLOSING_METHOD_SHORTS]
            if enclosing_class:
                yield "EnclosingMethod", self._indexes((PoolTag.Class,), enclosing_class) + _u2(enclosing_method)
        if len(shorts) % _INNER_CLASS_SHORTS:
            raise BadDataError("its array of inner classes has an odd length", self._klass._inner_classes.value(), _U4)
        if shorts:
            yield "InnerClasses", _table(shorts, _INNER_CLASS_SHORTS)

    def _unexported_attributes(self) -> Attributes:
        memory, klass = self._vm.memory, self._klass.address
        fields = _unexported_fields(self._vm) or _UnexportedFields()
        if fields.nest_host_index and (host := memory.u16(klass + fields.nest_host_index)):
            yield "NestHost", self._indexes((PoolTag.Class,), host)
        for name, offset in (
            ("NestMembers", fields.nest_members),
            ("PermittedSubclasses", fields.permitted_subclasses),
        ):
            if offset and (classes := self._shorts(memory.word(klass + offset))):
                yield name, self._classes(classes)
        if fields.record_components and (components := memory.word(klass + fields.record_components)):
            cells = array_cells(self._vm, components, memory.word_size)
            yield "Record", _counted(self._record_component(memory.word(cell)) for cell in cells)

    def _record_component(self, component: int) -> bytes:
        """A RecordComponent has two arrays of annotations, and then its indexes (oops/recordComponent.hpp)."""
        memory, word = self._vm.memory, self._vm.memory.word_size
        annotations = memory.word(component), memory.word(component + word)
        indexes = component + 2 * word
        name, descriptor, third, fourth = read_shorts(self._vm, range(indexes, indexes + 4 * _U2))
        # Older JDKs count the attributes before the signature. In later ones, padding follows the signature.
        signature = fourth or (third if self._is_generic_type(third) else 0)
        return self._texts(name, descriptor) + self._attributes(self._common_attributes(signature, *annotations))

    def _is_generic_type(self, index: int) -> bool:
        """Whether a constant is a field's signature that has a type argument or a type variable (JVMS 4.7.9.1)."""
        pool = self._pool
        if not 0 < index < len(pool) or pool.is_unused(index) or pool.tag(index) != PoolTag.Utf8:
            return False
        element = pool.utf8(index).lstrip(b"[")
        return element.endswith(b";") and (element.startswith(b"T") or (element.startswith(b"L") and b"<" in element))
