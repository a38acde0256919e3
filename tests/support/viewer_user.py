"""Works a real window with the mouse and the keys, and reads what it shows."""

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLabel, QLineEdit

from formatkit_gui.state.request import Request
from formatkit_gui.widgets.choice import Choice

LEFT = Qt.MouseButton.LeftButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier


class User:
    """Each action waits for the jobs that it sets off."""

    def __init__(self, qtbot, window):
        self.qtbot = qtbot
        self.window = window
        window.show()
        self.activate()

    @property
    def session(self):
        return self.window.workspace.session

    @property
    def panels(self):
        return self.window.workspace.explorer

    @property
    def tree(self):
        return self.panels.tree.view

    @property
    def hex(self):
        return self.panels.bytes.view

    @property
    def table(self):
        return self.panels.instances.table

    @property
    def selected(self):
        return self.session.selection.start, self.session.selection.size

    @property
    def path(self):
        """Of the row that the tree shows as selected."""
        rows = self.tree.selectionModel().selectedRows()
        return self.tree.items.item_at(rows[0]).path if rows else None

    @property
    def dialog(self):
        dialog = QApplication.activeModalWidget()
        assert isinstance(dialog, QDialog)
        return dialog

    def activate(self):
        """There is no window manager to do this."""
        front = QApplication.activeModalWidget() or self.window
        front.activateWindow()
        self.until(front.isActiveWindow)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)

    def wait(self):
        QApplication.processEvents()
        while self.window.jobs.busy:
            self.until(lambda: not self.window.jobs.busy)
            QApplication.processEvents()
        if self.window.workspace:
            self.session.watches.flush()
        if not QApplication.activePopupWidget():
            self.activate()

    def open(self, location, *arguments, **keywords):
        self.window.open(Request(str(location), *arguments, **keywords))
        self.wait()
        return self

    def press(self, *chords):
        for chord in chords:
            QTest.keySequence(
                QApplication.activePopupWidget() or QApplication.focusWidget() or self.window, QKeySequence(chord)
            )
            self.wait()

    def type(self, text, then=None):
        QTest.keyClicks(QApplication.focusWidget(), text)
        self.wait()
        if then:
            self.press(then)

    def fill(self, field, text):
        field.setFocus()
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Delete)
        QTest.keyClicks(field, text)

    def choose(self, combo, text):
        """Steps down a drop-down list to an entry."""
        QTest.keyClick(combo, Qt.Key.Key_Home)
        for _ in range(combo.findText(text)):
            QTest.keyClick(combo, Qt.Key.Key_Down)
        assert combo.currentText() == text
        self.wait()

    def click(self, widget, point=None, modifier=NO_MODIFIER, double=False):
        assert widget.isVisible()
        point = point or widget.rect().center()
        QTest.mouseClick(widget, LEFT, modifier, point)
        if double:
            QTest.mouseDClick(widget, LEFT, modifier, point)
        self.wait()

    def click_on(self, text):
        """The one visible button or link that says this."""
        buttons = [each for each in self.window.findChildren(QAbstractButton) if each.isVisible()]
        (button,) = [each for each in buttons if getattr(each, "title", each.text()) == text]
        self.click(button)

    def click_row(self, view, row, double=False):
        self._click_index(view, view.model().index(row, 0), double)

    def click_header(self, view, title):
        header, model = view.horizontalHeader(), view.model()
        titles = [model.headerData(n, Qt.Orientation.Horizontal).split()[0] for n in range(model.columnCount())]
        point = header.rect().center()
        point.setX(header.sectionViewportPosition(titles.index(title)) + 20)
        self.click(header.viewport(), point)

    def click_node(self, path, double=False):
        self._click_index(self.tree, self.node(path), double)

    def click_byte(self, address, **keywords):
        self.click(self.hex, self.hex.byte_rect(address).center().toPoint(), **keywords)

    def command(self, name):
        """One that has no keys."""
        self.window.menus.actions[name].trigger()
        self.wait()

    def menu(self, view, row, column, text):
        """Picks an entry of a cell's context menu."""
        view.customContextMenuRequested.emit(view.visualRect(view.model().index(row, column)).center())
        menu = QApplication.activePopupWidget()
        (action,) = (action for action in menu.actions() if action.text() == text)
        self.click(menu, menu.actionGeometry(action).center())

    def answer(self, text):
        """Presses a button of the dialog."""
        (button,) = (each for each in self.dialog.findChildren(QAbstractButton) if each.text().replace("&", "") == text)
        self.click(button)

    def go_to(self, text):
        self.press("Ctrl+G")
        self.type(text, then="Return")

    def name_file(self, path):
        """Answer a file dialog."""
        field = self.dialog.findChild(QLineEdit, "fileNameEdit")
        field.setText(str(path))
        QTest.keyClick(field, Qt.Key.Key_Return)
        self.wait()

    def nodes(self, parent=None):
        """The indexes of the rows that the tree has opened, from the top."""
        model = self.tree.model()
        for row in range(model.rowCount(parent or QModelIndex())):
            yield (index := model.index(row, 0, parent or QModelIndex()))
            if self.tree.isExpanded(index):
                yield from self.nodes(index)

    def node(self, path, column=0):
        index = next(index for index in self.nodes() if self.tree.items.item_at(index).path == path)
        return index.siblingAtColumn(column)

    def node_cells(self, path):
        return [self.node(path, column).data() for column in range(5)]

    def cells(self, view, most=20):
        model = view.model()
        rows, columns = range(min(most, model.rowCount())), range(model.columnCount())
        return [[model.index(row, column).data() for column in columns] for row in rows]

    def texts(self, widget=None):
        """All that visible labels and choices say."""
        widget = widget or self.window
        labels = [each.text() for each in widget.findChildren(QLabel) if each.isVisible()]
        choices = [each for each in widget.findChildren(Choice) if each.isVisible()]
        return "\n".join(labels + [f"{each.title} | {each.detail} | {each.figure}" for each in choices])

    def colours_of(self, address):
        """Every colour that is drawn on and just around a byte's digits."""
        image = self.hex.grab(self.hex.byte_rect(address).adjusted(0, -2, 0, 2).toRect()).toImage()
        return {image.pixelColor(x, y).name() for x in range(image.width()) for y in range(image.height())}

    def _click_index(self, view, index, double):
        view.scrollTo(index)
        self.click(view.viewport(), view.visualRect(index).center(), double=double)
