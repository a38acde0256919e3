import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit import InputError
from formatkit.testing import cut_at_every_byte, run
from tests.support.openj9_big import write_tagged_core
from tests.support.openj9_image import FREED, LIVE, J9Image
from tests.support.openj9_shop import only_finding, spoil

machines = st.tuples(st.sampled_from(["little", "big"]), st.sampled_from([4, 8]))


def rows(input, *conditions):
    return {row["at"]: row for row in input.list("j9.memtag").where(*conditions)}


def states(image):
    table = formatkit.open(image.memory()).list("j9.memtag")
    return [(row["at"], row["state"]) for row in table], table.findings


def test_blocks_are_listed_with_size_site_and_category(core, shop):
    found = rows(core, "category=Unsafe", "size<60")
    assert [(row["at"], row["data"], row["state"], row["size"], row["callsite"]) for row in found.values()][:4] == [
        (shop.blocks[0].at, shop.blocks[0].data, "live", 40, "cart.c:10"),
        (shop.blocks[1].at, shop.blocks[1].data, "live", 41, "cart.c:10"),
        (shop.blocks[3].at, shop.blocks[3].data, "live", 0, "cart.c:10"),
        (shop.freed.at, shop.freed.data, "freed", 16, "cart.c:10"),
    ]
    assert core.check() == []


def test_a_leak_is_the_first_group_and_the_first_difference(tmp_path):
    image = J9Image()
    image.block(5000, "steady.c:1")
    image.block(100, "leak.c:2")
    old = image.save_core(tmp_path / "old.core", "x86_64")
    for size in (3000, 4000):
        image.block(size, "leak.c:2")
    image.block(9000, "leak.c:2", eyecatchers=FREED)
    new = image.save_core(tmp_path / "new.core", "x86_64")
    grouping = "j9.memtag", "--where", "state=live", "--group-by", "callsite", "--json"
    assert run("list", new, *grouping).rows == [
        {"callsite": "leak.c:2", "count": 3, "total_size": 7100, "max_size": 4000},
        {"callsite": "steady.c:1", "count": 1, "total_size": 5000, "max_size": 5000},
    ]
    (growth,) = run("diff", old, new, *grouping).rows
    assert (growth["callsite"], growth["delta_count"], growth["delta_total_size"]) == ("leak.c:2", 2, 7000)


def test_any_spoilt_byte_of_a_tag_or_the_padding_is_the_one_finding(core, shop):
    block = shop.blocks[1]
    parts = {
        "header": range(block.at, block.data),
        "padding": range(block.data + block.size, block.footer),
        "footer": range(block.footer, block.end),
    }
    for part, addresses in parts.items():
        for address in addresses:
            right = core.memory.u8(address)
            spoil(core, address, 0x40)
            (finding,) = core.check(["j9.memtag"])
            assert (finding.severity, finding.at, finding.damage_at, finding.damage_size) == (
                "error",
                block.at,
                address,
                1,
            )
            assert (finding.expected, finding.found) == (f"{right:02x}", f"{right ^ 0x40:02x}")
            row = rows(core, "state=damaged")[block.at]
            assert (row["damage"], row["size"], row["callsite"]) == (part, 41, "cart.c:10")
            core.memory.revert()


def test_an_overrun_names_the_block_and_its_neighbours(core, shop):
    before, block, after = shop.blocks[:3]
    core.memory.write(block.data + block.size, b"AAA")
    message = only_finding(core).message
    assert (
        "padding of the block of 41 bytes from cart.c:10 (Unsafe) is overwritten, up to 3 bytes past its end" in message
    )
    assert f"before it, 0 bytes away, is {before.at:#x}, a block of 40 bytes" in message
    assert f"after it, 0 bytes away, is {after.at:#x}, a block of 1,003 bytes from invoice.c:77" in message


def test_an_overrun_that_wipes_out_the_next_header_shows_both_blocks(core, shop):
    culprit, victim = shop.blocks[1:3]
    core.memory.write(culprit.data, b"\x41" * (victim.data + 5 - culprit.data))
    found = rows(core, "state=damaged").values()
    assert [(row["at"], row["damage"], row["size"]) for row in found] == [
        (culprit.at, "footer", 41),
        (victim.at, "header", 1003),
    ]
    assert f"is {culprit.at:#x}, a damaged block" in core.check()[1].message
    tree = core.decode("j9.memtag", victim.at)
    assert (tree.footer.at, tree.data.size) == (victim.footer, 1003)
    assert [finding.path for finding in tree.all_findings()] == ["header.eye_catcher"]


def test_eyecatchers_and_copied_tags_are_noise():
    image = J9Image()
    block = image.block(24)
    image.add(image.pack("4I", *LIVE, *FREED) * 8)
    image.add(bytes(image.data[block.at - image.base : block.end - image.base]))
    assert states(image) == ([(block.at, "live")], [])


def test_reuse_is_no_damage():
    image = J9Image()
    new = image.block(400)
    inside = image.block(16, eyecatchers=FREED, at=new.data + 40)
    stale = image.block(16, at=new.data + 200)
    image.write(stale.at, bytes(32))
    without_footer, without_header = (image.block(16, eyecatchers=FREED) for _ in range(2))
    image.write(without_footer.footer, b"contents of another")
    image.write(without_header.at, bytes(16))
    assert states(image) == ([(new.at, "live"), (inside.at, "freed"), (without_footer.at, "freed")], [])
    tree = formatkit.open(image.memory()).decode("j9.memtag", without_footer.at)
    assert (tree.footer.at, tree.all_findings()) == (None, [])


def test_an_impossible_size_with_a_sound_sum_is_a_damaged_header():
    image = J9Image()
    block = image.block(8)
    image.tag(block.at, LIVE[0], (1 << 64) - 8, image.string("alloc.c:1"), image.category("VM"))
    (row,) = formatkit.open(image.memory()).list("j9.memtag")
    assert (row["damage"], row["size"]) == ("header", 8)


@given(
    machines,
    st.lists(st.tuples(st.integers(0, 70), st.booleans(), st.integers(0, 9)), min_size=1, max_size=6),
    st.data(),
)
def test_the_table_agrees_with_the_trees(registry, machine, plan, data):
    image = J9Image(*machine, base=0x7654_3000 if machine[1] == 4 else 0x7F12_7654_3000)
    blocks = []
    for size, freed, gap in plan:
        image.add(b"\x67" * gap, 1)
        blocks.append(image.block(size, f"site.c:{size}", eyecatchers=FREED if freed else LIVE))
    input = formatkit.open(image.memory(), registry=registry)
    spoilt = data.draw(st.sampled_from(blocks))
    spoil(input, data.draw(st.integers(spoilt.data, spoilt.end - 1)))
    table = input.list("j9.memtag")
    assert table["at"].tolist() == [block.at for block in blocks]
    for row in table:
        tree = input.decode("j9.memtag", row["at"])
        header = tree.header
        assert (header.alloc_size.value, header.call_site.text, header.category.text) == (
            row["size"],
            row["callsite"],
            "VM",
        )
        assert header.eye_catcher.text == ("freed_header" if row["state"] == "freed" else "live_header")
        assert bool(tree.all_findings()) == (row["state"] == "damaged")


@pytest.mark.parametrize("word_size", [4, 8])
def test_a_block_is_found_wherever_the_scan_cuts_it(word_size, monkeypatch):
    monkeypatch.setattr("formatkit.memory.scan._CHUNK_SIZE", 100)
    image = J9Image(word_size=word_size, base=0x10001)
    blocks = [image.block(size) for size in range(1, 200)]
    assert states(image) == ([(block.at, "live") for block in blocks], [])
    for block in blocks:
        image.write(block.footer - 1, b"\0")
    assert states(image)[0] == [(block.at, "damaged" if block.size % 8 else "live") for block in blocks]


def test_totals_over_many_blocks_in_noise(tmp_path):
    totals = write_tagged_core(tmp_path / "big.core", 20_000, 8 << 20, sites=7)
    table = formatkit.open(tmp_path / "big.core").list("j9.memtag").where("state=live").group_by("callsite")
    assert {row["callsite"]: (row["count"], row["total_size"], row["max_size"]) for row in table} == totals


def test_raw_bytes_need_their_true_base(tmp_path):
    image = J9Image("big", 4)
    block = image.block(5, site=0x4000)
    path = tmp_path / "block.bin"
    path.write_bytes(image.data[block.at - image.base :])
    machine = "--endian", "big", "--word-size", 4
    (row,) = run("list", path, "j9.memtag", "--base", block.at, *machine, "--json").rows
    assert (row["state"], row["size"], row["callsite"]) == ("live", 5, "0x4000")
    assert run("decode", path, "j9.memtag", "--base", block.at, *machine, "--values").document["padding"] == "dddddd"
    assert run("check", path, "--base", block.at, *machine).status == 0
    for verb, status in (("list", 2), ("decode", 1)):
        result = run(verb, path, "j9.memtag", *machine)
        assert (result.status, "true address" in result.err, "--base" in result.err) == (status, True, True)


def test_a_block_that_is_cut_off_is_a_warning():
    image = J9Image()
    first, second = image.block(8), image.block(8)
    memory = image.memory()
    memory.mark_unreadable(first.at, 8)
    memory.mark_unreadable(second.footer + 8, 8)
    table = formatkit.open(memory).list("j9.memtag")
    assert [(row["at"], row["state"]) for row in table] == [(second.at, "live")]
    assert [finding.severity for finding in table.findings] == ["warning"]
    assert "the same goes for 1 other" in table.findings[0].message


def test_a_tag_cut_anywhere_is_reported():
    image = J9Image(base=0)
    image.allocate(72)
    for at, eyecatcher in zip((0, 40), LIVE, strict=True):
        image.tag(at, eyecatcher, 8, 0, 0)
    assert states(image) == ([(0, "live")], [])
    assert all(cut_at_every_byte(bytes(image.data), "j9.memtag").values())


def test_the_pointer_that_a_program_holds_decodes_its_block(core, shop):
    block = shop.blocks[2]
    for address in (block.data, block.data + 500):
        assert core.decode("j9.memtag", address).at == block.at
    assert "no header tag" in core.decode("j9.memtag", shop.vm).all_findings()[0].message
    (place,) = (place for place in core.whatis(block.data + 16) if place.at == block.at)
    assert place.text == "live block of 1,003 bytes from invoice.c:77 (Unsafe), data+0x10"


def test_an_input_without_tags_is_refused():
    with pytest.raises(InputError, match="holds no OpenJ9 memory tags"):
        formatkit.open(b"nothing here").list("j9.memtag")


def test_an_overrun_that_wipes_out_whole_blocks_is_followed_to_its_end(core, shop, tmp_path):
    first, _, third, _ = shop.blocks
    reach = third.end - first.data - first.size
    core.memory.write(first.data + first.size, (b"SKU-4711;" * 200)[:reach])
    finding = only_finding(core)
    assert (
        f"at least {shop.image.tag_size} bytes past its end; the same bytes run on to {reach:,} bytes"
        in finding.message
    )
    core.snapshot(tmp_path / "snapshot")
    assert core.source.warnings == []
