"""Where the VM keeps its performance counters (runtime/perfMemory.cpp, and os/posix/perfMemory_posix.cpp)."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from posixpath import basename
from typing import NamedTuple

from formatkit.errors import BadDataError, FaultError
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.vm import Vm
from formatkit.memory.overlay import PAGE_SIZE
from formatkit.model.finding import Finding
from formatkit.sources.filling import COUNTERS_FILE, LEFT_OUT

_MAGIC = bytes.fromhex("cafec0c0")
_FIELDS = ("PerfMemory._start", "PerfMemory._top", "PerfMemory._end", "PerfMemory._initialized")
# The top of the range of -XX:PerfDataMemorySize.
_LARGEST_REGION = 2 << 20
_MOST_PAGES_SEARCHED = 8192
_AT_PAGESZ = 6


class PerfMemory(NamedTuple):
    """The region of the counters. `used` is by the VM's own pointers, and None if those are cleared or damaged."""

    start: int
    size: int
    used: int | None = None
    findings: tuple[Finding, ...] = ()


def perf_memory(vm: Vm) -> PerfMemory | None:
    """The region, whether the dump holds it or not; None if the VM has none."""
    return vm.cached(_find)


def why_no_counters(vm: Vm) -> str | None:
    """Why a healthy VM's counters can't be read, and what would supply them; None if nothing stands in the way."""
    if lack := vm.layouts.lacking(_FIELDS):
        return lack
    try:
        region = perf_memory(vm)
    except BadDataError:
        return None
    except FaultError as error:
        return _switched_off(vm) or _why_missing(vm, error.address)
    if region is None:
        return _switched_off(vm) or _why_no_region(vm)
    return None if vm.memory.has(region.start) else _why_missing(vm, region.start)


def _find(vm: Vm) -> PerfMemory | None:
    statics = vm.object("PerfMemory")
    start, top, end = statics._start.value(), statics._top.value(), statics._end.value()
    if not (start or top or end):
        # JDK 8's PerfMemory::destroy clears the pointers on the way to a crash's core, but unmaps nothing.
        return _search(vm) if statics._initialized.value() else None
    if start < top <= end <= start + _LARGEST_REGION and vm.memory.region_at(start):
        return PerfMemory(start, end - start, top - start)
    problem = f"PerfMemory's _start, _top and _end are {start:#x}, {top:#x} and {end:#x}, which is no mapped region"
    found = PerfMemory(start, _configured_size(vm)) if _has_magic(vm, start) else _search(vm)
    if found is None:
        raise BadDataError(problem, statics._start.address, vm.memory.word_size)
    return found._replace(findings=(Finding("error", problem, found.start),))


def _search(vm: Vm) -> PerfMemory | None:
    """The region by the name of its file or, if it is anonymous, by its magic."""
    process = vm.input.source.process
    for file in process.files if process else ():
        region = vm.memory.region_at(file.start)
        # A monitoring tool maps the files of other VMs too, but only to read them.
        if COUNTERS_FILE.search(file.path) and region and not region.permissions.startswith("r-"):
            return PerfMemory(file.start, file.end - file.start)
    pages = islice(_writable_pages(vm), _MOST_PAGES_SEARCHED)
    start = next((page for page in pages if _has_magic(vm, page)), None)
    return None if start is None else PerfMemory(start, _configured_size(vm))


def _writable_pages(vm: Vm) -> Iterator[int]:
    """Those near libjvm.so first: the region is among the first things that the VM maps."""
    library_at = vm.object("PerfMemory")._start.address
    regions = [region for region in vm.memory.regions() if region.present and "w" in region.permissions]
    regions.sort(key=lambda region: abs(region.start - library_at))
    for region in regions:
        yield from range(_align_up(region.start, PAGE_SIZE), region.end, PAGE_SIZE)


def _has_magic(vm: Vm, address: int) -> bool:
    size = len(_MAGIC)
    return vm.memory.has(address, size) and vm.memory.peek(address, size).data == _MAGIC


def _configured_size(vm: Vm) -> int:
    """As PerfMemory::initialize works it out."""
    process = vm.input.source.process
    page_size = process.auxv.get(_AT_PAGESZ) if process else None
    size = _align_up(vm.flags.number("PerfDataMemorySize"), page_size or PAGE_SIZE)
    return size if 0 < size <= _LARGEST_REGION else _LARGEST_REGION


def _align_up(number: int, alignment: int) -> int:
    return number + (-number % alignment)


def _switched_off(vm: Vm) -> str | None:
    is_off = or_none(lambda: vm.flags.get("UsePerfData")) is False
    return "the VM ran with -XX:-UsePerfData, so it kept no counters" if is_off else None


def _why_no_region(vm: Vm) -> str:
    if vm.object("PerfMemory")._initialized.value():
        return "the VM has let go of its counters or had no region for them, and a search found none"
    return "the VM had not yet set up its counters"


def _why_missing(vm: Vm, address: int) -> str:
    source, fault = vm.input.source, vm.memory.fault(address)
    if source.details.get("snapshot"):
        return "this snapshot has no counters, which hold user data; `snapshot --include` keeps them"
    mapped = source.process.file_at(address) if source.process else None
    if mapped and LEFT_OUT in fault.detail:
        path = mapped[0].path
        return (
            f"the dump left out the counters, which are a shared mapping of {path}; "
            f"open that file itself, or pass --sysroot a folder with a copy of it named {basename(path)}; "
            "a VM that runs with -XX:+PerfDisableSharedMem has them in every core"
        )
    return f"the counters are lost: {fault}"
