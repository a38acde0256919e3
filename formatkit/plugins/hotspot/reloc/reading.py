"""Reads the streams of a VM's compiled methods, in the encoding that fits them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, product

from formatkit import Input, Options
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.nmethods import NMethod, walk_nmethods
from formatkit.jvm.hotspot.vm import require_vm
from formatkit.plugins.hotspot.reloc.checks import first_faults
from formatkit.plugins.hotspot.reloc.encoding import CHOICES, FORMAT, Encoding, encoding_for, overrides
from formatkit.plugins.hotspot.reloc.records import Records
from formatkit.plugins.hotspot.reloc.streams import Stream, stream_of

_SAMPLE = 200
# Damage spoils a stream or two. A wrong encoding spoils many.
_FEWEST_MISFITS = 4


def read_streams(input: Input, nmethods: Iterable[NMethod], damage: Damage) -> tuple[list[Stream], list[bytes]]:
    """The streams that can be read, and their bytes."""
    streams, contents = [], []
    for nmethod in nmethods:
        if not nmethod.problem:
            stream = stream_of(nmethod)
            try:
                contents.append(input.memory.read(stream.addresses.start, len(stream.addresses)))
                streams.append(stream)
            except Unreadable as error:
                damage.add(error, f"the relocations of {nmethod.title(require_vm(input))}", nmethod.address)
    return streams, contents


def records_of(input: Input, nmethod: NMethod) -> Records:
    return Records(*read_streams(input, [nmethod], Damage(FORMAT)), vm_encoding(input, {}))


def known_encoding(input: Input, options: Options) -> Encoding:
    """What the options say, and otherwise what OpenJDK of this version and architecture uses."""
    encoding = encoding_for(options, input.source.arch, require_vm(input).jdk)
    return replace(encoding, endian=input.memory.endian, word_size=input.memory.word_size)


def vm_encoding(input: Input, options: Options) -> Encoding:
    """The known encoding unless, with no options given, the VM's own streams show that it uses another."""
    if overrides(options) or options.get("arch") or options.get("jdk") is not None:
        return known_encoding(input, options)
    return input.cached(_fitting_encoding)


def _fitting_encoding(input: Input) -> Encoding:
    known, ignored = known_encoding(input, {}), Damage(FORMAT)
    sample = read_streams(input, islice(walk_nmethods(input, ignored), _SAMPLE), ignored)

    def misfits(encoding: Encoding) -> int:
        return len(first_faults(Records(*sample, encoding)))

    if (known_misfits := misfits(known)) < _FEWEST_MISFITS:
        return known
    # Of those that fit alike, the one with the fewest format bits reads the longest offsets right.
    others = (replace(known, type_bits=t, format_bits=f, unit=u) for t, f, u in product(*CHOICES.values()))
    best = min(others, key=misfits)
    return best if misfits(best) * _FEWEST_MISFITS <= known_misfits else known
