import pytest

import formatkit
from formatkit import Cancelled
from formatkit.jvm.j9 import tag_scan
from tests.support.openj9_image import J9Image


@pytest.fixture(autouse=True)
def share_every_scan(monkeypatch):
    monkeypatch.setattr(tag_scan, "_SMALLEST_SHARED", 0)


@pytest.mark.parametrize("word_size", [4, 8])
def test_each_block_is_found_once_wherever_the_halves_meet(registry, word_size):
    image = J9Image("big", word_size)
    blocks = [image.block(size, "site.c:1", "VM") for size in range(1, 30)]
    for _ in range(100):
        image.allocate(2, align=1)
        table = formatkit.open(image.memory(), registry=registry).list("j9.memtag")
        assert [(row["address"], row["state"]) for row in table] == [(block.at, "live") for block in blocks]


def test_cancelling_stops_both_threads():
    def endless(start, end, progress):
        while True:
            progress("scanning", 0, None)

    def cancel(task, done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        tag_scan.scan_in_halves(endless, formatkit.Memory.from_bytes(bytes(64)), range(64), 0, cancel)
