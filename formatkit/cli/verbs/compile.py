"""Generate the parsers of Kaitai specs: NAME_ksy.py for each NAME.ksy, or anew all those below a folder."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from formatkit import lazy
from formatkit.engine.console import Console
from formatkit.errors import UsageError
from formatkit.kaitai.generated import SUFFIX, Generated, find_generated
from formatkit.model.text import plural

if TYPE_CHECKING:
    from formatkit.kaitai import building
else:
    building = lazy.module("formatkit.kaitai.building")


class _Target(NamedTuple):
    parser: Path
    spec: Path
    import_dirs: tuple[Path, ...]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", metavar="PATH", type=Path, nargs="*", help="a .ksy, or a folder with generated parsers (.)")
    add("--into", metavar="DIR", type=Path, help="the folder for a spec's parser (the spec's own)")
    add("-I", dest="import_dirs", metavar="DIR", type=Path, action="append", default=[], help="a folder of imports")
    add("--check", action="store_true", help="write nothing; exit with 1 if a parser is stale or was edited")


def run(args: argparse.Namespace, console: Console) -> int:
    targets = [target for path in args.paths or [Path()] for target in _targets(path, args)]
    return _check(targets, console) if args.check else _generate(targets, console)


def _targets(path: Path, args: argparse.Namespace) -> list[_Target]:
    if not path.exists():
        raise UsageError(f"{path} does not exist")
    if not path.is_dir():
        name = re.sub(r"\W", "_", path.stem) + SUFFIX
        return [_Target((args.into or path.parent) / name, path, tuple(args.import_dirs))]
    if args.into:
        raise UsageError(f"--into goes with a .ksy, and {path} is a folder")
    if not (found := [Generated.read(parser) for parser in find_generated(path)]):
        raise UsageError(f"there is no *{SUFFIX} below {path}; make one with `formatkit compile SPEC.ksy --into DIR`")
    return [
        _Target(old.path, old.files[0], tuple(dict.fromkeys((*args.import_dirs, *old.import_dirs)))) for old in found
    ]


def _check(targets: list[_Target], console: Console) -> int:
    stale = False
    for parser, _, _ in targets:
        if why := Generated.read(parser).staleness() if parser.exists() else "does not exist":
            console.error(f"{parser} {why}; run `formatkit compile`")
            stale = True
    if not stale:
        console.line(f"{plural(len(targets), 'parser')} up to date")
    return int(stale)


def _generate(targets: list[_Target], console: Console) -> int:
    status = 0
    for target, built in zip(targets, building.build_all([target[1:] for target in targets]), strict=True):
        if isinstance(built, UsageError):
            console.error(str(built))
            status = 2
            continue
        target.parser.parent.mkdir(parents=True, exist_ok=True)
        generated = Generated.of(target.parser, built.code, built.files, target.import_dirs)
        target.parser.write_text(generated.text(), encoding="utf-8", newline="\n")
        console.line(console.paint(f"wrote {target.parser}"))
    return status
