"""Runs a case of the Kaitai Struct test suite against formatkit's tree."""

import math
import re
from dataclasses import dataclass

import formatkit
from formatkit.kaitai.document import _Reader

# What formatkit says for each error that the suite names.
_WORDS = {
    "EndOfStreamError": r"^needs .*, but .* ends at",
    "ConversionError": "is not a number",
    "UndecidedEndiannessError": "no case gives the byte order",
    "ValidationExprError": "^expected a value that meets",
    "ValidationGreaterThanError": "^expected at most",
    "ValidationLessThanError": "^expected at least",
    "ValidationNotAnyOfError": "^expected one of",
    "ValidationNotEqualError": r'^expected ["\d].*, found|^expected \w\w \w\w.*, found',
    "ValidationNotInEnumError": "^expected a value of its enum",
    "UnknownEncodingError": "unknown encoding",
}
# These cases name their error in a comment, as the suite's notation can't state it.
_ERRORS_IN_COMMENTS = {
    "debug_array_user_eof_exception": "EndOfStreamError",
    "str_encodings_escaping_enc": "UnknownEncodingError",
    "str_encodings_escaping_to_s": "UnknownEncodingError",
}
_CAST = re.compile(r"\.as<[^>]*>")


@dataclass(frozen=True)
class EnumName:
    name: str


def read_case(path):
    reader = _Reader(path)
    return reader.plain(reader.yaml.compose(path.read_bytes()), (), 1)


def faults(case, format, data, registry):
    """How the tree differs from what the case expects."""
    with formatkit.open(data, raw=True, registry=registry) as input:
        root = input.decode(format)
        yield from _stray_ranges(root, input.memory, "")
    findings = root.all_findings()
    if exception := case.get("exception") or _ERRORS_IN_COMMENTS.get(case["id"]):
        yield from _wrong_error(exception, findings)
    for check in case.get("asserts", ()):
        path = _CAST.sub("", check["actual"])
        if "exception" in check:
            yield from _wrong_error(check["exception"], [found for found in findings if found.path == path])
        elif not _equal(actual := _actual(root, path), expected := _expected(check["expected"])):
            yield f"{path} is {actual!r}, not {expected!r}"
    if not exception:
        foreseen = {check["actual"] for check in case.get("asserts", ()) if "exception" in check}
        yield from (f"unexpected {found}" for found in findings if found.path not in foreseen)


def _wrong_error(expected, findings):
    kind = (expected["type"] if isinstance(expected, dict) else expected).partition("<")[0]
    if not findings or not re.search(_WORDS[kind], findings[0].message):
        yield f"{kind} is expected, not {list(map(str, findings))}"
    elif isinstance(expected, dict) and findings[0].damage_size != int(expected["message"].split()[1]):
        yield f"{expected['message']}, but the finding is {findings[0]}"


def _stray_ranges(node, memory, path):
    memory = node.space or memory
    if node.at is not None and not 0 <= node.at <= node.at + node.size <= memory.present(0):
        yield f"{path} lies at {node.at}:{node.size}, outside {memory.name}"
    if node.mask is not None and len(node.mask) != node.size:
        yield f"{path} has a mask of another size"
    for child in node.children:
        yield from _stray_ranges(child, memory, formatkit.join_path(path, child.name))


def _actual(root, path):
    if node := root.get(path):
        return _value(node)
    parent, last = re.fullmatch(r"(.*?)\.?(_io\.size|\w+|\[\d+\])", path).groups()
    if not parent or not (whole := root.get(parent)):
        return None
    if last.startswith("["):
        return _value(whole)[int(last[1:-1])]
    methods = {"size": len, "length": len, "to_s": str, "_io.size": lambda _: whole.size}
    return methods[last](_value(whole)) if last in methods else None


def _value(node):
    if node.kind == "array":
        return [_value(child) for child in node.children]
    return EnumName(node.text) if node.kind == "enum" else node.value


def _expected(source):
    """The value of an expression of literals, which Python spells nearly as Kaitai does."""
    if not isinstance(source, str):
        return source
    if re.fullmatch(r"\w+(::\w+)+", source):
        return EnumName(source.rpartition("::")[2])
    return eval(f"({_CAST.sub('', source)})", {"__builtins__": {}, "true": True, "false": False, "null": None})


def _equal(actual, expected):
    if isinstance(expected, list):
        return isinstance(actual, list | bytes) and len(actual) == len(expected) and all(map(_equal, actual, expected))
    if isinstance(expected, float):
        return isinstance(actual, int | float) and math.isclose(actual, expected, rel_tol=1e-6)
    return actual == expected
