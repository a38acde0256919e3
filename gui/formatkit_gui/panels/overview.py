"""The first page of an open input: what it is, what it lacks, what is in it and what is damaged."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QFrame, QLabel, QLayout, QScrollArea, QWidget

from formatkit import Info, MasterDetail, Sizes, byte_count, plural, printable
from formatkit_gui.panels.findings import verdict, where
from formatkit_gui.panels.views import panel_name
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.choice import Choice, LinkLine
from formatkit_gui.widgets.icons import icon, severity_icon
from formatkit_gui.widgets.parts import Line, column, frame, label, refill, row, sentence, tool_button
from formatkit_gui.widgets.theme import colours

_FINDINGS_SHOWN = 3
_LACKS_SHOWN = 6
_LINES_OF_A_FACT = 6
_LONGEST_LINE = 1000
_OWN_CARDS = ("missing", "warning", "formats")


class Overview(QScrollArea):
    format_chosen = Signal(str)
    finding_chosen = Signal(object)
    panel_chosen = Signal(str)
    options_chosen = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(widgetResizable=True)
        self._session = session
        title, self.subtitle = Line("title"), Line("lead")
        title.setText(session.request.title)
        self._formats, self._findings, self._lacks = column(), column(), column(margins=(10, 4), spacing=8)
        self._facts = QFormLayout(horizontalSpacing=16, verticalSpacing=7)
        self._facts.setContentsMargins(10, 4, 10, 6)
        self._tally, self._hint = label(role="muted"), label("Choose a format to see its rows", "muted")
        self._lacks_card = _card("What it lacks", self._lacks, role="warning")
        self._problem = label(wrap=True)
        self._problem_card = frame(row(self._problem, margins=(18, 14)), "warning")
        self._summaries, self._views = column(spacing=16), column()
        self._views_card = _card("Look at", self._views)
        self._supply = LinkLine("Supply the files…", "File → Open with Options", self.options_chosen.emit)
        answers = column(_card("Findings", self._findings, self._tally), self._lacks_card, spacing=16)
        facts = _card("What it is", column(self._facts, self._supply))
        halves = row(spacing=16)
        halves.addLayout(column(self._summaries, answers, facts, None, spacing=16), 3)
        halves.addLayout(
            column(self._views_card, _card("What is in it", self._formats, self._hint), None, spacing=16), 2
        )
        page = frame(
            column(column(title, self.subtitle, spacing=4), self._problem_card, halves, margins=(28, 22), spacing=18)
        )
        page.setMaximumWidth(1400)
        self.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.setWidget(page)
        session.survey.described.connect(self._show_facts)
        session.survey.described.connect(self._show_summaries)
        session.survey.listed.connect(self._show_formats)
        session.survey.described.connect(self._show_findings)
        session.findings.changed.connect(self._show_findings)
        for show in (self._show_facts, self._show_formats, self._show_findings):
            show()

    def _show_facts(self) -> None:
        survey, info = self._session.survey, self._session.survey.info
        self.subtitle.setText(_summary(info) if info else "" if survey.problem else "Looking at what it is…")
        while self._facts.rowCount():
            self._facts.removeRow(0)
        facts = [("location", [self._session.request.location])]
        facts += [fact for fact in (info.facts() if info else ()) if fact[0] not in _OWN_CARDS]
        facts = [fact for fact in facts if not (survey.summaries and fact[0] == "stack")]
        advice = str([facts, info and info.missing, info and info.warnings])
        self._supply.setVisible("--sysroot" in advice or "--hs-err" in advice)
        for name, lines in facts:
            caption = label(printable(name), "muted")
            caption.setAlignment(Qt.AlignmentFlag.AlignTop)
            self._facts.addRow(caption, _paragraph(lines))
        lacks = [*map(str, info.missing), *info.warnings] if info else []
        refill(self._lacks, [_paragraph([sentence(lack)]) for lack in lacks[:_LACKS_SHOWN]])
        if len(lacks) > _LACKS_SHOWN:
            self._lacks.addWidget(
                label(f"And {len(lacks) - _LACKS_SHOWN:,} more, which `formatkit info` names", "muted")
            )
        self._lacks_card.setVisible(bool(lacks))
        self._problem.setText(sentence(survey.problem))
        self._problem_card.setVisible(bool(survey.problem))

    def _show_summaries(self) -> None:
        cards: list[QWidget] = []
        for title, lines in self._session.survey.summaries.items():
            links = [
                LinkLine(
                    line.text,
                    line.aside,
                    partial(self._session.navigator.open_link, line.link) if line.link else None,
                    severity_icon(line.severity) if line.severity else None,
                )
                for line in lines
            ]
            cards.append(_card(printable(title), column(*links)))
        refill(self._summaries, cards)

    def _show_formats(self) -> None:
        views: list[QWidget] = [
            Choice(view.title, sentence(view.about), partial(self.panel_chosen.emit, panel_name(each.format, view)))
            for each in self._session.survey.listings.values()
            for view in each.format.views
            if isinstance(view, MasterDetail | Sizes)
        ]
        refill(self._views, views)
        self._views_card.setVisible(bool(views))
        choices: list[QWidget] = [
            Choice(
                name, sentence(each.problem or each.format.summary), partial(self.format_chosen.emit, name), each.count
            )
            for name, each in self._session.survey.listings.items()
        ]
        space_map = self._session.spaces.main.map
        if space_map.regions:
            detail = f"The bytes themselves, in {plural(len(space_map.regions), 'region')}"
            choices.append(
                Choice("memory", detail, partial(self.panel_chosen.emit, "regions"), byte_count(space_map.present))
            )
        refill(self._formats, choices)
        self._hint.setVisible(bool(self._session.survey.listings))

    def _show_findings(self) -> None:
        findings = self._session.findings
        self._tally.setText(findings.tally)
        parts: list[QWidget] = [
            Choice(
                sentence(finding.message),
                " at ".join(filter(None, (finding.format, where(finding)))),
                partial(self.finding_chosen.emit, finding),
                icon=severity_icon(finding.severity),
            )
            for finding in findings.all[:_FINDINGS_SHOWN]
        ]
        if len(findings.all) > _FINDINGS_SHOWN:
            parts.append(Choice("All findings", findings.tally, partial(self.panel_chosen.emit, "findings")))
        if not parts:
            survey, tree_is_checked = self._session.survey, self._session.navigator.damage.is_complete
            is_sound = survey.findings is not None and bool(survey.listings)
            is_sound = tree_is_checked if survey.leaves_it_to_the_tree else is_sound
            marks = [QLabel(pixmap=icon("sound", colours().accent).pixmap(16))] if is_sound else []
            parts.append(frame(row(*marks, label(verdict(self._session)), None, margins=(10, 6))))
        refill(self._findings, [*self._crash(), *parts])

    def _crash(self) -> list[QWidget]:
        info = self._session.survey.info
        if not (info and (crash := info.crash) and crash.pc is not None):
            return []
        summaries = self._session.survey.summaries.values()
        if any(line.link and line.link.at == crash.pc for lines in summaries for line in lines):
            return []
        go = partial(self._session.navigator.go_to, crash.pc)
        title = " in ".join(filter(None, (f"The process got {crash.signal}", crash.where)))
        return [
            Choice(title, "; ".join(filter(None, (f"pc {crash.pc:#x}", crash.cause))), go, icon=severity_icon("error"))
        ]


def _card(title: str, body: QLayout, aside: QLabel | None = None, role: str = "card") -> QFrame:
    top = row(label(title, "heading"), None, *filter(None, [aside]), margins=(10, 6))
    return frame(column(top, body, margins=(8, 8), spacing=2), role)


def _paragraph(lines: list[str]) -> QWidget:
    """Of many lines it shows the first few, and a button for the rest."""
    shown = [printable(line[:_LONGEST_LINE]) + "…" * (len(line) > _LONGEST_LINE) for line in lines]
    text = label("\n".join(shown[:_LINES_OF_A_FACT]), wrap=True)
    if len(shown) <= _LINES_OF_A_FACT:
        return text
    more = tool_button(f"Show all {len(shown):,}", partial(text.setText, "\n".join(shown)))
    more.setProperty("role", "link")
    more.clicked.connect(more.hide)
    return frame(column(text, row(more, None), spacing=3))


def _summary(info: Info) -> str:
    vm = " ".join(filter(None, (info.vm, info.version)))
    crash = f"ended by {info.crash.signal}" if info.crash else None
    return "  ·  ".join(filter(None, (vm, info.arch, info.container, crash)))
