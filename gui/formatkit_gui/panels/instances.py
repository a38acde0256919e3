"""The formats that apply, beside the table of the chosen one."""

from __future__ import annotations

from formatkit_gui.panels.table import TablePane
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.state.survey import Listing
from formatkit_gui.widgets.parts import Panel, split
from formatkit_gui.widgets.rows import Heading, ListView


class InstancesPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._awaited: tuple[str, int | bool] | None = None
        self.formats = ListView(
            [
                Heading[Listing]("Format", lambda listing: listing.format.name),
                Heading[Listing]("Rows", lambda listing: listing.count, 9, right=True),
            ]
        )
        self.formats.setAccessibleName("Formats")
        self.formats.horizontalHeader().hide()
        self.table = TablePane(session)
        self.fill(split(self.formats, self.table, 17), focus=self.table)
        self.formats.chosen.connect(
            lambda listing: self.choose(listing.format.name, wanted=not session.navigator.outline)
        )
        session.survey.listed.connect(self._show_listings)

    def choose(self, name: str, wanted: int | bool = False) -> None:
        """Show a format's table, as soon as the survey knows the format. `wanted` is as `show_listing` takes it."""
        listings = self._session.survey.listings
        self._awaited = None if name in listings else (name, wanted)
        if listing := listings.get(name):
            self.formats.mark(list(listings).index(name))
            if listing.format.columns:
                self.table.show_listing(self._session.survey.want(listing) if listing.deferred else listing, wanted)
            else:
                self._session.navigator.show(Target(name))

    def _show_listings(self) -> None:
        listings, shown = self._session.survey.listings, self.table.listing
        self.formats.show_rows(list(listings.values()))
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
