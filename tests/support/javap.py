"""Reads the frames out of `javap -v -p`, the reference for class files."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

_KINDS = {
    "same_locals_1_stack_item_frame_extended": "same_locals_1_stack_item_extended",
    "same_frame_extended": "same_extended",
    "full_frame": "full",
}
_THIS_CLASS = re.compile(r'  this_class: #\d+ +// "?([^"]+)')
_INSTRUCTION = re.compile(r" {4,9}(\d+): ([a-z]\w+)")
_FRAME = re.compile(r" {8}frame_type = (\d+) /\* (\w+) \*/")
_FRAME_PART = re.compile(r" {10}(offset_delta|locals|stack) = (.*)")
_WIDENED = re.compile(r"(.load|.store|iinc|ret)_w")

ROW_KEYS = ("class", "method", "signature", "pc", "kind", "frame_type", "locals", "stack")


def jdk_home():
    if not (javap := shutil.which("javap")):
        pytest.skip("javap is not installed")
    return Path(javap).resolve().parents[1]


def javap_command(classes):
    return [jdk_home() / "bin" / "javap", "-J-Dfile.encoding=UTF-8", "-J-Dstdout.encoding=UTF-8", "-v", "-p", *classes]


def javap_frames(classes):
    text = subprocess.run(javap_command(classes), capture_output=True, check=True).stdout
    return list(parse_frames(text.decode(errors="replace").split("\n")))


def parse_frames(lines):
    """Each frame as a row, with the opcode at its pc."""
    frame, previous = None, ""
    for line in lines:
        if frame and (part := _FRAME_PART.match(line)):
            if part[1] == "offset_delta":
                frame["pc"] += int(part[2])
            else:
                frame[part[1]] = [_type(name) for name in part[2].strip("[] \n").split(", ") if name]
            continue
        if frame:
            pc = frame["pc"]
            yield frame | {"opcode": opcodes[pc]}  # noqa: F821 - set with the method, below
            frame = None
        if found := _THIS_CLASS.match(line):
            class_name = found[1].strip()
        elif line.startswith("    descriptor: ("):
            method = {"class": class_name, "method": _method_name(previous, class_name), "signature": line[16:].strip()}
            pc, opcodes = -1, {}
        elif found := _INSTRUCTION.match(line):
            opcodes[int(found[1])] = "wide" if _WIDENED.fullmatch(found[2]) else found[2]
        elif found := _FRAME.match(line):
            frame_type = int(found[1])
            kind = _KINDS.get(found[2], found[2])
            short_delta = frame_type & 63 if frame_type < 128 else 0
            frame = method | {"pc": pc + 1 + short_delta, "kind": kind, "frame_type": frame_type}
            frame |= {"locals": [], "stack": []}
        previous = line


def _method_name(declaration, class_name):
    if declaration.strip().endswith("static {};"):
        return "<clinit>"
    name = declaration.partition("(")[0].split()[-1]
    return "<init>" if name == class_name.replace("/", ".") else name


def _type(name):
    if name == "this":
        return "uninitialized_this"
    return name.replace('"', "").replace(" ", ":")
