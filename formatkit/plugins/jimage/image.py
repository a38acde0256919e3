"""A quick reader of an image's index, after libjimage/imageFile.cpp. ksy/jimage.ksy builds the tree."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from formatkit import Archive, BadDataError, Finding, InputError, Limits, Memory, Opening, Source, byte_count
from formatkit.jvm import decode_name
from formatkit.plugins.jimage import BIG_MAGIC
from formatkit.plugins.jimage.decompressors import decompress

HEADER_SIZE = 28
SLOT_SIZE = 4

_MAJOR_VERSION = 1
_HASH_MULTIPLIER = 0x01000193
_END, _MODULE, _PARENT, _BASE, _EXTENSION, _OFFSET, _COMPRESSED, _UNCOMPRESSED = range(8)
_KINDS = 32
# The entries of these describe the folders of the jrt file system. The two folders themselves have no module.
_FOLDER_MODULES = (b"", b"modules", b"packages")


class Location(NamedTuple):
    """An ImageLocation. `slot` is its place in the table of offsets, and `path` follows "/MODULE/" in its name."""

    slot: int
    module: bytes
    path: bytes
    extension: bytes
    offset: int
    compressed: int
    uncompressed: int

    @property
    def full_name(self) -> bytes:
        return b"/%b/%b" % (self.module, self.path) if self.module else self.path

    @property
    def member(self) -> str:
        return decode_name(self.full_name).removeprefix("/")

    @property
    def stored_size(self) -> int:
        return self.compressed or self.uncompressed

    @property
    def is_folder(self) -> bool:
        return self.module in _FOLDER_MODULES


class Image:
    """The image at `start`. BadDataError if its header is wrong, or its index is not all there."""

    def __init__(self, memory: Memory, start: int, limits: Limits) -> None:
        self._memory, self._limits = memory, limits
        self.start = start
        self.end = start + memory.present(start)
        header = self._read(start, HEADER_SIZE, "the header")
        self.is_big_endian = header.startswith(BIG_MAGIC)
        self._order = ">" if self.is_big_endian else "<"
        version, _, self.resource_count, length, locations_size, strings_size = struct.unpack(
            f"{self._order}4x6I", header
        )
        self.major_version, self.minor_version = divmod(version, 1 << 16)
        if self.major_version != _MAJOR_VERSION:
            raise BadDataError(f"the major version is {self.major_version}, not {_MAJOR_VERSION}", start + 4, 4)
        self.table_length: int = length
        self.offsets_at: int = start + HEADER_SIZE + SLOT_SIZE * length
        self._locations_at = self.offsets_at + SLOT_SIZE * length
        strings_at = self._locations_at + locations_size
        self.contents_at: int = strings_at + strings_size
        self._redirect = self._table(start + HEADER_SIZE, "i", "the redirect table")
        self._offsets = self._table(self.offsets_at, "I", "the table of offsets")
        self._locations = self._read(self._locations_at, locations_size, "the table of locations")
        self._strings = self._read(strings_at, strings_size, "the table of strings")

    def slot_at(self, slot: int) -> int:
        return self.offsets_at + SLOT_SIZE * slot

    def extent(self, location: Location) -> range:
        """The addresses of a resource's stored bytes."""
        start = self.contents_at + location.offset
        return range(start, start + location.stored_size)

    def string(self, offset: int) -> bytes:
        if (end := self._strings.find(0, min(offset, len(self._strings)))) < 0:
            raise BadDataError(f"no string is at offset {offset:,} of the {len(self._strings):,} bytes of strings")
        return self._strings[offset:end]

    def location(self, slot: int) -> Location:
        """ImageLocation::set_data."""
        data, position, values = self._locations, self._offsets[slot], [0] * _KINDS
        # Later versions add kinds of attribute, which say nothing of a resource's name or place.
        last_kind = _KINDS if self.minor_version else _UNCOMPRESSED
        for _ in range(_KINDS):
            if position >= len(data):
                raise BadDataError("its attributes lie beyond the table of locations", self.slot_at(slot), SLOT_SIZE)
            kind, length = data[position] >> 3, (data[position] & 7) + 1
            if kind == _END:
                break
            if kind > last_kind:
                raise BadDataError(f"it has an attribute of the unknown kind {kind}", self._locations_at + position, 1)
            values[kind] = int.from_bytes(data[position + 1 : position + 1 + length])
            position += 1 + length
        else:
            raise BadDataError("its attributes have no end", self._locations_at + self._offsets[slot])
        module, parent, base, extension = map(self.string, values[_MODULE : _EXTENSION + 1])
        path = (parent and parent + b"/") + base + (extension and b"." + extension)
        return Location(slot, module, path, extension, values[_OFFSET], values[_COMPRESSED], values[_UNCOMPRESSED])

    def slot_of(self, full_name: bytes) -> int | None:
        """ImageStrings::find: the only slot that can have this name."""
        if not self.table_length:
            return None
        redirect = self._redirect[_hash(full_name, _HASH_MULTIPLIER) % self.table_length]
        slot = _hash(full_name, redirect) % self.table_length if redirect > 0 else -1 - redirect
        return slot if 0 <= slot < self.table_length else None

    def find(self, full_name: bytes) -> Location | None:
        if (slot := self.slot_of(full_name)) is None:
            return None
        location = self.location(slot)
        return location if location.full_name == full_name else None

    def read(self, location: Location) -> bytes:
        """ImageFileReader::get_resource."""
        extent, name = self.extent(location), location.member
        stored = self._read(extent.start, location.stored_size, name)
        if not location.compressed:
            return stored
        try:
            data = decompress(stored, self._order, self.string, self._limits)
            if len(data) != location.uncompressed:
                raise BadDataError(f"it gives {len(data):,} bytes, and the index says {location.uncompressed:,}")
        except BadDataError as error:
            raise type(error)(f"cannot unpack {name}: {error}", extent.start, len(stored)) from None
        return data

    def modules_of(self, package: bytes) -> list[bytes]:
        """The modules that have a package, such as java.lang. Its entry has flags and a name for each."""
        entry = self.find(b"/packages/" + package)
        pair = struct.Struct(f"{self._order}II")
        data = self.read(entry) if entry and not entry.uncompressed % pair.size else b""
        return [self.string(name) for _, name in pair.iter_unpack(data)]

    @cached_property
    def survey(self) -> tuple[list[Location], list[Finding]]:
        """All entries that can be read, by name, and a finding for each of the others."""
        locations, findings = [], []
        for slot in range(self.table_length):
            try:
                # Offset 0 stands for no resource.
                if self._offsets[slot]:
                    locations.append(self.location(slot))
            except BadDataError as error:
                findings.append(Finding.from_error(error, f"resource {slot}", self.slot_at(slot)))
        locations.sort(key=lambda location: (location.module, location.path))
        return locations, findings

    def _table(self, at: int, code: str, what: str) -> tuple[int, ...]:
        data = self._read(at, SLOT_SIZE * self.table_length, what)
        return struct.unpack(f"{self._order}{self.table_length}{code}", data)

    def _read(self, at: int, size: int, what: str) -> bytes:
        if at + size > self.end:
            raise BadDataError(f"{what} needs {byte_count(size)} at {at:#x}, but the image ends at {self.end:#x}")
        self._limits.require("string", size, f"the size of {what}", at)
        return self._memory.read(at, size)


class Resources(Archive):
    """The resources of an image, named like java.base/java/lang/Object.class."""

    def __init__(self, image: Image, warnings: list[str]) -> None:
        self._image, self._warnings = image, warnings

    def names(self) -> Sequence[str]:
        return self._names

    def read(self, name: str) -> bytes:
        path = _modified_utf8(name)
        location = self._image.find(b"/" + path)
        if location is None or location.is_folder:
            raise InputError(f"there is no member {name!r}; {self._hint(path)}")
        return self._image.read(location)

    @cached_property
    def _names(self) -> list[str]:
        locations, findings = self._image.survey
        if findings:
            self._warnings.append(f"the index is damaged, and {len(findings):,} of its entries can't be read")
        return [location.member for location in locations if not location.is_folder]

    def _hint(self, path: bytes) -> str:
        """A miss must be as quick as a hit, so this only tries the modules that have the package."""
        package = path.rpartition(b"/")[0].replace(b"/", b".")
        for module in self._image.modules_of(package):
            if location := self._image.find(b"/%b/%b" % (module, path)):
                return f"did you mean {location.member}?"
        return "a member is named MODULE/NAME, as `formatkit list` gives those for jimage"


def open_image(path: Path, opening: Opening) -> Source:
    source = opening.open_file(path, replace(opening, settings=replace(opening.settings, raw=True)))
    try:
        image = Image(source.memory, opening.settings.base or 0, opening.settings.limits)
    except BadDataError as error:
        source.identified = f"a jimage whose index can't be read ({error}); get the file again"
        return source
    source.container, source.archive = "jimage", Resources(image, source.warnings)
    return source


def _hash(name: bytes, seed: int) -> int:
    """ImageStrings::hash_code."""
    for byte in name:
        seed = ((seed * _HASH_MULTIPLIER) ^ byte) & 0xFFFFFFFF
    return seed & 0x7FFFFFFF


def _modified_utf8(name: str) -> bytes:
    """A character past U+FFFF is stored as its two surrogates."""
    if name.isascii():
        return name.encode()
    units = struct.iter_unpack(">H", name.encode("utf-16-be", "surrogatepass"))
    return "".join(chr(unit) for (unit,) in units).encode(errors="surrogatepass")
