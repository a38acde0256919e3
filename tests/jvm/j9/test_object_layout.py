from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatkit.jvm.j9.object_layout import ClassSpec, FieldSpec, VmSettings, description_words, lay_out

COMPRESSED, FULL = VmSettings(4), VmSettings(8)
REFERENCE = "Ljava/lang/Object;"


def spec(name, *signatures, **facts):
    return ClassSpec(name, [FieldSpec(f"{name}{n}", signature) for n, signature in enumerate(signatures)], **facts)


def layout(vm, *specs):
    """The layout of the last of these classes, each of which extends the one before."""
    result = None
    for each in (ClassSpec("java/lang/Object"), *specs):
        result = lay_out(each, result, vm)
    return result


def offsets(result):
    return {field.name: field.offset for field in result.fields}


def test_doubles_come_first_then_references_then_singles_of_four_bytes():
    result = layout(FULL, spec("a", "Z", REFERENCE, "J", "B"))
    assert offsets(result) == {"lockword": 8, "a2": 16, "a1": 24, "a0": 32, "a3": 36}


@pytest.mark.parametrize(
    ("vm", "child", "filler"),
    [
        (COMPRESSED, spec("b", REFERENCE, "S"), "b1"),
        (COMPRESSED, spec("b", REFERENCE, has_finalizer=True), "b0"),
        (COMPRESSED, spec("b", "J", has_finalizer=True), "finalizeLink"),
        (FULL, spec("b", REFERENCE, "J"), None),
    ],
)
def test_which_field_takes_the_gap(vm, child, filler):
    gap = layout(vm, spec("a", "I")).backfill_offset
    result = layout(vm, spec("a", "I"), child)
    assert next((field.name for field in result.fields if field.offset == gap), None) == filler
    assert filler or result.backfill_offset == gap


def test_a_class_without_a_lockword_aligns_its_doubles():
    vm = replace(COMPRESSED, lockword_exceptions={"a": False})
    alone, with_int = layout(vm, spec("a", "J")), layout(vm, spec("a", "J", "I"))
    assert (offsets(alone), alone.backfill_offset, alone.lock_offset) == ({"a0": 8}, 4, -1)
    assert (offsets(with_int), with_int.size) == ({"a1": 4, "a0": 8}, 12)


@pytest.mark.parametrize(("vm", "offset", "size"), [(COMPRESSED, 72, 124), (FULL, 80, 120)])
def test_a_contended_class(vm, offset, size):
    result = layout(vm, spec("a", "J", is_contended=True))
    assert (offsets(result)["a0"], result.size) == (offset, size)
    assert layout(replace(vm, cache_line_size=0), spec("a", "J", is_contended=True)) == layout(vm, spec("a", "J"))


@pytest.mark.parametrize(
    ("lineage", "sources"),
    [
        ([spec("a")], ("inherited", "inherited", "none", "none")),
        ([spec("a", is_inner=True)], ("inherited", "inherited", "none", "inherited")),
        ([spec("a"), spec("b", is_inner=True)], ("inherited", "inherited", "none", "none")),
        ([spec("a", has_synchronized_method=True)], ("inherited",) * 4),
        ([spec("a"), spec("b", has_synchronized_method=True)], ("inherited", "inherited", "new", "new")),
        ([spec("java/lang/Class")], ("inherited",) * 4),
        ([spec("without", has_synchronized_method=True)], ("none", "inherited", "none", "none")),
        ([spec("without"), spec("b")], ("new", "inherited", "none", "none")),
        ([spec("with")], ("inherited",) * 4),
        ([spec("with"), spec("without")], ("inherited",) * 4),
        ([spec("without"), spec("with")], ("new", "inherited", "new", "new")),
        ([spec("with", is_value=True)], ("none",) * 4),
    ],
)
def test_the_lockword_in_each_mode(lineage, sources):
    exceptions = {"with": True, "without": False}
    results = [layout(VmSettings(4, mode, exceptions), *lineage) for mode in range(4)]
    assert tuple(result.lockword.source for result in results) == sources
    assert [result.lock_offset for result in results] == [offsets(result).get("lockword", -1) for result in results]


def test_leaves_and_self_references():
    result = layout(FULL, spec("a", "[I", "[[I", "La;", "[La;", "La;", "La;"), spec("b", "Lb;"))
    assert (result.leaves, result.self_referencing) == (0b10, (32, 48))
    assert layout(FULL, ClassSpec("java/lang/String", [FieldSpec("value", REFERENCE)])).leaves == 0b10


def test_a_null_restricted_field_that_is_not_flattened_is_one_reference_and_no_leaf():
    result = layout(FULL, ClassSpec("a", [FieldSpec("x", "[I", is_null_restricted=True)]))
    assert (result.references, result.leaves) == (0b10, 0)


@pytest.mark.parametrize(
    ("slots", "word_size", "words"), [(63, 8, 0b1011), (64, 8, [5]), (65, 8, [5, 0]), (31, 4, 0b1011), (32, 4, [5])]
)
def test_the_slot_count_chooses_between_tagged_and_indirect(slots, word_size, words):
    assert description_words(5, slots, word_size) == words


plain_fields = st.lists(st.sampled_from(["I", "Z", "J", REFERENCE, "[B"]), max_size=12)
# A list stands for a flattened value class, with its fields repeated so that it runs over word boundaries.
nested_fields = st.recursive(
    st.sampled_from(["I", "J", REFERENCE, "[B"]),
    lambda inner: st.builds(
        lambda fields, times: fields * times, st.lists(inner, min_size=1, max_size=3), st.integers(1, 12)
    ),
    max_leaves=4,
)


def with_flattened(vm, name, fields, **facts):
    """A class's spec, and a function that gives the offsets of all references in one of its layouts, field by field."""
    specs, nested = [], {}
    for number, field in enumerate(fields):
        if isinstance(field, str):
            specs.append(FieldSpec(f"f{number}", field))
            continue
        inner, references_of = with_flattened(vm, f"{name}.{number}", field, is_value=True)
        inner = layout(vm, inner)
        specs.append(FieldSpec(f"f{number}", "LValue;", is_null_restricted=True, flattened=inner))
        nested[f"f{number}"] = [offset - vm.reference_size for offset in references_of(inner)]

    def references_of_this(result):
        whole = {field.name: [0] for field in result.fields if field.signature[0] in "L["} | nested
        return [field.offset + inside for field in result.fields for inside in whole.get(field.name, ())]

    return ClassSpec(name, specs, **facts), references_of_this


@given(st.sampled_from([(4, 4), (4, 8), (8, 8)]), st.lists(nested_fields, max_size=5), st.booleans())
def test_flattened_bits_agree_with_a_bit_by_bit_model(sizes, fields, is_value):
    (reference_size, word_size), vm = sizes, VmSettings(sizes[0])
    outer, references_of = with_flattened(vm, "a", fields, is_value=is_value)
    result = layout(vm, outer)
    slots, width = result.size // reference_size, 8 * word_size
    model = [0] * (slots // width + 1)
    for offset in references_of(result):
        slot = offset // reference_size - 1
        model[slot // width] |= 1 << slot % width
    expected = model[0] << 1 | 1 if slots < width else model[: -(-slots // width)]
    assert description_words(result.references, slots, word_size) == expected
    leaves = [field.offset // reference_size - 1 for field in result.fields if field.signature == "[B"]
    assert result.leaves == sum(1 << slot for slot in leaves)
    assert_no_overlap(result, reference_size)


@given(
    st.sampled_from([4, 8]),
    st.integers(0, 3),
    st.lists(st.tuples(plain_fields, st.booleans(), st.booleans()), max_size=4),
)
def test_fields_are_aligned_and_waste_at_most_one_gap(reference_size, mode, lineage):
    specs = [
        spec(f"c{n}_", *fields, has_finalizer=finalizer, has_synchronized_method=synchronized)
        for n, (fields, finalizer, synchronized) in enumerate(lineage)
    ]
    result = layout(VmSettings(reference_size, mode), *specs)
    assert_no_overlap(result, reference_size)
    assert all(field.offset % field.size == 0 for field in result.fields)
    has_gap = result.backfill_offset != reference_size + result.size
    assert (result.size - sum(field.size for field in result.fields), (reference_size + result.size) % 8) == (
        4 * has_gap,
        0,
    )


def assert_no_overlap(result, header):
    edges = [header, *(edge for field in result.fields for edge in (field.offset, field.offset + field.size))]
    assert [*edges, header + result.size] == sorted([*edges, header + result.size])
