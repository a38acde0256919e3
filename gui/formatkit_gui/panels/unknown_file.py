"""Stands in place of the tree for a file that no format takes: what is known of it, and how to go on."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from formatkit import Signature, byte_count
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.choice import Choice
from formatkit_gui.widgets.parts import Line, column, frame, label, row, sentence
from formatkit_gui.widgets.rows import Heading, ListView

_LONGEST_FAULT = 600
_STEPS = {
    "open_spec": ("Choose a spec…", "Decode the whole file with a Kaitai .ksy"),
    "decode": ("Decode at the cursor…", "Apply any format that is installed or in your library"),
    "add_specs": ("Add a folder of specs…", "Its formats are recognised from then on, as with Kaitai's gallery"),
    "new_spec": ("Start a new spec…", "The tree follows as you type"),
}


class UnknownFile(QFrame):
    """`command_chosen` gives the name of one of the window's commands."""

    command_chosen = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.verdict, self.faults = label(wrap=True), label(role="alarm", wrap=True)
        self.tally = Line("muted")
        digits = session.spaces.main.map.gutter_digits + len("0x")
        self.signatures = ListView(
            [
                Heading[Signature]("Address", lambda signature: hex(signature.at), digits, code=True),
                Heading[Signature]("Starts like", lambda signature: signature.name),
                Heading[Signature]("Click to", _effect, len("see its bytes")),
            ]
        )
        steps = [Choice(*texts, partial(self.command_chosen.emit, name)) for name, texts in _STEPS.items()]
        inside = frame(row(label("Inside it", "heading"), self.tally, margins=(10, 6)), "footer")
        onward = column(row(label("How to go on", "heading"), margins=(10, 4)), *steps, margins=(0, 4))
        top = column(self.verdict, self.faults, margins=(10, 10), spacing=6)
        self.setLayout(layout := column(top, inside, self.signatures, frame(onward, "footer")))
        layout.setStretchFactor(self.signatures, 1)
        self.setFocusProxy(self.signatures)
        self.signatures.chosen.connect(self._go_to)
        session.recognition.changed.connect(self._show)

    def _show(self) -> None:
        session, recognition = self._session, self._session.recognition
        named, faults, glance = session.input.source.identified, recognition.fit.faults, recognition.glance
        size = byte_count(session.spaces.main.map.present)
        unknown = f"This file of {size} is shown as bytes" + ("." if faults else ", since no format recognises it.")
        self.verdict.setText(sentence(f"this is {named}.") if named else unknown)
        self.faults.setText("\n".join(sentence(fault[:_LONGEST_FAULT]) for fault in faults))
        self.faults.setVisible(bool(faults))
        self.tally.setText(glance.search_text if glance else "")
        self.signatures.show_rows(glance.signatures if glance else [])
        self.signatures.placeholder = self._why_none()

    def _why_none(self) -> str:
        recognition = self._session.recognition
        if recognition.is_glancing:
            return "Looking for signatures…"
        if recognition.was_cancelled:
            return "The search was cancelled; press F5 to run it again."
        return "Nothing in it starts as a known format does." if recognition.glance else "It was not searched."

    def _go_to(self, signature: Signature) -> None:
        # The bytes show even if the format turns out to be broken.
        self._session.selection.jump(self._session.spaces.main, signature.at, signature.size)
        if signature.is_format:
            self._session.navigator.show(Target(signature.name, signature.at))


def _effect(signature: Signature) -> str:
    return "decode it" if signature.is_format else "see its bytes"
