"""Classes, frames and values as a thread dump words them (java_lang_Throwable::print_stack_element)."""

from __future__ import annotations

import json
import re
from functools import cache

from formatkit import native
from formatkit.jvm import hotspot, or_none
from formatkit.lazy import numpy as np

_LONGEST_STRING = 80
_HIDDEN_SUFFIX = re.compile(r"\+(?=0x[0-9a-f]+;?$)")
# InstanceKlass::_misc_is_anonymous. JDK 8 does not describe the flags, which come just before the minor version.
_JDK_8_ANONYMOUS, _FLAGS_SIZE = 1 << 3, 2


class Wording:
    """Keeps what it has worked out, since threads share most of their methods."""

    def __init__(self, vm: hotspot.Vm) -> None:
        self._vm = vm
        self.class_name = cache(self._class_name)
        self._java_frame = cache(self._java_frame_at)
        self._method = cache(self._method_parts)
        self._module = cache(self._module_of)
        self._symbol = cache(self._symbol_at)

    def java_frame(self, frame: hotspot.Frame) -> str:
        """Such as java.lang.Thread.run(java.base@17.0.2/Thread.java:833)."""
        return self._java_frame(frame.method, frame.bci, frame.kind == "native_method")

    def symbol(self, frame: hotspot.Frame) -> str | None:
        """A C function's library and symbol, or a stub's name."""
        if frame.method:
            return None
        code = frame.activation.code if frame.activation else None
        if code and code.kind == "entry":
            return "StubRoutines::call_stub"
        if code and code.nmethod:
            return code.nmethod.title(self._vm)
        return self._symbol(frame.pc or 0, frame.c is not None and frame.c.is_return)

    def frame(self, frame: hotspot.Frame) -> str:
        return self.java_frame(frame) if frame.method else self.symbol(frame) or f"{frame.pc or 0:#x}"

    def traits(self, frame: hotspot.Frame) -> str:
        """How a frame runs, or how it was found."""
        if frame.c:
            return f"{frame.kind}, by {frame.c.found_by}"
        activation = frame.activation
        nmethod = activation.code.nmethod if activation else None
        traits = (
            frame.kind.replace("_", " "),
            f"nmethod {nmethod.compile_id}" if nmethod else None,
            "OSR" if nmethod and nmethod.entry_bci >= 0 else None,
            "deoptimised" if activation and activation.deoptimised else None,
            None if frame.exact else "nearest record" if frame.scope else "no record near",
        )
        return ", ".join(filter(None, traits))

    def object(self, oop: int) -> str:
        """Such as "a java.lang.Object", or "a java.lang.Class for Main"."""
        objects = hotspot.oops(self._vm)
        if (klass := or_none(objects.klass, oop)) is None:
            return "an object that can't be read"
        mirrored = or_none(objects.mirrored, oop)
        return f"a {self.class_name(klass)}" + (f" for {self.class_name(mirrored)}" if mirrored else "")

    def value(self, local: hotspot.Local) -> str:
        """What a local holds, as Java would write it."""
        value, type = local.value, local.type
        if value is None:
            return f"<{local.absence}>"
        if type == "F":
            return str(np.float32(value))
        if isinstance(value, float):
            return repr(value)
        if type == "Z":
            return "true" if value else "false"
        if type == "C":
            return repr(chr(value & 0xFFFF))
        if type is None:
            return f"{value:#x} (a slot of unknown type)"
        if type in hotspot.PRIMITIVE_CODES:
            return str(value)
        return f"<{self.address(value)}> ({self.content(value)})" if value else "null"

    def address(self, address: int) -> str:
        return f"0x{address:0{2 * self._vm.memory.word_size}x}"

    def content(self, oop: int) -> str:
        """As `object`, with the text of a String."""
        objects = hotspot.oops(self._vm)
        is_string = or_none(objects.class_name, oop) == "java/lang/String"
        text = or_none(objects.text, oop, _LONGEST_STRING) if is_string else None
        return self.object(oop) + ("" if text is None else f" {json.dumps(text, ensure_ascii=False)}")

    def _java_frame_at(self, method: int, bci: int | None, is_native: bool) -> str:
        start, source = self._method(method)
        if is_native:
            return f"{start}Native Method)"
        if source is None:
            return f"{start}Unknown Source)"
        line = None if bci is None else or_none(hotspot.line_of, self._vm, method, bci)
        return f"{start}{source})" if line is None else f"{start}{source}:{line})"

    def _symbol_at(self, pc: int, is_return: bool) -> str | None:
        if blob := or_none(hotspot.blob_at, self._vm, pc):
            return blob.title
        symbol = native.symbol_at(self._vm.input, pc, is_return)
        return symbol and str(symbol)

    def _class_name(self, klass: int) -> str:
        """As Klass::external_name."""
        name = or_none(self._vm.names.klass, klass) or f"<class {klass:#x}>"
        return _HIDDEN_SUFFIX.sub("/", name.replace("/", ".")) + (or_none(self._anonymous_suffix, klass) or "")

    def _anonymous_suffix(self, klass: int) -> str:
        """Before hidden classes, one with no name of its own was told by its address or, in JDK 8, by a hash."""
        vm = self._vm
        if hotspot.klass_struct(vm, klass) != "InstanceKlass":
            return ""
        holder = vm.object("InstanceKlass", klass)
        if vm.jdk == 8:
            if not vm.memory.u16(holder._minor_version.address - _FLAGS_SIZE) & _JDK_8_ANONYMOUS:
                return ""
            mark, constants = vm.memory.word(hotspot.oops(vm).mirror(klass)), vm.long_constants
            return f"/{(mark >> constants['markOopDesc::hash_shift']) & constants['markOopDesc::hash_mask']}"
        loader = holder._class_loader_data
        is_anonymous = any(loader.has(name) and loader[name] for name in ("_is_anonymous", "_is_unsafe_anonymous"))
        return f"/{self.address(klass)}" if is_anonymous else ""

    def _method_parts(self, method: int) -> tuple[str, str | None]:
        """A frame's text up to its source file, and that file."""
        vm = self._vm
        holder = vm.object("Method", method)._constMethod._constants._pool_holder.value()
        start = f"{self.class_name(holder)}.{vm.names.method(method).name}({self._module(holder)}"
        return start, or_none(hotspot.source_file, vm, holder)

    def _module_of(self, klass: int) -> str:
        return or_none(self._module_prefix, klass) or ""

    def _module_prefix(self, klass: int) -> str | None:
        """The VM does not describe its ModuleEntry, but the java.lang.Module has the same."""
        objects = hotspot.oops(self._vm)
        mirror = objects.mirror(klass)
        if not objects.has(mirror, "module") or not (module := objects.get(mirror, "module")):
            return None
        if not (name := objects.text(objects.get(module, "name"))):
            return None
        descriptor = objects.get(module, "descriptor")
        version = descriptor and objects.get(descriptor, "version")
        return f"{name}@{objects.text(objects.get(version, 'version'))}/" if version else f"{name}/"


def wording(vm: hotspot.Vm) -> Wording:
    return vm.cached(Wording, keeps_reading=True)
