"""The class files of an input: itself, or its members."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from formatkit import Finding, FormatkitError, Input, InputError, Place, plural
from formatkit.plugins.classfile.reader import MAGIC, OLDEST_VERSION, ClassFile
from formatkit.plugins.stackmap.provider import StackMap

_ARCHIVE_ENDINGS = (".jar", ".jmod", ".war", ".ear", ".zip")


def is_class_file(input: Input) -> bool:
    if input.source.archive or input.source.process:
        return False
    head, absent = input.memory.peek(input.start, 8)
    # A Mach-O universal binary has the same magic, and then its small number of architectures.
    return head.startswith(MAGIC) and (absent is not None or int.from_bytes(head[4:]) >= OLDEST_VERSION)


def has_classes(input: Input) -> bool:
    return is_class_file(input) or bool(_class_members(input))


def _only_class(input: Input) -> ClassFile:
    size = input.memory.present(input.start)
    input.limits.require("string", size, "the size of the class file")
    return ClassFile(input.memory.read(input.start, size), input.start)


def classes(input: Input) -> Iterator[ClassFile | Finding]:
    """Each class, or the reason why it can't be read."""
    if (archive := input.source.archive) is None:
        if not is_class_file(input):
            raise InputError(f"{input.name} is no class file, folder, jar or jmod; `formatkit info` says what it is")
        yield _only_class(input)
        return
    names = _class_members(input)
    for done, name in enumerate(names):
        input.progress("reading classes", done, len(names))
        try:
            yield ClassFile(archive.read(name), input.settings.base or 0, name)
        except FormatkitError as error:
            yield replace(Finding.from_error(error), member=name)
    # A jar in a jmod is a file that the module installs, and holds none of the module's classes.
    nested = [name for name in archive.names() if name.lower().endswith(_ARCHIVE_ENDINGS)]
    if nested and input.source.container != "jmod":
        what = f"{plural(len(nested), 'archive')} inside, such as {nested[0]}"
        yield Finding("warning", f"not opened: {what}; give each as an input of its own")


def stack_maps(input: Input) -> Iterator[StackMap | Finding]:
    # The damage is the class file's own, and `classfile` reports it as the error.
    for found in classes(input):
        for finding in [found] if isinstance(found, Finding) else found.findings:
            yield replace(finding, severity="warning")
        if isinstance(found, ClassFile):
            yield from found.stack_maps


def places(input: Input, format: str, address: int) -> Iterator[Place]:
    if is_class_file(input):
        found = _only_class(input)
        if found.at <= address < found.at + len(found.data):
            yield Place(format, found.at, len(found.data), f"class {found.name or '?'}")


def _class_members(input: Input) -> list[str]:
    names = input.source.archive.names() if input.source.archive else ()
    # macOS stores a file's metadata beside it, as ._Name.class.
    return [name for name in names if name.endswith(".class") and not name.rpartition("/")[2].startswith("._")]
