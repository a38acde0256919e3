"""The helpers must fail when they should."""

import pytest

import formatkit
from formatkit import testing


class Word(formatkit.Format):
    name = "word"

    def decode(self, input, at, options):
        return formatkit.Node("word", input.memory.u16(0), at=0, size=2)


class Careless(formatkit.Format):
    name = "careless"

    def decode(self, input, at, options):
        return formatkit.Node("second", input.memory.read(0, input.memory.present(0))[1])


def test_cutting_gives_the_findings_at_each_length():
    found = testing.cut_at_every_byte(b"abc", Word())
    assert {length: len(findings) for length, findings in found.items()} == {0: 1, 1: 1, 2: 0}


def test_cutting_raises_what_a_format_lets_slip():
    with pytest.raises(formatkit.PluginError, match="IndexError"):
        testing.cut_at_every_byte(b"abc", Careless())


def test_spoiling_changes_the_range_and_restores_it(registry):
    data = bytes(range(1, 33))
    input = formatkit.open(data, registry=registry)
    seen = [(at, input.memory.read(0, 32)) for at in testing.spoil_at_random(input, [range(8, 16)], 20)]
    assert all(8 <= at < 16 and spoilt[:at] == data[:at] and spoilt != data for at, spoilt in seen)
    assert (len(seen), input.memory.read(0, 32)) == (20, data)


@pytest.mark.parametrize(("endian", "word_size", "arch"), [("big", 8, "s390x"), ("little", 4, "x86")])
def test_an_image_reads_back_from_its_core(tmp_path, registry, endian, word_size, arch):
    image = testing.Image(endian, word_size)
    text = image.add_string("hello")
    pointer = image.add(image.pack("P", text))
    with formatkit.open(image.save_core(tmp_path / "core", arch), registry=registry) as core:
        assert core.memory.c_string(core.memory.word(pointer)) == b"hello"
    with pytest.raises(IndexError):
        image.store(image.end - 1, "H", 0)


def test_a_transcript_fails_until_it_is_updated(tmp_path, monkeypatch):
    monkeypatch.delenv("FORMATKIT_UPDATE_TRANSCRIPTS", raising=False)
    (path := tmp_path / "a.transcript").write_text("# A comment.\n$ formatkit --version\nformatkit 0\n")
    with pytest.raises(AssertionError, match=r"-formatkit 0\n\+formatkit "):
        testing.check_transcript(path)
    with monkeypatch.context() as updating:
        updating.setenv("FORMATKIT_UPDATE_TRANSCRIPTS", "1")
        testing.check_transcript(path)
    assert path.read_text() == f"# A comment.\n$ formatkit --version\nformatkit {formatkit.__version__}\n"
    testing.check_transcript(path)


def test_a_transcript_with_no_command_fails(tmp_path):
    (path := tmp_path / "a.transcript").write_text("formatkit --version\n")
    with pytest.raises(AssertionError, match="has no line that starts with"):
        testing.check_transcript(path)
