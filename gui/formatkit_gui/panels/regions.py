"""The regions of the space that the hex view shows."""

from __future__ import annotations

from formatkit import Region, byte_count, plural
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.parts import Panel, bar, entry, label
from formatkit_gui.widgets.rows import Heading, ListView


def _state(region: Region) -> str:
    return "present" if region.present else ": ".join(filter(None, ("missing", region.why_missing)))


class RegionsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._space, self._map = session.selection.space, session.selection.space.map
        self.filter = entry("Filter by name, access or state", "filter")
        self.tally = label(role="muted")
        self.list = ListView(
            [
                Heading[Region]("Start", lambda region: f"{region.start:#x}", 14, code=True),
                Heading[Region]("Size", lambda region: byte_count(region.size), 9, right=True),
                Heading[Region]("Access", lambda region: region.permissions, 6, code=True),
                Heading[Region]("Name", lambda region: region.label, 30),
                Heading[Region]("State", _state, 36),
                Heading[Region]("End", lambda region: f"{region.end:#x}", 18, code=True),
            ],
            "No region.",
        )
        self.fill(bar(self.filter, self.tally), self.list, focus=self.list)
        self.filter.textChanged.connect(self._ask)
        self.list.chosen.connect(lambda region: session.selection.jump(self._space, region.start))
        session.selection.sought.connect(self._follow_space)
        self._ask()

    def _follow_space(self) -> None:
        if (space := self._session.selection.space).map is not self._map:
            self._space, self._map = space, space.map
            self._ask()

    def _ask(self) -> None:
        regions, wanted = self._space.map.regions, self.filter.text().strip().casefold()

        def matching() -> list[Region]:
            return [each for each in regions if wanted in f"{each.label} {each.permissions} {_state(each)}".casefold()]

        self._session.jobs.run("regions", matching if wanted else lambda: regions, self._show)

    def _show(self, regions: list[Region]) -> None:
        self.list.show_rows(regions, None)
        self.tally.setText(plural(len(regions), "region"))
