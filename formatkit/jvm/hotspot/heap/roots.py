"""What holds objects from outside the heap: classes, threads' stacks and JNI's handles."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Literal, NamedTuple

from formatkit.jvm.damage import Damage, Found, as_warnings, or_none
from formatkit.jvm.hotspot.classes import Klass, all_classes
from formatkit.jvm.hotspot.code_cache import Blob
from formatkit.jvm.hotspot.frame_values import frame_extent
from formatkit.jvm.hotspot.frames import Activation, code_start
from formatkit.jvm.hotspot.heap.handles import handle_block_cells, jni_global_cells, vm_global_cells
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.oop_maps import OopMaps, stack_offset
from formatkit.jvm.hotspot.spaces import heap_range
from formatkit.jvm.hotspot.stacks import Frame, walk_stack
from formatkit.jvm.hotspot.threads import JvmThread, all_threads, where_stopped
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached

RootKind = Literal["class", "thread", "jni_global", "vm", "jni_local", "local", "classes", "constants"]

# The classes of these loaders are never unloaded.
_BUILT_IN_LOADERS = {
    "jdk/internal/loader/ClassLoaders$AppClassLoader", "jdk/internal/loader/ClassLoaders$PlatformClassLoader",
    "sun/misc/Launcher$AppClassLoader", "sun/misc/Launcher$ExtClassLoader",
}  # fmt: skip
_NARROW_SIZE = 4
_LARGEST_FRAME = 1 << 20


class Root(NamedTuple):
    """A reference to `target` that lies outside the heap, in the word at `cell` if that is known.

    It counts as one of `holder`'s, unless that is 0: a thread holds its locals, a loader of the application's its
    `classes`, and a class its resolved `constants`. One that is `guessed` is a word that only looks like a reference.
    `frames` share the physical frame that has it, and `depth` counts the Java frames above them.
    """

    kind: RootKind
    target: int
    holder: int = 0
    cell: int | None = None
    guessed: bool = False
    thread: JvmThread | None = None
    frames: tuple[Frame, ...] = ()
    depth: int = 0


@cached
def heap_roots(vm: Vm) -> Found[Root]:
    """Classes come first. Compiled code, and the few tables that the VM does not lead to, are left out."""
    damage, roots = Damage(), list[Root]()
    for klass in all_classes(vm).items:
        with damage.reading("the static fields of a class can't be found"):
            roots += _of_class(vm, klass)
    with damage.reading("JNI's global references can't all be found"):
        roots += (Root("jni_global", oops(vm).handle(cell), cell=cell) for cell in jni_global_cells(vm))
    with damage.reading("the VM's own references can't all be found"):
        roots += (Root("vm", oops(vm).handle(cell), cell=cell) for cell in vm_global_cells(vm))
    threads, stacks = [thread for thread in all_threads(vm).items if thread.kind == "java"], _Stacks(vm)
    for done, thread in enumerate(threads):
        vm.input.progress("walking stacks", done, len(threads))
        roots += (Root("thread", oop, thread=thread) for oop in (thread.oop, thread.virtual))
        with damage.reading(f"the references on the stack of {thread.title}"):
            roots += stacks.roots(thread, damage)
    findings = as_warnings([*all_classes(vm).findings, *all_threads(vm).findings, *damage.findings])
    return Found([root for root in roots if root.target], findings)


def class_loader(vm: Vm, klass: Klass) -> int:
    """The java.lang.ClassLoader of a class; 0 for the boot loader."""
    return klass.loader and oops(vm).held_by("ClassLoaderData", klass.loader, "_class_loader")


def _of_class(vm: Vm, klass: Klass) -> Iterator[Root]:
    objects = oops(vm)
    mirror, loader = objects.mirror(klass.address), class_loader(vm, klass)
    if loader and or_none(objects.class_name, loader) not in _BUILT_IN_LOADERS:
        yield Root("classes", mirror, loader)
    else:
        yield Root("class", mirror)
    if mirror and klass.struct == "InstanceKlass" and (pool := vm.object("InstanceKlass", klass.address)._constants):
        home = pool if pool.has("_resolved_references") else pool._cache
        if home and (cell := vm.memory.word(home._resolved_references.address)):
            yield Root("constants", objects.handle(cell), mirror, cell)


class _Stacks:
    """Compiled code says where its references are. Elsewhere, any word that points into the heap is a guess."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self._objects = oops(vm)
        self._heap = heap_range(vm)
        self._mapped = cache(self._read_map)

    def roots(self, thread: JvmThread, damage: Damage) -> Iterator[Root]:
        vm, holder, depth = self._vm, thread.virtual or thread.oop, 0
        seen: set[tuple[int, int | None]] = set()
        for activation, group in groupby(walk_stack(vm, thread, damage), lambda frame: frame.activation):
            frames = tuple(group)
            if activation and not activation.frozen:
                for target, cell, guessed in self._in_frame(thread, frames[0], activation):
                    # A callee's locals lie in what its caller counts as its own.
                    if (target, cell) not in seen:
                        seen.add((target, cell))
                        yield Root("local", target, holder, cell, guessed, thread, frames, depth)
            depth += sum(bool(frame.method) for frame in frames)
        for cell in handle_block_cells(vm, vm.layouts.read(thread.address, "JavaThread", "_active_handles")):
            yield Root("jni_local", vm.memory.word(cell), holder, cell, True, thread)

    def _in_frame(
        self, thread: JvmThread, frame: Frame, activation: Activation
    ) -> Iterator[tuple[int, int | None, bool]]:
        code, values = activation.code, list[int]()
        slots = self._mapped(code.blob, activation.pc) if code.nmethod and not activation.interrupted else None
        if slots is not None:
            for offset, is_narrow in slots:
                if offset is None:
                    # The frame pointer is the only register that lasts over a call. A stub's frame has the others.
                    values.append(activation.fp)
                    continue
                cell = activation.sp + offset
                yield (self._objects.narrow if is_narrow else self._objects.on_stack)(cell), cell, False
        elif code.kind == "interpreter" or code.frame_size:
            yield from self._guesses(frame, activation)
        if activation.interrupted and (stopped := where_stopped(self._vm, thread)):
            values += stopped.registers.values()
        yield from ((target, None, True) for value in values for target in self._readings(value))

    def _guesses(self, frame: Frame, activation: Activation) -> Iterator[tuple[int, int, bool]]:
        word, is_interpreted = self._vm.memory.word_size, activation.code.kind == "interpreter"
        size = len(frame_extent(self._vm, frame, None)) if is_interpreted else activation.code.frame_size
        values = self._vm.memory.array(frame.sp, min(size, _LARGEST_FRAME) // word, "word").tolist()
        for index, value in enumerate(values):
            if value in self._heap:
                yield value, frame.sp + index * word, True
            elif not is_interpreted:
                yield from ((target, frame.sp + index * word, True) for target in self._readings(value))

    def _readings(self, value: int) -> list[int]:
        """Where in the heap a word leads, as a whole or as a compressed reference in either half."""
        readings = [value]
        if narrow := self._objects.narrow_oops:
            halves = divmod(value, 1 << (8 * _NARROW_SIZE))
            readings += (narrow.base + (half << narrow.shift) for half in halves if half)
        return [reading for reading in readings if reading in self._heap]

    def _read_map(self, blob: Blob, pc: int) -> list[tuple[int | None, bool]] | None:
        """The distance of each reference from the sp, which is None for a register, and whether it is compressed."""
        maps = OopMaps(self._vm, blob.address)
        if (map := maps.at_offset(pc - code_start(self._vm, blob))) is None:
            return None
        references = (value for value in maps.values(map) if value.kind in ("oop", "narrowoop"))
        return [(stack_offset(self._vm, value.register), value.kind == "narrowoop") for value in references]
