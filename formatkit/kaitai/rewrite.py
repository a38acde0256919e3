"""Joins the compiler's modules into one, and hands their bookkeeping to `Stream`.

The compiler's own record of positions is wrong for bit fields and substreams, copies each substream and
costs a dict for each element. The statements that decode stay as the compiler wrote them. Its version
is pinned, so the shapes matched here are fixed.
"""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Callable, Mapping

from formatkit.kaitai import loops
from formatkit.kaitai.schema import CUSTOM_PROCESS, class_name, is_reserved, python_name

_IMPORTS = """import struct
from enum import IntEnum

import kaitaistruct
from kaitaistruct import KaitaiStream, KaitaiStruct"""
_KNOWN_MODULES = {"collections", "kaitaistruct", "struct", "zlib", CUSTOM_PROCESS}
_DEBUG = r"self\._debug\['(?:_m_)?(\w+)'\]"
_STREAM = r"(self\._io|io)"

# Each rule turns one whole statement into another, or into none.
_RULES = [
    (r"self\._debug = .*", r"self._record = _io.enter(self)"),
    (rf"{_DEBUG}\['start'\] = {_STREAM}\.pos\(\)", r"\2.begin(self, '\1')"),
    (rf"{_DEBUG}\['arr'\]\.append\({{'start': {_STREAM}\.pos\(\)}}\)", r"\2.begin_item()"),
    (rf"{_DEBUG}.*\['end'\] = {_STREAM}\.pos\(\)", r"\2.end()"),
    (rf"{_DEBUG}\['arr'\] = \[\]", ""),
    (r"(_io__raw\w+) = KaitaiStream\(BytesIO\((.*)\)\)", r"\1 = self._io.substream(\2)"),
    (r"(self\.\w+ = |_ = |self\.\w+\.append\()zlib\.decompress\((.*)", r"\1self._io.inflate(\2"),
    (rf"_process = (?:\w+\.)?{class_name(CUSTOM_PROCESS)}\((.*)", rf"_process = self._io.{CUSTOM_PROCESS}(\1"),
    (r"(.*)\b_process\.decode\((.*)", r"\1_process(\2"),
    (r"SEQ_FIELDS = .*|pass", ""),
]
_RAW_READ = re.compile(rf"self\._raw\w+(?: = |\.append\(){_STREAM}\.read_bytes(?:_full)?\(.*")
_NUMBER_LOOP = re.compile(
    rf"(?:for i in range\((?P<count>.*)\)|while not {_STREAM}\.is_eof\(\)):\n"
    r" +(?P<stream>[\w.]+)\.begin_item\(\)\n"
    r" +(?P<target>self\.\w+)\.append\((?:KaitaiStream\.resolve_enum\((?P<enum>[\w.]+), )?"
    r"(?P=stream)\.read_(?P<type>[usf]\d(?:[bl]e)?)\(\)(?(enum)\))\)\n"
    r" +(?P=stream)\.end\(\)(?:\n +i \+= 1)?"
)

Block = list[ast.stmt]


class OutsideCodeError(Exception):
    """The parser imports a module that is none of the specs'. The argument is its name."""


def join_modules(sources: Mapping[str, str]) -> str:
    """The code of one module with the classes of all `sources`, which are given by module name."""
    classes, modules = [], set(map(python_name, sources))
    for source in sources.values():
        for statement in ast.parse(_rename_keywords(source)).body:
            if isinstance(statement, ast.ClassDef):
                classes.append(_Rewriter(modules).visit(statement))
            elif isinstance(statement, ast.Import) and statement.names[0].name not in _KNOWN_MODULES | modules:
                raise OutsideCodeError(statement.names[0].name)
    loops.hand_to_streams(classes)
    return "\n\n\n".join([_IMPORTS, *map(ast.unparse, classes)]) + "\n"


def _rename_keywords(source: str) -> str:
    """The compiler writes a field called `from` or `class` as it is, which Python can't parse."""
    lines = source.split("\n")
    tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    for before, token, after in reversed(list(zip(tokens, tokens[1:], tokens[2:], strict=False))):
        if token.type != tokenize.NAME or not is_reserved(token.string):
            continue
        is_name = before.string in (".", "def", "class") or after.string in ("=", ".")
        is_parameter = token.string.islower() and before.string in (",", "=") and after.string in (",", "\n")
        if is_name or is_parameter:
            (row, start), (_, end) = token.start, token.end
            lines[row - 1] = lines[row - 1][:start] + python_name(token.string) + lines[row - 1][end:]
    return "\n".join(lines)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, modules: set[str]) -> None:
        self._modules = modules

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id in self._modules and _is_class_of(node):
            return ast.Name(node.attr, ast.Load())
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.LShift) and not isinstance(node.right, ast.Constant):
            return ast.Call(_expression("self._io.shift_left"), [node.left, node.right], [])
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST | None:
        return None if node.name == "_fetch_instances" else self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        passes: list[Callable[[Block], Block]] = [
            _apply_rules, _validate_before_end, _bound_loops, _use_windows, _contain_errors, _restore_position,
        ]  # fmt: skip
        for part in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, part, None), list) and block:
                for rewrite in passes:
                    block = rewrite(block)
                setattr(node, part, block or [ast.Pass()])
        return node


def _is_class_of(node: ast.Attribute) -> bool:
    return node.attr.replace("_", "").lower() == ast.unparse(node.value).replace("_", "").lower()


def _text(statement: ast.stmt) -> str:
    """The source of a simple statement; empty for one with a block."""
    return "" if hasattr(statement, "body") else ast.unparse(statement)


def _parsed(source: str) -> Block:
    return ast.parse(source).body


def _expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def _apply_rules(block: Block) -> Block:
    result = []
    for statement in block:
        text = _text(statement)
        rewritten = (match.expand(new) for old, new in _RULES if (match := re.fullmatch(old, text)))
        result += [statement] if (source := next(rewritten, None)) is None else _parsed(source)
    return result


def _validate_before_end(block: Block) -> Block:
    """A field that fails its `valid` is then still the one being read."""
    for index, statement in enumerate(block[1:]):
        validates = isinstance(statement, ast.If) and _text(statement.body[0]).startswith("raise kaitaistruct.Valid")
        names_value = re.match(r"_ = self\.\w+(\[.*\])?$", _text(statement))
        if (validates or names_value) and _text(block[index]).endswith(".end()"):
            block[index : index + 2] = statement, block[index]
    return block


def _bound_loops(block: Block) -> Block:
    """A count is checked before its loop starts, and an array of plain numbers is read at once."""
    for index, statement in enumerate(block):
        if isinstance(statement, ast.For | ast.While) and (loop := _NUMBER_LOOP.fullmatch(ast.unparse(statement))):
            arguments = ", ".join(filter(None, (repr(loop["type"]), str(loop["count"]), loop["enum"])))
            block[index] = _parsed(f"{loop['target']} = {loop['stream']}.read_numbers({arguments})")[0]
        elif isinstance(statement, ast.For) and isinstance(statement.iter, ast.Call):
            statement.iter.func = _expression("self._io.indices")
    return block


def _use_windows(block: Block) -> Block:
    """A substream of plain bytes becomes a window on the memory, not a copy."""
    result: Block = []
    for statement in block:
        opens = re.match(r"(_io__raw\w+) = self\._io\.substream\(", _text(statement))
        if opens and result and (read := _RAW_READ.fullmatch(_text(result[-1]))):
            calls = (node for node in ast.walk(result.pop()) if isinstance(node, ast.Call))
            call = next(call for call in calls if ast.unparse(call.func).startswith(f"{read[1]}.read_bytes"))
            statement = _parsed(f"{opens[1]} = {read[1]}.window({''.join(map(ast.unparse, call.args))})")[0]
        result.append(statement)
    return result


def _contain_errors(block: Block) -> Block:
    """The end of a substream is known, so the fields after it can be read whatever is wrong inside."""
    substream = None
    for statement in block:
        if opens := re.match(r"(_io__raw\w+) = ", _text(statement)):
            substream = opens[1]
        first = statement.body[0] if isinstance(statement, ast.Try) else statement
        if substream and isinstance(first, ast.Expr) and (read := re.fullmatch(r"([\w.]+)\._read\(\)", _text(first))):
            first.value = _expression(f"{substream}.read_into({read[1]})")
            substream = None
    return block


def _restore_position(block: Block) -> Block:
    """An instance leaves its stream as it was: with the pending bits, and after an error too."""
    texts = [_text(statement) for statement in block]
    for stream in ("self._io", "io"):
        if (save := f"_pos = {stream}.pos()") in texts:
            first, last = texts.index(save), texts.index(f"{stream}.seek(_pos)")
            guarded = ast.Try(block[first + 1 : last], [], [], _parsed(f"{stream}.restore(_pos)"))
            return [*block[:first], *_parsed(f"_pos = {stream}.save()"), guarded, *block[last + 1 :]]
    return block
