"""Writes a new plugin from the template, whose parser is compiled already so that this needs no Node."""

from __future__ import annotations

import re
from pathlib import Path

from formatkit.errors import UsageError
from formatkit.kaitai.generated import SUFFIX, Generated
from formatkit.kaitai.schema import class_name

_TEMPLATE = Path(__file__).with_name("template")
_NAME = re.compile(r"[a-z][a-z0-9]*([-_.][a-z0-9]+)*")
_LONGEST_NAME = 64


def write_plugin(name: str, folder: Path) -> list[Path]:
    """Write the package for the format `name` into a folder that is new or empty. Returns its files."""
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        rule = f"up to {_LONGEST_NAME} lower-case letters and digits, in words joined by - or _, such as wav or my-log"
        raise UsageError(f"{name!r} can't name a format; use {rule}")
    if name.endswith(".ksy"):
        raise UsageError(f"{name} names a spec; give the format's name, such as {name.removesuffix('.ksy')}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} already exists; remove it, or choose another folder with --into")
    sources = sorted(path for path in _TEMPLATE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    # A parser's header holds the digest of its spec, so it is written last.
    return [_copy(source, name, folder) for source in sorted(sources, key=lambda path: path.name.endswith(SUFFIX))]


def _copy(source: Path, name: str, folder: Path) -> Path:
    target = _target(source, name, folder)
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.suffix == ".bin":
        target.write_bytes(source.read_bytes())
    elif source.name.endswith(SUFFIX):
        template = Generated.read(source)
        spec = _target(source.with_name(template.files[0].name), name, folder)
        target.write_text(Generated.of(target, _renamed(template.code, name), [spec], []).text(), encoding="utf-8")
    else:
        target.write_text(_renamed(source.read_text(encoding="utf-8"), name), encoding="utf-8")
    return target


def _target(source: Path, name: str, folder: Path) -> Path:
    return folder / _renamed(str(source.relative_to(_TEMPLATE)).removesuffix(".tmpl"), name)


def _renamed(text: str, name: str) -> str:
    id = re.sub("[-.]", "_", name)
    spellings = {"my-format": name, "my_format": id, "MyFormat": class_name(id)}
    return re.sub("|".join(spellings), lambda match: spellings[match[0]], text)
