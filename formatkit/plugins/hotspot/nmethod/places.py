"""Places an address in the code cache."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from formatkit import Input, Place
from formatkit.jvm.hotspot.code_cache import CodeHeap, code_cache
from formatkit.jvm.hotspot.damage import Unreadable
from formatkit.jvm.hotspot.nmethods import FORMAT, NMethod, nmethod_at
from formatkit.jvm.hotspot.vm import Vm, require_vm

_COMPILERS = {0: "native wrapper", 1: "C1", 2: "C1", 3: "C1", 4: "C2"}
# In the order that CodeCache::heap_compare keeps.
_SEGMENTED_HEAPS = {
    2: ("non-profiled nmethods", "non-nmethods"),
    3: ("non-profiled nmethods", "profiled nmethods", "non-nmethods"),
}


def places(input: Input, address: int) -> Iterator[Place]:
    cache = code_cache(input)
    if heap := cache.heap_at(address):
        yield Place("hotspot.code-heap", heap.addresses.start, len(heap.addresses), _heap_name(heap, len(cache.heaps)))
        if (blob := cache.blob_at(address)) and not blob.is_nmethod:
            yield Place("hotspot.blob", blob.address, blob.size, f"{blob.title}+{address - blob.address:#x}")
    if nmethod := nmethod_at(input, address):
        text = summary(require_vm(input), nmethod)
        section = nmethod.section_at(address)
        if heap:
            yield Place(FORMAT, nmethod.address, nmethod.size, text)
        if section:
            part = nmethod.sections[section]
            where = f"{section}+{address - part.start:#x}" + ("" if heap else f" of {text}")
            yield Place("hotspot.section", part.start, len(part), where)


def summary(vm: Vm, nmethod: NMethod) -> str:
    compiler = _COMPILERS.get(nmethod.tier)
    with suppress(*Unreadable):
        if nmethod.tier == 4 and vm.flags.get("UseJVMCICompiler"):
            compiler = "JVMCI"
    traits = (
        f"tier {nmethod.tier}",
        compiler,
        f"OSR at bci {nmethod.entry_bci}" if nmethod.entry_bci >= 0 else None,
        None if nmethod.state == "in_use" else nmethod.state,
    )
    return f"{nmethod.title(vm)} ({', '.join(filter(None, traits))})"


def _heap_name(heap: CodeHeap, count: int) -> str:
    return f"code heap '{_SEGMENTED_HEAPS[count][heap.number]}'" if count in _SEGMENTED_HEAPS else "code heap"
