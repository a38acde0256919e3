"""Which classes get a lockword."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from formatkit.jvm.j9.object_model import ClassSpec, ObjectLayout, VmSettings

# The values of J9JavaVM.lockwordMode. All but the third are chosen by -Xlockword:mode=NAME.
DEFAULT, ALL, SYNCHRONIZED_ONLY, MINIMIZE_FOOTPRINT = range(4)
_MODE_NAMES = ("default", "all", "synchronized methods only", "minimizeFootprint")


class Lockword(NamedTuple):
    """Whether a class adds a lockword, uses its parent's or has none, and why."""

    source: Literal["new", "inherited", "none"]
    reason: str


def mode_name(mode: int) -> str:
    return _MODE_NAMES[mode] if mode < len(_MODE_NAMES) else f"unknown ({mode})"


def decide_lockword(spec: ClassSpec, parent: ObjectLayout | None, vm: VmSettings) -> Lockword:
    if spec.is_value:
        return Lockword("none", "a value class has no identity")
    if parent is None:
        return Lockword("new", "java/lang/Object always has one")
    # Object's own lockword is not inherited as a matter of course: a direct subclass may drop it.
    if parent.has_lockword and parent.depth > 0:
        return Lockword("inherited", f"its superclass {parent.name} has one")
    wanted, reason = _wanted(spec, parent, vm)
    return Lockword("none" if not wanted else "inherited" if parent.has_lockword else "new", reason)


def _wanted(spec: ClassSpec, parent: ObjectLayout, vm: VmSettings) -> tuple[bool, str]:
    mode = f"in mode {mode_name(vm.lockword_mode)}"
    if vm.lockword_mode != ALL and spec.name in vm.lockword_exceptions:
        wanted = vm.lockword_exceptions[spec.name]
        return wanted, f"the exceptions table lists it as {'lockword' if wanted else 'noLockword'}"
    if spec.name == "java/lang/Class":
        return True, "java/lang/Class always has one"
    if vm.lockword_mode in (DEFAULT, ALL):
        return True, f"{mode} every class has one" + (", but for the exceptions" if vm.lockword_mode == DEFAULT else "")
    if vm.lockword_mode == MINIMIZE_FOOTPRINT and spec.is_inner and parent.depth == 0:
        return True, f"{mode} a member class that extends Object has one"
    if spec.has_synchronized_method:
        return True, f"{mode} a class with a synchronized instance method has one"
    return False, f"{mode} it would need a synchronized instance method"
