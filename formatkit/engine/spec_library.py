"""The user's library of specs. Each is copied, with its imports, into a folder of its own; none is compiled."""

from __future__ import annotations

import copy
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from filelock import FileLock

from formatkit.engine.spec_index import INDEX, SpecEntry, library_folder, read_index, specs_below, write_index
from formatkit.errors import UsageError
from formatkit.kaitai import outline, recognition
from formatkit.kaitai.document import Document, read_document, read_with_imports
from formatkit.model.text import did_you_mean
from formatkit.progress import Progress, no_progress

_ID = re.compile("[a-z][a-z0-9_]{0,127}")
_RECORD = "spec.json"


class SpecLibrary:
    """The specs that every Registry knows by id. They lie below FORMATKIT_DATA_DIR, or the user's data folder."""

    def __init__(self) -> None:
        self.folder = library_folder()

    def entries(self) -> list[SpecEntry]:
        """Each spec's folder has its entry too, so a damaged index loses nothing."""
        if index := read_index(self.folder / INDEX):
            return index[0]
        records = (read_index(path) for path in sorted(self.folder.glob(f"[a-z]*/{_RECORD}")))
        return [entry for record in records if record for entry in record[0]]

    def add(
        self,
        paths: Iterable[str | os.PathLike[str]],
        import_dirs: Iterable[str | os.PathLike[str]] = (),
        progress: Progress = no_progress,
    ) -> tuple[list[SpecEntry], list[UsageError]]:
        """Add specs and folders of them, in place of any with their ids. Returns those added, and the faults."""
        files, folders = [], [Path(folder) for folder in import_dirs]
        for path in map(Path, paths):
            found = list(specs_below(path)) if path.is_dir() else [str(path)]
            if not found:
                raise UsageError(f"there is no .ksy below {path}")
            files += found
            folders += [path] * path.is_dir()
        specs, faults = survey(list(dict.fromkeys(map(os.path.abspath, files))), folders, progress)
        if specs:
            with self._changing() as entries:
                for entry, documents in specs:
                    self._store(entry, documents)
                    entries[entry.id] = entry
        return [entry for entry, _ in specs], faults

    def remove(self, names: Iterable[str]) -> list[SpecEntry]:
        """Remove specs by id, or by the file or folder that they were added from. Returns them."""
        removed: dict[str, SpecEntry] = {}
        with self._changing() as entries:
            for name in names:
                path = Path(os.path.abspath(name))
                from_there = [entry for entry in entries.values() if Path(entry.origin).is_relative_to(path)]
                if not (named := [entries[name]] if name in entries else from_there if name else []):
                    raise UsageError(
                        f"there is no spec {name!r} among `formatkit specs list`{did_you_mean(name, entries)}"
                    )
                removed |= {entry.id: entry for entry in named}
            for id in removed:
                shutil.rmtree(self._folder_of(id), ignore_errors=True)
                del entries[id]
        return list(removed.values())

    def documents(self, id: str) -> list[Document]:
        """The copies of a spec and its imports, under the paths of the originals."""
        return [
            replace(_with_imports(read_document(stored), imports), path=origin)
            for stored, origin, imports in self._files(id)
        ]

    def changed_originals(self, id: str) -> list[Path]:
        """The files of a spec that are no longer as they were when it was added. One that is gone does not count."""
        changed = []
        for stored, origin, _ in self._files(id):
            with suppress(OSError):
                changed += [origin] * (origin.is_file() and origin.read_bytes() != stored.read_bytes())
        return changed

    def _files(self, id: str) -> list[tuple[Path, Path, list[str]]]:
        folder = self._folder_of(id)
        if not (record := read_index(folder / _RECORD)):
            raise UsageError(f"the library's copy of {id} is damaged; add it again with `formatkit specs add`")
        return [(folder / f"{file['id']}.ksy", Path(file["origin"]), file["imports"]) for file in record[1]["files"]]

    def _folder_of(self, id: str) -> Path:
        if not _ID.fullmatch(id):
            raise UsageError(f"{self.folder / INDEX} is damaged, since {id!r} is no id; delete it")
        return self.folder / id

    @contextmanager
    def _changing(self) -> Iterator[dict[str, SpecEntry]]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock"):
                entries = {entry.id: entry for entry in self.entries()}
                try:
                    yield entries
                finally:
                    write_index(self.folder / INDEX, (entries[id] for id in sorted(entries)))
        except OSError as error:
            raise UsageError(
                f"cannot write the library {self.folder}: {error.strerror}; set FORMATKIT_DATA_DIR"
            ) from None

    def _store(self, entry: SpecEntry, documents: list[Document]) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".") as scratch:
            draft = Path(scratch, entry.id)
            draft.mkdir()
            files = []
            for document in documents:
                shutil.copyfile(document.path, draft / f"{document.id}.ksy")
                imports = document.data["meta"]["imports"]
                files.append({"id": document.id, "origin": os.path.abspath(document.path), "imports": imports})
            write_index(draft / _RECORD, [entry], files=files)
            shutil.rmtree(self._folder_of(entry.id), ignore_errors=True)
            draft.rename(self._folder_of(entry.id))


def survey(
    paths: Sequence[str], import_dirs: Sequence[Path], progress: Progress = no_progress
) -> tuple[list[tuple[SpecEntry, list[Document]]], list[UsageError]]:
    """The entry and documents of each spec that reads, and the faults of the others."""
    specs: dict[str, tuple[SpecEntry, list[Document]]] = {}
    faults = []
    read_once = cache(read_document)
    for done, path in enumerate(paths):
        progress("reading specs", done, len(paths))
        try:
            documents = read_with_imports(Path(path), import_dirs, lambda path: copy.deepcopy(read_once(path)))
            entry = _entry(documents)
            if twin := specs.get(entry.id):
                raise documents[0].error(("meta", "id"), f"{twin[0].origin} has the id {entry.id} too, and is used")
            specs[entry.id] = entry, documents
        except UsageError as fault:
            is_own = str(fault).startswith(path) or str(fault).startswith(f"cannot read the spec {path}")
            faults.append(fault if is_own else UsageError(f"{path}: in an import, {fault}"))
    return list(specs.values()), faults


def _entry(documents: list[Document]) -> SpecEntry:
    for document in documents:
        if not _ID.fullmatch(document.id):
            cause = f"the id {document.id!r} must be lower-case letters, digits and underscores, with a letter first"
            raise document.error(("meta", "id"), cause)
    outline.check_names(documents)
    root = documents[0]
    fixed = [(offset, run.hex()) for offset, run in recognition.fixed_bytes(documents)]
    params = outline.parameters_of(root)
    title = " ".join(outline.title_of(root).split())
    return SpecEntry(root.id, title, recognition.extensions(root), fixed, params, os.path.abspath(root.path))


def _with_imports(document: Document, imports: list[str]) -> Document:
    document.data["meta"]["imports"] = imports
    return document
