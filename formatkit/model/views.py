"""What a format may declare in `views`, for the viewer to build a page from. Each function is given the Input first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from formatkit.model.finding import Severity
from formatkit.model.node import Link

if TYPE_CHECKING:
    from formatkit.model.table import Table


class SummaryLine(NamedTuple):
    """One line of a Summary. `aside` is shown more faintly, and a `severity` as an icon."""

    text: str
    link: Link | None = None
    aside: str = ""
    severity: Severity | None = None


class Summary(NamedTuple):
    """A card on the first page, unless it has no lines. `lines(input)` should answer quickly, whatever the cost."""

    title: str
    lines: Callable[..., Iterable[SummaryLine]]


class MasterDetail(NamedTuple):
    """Two tables: `master(input)`, and `detail(input, row)` for the row that is picked.

    A row with an `at` leads to an instance: of `master_format` or of `detail_format`, if that is given.
    """

    title: str
    master: Callable[..., Table]
    detail: Callable[..., Table]
    master_format: str | None = None
    detail_format: str | None = None
    about: str = ""


class CodeListing(NamedTuple):
    """The arrays at these paths of the format's tree, as lines of code. The one that `at` lies in is marked.

    In a path, `[*]` stands for every element, and those at the first one give headings. `notes` name the children
    of a line that are shown above it.
    """

    title: str
    paths: tuple[str, ...]
    notes: tuple[str, ...] = ()


class Share(NamedTuple):
    """So many bytes of a whole, and the parts that they fall into. Those need not add up to `size`."""

    name: str
    size: int
    link: Link | None = None
    about: str = ""
    parts: Sequence[Share] = ()


class Sizes(NamedTuple):
    """A hierarchy of sizes, as a list and a treemap. `whole(input)` is its root, and may take long."""

    title: str
    whole: Callable[..., Share]
    about: str = ""


View = Summary | MasterDetail | CodeListing | Sizes
