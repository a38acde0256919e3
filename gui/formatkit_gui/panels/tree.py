"""The tree with its title, its search, what is to say of the selected node, and a grid if there is one."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent

from formatkit import printable
from formatkit_gui.panels.tree_grid import GridPane
from formatkit_gui.panels.tree_search import TreeSearch
from formatkit_gui.panels.tree_view import TreeView
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.parts import (
    Banner,
    Line,
    Panel,
    bar,
    frame,
    label,
    row,
    sentence,
    tip,
)

_LONGEST_DETAIL = 1000


class TreePanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._navigator = navigator = session.navigator
        self.view = TreeView(session)
        self.title = label("Tree", "heading")
        self._subtitle = Line("muted")
        self.search = TreeSearch(session)
        self.banner = Banner()
        self.detail = label(wrap=True)
        self.detail.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 1)
        self._detail_frame = frame(row(self.detail, margins=(10, 6)), "footer")
        self.grid = GridPane(session)
        top = bar(self.title, self._subtitle, self.search)
        self.fill(top, self.banner, self.view, self.grid, self._detail_frame, focus=self.view)
        navigator.problem.connect(self.banner.tell)
        navigator.tree_changed.connect(self._name_tree)
        navigator.item_changed.connect(self._describe_item)
        session.survey.listed.connect(self._advise)
        self._describe_item()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._describe_item()

    def _advise(self) -> None:
        by_hand = "put the cursor on a byte and choose Decode as… (Ctrl+D)."
        listed = any(listing.format.columns for listing in self._session.survey.listings.values())
        self.view.placeholder = (
            f"Pick a row above to decode it, or {by_hand}" if listed else f"To decode these bytes, {by_hand}"
        )
        self.view.viewport().update()

    def _name_tree(self) -> None:
        outline = self._navigator.outline
        self.title.setText(printable(outline.format.name) if outline else "Tree")
        self._subtitle.setText(outline.root.meaning or outline.target.member or "" if outline else "")

    def _describe_item(self) -> None:
        """The selected node's finding or else its meaning and help, of which a row has room only for the start."""
        item, text = self._navigator.item, ""
        if item and not item.span:
            findings = [f"{finding.severity.title()}: {finding.message}" for finding in item.node.findings]
            value = " = ".join(filter(None, (item.path or item.label, item.value)))
            about = "  ·  ".join(filter(None, (value, item.meaning, " ".join((item.node.doc or "").split()))))
            text = sentence(findings[0]) if findings else printable(about)
        room = round(1.85 * (self.width() - 24))
        self.detail.setText(self.fontMetrics().elidedText(text[:_LONGEST_DETAIL], Qt.TextElideMode.ElideRight, room))
        self.detail.setToolTip(tip(text))
        self._detail_frame.setVisible(self._navigator.outline is not None)
