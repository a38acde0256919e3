"""What each instruction asks of the frame, and leaves in it (JVMS 4.10.1.9).

It mirrors the switch in HotSpot's ClassVerifier::verify_method, and tests in the same order, so as to give the same
reason where an instruction has several faults.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import partial
from itertools import pairwise

from formatkit.jvm.bytecode import ARRAY_TYPES, OPCODES, Instruction
from formatkit.jvm.verifier import types
from formatkit.jvm.verifier.flow import BAD_OPERAND, Flow
from formatkit.jvm.verifier.frames import VerifyError
from formatkit.jvm.verifier.types import (
    ARRAY,
    CLASS,
    CONSTRUCTOR,
    INT,
    NULL,
    OBJECT,
    REFERENCE,
    SECOND_HALVES,
    TOP,
    UNINITIALIZED,
    UNINITIALIZED_THIS,
    Types,
    field_types,
    method_types,
)

Rule = Callable[[Flow, Instruction], None]

# The tags of constants (JVMS 4.4).
_CLASS, _FIELDREF, _METHODREF, _INTERFACE_METHODREF, _DYNAMIC, _INVOKE_DYNAMIC = 7, 9, 10, 11, 17, 18
_DESCRIPTOR_OF_TAG = {
    3: "I",
    4: "F",
    5: "J",
    6: "D",
    _CLASS: "Ljava/lang/Class;",
    8: "Ljava/lang/String;",
    15: "Ljava/lang/invoke/MethodHandle;",
    16: "Ljava/lang/invoke/MethodType;",
}
_LOADABLE = (*_DESCRIPTOR_OF_TAG, _DYNAMIC)
_FIRST_WITH_ANY_PADDING, _FIRST_WITH_CODE_IN_INTERFACES = 51, 52
_MOST_DIMENSIONS = 255
_BAD_INVOKESPECIAL = "Bad invokespecial instruction: "
_LETTER_OF_ELEMENT = dict(zip(ARRAY_TYPES, "ZCFDBSIJ", strict=True))
_LDC2_W, _INVOKESPECIAL = OPCODES["ldc2_w"], OPCODES["invokespecial"]


def _slots(letters: str) -> Types:
    """The types that the letters of mnemonics stand for."""
    named = {"a": (REFERENCE,), "n": (NULL,), "l": field_types("J")}
    return tuple(slot for letter in letters for slot in named.get(letter) or field_types(letter.upper()))


def _constant(flow: Flow, instruction: Instruction, tags: Container[int]) -> int:
    index = instruction.constant or 0
    if flow.pool.tag(index) not in tags:
        raise _wrong_constant(flow, instruction)
    return index


def _wrong_constant(flow: Flow, instruction: Instruction) -> VerifyError:
    index, where = instruction.constant or 0, f"in class {flow.hierarchy.own.name.replace('/', '.')}"
    if not 0 < index < len(flow.pool):
        return VerifyError(f"Illegal constant pool index {index} {where}")
    detail = f"that is no constant for {instruction.name} in a class of version {flow.version}"
    return VerifyError(f"Illegal type at constant pool entry {index} {where}", detail)


def _class_operand(flow: Flow, instruction: Instruction) -> str:
    return CLASS + flow.pool.class_name(_constant(flow, instruction, (_CLASS,)))


def _plain(taken: Types, given: Types, flow: Flow, instruction: Instruction) -> None:
    flow.exchange(taken, given)


def _ldc(flow: Flow, instruction: Instruction) -> None:
    index = _constant(flow, instruction, _LOADABLE)
    slots = field_types(_DESCRIPTOR_OF_TAG.get(flow.pool.tag(index)) or flow.pool.reference(index)[2])
    if len(slots) != (2 if instruction.opcode == _LDC2_W else 1):
        raise _wrong_constant(flow, instruction)
    flow.exchange((), slots)


def _load(slots: Types, flow: Flow, instruction: Instruction) -> None:
    found = flow.load(instruction.local or 0, slots[0])
    flow.exchange((), (found,) if slots[0] == REFERENCE else slots)


def _store(slots: Types, flow: Flow, instruction: Instruction) -> None:
    # A handler sees the locals as they were before. Every other instruction is followed by that test.
    if flow.handlers:
        flow.throw()
    stored = flow.stack[-1:] if slots[0] == REFERENCE else slots
    flow.exchange(slots)
    flow.store(instruction.local or 0, stored)


def _iinc(flow: Flow, instruction: Instruction) -> None:
    flow.load(instruction.local or 0, INT)


def _array_operand(flow: Flow, instruction: Instruction, above: Types, letters: str) -> str:
    """The type below the operands `above`, which is null or an array whose descriptor goes on with one of `letters`."""
    flow.require(above)
    array = flow.operand(len(above), REFERENCE)
    if array != NULL and not (array.startswith(ARRAY) and array[len(ARRAY) : len(ARRAY) + 1] in letters):
        wanted = ARRAY + letters if len(letters) == 1 else f"an array{_ELEMENTS_IN_WORDS.get(letters, '')}"
        raise flow.bad_operand(f"{BAD_OPERAND} in {instruction.name}", len(above), wanted)
    return array


def _array_load(letters: str, element: Types, flow: Flow, instruction: Instruction) -> None:
    array = _array_operand(flow, instruction, (INT,), letters)
    if element == (OBJECT,):
        element = (NULL if array == NULL else types.component_of(array) or TOP,)
    flow.exchange((array, INT), element)


def _array_store(letters: str, element: Types, flow: Flow, instruction: Instruction) -> None:
    array = _array_operand(flow, instruction, (INT, *element), letters)
    flow.exchange((array, INT, *element))


def _arraylength(flow: Flow, instruction: Instruction) -> None:
    flow.exchange((_array_operand(flow, instruction, (), "L[ZCFDBSIJ"),), (INT,))


def _shuffle(sizes: tuple[int, ...], order: tuple[int, ...], flow: Flow, instruction: Instruction) -> None:
    """Takes groups of slots, of `sizes` from the top down, and pushes those that `order` numbers."""
    groups: list[Types] = []
    depth = 0
    for size in sizes:
        top = flow.operand(depth)
        is_whole_pair = size == 2 and top in SECOND_HALVES
        for offset in () if is_whole_pair else range(size):
            slot = flow.operand(depth + offset)
            if not (types.is_category1(slot) or (slot == TOP and flow.hierarchy.is_java_8())):
                reason = f"{BAD_OPERAND} in {instruction.name}" if size == 2 and not offset else BAD_OPERAND
                raise flow.bad_operand(reason, depth + offset, "a value of one slot")
        depth += size
        groups.append(flow.stack[-depth:][:size])
    flow.exchange(flow.stack[-depth:], sum((groups[number] for number in order), ()))


def _branch(taken: Types, flow: Flow, instruction: Instruction) -> None:
    flow.exchange(taken)
    flow.jump(instruction.targets[0])


def _goto(flow: Flow, instruction: Instruction) -> None:
    flow.jump(instruction.targets[0])
    flow.falls_through = False


def _subroutine(flow: Flow, instruction: Instruction) -> None:
    raise VerifyError(f"Bad instruction: {instruction.opcode:02x}", "frames can't describe a subroutine")


def _switch(flow: Flow, instruction: Instruction) -> None:
    padding = flow.method.code[instruction.bci + 1 : (instruction.bci // 4 + 1) * 4]
    if flow.version < _FIRST_WITH_ANY_PADDING and any(padding):
        raise VerifyError("Nonzero padding byte in lookupswitch or tableswitch")
    flow.exchange((INT,))
    for key, next_key in pairwise(instruction.keys or ()):
        if key >= next_key:
            raise VerifyError("Bad lookupswitch instruction", f"the keys must rise, but {next_key} follows {key}")
    for target in dict.fromkeys(instruction.targets):
        flow.jump(target)
    flow.falls_through = False


def _return_value(slots: Types, flow: Flow, instruction: Instruction) -> None:
    for depth, wanted in enumerate(reversed(slots)):
        returned = flow.operand(depth, wanted)
    if not flow.result:
        raise VerifyError("Method does not expect a return value")
    if not flow.hierarchy.is_assignable(returned, flow.result[0]):
        raise flow.bad_operand("Bad return type", len(slots) - 1, flow.result[0])
    flow.falls_through = False


def _return(flow: Flow, instruction: Instruction) -> None:
    if flow.result:
        raise VerifyError("Method expects a return value")
    if flow.flag_this_uninit and flow.method.name == CONSTRUCTOR:
        raise VerifyError("Constructor must call super() or this() before return")
    flow.falls_through = False


def _athrow(flow: Flow, instruction: Instruction) -> None:
    flow.exchange((types.THROWABLE,))
    flow.falls_through = False


def _field(flow: Flow, instruction: Instruction) -> tuple[str, str, str]:
    holder, name, descriptor = flow.pool.reference(_constant(flow, instruction, (_FIELDREF,)))
    # After Java 8, a static field of an array is left to fail when it is resolved.
    if holder.startswith("[") and (instruction.name.endswith("field") or flow.hierarchy.is_java_8()):
        own = flow.hierarchy.own.name.replace("/", ".")
        raise VerifyError(f"Expecting reference to class in class {own} at constant pool index {instruction.constant}")
    return holder, name, descriptor


def _getstatic(flow: Flow, instruction: Instruction) -> None:
    _, _, descriptor = _field(flow, instruction)
    flow.exchange((), field_types(descriptor))


def _putstatic(flow: Flow, instruction: Instruction) -> None:
    _, _, descriptor = _field(flow, instruction)
    flow.exchange(field_types(descriptor))


def _getfield(flow: Flow, instruction: Instruction) -> None:
    holder, name, descriptor = _field(flow, instruction)
    receiver = flow.operand(0, CLASS + holder)
    if not flow.hierarchy.may_access(receiver, holder, (name, descriptor)):
        raise flow.bad_operand("Bad access to protected data in getfield", 0, flow.hierarchy.own_type)
    flow.exchange((receiver,), field_types(descriptor))


def _putfield(flow: Flow, instruction: Instruction) -> None:
    holder, name, descriptor = _field(flow, instruction)
    hierarchy = flow.hierarchy
    flow.exchange(field_types(descriptor))
    receiver = flow.operand(0)
    # A constructor may set its class's own fields before it calls super().
    is_early = receiver == UNINITIALIZED_THIS and holder == hierarchy.own.name
    if not (is_early and (name, descriptor) in (hierarchy.own.members() or ())):
        if not hierarchy.is_assignable(receiver, CLASS + holder):
            raise flow.bad_operand(f"{BAD_OPERAND} in putfield", 0, CLASS + holder)
        if not hierarchy.may_access(receiver, holder, (name, descriptor)):
            raise flow.bad_operand("Bad access to protected data in putfield", 0, hierarchy.own_type)
    flow.exchange((receiver,))


def _callee(flow: Flow, instruction: Instruction, tags: Container[int]) -> tuple[str, str, str]:
    holder, name, descriptor = flow.pool.reference(_constant(flow, instruction, tags))
    if name.startswith("<") and (name != CONSTRUCTOR or instruction.opcode != _INVOKESPECIAL):
        raise VerifyError("Illegal call to internal method", "only invokespecial may call one, and only <init>")
    return holder, name, descriptor


def _class_or_interface_method(flow: Flow) -> tuple[int, ...]:
    return (_METHODREF, _INTERFACE_METHODREF) if flow.version >= _FIRST_WITH_CODE_IN_INTERFACES else (_METHODREF,)


def _invokestatic(flow: Flow, instruction: Instruction) -> None:
    _, _, descriptor = _callee(flow, instruction, _class_or_interface_method(flow))
    flow.exchange(*method_types(descriptor))


def _invokedynamic(flow: Flow, instruction: Instruction) -> None:
    _, _, descriptor = _callee(flow, instruction, (_INVOKE_DYNAMIC,))
    if any(flow.method.code[instruction.bci + 3 : instruction.bci + 5]):
        raise VerifyError("Third and fourth operand bytes of invokedynamic must be zero")
    flow.exchange(*method_types(descriptor))


def _invokeinterface(flow: Flow, instruction: Instruction) -> None:
    holder, _, descriptor = _callee(flow, instruction, (_INTERFACE_METHODREF,))
    parameters, result = method_types(descriptor)
    if instruction.value != len(parameters) + 1:
        detail = f"it should be {len(parameters) + 1}"
        raise VerifyError("Inconsistent args count operand in invokeinterface", detail)
    if flow.method.code[instruction.bci + 4]:
        raise VerifyError("Fourth operand byte of invokeinterface must be zero")
    flow.exchange((CLASS + holder, *parameters), result)


def _invokevirtual(flow: Flow, instruction: Instruction) -> None:
    holder, name, descriptor = _callee(flow, instruction, (_METHODREF,))
    parameters, result = method_types(descriptor)
    flow.exchange(parameters)
    receiver = flow.operand(0, CLASS + holder)
    if not flow.hierarchy.may_access(receiver, holder, (name, descriptor)):
        raise flow.bad_operand("Bad access to protected data in invokevirtual", 0, flow.hierarchy.own_type)
    flow.exchange((receiver,), result)


def _invokespecial(flow: Flow, instruction: Instruction) -> None:
    holder, name, descriptor = _callee(flow, instruction, _class_or_interface_method(flow))
    parameters, result = method_types(descriptor)
    hierarchy, own = flow.hierarchy, flow.hierarchy.own
    if name == CONSTRUCTOR:
        flow.exchange(parameters)
        _construct(flow, holder, descriptor)
        if result:
            raise VerifyError("Return type must be void in <init> method")
        return
    if holder not in (own.name, own.superclass) and holder not in own.interfaces:
        if not hierarchy.is_assignable(hierarchy.own_type, CLASS + holder):
            raise VerifyError(f"{_BAD_INVOKESPECIAL}current class isn't assignable to reference class.")
        _refuse_indirect_interface(flow, instruction, holder)
    flow.exchange((hierarchy.own_type, *parameters), result)


def _refuse_indirect_interface(flow: Flow, instruction: Instruction, holder: str) -> None:
    """Up to Java 24, HotSpot goes by the kind of constant. Since then it looks at the class itself."""
    is_interface = flow.hierarchy.is_interface(holder)
    is_named_as_interface = flow.pool.tag(instruction.constant or 0) == _INTERFACE_METHODREF
    if not (is_interface or is_named_as_interface):
        return
    if flow.hierarchy.vm_version() >= types.JAVA_25:
        if is_interface:
            raise VerifyError(f"{_BAD_INVOKESPECIAL}interface method to invoke is not in a direct superinterface.")
    elif is_named_as_interface:
        raise VerifyError(f"{_BAD_INVOKESPECIAL}interface method reference is in an indirect superinterface.")


def _construct(flow: Flow, holder: str, descriptor: str) -> None:
    """As ClassVerifier::verify_invoke_init."""
    hierarchy, own = flow.hierarchy, flow.hierarchy.own
    receiver = flow.operand(0, REFERENCE)
    if is_this := receiver == UNINITIALIZED_THIS:
        made = hierarchy.own_type
        if holder not in (own.name, own.superclass):
            detail = f"`this` needs a constructor of {own.name} or of {own.superclass}"
            raise VerifyError("Bad <init> method call", detail)
    elif receiver.startswith(UNINITIALIZED):
        new = flow.instructions[int(receiver.removeprefix(UNINITIALIZED))]
        made = _class_operand(flow, new)
        if made != CLASS + holder:
            raise VerifyError("Call to wrong <init> method", f"the `new` at pc {new.bci} makes a {made}")
        if not hierarchy.may_access(made, holder, (CONSTRUCTOR, descriptor)):
            detail = "a protected constructor in another package may be called only as super()"
            raise VerifyError("Bad access to protected <init> method", detail)
    else:
        raise flow.bad_operand("Bad operand type when invoking <init>", 0, "an object that is not initialized")
    flow.exchange((receiver,))
    # The constructor may throw before or after it has initialized the object, and a handler must fit both.
    try:
        flow.throw(is_this)
        flow.initialize(receiver, made)
        flow.throw(is_this)
    except VerifyError as error:
        if is_this:
            error.detail += "; no handler can cover the call of super() or this()"
            error.detail += ", which HotSpot may report as Bad <init> method call from after the start of a try block"
        raise


def _new(flow: Flow, instruction: Instruction) -> None:
    if _class_operand(flow, instruction).startswith(ARRAY):
        raise VerifyError("Illegal new instruction", "it can't make an array")
    flow.exchange((), (f"{UNINITIALIZED}{instruction.bci}",))


def _newarray(flow: Flow, instruction: Instruction) -> None:
    if (letter := _LETTER_OF_ELEMENT.get(instruction.value or 0)) is None:
        raise VerifyError("Illegal newarray instruction", f"there is no array type {instruction.value}")
    flow.exchange((INT,), (ARRAY + letter,))


def _anewarray(flow: Flow, instruction: Instruction) -> None:
    array = types.array_of(_class_operand(flow, instruction))
    flow.exchange((INT,), (array,))
    if types.dimensions(array) > _MOST_DIMENSIONS and not flow.hierarchy.is_java_8():
        raise VerifyError(f"Illegal anewarray instruction, array has more than {_MOST_DIMENSIONS} dimensions")


def _multianewarray(flow: Flow, instruction: Instruction) -> None:
    array, count = _class_operand(flow, instruction), instruction.value or 0
    if not array.startswith(ARRAY):
        raise VerifyError("Illegal constant pool index in multianewarray instruction", "its class is no array")
    if not 0 < count <= types.dimensions(array):
        raise VerifyError(f"Illegal dimension in multianewarray instruction: {count}")
    flow.exchange((INT,) * count, (array,))


def _checkcast(flow: Flow, instruction: Instruction) -> None:
    flow.exchange((OBJECT,), (_class_operand(flow, instruction),))


def _instanceof(flow: Flow, instruction: Instruction) -> None:
    _class_operand(flow, instruction)
    flow.exchange((OBJECT,), (INT,))


def _named(*starts: str) -> list[str]:
    return [name for name in OPCODES if name.startswith(starts)]


# What an instruction pops and pushes, in the letters of mnemonics, where that is all there is to it. n is null.
_EFFECTS = {
    "nop": ("", ""),
    "aconst_null": ("", "n"),
    **{name: ("", name[0]) for name in _named("iconst", "lconst", "fconst", "dconst")},
    **dict.fromkeys(("bipush", "sipush"), ("", "i")),
    **{f"{t}{name}": (t + t, t) for t in "ilfd" for name in ("add", "sub", "mul", "div", "rem")},
    **{f"{t}{name}": (t + t, t) for t in "il" for name in ("and", "or", "xor")},
    **{f"{t}{name}": (t + "i", t) for t in "il" for name in ("shl", "shr", "ushr")},
    **{f"{t}neg": (t, t) for t in "ilfd"},
    **{name: (name[0], name[2]) for name in _named("i2", "l2", "f2", "d2")},
    **{name: (name[0] * 2, "i") for name in _named("lcmp", "fcmp", "dcmp")},
    **dict.fromkeys(_named("monitor"), ("a", "")),
}
_COMPARED = {
    **dict.fromkeys(_named("if"), "i"),
    **dict.fromkeys(_named("if_icmp"), "ii"),
    **dict.fromkeys(_named("if_acmp"), "aa"),
    **dict.fromkeys(("ifnull", "ifnonnull"), "a"),
}
# By the first letter of an array instruction: how the array's descriptor may go on, and the type of an element.
_ARRAYS = {
    **{letter: (letter.upper(), _slots(letter)) for letter in "ifdcs"},
    "l": ("J", _slots("l")),
    "b": ("BZ", (INT,)),
    "a": ("L[", (OBJECT,)),
}
_ELEMENTS_IN_WORDS = {"BZ": " of bytes or booleans", "L[": " of references"}
_SHUFFLES = {
    "pop": ((1,), ()),
    "pop2": ((2,), ()),
    "dup": ((1,), (0, 0)),
    "dup_x1": ((1, 1), (0, 1, 0)),
    "dup_x2": ((1, 2), (0, 1, 0)),
    "dup2": ((2,), (0, 0)),
    "dup2_x1": ((2, 1), (0, 1, 0)),
    "dup2_x2": ((2, 2), (0, 1, 0)),
    "swap": ((1, 1), (0, 1)),
}
_LOADS, _STORES = (_named(*(letter + name for letter in "ilfda")) for name in ("load", "store"))

_RULE_OF_NAME: dict[str, Rule] = {
    **{name: partial(_plain, _slots(taken), _slots(given)) for name, (taken, given) in _EFFECTS.items()},
    **{name: partial(_load, _slots(name[0])) for name in _LOADS},
    **{name: partial(_store, _slots(name[0])) for name in _STORES},
    **{f"{letter}aload": partial(_array_load, *array) for letter, array in _ARRAYS.items()},
    **{f"{letter}astore": partial(_array_store, *array) for letter, array in _ARRAYS.items()},
    **{name: partial(_shuffle, *shuffle) for name, shuffle in _SHUFFLES.items()},
    **{name: partial(_branch, _slots(letters)) for name, letters in _COMPARED.items()},
    **{f"{letter}return": partial(_return_value, _slots(letter)) for letter in "ilfda"},
    **dict.fromkeys(_named("ldc"), _ldc),
    **dict.fromkeys(_named("goto"), _goto),
    **dict.fromkeys(("jsr", "jsr_w", "ret"), _subroutine),
    **dict.fromkeys(("tableswitch", "lookupswitch"), _switch),
    "iinc": _iinc,
    "return": _return,
    "athrow": _athrow,
    "getstatic": _getstatic,
    "putstatic": _putstatic,
    "getfield": _getfield,
    "putfield": _putfield,
    "invokevirtual": _invokevirtual,
    "invokespecial": _invokespecial,
    "invokestatic": _invokestatic,
    "invokeinterface": _invokeinterface,
    "invokedynamic": _invokedynamic,
    "new": _new,
    "newarray": _newarray,
    "anewarray": _anewarray,
    "multianewarray": _multianewarray,
    "arraylength": _arraylength,
    "checkcast": _checkcast,
    "instanceof": _instanceof,
}
RULES = {OPCODES[name]: rule for name, rule in _RULE_OF_NAME.items()}
STORES = frozenset(OPCODES[name] for name in _STORES)
