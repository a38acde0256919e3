"""The tree with its title, its search, what is to say of the selected node, and a grid if there is one."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent

from formatkit import plural, printable
from formatkit_gui.panels.tree_code import CodeView, code_listing
from formatkit_gui.panels.tree_grid import GridPane
from formatkit_gui.panels.tree_notice import TreeNotice
from formatkit_gui.panels.tree_search import TreeSearch
from formatkit_gui.panels.tree_view import TreeView
from formatkit_gui.panels.unknown_file import UnknownFile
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
    switch,
    tip,
)

_LONGEST_DETAIL = 1000
_LEAST_WIDTH = 320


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
        self.notice = TreeNotice(session)
        self.unknown = UnknownFile(session)
        self.detail = label(wrap=True)
        self.detail.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 1)
        self._detail_frame = frame(row(self.detail, margins=(10, 6)), "footer")
        self.grid = GridPane(session)
        self.code = CodeView(session)
        self.as_code = switch("", self._show_page, "Show its code as a listing")
        self.in_hex = switch("Hex", lambda: self.view.show_in_hex(self.in_hex.isChecked()), "Show numbers in hex")
        top = bar(self.title, self._subtitle, self.as_code, self.in_hex, self.search)
        pages = self.view, self.code, self.unknown
        self.fill(top, self.banner, self.notice, *pages, self.grid, self._detail_frame, focus=self.view)
        self.setMinimumWidth(_LEAST_WIDTH)
        self.code.marked.connect(self._show_code)
        self._name_tree()
        navigator.problem.connect(self._tell)
        navigator.tree_changed.connect(self._name_tree)
        navigator.item_changed.connect(self._describe_item)
        navigator.reading_on.grown.connect(self._describe_item)
        session.survey.listed.connect(self._advise)
        session.recognition.changed.connect(self._name_tree)
        self._describe_item()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._describe_item()

    @property
    def _is_unknown(self) -> bool:
        """A file in which a format finds instances has their table to go on with."""
        listed = any(listing.columns for listing in self._session.survey.listings.values())
        return self._navigator.outline is None and self._session.recognition.is_unknown and not listed

    def _advise(self) -> None:
        self._name_tree()
        by_hand = "put the cursor on a byte and choose Decode as… (Ctrl+D)."
        listed = any(listing.format.columns for listing in self._session.survey.listings.values())
        self.view.placeholder = (
            f"Pick a row under Instances to decode it, or {by_hand}" if listed else f"To decode these bytes, {by_hand}"
        )
        self.view.viewport().update()

    def _name_tree(self) -> None:
        outline = self._navigator.outline
        self.title.setText(printable(outline.format.name) if outline else "No format" if self._is_unknown else "Tree")
        for tool in (self.in_hex, self.search):
            tool.setVisible(not self._is_unknown)
        live = self._session.live
        about = (live.as_of if live else None, outline.root.meaning or outline.target.member) if outline else ()
        self._subtitle.setText("  ·  ".join(filter(None, about)))
        listing = outline and code_listing(outline)
        self.as_code.setVisible(bool(listing))
        self.as_code.setText(printable(listing.title).replace("&", "&&") if listing else "")
        self.as_code.setChecked(bool(listing) and self.as_code.isChecked())
        self._show_page()

    def _show_code(self) -> None:
        self.as_code.setChecked(True)
        self._show_page()

    def _show_page(self) -> None:
        shown = self.unknown if self._is_unknown else self.code if self.as_code.isChecked() else self.view
        shown.show()
        for hidden in {self.view, self.code, self.unknown} - {shown}:
            if hidden.hasFocus():
                shown.setFocus()
            hidden.hide()
        self.setFocusProxy(shown)

    def _tell(self, problem: str) -> None:
        """Whatever a format makes of a process that is gone, it is no damage."""
        is_gone = problem and self._session.live and self._session.live.has_ended
        self.banner.tell("the process has ended, and this had not been read" if is_gone else problem)

    def _describe_item(self) -> None:
        """The selected node's finding or else its meaning and help, of which a row has room only for the start."""
        item, text = self._navigator.item, ""
        if item and not item.span:
            findings = [f"{finding.severity.title()}: {finding.message}" for finding in item.node.findings]
            value = " = ".join(filter(None, (item.path or item.label, item.value)))
            extent = f"{plural(item.size, 'byte')} at" if item.is_measured else "from"
            place = None if item.at is None else f"{extent} {item.at:#x}"
            about = "  ·  ".join(filter(None, (value, item.meaning, place, " ".join((item.node.doc or "").split()))))
            text = sentence(findings[0]) if findings else printable(about)
        room = round(1.85 * (self.width() - 24))
        self.detail.setText(self.fontMetrics().elidedText(text[:_LONGEST_DETAIL], Qt.TextElideMode.ElideRight, room))
        self.detail.setToolTip(tip(text))
        self._detail_frame.setVisible(self._navigator.outline is not None)
