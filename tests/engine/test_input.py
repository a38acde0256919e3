import pytest

import formatkit
from formatkit import (
    AT,
    BadDataError,
    Cancelled,
    Column,
    Crash,
    Describer,
    Description,
    Finding,
    Format,
    InputError,
    Node,
    Place,
    PluginError,
    Registry,
    Table,
    UsageError,
    hookimpl,
)
from tests.support.classes import FRAMES
from tests.support.dumps import registry_with

BASE = 0x100


class Pairs(Format):
    """Records of two bytes, whose second must not be 0xff."""

    name = "pair"
    columns = (AT, Column("key", "integer"))

    def applies(self, input):
        return input.memory.has(BASE)

    def decode(self, input, at, options):
        def pair(index):
            start = BASE + 2 * index
            fields = [Node(name, input.memory.u8(start + n), at=start + n, size=1) for n, name in enumerate("kv")]
            return Node(f"[{index}]", at=start, size=2, children=fields)

        if at == BASE + 1:
            raise BadDataError("no pair starts here", at)
        input.memory.u8(at or BASE)
        return Node("pairs", kind="array", at=BASE, size=4, children=[pair(0), pair(1)])

    def list(self, input, options):
        input.progress("pairs", 0, 2)
        starts = (BASE, BASE + 2)
        findings = [Finding("error", "bad value", at) for at in starts if input.memory.u8(at + 1) == 0xFF]
        return Table.from_rows(self.columns, [{"at": at, "key": input.memory.u8(at)} for at in starts], findings)

    def whatis(self, input, address):
        if BASE <= address < BASE + 4:
            yield Place(self.name, address & ~1, 2, "a pair")
            yield Place(self.name, BASE, 4, "all pairs")


class Broken(Format):
    name = "broken"
    columns = (AT,)

    def applies(self, input):
        return True

    def list(self, input, options):
        return 1 / 0

    def whatis(self, input, address):
        raise KeyError("oops")


class Plugin(Describer):
    def __init__(self, format):
        self.format = format

    def describe(self, input):
        return Description("Toy", "1", Crash("SIGSEGV", BASE + 2))

    @hookimpl
    def register_formats(self, register):
        register(self.format)

    @hookimpl
    def register_providers(self, register):
        register(self)


def opened(*formats, **settings):
    registry = Registry({f"of-{format.name}": Plugin(format) for format in formats}, installed=False)
    return formatkit.open(b"\1\2\3\xff", base=BASE, registry=registry, **settings)


def test_decode_focuses_on_the_part_that_was_asked_for():
    assert opened(Pairs()).decode("pair", BASE + 2).focus == "[1]"


def test_decode_with_no_format_takes_what_is_at_the_address():
    assert opened(Pairs()).decode(at=BASE + 3).focus == "[1]"
    with pytest.raises(InputError, match="no format knows what is at 0x5"):
        opened(Pairs()).decode(at=5)


def test_bad_data_is_a_finding_and_an_absent_address_an_error():
    (finding,) = opened(Pairs()).decode("pair", BASE + 1).all_findings()
    assert (finding.severity, finding.message) == ("error", "no pair starts here")
    with pytest.raises(InputError, match="0x900 is not mapped"):
        opened(Pairs()).decode("pair", 0x900)


def test_overview_has_a_branch_for_each_format_and_links_to_its_rows():
    input = opened(Pairs())
    tree = input.decode()
    assert [row.text for row in tree.pair] == tree.values()["pair"] == ["key=1", "key=3"]
    assert input.follow(tree.pair[1].link).focus == "[1]"


def test_whatis_is_outermost_first_down_to_the_field():
    places = opened(Pairs()).whatis(BASE + 3)
    assert [place.text for place in places] == ["bytes+0x3", "all pairs", "a pair", "field [1].v = 255"]


def test_info_places_the_crash():
    info = opened(Pairs()).info()
    assert (info.vm, info.crash.where, info.formats) == ("Toy", "all pairs, a pair", ["pair"])


def test_check_follows_edits():
    input = opened(Pairs())
    assert input.check() == [Finding("error", "bad value", BASE + 2, format="pair")]
    input.memory.write(BASE + 3, b"\0")
    assert input.check() == []


def test_cached_work_is_done_again_only_after_a_change():
    input, calls = opened(Pairs()), []

    def first_byte(input):
        calls.append(1)
        return input.memory.u8(BASE)

    assert (input.cached(first_byte), input.cached(first_byte), len(calls)) == (1, 1, 1)
    input.memory.write(BASE, b"\7")
    assert input.cached(first_byte) == 7


def test_failing_plugin_is_named_and_the_rest_work():
    input = opened(Broken(), Pairs())
    with pytest.raises(PluginError, match="plugin of-broken failed in broken: ZeroDivisionError"):
        input.list("broken")
    assert [finding.format for finding in input.check()] == ["broken", "pair"]
    assert "a pair" in [place.text for place in input.whatis(BASE)]
    assert [problem.plugin for problem in input.problems] == ["of-broken"]
    assert len(input.decode().pair.children) == 2


def test_progress_can_cancel():
    def cancel(task, done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        opened(Pairs(), progress=cancel).check()


def test_unknown_format_gets_a_suggestion():
    with pytest.raises(UsageError, match="did you mean pair"):
        opened(Pairs()).list("pairs")


def test_a_check_that_gives_no_finding_is_blamed():
    class Careless(Pairs):
        def check(self, input):
            yield "bad"

    (finding,) = opened(Careless()).check()
    assert "plugin of-pair failed in pair: TypeError: it gave 'bad'" in finding.message


def test_a_lone_name_and_an_address_as_text_are_taken_as_they_are_meant(registry):
    input = formatkit.open(FRAMES, registry=registry)
    at = input.list("stackmap")[0]["at"]
    assert input.check("stackmap") == []
    assert input.whatis(hex(at)) == input.whatis(at)
    assert input.decode("stackmap", hex(at)).values() == input.decode("stackmap", at).values()
    assert len(input.listing("stackmap", where="method=loop", group_by="method").table()) == 1


def test_whatis_names_the_field_of_a_format_that_only_decodes():
    class Pair(Format):
        name = "pair"

        def probe(self, input):
            return True

        def decode(self, input, at, options):
            fields = [Node(name, input.memory.u8(at), at=at, size=1) for at, name in enumerate("xy")]
            return Node("pair", at=0, size=2, children=fields)

    assert formatkit.open(b"\1\2", registry=registry_with(Pair())).whatis(1)[-1].text == "field y = 2"
