"""Keep a library of Kaitai specs, which are then known by id, and whose files are recognised."""

from __future__ import annotations

import argparse

from formatkit.cli import arguments
from formatkit.cli.tables import write_rows
from formatkit.engine.console import Console
from formatkit.engine.known_specs import LIBRARY
from formatkit.engine.registry import Registry
from formatkit.engine.spec_index import SpecEntry
from formatkit.engine.spec_library import SpecLibrary
from formatkit.errors import UsageError
from formatkit.model import export
from formatkit.model.text import plural

_NAMES_SHOWN = 8
_DIGITS_SHOWN = 16
_LONGEST_TITLE = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=("add", "list", "remove"), default="list", help="what to do (list)")
    add("specs", metavar="PATH", nargs="*", help="a .ksy or a folder of them; to remove, an id will do")
    add("--json", action="store_true", help="JSON Lines, of the specs added, listed or removed")
    arguments.add_import_dirs(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    if bool(args.specs) == (args.action == "list"):
        raise UsageError("`specs list` takes no path" if args.specs else f"say which specs to {args.action}")
    library, faults = SpecLibrary(), list[UsageError]()
    if args.action == "add":
        entries, faults = library.add(args.specs, args.import_dirs, console.progress)
    elif args.action == "remove":
        entries = library.remove(
            name.removeprefix(f"{LIBRARY}.") if name[-4:] != ".ksy" else name for name in args.specs
        )
    else:
        entries = library.entries()
    for fault in faults:
        console.error(str(fault))
    renamed = {name for name in Registry().formats if name.startswith(f"{LIBRARY}.")}
    names = [f"{LIBRARY}.{entry.id}" if f"{LIBRARY}.{entry.id}" in renamed else entry.id for entry in entries]
    if args.json:
        for name, entry in zip(names, entries, strict=True):
            fixed = [{"offset": offset, "bytes": digits} for offset, digits in entry.fixed]
            keys = {"name": name, "id": entry.id, "title": entry.title, "extensions": entry.extensions}
            console.line(export.encode(keys | {"fixed": fixed, "origin": entry.origin}))
    elif args.action == "list":
        write_rows([(name, *_cells(entry)) for name, entry in zip(names, entries, strict=True)], "", console)
        console.line(console.paint(f"{plural(len(entries), 'spec')} in {library.folder}", "bold"))
    elif entries:
        listed = ", ".join(names[:_NAMES_SHOWN]) + ", …" * (len(names) > _NAMES_SHOWN)
        console.line(
            console.paint(f"{'added' if args.action == 'add' else 'removed'} {plural(len(names), 'spec')}: {listed}")
        )
    for name in sorted(renamed.intersection(names)) if args.action == "add" else ():
        console.note(f"formatkit: note: there is a format {name.partition('.')[2]} already, so this one is {name}")
    return 0 if not faults else 1 if entries else 2


def _cells(entry: SpecEntry) -> tuple[str, str, str]:
    offset, digits = entry.fixed[0] if entry.fixed else (0, "")
    magic = digits[:_DIGITS_SHOWN] + "…" * (len(digits) > _DIGITS_SHOWN) + (f" at {offset}" if offset else "")
    title = entry.title[:_LONGEST_TITLE] + "…" * (len(entry.title) > _LONGEST_TITLE)
    return magic or "-", f".{entry.extensions[0]}" if entry.extensions else "-", title
