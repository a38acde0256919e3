"""List or clear unpacked dumps and indexes. FORMATKIT_CACHE_DIR moves them, and FORMATKIT_CACHE_SIZE bounds them."""

from __future__ import annotations

import argparse
from datetime import datetime

from formatkit.engine.console import Console
from formatkit.model import export
from formatkit.model.text import byte_count, plural
from formatkit.sources.cache import Cache, Entry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "clear"), default="list", help="what to do (list)")
    parser.add_argument("--json", action="store_true", help="JSON Lines, of the entries listed or removed")


def run(args: argparse.Namespace, console: Console) -> int:
    cache = Cache()
    leftovers = cache.leftovers()
    entries = cache.shrink(0) if args.action == "clear" else cache.entries()
    unfinished = f" and {plural(len(leftovers), 'unfinished file')}" if leftovers else ""
    size = sum(leftovers) + sum(entry.size_on_disk for entry in entries)
    total = f"{plural(len(entries), 'entry', 'entries')}{unfinished}, {byte_count(size)}"
    if args.json:
        for entry in entries:
            console.line(export.encode(_as_json(entry)))
    elif args.action == "clear":
        console.line(console.paint(f"removed {total}, from {cache.folder}"))
    else:
        for entry in entries:
            used = f"{datetime.fromtimestamp(entry.used):%Y-%m-%d %H:%M}"
            console.line(console.paint(f"{used}  {byte_count(entry.size_on_disk):>10}  {entry.origin}"))
        console.line(console.paint(f"{total} of at most {byte_count(cache.capacity)}, in {cache.folder}", "bold"))
    if args.action == "clear" and (kept := cache.entries()):
        console.warn(f"{plural(len(kept), 'entry', 'entries')} could not be removed, being in use")
    return 0


def _as_json(entry: Entry) -> dict[str, object]:
    return {
        "origin": entry.origin,
        "path": str(entry.path),
        "size": entry.size,
        "size_on_disk": entry.size_on_disk,
        "used": datetime.fromtimestamp(entry.used).astimezone().isoformat(timespec="seconds"),
    }
