"""Holds each method against its frames: the faults as findings, and the frame at each instruction as nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any

from formatkit import BadDataError, Finding, Input, LazyNodes, LimitError, Link, Node, jvm, plural
from formatkit.jvm import ClassVerifier, Instruction, MethodCode, TypeFrame, VerifyError
from formatkit.plugins.classfile import NEWEST_VERSION
from formatkit.plugins.classfile.class_path import JDK_PACKAGES, ClassPath, Finder
from formatkit.plugins.classfile.reader import FIRST_WITH_STACK_MAPS, ClassFile, classes, release_of

_LONGEST_TEXT = 2000
_CLASSES_NAMED = 3
_METHODS_KEPT = 4


def check(input: Input) -> Iterator[Finding]:
    left_open = Counter[str]()
    with ClassPath(input) as class_path:
        class_path.read_whole_input()
        for found in classes(input, "verifying classes"):
            # The damage is the class file's own, and `classfile` reports it as the error.
            yield from jvm.as_warnings([found] if isinstance(found, Finding) else found.findings)
            if isinstance(found, Finding):
                continue
            if found.is_sound:
                yield from _faults(input, found, class_path, left_open).values()
            else:
                yield from (finding for table in found.stack_maps for finding in table.check())
        if left_open:
            yield _summary(left_open, class_path)
        yield from (Finding("warning", problem) for problem in class_path.problems)


def _verifier(input: Input, found: ClassFile, find: Finder, vm_version: Callable[[], int]) -> ClassVerifier:
    outline = found.outline(cache(found.members))
    return ClassVerifier(outline, found.major_version or 0, found.pool, find, vm_version, input.limits)


def _faults(
    input: Input, found: ClassFile, class_path: ClassPath, left_open: Counter[str]
) -> dict[int | None, Finding]:
    """The first of each method, by its address; or, by None, why the methods can't be read.

    Counts in `left_open` the classes for want of which assignments got no verdict.
    """
    version = found.major_version or 0
    if version < FIRST_WITH_STACK_MAPS:
        return {}
    try:
        verifier = _verifier(input, found, class_path.seen_from(found), partial(class_path.vm_version, version))
        methods = list(found.methods())
    except BadDataError as error:
        return {None: replace(Finding.from_error(error, found.name or ""), member=found.member)}
    errors: list[tuple[MethodCode, VerifyError]] = []
    faults: dict[int | None, Finding] = {}
    for method in methods:
        try:
            if fault := verifier.verify(method):
                errors.append((method, fault))
        except LimitError as error:
            message = f"{_title(found, method)}: not verified, since {error}"
            faults[method.at] = Finding("warning", message, member=found.member)
    left_open.update(verifier.left_open)
    doubt = None
    if version > NEWEST_VERSION:
        doubt = f"version {version} is unknown, and may have other rules"
    elif version == FIRST_WITH_STACK_MAPS and not all(error.is_format_error for _, error in errors):
        doubt = f"at version {version} a VM then infers the types itself, and may accept the class"
    return {method.at: _finding(found, method, error, doubt) for method, error in errors} | faults


def _title(found: ClassFile, method: MethodCode) -> str:
    return _cut(f"{found.name}.{method.name}{method.descriptor}")


def _cut(text: str) -> str:
    return text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT)


def _finding(found: ClassFile, method: MethodCode, error: VerifyError, doubt: str | None) -> Finding:
    instruction = error.instruction and _instruction_text(found, error.instruction)
    pc = error.instruction.bci if error.instruction else None
    clauses = (error.reason, instruction and f"at pc {pc}: {instruction}", _cut(error.detail), doubt)
    facts: dict[str, Any] = {"class": found.name, "method": method.name, "signature": method.descriptor}
    facts |= {"reason": error.reason, "pc": pc, "instruction": instruction, "slot": error.slot}
    facts["instruction_at"] = None if pc is None else hex(method.code_at + pc)
    return Finding(
        "warning" if doubt else "error",
        f"{_title(found, method)}: {'; '.join(filter(None, clauses))}",
        error.frame_at,
        None if error.cells is None else error.cells.start,
        len(error.cells or ()) or None,
        expected=error.declared and f"{error.declared}, declared for pc {error.declared.pc}",
        found=error.arriving and str(error.arriving),
        member=found.member,
        facts=facts,
    )


def _summary(left_open: Counter[str], class_path: ClassPath) -> Finding:
    count, needed = left_open.total(), [name for name, _ in left_open.most_common()]
    named = ", ".join(needed[:_CLASSES_NAMED])
    if others := len(needed[_CLASSES_NAMED:]):
        named += f" and {plural(others, 'other class', 'other classes')}"
    remedy = "supply the classes with --classpath"
    if class_path.jdk_version is None:
        remedy += ", and a JDK with --jdk or JAVA_HOME"
    elif any(name.startswith(JDK_PACKAGES) for name in needed):
        remedy += f", or another JDK than this {release_of(class_path.jdk_version)} with --jdk"
    message = f"{plural(count, 'assignment')} left open, for want of {named}; {remedy}"
    return Finding("warning", message, facts={"left_open": count, "unknown_classes": needed}, is_summary=True)


def _instruction_text(found: ClassFile, instruction: Instruction) -> str:
    def constant_text(index: int) -> str:
        try:
            return _cut(found.pool.describe(index))
        except BadDataError as error:
            return str(error)

    return jvm.instruction_text(instruction, constant_text)


def add_instructions(input: Input, found: ClassFile, root: Node) -> None:
    """Puts `instructions` before the `code` of each method in the tree of a sound class."""
    with ClassPath(input) as class_path:
        faults = _faults(input, found, class_path, Counter())
    if None in faults:
        root.findings += [] if root.all_findings() else [faults[None]]
        return
    try:
        methods = {method.at: method for method in found.methods()}
    except BadDataError:
        return

    @lru_cache(_METHODS_KEPT)
    def frames_of(at: int) -> dict[int, TypeFrame]:
        if (found.major_version or 0) < FIRST_WITH_STACK_MAPS:
            return {}
        # The frames are the same whatever the other classes are.
        return _verifier(input, found, lambda name: None, lambda: NEWEST_VERSION).frames(methods[at])

    for body in (attribute["info"] for member in root["methods"] for attribute in member["attributes"]):
        if body.at in methods and (code := body.get("code")):
            # Damage that the table's own tree shows needs no second finding.
            fault = faults[body.at] if body.at in faults and not body.all_findings() else None
            children = list(body.children)
            children.insert(children.index(code), _instructions(found, methods[body.at], frames_of, fault))
            body.children = children


def _instructions(
    found: ClassFile, method: MethodCode, frames_of: Callable[[int], dict[int, TypeFrame]], fault: Finding | None
) -> Node:
    """The frames are worked out when an instruction is first looked at."""
    instructions = jvm.disassemble(method.code).instructions
    faulty_pc = fault.facts.get("pc") if fault else None
    faulty = [index for index, instruction in enumerate(instructions) if instruction.bci == faulty_pc]

    def element(index: int) -> Node:
        instruction = instructions[index]
        cells = method.cells_of(instruction)
        text = f"{instruction.bci}: {_instruction_text(found, instruction)}"
        parts = [Node("pc", instruction.bci), Node("opcode", instruction.opcode, text=instruction.name, kind="enum")]
        if frame := frames_of(method.at).get(instruction.bci):
            parts += Node("locals", frame.locals_text), Node("stack", frame.stack_text)
        node = Node(f"[{index}]", text=text, at=cells.start, size=len(cells), children=parts)
        if len(instruction.targets) == 1 and 0 <= instruction.targets[0] < len(method.code):
            node.link = Link(method.code_at + instruction.targets[0])
        if fault and index in faulty:
            node.findings.append(fault)
        return node

    elements = LazyNodes(len(instructions), element, damaged=faulty)
    findings = [fault] if fault and not faulty else []
    return Node(
        "instructions", at=method.code_at, size=len(method.code), kind="array", children=elements, findings=findings
    )
