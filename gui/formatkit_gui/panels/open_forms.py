"""The forms that open an input with options, and that pick a running process."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QComboBox, QLayout, QLineEdit, QPushButton, QWidget

import formatkit
from formatkit import ProcessEntry, UsageError, parse_address
from formatkit_gui.state.request import Request
from formatkit_gui.widgets.forms import Form, ask_path
from formatkit_gui.widgets.parts import entry, label, row
from formatkit_gui.widgets.rows import Heading, ListView

_LIST_SIZE = 680, 320


class OptionsForm(Form):
    """It starts from the request that is open, so that it also serves to supply what that lacks."""

    def __init__(self, parent: QWidget, request: Request | None, then: Callable[[Request], object]) -> None:
        super().__init__(parent, "Open with options", "Open")
        self._request = request or Request("")
        self._then = then
        given = self._request.keywords
        self.location = QLineEdit(maxLength=1 << 24, placeholderText="A file, a folder, pid:1234 or hex:cafebabe")
        self.location.setText(self._request.location)
        self.base = QLineEdit("" if given.get("base") is None else hex(given["base"]), placeholderText="0")
        self.endian = _choice({"Little-endian, or as it says": None, "Big-endian": "big"}, given.get("endian"))
        self.word_size = _choice({"8 bytes, or as it says": None, "4 bytes": 4}, given.get("word_size"))
        self.raw = QCheckBox("Take it as &raw bytes, whatever it looks like")
        self.raw.setChecked(bool(given.get("raw")))
        self._sysroots = [str(root) for root in given.get("sysroots") or ()]
        self.sysroot = QLineEdit("".join(self._sysroots[:1]), placeholderText="The folder with the dump's libraries")
        self.hs_err = QLineEdit(str(given.get("hs_err") or ""), placeholderText="HotSpot's report of the crash")
        self.fields.addRow("Input", self._browsing(self.location))
        self.fields.addRow("&Base", self.base)
        self.fields.addRow("Byte &order", self.endian)
        self.fields.addRow("&Word size", self.word_size)
        self.fields.addRow("", self.raw)
        self.fields.addRow("--sysroot", self._browsing(self.sysroot, folder=True))
        self.fields.addRow("--hs-err", self._browsing(self.hs_err))
        self.location.selectAll()
        self.location.setFocus()

    def submit(self) -> None:
        if (location := self.location.text().strip()) in ("", "-"):
            raise UsageError("name a file or a folder, or write pid: and a number, or hex: and some digits")
        keywords = {
            "base": parse_address(self.base.text()) if self.base.text().strip() else None,
            "endian": self.endian.currentData(),
            "word_size": self.word_size.currentData(),
            "raw": self.raw.isChecked(),
            "sysroots": list(filter(None, [self.sysroot.text().strip(), *self._sysroots[1:]])),
            "hs_err": self.hs_err.text().strip() or None,
        }
        request = self._request if location == self._request.location else Request(location)
        self._then(replace(request, keywords={**request.keywords, **keywords}))

    def _browsing(self, field: QLineEdit, folder: bool = False) -> QLayout:
        def take(path: Path) -> None:
            field.setText(str(path))

        button = QPushButton("Browse…", autoDefault=False)
        button.clicked.connect(lambda: ask_path(self, "Choose", take, near=self._request.path, folder=folder))
        field.setMinimumWidth(self.fontMetrics().horizontalAdvance("0" * 44))
        return row(field, button)


class ProcessForm(Form):
    """JVMs come first."""

    def __init__(self, parent: QWidget, then: Callable[[Request], object]) -> None:
        super().__init__(parent, "Open a process", "Open")
        self._then = then
        self._all = sorted(formatkit.running_processes(), key=lambda each: not _is_java(each))
        self.filter = entry("Filter by command or id", "filter")
        self.list = ListView(
            [
                Heading[ProcessEntry]("Id", lambda each: str(each.pid), 8, right=True),
                Heading[ProcessEntry]("Command", lambda each: each.command_line),
            ],
            "No process that you may read matches.",
        )
        self.list.setMinimumSize(*_LIST_SIZE)
        for part in (self.filter, self.list, label("A process is only read, and keeps running.", "muted")):
            self.fields.addRow(part)
        self.filter.textChanged.connect(self._show)
        self.list.entered_row.connect(self.try_to_submit)
        self._show("")
        self.filter.setFocus()

    def submit(self) -> None:
        if self.list.current is None:
            raise UsageError("choose a process")
        self._then(Request(f"pid:{self.list.current.pid}"))

    def _show(self, wanted: str) -> None:
        wanted = wanted.strip().casefold()
        matches = [each for each in self._all if wanted in f"{each.pid} {each.command_line}".casefold()]
        self.list.show_rows(sorted(matches, key=lambda each: str(each.pid) != wanted), None)
        if matches:
            self.list.mark(0)


def _is_java(process: ProcessEntry) -> bool:
    return Path(process.command_line.partition(" ")[0]).name == "java"


def _choice(choices: dict[str, Any], chosen: object) -> QComboBox:
    box = QComboBox()
    for text, value in choices.items():
        box.addItem(text, value)
    box.setCurrentIndex(max(0, box.findData(chosen)))
    return box
