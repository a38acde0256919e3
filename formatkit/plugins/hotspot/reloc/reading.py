"""Reads streams: a raw one, or those of a VM's compiled methods in the encoding that fits them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import islice, product

from formatkit import Input, Options
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.nmethods import NMethod, all_nmethods, walk_nmethods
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


def vm_records(input: Input, streams: list[Stream], contents: list[bytes], options: Options) -> Records:
    """In the known encoding unless, with no options given, the VM's own streams show that it uses another."""
    if overrides(options) or options.get("arch") or options.get("jdk") is not None:
        return Records(streams, contents, known_encoding(input, options))
    records = Records(streams, contents, input.cached(_fit_to_sample))
    if first_faults(records) and (encoding := input.cached(_fit_to_all)) != records.encoding:
        return Records(streams, contents, encoding)
    return records


def records_of(input: Input, nmethod: NMethod, options: Options) -> Records:
    """The records of one nmethod, as far as its stream is present."""
    stream = stream_of(nmethod)
    return vm_records(input, [stream], [stream.read(input.memory)], options)


def raw_records(input: Input, options: Options) -> Records:
    """The whole input as one stream."""
    encoding, start = encoding_for(options), input.start
    size = input.memory.present(start)
    input.limits.require("count", size // 2, "the number of words")
    stream = Stream(range(start, start + size), (options["code"], options["instructions"], options["stubs"]))
    endian = input.settings.endian or encoding.endian
    with input.memory.decoding("", endian):
        return Records([stream], [stream.read(input.memory)], replace(encoding, endian=endian))


def known_encoding(input: Input, options: Options) -> Encoding:
    """What the options say, and otherwise what OpenJDK of this version and architecture uses."""
    encoding = encoding_for(options, input.source.arch, require_vm(input).jdk)
    return replace(encoding, endian=input.memory.endian, word_size=input.memory.word_size)


def _fit_to_sample(input: Input) -> Encoding:
    known = known_encoding(input, {})
    others = (replace(known, type_bits=t, format_bits=f, unit=u) for t, f, u in product(*CHOICES.values()))
    return _fitting(input, islice(walk_nmethods(input, Damage(FORMAT)), _SAMPLE), known, others, _FEWEST_MISFITS)


def _fit_to_all(input: Input) -> Encoding:
    """Too many format bits spoil only the longest offsets, which a sample may lack. Fewer can hide no damage."""
    known = input.cached(_fit_to_sample)
    others = (replace(known, format_bits=bits) for bits in range(known.format_bits))
    return _fitting(input, all_nmethods(input)[0], known, others, 1)


def _fitting(
    input: Input, nmethods: Iterable[NMethod], known: Encoding, others: Iterable[Encoding], fewest: int
) -> Encoding:
    """The best of the others, if `known` has at least the `fewest` misfits and that one far fewer."""
    sample = read_streams(input, nmethods, Damage(FORMAT))

    @cache
    def misfits(encoding: Encoding) -> int:
        return len(first_faults(Records(*sample, encoding)))

    if misfits(known) < fewest:
        return known
    best = min(others, key=lambda other: (misfits(other), abs(other.format_bits - known.format_bits)), default=known)
    return best if misfits(best) * _FEWEST_MISFITS <= misfits(known) else known
