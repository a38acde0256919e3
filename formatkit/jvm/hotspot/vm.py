"""The HotSpot VM of a dump or a process."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from formatkit.errors import BadDataError, FaultError, InputError
from formatkit.jvm.hotspot.flags import Flags
from formatkit.jvm.hotspot.library import Library, candidates
from formatkit.jvm.hotspot.names import Names
from formatkit.jvm.hotspot.records import RecordReader
from formatkit.jvm.hotspot.vmstructs import ROOT_SYMBOL, VmStructs
from formatkit.model.finding import Finding
from formatkit.model.source import Lack

if TYPE_CHECKING:
    from formatkit.engine.input import Input

NEWEST_JDK = 25


class Vm:
    """`layouts` and `constants` are the VM's own type database. `jdk` is the feature release, such as 17."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.memory = library.memory
        tables = VmStructs(library)
        self.layouts = layouts = tables.layouts()
        self.constants = tables.constants()
        self.release = self.string(layouts.static("Abstract_VM_Version", "_s_vm_release"))
        # JDK 8 gives HotSpot's own version, 25, but only it has a single code heap.
        self.jdk = (
            8 if layouts.find("CodeCache", "_heap") else layouts.static("Abstract_VM_Version", "_vm_major_version")
        )

    @property
    def version(self) -> str:
        """As `java -version` gives it."""
        if self.jdk == 8 and (numbers := re.fullmatch(r"25\.(\d+)(.*)", self.release)):
            return f"1.8.0_{numbers[1]}{numbers[2]}"
        return self.release

    @cached_property
    def flags(self) -> Flags:
        return Flags(self)

    @cached_property
    def names(self) -> Names:
        return Names(self)

    def string(self, address: int, longest: int = 4096) -> str:
        return self.memory.c_string(address, longest).decode(errors="backslashreplace")

    def reader(self, struct: str, required: str, optional: str = "") -> RecordReader:
        """Reads the fields with these names, which spaces separate; the optional ones where this build has them."""
        fields = [self.layouts.field(struct, name) for name in required.split()]
        fields += filter(None, (self.layouts.find(struct, name) for name in optional.split()))
        return RecordReader(self.memory, fields)


def version_findings(jdk: int) -> list[Finding]:
    """A warning for a JDK that is too new. It is of no one format, so that `check` gives it once."""
    warning = f"JDK {jdk} is newer than any known, so it is read with the layouts of JDK {NEWEST_JDK}"
    return [Finding("warning", warning, format="hotspot")] if jdk > NEWEST_JDK else []


def find_vm(input: Input) -> Vm | Lack | None:
    """The VM; or what is lacking, if the process has one that can't be read; or None."""
    return input.cached(_find_vm)


def has_vm(input: Input) -> bool:
    return isinstance(find_vm(input), Vm)


def require_vm(input: Input) -> Vm:
    found = find_vm(input)
    if isinstance(found, Vm):
        return found
    if found:
        raise InputError(f"the HotSpot VM in {input.name} can't be read: {found}")
    raise InputError(f"no HotSpot VM was found in {input.name}; `formatkit info` says what it is")


def _find_vm(input: Input) -> Vm | Lack | None:
    if input.source.process is None:
        return None
    lack = None
    for base, path in candidates(input.memory, input.source.process):
        try:
            library = Library(input.memory, base)
            if library.symbol(ROOT_SYMBOL):
                path = path or "libjvm.so"
                return Vm(library)
        except (BadDataError, FaultError) as error:
            lack = lack or (_lack(path, error) if path else None)
    return lack


def _lack(path: str, error: BadDataError | FaultError) -> Lack:
    """The error for pages that a file could fill names that file, and how to supply it."""
    missing = isinstance(error, FaultError) and error.reason == "missing"
    return Lack(
        f"the type database in {PurePosixPath(path).name} is {'not all there' if missing else 'damaged'}: {error}"
    )
