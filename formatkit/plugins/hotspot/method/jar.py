"""The loaded classes as a jar."""

from __future__ import annotations

import re
import zipfile
from typing import BinaryIO

from formatkit import Finding, Input, InputError, UnavailableError
from formatkit.jvm import Damage, hotspot, or_none
from formatkit.plugins.hotspot import CLASS_FIELDS, class_findings
from formatkit.plugins.hotspot.method.decoder import require_bytecode

# No class's name has a dot, so none has this folder for its package.
_OTHERS = "other.classes"
# A dot would let a name climb out of its folder. Windows refuses the other marks, and some names of devices.
_UNSAFE_CHARACTER = re.compile(r'[.\\:*?"<>|\x00-\x1f\x7f\ud800-\udfff]')
_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d", re.IGNORECASE)
_ALLOCATED = 0
_SUFFIX = ".class"
_LONGEST_FILE_NAME = 255
_LONGEST_PATH = 1024
_SHORTENED_NAME = 100
_READABLE_BY_ALL = 0o644 << 16


def write(input: Input, stream: BinaryIO) -> list[Finding]:
    vm = hotspot.require(input)
    try:
        if lack := vm.layouts.lacking(CLASS_FIELDS):
            raise UnavailableError(lack)
        require_bytecode(vm)
        return _write_classes(vm, stream)
    except UnavailableError as error:
        raise InputError(f"the classes of {input.name} can't be rebuilt: {error}") from None


def _write_classes(vm: hotspot.Vm, stream: BinaryIO) -> list[Finding]:
    # The VM lists the newest first. Of several classes with one name, that of the oldest loader gets the usual path.
    classes = [klass.address for klass in hotspot.all_classes(vm).items[::-1] if _is_loaded(vm, klass)]
    damage, taken = Damage(class_findings(vm)), set[str]()
    if gap := hotspot.reconstitution_gap(vm):
        damage.add(Finding("warning", gap))
    with zipfile.ZipFile(stream, "w") as jar:
        for done, klass in enumerate(classes):
            vm.input.progress("rebuilding classes", done, len(classes))
            what = f"{vm.names.class_title(klass)} is left out"
            if data := damage.attempt(what, klass, hotspot.reconstitute, vm, klass):
                path = entry_path(or_none(vm.names.klass, klass) or "", klass, taken)
                taken.add(path)
                # With no date, one core always gives the same jar.
                entry = zipfile.ZipInfo(path)
                entry.external_attr = _READABLE_BY_ALL
                jar.writestr(entry, data, zipfile.ZIP_DEFLATED)
    if not taken and damage.findings:
        raise InputError(f"no class of {vm.input.name} can be rebuilt: {damage.findings[0].message}")
    return damage.findings


def _is_loaded(vm: hotspot.Vm, klass: hotspot.Klass) -> bool:
    """The lists also hold classes that are still being parsed, and those that an agent or JFR has replaced."""
    if klass.struct != "InstanceKlass":
        return False
    return or_none(vm.layouts.read, klass.address, "InstanceKlass", "_init_state") != _ALLOCATED


def entry_path(name: str, klass: int, taken: set[str]) -> str:
    """Where a class goes in the jar. If its name is taken or unsafe, that is a folder of its own, by its address."""
    if len(name) > _LONGEST_PATH or not all(map(_is_safe, name.split("/"))):
        plain = re.sub(r"[^A-Za-z0-9$]", "_", name[-_SHORTENED_NAME:])
        return f"{_OTHERS}/{klass:#x}/_{plain}{_SUFFIX}"
    path = f"{name}{_SUFFIX}"
    return f"{_OTHERS}/{klass:#x}/{path}" if path in taken else path


def _is_safe(step: str) -> bool:
    if not step or _UNSAFE_CHARACTER.search(step) or _DEVICE.fullmatch(step):
        return False
    return len(f"{step}{_SUFFIX}".encode()) <= _LONGEST_FILE_NAME
