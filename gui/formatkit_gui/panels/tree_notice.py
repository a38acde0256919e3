"""A line above the tree that says how its format was chosen, and offers the others."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QFrame, QMenu, QToolButton

from formatkit import printable
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.parts import Line, column, label, row, sentence, tool_button

_LONGEST_FAULT = 400


class TreeNotice(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "notice")
        self._session = session
        self.text, self.faults = Line(), label(role="alarm", wrap=True)
        self.others = QMenu(self)
        self._choose = tool_button("Take another…")
        self._choose.setMenu(self.others)
        self._choose.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._leave = tool_button("What else is in it", session.navigator.clear)
        for button in (self._choose, self._leave):
            button.setProperty("role", "link")
        self.setLayout(column(row(self.text, self._choose, self._leave), self.faults, margins=(10, 5), spacing=4))
        self.hide()
        session.recognition.changed.connect(self._show)
        session.navigator.tree_changed.connect(self._show)

    def _show(self) -> None:
        recognition, outline = self._session.recognition, self._session.navigator.outline
        names = [format.name for format in recognition.fit.formats]
        is_whole = outline is not None and outline.target.at is None and outline.target.member is None
        others, faults, text = list[str](), list[str](), ""
        if outline and is_whole and names:
            others = [name for name in names if name != outline.target.format]
            if outline.target.format == names[0]:
                faults = [*recognition.fit.faults, *self._session.input.source.warnings]
                is_in_doubt = outline.format.gives_way or others or recognition.fit.faults
                text = f"Recognised as {names[0]}." if is_in_doubt else ""
            text = f"{text} Also fits: {', '.join(others)}".strip() if others else text
        elif outline and not is_whole and recognition.is_unknown and recognition.glance:
            text = "This is a part of a file that no format recognises."
        self.text.setText(text)
        self.faults.setText("\n".join(sentence(fault[:_LONGEST_FAULT]) for fault in faults))
        self.faults.setVisible(bool(faults))
        self.others.clear()
        for name in others:
            show = partial(self._session.navigator.show, Target(name))
            self.others.addAction(printable(name).replace("&", "&&"), show)
        self._choose.setVisible(bool(others))
        self._leave.setVisible(not is_whole)
        self.setVisible(bool(text))
