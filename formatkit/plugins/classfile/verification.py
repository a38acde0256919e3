"""Holds each method against its frames: the faults as findings, and the frame at each instruction as nodes."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from formatkit import BadDataError, Finding, Input, LazyNodes, LimitError, Link, Node, jvm, plural
from formatkit.jvm import ClassVerifier, Instruction, MethodCode, TypeFrame, VerifyError
from formatkit.plugins.classfile import NEWEST_VERSION
from formatkit.plugins.classfile.class_path import JDK_PACKAGES, ClassPath, Finder
from formatkit.plugins.classfile.reader import FIRST_WITH_STACK_MAPS, ClassFile, classes, release_of

_LONGEST_CONSTANT = 200
_CLASSES_NAMED = 3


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
                yield from (finding for _, finding in _faults(input, found, class_path, left_open))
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
) -> list[tuple[MethodCode | None, Finding]]:
    """The first of each method. Adds the classes for want of which assignments got no verdict to `left_open`."""
    version = found.major_version or 0
    if version < FIRST_WITH_STACK_MAPS:
        return []
    try:
        verifier = _verifier(input, found, class_path.seen_from(found), partial(class_path.vm_version, version))
        methods = list(found.methods())
    except BadDataError as error:
        return [(None, replace(Finding.from_error(error, found.name or ""), member=found.member))]
    errors: list[tuple[MethodCode, VerifyError]] = []
    faults: list[tuple[MethodCode | None, Finding]] = []
    for method in methods:
        try:
            if fault := verifier.verify(method):
                errors.append((method, fault))
        except LimitError as error:
            message = f"{_title(found, method)}: not verified, since {error}"
            faults.append((method, Finding("warning", message, member=found.member)))
    left_open.update(verifier.left_open)
    doubt = None
    if version > NEWEST_VERSION:
        doubt = f"version {version} is unknown, and may have other rules"
    elif version == FIRST_WITH_STACK_MAPS and not all(error.is_format_error for _, error in errors):
        doubt = f"at version {version} a VM then infers the types itself, and may accept the class"
    return [(method, _finding(found, method, error, doubt)) for method, error in errors] + faults


def _title(found: ClassFile, method: MethodCode) -> str:
    return f"{found.name}.{method.name}{method.descriptor}"


def _finding(found: ClassFile, method: MethodCode, error: VerifyError, doubt: str | None) -> Finding:
    instruction = error.instruction and _instruction_text(found, error.instruction)
    pc = error.instruction.bci if error.instruction else None
    clauses = (error.reason, instruction and f"at pc {pc}: {instruction}", error.detail, doubt)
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
            text = found.pool.describe(index)
        except BadDataError as error:
            return str(error)
        return text[:_LONGEST_CONSTANT] + "…" * (len(text) > _LONGEST_CONSTANT)

    return jvm.instruction_text(instruction, constant_text)


def add_instructions(input: Input, found: ClassFile, root: Node) -> None:
    """Puts `instructions` before the `code` of each method in the tree of a sound class."""
    with suppress(BadDataError), ClassPath(input) as class_path:
        # The frames are the same whatever the other classes are.
        verifier = partial(_verifier, input, found, lambda name: None, lambda: NEWEST_VERSION)
        methods = {method.at: method for method in found.methods()}
        faults = {method and method.at: fault for method, fault in _faults(input, found, class_path, Counter())}
        for body in (attribute["info"] for member in root["methods"] for attribute in member["attributes"]):
            if body.at in methods and (code := body.get("code")):
                method = methods[body.at]
                # Damage that the table's own tree shows needs no second finding.
                fault = faults[method.at] if method.at in faults and not body.all_findings() else None
                listing = _Listing(found, method, verifier)
                children = list(body.children)
                children.insert(children.index(code), listing.node(fault))
                body.children = children


class _Listing:
    """The instructions of one method. Their frames are worked out when the first of them is looked at."""

    def __init__(self, found: ClassFile, method: MethodCode, verifier: Callable[[], ClassVerifier]) -> None:
        self._found = found
        self._method = method
        self._instructions: Sequence[Instruction] = jvm.disassemble(method.code).instructions
        has_frames = (found.major_version or 0) >= FIRST_WITH_STACK_MAPS
        self._frames = cache(lambda: verifier().frames(method) if has_frames else dict[int, TypeFrame]())

    def node(self, fault: Finding | None) -> Node:
        pc = fault.facts.get("pc") if fault else None
        faulty = [] if pc is None else [bisect_right(self._instructions, pc, key=lambda each: each.bci) - 1]

        def element(index: int) -> Node:
            node = self._instruction_node(index)
            node.findings += [fault] if fault and index in faulty else []
            return node

        elements = LazyNodes(len(self._instructions), element, damaged=faulty)
        at, size = self._method.code_at, len(self._method.code)
        findings = [fault] if fault and not faulty else []
        return Node("instructions", at=at, size=size, kind="array", children=elements, findings=findings)

    def _instruction_node(self, index: int) -> Node:
        instruction = self._instructions[index]
        cells = self._method.cells_of(instruction)
        text = f"{instruction.bci}: {_instruction_text(self._found, instruction)}"
        parts = [Node("pc", instruction.bci), Node("opcode", instruction.opcode, text=instruction.name, kind="enum")]
        node = Node(f"[{index}]", text=text, at=cells.start, size=len(cells), children=parts)
        if frame := self._frames().get(instruction.bci):
            node.add(Node("locals", frame.locals_text), Node("stack", frame.stack_text))
        if len(instruction.targets) == 1 and 0 <= instruction.targets[0] < len(self._method.code):
            node.link = Link(self._method.code_at + instruction.targets[0])
        return node
