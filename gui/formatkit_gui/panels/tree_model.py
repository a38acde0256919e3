"""An Outline, as Qt's item views take it."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractItemModel, QModelIndex, QObject, Qt
from PySide6.QtGui import QIcon

from formatkit import plural, printable
from formatkit_gui.state.items import Item
from formatkit_gui.state.locator import link_of
from formatkit_gui.state.outline import Outline
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.icons import badge, severity_icon
from formatkit_gui.widgets.parts import tip
from formatkit_gui.widgets.rows import LEFT, NOWHERE, RIGHT, Index, Role

TITLES = ("Name", "Value", "Meaning", "Address", "Size", "Type")
NAME, VALUE, MEANING, ADDRESS, SIZE, TYPE = range(len(TITLES))

_MAGIC = re.compile("magic|signature|eye_?catcher|crc|checksum", re.IGNORECASE)


class TreeModel(QAbstractItemModel):
    """Jobs make an item's children at any time. Qt learns of them only through `publish`."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._outline: Outline | None = None
        self._published: dict[Item, list[Item]] = {}
        self._asked: set[Item] = set()
        self.in_hex = False

    def show_outline(self, outline: Outline | None) -> None:
        self.beginResetModel()
        # Qt's indexes point at the old items until the reset is over, and hold no reference to them.
        old, self._outline = self._outline, outline
        self._published, self._asked = {}, set()
        self.endResetModel()
        del old

    def publish(self, item: Item) -> None:
        """Rows are only ever added at the end."""
        if (rows := item.children) is None:
            return
        known = len(self._published.setdefault(item, []))
        if len(rows) > known:
            self.beginInsertRows(self.index_of(item), known, len(rows) - 1)
            self._published[item] = rows
            self.endInsertRows()

    def publish_growth(self) -> None:
        for item in list(self._published):
            self.publish(item)

    def index_of(self, item: Item, column: int = 0) -> QModelIndex:
        return self.createIndex(item.row, column, item)

    def item_at(self, index: Index) -> Item | None:
        item: Item | None = index.internalPointer() if index.isValid() else None
        return item

    def index(self, row: int, column: int, parent: Index = NOWHERE) -> QModelIndex:
        rows = self._rows(parent)
        return self.createIndex(row, column, rows[row]) if 0 <= row < len(rows) and column >= 0 else QModelIndex()

    def parent(self, index: Index = NOWHERE) -> QModelIndex:  # type: ignore[override]
        item = self.item_at(index)
        return self.index_of(item.parent) if item and item.parent else QModelIndex()

    def rowCount(self, parent: Index = NOWHERE) -> int:
        return len(self._rows(parent))

    def columnCount(self, parent: Index = NOWHERE) -> int:
        return len(TITLES)

    def hasChildren(self, parent: Index = NOWHERE) -> bool:
        return self.canFetchMore(parent) or bool(self._rows(parent))

    def canFetchMore(self, parent: Index) -> bool:
        item = self.item_at(parent)
        return item is not None and parent.column() == 0 and item.expandable and item not in self._published

    def fetchMore(self, parent: Index) -> None:
        if (item := self.item_at(parent)) and (outline := self._outline) and item not in self._asked:
            self._asked.add(item)
            self._session.jobs.run(f"expand {id(item)}", partial(outline.load, item), lambda _: self._loaded(item))

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.TEXT) -> Any:
        return {Role.TEXT: TITLES[section], Role.ALIGNMENT: RIGHT if section == SIZE else LEFT}.get(role)

    @guarded
    def data(self, index: Index, role: int = Role.TEXT) -> Any:
        if (item := self.item_at(index)) is None:
            return None
        column = index.column()
        match role:
            case Role.TEXT:
                return self.text(item, column)
            case Role.TIP:
                return self._tip(item)
            case Role.ICON:
                return self.icon(item, column)
        return None

    @property
    def has_watches(self) -> bool:
        return bool(self._session.watches.all)

    def text(self, item: Item, column: int) -> str:
        if column == MEANING:
            own = None if item.span else next(iter(item.node.findings), None)
            link = None if item.span else item.node.link
            if own:
                return "  ·  ".join(filter(None, (item.meaning, printable(own.message))))
            return f"→ {item.meaning or link.format}" if link and (item.meaning or link.format) else item.meaning
        if column in (ADDRESS, SIZE) and item.at is not None:
            if column == ADDRESS:
                return f"{item.at:#x}"
            if not item.is_measured:
                return "…"
            bits = int.from_bytes(item.node.mask or b"").bit_count()
            return plural(bits, "bit") if bits else f"{item.size:,}"
        if column == VALUE:
            value = None if item.span else item.node.value
            if type(value) is int and (self.in_hex or _MAGIC.search(item.label)):
                return hex(value)
            return item.value or ("" if item.expanded else item.preview)
        return {NAME: item.label, TYPE: item.type}.get(column, "")

    def icon(self, item: Item, column: int) -> QIcon | None:
        """Damage is marked beside the name, and a watch beside the address."""
        if column == NAME and (severity := self._session.navigator.damage.severity(item)):
            return severity_icon(severity)
        for _, colour, kinds in self._watch_notes(item) if column == ADDRESS else ():
            return badge(colour, "S" if "store" in kinds else "L" if kinds else "")
        return None

    def _watch_notes(self, item: Item) -> list[tuple[str, str, set[str]]]:
        """The name and colour of each watch on an item's bytes, and the kinds of access that it has logged there."""
        watches = self._session.watches
        if (at := item.at) is None:
            return []
        return [
            (each.mark.name, each.mark.colour, {kind for *_, kind in watches.touched(each, at, item.size)})
            for each in watches.within(item.space)
            if each.mark.overlaps(at, item.size)
        ]

    def _rows(self, parent: Index) -> list[Item]:
        if item := self.item_at(parent):
            return self._published.get(item, []) if parent.column() == 0 else []
        return [self._outline.root] if self._outline else []

    def _loaded(self, item: Item) -> None:
        if item in self._asked:
            self.publish(item)
            self._session.navigator.reading_on.look()

    def _tip(self, item: Item) -> str:
        if item.span:
            return ""
        node, link = item.node, link_of(item)
        return tip(
            " = ".join(filter(None, (item.path or item.label, item.value))),
            item.meaning,
            *(node.doc or "").strip().splitlines(),
            *(f"{finding.severity}: {finding.message}" for finding in node.findings[:5]),
            *(f"Watch {name}: {' and '.join(sorted(kinds)) or 'no hit'}" for name, _, kinds in self._watch_notes(item)),
            f"Double-click or press Enter to go to the {link.format or 'bytes'}." if link else None,
        )
