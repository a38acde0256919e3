"""The name under which a result is kept between commands. It covers all that the result may depend on."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from formatkit.limits import Limits
from formatkit.memory.backing import Backing
from formatkit.memory.file_stamp import SMALLEST_INDEXED, stamp
from formatkit.memory.space import Memory
from formatkit.model.source import Settings, Source

T = TypeVar("T")

_KEY_LENGTH = 32
_OWN_PACKAGE = __name__.partition(".")[0]


class Subject(Protocol):
    """What is needed of an Input."""

    name: str
    source: Source
    memory: Memory
    settings: Settings
    limits: Limits
    _first_generation: int

    def cached(self, make: Callable[[Any], T], keeps_reading: bool = False) -> T: ...


def key_of(input: Subject, make: Callable[..., object]) -> str | None:
    """The key of what `make` gives for an input. None if that must be worked out anew."""
    memory, file = input.memory, input.source.file
    # A watch must see the loads. So must a snapshot, whose recording starts a new generation as an edit does.
    if memory.watches or memory.generation != input._first_generation or memory.edits():
        return None
    package = _package_of(make)
    if package is None or file is None or file.size < SMALLEST_INDEXED or file.stamp() is None:
        return None
    layout, backings = input.cached(_layout)
    stamps = [input.cached(_own_code), package == _OWN_PACKAGE or _code(package)]
    stamps += [backing.stamp() for backing in backings]
    if None in stamps:
        return None
    reading = memory.endian, memory.word_size, memory.check_alignment, memory.check_long_alignment
    settings = input.settings, input.limits
    return _digest((name_of(make), stamps, layout, reading, settings, sys.byteorder))


def name_of(make: Callable[..., object]) -> str:
    return f"{make.__module__}.{make.__qualname__}"


def _package_of(make: Callable[..., object]) -> str | None:
    """None unless it is a function of a module. The name of any other does not say what it works out."""
    module = sys.modules.get(getattr(make, "__module__", ""))
    if module is None or getattr(module, getattr(make, "__qualname__", ""), None) is not make:
        return None
    return module.__name__.partition(".")[0]


def _layout(input: Subject) -> tuple[str, list[Backing]]:
    """A digest of which bytes stand at which addresses, and what they come from."""
    source, regions = input.source, input.memory.regions()
    backings = {id(each): each for each in (source.file, *(region.backing for region in regions)) if each is not None}
    numbers = {identity: number for number, identity in enumerate(backings)}
    places = [(start, end, offset, numbers.get(id(backing))) for start, end, backing, offset, *_ in regions]
    searched = [backing.searched for backing in backings.values()]
    return _digest((source.container, places, searched)), list(backings.values())


def _own_code(input: Subject) -> str | None:
    return _code(_OWN_PACKAGE)


def _code(package: str) -> str | None:
    """A stamp of a package's files, since a checkout changes while its version stays. None if it has no files."""
    module = sys.modules.get(package)
    paths = [path] if (path := getattr(module, "__file__", None)) else []
    for root in getattr(module, "__path__", ()):
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            paths += [os.path.join(folder, name) for name in names]
    try:
        stamps = [stamp(os.stat(path)) for path in sorted(paths)]
    except OSError:
        return None
    return _digest((getattr(module, "__version__", None), stamps)) if stamps else None


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:_KEY_LENGTH]
