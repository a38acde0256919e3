"""The status bar: the selection, the edits, the findings, and the progress of what the user waits for."""

from __future__ import annotations

import time

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QProgressBar, QStatusBar, QWidget

from formatkit import plural, printable
from formatkit_gui.jobs import Jobs
from formatkit_gui.state.session import Session
from formatkit_gui.timers import every
from formatkit_gui.widgets.icons import severity_icon
from formatkit_gui.widgets.parts import frame, label, row, sentence, tool_button

_MS_BETWEEN_UPDATES = 100
_MS_A_NOTE = 6000
_QUIET_SECONDS = 0.25
_STEPS = 1000


class StatusBar(QStatusBar):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__(sizeGripEnabled=False)
        self._jobs = jobs
        self.task = label(role="muted")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedWidth(140)
        self.cancel = tool_button("Cancel", jobs.cancel, "Stop this work (Esc)")
        self.progress = frame(row(self.task, self._bar, self.cancel))
        self.addPermanentWidget(self.progress)
        self.progress.hide()
        self.setFixedHeight(self.cancel.sizeHint().height() + 6)
        every(_MS_BETWEEN_UPDATES, self.show_progress, self)

    def note(self, message: str) -> None:
        self.showMessage(sentence(message), _MS_A_NOTE)

    def show_progress(self) -> None:
        waited_for = [job for job in self._jobs.labelled() if time.monotonic() - job.asked_at > _QUIET_SECONDS]
        self.progress.setVisible(bool(waited_for))
        if waited_for:
            job = waited_for[-1]
            self.task.setText(printable(": ".join(filter(None, (job.label, job.task)))[:90]))
            self._bar.setRange(0, _STEPS if job.total else 0)
            self._bar.setValue(min(_STEPS, _STEPS * job.done // job.total) if job.total else 0)


class SessionStatus(QWidget):
    findings_chosen = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.selection = label(role="muted")
        self.edits = label(role="edited")
        self.findings = tool_button("", self.findings_chosen.emit, "Show the findings")
        self.findings.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setLayout(row(self.findings, self.selection, self.edits, margins=(6, 0), spacing=16))
        for signal in (session.selection.changed, session.bytes_changed, session.findings.changed):
            signal.connect(self._show)
        self._show()

    def _show(self) -> None:
        selection, findings = self._session.selection, self._session.findings
        selected = f"  ·  {plural(selection.size, 'byte')} selected from {selection.start:#x}"
        self.selection.setText(f"Cursor at {selection.cursor:#x}{selected if selection.size > 1 else ''}")
        edited = sum(len(data) for _, data in selection.space.memory.edits())
        self.edits.setText(f"{plural(edited, 'byte')} edited; the input is unchanged" if edited else "")
        self.findings.setText(findings.tally)
        self.findings.setIcon(severity_icon("error" if findings.errors else "warning") if findings.all else QIcon())
        self.findings.setVisible(bool(findings.all))
