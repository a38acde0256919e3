"""The locals and monitors of a frame (runtime/vframe.cpp, vframe_hp.cpp and stackValue.cpp)."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.const_method import local_variables, read_const_method
from formatkit.jvm.hotspot.frames import Activation, code_start, shapes
from formatkit.jvm.hotspot.java_objects import PRIMITIVE_CODES, oops
from formatkit.jvm.hotspot.oop_maps import OopMaps, stack_offset
from formatkit.jvm.hotspot.scopes import Constant, Eliminated, Location, Value
from formatkit.jvm.hotspot.stacks import Frame
from formatkit.jvm.hotspot.vm import Vm

_ACC_STATIC, _ACC_SYNCHRONIZED = 0x8, 0x20
_OBJECT = "Ljava/lang/Object;"
_WIDE = ("J", "D")
_PARAMETER = re.compile(r"\[*(?:L[^;]*;|[A-Z])")
_MONITOR_WORDS = 2
_MOST_MONITORS = 1 << 16
_INT_SIZE, _LONG_SIZE = 4, 8
# The type of a compiled frame's value, where no name says more.
_TYPES = {"oop": _OBJECT, "narrowoop": _OBJECT, "lng": "J", "long": "J", "dbl": "D", "double": "D", "float_in_dbl": "F"}


class Local(NamedTuple):
    """A local variable, whose `value` is an object's address if its `type`, a descriptor, is no primitive one.

    It lies in `addresses`, unless it is a constant. With no `value`, `absence` says why. An interpreted frame's local
    has a `type` only if it is a parameter or the class names it; otherwise its `value` is the raw slot.
    """

    slot: int
    name: str | None
    type: str | None
    value: int | float | None
    addresses: range | None = None
    absence: str | None = None

    @property
    def title(self) -> str:
        return self.name or f"local_{self.slot}"


class Monitor(NamedTuple):
    """An object that a frame has locked or is locking, and where the frame keeps it.

    An `eliminated` lock is one that the compiler left out. If it did away with the object too, that is 0, and
    `klass` is its class where that is known.
    """

    object: int
    addresses: range | None = None
    eliminated: bool = False
    klass: int = 0


def frame_slots(vm: Vm, activation: Activation) -> dict[str, int]:
    """The addresses of a frame's own words by name, in order: the interpreter's state, and the way back."""
    shape, slots = shapes(vm), {}
    if activation.code.kind == "interpreter":
        indexes = {name: index for name, index in shape.slots._asdict().items() if name != "monitors_end"}
        slots = {name: shape.slot(activation, index) for name, index in indexes.items() if index is not None}
    # One that was stopped may not have saved these yet.
    if activation.code.kind == "interpreter" or (activation.code.frame_size and not activation.interrupted):
        slots["return_address"], slots["caller_fp"] = shape.links(shape.caller_sp(activation))
    return dict(sorted(slots.items(), key=lambda slot: slot[1]))


def slot_target(vm: Vm, activation: Activation, at: int) -> int:
    """What one of `frame_slots` points at. From JDK 21 on, some hold a distance in words from the frame pointer."""
    return shapes(vm).pointer(activation, (at - activation.fp) // vm.memory.word_size)


def frame_extent(vm: Vm, frame: Frame, caller: Frame | None) -> range:
    """A frame's bytes. An interpreted one's take in its locals, of which its caller pushed the first."""
    activation = frame.activation
    if activation is None or (activation.interrupted and frame.kind in ("stub", "compiled", "inlined")):
        return range(frame.sp, caller.sp if caller else frame.sp)
    shape = shapes(vm)
    end = shape.caller_sp(activation)
    if activation.code.kind == "interpreter" and frame.method:
        end = max(end, shape.pointer(activation, shape.slots.locals) + shape.word)
    return range(frame.sp, end)


def frame_address(vm: Vm, frame: Frame) -> int:
    """An address that stands for a frame and for no other. Its sp may be among its callee's locals, or its caller's."""
    activation, word = frame.activation, vm.memory.word_size
    if activation and activation.code.kind == "interpreter" and frame.method:
        return shapes(vm).slot(activation, shapes(vm).slots.method)
    if activation and activation.code.kind == "entry":
        return shapes(vm).caller_sp(activation) - word
    was_stopped = not frame.c.is_return if frame.c else activation and activation.interrupted
    return frame.sp - word if was_stopped else frame.sp


def frame_monitors(vm: Vm, frame: Frame) -> Iterator[Monitor]:
    """The youngest first. Compiled code knows them only where a frame is `exact`."""
    if (activation := frame.activation) is None or not frame.method:
        return
    if activation.code.kind == "interpreter":
        yield from _interpreted_monitors(vm, activation)
    elif frame.kind == "native_method":
        yield from _wrapper_monitors(vm, frame, activation)
    elif frame.desc and frame.scope and frame.scope.monitors_offset and frame.exact:
        info = shapes(vm).debug_info(activation.code.blob.address)
        for monitor in reversed(info.monitors(frame.desc, frame.scope.monitors_offset)):
            if isinstance(monitor.owner, Eliminated):
                yield Monitor(0, None, True, _class_of(vm, monitor.owner))
                continue
            owner = _compiled(vm, frame, activation, Local(0, None, _OBJECT, None), monitor.owner)
            if owner.value:
                yield Monitor(int(owner.value), owner.addresses, monitor.eliminated)


def frame_locals(vm: Vm, frame: Frame) -> Iterator[Local]:
    """By slot. Compiled code knows them only where a frame is `exact`, and then only those that it still needs."""
    if (activation := frame.activation) is None or not frame.method:
        return
    if activation.code.kind == "interpreter":
        count = read_const_method(vm, frame.method).max_locals
        for local in _declared(vm, frame, count):
            yield _interpreted(vm, activation, local)
    elif frame.desc and frame.scope and frame.exact:
        values = shapes(vm).debug_info(activation.code.blob.address).values(frame.desc, frame.scope.locals_offset)
        yield from _compiled_locals(vm, frame, activation, values)


def _declared(vm: Vm, frame: Frame, count: int) -> Iterator[Local]:
    """Each slot, with what the method says of it at the frame's bci. The second of a long or double is left out."""
    const, name = read_const_method(vm, frame.method), vm.names.method(frame.method)
    known: dict[int, tuple[str | None, str]] = {}
    if not _access_flags(vm, frame.method) & _ACC_STATIC:
        known[0] = "this", f"L{name.class_name};"
    slot = len(known)
    for type in _PARAMETER.findall(name.signature.partition(")")[0]):
        known[slot] = None, type
        slot += 2 if type in _WIDE else 1
    count = max(count, slot) if frame.kind == "native_method" else count
    for variable in local_variables(vm, const):
        if 0 <= max(frame.bci or 0, 0) - variable.start_bci < variable.length:
            indexes = variable.name_index, variable.descriptor_index
            text, type = (vm.names.pool_text(const.pool, index) for index in indexes)
            known[variable.slot] = text, type
    slot = 0
    while slot < count:
        label, descriptor = known.get(slot, (None, None))
        local = Local(slot, label, descriptor, None)
        yield local
        slot += 2 if local.type in _WIDE else 1


def _interpreted(vm: Vm, activation: Activation, local: Local) -> Local:
    """Locals run down the stack, so a long or double starts in its second slot."""
    shape = shapes(vm)
    at = shape.pointer(activation, shape.slots.locals) - (local.slot + (local.type in _WIDE)) * shape.word
    if local.type is None:
        return local._replace(value=vm.memory.word(at), addresses=range(at, at + shape.word))
    return _stored(vm, activation, local, at)


def _stored(vm: Vm, activation: Activation, local: Local, at: int) -> Local:
    if local.type not in PRIMITIVE_CODES:
        return local._replace(value=_reference(vm, activation, at), addresses=range(at, at + vm.memory.word_size))
    # The small types are kept as ints.
    stored = local.type if local.type in (*_WIDE, "F") else "I"
    size = _LONG_SIZE if stored in _WIDE else _INT_SIZE
    return local._replace(value=oops(vm).primitive(at, stored), addresses=range(at, at + size))


def _reference(vm: Vm, activation: Activation, at: int) -> int:
    """A collection may compress the references in a chunk's frames, or colour them."""
    objects = oops(vm)
    plain = objects.on_stack(at)
    return objects.reference(at) if activation.frozen and plain and not or_none(objects.klass, plain) else plain


def _compiled_locals(vm: Vm, frame: Frame, activation: Activation, values: list[Value]) -> Iterator[Local]:
    skipped = None
    for local in _declared(vm, frame, len(values)):
        if local.slot == skipped:
            continue
        value, following = [*values[local.slot : local.slot + 2], None][:2]
        following_type = _TYPES.get(following.type) if isinstance(following, Location | Constant) else None
        if local.type in _WIDE or (local.type is None and following_type in _WIDE):
            skipped = local.slot + 1
            if following_type in _WIDE:
                yield _compiled(vm, frame, activation, local, following)
            else:
                yield _from_halves(vm, frame, activation, local, value, following)
        else:
            yield _compiled(vm, frame, activation, local, value)


def _from_halves(vm: Vm, frame: Frame, activation: Activation, local: Local, high: Value, low: Value) -> Local:
    """A 32-bit machine describes each half of a long or double apart."""
    halves = [_compiled(vm, frame, activation, local._replace(type="I"), half) for half in (high, low)]
    if absent := next((half for half in halves if half.value is None), None):
        return local._replace(absence=absent.absence)
    data = struct.pack(">ii", *(half.value for half in halves))
    return local._replace(value=struct.unpack(">" + PRIMITIVE_CODES[local.type or "J"], data)[0])


def _compiled(vm: Vm, frame: Frame, activation: Activation, local: Local, value: Value) -> Local:
    if isinstance(value, Eliminated):
        klass = _class_of(vm, value)
        return local._replace(absence="scalar replaced" + (f", a {vm.names.klass(klass)}" if klass else ""))
    if value is None or value.type in ("invalid", "addr", "vector"):
        return local._replace(absence="not live")
    # The code's own word counts, since a slot may have been used again.
    is_narrow_primitive = local.type in PRIMITIVE_CODES and local.type not in _WIDE
    type = _TYPES.get(value.type) or (local.type if is_narrow_primitive else "I")
    if type != _OBJECT or local.type in (None, *PRIMITIVE_CODES):
        local = local._replace(type=type)
    if isinstance(value, Constant):
        return local._replace(value=_constant(vm, value, type))
    if (at := _address_of(vm, frame, activation, value)) is None:
        return local._replace(absence="in a register that was not saved")
    return _located(vm, activation, local, value, at)


def _constant(vm: Vm, constant: Constant, type: str | None) -> int | float:
    if constant.type == "oop":
        return constant.value and oops(vm).on_stack(int(constant.value))
    if type == "F" and constant.type == "int":
        return float(struct.unpack("f", struct.pack("i", constant.value))[0])
    return constant.value


def _located(vm: Vm, activation: Activation, local: Local, location: Location, at: int) -> Local:
    # The low half of a saved register comes second on a big-endian machine.
    is_half = location.type == "int_in_long" or (location.type == "narrowoop" and location.in_register)
    if is_half and vm.memory.endian == "big":
        at += _INT_SIZE
    if location.type == "narrowoop":
        return local._replace(value=oops(vm).narrow(at), addresses=range(at, at + _INT_SIZE))
    if location.type == "float_in_dbl":
        return local._replace(value=oops(vm).primitive(at, "D"), addresses=range(at, at + _LONG_SIZE))
    return _stored(vm, activation, local, at)


def _address_of(vm: Vm, frame: Frame, activation: Activation, location: Location) -> int | None:
    """Java code keeps no register across a call but the frame pointer. A stub's oop map says which ones it saved."""
    if not location.in_register:
        return activation.sp + location.number
    if (callee := frame.callee) and not callee.code.nmethod and callee.code.frame_size:
        maps = OopMaps(vm, callee.code.blob.address)
        map = maps.at_offset(callee.pc - code_start(vm, callee.code.blob))
        for value in maps.values(map) if map else ():
            if value.kind == "callee_saved" and value.content == location.number:
                return callee.sp + (stack_offset(vm, value.register) or 0)
    return activation.fp_at or None if location.number == shapes(vm).frames.fp_vmreg else None


def _interpreted_monitors(vm: Vm, activation: Activation) -> Iterator[Monitor]:
    shape = shapes(vm)
    first, end = shape.pointer(activation, shape.slots.monitors), shape.slot(activation, shape.slots.monitors_end)
    if first == end:
        return
    size = _MONITOR_WORDS * shape.word
    if not 0 < end - first <= _MOST_MONITORS * size or (end - first) % size:
        cell = shape.slot(activation, shape.slots.monitors)
        raise BadDataError(f"a frame's monitors start at {first:#x}, which is not in it", cell, shape.word)
    for at in range(first + vm.layouts.offset("BasicObjectLock", "_obj"), end, size):
        if owner := _reference(vm, activation, at):
            yield Monitor(owner, range(at, at + shape.word))


def _wrapper_monitors(vm: Vm, frame: Frame, activation: Activation) -> Iterator[Monitor]:
    """A synchronized native method locks its class, or its receiver, which has the first of the wrapper's handles."""
    flags = _access_flags(vm, frame.method)
    if not flags & _ACC_SYNCHRONIZED:
        return
    if flags & _ACC_STATIC:
        holder = vm.object("Method", frame.method)._constMethod._constants._pool_holder.value()
        yield Monitor(oops(vm).mirror(holder))
        return
    maps = OopMaps(vm, activation.code.blob.address)
    map = maps.at_offset(activation.pc - code_start(vm, activation.code.blob))
    offsets = (
        [stack_offset(vm, value.register) or 0 for value in maps.values(map) if value.kind == "oop"] if map else []
    )
    if offsets:
        at = activation.sp + min(offsets)
        yield Monitor(oops(vm).on_stack(at), range(at, at + vm.memory.word_size))


def _class_of(vm: Vm, eliminated: Eliminated) -> int:
    if eliminated.mirror is None:
        return 0
    return oops(vm).mirrored(int(_constant(vm, eliminated.mirror, _OBJECT))) or 0


def _access_flags(vm: Vm, method: int) -> int:
    return vm.layouts.read(method, "Method", "_access_flags")
