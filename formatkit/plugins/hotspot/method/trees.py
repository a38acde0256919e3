"""One method as a tree: its headers, and each instruction with its line, its stack map frame and its profile."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from formatkit import BadDataError, Finding, InputError, LazyNodes, Link, Node, UnavailableError, path_of, value_text
from formatkit.jvm import ARRAY_TYPES, Damage, Instruction, Operand, Unreadable, behind, hotspot, or_none
from formatkit.jvm.hotspot import Has, PoolTag, Tag, Vm
from formatkit.plugins.hotspot import header_node
from formatkit.plugins.hotspot.method import Methods
from formatkit.plugins.hotspot.method.decoder import require_bytecode
from formatkit.plugins.hotspot.method.wording import constant_text, instruction_text, modifiers
from formatkit.plugins.stackmap.provider import StackMap

_U2 = 2
_ACC_STATIC = 8
# By the part of the MethodData that it is in.
_NAME_OF_RECORD = {"records": "profile", "extra_data": "extra_profile", "exception_handlers": "handler_profile"}


def tree(vm: Vm, at: int) -> Node:
    method = _method_at(vm, at)
    header = header_node(vm, method, "Method")
    root = Node("method", text=or_none(vm.names.title, method), at=method, size=header.size, children=[header])
    try:
        if flags := header.get("_access_flags"):
            flags.text = modifiers(vm.layouts.read(method, "Method", "_access_flags")) or None
        const_header = header_node(vm, vm.layouts.read(method, "Method", "_constMethod"), "ConstMethod")
        const_header.name = "const_method"
        root.add(const_header)
        require_bytecode(vm)
        const = hotspot.read_const_method(vm, method)
        for node in _Body(vm, method, const).nodes() if const.code else ():
            root.add(node)
    except UnavailableError as error:
        root.add(Node("code", text=f"unavailable: {error}"))
    except Unreadable as error:
        root.fail(error)
    if at != method:
        root.focus = _focus(root, at)
    return root


def _method_at(vm: Vm, at: int) -> int:
    if method := hotspot.method_holding(vm, at) if hotspot.may_be_metadata(vm, at) else None:
        return method
    # No class lists the intrinsics of method handles, nor the methods that a redefinition has replaced.
    if or_none(vm.names.method, at):
        return at
    raise InputError(f"no method holds {at:#x}; `formatkit whatis` says what does")


def _focus(root: Node, at: int) -> str | None:
    """The part that holds an address or, of the code and the tables, the element."""
    part = next((child for child in root if child.covers(at)), None)
    if part is None:
        return None
    return part.name if part.at == at and part.kind != "array" else path_of([root, *part.locate(at)[:2]])


class _Body:
    """What follows a ConstMethod."""

    def __init__(self, vm: Vm, method: int, const: hotspot.ConstMethod) -> None:
        self._vm = vm
        self._const = const
        self._pool = hotspot.ConstantPool(vm, const.pool)
        self._bytecode = hotspot.BytecodeReader(vm, self._pool).read(const)
        self._beside = _Beside(vm, method, const, self._bytecode)

    def nodes(self) -> Iterator[Node]:
        yield self._code_node()
        tables = hotspot.inline_tables(self._vm, self._const)
        if handlers := tables.get(Has.EXCEPTION_TABLE):
            yield _array("exception_table", handlers, lambda index: self._handler_node(handlers, index))
        if variables := tables.get(Has.LOCAL_VARIABLES):
            yield _array("local_variables", variables, lambda index: self._variable_node(variables, index))

    def _code_node(self) -> Node:
        instructions, problems = self._bytecode.instructions, self._bytecode.problems
        code = _array("code", self._const.code, self._instruction_node, len(instructions))
        end = instructions[-1].bci + instructions[-1].size if instructions else 0
        if end in problems:
            code.fail(problems[end])
        code.findings += self._beside.findings
        return code

    def _instruction_node(self, index: int) -> Node:
        bytecode = self._bytecode
        instruction = bytecode.instructions[index]
        bci = instruction.bci
        node = Node(
            f"[{index}]",
            text=f"{bci}: {instruction.name}",
            at=bytecode.at + bci,
            size=instruction.size,
            children=lambda: self._instruction_parts(instruction),
        )
        if problem := bytecode.problems.get(bci):
            node.fail(problem)
            if instruction.constant is not None:
                return node
        try:
            node.text = f"{bci}: {instruction_text(self._vm, self._pool, instruction)}"
        except Unreadable as error:
            node.fail(error)
        if len(instruction.targets) == 1 and instruction.keys is None:
            node.link = self._link(instruction.targets[0])
        return node

    def _instruction_parts(self, instruction: Instruction) -> Iterator[Node]:
        bytecode, bci = self._bytecode, instruction.bci
        yield Node("bci", bci)
        for name, offset in (("wide", 0), ("opcode", 1)) if instruction.wide else (("opcode", 0),):
            stored = bytecode.stored[bci + offset]
            text = hotspot.stored_opcode_name(self._vm, stored)
            yield Node(name, stored, text=text, kind="enum", at=bytecode.at + bci + offset, size=1)
        for operand in instruction.operands:
            yield from self._operand_nodes(instruction, operand)
        if instruction.keys is not None:
            yield self._cases_node(instruction)
        yield from self._beside.nodes(bci)

    def _operand_nodes(self, instruction: Instruction, operand: Operand) -> Iterator[Node]:
        bytecode, bci = self._bytecode, instruction.bci
        value = instruction.targets[0] if operand.name == "target" else getattr(instruction, operand.name)
        node = Node(operand.name, value, at=bytecode.at + bci + operand.offset, size=operand.size)
        if operand.name == "target":
            node.link = self._link(value)
        elif instruction.name == "newarray":
            node.text = ARRAY_TYPES.get(value)
        elif operand.name == "constant":
            if cached := bytecode.cache_indexes.get(bci):
                yield Node("cache_index", cached.entry, text=cached.table, at=node.at, size=cached.size)
                if bci in bytecode.problems:
                    return
                node.at = node.size = None
            if bci not in bytecode.problems:
                node.text = or_none(constant_text, self._vm, self._pool, value)
                node.link = Link(self._pool.slot(value))
        yield node

    def _cases_node(self, switch: Instruction) -> Node:
        """The default comes first, as it does in the bytes."""
        labels = ["default", *(f"case {key}" for key in switch.keys or ())]
        cells, start = switch.target_cells, self._const.code.start

        def case(index: int) -> Node:
            target, cell = switch.targets[index], cells[index]
            return Node(
                f"[{index}]", target, text=labels[index], at=start + cell.start, size=len(cell), link=self._link(target)
            )

        return _array("cases", range(start + cells[0].start, start + switch.bci + switch.size), case, len(cells))

    def _link(self, bci: int) -> Link | None:
        return Link(self._const.code[bci], Methods.name) if 0 <= bci < len(self._const.code) else None

    def _handler_node(self, cells: range, index: int) -> Node:
        node = self._element(cells, index, ("start_pc", "end_pc", "handler_pc", "catch_type_index"))
        start, end, handler, caught = node
        handler.link = node.link = self._link(self._vm.memory.u16(handler.at or 0))
        self._name_constant(caught, PoolTag.Class)
        node.text = f"{value_text(start)} to {value_text(end)}: {caught.text or 'any'}, at {value_text(handler)}"
        return node

    def _variable_node(self, cells: range, index: int) -> Node:
        node = self._element(cells, index, hotspot.LocalVariable._fields)
        _, _, name, descriptor, signature, slot = node
        for field in (name, descriptor, signature):
            self._name_constant(field, PoolTag.Utf8)
        node.text = f"{value_text(slot)}: {name.text} {descriptor.text}"
        return node

    def _element(self, cells: range, index: int, names: Sequence[str]) -> Node:
        """An element of a table, whose fields are all u2."""
        places = zip(names, range(cells[index], cells[index] + cells.step, _U2), strict=True)
        fields = [Node(name, self._vm.memory.u16(at), at=at, size=_U2) for name, at in places]
        return Node(f"[{index}]", at=cells[index], size=cells.step, children=fields)

    def _name_constant(self, node: Node, tag: PoolTag) -> None:
        if isinstance(node.value, int) and node.value:
            try:
                node.text = self._pool.text(self._pool.require(node.value, (tag,)))
            except Unreadable as error:
                node.text = f"#{node.value}"
                node.fail(error)


class _Beside:
    """What the VM keeps of a method's instructions outside its code. `findings` are those of no one instruction."""

    def __init__(self, vm: Vm, method: int, const: hotspot.ConstMethod, bytecode: hotspot.Bytecode) -> None:
        self._vm = vm
        self._method = method
        self._const = const
        self._bytecode = bytecode
        self._bcis = {instruction.bci for instruction in bytecode.instructions}
        self._lines: dict[int, int] = {}
        self._nodes: defaultdict[int, list[Node]] = defaultdict(list)
        self._damage = Damage()
        self._damage.attempt("its line numbers", method, self._read_lines)
        self._damage.attempt("its stack map", method, self._read_frames)
        self._damage.attempt("its profile", method, self._read_profile)
        self._line_starts = sorted(self._lines)
        self.findings = self._damage.findings

    def nodes(self, bci: int) -> Iterator[Node]:
        if after := bisect_right(self._line_starts, bci):
            yield Node("line", self._lines[self._line_starts[after - 1]])
        yield from self._nodes.get(bci, ())

    def _read_lines(self) -> None:
        for bci, line in hotspot.line_numbers(self._vm, self._const):
            self._lines.setdefault(bci, line)

    def _read_frames(self) -> None:
        vm, pointer = self._vm, self._vm.object("ConstMethod", self._const.address)._stackmap_data
        if not pointer:
            return
        with behind(pointer.address, pointer.type.size):
            cells = hotspot.array_cells(vm, pointer.value(), 1)
            data = vm.memory.read(cells.start, len(cells))
        is_static = bool(vm.layouts.read(self._method, "Method", "_access_flags") & _ACC_STATIC)
        class_name_at = partial(vm.names.pool_class, self._const.pool)
        table = StackMap(cells.start, data, *vm.names.method(self._method), is_static, class_name_at).tree(vm.input)
        frames = table.get("frames") or Node("frames")
        self._damage.add(*table.findings, *frames.findings)
        for frame in frames:
            if pc := frame.get("pc"):
                self._put(frame, "stack_map_frame", pc, "stackmap")
            else:
                self._damage.add(*frame.all_findings())

    def _read_profile(self) -> None:
        pointer = self._vm.object("Method", self._method)._method_data
        if not pointer:
            return
        with behind(pointer.address, pointer.type.size):
            owner = pointer._method.value()
        if owner != self._method or hotspot.profile_at(self._vm, pointer.value()) is None:
            problem = f"{pointer.value():#x} is no MethodData of this method"
            raise BadDataError(problem, pointer.address, pointer.type.size)
        profile = self._vm.input.decode("hotspot.profile", pointer.value())
        self._damage.add(*profile.findings)
        for part, name in _NAME_OF_RECORD.items():
            for record in profile.get(part) or ():
                if (bci := record.get("bci")) and record["tag"].value != Tag.ArgInfoData:
                    self._put(record, name, bci, "hotspot.profile")

    def _put(self, node: Node, name: str, bci: Node, format: str) -> None:
        """Puts the node of another format beside the instruction that its field `bci` names."""
        if isinstance(bci.value, int) and bci.value in self._bcis:
            # Speculation may fail at one instruction in several compiled methods.
            earlier = sum(other.name.startswith(name) for other in self._nodes[bci.value])
            node.name = f"{name}_{earlier + 1}" if earlier else name
            node.link = Link(node.at, format)
            self._nodes[bci.value].append(node)
        elif not self._bytecode.problems:
            message = f"a {name.replace('_', ' ')} is for bci {value_text(bci)}, where no instruction starts"
            self._damage.add(Finding("error", message, self._method, node.at, node.size))


def _array(name: str, cells: range, make: Callable[[int], Node], count: int | None = None) -> Node:
    """An array over the bytes of `cells`, by default with an element for each."""
    elements = LazyNodes(len(cells) if count is None else count, make)
    return Node(name, at=cells.start, size=cells.stop - cells.start, kind="array", children=elements)
