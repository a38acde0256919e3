import sys
import threading
from contextlib import nullcontext

import pytest

from formatkit import AlignmentError, Backing, BadDataError, FaultError, Memory, Region, UsageError
from formatkit.memory.backing import BytesBacking, FileBacking


@pytest.fixture
def memory():
    return Memory.from_bytes(bytes(range(256)) * 32, 0x1000, "big")


class Changing(Backing):
    def __init__(self, size):
        self.data = bytearray(size)
        self.reads = []

    def read_into(self, offset, buffer):
        self.reads.append(offset)
        buffer[:] = self.data[offset : offset + len(buffer)]
        return len(buffer)


def test_integers_follow_the_byte_order_and_word_size():
    data = bytes.fromhex("fffffffe 05060708")
    big, little = Memory.from_bytes(data, 0, "big", 4), Memory.from_bytes(data, 0, "little", 8)
    assert (big.word(4), big.i32(0), big.u16(6)) == (0x05060708, -2, 0x0708)
    assert little.word(0) == 0x08070605FEFFFFFF
    assert big.array(0, 2, "word").tolist() == [0xFFFFFFFE, 0x05060708]


def test_pages_load_only_when_read_and_once():
    memory, backing = Memory(), Changing(1 << 20)
    memory.map_region(Region(0, 1 << 20, backing))
    assert backing.reads == []
    memory.u32(0x5008), memory.u32(0x5010)
    assert backing.reads == [0x5000]


def test_a_set_takes_negative_values_and_refuses_wide_ones(memory):
    assert memory.set(0x1000, 16, -2) == 0x0001
    assert memory.get(0x1000, 16) == 0xFFFE
    with pytest.raises(UsageError, match="does not fit"):
        memory.set(0x1000, 8, 256)


def test_compare_exchange_stores_only_on_a_match(memory):
    assert memory.compare_exchange(0x1000, 32, 7, 9) == 0x00010203
    assert memory.compare_exchange(0x1000, 32, 0x00010203, 9) == 0x00010203
    assert memory.u32(0x1000) == 9


@pytest.mark.parametrize("bits", [32, 64])
def test_compare_exchange_is_atomic_between_threads_and_across_pages(bits):
    memory, address = Memory(), 0x1FFE
    memory.map(0x1000, 0x2000)

    def count():
        for _ in range(500):
            while memory.compare_exchange(address, bits, seen := memory.get(address, bits), seen + 0x10001) != seen:
                pass

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        threads = [threading.Thread(target=count) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    finally:
        sys.setswitchinterval(interval)
    assert memory.get(address, bits) == 2000 * 0x10001


def test_a_read_across_pages_never_sees_half_a_write():
    memory, stop, seen = Memory(), threading.Event(), set()
    memory.map(0x1000, 0x2000)

    def flip():
        while not stop.is_set():
            memory.set(0x1FFC, 64, -1), memory.set(0x1FFC, 64, 0)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    (writer := threading.Thread(target=flip)).start()
    try:
        seen.update(memory.u64(0x1FFC) for _ in range(5000))
    finally:
        stop.set(), writer.join(), sys.setswitchinterval(interval)
    assert seen <= {0, (1 << 64) - 1}


def test_the_alignment_check_names_the_address(memory):
    memory.u32(0x1002)
    memory.check_alignment = True
    for access in (memory.u32, lambda at: memory.set(at, 64, 0), lambda at: memory.compare_exchange(at, 32, 0, 0)):
        with pytest.raises(AlignmentError, match="0x1002"):
            access(0x1002)
    assert memory.u16(0x1002) == 0x0203


def test_an_absurd_length_faults_without_allocating(memory):
    with pytest.raises(FaultError, match="0x3000"):
        memory.read(0x1000, 1 << 60)
    with pytest.raises(BadDataError, match="negative"):
        memory.read(0x1000, -1)


def test_gathering_outside_the_address_space_marks_the_item():
    values, ok = Memory.from_bytes(b"\7\7").gather([-1, 0, (1 << 64) - 1, 1 << 64], "u2")
    assert (values.tolist(), ok.tolist()) == ([0, 0x707, 0, 0], [False, True, False, False])


def test_writes_never_reach_the_file(tmp_path):
    (path := tmp_path / "input").write_bytes(b"abcd")
    memory = Memory()
    memory.map_region(Region(0, 4, FileBacking(path)))
    memory.write(1, b"XY")
    assert (memory.read(0, 4), memory.edits(), path.read_bytes()) == (b"aXYd", [(1, b"XY")], b"abcd")


def test_a_file_that_shrinks_gives_a_fault_and_no_zeros(tmp_path):
    (path := tmp_path / "input").write_bytes(b"x" * 100)
    memory = Memory()
    memory.map_region(Region(0, 100, FileBacking(path)))
    path.write_bytes(b"x" * 10)
    with pytest.raises(FaultError, match="0xa is missing"):
        memory.read(0, 20)


def test_a_scan_finds_what_straddles_the_holes_of_a_sparse_file(tmp_path):
    with open(path := tmp_path / "sparse", "wb") as file:
        for offset in (0x10000, 0x2FFFE, 0x40000000):
            file.seek(offset), file.write(b"\1\2")
        file.truncate(1 << 31)
    memory = Memory()
    memory.map_region(Region(0, 1 << 31, FileBacking(path)))
    assert list(memory.find(b"\0\0\1\2\0\0")) == [0xFFFE, 0x2FFFC, 0x3FFFFFFE]


def test_a_chunk_takes_in_holes_only_when_asked_and_a_search_never_matches_in_them():
    memory = Memory.from_bytes(b"ab", 0x10)
    memory.map_bytes(0x14, b"b\0")
    assert [chunk.data.tobytes() for chunk in memory.chunks()] == [b"ab", b"b\0"]
    assert [chunk.data.tobytes() for chunk in memory.chunks(across_holes=True)] == [b"ab\0\0b\0"]
    assert list(memory.find(b"b\0")) == [0x14]


def test_a_scan_passes_over_a_backing_that_is_not_searched():
    memory, data_file = Memory.from_bytes(b"needle"), BytesBacking(b"needle")
    data_file.searched = False
    memory.map_region(Region(6, 12, data_file))
    assert (list(memory.find(b"needle")), memory.read(6, 6)) == ([0], b"needle")


def test_a_watch_tells_thread_address_value_and_field(memory):
    memory.u16(0x1004)
    watch = memory.watch(0x1005)
    with memory.decoding("header"), memory.decoding(lambda: "length"):
        memory.u16(0x1004), memory.u16(0x1006), memory.peek(0x1004, 2)
    (writer := threading.Thread(target=memory.set, args=(0x1005, 8, 0xAA), name="writer")).start()
    writer.join()
    assert [str(hit) for hit in watch.hits] == [
        "[MainThread] load 0x1004:2 0x0405  header > length",
        "[writer] store 0x1005:1 0x05 → 0xaa",
    ]


def test_a_watch_may_be_set_before_its_page_exists_and_sees_bulk_reads():
    memory = Memory()
    watch = memory.watch(0x1008, 2)
    assert (memory.page_has_watches(0x1FFF), memory.page_has_watches(0x2000)) == (True, False)
    memory.map_bytes(0x1000, bytes(range(32)))
    memory.array(0x1000, 16, "u2"), memory.gather([0x1000, 0x1008], "u2"), list(memory.find(b"\x1f"))
    assert [(hit.address, hit.value) for hit in watch.hits] == [(0x1008, 0x0908)] * 3


def test_pages_are_traced_until_that_is_stopped():
    memory, events = Memory(), []
    stop = memory.trace_pages(events.append)
    memory.map(0x1000), memory.u8(0x1001), memory.unmap(0x1000)
    stop()
    memory.map(0x1000)
    assert events == [(kind, 0x1000, 0x1000) for kind in ("mapped", "loaded", "unmapped")]


def test_polling_reports_each_word_that_another_process_changed():
    memory, backing = Memory(), Changing(4096)
    memory.map_region(Region(0, 4096, backing))
    memory.watch(4, 100), memory.watch(200, 2)
    assert memory.poll() == []
    backing.data[5] = backing.data[90] = backing.data[201] = backing.data[300] = 1
    changes = [(change.address, change.size, change.old_value, change.value) for change in memory.poll()]
    assert changes == [(4, 4, 0, 0x100), (88, 8, 0, 0x10000), (200, 2, 0, 0x100)]
    assert memory.poll() == []


def test_recording_keeps_reads_and_what_a_failed_one_got_through_but_no_scans(memory):
    memory.u32(0x1000)
    with memory.recording() as ranges:
        memory.u32(0x1000), memory.gather([0x1100, 0x9000], "u2"), memory.peek(0x1200, 8), list(memory.find(b"\7"))
        assert memory.gather([0x1302], "u2", peek=True).values == [0x0203]
        with pytest.raises(FaultError):
            memory.u64(0x2FFE)
    assert ranges == [range(0x1000, 0x1004), range(0x1100, 0x1102), range(0x2FFE, 0x3000)]


@pytest.mark.parametrize(("words", "longs"), [(True, False), (False, True)])
def test_accesses_of_8_bytes_have_their_own_switch(memory, words, longs):
    memory.check_alignment, memory.check_long_alignment = words, longs
    for bits, is_checked in ((32, words), (64, longs)):
        for access in (memory.get, lambda at, bits: memory.set(at, bits, 0)):
            with pytest.raises(AlignmentError) if is_checked else nullcontext():
                access(0x1002, bits)


def test_a_range_that_was_unreadable_comes_back_with_its_edits():
    memory = Memory.from_bytes(b"abcdefgh", 0x1000)
    memory.write(0x1002, b"CD")
    memory.mark_unreadable(0x1001, 4)
    memory.mark_unreadable(0x1003, 16)
    assert (memory.peek(0x1000, 3).data, memory.fault(0x1010).reason) == (b"a\0\0", "missing")
    assert memory.peek_integer(0x1000, 3) == int.from_bytes(b"a\0\0", memory.endian)
    memory.mark_readable(0x1000, 3)
    assert (memory.read(0x1000, 3), memory.has(0x1003)) == (b"abC", False)
    memory.map_bytes(0x1007, b"!")
    memory.mark_readable(0x1000)
    assert (memory.read(0x1000, 8), memory.fault(0x1010).reason) == (b"abCDefg!", "unmapped")
