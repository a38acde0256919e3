"""The table of one of the formats that apply."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtWidgets import QComboBox, QSizePolicy

from formatkit import printable
from formatkit_gui.panels.table import TablePane
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.parts import Panel, named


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
        session.navigator.keepers.append(self._keep)

    def choose(self, name: str, opens_first: bool = False) -> None:
        """Show a format's table, as soon as the survey knows the format."""
        survey = self._session.survey
        survey.in_sight = name
        self._awaited = None if name in survey.listings else (name, opens_first)
        if listing := survey.listings.get(name):
            self.formats.setCurrentIndex(self.formats.findData(name))
            if listing.format.columns:
                self.table.show_listing(survey.want(listing) if listing.deferred else listing, opens_first)
            else:
                self._session.navigator.show(Target(name))

    def _keep(self) -> Callable[[], None]:
        """Back returns to a table as it was filtered and grouped."""
        name = self.table.listing.format.name if self.table.listing else ""
        query = self.table.queries.get(name)

        def restore() -> None:
            if query and name in self._session.survey.listings:
                self.choose(name)
                self.table.set_query(query)

        return restore

    def _show_listings(self) -> None:
        listings, shown = self._session.survey.listings, self.table.listing
        if [self.formats.itemData(index) for index in range(self.formats.count())] != list(listings):
            self.formats.clear()
            for name in listings:
                self.formats.addItem("", name)
            self.formats.setCurrentIndex(self.formats.findData(shown and shown.format.name))
        for index, (name, listing) in enumerate(listings.items()):
            self.formats.setItemText(index, printable(f"{name}  ({listing.count})" if listing.count else name))
        if self._awaited and self._awaited[0] in listings:
            self.choose(*self._awaited)
        elif shown is None or shown.format.name not in listings:
            listable = [listing for listing in listings.values() if listing.format.columns]
            if first := next((listing for listing in listable if not listing.deferred), None):
                self.choose(first.format.name)
            elif listable:
                self.table.view.placeholder = "Choose a format to list it."
            else:
                self.table.view.placeholder = "No format finds instances in this input by itself."
        elif listings[shown.format.name].deferred:
            self.table.show_listing(listings[shown.format.name])
        elif listings[shown.format.name] is not shown or shown.table is None:
            self.choose(shown.format.name)
