"""An ELF file, beside fq: one field, and every symbol."""

from __future__ import annotations

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.measure import FORMATKIT, Command, Outcome, best_of, for_the_record, json_lines, measure, require_equal

_ROUNDS = 5
_SYMBOLS = ".section_headers[].symbol_table[]? | {name, value, size, type, bind}"


def run(inputs: Inputs) -> Iterator[Outcome]:
    ours, theirs = inputs.folder / "ours", inputs.folder / "fq"
    fq = f"fq {subprocess.check_output(['fq', '--version'], text=True).split()[0]}"

    def compare(work: str, our_arguments: Command, their_arguments: Command, rounds: int = _ROUNDS) -> Outcome:
        costs = best_of(
            rounds,
            partial(measure, [FORMATKIT, *our_arguments], ours),
            partial(measure, ["fq", "-d", "elf", "-c", *their_arguments], theirs),
        )
        return for_the_record(work, costs[0], fq, costs[1])

    # fq takes a minute for the symbols of libjvm.so.
    for file, rounds in ((Path(str(shutil.which("ls"))), _ROUNDS), (inputs.jdk / "lib/server/libjvm.so", 1)):
        one_field = ["decode", file, "--path", "header.e_entry", "--values"]
        outcome = compare(f"The entry point of `{file.name}`", one_field, [".header.entry | tovalue", file])
        require_equal("the entry point", [int(json.loads(ours.read_bytes()), 16)], [json.loads(theirs.read_bytes())])
        yield outcome

        symbols = ["list", file, "elf.symbol", "--columns", "name,value,size,type,bind", "--json"]
        outcome = compare("", symbols, [_SYMBOLS, file], rounds)
        listed = [(row["name"] or "", int(row["value"], 16), row["size"]) for row in json_lines(ours)]
        require_equal("the symbols", listed, [(row["name"], row["value"], row["size"]) for row in json_lines(theirs)])
        yield outcome._replace(work=f"Its {len(listed):,} symbols, as JSON")
