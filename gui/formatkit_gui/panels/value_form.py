"""The form that edits a field by its value."""

from __future__ import annotations

from PySide6.QtWidgets import QLineEdit, QWidget

from formatkit import FormatkitError, UsageError, printable
from formatkit_gui.state.session import Session
from formatkit_gui.state.values import encoded, typed_text
from formatkit_gui.widgets.forms import Form
from formatkit_gui.widgets.parts import Line, label
from formatkit_gui.widgets.theme import code_font


class ValueForm(Form):
    """It shows the bytes that it would write."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        if (item := session.navigator.item) is None or item.span:
            raise UsageError("select a field in the tree to edit its value")
        encoded(item.node, item.space.memory, typed_text(item.node))
        super().__init__(parent, "Edit the value", "Write")
        self._session = session
        self._item = item
        self.value = QLineEdit(maxLength=1 << 20, text=typed_text(item.node))
        self.bytes = Line("muted")
        self.bytes.setFont(code_font())
        self.fields.addRow("Field", label(printable(f"{item.path or item.label}  ({item.type})")))
        self.fields.addRow("&Value", self.value)
        self.fields.addRow("Bytes", self.bytes)
        self.value.textChanged.connect(self._preview)
        self._preview()
        self.value.selectAll()
        self.value.setFocus()

    def submit(self) -> None:
        self._session.edits.write(self._item.space, self._item.at or 0, self._encoded())

    def _encoded(self) -> bytes:
        return encoded(self._item.node, self._item.space.memory, self.value.text())

    def _preview(self) -> None:
        try:
            self.bytes.setText(self._encoded().hex(" "))
        except FormatkitError:
            self.bytes.setText("")
