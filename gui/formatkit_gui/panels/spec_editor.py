"""Edits the spec in use. The tree is decoded again as it is typed, and the file is written only on request."""

from __future__ import annotations

import re
from pathlib import Path

from PySide6.QtCore import QIODevice, QSaveFile

from formatkit import InputError, UsageError
from formatkit_gui.state.request import Target, is_spec
from formatkit_gui.state.session import Session
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.forms import SPECS, ask_for_spec, ask_path
from formatkit_gui.widgets.parts import Banner, Line, Panel, bar, tool_button
from formatkit_gui.widgets.yaml_edit import YamlEdit

_MS_BEFORE_DECODING = 400
_START = "meta:\n  id: {id}\n  endian: {endian}\nseq:\n  - id: magic\n    size: {size}\n"
_MAGIC_SIZE = 4


class SpecEditor(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.path: str | None = None
        self._on_disk = ""
        self.text = YamlEdit()
        self.text.setPlaceholderText("Start a new Kaitai spec, or open one. It decodes the bytes as you type.")
        self.text.setReadOnly(True)
        self.name = Line("muted")
        self.fault = Banner()
        self.to_fault = tool_button("To the error", lambda: self.text.go_to_line(self.text.wrong_line or 1))
        self.to_fault.hide()
        self._save = tool_button("Save", lambda: session.attempt(self.save), "Write the spec's file (Ctrl+S)")
        buttons = tool_button("New…", self.ask_for_new), tool_button("Open…", self._ask_to_open), self._save
        self.fill(bar(self.name, self.to_fault, *buttons), self.text, self.fault, focus=self.text)
        self._typing = delayed(_MS_BEFORE_DECODING, self.flush, self)
        self.text.textChanged.connect(self._typing.start)
        session.specs.compiled.connect(self._compiled)

    def ask_for_new(self) -> None:
        session = self._session

        def start(path: Path) -> None:
            path = path if is_spec(path.name) else path.with_name(f"{path.name}.ksy")
            memory, id = session.selection.space.memory, re.sub(r"[^a-z0-9]+|^(?=\d)", "_", path.stem.lower())
            id = id if id[:1].isalpha() else f"format{id}"
            size = memory.present(session.selection.start, _MAGIC_SIZE)
            if session.attempt(
                lambda: self._write(path, _START.format(id=id, endian=f"{memory.endian[0]}e", size=size))
            ):
                self._decode_with(path)

        ask_path(self, "Start a spec", start, near=session.request.path, save_as="my_format.ksy", kinds=SPECS)

    def flush(self) -> None:
        """Take what has been typed as the spec."""
        self._typing.stop()
        draft = None if (text := self._typed()) == self._on_disk else text
        if self.path and draft != self._session.specs.drafts.get(self.path):
            self._session.specs.set_draft(self.path, draft)
        self._show_name()

    def save(self) -> None:
        self.flush()
        for path, text in list(self._session.specs.drafts.items()):
            self._write(Path(path), text)
            self._on_disk = text if path == self.path else self._on_disk
            self._session.specs.set_draft(path, None)
        self._show_name()

    def _typed(self) -> str:
        """Qt's plain text would turn each no-break space into a space."""
        return self.text.document().toRawText().replace("\N{PARAGRAPH SEPARATOR}", "\n")

    def _ask_to_open(self) -> None:
        ask_for_spec(self, self._decode_with, near=self._session.request.path)

    def _decode_with(self, path: Path) -> None:
        selection = self._session.selection
        is_whole = selection.space.input and selection.start == selection.space.input.start
        at = None if is_whole and not self._session.input.source.process else selection.start
        self._session.navigator.show(Target(str(path), at, member=selection.space.member))

    def _write(self, path: Path, text: str) -> None:
        if (input_path := self._session.request.path) and path.exists() and path.samefile(input_path):
            raise UsageError(f"{path} is the input, which is never written; choose another name")
        file = QSaveFile(str(path))
        if not (file.open(QIODevice.OpenModeFlag.WriteOnly) and file.write(text.encode()) >= 0 and file.commit()):
            raise InputError(f"cannot write {path}: {file.errorString()}")

    def _compiled(self, path: str, fault: str) -> None:
        if path != self.path or not (self._typing.isActive() or path in self._session.specs.drafts):
            self._session.attempt(lambda: self._read(path))
        line = re.match(rf"{re.escape(path)}:(\d+):", fault)
        self.text.mark_wrong(int(line[1]) if line else None)
        self.to_fault.setVisible(bool(line))
        self.fault.tell(f"line {fault.removeprefix(f'{path}:')}" if line else fault)

    def _read(self, path: str) -> None:
        """Each spec keeps its own draft, so changing to another loses nothing."""
        self.flush()
        on_disk = Path(path).read_text(encoding="utf-8-sig", errors="replace") if Path(path).is_file() else ""
        self.path, self._on_disk = path, on_disk
        if (text := self._session.specs.drafts.get(path, on_disk)) != self._typed():
            self.text.setPlainText(text)
        self._typing.stop()
        self.text.setReadOnly(False)
        self._show_name()

    def _show_name(self) -> None:
        is_changed = self.path in self._session.specs.drafts
        self.name.setText(Path(self.path).name + ", not saved" * is_changed if self.path else "")
        self._save.setEnabled(is_changed)
