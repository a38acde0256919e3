"""Dialogs. None blocks: each calls back when it is accepted."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QFormLayout, QLayout, QMessageBox, QWidget

from formatkit import FormatkitError, printable
from formatkit_gui.widgets.parts import column, label, sentence

SPECS = "Kaitai specs (*.ksy)"

_LEAST_WIDTH = 56


class Form(QDialog):
    """Labelled fields. It stays open, with the reason, for as long as `submit` refuses them."""

    def __init__(self, parent: QWidget, title: str, verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.fields = QFormLayout(horizontalSpacing=12, verticalSpacing=8)
        self.fields.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.complaint = label(role="alarm", wrap=True)
        buttons = QDialogButtonBox()
        buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        buttons.accepted.connect(self.try_to_submit)
        buttons.rejected.connect(self.reject)
        self.complaint.setMinimumWidth(self.fontMetrics().horizontalAdvance("0" * _LEAST_WIDTH))
        layout = column(self.fields, self.complaint, buttons, margins=(18, 16), spacing=8)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)

    def submit(self) -> None:
        raise NotImplementedError

    def resizeEvent(self, event: QResizeEvent) -> None:
        """A form that grows moves up, rather than off the screen."""
        room = self.screen().availableGeometry()
        if self.isVisible() and (over := self.frameGeometry().bottom() - room.bottom()) > 0:
            self.move(self.x(), max(room.top(), self.y() - over))

    def try_to_submit(self) -> None:
        try:
            self.submit()
        except FormatkitError as error:
            self.complaint.setText(sentence(str(error)))
        else:
            self.accept()


def ask_path(
    parent: QWidget,
    title: str,
    then: Callable[[Path], object],
    *,
    near: Path | None = None,
    save_as: str = "",
    folder: bool = False,
    kinds: str = "",
) -> None:
    """Ask for a file or a folder to read or, with a name to `save_as`, for a file to write."""
    dialog = QFileDialog(parent, title, str(near.parent) if near else "", kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if save_as:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.selectFile(save_as)
    else:
        dialog.setFileMode(QFileDialog.FileMode.Directory if folder else QFileDialog.FileMode.ExistingFile)
    dialog.accepted.connect(lambda: then(Path(dialog.selectedFiles()[0])))
    dialog.open()


def ask_for_spec(parent: QWidget, then: Callable[[Path], object], near: Path | None = None) -> None:
    ask_path(parent, "Choose a Kaitai spec", then, near=near, kinds=SPECS)


def ask_before_losing(
    parent: QWidget, what: list[str], discard: Callable[[], object], save: Callable[[], object]
) -> None:
    """Each of `what` is such as "3 edited bytes of a.bin"."""
    box = QMessageBox(QMessageBox.Icon.Warning, "Unsaved work", "", parent=parent, textFormat=Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setText(printable(f"This would lose {' and '.join(what)}."))
    role = QMessageBox.ButtonRole
    acts = {box.addButton("&Save…", role.AcceptRole): save, box.addButton("&Discard", role.DestructiveRole): discard}
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.finished.connect(lambda: acts.get(box.clickedButton(), lambda: None)())  # type: ignore[call-overload]
    box.open()
