"""The heap as an HPROF file: its classes, threads and roots. services/heapDumper.cpp describes the format."""

from __future__ import annotations

import os
import struct
import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import BinaryIO

import numpy as np

from formatkit import Finding, Input
from formatkit.jvm import Damage, as_warnings, hotspot, or_none
from formatkit.plugins.hotspot import version_findings
from formatkit.plugins.hotspot.heap import require_heap
from formatkit.plugins.hotspot.heap.hprof_objects import EMPTY_TRACE, DumpedClass, ObjectWriter, Records, type_code

_MAGIC = b"JAVA PROFILE 1.0.2\0"
_UTF8, _LOAD_CLASS, _FRAME, _TRACE, _HEAP_DUMP_END = 0x01, 0x02, 0x04, 0x05, 0x2C
_JNI_GLOBAL, _JNI_LOCAL, _JAVA_FRAME, _STICKY_CLASS, _THREAD_OBJECT, _UNKNOWN_ROOT = 0x01, 0x02, 0x03, 0x05, 0x08, 0xFF
_CLASS_DUMP = 0x20
_UNKNOWN_LINE, _NATIVE_LINE, _NO_FRAME = -1, -3, -1
# They only stop the gaps that a collector leaves.
_FILLERS = ("jdk/internal/vm/FillerObject", "[Ljdk/internal/vm/FillerElement;", "Ljdk/internal/vm/FillerArray;")


def write(input: Input, stream: BinaryIO) -> list[Finding]:
    vm = require_heap(input)
    made = os.path.getmtime(input.source.path) if input.source.path else time.time()
    stream.write(_MAGIC + struct.pack(">IQ", vm.memory.word_size, max(0, int(1000 * made))))
    return _Dump(vm, Records(stream, vm.memory.word_size)).write()


class _Dump:
    """An object's id is its address, and a class's that of its mirror. Names and stacks must precede their use."""

    def __init__(self, vm: hotspot.Vm, records: Records) -> None:
        self._vm = vm
        self._objects = hotspot.oops(vm)
        self._records = records
        self._pack = records.pack
        self._damage = Damage(version_findings(vm.jdk))
        self._names: dict[str, int] = {}
        self._class_serials: dict[int, int] = {}
        self._frames: dict[tuple[int, int], int] = {}
        self._is_object = cache(self._starts_an_object)

    def write(self) -> list[Finding]:
        vm, records = self._vm, self._records
        roots, findings = hotspot.heap_roots(vm)
        constants = {root.holder: root.target for root in roots if root.kind == "constants"}
        classes, class_dumps = self._classes(constants)
        records.write(_TRACE, self._pack("III", EMPTY_TRACE, 0, 0))
        threads = [thread for thread in hotspot.all_threads(vm).items if thread.kind == "java" and thread.oop]
        serials = {thread.address: serial for serial, thread in enumerate(threads, 1)}
        for thread in threads:
            self._trace(thread, serials[thread.address])
        records.segments(class_dumps)

        walk, writer = hotspot.HeapWalk(vm, "writing objects"), ObjectWriter(vm, records, classes, self._damage)
        for _, objects in walk:
            writer.write(objects)
            records.segments(self._chunk_roots(objects))
        records.segments(dict.fromkeys(self._roots(roots, serials)))
        records.write(_HEAP_DUMP_END, b"")
        return [*walk.findings, *as_warnings(self._damage.findings), *findings]

    def _name(self, text: str) -> int:
        if text not in self._names:
            self._names[text] = len(self._names) + 1
            self._records.write(_UTF8, self._pack("P", self._names[text]) + text.encode(errors="surrogatepass"))
        return self._names[text]

    def _classes(self, constants: dict[int, int]) -> tuple[dict[int, DumpedClass], list[bytes]]:
        vm, classes, dumps = self._vm, {}, []
        listed = hotspot.all_classes(vm).items
        for done, klass in enumerate(listed):
            vm.input.progress("writing classes", done, len(listed))
            with self._damage.reading(f"{vm.names.class_title(klass.address)} and its instances are left out"):
                name, mirror = vm.names.class_or_address(klass.address), self._objects.mirror(klass.address)
                # One that is still being loaded has no mirror yet.
                if not mirror or name in _FILLERS:
                    continue
                dumped = DumpedClass(mirror, self._instance_fields(klass.address))
                dumps.append(self._class_dump(klass, dumped, constants.get(mirror)))
                classes[klass.address] = dumped
                serial = self._class_serials[klass.address] = len(classes)
                self._records.write(_LOAD_CLASS, self._pack("IPIP", serial, mirror, EMPTY_TRACE, self._name(name)))
        return classes, dumps

    def _instance_fields(self, klass: int) -> list[hotspot.JavaField]:
        """A class's own come first, and then its superclass's."""
        layout = self._objects.layout(klass).values()
        return [field for holder in self._objects.superclasses(klass) for field in layout if field.holder == holder]

    def _class_dump(self, klass: hotspot.Klass, dumped: DumpedClass, constants: int | None) -> bytes:
        vm, objects, mirror = self._vm, self._objects, dumped.id
        lineage = objects.superclasses(klass.address)
        # An array's superclass is Object, whatever the VM links it to.
        parent = lineage[1 if klass.struct == "InstanceKlass" else -1] if lineage[1:] else 0
        related = [parent and objects.mirror(parent), hotspot.class_loader(vm, klass)]
        # Older VMs keep these two in fields that they do not describe.
        related += (or_none(objects.get, mirror, name) or 0 for name in ("signers", "protectionDomain"))
        size = sum(self._records.size_of(field.signature) for field in dumped.fields)
        what = f"the static fields of {vm.names.class_title(klass.address)} are left out"
        statics = self._damage.attempt(what, None, self._statics, klass.address, mirror) or []
        if constants:
            statics.append(self._pack("PBP", self._name("<resolved_references>"), type_code("L"), constants))
        own = [field for field in dumped.fields if field.holder == klass.address]
        return b"".join(
            (
                self._pack("BPIPPPPPPIHH", _CLASS_DUMP, mirror, EMPTY_TRACE, *related, 0, 0, size, 0, len(statics)),
                *statics,
                self._pack("H", len(own)),
                *(self._pack("PB", self._name(field.name), type_code(field.signature)) for field in own),
            )
        )

    def _statics(self, klass: int, mirror: int) -> list[bytes]:
        memory, statics = self._vm.memory, []
        for offset, field in self._objects.statics(klass).items():
            size = self._records.size_of(field.signature)
            is_primitive = field.signature in hotspot.PRIMITIVE_CODES
            value = memory.integer(mirror + offset, size) if is_primitive else self._objects.reference(mirror + offset)
            statics.append(self._pack("PB", self._name(field.name), type_code(field.signature)) + value.to_bytes(size))
        return statics

    def _trace(self, thread: hotspot.JvmThread, serial: int) -> None:
        frames = []
        with self._damage.reading(f"the stack of {thread.title} is cut short"):
            for frame in hotspot.walk_stack(self._vm, thread, Damage()):
                if frame.method:
                    frames.append(self._pack("P", self._frame(frame)))  # noqa: PERF401 - an error keeps the earlier
        self._records.write(_TRACE, self._pack("III", EMPTY_TRACE + serial, serial, len(frames)) + b"".join(frames))

    def _frame(self, frame: hotspot.Frame) -> int:
        vm = self._vm
        line = _NATIVE_LINE if frame.kind == "native_method" else hotspot.frame_line(vm, frame) or _UNKNOWN_LINE
        if (frame.method, line) not in self._frames:
            holder = vm.object("Method", frame.method)._constMethod._constants._pool_holder.value()
            _, name, signature = vm.names.method(frame.method)
            names = [
                self._name(text) for text in (name, signature, hotspot.source_file(vm, holder) or "Unknown Source")
            ]
            number = self._frames[frame.method, line] = len(self._frames) + 1
            self._records.write(_FRAME, self._pack("PPPPIi", number, *names, self._class_serials.get(holder, 1), line))
        return self._frames[frame.method, line]

    def _roots(self, roots: Iterable[hotspot.Root], serials: dict[int, int]) -> Iterator[bytes]:
        for root in roots:
            serial = serials.get(root.thread.address, 0) if root.thread else 0
            if root.kind in ("classes", "constants") or not self._is_object(root.target):
                continue
            if root.kind == "class":
                yield self._pack("BP", _STICKY_CLASS, root.target)
            elif root.kind in ("jni_global", "vm"):
                yield self._pack("BPP", _JNI_GLOBAL, root.target, root.cell or 0)
            elif serial and root.kind == "local":
                yield self._pack("BPII", _JAVA_FRAME, root.target, serial, root.depth)
            elif serial and root.kind == "jni_local":
                yield self._pack("BPIi", _JNI_LOCAL, root.target, serial, _NO_FRAME)
            elif serial and root.thread and root.target == root.thread.oop:
                yield self._pack("BPII", _THREAD_OBJECT, root.target, serial, EMPTY_TRACE + serial)
            else:
                yield self._pack("BP", _UNKNOWN_ROOT, root.target)

    def _chunk_roots(self, objects: hotspot.HeapObjects) -> Iterator[bytes]:
        """The format has no room for a virtual thread's frames in their chunk, so what they hold is a root."""
        is_chunk = hotspot.object_classes(self._vm).forms[objects.classes] == hotspot.Form.STACK_CHUNK
        if not is_chunk.any():
            return
        for found in hotspot.ReferenceReader(self._vm, self._damage).of(objects.take(is_chunk)):
            targets = np.unique(found.targets[found.strengths == hotspot.Strength.GUESSED]).tolist()
            yield from (self._pack("BP", _UNKNOWN_ROOT, each) for each in targets if self._starts_an_object(each))

    def _starts_an_object(self, address: int) -> bool:
        if address % self._objects.alignment or hotspot.space_at(self._vm, address) is None:
            return False
        klass = or_none(self._objects.klass, address)
        return klass in self._class_serials
