"""From specs to the code of their parsers."""

from __future__ import annotations

import pprint
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from formatkit.errors import UsageError
from formatkit.kaitai import outline
from formatkit.kaitai.compiler import run_compiler
from formatkit.kaitai.document import Document, read_with_imports
from formatkit.kaitai.rewrite import OutsideCodeError, join_modules

_PROBLEM = re.compile(r"(?P<file>\S+): /(?P<keys>.*?):\s+error: (?P<cause>.*)", re.DOTALL)


@dataclass(frozen=True)
class Built:
    """The code for a spec, and the files that it came from: the spec, then its imports."""

    code: str
    files: tuple[Path, ...]


def build(documents: list[Document]) -> Built:
    """Compile a spec with its imports."""
    return _assemble(documents, run_compiler([_job(documents)])[0])


def build_all(specs: Sequence[tuple[Path, Sequence[Path]]]) -> list[Built | UsageError]:
    """Compile specs, each with its import folders, in one run of the compiler. A faulty one gives its error."""
    results: dict[int, Built | UsageError] = {}
    jobs = {}
    for index, (spec, import_dirs) in enumerate(specs):
        try:
            documents = read_with_imports(spec, import_dirs)
            jobs[index] = documents, _job(documents)
        except UsageError as error:
            results[index] = error
    outputs = run_compiler([job for _, job in jobs.values()]) if jobs else []
    for (index, (documents, _)), output in zip(jobs.items(), outputs, strict=True):
        try:
            results[index] = _assemble(documents, output)
        except UsageError as error:
            results[index] = error
    return [results[index] for index in range(len(specs))]


def _job(documents: list[Document]) -> dict[str, Any]:
    for document in documents:
        for keys in document.lines:
            if keys[-3::2] == ("params", "id") and document.at(keys) == "self":
                raise document.error(keys, "in a Python parser no parameter can be called self; rename it")
    return {"root": documents[0].id, "specs": {document.id: outline.for_compiler(document) for document in documents}}


def _assemble(documents: list[Document], output: dict[str, Any]) -> Built:
    if "error" in output:
        raise _compiler_error(documents, output["error"])
    try:
        classes = join_modules({name.removesuffix(".py"): code for name, code in sorted(output["files"].items())})
    except OutsideCodeError as error:
        cause = f"the opaque type {error} needs a hand-written class; describe it in {error}.ksy instead"
        raise documents[0].error(("meta", "ks-opaque-types"), cause) from None
    except SyntaxError as error:
        raise documents[0].error((), f"the compiler wrote code that is not Python: {error.text}") from None
    classes = outline.restore_wide_enums(classes, documents)
    spec = pprint.pformat(outline.for_adapter(documents), width=120, sort_dicts=False)
    return Built(f"{classes}\n\nSPEC = {spec}\n", tuple(document.path for document in documents))


def _compiler_error(documents: list[Document], message: str) -> UsageError:
    if undecided := re.search(r"TypeUndecidedError: (\w+)", message):
        places = ((doc, keys) for doc in documents for keys in doc.lines if keys[-2:] == ("instances", undecided[1]))
        document, keys = next(places, (documents[0], ()))
        return document.error(keys, f"the type of {undecided[1]} can't be worked out; does it depend on itself?")
    if not (problem := _PROBLEM.search(message)):
        return documents[0].error((), f"the compiler failed: {' '.join(message.split())}")
    document = next((document for document in documents if document.id == problem["file"]), documents[0])
    return document.error(tuple(problem["keys"].split("/")), " ".join(problem["cause"].split()))
