"""The HotSpot VM of a dump or a process, and its plain lists."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from formatkit.engine.input import Input
from formatkit.errors import BadDataError, InputError, is_missing
from formatkit.jvm.damage import Damage, Unreadable, or_none
from formatkit.jvm.hotspot.flags import Flags
from formatkit.jvm.hotspot.library import LIBRARY_NAME, Library, candidates
from formatkit.jvm.hotspot.names import Names
from formatkit.jvm.hotspot.vmstructs import ROOT_SYMBOL, VmStructs
from formatkit.jvm.vm import BaseVm
from formatkit.model.objects import Object
from formatkit.model.source import Lack

_NAME = "HotSpot"
_NEWEST_JDK = 28
_LENGTH_SIZE = 4


class Vm(BaseVm):
    """A HotSpot VM. `jdk` is its feature release, such as 17, and `constants` the int constants that it exports."""

    def __init__(self, input: Input, library: Library) -> None:
        self._tables = VmStructs(library)
        super().__init__(input, self._tables.layouts())
        self.library = library
        self.constants = self._tables.int_constants()
        version = self.object("Abstract_VM_Version")
        self._release = self.memory.c_string(version._s_vm_release.value()).decode(errors="backslashreplace")
        # JDK 8 gives HotSpot's own version, 25, but only it has a single code heap.
        self.jdk = 8 if self.layouts.find("CodeCache", "_heap") else version._vm_major_version.value()

    @property
    def version(self) -> str:
        """As `java -version` gives it."""
        if self.jdk == 8 and (numbers := re.fullmatch(r"25\.(\d+)(.*)", self._release)):
            return f"1.8.0_{numbers[1]}{numbers[2]}"
        return self._release

    @cached_property
    def long_constants(self) -> dict[str, int]:
        """The 64-bit constants, unsigned, such as the masks of the mark word."""
        return self._tables.long_constants()

    @property
    def flags(self) -> Flags:
        return self.cached(Flags)

    @property
    def names(self) -> Names:
        return self.cached(Names, keeps_reading=True)

    def class_loaders(self, damage: Damage | None = None) -> Iterator[Object]:
        """Each ClassLoaderData, as ClassLoaderDataGraph::cld_do gives them (classfile/classLoaderDataGraph.cpp)."""
        head = self.object("ClassLoaderDataGraph")._head.cast("ClassLoaderData*")
        return self.walk(head, "_next", damage, what="the list of class loaders breaks off")

    def classes(self, loader: Object, damage: Damage | None = None, seen: set[int] | None = None) -> Iterator[Object]:
        """Each Klass of a loader, as ClassLoaderData::classes_do gives them (classfile/classLoaderData.cpp)."""
        what, require = "the list of classes breaks off", self._require_class
        return self.walk(loader._klasses, "_next_link", damage, what=what, seen=seen, require=require, listed=True)

    def threads(self, damage: Damage | None = None) -> Iterator[Object]:
        """Each JavaThread, from the current ThreadsList (runtime/threadSMR.hpp) or, before JDK 10, a plain list."""
        damage = damage or self.damage
        with damage.reading("the list of threads"):
            if not self.layouts.find("ThreadsSMRSupport", "_java_thread_list"):
                yield from self.walk(self.object("Threads")._thread_list, "_next", damage)
                return
            threads = self.object("ThreadsSMRSupport")._java_thread_list
            self.limits.require("count", count := threads._length.value(), "the number of threads")
            for index in range(count):
                yield threads._threads[index][0]

    def elements(self, array: Object) -> Iterator[Object]:
        """The elements behind a pointer to an Array<T> or a GrowableArray<T>; none for a null pointer."""
        container = array.type.element
        if container is None or (element := container.element) is None or not element.size:
            raise BadDataError(f"{array.type.type_name} is no pointer to an array of a known type")
        if not (address := array.value()):
            return
        if container.type_name.startswith("Growable"):
            growable = self.object("GrowableArray<int>", address)
            base = "GrowableArrayBase" if "GrowableArrayBase" in self.layouts.structs else "GenericGrowableArray"
            count, first = growable.cast(base)._len.value(), growable._data.value()
        else:
            # The elements follow the length, at their own alignment.
            alignment = min(element.size, self.memory.word_size)
            count, first = self.memory.i32(address), address + max(_LENGTH_SIZE, alignment)
        if not 0 <= count <= self.limits.count:
            raise BadDataError(f"the array at {address:#x} claims {count:,} elements", address, _LENGTH_SIZE)
        for index in range(count):
            yield Object(self.layouts, first + index * element.size, element)

    def _require_class(self, address: int) -> None:
        """Either a name or the mark of a class will do, so that damage to one does not cut off the rest of the list."""
        names = self.names
        try:
            names.require_klass(address)
        except BadDataError:
            if not or_none(names.symbol, self.object("Klass", address)._name.value()):
                raise


def find(input: Input) -> Vm | None:
    """The input's HotSpot VM; None if it has none that can be read."""
    found = input.cached(_find)
    return found if isinstance(found, Vm) else None


def why_unreadable(input: Input) -> Lack | None:
    """What is lacking, if the process has a libjvm.so whose type database can't be read."""
    found = input.cached(_find)
    return found if isinstance(found, Lack) else None


def require(input: Input) -> Vm:
    """The input's HotSpot VM. InputError says why there is none."""
    if vm := find(input):
        return vm
    if input.source.process and (other := input.vm_name()) not in (None, _NAME):
        refusal = f"the VM in {input.name} is {other}, for which this is not supported"
        raise InputError(f"{refusal}: it needs {_NAME}; `formatkit info` lists the formats that apply")
    if lack := why_unreadable(input):
        raise InputError(f"the HotSpot VM in {input.name} can't be read: {lack}")
    if input.source.identified:
        raise input.nothing_applies()
    raise InputError(f"no HotSpot VM was found in {input.name}; `formatkit info` says what it is")


def version_warning(jdk: int) -> str | None:
    """What to say of a JDK that is newer than any known; None for the others."""
    if jdk <= _NEWEST_JDK:
        return None
    return f"JDK {jdk} is newer than any known, so it is read with the layouts of JDK {_NEWEST_JDK}"


def _find(input: Input) -> Vm | Lack | None:
    if input.source.process is None:
        return None
    if input.source.process.live and not input.memory.regions():
        return Lack("the process has ended")
    lack = None
    for base, path in candidates(input.memory, input.source.process):
        try:
            library = Library(input.memory, base)
            if library.symbol(ROOT_SYMBOL):
                path = path or LIBRARY_NAME
                return Vm(input, library)
        except Unreadable as error:
            if path and not lack:
                # The error for pages that a file could fill names that file, and how to supply it.
                state = "not all there" if is_missing(error) else "damaged"
                lack = Lack(f"the type database in {PurePosixPath(path).name} is {state}: {error}")
    return lack
