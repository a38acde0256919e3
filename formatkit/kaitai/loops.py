"""Makes a function of the body of each array's loop, so that `Stream.repeat` can run it now or later."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence

_BEGIN_ITEM = re.compile(r"([\w.]+)\.begin_item\(\)")
_LIST = re.compile(r"self\.(\w+) = \[\]")
_OF_LIST = ("len", "min", "max")
_STREAM = "_stream"
_VALUES = "_values"


def hand_to_streams(classes: Sequence[ast.ClassDef]) -> None:
    """Rewrite the loops in place, but for those in which an element may depend on the one before."""
    nodes = [node for each in classes for node in ast.walk(each)]
    subscripts = [node for node in nodes if isinstance(node, ast.Subscript)]
    indexed = _foreign_names(node.value for node in subscripts)
    # While an array is being read, its last element and its length change.
    watched = _foreign_names(node.value for node in subscripts if ast.unparse(node.slice) == "-1")
    for read in (node for node in nodes if isinstance(node, ast.FunctionDef) and node.name.startswith("_read")):
        calls = (node for node in ast.walk(read) if isinstance(node, ast.Call) and ast.unparse(node.func) in _OF_LIST)
        watched |= _foreign_names(call.args[0] for call in calls)
    for node in nodes:
        for part in ("body", "orelse"):
            if isinstance(block := getattr(node, part, None), list):
                _rewrite_block(block, indexed, watched)


def _foreign_names(nodes: Iterable[ast.expr]) -> set[str]:
    """The names of those that are a field of another structure."""
    return {node.attr for node in nodes if isinstance(node, ast.Attribute) and not _is_own(node)}


def _is_own(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self"


def _rewrite_block(block: list[ast.stmt], indexed: set[str], watched: set[str]) -> None:
    for loop in [statement for statement in block if isinstance(statement, ast.For | ast.While)]:
        if not (begins := _BEGIN_ITEM.fullmatch(ast.unparse(loop.body[0]))):
            continue
        # The loop follows the lists of the raw bytes, that of the values, and for a `while` "i = 0".
        position = block.index(loop)
        lists_end = position - isinstance(loop, ast.While)
        names: list[str] = []
        while made := _LIST.fullmatch(ast.unparse(block[lists_end - len(names) - 1])):
            names.append(made[1])
        attribute, *raws = names
        function = _function_of(loop, begins[1], attribute, raws)
        nodes = list(ast.walk(function))
        name = attribute.removeprefix("_m_")
        sees_itself = any(
            isinstance(node, ast.Attribute) and node.attr in (attribute, name) and _is_own(node) for node in nodes
        )
        knows_index = any(isinstance(node, ast.Name) and node.id == "i" for node in nodes)
        if not (sees_itself or name in watched or (knows_index and name in indexed)):
            call = f"{begins[1]}.repeat(self, {attribute!r}, {function.name}{_bound_of(loop)})"
            block[lists_end - len(names) : position + 1] = [block[lists_end - 1], function, *ast.parse(call).body]


def _bound_of(loop: ast.For | ast.While) -> str:
    if isinstance(loop, ast.While):
        return ", until=True" if isinstance(loop.test, ast.Constant) else ""
    assert isinstance(loop.iter, ast.Call)
    return f", {ast.unparse(loop.iter.args[0])}"


def _function_of(loop: ast.For | ast.While, stream: str, attribute: str, raws: list[str]) -> ast.FunctionDef:
    """The stream begins and ends each element, and counts."""
    lines = [f"{raw} = []" for raw in raws if f"self.{raw}." in ast.unparse(loop)]
    for statement in loop.body[1:]:
        if isinstance(statement, ast.If) and isinstance(statement.body[0], ast.Break):
            lines.append(f"return {ast.unparse(statement.test)}")
        elif not re.fullmatch(r"i \+= 1|[\w.]+\.end\(\)", text := ast.unparse(statement)):
            lines.append(text)
    function = ast.parse(f"def _read_item({_STREAM}, i, {_VALUES}): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    function.body = ast.parse("\n".join(lines)).body
    _Localiser(stream, {attribute: _VALUES} | {raw: raw for raw in raws}).visit(function)
    return function


class _Localiser(ast.NodeTransformer):
    """Adding an element to a list of the parser, and looking at it there, become uses of a local list.

    The array's stream becomes an argument.
    """

    def __init__(self, stream: str, lists: dict[str, str]) -> None:
        self._stream = stream
        self._lists = lists

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(_STREAM, ast.Load()) if node.id == self._stream else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if ast.unparse(node) == self._stream:
            return ast.Name(_STREAM, ast.Load())
        if node.attr == "append" and (local := self._local(node.value)):
            node.value = local
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if (local := self._local(node.value)) and (local.id != _VALUES or ast.unparse(node.slice) == "i"):
            node.value, node.slice = local, ast.Constant(-1)
        return self.generic_visit(node)

    def _local(self, node: ast.expr) -> ast.Name | None:
        if isinstance(node, ast.Attribute) and _is_own(node) and node.attr in self._lists:
            return ast.Name(self._lists[node.attr], ast.Load())
        return None
