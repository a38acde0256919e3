"""The form that applies any format at an address, built from what the format declares."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QPushButton, QWidget

from formatkit import Format, Option, UsageError, parse_address, printable
from formatkit_gui.state.recognition import is_plain
from formatkit_gui.state.request import Target, is_spec
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.forms import Form, ask_for_spec
from formatkit_gui.widgets.icons import icon
from formatkit_gui.widgets.parts import column, entry, frame, label, named, on_keys, row, sentence
from formatkit_gui.widgets.rows import Heading, ListView
from formatkit_gui.widgets.theme import colours

_FIXED_ROWS = 4
_HELP_WIDTH = 62
_NAME_WIDTH = 20
_FORMATS_SHOWN = 7


class _Offer(NamedTuple):
    """`name` may be the path of a spec. It `fits` if the bytes at the cursor start as it does."""

    name: str
    summary: str
    fits: bool = False


class DecodeAsForm(Form):
    """The formats that fit the bytes come first. No spec of the library is compiled until it is applied."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Decode here as", "Decode")
        self._session = session
        self._space = session.selection.space
        self._chosen: Format | None = None
        self._looked_up: _Offer | None = None
        self._offers = _offers(session)
        self.editors: dict[str, QLineEdit | QComboBox] = {}
        self.address = QLineEdit(f"{session.selection.cursor:#x}")
        self.filter = entry("Type a part of its name or title", "find")
        self.browse = QPushButton("Your own .ksy…", autoDefault=False)
        self.formats = ListView(
            [
                Heading[_Offer]("Name", lambda offer: Path(offer.name).name, _NAME_WIDTH, icon=_mark_of),
                Heading[_Offer]("Title", lambda offer: sentence(offer.summary)),
            ],
            "No format has that in its name or title.",
        )
        self.formats.horizontalHeader().hide()
        self.formats.setFixedHeight(_FORMATS_SHOWN * self.formats.verticalHeader().defaultSectionSize())
        self._summary = _help("")
        self.fields.addRow("&Address", self.address)
        self.fields.addRow("Format", row(self.filter, self.browse))
        self.fields.addRow("", frame(column(self.formats), "panel"))
        self.fields.addRow("", self._summary)
        self.filter.textChanged.connect(lambda: self._list())
        for keys, step in (("Down", 1), ("Up", -1)):
            on_keys(self.filter, keys, partial(self.formats.pick_next, step))
        self.formats.chosen.connect(self._choose)
        self.formats.entered_row.connect(self.try_to_submit)
        session.specs.changed.connect(self._look_up)
        self.browse.clicked.connect(lambda: ask_for_spec(self, lambda path: self._offer(str(path))))
        self.finished.connect(lambda: session.jobs.drop("format"))
        # The format on show is the likeliest, unless the bytes start as only others do.
        shown = session.navigator.outline.target.format if session.navigator.outline else ""
        fitting = [offer.name for offer in self._offers if offer.fits]
        self._offer(shown if is_spec(shown) or shown in fitting or not fitting else "")
        self.filter.setFocus()

    def submit(self) -> None:
        if self.formats.current is None:
            raise UsageError("choose a format")
        if self._chosen is None:
            raise UsageError(self.complaint.text() or "the format is not ready yet")
        options = {}
        for option in self._chosen.options:
            editor = self.editors[option.name]
            if text := editor.text().strip() if isinstance(editor, QLineEdit) else editor.currentData():
                options[option.name] = option.convert(text)
            elif option.required:
                raise UsageError(f"{self._chosen.name} needs a value for {option.name}")
        name, at, input = self.formats.current.name, parse_address(self.address.text()), self._space.input
        is_whole = self._chosen.gives_way and input is not None and is_plain(input) and at == input.start
        self._session.navigator.show(Target(name, None if is_whole else at, options, self._space.member))

    def _offer(self, name: str) -> None:
        if is_spec(name) and all(offer.name != name for offer in self._offers):
            self._offers.insert(0, _Offer(name, "your own spec"))
        self.filter.clear()
        self._list(name)

    def _list(self, chosen: str = "") -> None:
        """Of those that have the filter's text, the ones whose name starts with it come first."""
        wanted = self.filter.text().strip().casefold()
        offers = [offer for offer in self._offers if wanted in f"{offer.name} {offer.summary}".casefold()]
        offers.sort(key=lambda offer: (offer.name != wanted, not offer.name.startswith(wanted)))
        self.formats.show_rows(offers, None)
        if offers:
            self.formats.centre_on(next((row for row, offer in enumerate(offers) if offer.name == chosen), 0))
        self._look_up()

    def _choose(self, offer: _Offer) -> None:
        """Picking it again, as Enter does, keeps the options that were typed."""
        if offer != self._looked_up:
            self._look_up()

    def _look_up(self) -> None:
        session, self._looked_up = self._session, self.formats.current
        name = self._looked_up.name if self._looked_up else ""
        self._show_options(None)
        session.jobs.drop("format")
        if is_spec(name):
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
        previous: QWidget = self.formats
        for option in format.options if format else ():
            editor, help = self.editors[option.name], _help(option.help)
            self.fields.addRow(label(printable(option.name)), column(editor, help, spacing=2))
            self.setTabOrder(previous, editor)
            previous = editor


def _offers(session: Session) -> list[_Offer]:
    space, cursor = session.selection.space, session.selection.cursor
    at_start = space is session.spaces.main and cursor == session.input.start
    offers = []
    for name, format in session.input.registry.formats.items():
        magic = getattr(format, "magic", None)
        starts_so = isinstance(magic, bytes) and any(magic) and space.memory.peek(cursor, len(magic)).data == magic
        is_recognised = at_start and format in session.recognition.fit.formats
        offers.append(_Offer(name, format.summary, starts_so or is_recognised))
    return sorted(offers, key=lambda offer: (not offer.fits, offer.name))


def _mark_of(offer: _Offer) -> QIcon:
    return icon("sound", colours().accent if offer.fits else "none")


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
