"""Compiles the specs of a test module in one run of the compiler."""

from types import ModuleType

import formatkit
from formatkit.kaitai.building import build_all


def build_specs(folder, specs):
    """Each spec's parser or its error, by name. A spec gets its name and a byte order, unless it has a `meta`."""
    for name, text in specs.items():
        meta = "" if "meta:" in text else f"meta: {{id: {name}, endian: be}}\n"
        (folder / f"{name}.ksy").write_text(meta + text.lstrip("\n"))
    return dict(zip(specs, build_all([(folder / f"{name}.ksy", ()) for name in specs]), strict=True))


def parser_of(folder, specs):
    """A function that parses hex digits, or a Memory, with one of the specs."""
    modules = {}
    for name, built in build_specs(folder, specs).items():
        if isinstance(built, Exception):
            raise built
        modules[name] = ModuleType(name)
        exec(built.code, vars(modules[name]))

    def parse(name, data, at=0, **keywords):
        memory = formatkit.Memory.from_bytes(bytes.fromhex(data), at) if isinstance(data, str) else data
        return formatkit.parse(modules[name], memory, at, **keywords)

    return parse


def place(node):
    return node.at, node.size, node.mask and node.mask.hex()


def messages(root):
    return {finding.path: finding.message for finding in root.all_findings()}
