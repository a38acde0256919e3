"""Verification types, and which may be assigned to which. It mirrors HotSpot's classfile/verificationType.cpp.

A type is a string, such as "int", "uninitialized:7" or "class:[I". A long or a double fills two slots.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from formatkit.errors import BadDataError

Types = tuple[str, ...]
Member = tuple[str, str]

TOP, INT, FLOAT, LONG, DOUBLE, NULL = "top", "int", "float", "long", "double", "null"
UNINITIALIZED_THIS, UNINITIALIZED, CLASS, ARRAY = "uninitialized_this", "uninitialized:", "class:", "class:["
SECOND_HALF = {LONG: "long_2nd", DOUBLE: "double_2nd"}
SECOND_HALVES = frozenset(SECOND_HALF.values())
REFERENCE = "a reference"
"""No value has this type. It is asked for where any object will do, even one that is not initialized."""

OBJECT_NAME = "java/lang/Object"
OBJECT, THROWABLE = CLASS + OBJECT_NAME, CLASS + "java/lang/Throwable"
CONSTRUCTOR = "<init>"
JAVA_8, JAVA_25 = 52, 69

_ARRAYS_IMPLEMENT = (CLASS + "java/lang/Cloneable", CLASS + "java/io/Serializable")
_PRIMITIVES: dict[str, Types] = {
    **dict.fromkeys("BCISZ", (INT,)),
    "F": (FLOAT,),
    "J": (LONG, SECOND_HALF[LONG]),
    "D": (DOUBLE, SECOND_HALF[DOUBLE]),
    "V": (),
}
_FIELD_DESCRIPTOR = re.compile(r"\[{0,255}(?:[BCDFIJSZ]|L[^;]++;)")
_METHOD_DESCRIPTOR = re.compile(rf"\(((?:{_FIELD_DESCRIPTOR.pattern})*+)\)(V|{_FIELD_DESCRIPTOR.pattern})")
_DESCRIPTORS_KEPT = 4096
_MOST_PARAMETER_SLOTS = 255


@lru_cache(_DESCRIPTORS_KEPT)
def field_types(descriptor: str) -> Types:
    """The slots that a value of a field fills. BadDataError if that is no field's descriptor."""
    if not _FIELD_DESCRIPTOR.fullmatch(descriptor):
        raise BadDataError(f"{descriptor!r} is no descriptor of a field")
    return _slots(descriptor)


@lru_cache(_DESCRIPTORS_KEPT)
def method_types(descriptor: str) -> tuple[Types, Types]:
    """The slots that a method's parameters fill, and its result. BadDataError if that is no method's descriptor."""
    if not (parts := _METHOD_DESCRIPTOR.fullmatch(descriptor)):
        raise BadDataError(f"{descriptor!r} is no descriptor of a method")
    parameters = _FIELD_DESCRIPTOR.findall(parts[1])
    return tuple(slot for parameter in parameters for slot in _slots(parameter)), _slots(parts[2])


def locals_on_entry(class_name: str, method_name: str, descriptor: str, is_static: bool) -> Types:
    """The slots with `this` and the parameters (JVMS 4.10.1.6). BadDataError if the descriptor is illegal."""
    parameters, _ = method_types(descriptor)
    if len(parameters) + (not is_static) > _MOST_PARAMETER_SLOTS:
        raise BadDataError(f"the parameters fill more than {_MOST_PARAMETER_SLOTS} slots")
    if is_static:
        return parameters
    is_being_made = method_name == CONSTRUCTOR and class_name != OBJECT_NAME
    return (UNINITIALIZED_THIS if is_being_made else CLASS + class_name, *parameters)


def _slots(descriptor: str) -> Types:
    if descriptor in _PRIMITIVES:
        return _PRIMITIVES[descriptor]
    return (CLASS + (descriptor[1:-1] if descriptor.startswith("L") else descriptor),)


def is_reference(type: str) -> bool:
    return type.startswith((CLASS, UNINITIALIZED, UNINITIALIZED_THIS, NULL))


def is_category1(type: str) -> bool:
    return type in (INT, FLOAT) or is_reference(type)


def dimensions(type: str) -> int:
    name = type.removeprefix(CLASS)
    return len(name) - len(name.lstrip("["))


def array_of(type: str) -> str:
    name = type.removeprefix(CLASS)
    return ARRAY + (name if name.startswith("[") else f"L{name};")


def component_of(array: str, levels: int = 1) -> str | None:
    """The type of the elements so many levels down; None if they are primitive."""
    descriptor = array[len(CLASS) + levels :]
    return _slots(descriptor)[0] if descriptor.startswith(("L", "[")) else None


class ClassOutline(NamedTuple):
    """What verifying one class needs to know of another.

    `members()` tells of each field and method, by name and descriptor, whether it is protected; it gives None if
    that can't be known. A class that `may_have_changed` can show that code is sound, but not that it is faulty.
    """

    name: str
    superclass: str | None
    interfaces: tuple[str, ...]
    is_interface: bool
    is_final: bool
    members: Callable[[], Mapping[Member, bool] | None]
    may_have_changed: bool = False


# Every VM's is the same, so it needs no JDK.
_OBJECT_MEMBERS = {("clone", "()Ljava/lang/Object;"): True, ("finalize", "()V"): True}
_OBJECT_OUTLINE = ClassOutline(OBJECT_NAME, None, (), False, False, lambda: _OBJECT_MEMBERS)


class _Lineage(NamedTuple):
    """A class and its superclasses, by name, as far as they are known. `unknown` is the one at which they break off."""

    known: dict[str, ClassOutline]
    unknown: str | None


# Yes, no, or the name of the class for want of which there is no answer.
_Answer = bool | str


class Hierarchy:
    """The classes as one class, `own`, sees them. `find` gives another by name, or None.

    What depends on an unknown class is allowed. `left_open` gathers each such assignment, with the class that it needs.
    Superclasses that go on for more than `deepest` levels, or in a circle, count as unknown.
    `vm_version()` is the class-file version of the VM whose rules apply.
    """

    def __init__(
        self, own: ClassOutline, find: Callable[[str], ClassOutline | None], vm_version: Callable[[], int], deepest: int
    ) -> None:
        self.own = own
        self.vm_version = vm_version
        self.own_type = CLASS + own.name
        self.left_open: dict[tuple[str, str], str] = {}
        self._find_other = find
        self._deepest = deepest
        self._lineages: dict[str, _Lineage] = {}
        self._answers: dict[tuple[str, str], _Answer] = {}

    def is_assignable(self, source: str, target: str) -> bool:
        if source == target or target == TOP:
            return True
        if target == REFERENCE:
            return is_reference(source)
        if (answer := self._answers.get((source, target))) is None:
            answer = self._answers[source, target] = self._assignability(source, target)
        return answer is True or self._allows(answer, source, target)

    def is_interface(self, name: str) -> bool:
        """False too for one that is unknown."""
        return bool((outline := self._find(name)) and outline.is_interface)

    def is_java_8(self) -> bool:
        """That VM lets a few things pass which JVMS and the later ones refuse."""
        return self.vm_version() <= JAVA_8

    def may_access(self, receiver: str, holder: str, member: Member) -> bool:
        """The protected check (JVMS 4.10.1.8) of a member that the code names as one of the class `holder`."""
        if receiver in (self.own_type, NULL) or holder == self.own.name or holder.startswith("["):
            return True
        if (is_super := self._is_superclass(holder)) is False:
            return True
        if (is_protected := self._is_protected_elsewhere(holder, member)) is False:
            return True
        if receiver.startswith(ARRAY) and member[0] == "clone":
            # An array has a public clone(), though its calls may name the protected one of Object.
            return True
        if self.own.is_interface and receiver.startswith(CLASS):
            is_own_kind: _Answer = self.is_java_8() if receiver.startswith(ARRAY) else receiver != OBJECT
        else:
            is_own_kind = self._assignability(receiver, self.own_type)
        if is_own_kind is True:
            return True
        unknown = (answer for answer in (is_super, is_protected, is_own_kind) if isinstance(answer, str))
        return self._allows(next(unknown, False), receiver, self.own_type)

    def superclasses(self) -> list[str]:
        """The names of those of `own`, as far as they are known."""
        lineage = self._lineage(self.own.name)
        return [outline.superclass for outline in lineage.known.values() if outline.superclass]

    def _allows(self, answer: _Answer, source: str, target: str) -> bool:
        if isinstance(answer, str):
            self.left_open[source, target] = answer
        return answer is not False

    def _assignability(self, source: str, target: str) -> _Answer:
        if not target.startswith(CLASS):
            return False
        if not source.startswith(CLASS):
            return source == NULL
        if levels := min(dimensions(source), dimensions(target)):
            components = component_of(source, levels), component_of(target, levels)
            if components[0] is None or components[1] is None:
                elements = source[len(CLASS) + levels :], target[len(CLASS) + levels :]
                return elements[0] == "I" and elements[1] in ("B", "C", "S", "Z") and self.is_java_8()
            source, target = components[0], components[1]
        if target == OBJECT:
            return True
        if target.startswith(ARRAY):
            return False
        if source.startswith(ARRAY):
            if target in _ARRAYS_IMPLEMENT or not self.is_java_8():
                return target in _ARRAYS_IMPLEMENT
            source = OBJECT
        return self._is_subclass_or_interface(source.removeprefix(CLASS), target.removeprefix(CLASS))

    def _is_subclass_or_interface(self, source: str, target: str) -> _Answer:
        # A verifier takes any object for any interface, and leaves that test to the running code.
        wanted = self._find(target)
        if wanted and wanted.is_interface:
            return True
        lineage = self._lineage(source)
        if target in lineage.known or target == lineage.unknown:
            return True
        if wanted is None:
            return target
        if lineage.unknown is not None:
            return lineage.unknown
        if wanted.is_final and not wanted.may_have_changed:
            return False
        return next((each.name for each in (wanted, *lineage.known.values()) if each.may_have_changed), False)

    def _is_superclass(self, name: str) -> _Answer:
        lineage = self._lineage(self.own.name)
        if name in lineage.known or name == lineage.unknown:
            return True
        if lineage.unknown is None or ((outline := self._find(name)) and outline.is_final):
            return False
        return lineage.unknown

    def _is_protected_elsewhere(self, holder: str, member: Member) -> _Answer:
        """Whether a member is found protected, and in another package. As ClassVerifier::is_protected_access."""
        lineage, passed = self._lineage(holder), list[ClassOutline]()
        for outline in lineage.known.values():
            if (members := outline.members()) is None:
                return outline.name
            if member not in members:
                passed.append(outline)
                continue
            if not members[member] or _package(outline.name) == _package(self.own.name):
                return False
            is_field = not member[1].startswith("(")
            if is_field and (is_hidden := self._interfaces_declare(passed, member)) is not False:
                return is_hidden is not True and is_hidden
            return next((each.name for each in (*passed, outline) if each.may_have_changed), True)
        return lineage.unknown or False

    def _interfaces_declare(self, classes: list[ClassOutline], field: Member) -> _Answer:
        """A field is looked for in a class's interfaces before its superclass (JVMS 5.4.3.2)."""
        names = list(dict.fromkeys(name for outline in classes for name in outline.interfaces))
        for position, name in enumerate(names):
            outline = self._find(name) if position < self._deepest else None
            if outline is None or (members := outline.members()) is None:
                return name
            if field in members:
                return True
            names += set(outline.interfaces).difference(names)
        return False

    def _find(self, name: str) -> ClassOutline | None:
        if name == self.own.name:
            return self.own
        return _OBJECT_OUTLINE if name == OBJECT_NAME else self._find_other(name)

    def _lineage(self, name: str) -> _Lineage:
        if (lineage := self._lineages.get(name)) is None:
            known: dict[str, ClassOutline] = {}
            above: str | None = name
            while above is not None and above not in known and len(known) < self._deepest:
                if (outline := self._find(above)) is None:
                    break
                known[above] = outline
                above = outline.superclass
            lineage = self._lineages[name] = _Lineage(known, above)
        return lineage


def _package(class_name: str) -> str:
    return class_name.rpartition("/")[0]
