import pytest

from formatkit import Memory
from formatkit.jvm.j9.blob import make_field

SIZES = {"J9Class": 368, "J9UTF8": 2, "MM_Heap": 96, "Small": 1}


@pytest.mark.parametrize(
    ("name", "type_name", "expected"),
    [
        ("x", "volatile UDATA", (4, "unsigned", None)),
        ("x", "const I16", (2, "signed", None)),
        ("x", "U_64", (8, "unsigned", None)),
        ("x", "bool", (1, "unsigned", None)),
        ("x", "enum Small", (1, "signed", None)),
        ("x", "const struct J9Class*", (4, "pointer", "J9Class")),
        ("x", "class MM_Heap*", (4, "pointer", "MM_Heap")),
        ("x", "struct J9Class**", (4, "pointer", None)),
        ("heapBase", "U8*", (4, "pointer", None)),
        ("tableName", "const U8*", (4, "string", None)),
        ("x", "J9SRP(struct J9UTF8)", (4, "relative", "J9UTF8")),
        ("x", "J9WSRP", (4, "relative", None)),
        ("x", "struct J9Class", (368, "embedded", "J9Class")),
        ("x", "U8[]", (24, "opaque", None)),
        ("x", "U32:1", (24, "opaque", None)),
    ],
)
def test_type_names(name, type_name, expected):
    field = make_field(name, type_name, 0, 24, Memory(word_size=4), SIZES.get)
    assert (field.size, field.kind, field.target) == expected
