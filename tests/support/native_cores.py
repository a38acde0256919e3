"""Compiles small programs, has them dump core, and asks gdb and binutils what the right answers are."""

import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from formatkit import native

ENVIRONMENT = {"PATH": "/usr/bin:/bin", "MALLOC_ARENA_MAX": "1"}
# With no debug files gdb shows no inlined calls, and so one frame for each that is on the stack.
GDB = ["gdb", "-batch", "-nx", "-iex", "set debug-file-directory /nonexistent", "-iex", "set auto-load off"]


def tool(*command):
    """What a tool prints."""
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace").stdout


def dump(command, folder, handled=(), passes=0):
    """Runs a command to its crash in a folder, and gives the core and all that it printed.

    Where the kernel puts its cores elsewhere, gdb makes one. It must then know the signals that the program has
    `handled`, and how many others it `passes` through.
    """
    folder.mkdir(exist_ok=True)
    pattern, limit = Path("/proc/sys/kernel/core_pattern").read_text(), resource.getrlimit(resource.RLIMIT_CORE)[1]
    if not (re.fullmatch(r"core[^/]*", pattern) and limit == resource.RLIM_INFINITY):
        steps = [f"handle {name} nostop noprint pass" for name in handled]
        steps += ["run", *["continue"] * passes, "generate-core-file core"]
        command = [*GDB, *(f"-ex={step}" for step in steps), "--args", *command]
    done = subprocess.run(
        command,
        cwd=folder,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (limit, limit)),
    )
    (core,) = folder.glob("core*")
    return core, done.stdout + done.stderr


def gdb_frames(program, core):
    """The pc and the sp of each frame of the thread that crashed."""
    steps = ["set backtrace past-main on", r'frame apply all -q printf "frame %#lx %#lx\n", $pc, $sp']
    printed = tool(*GDB, *(f"-ex={step}" for step in steps), program, core)
    return [(int(pc, 16), int(sp, 16)) for pc, sp in re.findall(r"^frame (\w+) (\w+)$", printed, re.MULTILINE)]


def nm(path, *options):
    """The address and the size of each function of a file, by name."""
    lines = re.findall(r"^(\w+) (\w+) [tTW] (.*)$", tool("nm", "-S", *options, path), re.MULTILINE)
    return {name: (int(address, 16), int(size, 16)) for address, size, name in lines}


def crashed_frames(input):
    return list(native.frames_from(input, native.first_frame(input, input.source.process.threads[0])))


def names(input, frames):
    symbols = (native.symbol_at(input, frame.pc, frame.is_return) for frame in frames)
    return [symbol and symbol.name for symbol in symbols]


def loaded_at(input, name):
    """Where the file of this name starts, and its path."""
    file = next(file for file in input.source.process.files if Path(file.path).name == name)
    return file.start, file.path
