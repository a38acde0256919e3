"""What a finding holds, and what `decode` shows. The verdicts are held against a JVM elsewhere."""

import pytest

import formatkit
from formatkit.testing import exercise, run, spoil_at_random
from tests.support.assembler import OBJECT, Class, u2
from tests.support.classes import FRAMES
from tests.support.javap import jdk_home

STRING, INTEGER, THROWABLE = "java/lang/String", "java/lang/Integer", "java/lang/Throwable"
BRANCH = "aload_0, goto 4, return"


@pytest.fixture
def opened(registry):
    return lambda subject, **keywords: formatkit.open(bytes(subject), jdk=jdk_home(), registry=registry, **keywords)


def damaged_bytes(subject, finding):
    return bytes(subject)[finding.damage_at : finding.damage_at + finding.damage_size]


def test_a_finding_has_both_frames_and_the_bytes_of_the_slot(tmp_path):
    subject = Class().method(f"run(L{STRING};)V", BRANCH, {4: (STRING, INTEGER)})
    (path := tmp_path / "Subject.class").write_bytes(bytes(subject))
    result = run("check", path, "--json", "--jdk", jdk_home())
    (row,), (frame,) = result.rows, run("list", path, "stackmap", "--json").rows
    assert (result.status, row["severity"], row["format"], row["at"]) == (1, "error", "stackmap", frame["at"])
    assert (row["class"], row["method"], row["signature"]) == ("p/Subject", "run", f"(L{STRING};)V")
    assert (row["pc"], row["instruction"], row["slot"]) == (1, "goto 4", "stack[0]")
    assert row["reason"] == "Inconsistent stackmap frames at branch target 4"
    assert row["found"] == f"locals [class:{STRING}] stack [class:{STRING}]"
    assert row["expected"] == f"locals [class:{STRING}] stack [class:{INTEGER}], declared for pc 4"
    slot = b"\7" + u2(subject.of_class(INTEGER))
    assert (int(row["damage_at"], 16), row["damage_size"]) == (bytes(subject).rindex(slot), 3)
    assert "1: goto 4 ◀" in run("decode", path, "classfile", "--at", row["instruction_at"]).out


def test_a_slot_may_lie_in_an_earlier_frame(opened):
    append_float, same = b"\xfc" + u2(2) + b"\2", b"\1"
    subject = Class().method("run()V", "fconst_0, fstore_0, iconst_0, istore_0, return", u2(2) + append_float + same)
    (finding,) = opened(subject).check()
    table = bytes(subject).index(append_float + same)
    assert (finding.at, finding.damage_at, finding.damage_size) == (table + 4, table + 3, 1)
    assert "locals[0] is int, but the frame declares float, which it keeps from the frame at pc 2" in finding.message


def test_a_slot_from_the_descriptor_has_no_bytes_so_its_frame_is_shown(opened):
    subject = Class().method("run(F)V", "iconst_0, istore_0, return", u2(1) + b"\2")
    (finding,) = opened(subject).check()
    assert (finding.damage_at, "from the method's descriptor" in finding.message) == (finding.at, True)


def test_a_frame_that_says_too_little_is_blamed_where_its_value_is_used(opened):
    code = f"nop, aload_0, astore_1, aload_1, invokevirtual method {STRING} length ()I, return"
    subject = Class().method(f"run(L{STRING};)V", code, {1: (OBJECT, "")})
    (finding,) = opened(subject).check()
    assert (finding.facts["reason"], finding.facts["pc"]) == ("Bad type on operand stack", 4)
    assert damaged_bytes(subject, finding) == b"\7" + u2(subject.of_class(OBJECT))


def test_an_offset_inside_an_instruction_names_that(opened):
    subject = Class().method("run()V", "goto 3, return", {2: ("", "")})
    (finding,) = opened(subject).check()
    assert "bad offset; at pc 0: goto 3; the frame's pc 2 is inside the goto at pc 0" in finding.message
    assert damaged_bytes(subject, finding) == u2(2)


def test_every_method_has_its_first_fault(opened):
    subject = Class().method("one()V", "goto 3, pop, return").method("sound()V", "return").method("two()V", "pop")
    findings = opened(subject).check()
    assert [(finding.facts["method"], finding.facts["reason"]) for finding in findings] == [
        ("one", "Expecting a stackmap frame at branch target 3"),
        ("two", "Operand stack underflow"),
    ]
    assert [damaged_bytes(subject, finding) for finding in findings] == [b"\xa7\0\3", b"\x57"]


def test_a_version_that_is_not_yet_known_may_have_other_rules(opened):
    assert {finding.severity for finding in opened(Class(version=99).method("run()V", "pop")).check()} == {"warning"}


def test_the_accessors_that_reflection_generates_are_exempt(opened):
    assert opened(Class(superclass="jdk/internal/reflect/MethodAccessorImpl").method("run()V", "pop")).check() == []


def frames_shown(tree, method):
    instructions = tree[f"methods[{method}].attributes[0].info.instructions"]
    return [
        (each.text, *(each.get(part) and each[part].value for part in ("locals", "stack"))) for each in instructions
    ]


def test_decode_shows_the_frame_before_each_instruction(opened):
    # The instructions are javap's, and the frames follow from JVMS 4.10.1.9.
    made = "uninitialized:0, uninitialized:0"
    assert frames_shown(opened(FRAMES).decode(), 1) == [
        ("0: new #11 // Frames", "[int]", "[]"),
        ("3: dup", "[int]", "[uninitialized:0]"),
        ("4: iload_0", "[int]", f"[{made}]"),
        ("5: ifne 12", "[int]", f"[{made}, int]"),
        ("8: iconst_1", "[int]", f"[{made}]"),
        ("9: goto 13", "[int]", f"[{made}, int]"),
        ("12: iconst_0", "[int]", f"[{made}]"),
        ("13: invokespecial #13 // Frames.<init>:(Z)V", "[int]", f"[{made}, int]"),
        ("16: areturn", "[int]", "[class:Frames]"),
    ]


def test_after_a_fault_the_frames_go_on_at_the_next_that_is_declared(opened):
    tree = opened(Class().method("run(J)V", "pop, nop, return", {2: ("long", "")})).decode()
    assert [locals for _, locals, _ in frames_shown(tree, 0)] == ["[long, long_2nd]", None, "[long, long_2nd]"]
    assert [finding.path for finding in tree.all_findings()] == ["methods[0].attributes[0].info.instructions[0]"]


def test_an_old_class_has_instructions_and_no_frames(opened):
    assert frames_shown(opened(Class(version=49).method("run()V", "return")).decode(), 0) == [("0: return", None, None)]


def test_damage_to_the_methods_is_never_a_crash(opened):
    input = opened(FRAMES)
    methods = input.decode().methods
    noticed = 0
    for _ in spoil_at_random(input, [range(methods.at, methods.at + methods.size)], 30):
        noticed += bool(exercise(input, "stackmap") + exercise(input, "classfile"))
    assert noticed > 20


MOST = 65_535
ALL_INTS = b"\xff" + u2(1, MOST) + b"\1" * MOST + u2(0)


def huge(code, table, handlers=()):
    subject = Class().method("huge()V", b"\xb1" + code, table, handlers, stack=MOST, locals=MOST)
    return subject.method("small()V", "pop")


@pytest.mark.parametrize(
    ("subject", "gets_verdict"),
    [
        (lambda: huge(bytes(20_000) + b"\xb1", u2(20_001) + ALL_INTS + bytes(20_000)), True),
        (lambda: huge(bytes(20_000) + b"\xb1", u2(20_001) + ALL_INTS + b"\xfa\0\0\xfc\0\0\0" * 10_000), False),
        (lambda: huge(b"\x0b\x43" * 20_000 + b"\xb1", u2(1) + ALL_INTS), False),
        (lambda: huge(b"\3" * 60_000 + b"\xb1", {1: ("", "")}), False),
        (
            lambda: huge(
                b"\x0b\x43" * 10_000 + b"\xb1\xbf",
                {1: ("", ""), 20_002: ("", THROWABLE)},
                [(start, 20_001, 20_002, None) for start in range(1, 20_000)],
            ),
            False,
        ),
    ],
    ids=["same frames", "chop and append", "stores", "deep stack", "handlers"],
)
def test_a_huge_method_ends_at_the_limit_and_spares_the_others(opened, subject, gets_verdict):
    findings = opened(subject(), limits=formatkit.Limits(count=1_000_000)).check("stackmap")
    assert [finding.facts["method"] for finding in findings if finding.severity == "error"] == ["small"]
    warnings = [finding.message for finding in findings if finding.severity == "warning"]
    assert ["--max-count" in message for message in warnings] == ([] if gets_verdict else [True])
