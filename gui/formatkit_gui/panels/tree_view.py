"""The decoded tree, kept in step with the navigator."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QEvent, QModelIndex, Qt
from PySide6.QtGui import QContextMenuEvent, QFontMetrics, QKeyEvent, QKeySequence, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QTreeView

from formatkit_gui.panels.tree_cells import ICON_ROOM, MARGIN, SWATCH_ROOM, TreeCells
from formatkit_gui.panels.tree_model import ADDRESS, MEANING, NAME, SIZE, TYPE, VALUE, TreeModel
from formatkit_gui.state.items import Item
from formatkit_gui.state.locator import open_all
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.rows import ENTER_KEYS, Index, paint_placeholder
from formatkit_gui.widgets.theme import code_font

_PADDING = 2 * MARGIN + 3
_LEAST_MEANING = 150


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
        self.header().moveSection(TYPE, ADDRESS)
        self.header().setSectionsMovable(False)
        self.header().setMinimumSectionSize(1)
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
        navigator.reading_on.grown.connect(self._show_growth)
        for signal in (navigator.damage_changed, session.watches.changed, session.watches.hit):
            signal.connect(self.viewport().update)

    def show_in_hex(self, in_hex: bool) -> None:
        self.items.in_hex = in_hex
        self._fit_columns()
        self.viewport().update()

    def expand_all(self) -> None:
        """Below the selected node or, if that has no children, the root."""

        def show(is_whole: bool) -> None:
            if outline is self._navigator.outline:
                self._open(top.lineage[0])
                self._fit_columns()
                self._navigator.reading_on.look()
            if not is_whole:
                self._session.note.emit("there is too much to expand at once; select a part of it")

        if outline := self._navigator.outline:
            item = self._navigator.item
            top = item if item and item.expandable else outline.root
            self._session.jobs.run("expand", partial(open_all, outline, top), show, label="Expanding")

    def collapse_all(self) -> None:
        if outline := self._navigator.outline:
            for item in list(outline.root.open_items())[:0:-1]:
                self.collapse(self.items.index_of(item))

    def currentChanged(self, current: Index, previous: Index) -> None:
        sideways = self.horizontalScrollBar().value()
        super().currentChanged(current, previous)
        self.horizontalScrollBar().setValue(sideways)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.items.item_at(self.currentIndex())
        if event.key() in ENTER_KEYS:
            self._enter(self.currentIndex())
        elif event.matches(QKeySequence.StandardKey.Copy) and before:
            QApplication.clipboard().setText(self.items.text(before, VALUE) or before.meaning or before.label)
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

    def _show_growth(self) -> None:
        self.items.publish_growth()
        self._fit_columns()
        self.viewport().update()

    def _show_item(self) -> None:
        if self._syncing:
            return
        if (item := self._navigator.item) is None:
            self.selectionModel().clear()
            return
        if self._navigator.is_renewed:
            # The user may have scrolled away from it.
            scrolled = self.verticalScrollBar().value()
            self.setAutoScroll(False)
            self.setCurrentIndex(self.items.index_of(item))
            self.setAutoScroll(True)
            self.verticalScrollBar().setValue(scrolled)
            self._fit_columns()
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
        """Each column takes what it needs, up to a share of the width, and the meaning has the rest.

        A narrow tree leaves the address, and then the size, to its footer.
        """
        self._refit.stop()
        if self._sized_by_user:
            return
        outline, room = self._navigator.outline, self.viewport().width()
        plain, code = self.fontMetrics(), QFontMetrics(code_font())
        open_items = list(outline.root.open_items()) if outline else []
        rows = [(len(above.lineage), row) for above in open_items for row in above.children or ()]
        rows += [(0, outline.root)] if outline else []

        def widest(column: int, metrics: QFontMetrics, least: str) -> int:
            sharing = (row for _, row in rows if column != VALUE or self.items.text(row, MEANING))
            return metrics.horizontalAdvance(max([least, *(self.items.text(row, column) for row in sharing)], key=len))

        name = least_name = plain.horizontalAdvance("a long name")
        if rows:
            named = ((depth, row) for depth, row in rows if not row.span)
            depth, longest = max(named, key=lambda pair: 2 * pair[0] + len(pair[1].label))
            indent = (depth + 1) * self.indentation() + SWATCH_ROOM + ICON_ROOM * bool(self._navigator.damage.findings)
            name = max(name, indent + plain.horizontalAdvance(longest.label))
            # In a deep tree the indentation alone may take the usual share.
            least_name = min(least_name + max(depth for depth, _ in rows) * self.indentation(), round(room * 0.46))
        needs = {
            NAME: min(name, max(least_name, room * 0.32)),
            VALUE: min(widest(VALUE, code, "Value"), room * 0.24),
            TYPE: min(widest(TYPE, plain, "Type"), room * 0.12),
        }
        widths = {column: round(need) + _PADDING for column, need in needs.items()}
        for column, need in ((SIZE, widest(SIZE, plain, "Size")), (ADDRESS, widest(ADDRESS, code, "Address"))):
            has_room = room - sum(widths.values()) - need - _PADDING >= _LEAST_MEANING
            widths[column] = (need + _PADDING) * has_room
        widths[ADDRESS] += (ICON_ROOM + MARGIN) * bool(self._session.watches.all)
        widths[MEANING] = max(60, room - sum(widths.values()))
        for column, width in widths.items():
            self.setColumnHidden(column, not width)
            self.setColumnWidth(column, width)
