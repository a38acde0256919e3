"""Rows that come in batches, and are filtered, grouped and cut on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from formatkit.model import query
from formatkit.model.finding import Finding
from formatkit.model.table import Table


class Listing:
    """One pass over tables of the same columns, which holds little more than one of them and the result.

    Iterating gives the result as one or more tables. `findings` and `notes` grow as batches are read.
    With a `limit`, and no sorting or grouping, the batches after the last wanted row are never made.
    A condition on a group's `count`, `total_X` or `max_X` applies once the rows are grouped.
    """

    def __init__(
        self,
        batches: Iterable[Table],
        where: Sequence[str] = (),
        group_by: Sequence[str] = (),
        sort: Sequence[str] = (),
        limit: int | None = None,
    ) -> None:
        self.findings: list[Finding] = []
        self.notes: list[str] = []
        self._group_by, self._sort, self._limit = group_by, sort, limit
        self._where, self._of_groups = where, list[str]()
        self._result = self._shape(self._filter(self._note(batch)) for batch in batches)

    def __iter__(self) -> Iterator[Table]:
        return self._result

    def table(self) -> Table:
        """The whole result, with the findings and notes."""
        whole = _fold(self._result, lambda table: table)
        whole.findings, whole.notes = self.findings, self.notes
        return whole

    def _note(self, batch: Table) -> Table:
        self.findings += batch.findings
        self.notes += [note for note in batch.notes if note not in self.notes]
        return batch

    def _filter(self, batch: Table) -> Table:
        if not self._group_by:
            return batch.where(*self._where)
        of_rows, self._of_groups = query.split_conditions(self._where, batch.columns)
        return batch.where(*of_rows)

    def _shape(self, batches: Iterator[Table]) -> Iterator[Table]:
        if self._group_by:
            groups = _fold((batch.group_by(*self._group_by) for batch in batches), self._merge_groups)
            yield self._best(groups.where(*self._of_groups))
        elif self._sort:
            # With no limit nothing can be dropped early, so one sort at the end is enough.
            yield self._best(_fold(batches, self._best if self._limit is not None else lambda table: table))
        else:
            yield from batches if self._limit is None else self._first(batches, self._limit)

    def _merge_groups(self, groups: Table) -> Table:
        columns, data, order_by = query.regrouped(groups, self._group_by)
        return Table(columns, data).sort(*order_by)

    def _best(self, table: Table) -> Table:
        return table.sort(*self._sort)[: self._limit]

    def _first(self, batches: Iterator[Table], wanted: int) -> Iterator[Table]:
        for batch in batches:
            yield batch[:wanted]
            wanted -= len(batch)
            if wanted <= 0:
                return


def _fold(tables: Iterator[Table], reduce: Callable[[Table], Table]) -> Table:
    """`reduce` of all the tables joined; a lone table as it is.

    Later tables wait until they outnumber the result so far, so that no row is reduced more than a few times.
    """
    result = next(tables)
    waiting: list[Table] = []
    rows_waiting = 0
    for table in tables:
        # A filtered table keeps its whole batch alive, and a copy does not.
        waiting.append(Table.join([table]))
        rows_waiting += len(table)
        if rows_waiting >= len(result):
            result = reduce(Table.join([result, *waiting]))
            waiting, rows_waiting = [], 0
    return reduce(Table.join([result, *waiting])) if waiting else result
