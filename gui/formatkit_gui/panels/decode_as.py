"""The form that applies any format at an address, built from what the format declares."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QPushButton, QWidget

from formatkit import Format, Option, UsageError, parse_address, printable
from formatkit_gui.state.request import Target, is_spec
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.forms import Form, ask_path
from formatkit_gui.widgets.parts import column, label, named, row, sentence

_FIXED_ROWS = 3
_HELP_WIDTH = 62


class DecodeAsForm(Form):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Decode here as", "Decode")
        self._session = session
        self._member = session.selection.space.member
        self._chosen: Format | None = None
        self.editors: dict[str, QLineEdit | QComboBox] = {}
        self.format = QComboBox()
        self.address = QLineEdit(f"{session.selection.cursor:#x}")
        self.browse = QPushButton("Your own .ksy…", autoDefault=False)
        self._summary = _help("")
        chooser = row(self.format, self.browse)
        chooser.setStretch(0, 1)
        self.fields.addRow("&Address", self.address)
        self.fields.addRow("Format", chooser)
        self.fields.addRow("", self._summary)
        for name in sorted(session.input.registry.formats):
            self.format.addItem(printable(name), name)
        self.format.currentIndexChanged.connect(self._look_up)
        session.specs.changed.connect(self._look_up)
        self.browse.clicked.connect(self._browse)
        self.finished.connect(lambda: session.jobs.drop("format"))
        if outline := session.navigator.outline:
            self._offer(outline.target.format)
        self._look_up()
        self.format.setFocus()

    def submit(self) -> None:
        if self._chosen is None:
            raise UsageError(self.complaint.text() or "the format is not ready yet")
        options = {}
        for option in self._chosen.options:
            editor = self.editors[option.name]
            if text := editor.text().strip() if isinstance(editor, QLineEdit) else editor.currentData():
                options[option.name] = option.convert(text)
            elif option.required:
                raise UsageError(f"{self._chosen.name} needs a value for {option.name}")
        target = Target(self.format.currentData(), parse_address(self.address.text()), options, self._member)
        self._session.navigator.show(target)

    def _browse(self) -> None:
        ask_path(self, "Choose a Kaitai spec", lambda path: self._offer(str(path)), kinds="Kaitai specs (*.ksy)")

    def _offer(self, format: str) -> None:
        if self.format.findData(format) < 0 and is_spec(format):
            self.format.addItem(printable(Path(format).name), format)
        self.format.setCurrentIndex(max(0, self.format.findData(format)))

    def _look_up(self) -> None:
        session, name = self._session, self.format.currentData()
        self._show_options(None)
        session.jobs.drop("format")
        if name and is_spec(name):
            self._summary.setText("Compiling…")
            session.jobs.run(
                "format",
                lambda: session.navigator.locator.resolve(session.input, name)[0],
                self._show_options,
                failed=self._refuse,
            )
        elif name:
            self._show_options(session.input.registry.formats[name])

    def _refuse(self, message: str) -> None:
        self._summary.clear()
        self.complaint.setText(sentence(f"{message}; it is compiled again when it is saved"))

    def _show_options(self, format: Format | None) -> None:
        while self.fields.rowCount() > _FIXED_ROWS:
            self.fields.removeRow(_FIXED_ROWS)
        self._chosen = format
        self.complaint.clear()
        self._summary.setText(sentence(format.summary) if format else "")
        self.editors = {option.name: _editor(option) for option in (format.options if format else ())}
        previous: QWidget = self.browse
        for option in format.options if format else ():
            editor, help = self.editors[option.name], _help(option.help)
            self.fields.addRow(label(printable(option.name)), column(editor, help, spacing=2))
            self.setTabOrder(previous, editor)
            previous = editor


def _help(text: str) -> QLabel:
    made = label(sentence(text), "muted", wrap=True)
    made.setFixedWidth(made.fontMetrics().horizontalAdvance("0" * _HELP_WIDTH))
    return made


def _editor(option: Option) -> QLineEdit | QComboBox:
    unset = "required" if option.required else "not set" if option.default is None else f"default: {option.default}"
    choices = ("true", "false") if option.kind == "boolean" else option.choices
    if not choices:
        return named(QLineEdit(placeholderText=unset), option.name)
    editor = named(QComboBox(), option.name)
    editor.addItem(f"({unset})", "")
    for choice in choices:
        editor.addItem(printable(choice), choice)
    return editor
