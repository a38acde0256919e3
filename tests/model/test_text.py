import pytest

from formatkit import Option, UsageError, byte_count, parse_address, printable
from formatkit.model.option import resolve_options


@pytest.mark.parametrize(
    ("text", "address"),
    [("0", 0), ("4096", 4096), (" 0X00007F00 ", 0x7F00), ("0x7f00 + 16 - 0x8", 0x7F08), ("0xffff_0000", 0xFFFF0000)],
)
def test_addresses_as_people_type_them(text, address):
    assert parse_address(text) == address


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7f00", "write 0x7f00"),
        ("00001000", "decimal or hex"),
        ("-1", "outside"),
        (hex(2**64), "outside"),
        ("", "not a"),
    ],
)
def test_doubtful_address_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        parse_address(text)


def test_printable_escapes_all_that_a_terminal_acts_on():
    assert printable("é\x1b[2J\x9b\u202e\ud800\n") == "é\\x1b[2J\\x9b\\u202e\\ud800\\n"


def test_byte_count():
    assert [byte_count(size) for size in (0, 1, 1023, 3 << 19)] == ["0 bytes", "1 byte", "1,023 bytes", "1.5 MiB"]


OPTIONS = (
    Option("arch", choices=("s390x",), required=True),
    Option("jdk", "integer", default=17),
    Option("on", "boolean"),
)


def test_options_are_converted_and_defaulted():
    assert resolve_options("f", OPTIONS, {"arch": "S390X", "on": "no"}) == {"arch": "s390x", "jdk": 17, "on": False}


@pytest.mark.parametrize(
    ("given", "message"),
    [({}, "f needs -o arch"), ({"arch": "vax"}, "not one of s390x"), ({"ach": 1}, "its options are arch, jdk, on")],
)
def test_wrong_option_says_what_is_right(given, message):
    with pytest.raises(UsageError, match=message):
        resolve_options("f", OPTIONS, given)
