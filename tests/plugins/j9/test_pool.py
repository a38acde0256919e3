import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit import Limits
from formatkit.testing import cut_at_every_byte, run
from tests.support.openj9_image import J9Image
from tests.support.openj9_shop import build_shop, errors, only_finding, open_shop, put, set_link, spoil


def flip_slot(core, puddle, slot):
    """Returns the address of the byte that changed."""
    byte = slot // 8 if core.memory.endian == "big" else slot // 32 * 4 + 3 - slot % 32 // 8
    spoil(core, puddle.bitmap + byte, 0x80 >> slot % 8)
    return puddle.bitmap + byte


def test_pools_are_found_by_owner_and_by_tag(core, shop):
    pools = shop.pools
    assert {row["at"]: (row["owner"], row["callsite"]) for row in core.list("j9.pool")} == {
        pools.references.at: ("J9JavaVM.jniGlobalReferences", "jni.c:5"),
        pools.loaders.at: ("J9JavaVM.classLoaderBlocks", "loaders.c:6"),
        pools.exceptions.at: ("J9JavaVM.lockwordExceptions.listNodePool", "Lockword table"),
        pools.monitors.at: (f"J9VMThread({shop.worker:#x}).monitorEnterRecordPool", "thread.c:7"),
        pools.ids.at: (f"J9ClassLoader({shop.loader:#x}).jniIDs", "ids.c:8"),
        pools.threads.at: ("J9ThreadLibrary.thread_pool", "omrthread.c:9"),
        pools.unowned.at: (None, "gc.c:11"),
    }


def test_a_pool_with_holes(core, shop):
    pool = shop.pools.references
    (row,) = core.list("j9.pool").where(f"at={pool.at}")
    keys = "element_size", "elements_per_puddle", "uses_holes", "used_count", "capacity", "puddles"
    assert [row[key] for key in keys] == [8, 48, True, 19, 90, 2]
    puddles = core.list("j9.puddle").where(f"pool={pool.at}")
    assert [(row["at"], row["used"], row["first_element"]) for row in puddles] == [
        (puddle.at, len(puddle.used), puddle.slots[0]) for puddle in pool.puddles
    ]
    slots = core.list("j9.pool-slot").where(f"pool={pool.at}")
    assert slots["address"].tolist() == [puddle.slots[slot] for puddle in pool.puddles for slot in puddle.used]
    assert core.follow(core.decode("j9.pool", pool.at).puddles[1].link).at == pool.puddles[1].at


def test_a_slot_is_one_bit_and_links_to_its_element(core, shop):
    puddle = shop.pools.references.puddles[0]
    tree = core.decode("j9.pool-slot", puddle.slots[17])
    slot = tree[tree.focus]
    byte = puddle.bitmap + (2 if core.memory.endian == "big" else 1)
    assert (slot.name, slot.value, slot.at, slot.mask, slot.link.at) == ("[17]", 0, byte, b"\x40", puddle.slots[17])
    assert [tree.slots.grid.states[cell] for cell in tree.slots.grid.cells[:4]] == ["hole", "used", "used", "free"]


@pytest.mark.parametrize(("slot", "state"), [(17, "used"), (18, "free"), (16, "hole")])
def test_whatis_gives_block_pool_puddle_and_slot(core, shop, slot, state):
    places = {place.format: place.text for place in core.whatis(shop.pools.references.puddles[0].slots[slot] + 4)}
    assert "from jni.c:5" in places["j9.memtag"]
    assert places["j9.pool"] == "pool of J9JavaVM.jniGlobalReferences, 19 elements"
    assert places["j9.puddle"] == "puddle, 4 of 45 slots used"
    assert places["j9.pool-slot"] == f"slot {slot}, {state}, element+0x4"


@pytest.mark.parametrize(
    ("slot", "problem"),
    [
        (17, "is marked free, but is not on the free chain"),
        (40, "is marked used, but is on the free chain"),
        (32, "is a hole, but is marked used"),
    ],
)
def test_a_wrong_bit_is_named(core, shop, slot, problem):
    puddle = shop.pools.references.puddles[0]
    byte = flip_slot(core, puddle, slot)
    finding = only_finding(core)
    assert (finding.format, finding.at, finding.damage_at) == ("j9.puddle", puddle.at, byte)
    assert finding.message == f"slot {slot} {problem}"


def test_wrong_counts(core, shop):
    pool, low_byte = shop.pools.unowned, 0 if core.memory.endian == "little" else core.memory.word_size - 1
    for counter, format, at, expected in (
        (pool.list, "j9.pool", pool.at, "2"),
        (pool.puddles[0].at, "j9.puddle", None, "2"),
    ):
        spoil(core, counter + low_byte)
        finding = only_finding(core)
        assert (finding.format, finding.at, finding.damage_at) == (format, at or counter, counter)
        assert (finding.expected, finding.found) == (expected, "3")
        core.memory.revert()


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        (lambda slots: slots[4], "has a cycle: it comes back to slot 4"),
        (lambda slots: slots[9] + 1, "is no slot of this puddle"),
        (lambda slots: slots[33], "leads into slot 33, which is in use"),
        (lambda slots: 0, "misses 27 free slots"),
    ],
)
def test_a_write_to_a_freed_element_breaks_the_free_chain(core, shop, target, problem):
    puddle = shop.pools.unowned.puddles[0]
    set_link(core, shop, puddle.slots[6], target(puddle.slots))
    finding = only_finding(core)
    assert (finding.at, finding.damage_at, problem in finding.message) == (puddle.at, puddle.slots[6], True)


def test_a_cycle_of_puddles_lists_each_once(core, shop):
    pool = shop.pools.references
    set_link(core, shop, pool.puddles[1].next_link, pool.puddles[0].at, "p")
    assert len(core.list("j9.puddle").where(f"pool={pool.at}")) == 2
    finding = only_finding(core)
    assert (finding.at, "has a cycle" in finding.message) == (pool.at, True)


def test_a_cycle_of_threads_keeps_their_pools(core, shop):
    put(core, shop, shop.worker, "J9VMThread", linkNext=shop.worker)
    assert "has a cycle" in only_finding(core).message
    assert len(core.list("j9.pool").where("owner=J9VMThread*")) == 1


def test_an_absurd_number_of_elements(core, shop):
    pool = shop.pools.unowned
    core.memory.write(pool.at + core.memory.word_size, shop.image.pack("P", 0xFFFFFFFF))
    finding = only_finding(core)
    assert (finding.at, "4,294,967,295 elements of 16 bytes make no puddle" in finding.message) == (pool.at, True)


def test_the_limit_on_counts_holds(tmp_path):
    core = open_shop("x86_64", tmp_path, limits=Limits(count=40))
    assert "--max-count" in core.list("j9.puddle").findings[0].message


def test_slots_outside_their_puddle_are_not_listed(core, shop):
    puddle = shop.pools.unowned.puddles[0]
    set_link(core, shop, puddle.at + core.memory.word_size, shop.vm)
    assert only_finding(core).damage_at == puddle.at + core.memory.word_size
    assert len(core.list("j9.pool-slot").where("callsite=gc.c:11")) == 0


def test_an_owner_of_a_freed_pool_is_a_warning(core, shop):
    put(core, shop, shop.loader, "J9ClassLoader", jniIDs=shop.destroyed_pool.at)
    assert ("a pool that was freed" in only_finding(core).message, errors(core)) == (True, [])
    assert shop.destroyed_pool.at not in core.list("j9.pool")["at"]


@given(st.sampled_from(["little", "big"]), st.sampled_from([4, 8]), st.booleans(), st.integers(1, 100), st.data())
def test_the_table_agrees_with_the_tree(registry, endian, word_size, holes, elements, data):
    elements += -elements % 16 if holes else 0
    used = data.draw(st.sets(st.sampled_from([slot for slot in range(elements) if slot % 16 or not holes])))
    image = J9Image(endian, word_size)
    (puddle,) = image.pool(16, elements, [used], holes).puddles
    input = formatkit.open(image.memory(), registry=registry)
    tree, (row,) = input.decode("j9.puddle", puddle.at), input.list("j9.puddle")
    assert (tree.used_elements.value, tree.first_element_address.link.at) == (row["used"], row["first_element"])
    bits = "".join(f"{word.value:032b}" for word in tree.bitmap)[:elements]
    assert bits == "".join(str(slot.value) for slot in tree.slots)
    assert (
        input.list("j9.pool-slot")["index"].tolist() == [n for n, bit in enumerate(bits) if bit == "0"] == sorted(used)
    )
    assert tree.all_findings() == []


def test_a_large_pool():
    image = J9Image()
    used = [slot for slot in range(496) if slot % 16][:-1]
    pool = image.pool(8, 496, [used] * 432, holes=True)
    slots = formatkit.open(image.memory()).list("j9.pool-slot")
    assert (len(slots), slots[-1]["address"], slots.findings) == (200_448, pool.puddles[-1].slots[494], [])


def test_a_puddle_by_itself(tmp_path):
    image = J9Image("big", 4)
    (puddle,) = image.pool(8, 48, [[1, 47]], holes=True).puddles
    path = tmp_path / "puddle.bin"
    path.write_bytes(image.data[puddle.at - image.base : puddle.bitmap + 8 - image.base])
    told = "--endian", "big", "--word-size", 4, "--base", puddle.at, "-o", "elements=48", "-o", "element_size=8"
    told += "-o", "holes=true"
    (row,) = run("list", path, "j9.puddle", *told, "--json").rows
    assert (row["pool"], row["used"], row["capacity"], row["first_element"]) == (None, 2, 45, hex(puddle.slots[0]))
    assert [row["at"] for row in run("list", path, "j9.pool-slot", *told, "--json").rows] == [
        hex(puddle.slots[1]),
        hex(puddle.slots[47]),
    ]
    decoded = run("decode", path, "j9.puddle", *told)
    assert (decoded.status, "x#··············x···············x··············#" in decoded.out) == (0, True)
    assert "usedElements is 3" in run("decode", path, "j9.puddle", *told, "--patch", f"{puddle.at + 3}=03").err
    assert "-o elements=N" in run("decode", path, "j9.puddle").err


def test_a_puddle_cut_anywhere_is_reported():
    image = J9Image()
    (puddle,) = image.pool(8, 40, [[3]]).puddles
    data = bytes(image.data[puddle.at - image.base : puddle.bitmap + 8 - image.base])
    assert all(cut_at_every_byte(data, "j9.puddle", elements=40, element_size=8).values())


@pytest.mark.parametrize("astray", [8, 32, 1 << 30])
def test_a_wrong_link_makes_no_puddle(core, shop, astray):
    pool = shop.pools.references
    link = pool.puddles[0].next_link
    set_link(core, shop, link, pool.puddles[1].at + astray, "p")
    finding = only_finding(core)
    assert (finding.at, finding.damage_at, finding.damage_size) == (pool.at, link, core.memory.word_size)
    assert core.list("j9.puddle").where(f"pool={pool.at}")["at"].tolist() == [pool.puddles[0].at]


@pytest.mark.parametrize(("offset", "bits", "damage"), [(8, 1, (0, 16)), (66, 32, (66, 2))])
def test_a_pool_that_all_its_puddles_contradict_is_the_one_error(tmp_path, offset, bits, damage):
    image = build_shop("x86_64").image
    pool = image.pool(16, 21, [[0, 3], [0, 5], [0, 16]])
    core = formatkit.open(image.save_core(tmp_path / "core", "x86_64"))
    spoil(core, pool.at + offset, bits)
    (finding,) = errors(core)
    assert (finding.at, finding.damage_at - pool.at, finding.damage_size) == (pool.at, *damage)


def test_a_raw_puddle_with_no_first_element_has_no_slots():
    command = ("hex:01" + "00" * 35 + "ffffff7f", "j9.pool-slot", "--word-size", "4", "-o", "elements=32")
    listed, decoded = (run(verb, *command, "-o", "element_size=8", "--json") for verb in ("list", "decode"))
    assert (listed.out, decoded.status) == ("", 1)
    assert "firstElementAddress leads to 0x0" in listed.err


def test_a_wrong_link_back_is_an_error(core, shop):
    first, second = shop.pools.references.puddles
    link = second.next_link - shop.image.word_size
    set_link(core, shop, link, first.at + 8, "p")
    assert only_finding(core).damage_at == link


def test_a_spare_bit_that_is_marked_used_is_an_error(core, shop):
    word = shop.pools.unowned.puddles[0].bitmap + 4
    core.memory.set(word, 32, core.memory.u32(word) & ~1)
    assert "slot 63 is past the last one" in only_finding(core).message


def test_a_ring_of_threads_that_ends_early_is_an_error(core, shop):
    put(core, shop, shop.thread, "J9VMThread", linkNext=0)
    assert only_finding(core).damage_at == shop.image.field(shop.thread, "J9VMThread", "linkNext")
