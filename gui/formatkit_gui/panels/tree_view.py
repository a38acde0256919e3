"""The decoded tree, kept in step with the navigator."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QModelIndex, Qt
from PySide6.QtGui import QContextMenuEvent, QFontMetrics, QKeyEvent, QKeySequence, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QTreeView

from formatkit_gui.panels.tree_cells import ICON_ROOM, MARGIN, TreeCells
from formatkit_gui.panels.tree_model import ADDRESS, MEANING, NAME, SIZE, VALUE, TreeModel
from formatkit_gui.state.outline import Item
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.rows import ENTER_KEYS, Index, paint_placeholder
from formatkit_gui.widgets.theme import code_font

_PADDING = 2 * MARGIN + 3


class TreeView(QTreeView):
    def __init__(self, session: Session) -> None:
        super().__init__(uniformRowHeights=True, expandsOnDoubleClick=False, indentation=14)
        self.setAccessibleName("Tree")
        self.placeholder = ""
        self._session = session
        self._navigator = navigator = session.navigator
        self._shown: Target | None = None
        self._syncing = False
        self._sized_by_user = False
        self.items = TreeModel(session, self)
        self.setModel(self.items)
        self.setItemDelegate(TreeCells(self, self.items))
        self.header().setSectionsMovable(False)
        self.header().setStretchLastSection(False)
        self.header().sectionResized.connect(self._section_resized)
        self.expanded.connect(lambda index: self._note_expansion(index, True))
        self.collapsed.connect(lambda index: self._note_expansion(index, False))
        self.clicked.connect(self._choose)
        self.doubleClicked.connect(self._enter)
        self._refit = delayed(0, self._fit_columns, self)
        self.items.rowsInserted.connect(lambda: self._refit.start())
        navigator.damage_changed.connect(self._fit_columns)
        session.watches.changed.connect(self._fit_columns)
        navigator.tree_changed.connect(self._show_tree)
        navigator.item_changed.connect(self._show_item)
        for signal in (navigator.damage_changed, session.watches.changed, session.watches.hit):
            signal.connect(self.viewport().update)

    def currentChanged(self, current: Index, previous: Index) -> None:
        sideways = self.horizontalScrollBar().value()
        super().currentChanged(current, previous)
        self.horizontalScrollBar().setValue(sideways)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.items.item_at(self.currentIndex())
        if event.key() in ENTER_KEYS:
            self._enter(self.currentIndex())
        elif event.matches(QKeySequence.StandardKey.Copy) and before:
            QApplication.clipboard().setText(before.value or before.meaning or before.label)
        else:
            super().keyPressEvent(event)
            if self.items.item_at(self.currentIndex()) is not before:
                self._choose(self.currentIndex())

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """The panel shows the menu. It must act on the row under the mouse, which Qt has made current."""
        if self.items.item_at(self.currentIndex()) is not self._navigator.item:
            self._choose(self.currentIndex())
        event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        paint_placeholder(self, self.placeholder)

    @guarded
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()
        if event.size().height() < event.oldSize().height() and self.selectionModel().hasSelection():
            self.scrollTo(self.currentIndex())

    def viewportEvent(self, event: QEvent) -> bool:
        # Keeps the GIL for a whole repaint, as RowView does.
        return super().viewportEvent(event)

    def _choose(self, index: QModelIndex) -> None:
        if item := self.items.item_at(index):
            self._syncing = True
            self._navigator.select(item)
            self._syncing = False

    def _enter(self, index: QModelIndex) -> None:
        if (item := self.items.item_at(index)) and not self._navigator.follow(item):
            first = index.siblingAtColumn(NAME)
            self.setExpanded(first, not self.isExpanded(first))

    def _note_expansion(self, index: QModelIndex, expanded: bool) -> None:
        if item := self.items.item_at(index):
            item.expanded = expanded

    def _show_tree(self) -> None:
        outline, scrolled = self._navigator.outline, self.verticalScrollBar().value()
        self.items.show_outline(outline)
        if outline:
            self._open(outline.root)
            if outline.target == self._shown:
                self.doItemsLayout()
                self.verticalScrollBar().setValue(scrolled)
        self._shown = outline.target if outline else None

    def _show_item(self) -> None:
        if self._syncing:
            return
        if (item := self._navigator.item) is None:
            self.selectionModel().clear()
            return
        for above in item.lineage[:-1]:
            above.expanded = True
        self._open(item.lineage[0])
        index = self.items.index_of(item)
        last = item
        while last.expanded and last.children:
            last = last.children[-1]
        self.doItemsLayout()
        if not self.viewport().rect().contains(0, self.visualRect(index).center().y()):
            self.scrollTo(index, QAbstractItemView.ScrollHint.PositionAtCenter)
        self.scrollTo(self.items.index_of(last))
        self.setCurrentIndex(index)
        self.scrollTo(index)
        self._fit_columns()

    def _open(self, root: Item) -> None:
        # With a layout pending, expanding only takes note.
        self.scheduleDelayedItemsLayout()
        for item in root.open_items():
            self.items.publish(item)
            self.expand(self.items.index_of(item))

    def _section_resized(self) -> None:
        self._sized_by_user |= (
            bool(QApplication.mouseButtons() & Qt.MouseButton.LeftButton) and self.header().underMouse()
        )

    def _fit_columns(self) -> None:
        """Names and values take what they need, up to a share of the width. The meaning has the rest."""
        self._refit.stop()
        if self._sized_by_user:
            return
        outline, room = self._navigator.outline, self.viewport().width()
        plain, code = self.fontMetrics(), QFontMetrics(code_font())
        open_items = list(outline.root.open_items()) if outline else []
        rows = [(len(above.lineage), row) for above in open_items for row in above.children or ()]
        rows += [(0, outline.root)] if outline else []
        widths = {NAME: 110, VALUE: 64, ADDRESS: 72, SIZE: plain.horizontalAdvance("10 bits") + _PADDING}
        if rows:
            depth, longest = max(rows, key=lambda pair: 2 * pair[0] + len(pair[1].label))
            name = (depth + 1) * self.indentation() + plain.horizontalAdvance(longest.label)
            name += ICON_ROOM * bool(self._navigator.damage.findings)
            value = code.horizontalAdvance(
                "0" * max(len(row.value) if row.meaning or row.node.findings or row.node.link else 0 for _, row in rows)
            )
            address = code.horizontalAdvance(f"{max(row.at or 0 for _, row in rows):#x}")
            address += ICON_ROOM * bool(self._session.watches.all)
            needs = {
                NAME: min(name, room * 0.3),
                VALUE: min(value, room * 0.2),
                ADDRESS: address,
            }
            widths |= {column: max(widths[column], round(need) + _PADDING) for column, need in needs.items()}
        widths[MEANING] = max(60, room - sum(widths.values()))
        for column, width in widths.items():
            self.setColumnWidth(column, width)
