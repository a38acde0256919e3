import os

import pytest

import formatkit
from formatkit import Cancelled
from formatkit.jvm import j9
from formatkit.jvm.j9 import tag_search
from formatkit.memory import scan
from tests.support.openj9_big import write_tagged_core
from tests.support.openj9_image import FREED, LIVE, J9Image


def states(image, registry):
    table = formatkit.open(image.memory(), registry=registry).list("j9.memtag")
    return [(row["address"], row["state"]) for row in table]


@pytest.mark.parametrize("word_size", [4, 8])
@pytest.mark.parametrize("batch", [1, 2, 3, 7])
def test_each_block_is_found_once_wherever_chunks_and_batches_end(registry, monkeypatch, word_size, batch):
    monkeypatch.setattr(tag_search, "_CANDIDATES_A_BATCH", batch)
    image = J9Image("big", word_size)
    blocks = [image.block(size, "site.c:1", "VM") for size in range(1, 30)]
    for chunk_size in range(60, 130):
        monkeypatch.setattr(scan, "_CHUNK_SIZE", chunk_size)
        assert states(image, registry) == [(block.at, "live") for block in blocks]


def test_a_block_is_whole_with_other_tags_between_its_own(registry):
    image = J9Image()
    outer = image.block(400)
    inner = image.block(8, at=outer.data + 8)
    freed = image.block(8, at=inner.end, eyecatchers=FREED)
    assert states(image, registry) == [(outer.at, "live"), (inner.at, "live"), (freed.at, "freed")]


@pytest.mark.parametrize("values", [(15, 1, 2), (16, 3, 2), (16, 1, 3)])
def test_a_sound_footer_with_other_values_does_not_close_a_block(registry, values):
    image = J9Image()
    block = image.block(16)
    image.tag(block.at, LIVE[0], 16, 1, 2)
    image.write(block.footer - 1, b"\xdd")
    image.tag(block.footer, LIVE[1], *values)
    assert states(image, registry) == [(block.at, "damaged")]


def test_a_header_is_not_closed_by_the_footer_of_its_like(registry):
    image = J9Image()
    first, second = image.block(16), image.block(16)
    image.write(first.footer, bytes(2 * image.tag_size))
    assert states(image, registry) == [(first.at, "damaged"), (second.at, "damaged")]


def test_more_call_sites_than_their_table_has_slots_are_kept_apart(registry, monkeypatch):
    monkeypatch.setattr("formatkit.plugins.j9.memtag.decoder._SLOT_BITS", 3)
    monkeypatch.setattr("formatkit.plugins.j9.memtag.decoder._POINTERS_A_BATCH", 7)
    image = J9Image()
    sites = [f"site.c:{number % 20}" if number % 9 else None for number in range(100)]
    for site in sites:
        image.block(8, site or 0)
    assert [row["callsite"] for row in formatkit.open(image.memory(), registry=registry).list("j9.memtag")] == sites


def test_a_file_that_is_cut_short_during_the_scan_gives_the_blocks_that_are_left(registry, tmp_path):
    path = tmp_path / "core"
    write_tagged_core(path, 1000, 4 << 20)
    with formatkit.open(path, registry=registry) as input:
        input.progress = lambda task, done, total: os.truncate(path, 3 << 20)
        assert 740 < len(j9.all_blocks(input)) < 760


def test_the_scan_can_be_cancelled(registry):
    def cancel(task, done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        j9.all_blocks(formatkit.open(bytes(64), registry=registry, progress=cancel))
