"""Every case of the Kaitai Struct test suite, through formatkit's own tree."""

from formatkit.engine.user_spec import UserSpec
from formatkit.kaitai.building import build_all
from tests.support.kaitai_cases import faults, read_case

# Each names a `process` that the suite writes by hand in every language.
NEED_A_HAND_WRITTEN_CLASS = {
    "process_custom",
    "process_custom_no_args",
    "process_repeat_usertype_dynarg_custom",
    "process_term_struct",
}

# The case imports_abs takes this type from the format gallery, which is no part of the suite.
LEB128 = """
meta: {id: vlq_base128_le}
seq:
  - {id: septets, type: u1, repeat: until, repeat-until: _ < 0x80}
instances:
  value: {value: "(septets[0] & 0x7f) | (septets.size > 1 ? (septets[1] & 0x7f) << 7 : 0)"}
"""


def test_every_case_gives_its_values_or_its_error(test_data, registry, tmp_path):
    suite = test_data / "kaitai-tests"
    (tmp_path / "common").mkdir()
    (tmp_path / "common" / "vlq_base128_le.ksy").write_text(LEB128)
    cases = [read_case(path) for path in sorted(suite.glob("cases/*.kst"))]
    import_dirs = [suite / "formats" / "ks_path", tmp_path]
    parsers = build_all([(suite / "formats" / f"{case['id']}.ksy", import_dirs) for case in cases])

    failures = {}
    for case, built in zip(cases, parsers, strict=True):
        if isinstance(built, Exception):
            failures[case["id"]] = str(built)
        elif found := list(faults(case, UserSpec(built.code, built.files), suite / "src" / case["data"], registry)):
            failures[case["id"]] = found

    for name in NEED_A_HAND_WRITTEN_CLASS:
        assert "needs a hand-written class" in failures.pop(name)
    assert failures == {}
    assert len(cases) == 320  # The figure in docs/specs.md.
