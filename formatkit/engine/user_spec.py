"""Any .ksy as a format, compiled on first use."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from formatkit.engine.spec_format import SpecFormat
from formatkit.errors import UsageError
from formatkit.kaitai import building, compiler, field_shapes, loops, outline, recognition, rewrite, schema
from formatkit.kaitai.cache import cache_folder
from formatkit.kaitai.document import Document, read_with_imports


class UserSpec(SpecFormat):
    """`files` are the paths of the spec and of all that it imports."""

    def __init__(self, code: str, files: Iterable[Path], magic: bytes = b"") -> None:
        self.files = tuple(file.absolute() for file in files)
        self._module = ModuleType(self.files[0].name)
        try:
            exec(compile(code, f"<parser of {self.files[0].name}>", "exec"), vars(self._module))
        except (SyntaxError, TypeError, ValueError) as error:
            raise UsageError(f"{self.files[0]}: Python does not accept the spec's parser: {error}") from None
        super().__init__(self._schema.id, self._module.__name__, self._schema.title, magic)

    def _load(self) -> ModuleType:
        return self._module


def load_spec(path: str | os.PathLike[str], import_dirs: Iterable[str | os.PathLike[str]] = ()) -> UserSpec:
    """The format that a .ksy describes. Its options are the spec's parameters.

    Imports are looked for beside the spec that names them, and in `import_dirs`. A faulty spec raises
    UsageError with its file, line and cause. Node is needed only when the spec is new or has changed.
    """
    return compiled(read_with_imports(Path(path), [Path(folder) for folder in import_dirs]))


def compiled(documents: list[Document]) -> UserSpec:
    """The format of a spec, which its imports follow."""
    cached = cache_folder() / f"{_key(documents)}.py"
    if (code := _stored(cached)) is None:
        code = building.build(documents).code
        _store(cached, code)
    return UserSpec(code, [document.path for document in documents], recognition.leading_contents(documents))


def _key(documents: list[Document]) -> str:
    makers = (building, compiler, field_shapes, loops, outline, rewrite, schema)
    made_by = [Path(str(module.__file__)).read_bytes() for module in makers]
    return hashlib.sha256(ascii((made_by, [document.data for document in documents])).encode()).hexdigest()[:32]


def _seal(code: bytes) -> bytes:
    return f"# {hashlib.sha256(code).hexdigest()}".encode()


def _stored(path: Path) -> str | None:
    """None unless it is whole. A crash or a full disk can leave a file empty or cut short."""
    with suppress(OSError):
        seal, _, code = path.read_bytes().partition(b"\n")
        return code.decode() if seal == _seal(code) else None
    return None


def _store(path: Path, code: str) -> None:
    # Another process may read it at any moment, and a cache that can't be written only costs time.
    with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.write_bytes(_seal(code.encode()) + b"\n" + code.encode())
        draft.replace(path)
