"""The tree with its title, its search, what is to say of the selected node, and a grid if there is one."""

from __future__ import annotations

from functools import partial
from itertools import islice

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLabel, QWidget

from formatkit import printable
from formatkit_gui.panels.tree_view import TreeView
from formatkit_gui.state import pictures, walks
from formatkit_gui.state.outline import Item, Route
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.grid import GridView, state_colour
from formatkit_gui.widgets.icons import badge
from formatkit_gui.widgets.parts import Banner, Line, Panel, bar, column, entry, frame, label, refill, row, sentence

_MOST_MATCHES = 1000
_LONGEST_DETAIL = 360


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
        self._detail_frame = frame(row(self.detail, margins=(10, 6)), "footer")
        self.grid = GridPane(session)
        top = bar(self.title, self._subtitle, self.search)
        self.fill(top, self.banner, self.view, self.grid, self._detail_frame, focus=self.view)
        navigator.problem.connect(self.banner.tell)
        navigator.tree_changed.connect(self._name_tree)
        navigator.item_changed.connect(self._describe_item)
        session.survey.listed.connect(self._advise)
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
        """The selected node's finding or else its meaning, in full: a row has room only for the start."""
        item, text = self._navigator.item, ""
        if item and not item.span:
            findings = [f"{finding.severity.title()}: {finding.message}" for finding in item.node.findings]
            value = " = ".join(filter(None, (item.path or item.label, item.value)))
            about = "  ·  ".join(filter(None, (value, item.meaning, " ".join((item.node.doc or "").split()))))
            text = sentence(findings[0]) if findings else printable(about)
        self.detail.setText(text[:_LONGEST_DETAIL] + "…" * (len(text) > _LONGEST_DETAIL))
        self.detail.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self._detail_frame.setVisible(self._navigator.outline is not None)


class TreeSearch(QWidget):
    """Enter goes to the next match and Shift+Enter to the last, in collapsed nodes too."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._matches: list[Route] | None = None
        self._position = 0
        self._finished = False
        self.tally = label(role="muted")
        self.entry = entry("Search the tree", "find")
        self.entry.setFixedWidth(190)
        self.setLayout(row(self.tally, self.entry))
        self.setFocusProxy(self.entry)
        self.entry.textChanged.connect(self._forget)
        self.entry.returnPressed.connect(partial(self._step, 1))
        back = QShortcut(QKeySequence("Shift+Return"), self.entry, context=Qt.ShortcutContext.WidgetShortcut)
        back.activated.connect(partial(self._step, -1))
        session.navigator.tree_changed.connect(self._forget)
        session.jobs.cancelled.connect(self._cancelled)

    def _forget(self) -> None:
        self._session.jobs.drop("tree search")
        self._matches = None
        self.tally.clear()

    def _cancelled(self, channel: str) -> None:
        if channel == "tree search":
            self._forget()

    def _step(self, direction: int) -> None:
        outline, text = self._session.navigator.outline, self.entry.text().strip()
        if self._matches:
            self._go(self._position + direction)
        elif outline and text and self._matches is None:
            self._matches, self._finished = [], False
            matches = islice(walks.matches(outline, text), _MOST_MATCHES)
            self._session.jobs.stream(
                "tree search", lambda: matches, self._found, self._finish, label="Searching the tree"
            )

    def _found(self, route: Route) -> None:
        assert self._matches is not None
        self._matches.append(route)
        if len(self._matches) == 1:
            self._go(0)
        self._count()

    def _finish(self) -> None:
        self._finished = True
        self._count()

    def _go(self, position: int) -> None:
        assert self._matches
        self._position = position % len(self._matches)
        self._session.navigator.reveal(self._matches[self._position])
        self._count()

    def _count(self) -> None:
        count = len(self._matches or ())
        more = "" if self._finished and count < _MOST_MATCHES else "+"
        self.tally.setText(f"{self._position + 1} of {count:,}{more}" if count else "No match")


class GridPane(QWidget):
    """The grid that belongs with the selected node, under its legend."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._holder: Item | None = None
        self.view = GridView()
        self.legend = row(spacing=4)
        inside = column(row(self.legend, None, margins=(10, 6)), self.view)
        self.setLayout(column(frame(inside, "footer")))
        self.setFocusProxy(self.view)
        self.hide()
        self.view.picked.connect(self._reveal)
        session.navigator.item_changed.connect(self._look_for_grid)

    def _look_for_grid(self) -> None:
        outline, item = self._session.navigator.outline, self._session.navigator.item
        if outline:
            self._session.jobs.run("grid", partial(pictures.grid_of, outline, item or outline.root), self._show)
        else:
            self._session.jobs.drop("grid")
            self._show(None)

    def _show(self, holder: Item | None) -> None:
        grid, item = holder.node.grid if holder else None, self._session.navigator.item
        self.setVisible(grid is not None)
        if holder and grid:
            inside = item.route[len(holder.route) :] if item and holder in item.lineage else ()
            self.view.show_grid(grid, inside[0] if inside else None)
            if holder is not self._holder:
                parts: list[QWidget] = [label(f"{holder.label}   ", "heading")]
                for state, name in enumerate(grid.states):
                    parts.append(QLabel(pixmap=badge(state_colour(state)).pixmap(14)))
                    parts.append(label(f"{printable(name)} {grid.cells.count(state):,}   ", "muted"))
                refill(self.legend, parts)
        self._holder = holder

    def _reveal(self, index: int) -> None:
        if self._holder:
            self._session.navigator.reveal((*self._holder.route, index))
