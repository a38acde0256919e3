"""The text encoding of the JVM."""


def decode_modified_utf8(data: bytes) -> str:
    """Text in which NUL is C0 80 and a character past U+FFFF is two surrogates (JVMS 4.4.7).

    Lone surrogates are legal and stay. Raises UnicodeDecodeError for bytes that are no such text.
    """
    halves = data.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def decode_name(data: bytes) -> str:
    """Modified UTF-8 for showing: damaged bytes come as escapes, and nothing is raised."""
    try:
        return data.decode() if data.isascii() else decode_modified_utf8(data)
    except UnicodeDecodeError:
        return data.decode(errors="backslashreplace")
