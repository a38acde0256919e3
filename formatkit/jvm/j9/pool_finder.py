"""Where the pools are: behind the VM's fields, and in tagged blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from formatkit import Finding, Input, Memory
from formatkit.jvm.j9.blocks import Blocks, all_blocks, find_blocks
from formatkit.jvm.j9.pools import SITE_WORD, Pool, pool_size, read_pool
from formatkit.jvm.j9.report import Report
from formatkit.jvm.j9.tags import sound_header, tag_size
from formatkit.jvm.j9.vm import Vm, find_vm, why_unreadable

# Structures that hold pools for whoever points at them.
_HOLDERS = ("J9HashTable", "J9MemorySegmentList")
_NEARBY = 256 << 10


class Owners(NamedTuple):
    """For each pool that a known field points at, the way to that field."""

    names: dict[int, str]
    findings: list[Finding]


class Pools(NamedTuple):
    pools: list[Pool]
    findings: list[Finding]


def all_pools(input: Input) -> Pools:
    """Every pool, in address order. For `input.cached`."""
    owners = input.cached(find_owners)
    report = Report(input)
    report.add(*owners.findings)
    addresses = sorted({*owners.names, *_tagged(input.memory, input.cached(all_blocks))})
    return Pools(list(_read_pools(input, addresses, report)), report.findings)


def likely_pools(input: Input, near: int) -> Iterator[Pool]:
    """Every pool, some twice. Those that take a scan of all memory to find come last."""
    yield from _read_pools(input, list(input.cached(find_owners).names), Report(input))
    nearby = find_blocks(input.memory, max(0, near - _NEARBY), near + _NEARBY)
    yield from _read_pools(input, _tagged(input.memory, nearby), Report(input))
    yield from input.cached(all_pools).pools


def find_owners(input: Input) -> Owners:
    """For `input.cached`."""
    names: dict[int, str] = {}
    report = Report(input)
    if vm := find_vm(input):
        for struct, address, name in _roots(input, vm, report):
            for pool, owner in _owned(vm, struct, address, name, report):
                if (tag := sound_header(vm.memory, pool - tag_size(vm.memory))) and tag[1]:
                    report.add(Finding("warning", f"{owner} points at {pool:#x}, a pool that was freed"))
                else:
                    names.setdefault(pool, owner)
    elif problem := why_unreadable(input):
        report.add(Finding("warning", f"{problem}; so pools are found only by their tags, and classes not at all"))
    return Owners(names, report.findings)


def _read_pools(input: Input, addresses: list[int], report: Report) -> Iterator[Pool]:
    owners = input.cached(find_owners).names
    for address in addresses:
        what = f"the pool of {owners.get(address, 'a tagged block')}"
        if pool := report.attempt(what, address, read_pool, input.memory, address, input.limits, report):
            pool.owner = owners.get(address)
            yield pool


def _tagged(memory: Memory, blocks: Blocks) -> list[int]:
    """A pool is allocated under the call site that it keeps for its puddles. A freed one still looks sound."""
    tags = blocks.tags
    fitting = np.flatnonzero((tags.size == pool_size(memory)) & ~tags.flag & (tags.site != 0))
    addresses = tags.address[fitting] + np.uint64(tag_size(memory))
    sites, present = memory.gather(addresses + np.uint64(SITE_WORD * memory.word_size), "word", peek=True)
    found: list[int] = addresses[present & (sites == tags.site[fitting])].tolist()
    return found


def _roots(input: Input, vm: Vm, report: Report) -> list[tuple[str, int, str]]:
    """The structures that own pools: the type, address and name of each."""
    roots = [("J9JavaVM", vm.address, "J9JavaVM")]
    with report.reading("the class loaders"):
        if loaders := vm.read_optional("classLoaderBlocks"):
            pool = read_pool(vm.memory, loaders, vm.limits, Report(input))
            roots += [("J9ClassLoader", loader, f"J9ClassLoader({loader:#x})") for loader in pool.elements()]
    with report.reading("the threads"):
        if main := vm.read_optional("mainThread"):
            if library := _thread_library(vm, main):
                roots.append(("J9ThreadLibrary", library, "J9ThreadLibrary"))
            threads = vm.linked(main, "J9VMThread", "linkNext", ring=True)
            roots.extend(("J9VMThread", thread, f"J9VMThread({thread:#x})") for thread in threads)
    return roots


def _thread_library(vm: Vm, thread: int) -> int:
    struct = next((name for name in ("J9Thread", "J9AbstractThread") if vm.layouts.find(name, "library")), None)
    native = struct and vm.layouts.read(thread, "J9VMThread", "osThread")
    return vm.layouts.read(native, struct, "library") if struct and native else 0


def _owned(vm: Vm, struct: str, address: int, name: str, report: Report) -> list[tuple[int, str]]:
    found = []
    wanted = ("J9Pool",) if struct in _HOLDERS else ("J9Pool", *_HOLDERS)
    with report.reading(name):
        for field in vm.blob[struct].fields.values() if struct in vm.blob else ():
            if field.kind == "pointer" and field.target in wanted:
                target, way = vm.layouts.read(address, struct, field.name), f"{name}.{field.name}"
                if target:
                    found += (
                        _owned(vm, field.target, target, way, report) if field.target in _HOLDERS else [(target, way)]
                    )
    return found
