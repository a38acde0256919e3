"""The second `whatis` on a core, which has the first one's indexes."""

from types import SimpleNamespace

import pytest

import formatkit
from formatkit.jvm.j9 import classes
from formatkit.memory.backing import FileBacking
from formatkit.sources.cache import Cache
from formatkit.testing import run
from tests.support.dumps import held, save_core
from tests.support.openj9_big import write_tagged_core
from tests.support.openj9_image import FREED
from tests.support.openj9_shop import SECRET, build_shop

HUGE = 24 << 20
HEAP = 0x4000_0000
# A look-up in the heap takes in a window of 8 MiB, if a small one shows no object.
FEW_BYTES, ONE_WINDOW = 2 << 20, 10 << 20


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def counted(monkeypatch):
    """Gives what a call returns, and the bytes that it read from any file."""
    sizes, read_into = [], FileBacking.read_into

    def counting(file, offset, buffer):
        sizes.append(len(buffer))
        return read_into(file, offset, buffer)

    def call(function, *arguments):
        sizes.clear()
        return function(*arguments), sum(sizes)

    monkeypatch.setattr(FileBacking, "read_into", counting)
    return call


@pytest.fixture(scope="module", params=["x86_64", "s390"])
def big(request, tmp_path_factory):
    """A core whose J9RAS lies beyond a glance, and addresses in it, each with part of what is to be said of it."""
    shop = build_shop(request.param, copies=300)
    image = shop.image
    overrun, headless, huge = image.block(8), image.block(200), image.block(HUGE)
    image.write(overrun.footer, b"x")
    image.write(headless.at, bytes(image.tag_size))
    nested = image.block(8, at=huge.data + 4096)
    reused = image.block(8, at=nested.end, eyecatchers=FREED)
    nodes = image.pack("I", shop.ram["shop/Node"].at).ljust(24, b"\0") * 5
    low = [held(256 * number, b"low") for number in range(1, 20)]
    regions = [*low, held(image.base, bytes(image.data)), held(HEAP, nodes + b"." * HUGE)]
    path = tmp_path_factory.mktemp("big") / "core"
    save_core(path, regions, None, request.param, image.endian, image.word_size)
    near = {
        shop.blocks[2].data + 9: "live block of 1,003 bytes",
        shop.freed.data + 1: "freed block",
        overrun.data: "damaged block of 8 bytes",
        headless.data + 99: "damaged block of 200 bytes",
        huge.footer - 1: "live block of 25,165,824 bytes",
        nested.data: "live block of 8 bytes",
        reused.data + 1: "live block of 25,165,824 bytes",
        shop.pools.unowned.at: "pool from gc.c:11",
        shop.pools.unowned.puddles[0].slots[33]: "slot 33, used",
        shop.pools.references.puddles[1].slots[16]: "slot 16, hole",
        HEAP + 50: "object of shop/Node",
        1 << 31: "",
    }
    untagged = {
        shop.pools.threads.puddles[0].slots[1]: "slot 1, free",
        shop.rom["shop/Copy200"].at + 5: "ROM class shop/Copy200",
        shop.rom["int"].at + 5: "ROM class int",
        shop.ram["shop/Order"].at + 9: "RAM class shop/Order",
        HEAP + HUGE // 2: "anonymous memory",
    }
    return SimpleNamespace(path=path, near=near, untagged=untagged)


def whatis(path, address, registry):
    with formatkit.open(path, registry=registry) as input:
        return input.whatis(address)


@pytest.mark.parametrize("largest_walked", [0, 1 << 20])
def test_any_address_is_placed_without_a_scan(big, counted, registry, monkeypatch, largest_walked):
    monkeypatch.setattr(classes, "_LARGEST_WALKED", largest_walked)
    with formatkit.open(big.path, registry=registry) as input:
        # With a watch, nothing is kept or taken from the cache.
        input.memory.watch(0)
        expected = {address: input.whatis(address) for address in big.near | big.untagged}
    assert Cache().entries() == []
    assert counted(whatis, big.path, 0, registry)[1] > 2 * HUGE
    for address, text in (big.near | big.untagged).items():
        places, size = counted(whatis, big.path, address, registry)
        assert places == expected[address]
        assert text in " ".join(place.text for place in places)
        assert size < (FEW_BYTES if address in big.near else ONE_WINDOW)


def test_the_indexes_hold_no_user_data(big, registry):
    whatis(big.path, 0, registry)
    stored = b"".join(entry.path.read_bytes() for entry in Cache().entries())
    assert stored
    for piece in (SECRET[low : low + 4] for low in range(len(SECRET) - 3)):
        assert piece not in stored
        assert piece[::-1] not in stored


def test_a_patch_is_seen(big):
    address = next(iter(big.near))
    assert "live block" in run("whatis", big.path, address).out
    assert "damaged block" in run("whatis", big.path, address, "--patch", f"{address - 9 + 1003:#x}=00").out
    assert "live block" in run("whatis", big.path, address).out


def test_a_snapshot_is_the_same_with_and_without_them(big, tmp_path):
    assert run("snapshot", big.path, tmp_path / "cold").status == 0
    run("whatis", big.path, 0)
    assert run("snapshot", big.path, tmp_path / "warm").status == 0
    assert (tmp_path / "warm").read_bytes() == (tmp_path / "cold").read_bytes()


def test_a_core_with_no_vm_is_searched_for_one_only_once(tmp_path, counted, registry):
    write_tagged_core(tmp_path / "core", 1000, 8 << 20)
    first, _ = counted(whatis, tmp_path / "core", 0x7F00_0000_0008, registry)
    again, size = counted(whatis, tmp_path / "core", 0x7F00_0000_0008, registry)
    assert (again, again[-1].format, size < FEW_BYTES) == (first, "j9.memtag", True)
