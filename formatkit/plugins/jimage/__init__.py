"""A JDK's lib/modules, as a format and as an archive of its resources."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from formatkit import (
    AT,
    Column,
    Describer,
    Format,
    Input,
    Opening,
    Place,
    Source,
    SourceType,
    hookimpl,
    lazy,
)
from formatkit.plugins import file_starts_with

if TYPE_CHECKING:
    from formatkit import Description

LITTLE_MAGIC, BIG_MAGIC = bytes.fromhex("dadafeca"), bytes.fromhex("cafedada")
MAGICS = (LITTLE_MAGIC, BIG_MAGIC)

_DECODER = f"{__name__}.decoder"
_describe: Callable[[Input], Description] = lazy.function(f"{_DECODER}:describe")
_places: Callable[[Input, int], Iterable[Place]] = lazy.function(f"{_DECODER}:places")
_open_image: Callable[[Path, Opening], Source] = lazy.function(f"{__name__}.image:open_image")


def is_image(input: Input) -> bool:
    return file_starts_with(input, *MAGICS)


class Images(Format):
    name = "jimage"
    summary = "a resource in a JDK's lib/modules"
    magic = LITTLE_MAGIC
    columns = (
        AT,
        Column("module", help="such as java.base"),
        Column("offset", "integer", "where its bytes start, counted from the end of the index"),
        Column("size", "integer", "bytes, once unpacked", quantity=True),
        Column("compressed_size", "integer", "bytes in the image, or 0 if it is not compressed", quantity=True),
        Column("name", help="the path in the module, such as java/lang/Object.class"),
        Column("extension", help="the end of the name, such as class", detail=True),
    )
    identity = ("module", "name")
    reads_user_data = False
    gives_way = True

    decode = lazy.function(f"{_DECODER}:decode")
    list = lazy.function(f"{_DECODER}:table")
    check = lazy.function(f"{_DECODER}:check")

    def probe(self, input: Input) -> bool:
        return is_image(input)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        return _places(input, address) if is_image(input) else ()


class ImageFiles(SourceType):
    name = "jimage"

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        return _open_image(path, opening) if head.startswith(MAGICS) else None


class ImageFacts(Describer):
    reads_user_data = False

    def describe(self, input: Input) -> Description | None:
        return _describe(input) if is_image(input) else None


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Images())


@hookimpl
def register_sources(register: Callable[[SourceType], None]) -> None:
    register(ImageFiles())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(ImageFacts())
