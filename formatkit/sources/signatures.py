"""Knows files by their first bytes: those that wrap another file, and those that formatkit can only name."""

from __future__ import annotations

import re
from pathlib import Path

from formatkit.sources import elf

COMPRESSIONS = {
    "zstd": (b"\x28\xb5\x2f\xfd",),
    "gzip": (b"\x1f\x8b\x08",),
    "xz": (b"\xfd7zXZ\0",),
    "lz4": (b"\x04\x22\x4d\x18",),
    "bzip2": tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)),
}
_PACKINGS = COMPRESSIONS | {"apport": (b"ProblemType: ",), "zip": (b"PK\3\4", b"PK\5\6"), "jmod": (b"JM\1\0PK",)}

_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18(.{4})", re.DOTALL)
_TAR = rb".{257}ustar"
_JIMAGE = rb"\xda\xda\xfe\xca|\xca\xfe\xda\xda"
_LONGEST_ZIP_END = 22 + 0xFFFF

HEAP_DUMP = b"JAVA PROFILE 1.0"

_LINUX_ONLY = "formatkit reads cores of Linux, so"
_FOREIGN = (
    (HEAP_DUMP, "a Java heap dump (hprof), which holds objects and none of the VM's own memory; "
        "`formatkit info` shows how to list them; for threads and leaks, open it in Eclipse MAT or VisualVM, "
        "or take a core with `gcore PID`"),
    (rb"\0.portable heap dump", "an OpenJ9 heap dump (PHD), which holds objects and none of the VM's own memory; "
        "open it in Eclipse MAT, or take a core with `jcmd PID Dump.system`"),
    (rb".{0,400}^0SECTION +TITLE", "an OpenJ9 javacore, a text report with no memory in it; "
        "open the core.*.dmp of the same moment, or take one with `jcmd PID Dump.system`"),
    (rb".{0,400}^# (A fatal error has been detected by|There is insufficient memory for) the Java Runtime",
        "a HotSpot crash report (hs_err), a text with no memory in it; open the core that it names, "
        "and pass this file as --hs-err"),
    (rb".{0,400}^Full thread dump ", "a Java thread dump, a text with no memory in it; take a core with `gcore PID`"),
    (rb"FLR\0\0", "a Flight Recorder file; open it with `jfr print` or JDK Mission Control"),
    (rb"MDMP|USERDUMP|PAGEDU", f"a Windows minidump; {_LINUX_ONLY} open it with WinDbg, jhsdb or jdmpview"),
    (rb"[\xce\xcf]\xfa\xed\xfe.{8}\x04\0\0\0|\xfe\xed\xfa[\xce\xcf].{8}\0\0\0\x04",
        f"a Mach-O core from macOS; {_LINUX_ONLY} open it with lldb, jhsdb or jdmpview on a Mac"),
    (rb"[\xce\xcf]\xfa\xed\xfe|\xfe\xed\xfa[\xce\xcf]", "a Mach-O executable or library, not a dump; "
        "open the core of a JVM that ran on Linux"),
    (rb".{4}\x0f\xee\xdd[\xb1\xb2]", f"an AIX core; {_LINUX_ONLY} open it with jdmpview or dbx"),
    (rb"\x01[\xdf\xf7]\0[\x01-\x20]", "an AIX (XCOFF) executable or library, not a dump; "
        "open the core of a JVM that ran on Linux"),
    (rb"\xc4\xd9[\xf1\xf2]\x40", f"a z/OS dump; {_LINUX_ONLY} open it with jdmpview or IPCS"),
    (rb"MZ.{62,1024}?PE\0\0", "a Windows executable or library, not a dump; open the core of a JVM that ran on Linux"),
    (_TAR, "a tar archive; unpack it with `tar -xSf`, and open the core in it"),
    (rb"7z\xbc\xaf\x27\x1c", "a 7z archive; unpack it with `7z x`, and open the core in it"),
    (rb"Rar!\x1a\x07", "a RAR archive; unpack it with `unrar x`, and open the core in it"),
    (rb"\x02\x21\x4c\x18", "lz4 data of the legacy kind; unpack it with `lz4 -d`"),
    (rb"version https://git-lfs", "a Git LFS pointer in place of the file itself; fetch that with `git lfs pull`"),
    (elf.MAGIC, "an ELF executable or library, not a core; `formatkit decode` shows its structure; for a process, "
        "open the core that it left, or take one with `gcore PID` (a library that a core lacks goes under --sysroot)"),
)  # fmt: skip


def packing_of(head: bytes) -> str | None:
    """The name of the compression or archive format that a file starts like."""
    # zstd and lz4 share the skippable frames that may come first, as from pzstd.
    position = 0
    while skippable := _SKIPPABLE_FRAME.match(head, position):
        position = skippable.end() + int.from_bytes(skippable[1], "little")
    if position:
        return "lz4" if head.startswith(COMPRESSIONS["lz4"], position) else "zstd"
    return next((name for name, starts in _PACKINGS.items() if head.startswith(starts)), None)


def may_end_in_zip(path: Path, head: bytes) -> bool:
    """A zip is found from its end, whatever stands before it. But in these it is only the last thing they hold."""
    if any(re.match(holder, head, re.DOTALL) for holder in (_TAR, _JIMAGE, HEAP_DUMP)):
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _LONGEST_ZIP_END))
        return b"PK\5\6" in file.read(_LONGEST_ZIP_END)


def name_foreign(head: bytes) -> str | None:
    """What a file is that people may take for a core, with the next step."""
    text = head.removeprefix(b"\xef\xbb\xbf")
    return next((what for pattern, what in _FOREIGN if re.match(pattern, text, re.DOTALL | re.MULTILINE)), None)
