"""How to go on with a file that no format recognises."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from formatkit.cli import arguments
from formatkit.engine.input import Input
from formatkit.model.text import byte_count, hex_lines

if TYPE_CHECKING:
    from formatkit.engine.glancing import Glance

_BYTES_A_LINE = 16
_SIGNATURES_SHOWN = 12
_KINDS_FOLLOWED = 3


def facts(glance: Glance, whole: bool) -> list[tuple[str, list[str]]]:
    """For `info`: labels, each with its lines."""
    shown = glance.signatures if whole else glance.signatures[:_SIGNATURES_SHOWN]
    signatures = [f"{signature.at:#x}  {signature.name}" for signature in shown]
    signatures += ["… --all lists the others"] * (len(shown) < len(glance.signatures))
    exactly = f" ({glance.size:,} bytes)" if glance.size >= 1024 else ""
    return [
        ("size", [byte_count(glance.size) + exactly]),
        ("first bytes", list(hex_lines(glance.first_bytes, None, _BYTES_A_LINE))),
        ("inside", [glance.search_text, *signatures]),
    ]


def as_json(glance: Glance) -> dict[str, Any]:
    signatures = [
        {"at": hex(signature.at), "name": signature.name, "format": signature.name if signature.is_format else None}
        for signature in glance.signatures
    ]
    keys = {"size": glance.size, "first_bytes": glance.first_bytes.hex(), "signatures": signatures}
    return keys | {"bytes_searched": glance.searched}


def next_steps(input: Input, glance: Glance, args: argparse.Namespace) -> Iterator[str]:
    firsts = {signature.name: signature for signature in reversed(glance.signatures)}
    is_the_file = bool(input.source.path and input.source.path.is_file()) and not (input.source.packing or args.member)
    for signature in sorted(firsts.values())[:_KINDS_FOLLOWED]:
        if signature.is_format:
            yield arguments.command_line(args, "decode", signature.name, "--at", hex(signature.at))
        elif signature.is_packing and is_the_file and signature.at > glance.start and args.input != "-":
            yield f"tail -c +{signature.at - glance.start + 1} < {shlex.quote(args.input)} | formatkit info -"
    yield arguments.command_line(args, "view") + "  # its bytes, strings and entropy"
    yield arguments.command_line(args, "decode", "SPEC.ksy") + "  # or one of `formatkit formats`"
    yield "formatkit specs add FOLDER  # to recognise the files of its specs, such as Kaitai's gallery"
