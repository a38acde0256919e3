"""A faulty spec gets file, line and cause; and no text of a spec runs as code."""

import pytest

from formatkit import UsageError
from formatkit.kaitai.document import read_document
from tests.support.kaitai_specs import build_specs, parser_of

BREAKOUT = "'\"\"\"; raise SystemExit; \"\"\" \\n '''''' \\'"
LAUGHS = "".join(f"-a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))
FAULTY = {
    "unknown_type": ("seq:\n  - id: a\n    type: nope\n", "unknown_type.ksy:4: unable to find type 'nope'"),
    "bad_expression": ("seq:\n  - id: a\n    size: 1 +\n", "bad_expression.ksy:4: parsing expression '1 +' failed"),
    "misspelt": ("seq:\n  - id: a\n    sise: 1\n", "misspelt.ksy:4: a field has no key sise; did you mean size?"),
    "twice": ("seq:\n  - id: a\n    size: 1\n    size: 2\n", "twice.ksy:5: the key size is given twice"),
    "tabs": ("seq:\n\t- id: a\n", "tabs.ksy:3: not valid YAML"),
    "pasted": ("seq:\n  - id:\xa0a\n    size: 1\n", "line 3 has a no-break space"),
    "coloured": ("doc: a\n\x1b[0m", "coloured.ksy:3: YAML does not allow the character U+001B"),
    "nameless": ("meta: {endian: be}\n", "nameless.ksy:1: a spec needs a name"),
    "not_a_list": ("seq: 3\n", "not_a_list.ksy:2: expected array, found 3"),
    "circular": ("instances:\n  a: {value: a}\n", "circular.ksy:3: the type of a can't be worked out"),
    "lost": ("meta:\n  id: lost\n  imports:\n    - gone\n", "lost.ksy:4: the import gone.ksy is not in"),
    "importer": ("meta: {id: importer, imports: [unknown_type]}\n", "unknown_type.ksy:4: unable to find type"),
    "opaque": (
        "meta: {id: opaque, ks-opaque-types: true}\nseq: [{id: a, type: os}]\n",
        "opaque.ksy:1: the opaque type os",
    ),
    "bad_bits": ("instances:\n  a:\n    value: 1\n    -bits: {of: b, mask: 1}\n", "bad_bits.ksy:5: -bits is of b"),
    "selfish": ("params:\n  - {id: self, type: u1}\n", "selfish.ksy:3: in a Python parser no parameter can be"),
    "endless": ("-a: &a [*a]\n", "endless.ksy:2: with its aliases expanded"),
    "laughs": (f"-a0: &a0 [x]\n{LAUGHS}", "with its aliases expanded"),
}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    return build_specs(tmp_path_factory.mktemp("specs"), {name: text for name, (text, _) in FAULTY.items()})


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_placed(errors, name):
    assert isinstance(errors[name], UsageError)
    assert FAULTY[name][1] in str(errors[name])


def test_prose_stays_text_and_numbers_stay_exact(tmp_path):
    spec = f"""
meta: {{id: prose, endian: be, ks-version: 0.10, title: {BREAKOUT}}}
doc: {BREAKOUT}
doc-ref: {BREAKOUT}
seq:
  - {{id: doc, type: u8, valid: 0x7fffffffffffff01, doc: {BREAKOUT}}}
  - &flag {{id: on, type: u1, enum: e}}
  - {{<<: *flag, id: no}}
  - {{id: rest, size-eos: yes}}
instances:
  half: {{value: 1.0 / 2}}
  whole: {{value: 1.0}}
enums: {{e: {{1: {{id: yes, doc: {BREAKOUT}}}, 2: off}}}}
"""
    root = parser_of(tmp_path, {"prose": spec})("prose", "7fffffffffffff01 01 02 03")
    assert root.all_findings() == []
    assert root.values() == {
        "doc": 0x7FFFFFFFFFFFFF01,
        "on": "yes",
        "no": "off",
        "rest": b"\3",
        "half": 0.5,
        "whole": 1,
    }
    assert isinstance(root.whole.value, float)
    assert "raise SystemExit" in root["doc"].doc


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_as_windows_saves_it(tmp_path, encoding):
    (path := tmp_path / "a.ksy").write_bytes("meta:\r\n  id: a\r\ndoc: é\r\n".encode(encoding))
    assert read_document(path).data == {"meta": {"id": "a"}, "doc": "é"}


def test_a_spec_that_is_not_utf8_is_refused(tmp_path):
    (path := tmp_path / "a.ksy").write_bytes("meta: {id: a}\ndoc: été\n".encode("cp1252"))
    with pytest.raises(UsageError, match="save it as UTF-8"):
        read_document(path)


def test_a_name_that_python_enums_reserve(tmp_path):
    spec = "seq: [{id: mro, type: u1, enum: e}]\ninstances: {same: {value: 'mro == e::mro'}}\nenums: {e: {1: mro}}\n"
    assert parser_of(tmp_path, {"order": spec})("order", "01").values() == {"mro": "mro", "same": True}
