"""The table of one of the formats that apply, or of an array in the tree."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtWidgets import QComboBox, QSizePolicy

from formatkit import printable
from formatkit_gui.panels.table import TablePane
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.state.survey import Listing
from formatkit_gui.widgets.parts import Panel, named

_NOTHING_LISTED = "No format finds instances in this input by itself. Select an array in the tree and press Ctrl+T."


class InstancesPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._awaited: tuple[str, bool] | None = None
        self.formats = named(QComboBox(maxVisibleItems=24, placeholderText="Choose a format"), "Formats")
        self.formats.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.table = TablePane(session, self.formats)
        self.fill(self.table, focus=self.table)
        self.formats.activated.connect(lambda: self.choose(self.formats.currentData(), not session.navigator.outline))
        session.survey.listed.connect(self._show_listings)
        session.arrays.listed.connect(self._show_listings)
        session.navigator.keepers.append(self._keep)

    def choose(self, key: str, opens_first: bool = False) -> None:
        """Show a listing's table, as soon as it is known."""
        survey = self._session.survey
        survey.in_sight = key
        self._awaited = None if key in self._listings else (key, opens_first)
        if listing := self._listings.get(key):
            self.formats.setCurrentIndex(self.formats.findData(key))
            if listing.array or listing.columns:
                self.table.show_listing(survey.want(listing) if listing.deferred else listing, opens_first)
            else:
                self._session.navigator.show(Target(key))

    def show_array(self) -> None:
        """The one that is selected in the tree."""
        self._awaited = self._session.arrays.ask_for_nearest().key, False
        self._show_listings()

    @property
    def _listings(self) -> dict[str, Listing]:
        array = self._session.arrays.listing
        return self._session.survey.listings | ({array.key: array} if array else {})

    def _keep(self) -> Callable[[], None]:
        """Back returns to a table as it was filtered and grouped."""
        key = self.table.listing.key if self.table.listing else ""
        query = self.table.queries.get(key)

        def restore() -> None:
            if query and key in self._listings:
                self.choose(key)
                self.table.set_query(query)

        return restore

    def _show_listings(self) -> None:
        listings, shown = self._listings, self.table.listing
        if [self.formats.itemData(index) for index in range(self.formats.count())] != list(listings):
            self.formats.clear()
            for key in listings:
                self.formats.addItem("", key)
            self.formats.setCurrentIndex(self.formats.findData(shown and shown.key))
        for index, listing in enumerate(listings.values()):
            text = f"{listing.name}  ({listing.count})" if listing.count else listing.name
            self.formats.setItemText(index, printable(text))
        if self._awaited and self._awaited[0] in listings:
            self.choose(*self._awaited)
        elif shown is None or shown.key not in listings:
            listable = [listing for listing in listings.values() if listing.columns]
            if first := next((listing for listing in listable if not listing.deferred), None):
                self.choose(first.key)
            elif listable:
                self.table.view.placeholder = "Choose a format to list it."
            else:
                self.table.view.placeholder = _NOTHING_LISTED
        elif listings[shown.key].deferred:
            self.table.show_listing(listings[shown.key])
        elif listings[shown.key] is not shown or shown.table is None:
            self.choose(shown.key)
