"""Methods as trees, rows and places, against javap and what the VMs said of themselves."""

import re

import pytest

import formatkit
from formatkit import Link
from formatkit.jvm import hotspot
from formatkit.testing import spoil_at_random
from tests.support import javap_code
from tests.support.specimens import HOTSPOT

FORMAT = "hotspot.method"


def methods_of(input, name):
    rows = input.list(FORMAT).where(f"class={name}")
    return {(row["method"], row["signature"]): row for row in rows}


def row_of(input, method):
    (row,) = input.list(FORMAT).where("class=Shapes", f"method={method}")
    return row


def texts(tree):
    return [" ".join(node.text.split()) for node in tree.get("code") or ()]


def first(tree, name):
    return next(node for node in tree["code"] if node.text.split()[1] == name)


@pytest.fixture
def input(shapes):
    yield shapes.input
    shapes.input.memory.revert()


@pytest.mark.parametrize("name", ["Shapes", "Shapes$Box", "Shapes$2", "Shapes$Unlinked", "java/lang/Object"])
def test_instructions_are_worded_as_by_javap(shapes, input, name):
    expected = javap_code.members(*javap_code.javap("-c", "-s", "-l", "-cp", shapes.classes, name))
    rows = methods_of(input, name)
    assert rows.keys() == {key for key in expected if key[1].startswith("(")}
    for key, row in rows.items():
        tree, lines = input.decode(FORMAT, row["at"]), expected[key]
        code = list(tree.get("code") or ())
        assert (texts(tree), tree.all_findings()) == (javap_code.instructions(lines), [])
        assert sum(node.size for node in code) == row["code_size"]
        starts = javap_code.line_starts(lines)
        assert [node["line"].value for node in code] == [
            starts[max(start for start in starts if start <= node["bci"].value)] for node in code
        ]
        cases = [(case.text.removeprefix("case "), case.value) for node in code for case in node.get("cases") or ()]
        assert sorted(cases) == sorted(javap_code.cases(lines))


def test_the_vms_own_opcodes_are_named(input):
    trees = [input.decode(FORMAT, row["at"]) for row in methods_of(input, "Shapes").values()]
    stored = {(node["opcode"].text, node.text.split()[1]) for tree in trees for node in tree["code"]}
    typed = {(f"fast_{type}putfield", "putfield") for type in "abzcdfils"}
    others = {"fast_aldc": "ldc", "fast_linearswitch": "lookupswitch", "fast_binaryswitch": "lookupswitch"}
    assert stored >= typed | others.items() | {("invokehandle", "invokevirtual"), ("fast_dgetfield", "getfield")}


def test_any_address_in_the_code_leads_to_its_instruction(input):
    row = row_of(input, "sum")
    call = first(input.decode(FORMAT, row["at"]), "invokeinterface")
    for address in (call.at, call.at + 2):
        tree = input.decode(FORMAT, address)
        assert (tree.at, tree.focus) == (row["at"], f"code{call.name}")
    _, const, instruction, field = input.whatis(call.at + 1)
    assert const.text == "ConstMethod of Shapes.sum(Ljava/util/List;)I"
    assert re.fullmatch(
        r"bci 3: invokeinterface #\d+, 1 // InterfaceMethod java/util/List.iterator:.*", instruction.text
    )
    assert (instruction.at, instruction.size, field.size) == (row["code"] + 3, 5, 2)


def test_branches_and_handlers_are_links(input):
    tree = input.decode(FORMAT, row_of(input, "sum")["at"])
    branch, handler = first(tree, "goto"), tree["exception_table[0]"]
    for link, bci in ((branch.link, branch["target"].value), (handler.link, handler["handler_pc"].value)):
        target = input.follow(link)
        assert target[target.focus].text.startswith(f"{bci}: ")
    assert handler["catch_type_index"].text == "java/lang/ArithmeticException"
    assert "0: shapes Ljava/util/List;" in [variable.text for variable in tree["local_variables"]]
    assert input.decode("hotspot.profile", tree["header._method_data"].value)["header._method"].link == Link(
        tree.at, FORMAT
    )


def test_a_breakpoint_shows_the_instruction_under_it(input):
    vm, row = hotspot.require(input), row_of(input, "fields")
    tree = input.decode(FORMAT, row["at"])
    before, store, const = texts(tree), first(tree, "putfield"), vm.object("Method", row["at"])._constMethod
    fields = {"_orig_bytecode": store["opcode"].value, "_bci": store["bci"].value}
    fields |= {name: const[name].value() for name in ("_name_index", "_signature_index")}
    # The code of another method serves as room for the BreakpointInfo.
    record, head = row_of(input, "constants")["code"], vm.object("InstanceKlass", row["holder"])._breakpoints.address
    input.memory.write(store.at, b"\xca")
    (finding,) = input.decode(FORMAT, row["at"]).all_findings()
    assert "there is a breakpoint at bci 2, of which its class has no record" in finding.message
    for name, value in (fields | {"_next": 0}).items():
        field = vm.layouts.field("BreakpointInfo", name)
        input.memory.write(record + field.offset, value.to_bytes(field.size, input.memory.endian))
    input.memory.write(head, record.to_bytes(input.memory.word_size, input.memory.endian))
    tree = input.decode(FORMAT, row["at"])
    assert (texts(tree), first(tree, "putfield")["opcode"].text) == (before, "breakpoint")


def test_a_wrong_cache_index_spoils_one_instruction(input):
    row = row_of(input, "fields")
    sound = input.decode(FORMAT, row["at"])
    store, before = first(sound, "putfield"), texts(sound)
    input.memory.write(store.at + 1, b"\xff\xff")
    tree = input.decode(FORMAT, row["at"])
    (finding,) = tree.all_findings()
    assert re.match(r"the putfield at bci 2: it names \w+ entry 65,535, and there are only", finding.message)
    assert (finding.damage_at, finding.path) == (store.at, "code[2]")
    assert texts(tree) == [*before[:2], "2: putfield", *before[3:]]
    (checked,) = input.check(FORMAT)
    assert (checked.at, checked.damage_at) == (row["at"], store.at)


def test_a_wrong_opcode_ends_the_code(input):
    row = row_of(input, "fields")
    input.memory.write(row["code"] + 2, b"\xfe")
    tree = input.decode(FORMAT, row["code"] + 9)
    assert (texts(tree), tree.focus) == (["0: aload_0", "1: iconst_1"], "code")
    assert [finding.message for finding in tree.all_findings()] == [
        "the opcode at bci 2 is 254, which no instruction has"
    ]
    assert "bci 9" in [place.text for place in input.whatis(row["code"] + 9)]


@pytest.mark.parametrize("path", ["header._method_data", "const_method._stackmap_data"])
def test_a_wild_pointer_beside_the_code_leaves_the_code(input, path):
    sound = input.decode(FORMAT, row_of(input, "sum")["at"])
    before, pointer = texts(sound), sound[path]
    input.memory.set(pointer.at, 8 * pointer.size, 0x1230)
    tree = input.decode(FORMAT, sound.at)
    assert (texts(tree), [finding.damage_at for finding in tree.all_findings()]) == (before, [pointer.at])


def test_random_damage_gives_findings(input):
    vm, row = hotspot.require(input), row_of(input, "sum")
    const = hotspot.read_const_method(vm, row["at"])
    pool = hotspot.ConstantPool(vm, const.pool)
    ranges = [range(const.address, const.end), range(pool.address, pool.slot(len(pool)))]
    ranges.append(range(row["holder"], row["holder"] + vm.layouts.struct("InstanceKlass").size))
    refused = 0
    for _ in spoil_at_random(input, ranges, times=15):
        input.decode(FORMAT, row["at"]).all_findings()
        refused += formatkit.jvm.or_none(hotspot.reconstitute, hotspot.require(input), row["holder"]) is None
    assert refused


def test_an_address_in_no_method_is_refused(input):
    with pytest.raises(formatkit.InputError, match="no method holds"):
        input.decode(FORMAT, row_of(input, "sum")["holder"])


def test_a_snapshot_says_that_it_has_no_bytecode(registry):
    with formatkit.open("sample:", registry=registry) as input:
        (row,) = input.list(FORMAT).where("class=Workload", "method=sparse")
        tree = input.decode(FORMAT, row["code"])
        assert (tree.text, row["code_size"], tree.all_findings()) == ("Workload.sparse(I)I", 48, [])
        assert "--include hotspot.method" in tree["code"].text
        with pytest.raises(formatkit.UnavailableError, match="the snapshot holds no bytecode"):
            input.check(FORMAT)


@pytest.fixture(scope="module")
def workload(test_data, tmp_path_factory):
    """What javap says of the specimens' program, compiled as they compiled it."""
    folder, source = tmp_path_factory.mktemp("workload"), test_data / "specimens" / "hotspot-maker" / "Workload.java"
    options = ["-encoding", "UTF-8", "-source", "8", "-target", "8", "-Xlint:-options", "-d", folder]
    javap_code.javac(*options, source)
    return javap_code.members(*javap_code.javap("-c", "-s", folder / "Workload.class"))


def without_numbering(instructions):
    """Each version of javac numbers the constants and the lambdas in its own way, and so needs ldc_w elsewhere."""
    unnumbered = (re.sub(r"^\d+: |#\d+|(?<=ldc)_w", "", text) for text in instructions)
    return [text.split()[0] if text.startswith(("if", "goto")) else text for text in unnumbered]


@pytest.mark.parametrize("name", HOTSPOT)
def test_every_jdks_rewriting_is_undone(specimen, registry, workload, name):
    found = specimen(name)
    frames = {row["method"]: row["frames"] for row in found.answers("stackmaps") if row["class"] == "Workload"}
    records = {row["method"]: row["records"] for row in found.answers("methoddata") if row["class"] == "Workload"}
    with formatkit.open(found.core, registry=registry) as input:
        rows = methods_of(input, "Workload")
        for key in [key for key in workload if key[1].startswith("(") and not key[0].startswith("lambda$")]:
            tree = input.decode(FORMAT, rows[key]["at"])
            assert without_numbering(texts(tree)) == without_numbering(javap_code.instructions(workload[key])), key
            code = list(tree.get("code") or ())
            with_frames = [node["bci"].value for node in code if node.get("stack_map_frame")]
            assert with_frames == [frame["pc"] for frame in frames.get(key[0], ())]
            profiled = [node["bci"].value for node in code if node.get("profile")]
            assert profiled == [bci for _, bci, _ in records.get(key[0], ())]
