"""All that is known to be damaged: by the checks of the whole input, and in the shown tree."""

from __future__ import annotations

from collections import Counter

from PySide6.QtCore import QObject, Signal

from formatkit import Finding, plural
from formatkit_gui.state.navigator import Navigator
from formatkit_gui.state.spaces import Space
from formatkit_gui.state.survey import Survey

_MOST_DRAWN = 5000


class Findings(QObject):
    changed = Signal()

    def __init__(self, survey: Survey, navigator: Navigator, parent: QObject) -> None:
        super().__init__(parent)
        self._survey = survey
        self._navigator = navigator
        self._checked: set[tuple[object, ...]] = set()
        self._of_tree: list[Finding] = []
        self.all: list[Finding] = []
        self.errors = 0
        survey.checked.connect(self._take_checks)
        navigator.damage_changed.connect(self._take_tree)
        navigator.reading_on.checked.connect(self._tell_of_tree)
        navigator.reading_on.grown.connect(self._tell_of_tree)

    @property
    def tally(self) -> str:
        """Such as "1 error, 2 warnings"; empty with no findings."""
        counts = Counter(error=self.errors, warning=len(self.all) - self.errors)
        return ", ".join(plural(count, noun) for noun, count in counts.items() if count)

    def placed_in(self, space: Space) -> list[Finding]:
        """Those whose wrong bytes are known, as many as can be drawn."""
        findings = (*self._of_tree[:_MOST_DRAWN], *self.all[:_MOST_DRAWN]) if space.input else ()
        return [found for found in findings if found.damage_at is not None and found.member == space.member]

    def _take_checks(self) -> None:
        self._checked = set(map(_identity, self._survey.findings or ()))
        self._of_tree = self._unchecked()
        self._merge()

    def _take_tree(self) -> None:
        if (of_tree := self._unchecked()) != self._of_tree:
            self._of_tree = of_tree
            self._merge()

    def _tell_of_tree(self) -> None:
        """What is said while there is no finding depends on how far the check of the tree has got."""
        if self._survey.leaves_it_to_the_tree and not self.all:
            self.changed.emit()

    def _unchecked(self) -> list[Finding]:
        return [finding for finding in self._navigator.damage.findings if _identity(finding) not in self._checked]

    def _merge(self) -> None:
        self.all = [*(self._survey.findings or ()), *self._of_tree]
        self.errors = sum(finding.severity == "error" for finding in self.all)
        self.changed.emit()


def _identity(finding: Finding) -> tuple[object, ...]:
    # A check and a tree word the same damage differently.
    return finding.member, finding.message if finding.damage_at is None else finding.damage_at
