"""Finds MethodData: all of them through the loaded classes, or one from an address in it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from formatkit.jvm.hotspot.code_cache import may_be_metadata
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.method_data import LARGEST_PROFILE, Profile, ProfileReader
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.vm import Vm, require_vm
from formatkit.model.finding import Finding

if TYPE_CHECKING:
    from formatkit.engine.input import Input

FORMAT = "hotspot.profile"

_LOOK_BACK = 64 << 10
# Damage spoils a profile or two. A wrong record size spoils many.
_FEWEST_MISFITS = 4


class Profiles(NamedTuple):
    reader: ProfileReader
    profiles: list[Profile]
    findings: list[Finding]


def all_profiles(input: Input) -> Profiles:
    return input.cached(_all_profiles)


def profile_at(input: Input, address: int) -> tuple[ProfileReader, Profile] | None:
    """The MethodData that holds an address. Only for a damaged or huge one, or for none, are all of them walked."""
    vm = require_vm(input)
    if not may_be_metadata(input, address):
        return None
    reader = ProfileReader(vm, _jvmci_cells(vm))
    if (nearby := _look_back(vm, address)) and not (profile := reader.read(*nearby)).problem:
        return reader, profile
    reader, profiles, _ = all_profiles(input)
    holding = (p for p in profiles if 0 <= address - p.address < (len(p.data) or reader.data_at))
    found = max(holding, key=lambda profile: profile.address, default=None)
    return (reader, found) if found else None


def profile_title(vm: Vm, method: int) -> str:
    return f"the profile of {readable(vm.names.method, method) or f'method {method:#x}'}"


def _jvmci_cells(vm: Vm) -> int:
    """Until JDK 22, a build with JVMCI had a further counter, used or not."""
    return int(vm.jdk < 22 and bool(vm.constants.get("INCLUDE_JVMCI")))


def _look_back(vm: Vm, address: int) -> tuple[int, int] | None:
    """The MethodData around an address, and its method. Its size reaches the address, and its method points back."""
    memory, layouts, word = vm.memory, vm.layouts, vm.memory.word_size
    size_at, last = layouts.offset("MethodData", "_size"), address - address % word
    first = max(0, last - _LOOK_BACK)
    sizes = memory.peek(first + size_at, last - first + 4).data
    for start in range(last, first - 1, -word):
        if address - start < int.from_bytes(sizes[start - first : start - first + 4], memory.endian) <= LARGEST_PROFILE:
            try:
                method = layouts.read(start, "MethodData", "_method")
                if layouts.read(method, "Method", "_method_data") == start:
                    return start, method
            except Unreadable:
                continue
    return None


def _all_profiles(input: Input) -> Profiles:
    def misfits(walk: Profiles) -> int:
        return sum(profile.problem is not None for profile in walk.profiles)

    expected = _jvmci_cells(require_vm(input))
    walk = _walk(input, expected)
    if misfits(walk) >= _FEWEST_MISFITS:
        # Vendors have ported both the arrival of that counter and its removal.
        other = _walk(input, 1 - expected)
        return other if misfits(other) * _FEWEST_MISFITS <= misfits(walk) else walk
    return walk


def _walk(input: Input, jvmci_cells: int) -> Profiles:
    from formatkit.jvm.hotspot.methods import all_methods

    vm, methods, damage = require_vm(input), all_methods(input), Damage(FORMAT)
    reader, profiles = ProfileReader(vm, jvmci_cells), []
    profiled = methods.profiles.nonzero()[0]
    for address, method in zip(methods.profiles[profiled].tolist(), methods.addresses[profiled].tolist(), strict=True):
        try:
            profile = reader.read(address, method)
        except Unreadable as error:
            damage.add(error, profile_title(vm, method), address)
            continue
        profiles.append(profile)
        if profile.problem:
            damage.add(profile.problem, profile_title(vm, method), address)
    return Profiles(reader, profiles, methods.findings + damage.findings)
