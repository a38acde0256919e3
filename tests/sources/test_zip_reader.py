"""The quick reader may give only what zipfile gives."""

import io
import random
import zipfile

import pytest

from formatkit.sources.zip_reader import QuickReader
from formatkit.sources.zipped import ZIP_ERRORS

MEMBERS = {"a/One.class": b"one " * 30, "größe": b"two", "empty": b""}


def zipped(members, method):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def opened(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return archive, QuickReader(archive, lambda offset, size: data[offset : offset + size])


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_members_are_read_in_any_order(method):
    chance = random.Random(1)
    members = MEMBERS | {f"{size}.bin": chance.randbytes(size) for size in range(0, 90_000, 9_000)}
    archive, reader = opened(b"#!/bin/sh\n" + zipped(members, method))
    for name in [*members, *reversed(members)]:
        assert reader.read(archive.getinfo(name)) == members[name]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_with_any_bit_flipped_it_gives_only_what_zipfile_does(method):
    sound = zipped(MEMBERS, method)
    given = declined = 0
    for bit in range(8 * len(sound)):
        data = bytearray(sound)
        data[bit // 8] ^= 1 << (bit % 8)
        try:
            archive, reader = opened(bytes(data))
        except ZIP_ERRORS:
            continue
        for entry in archive.infolist():
            if (quick := reader.read(entry)) is None:
                declined += 1
            else:
                given += 1
                assert quick == archive.read(entry)
    assert given > declined > 500


def test_members_that_overlap_are_left_to_zipfile():
    data = zipped({"a": b"same", "b": b"same"}, zipfile.ZIP_STORED)
    second = data.rindex(b"PK\1\2")
    twice = data[: second + 42] + bytes(4) + b"a" + data[second + 47 :]
    archive, reader = opened(twice)
    assert [(entry.filename, entry.header_offset, reader.read(entry)) for entry in archive.infolist()] == [
        ("a", 0, None)
    ] * 2
