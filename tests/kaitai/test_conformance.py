"""Every case of the Kaitai Struct test suite, through formatkit's own tree."""

import pytest

import formatkit
from formatkit.engine.user_spec import UserSpec
from formatkit.kaitai import adapter, deferred, stream
from formatkit.kaitai.building import build_all
from tests.support.kaitai_cases import faults, read_case


class AddKey(formatkit.SpecProcess):
    name = "my_custom_fx"

    def decode(self, data, key, adds, unused):
        return bytes((byte + (key if adds else -key)) % 256 for byte in data)


class Underline(formatkit.SpecProcess):
    def __init__(self, name):
        self.name = name

    def decode(self, data, *unused):
        return b"_" + data + b"_"


class SuiteProcesses:
    """The suite leaves each language to write these by hand."""

    @formatkit.hookimpl
    def register_providers(self, register):
        for process in (AddKey(), Underline("custom_fx_no_args"), Underline("nested.deeply.custom_fx")):
            register(process)


# The case imports_abs takes this type from the format gallery, which is no part of the suite.
LEB128 = """
meta: {id: vlq_base128_le}
seq:
  - {id: septets, type: u1, repeat: until, repeat-until: _ < 0x80}
instances:
  value: {value: "(septets[0] & 0x7f) | (septets.size > 1 ? (septets[1] & 0x7f) << 7 : 0)"}
"""


def test_every_case_gives_its_values_or_its_error(test_data, tmp_path):
    suite = test_data / "kaitai-tests"
    (tmp_path / "common").mkdir()
    (tmp_path / "common" / "vlq_base128_le.ksy").write_text(LEB128)
    cases = [read_case(path) for path in sorted(suite.glob("cases/*.kst"))]
    import_dirs = [suite / "formats" / "ks_path", tmp_path]
    parsers = build_all([(suite / "formats" / f"{case['id']}.ksy", import_dirs) for case in cases])
    registry = formatkit.Registry({"suite": SuiteProcesses()})

    def failures():
        for case, built in zip(cases, parsers, strict=True):
            assert not isinstance(built, Exception), built
            spec = UserSpec(built.code, built.files)
            yield from ((case["id"], fault) for fault in faults(case, spec, suite / "src" / case["data"], registry))

    assert list(failures()) == []
    assert len(cases) == 320  # The figure in docs/specs.md.

    # The suite's arrays are short, so here all but their first element are put off.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adapter, "EAGER_FIELDS", 0)
        patch.setattr(deferred, "EAGER_FIELDS_OF_ELEMENT", 0)
        patch.setattr(stream, "HEAD", 1)
        assert list(failures()) == []
