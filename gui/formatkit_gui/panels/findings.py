"""What is damaged. A click goes to the wrong bytes."""

from __future__ import annotations

from PySide6.QtWidgets import QPlainTextEdit

from formatkit import Finding
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.icons import severity_icon
from formatkit_gui.widgets.parts import Panel, sentence, split
from formatkit_gui.widgets.rows import Heading, ListView


def where(finding: Finding) -> str:
    address = finding.at if finding.damage_at is None else finding.damage_at
    return " ".join(filter(None, (finding.member, None if address is None else f"{address:#x}")))


def verdict(session: Session) -> str:
    """What to say while there is no finding."""
    survey, navigator = session.survey, session.navigator
    if survey.findings is None:
        return "Nothing was checked." if survey.problem else "Checking…"
    if survey.leaves_it_to_the_tree and navigator.outline:
        if navigator.damage.is_complete:
            return "No damage was found in the tree."
        is_cancelled = navigator.reading_on.is_cancelled
        return "The check was cancelled; press F5 to run it again." if is_cancelled else "Checking…"
    if survey.leaves_it_to_the_tree and survey.listings:
        return "Nothing was checked."
    if survey.unchecked:
        return f"No damage was found. `formatkit check --deep` also checks {', '.join(survey.unchecked)}."
    return "No damage was found." if survey.listings else "No format applies by itself, so nothing was checked."


class FindingsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.list = ListView(
            [
                Heading[Finding]("Where", where, 14, code=True, icon=lambda f: severity_icon(f.severity)),
                Heading[Finding]("What is wrong", lambda f: f.message),
            ],
            verdict(session),
        )
        self.detail = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.detail.document().setDocumentMargin(9)
        self.detail.setMinimumHeight(1)
        self.detail.hide()
        self.fill(split(self.list, self.detail, 55, stacked=True), focus=self.list)
        self.list.chosen.connect(self._open)
        session.findings.changed.connect(self._show)

    def choose(self, finding: Finding) -> None:
        if finding in self.list.rows:
            self.list.pick(self.list.rows.index(finding))

    def _show(self) -> None:
        self.list.placeholder = verdict(self._session)
        self.list.show_rows(self._session.findings.all)
        self._explain(self.list.current)

    def _open(self, finding: Finding) -> None:
        self._explain(finding)
        self._session.navigator.show_finding(finding)

    def _explain(self, finding: Finding | None) -> None:
        self.detail.setVisible(finding is not None)
        if finding:
            facts = {"Format": finding.format, "Expected": finding.expected, "Found": finding.found}
            lines = [
                f"{finding.severity.title()}: {finding.message}",
                *(f"{name}: {fact}" for name, fact in facts.items() if fact),
            ]
            self.detail.setPlainText("\n".join(map(sentence, lines)))
