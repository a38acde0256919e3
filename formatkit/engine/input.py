"""An opened input, which puts each question to the formats and describers."""

from __future__ import annotations

import builtins
import operator
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from formatkit import lazy
from formatkit.engine import placing
from formatkit.engine.format import Describer, Format, SymbolProvider
from formatkit.engine.results import Results
from formatkit.errors import (
    BadDataError,
    FaultError,
    FormatkitError,
    InputError,
    PluginError,
    UnavailableError,
    UsageError,
)
from formatkit.model.finding import Finding
from formatkit.model.node import Link, Node, Place, path_of
from formatkit.model.option import Options, resolve_options
from formatkit.model.source import Settings, Source, SourceType
from formatkit.model.text import parse_address
from formatkit.progress import Progress, no_progress
from formatkit.sources.raw import raw_bytes

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from formatkit.engine import describing, glancing, keeping, overview, saving
    from formatkit.engine.glancing import Glance
    from formatkit.model import array_table, diff, listing, paths, query, table
    from formatkit.model.description import Description, Info, Snapshot
    from formatkit.model.listing import Listing
    from formatkit.model.table import Table
else:
    describing = lazy.module("formatkit.engine.describing")
    glancing = lazy.module("formatkit.engine.glancing")
    keeping = lazy.module("formatkit.engine.keeping")
    overview = lazy.module("formatkit.engine.overview")
    saving = lazy.module("formatkit.engine.saving")
    array_table = lazy.module("formatkit.model.array_table")
    paths = lazy.module("formatkit.model.paths")
    diff = lazy.module("formatkit.model.diff")
    listing = lazy.module("formatkit.model.listing")
    query = lazy.module("formatkit.model.query")
    table = lazy.module("formatkit.model.table")

T = TypeVar("T")

# A snapshot is a user of this module. `Input.snapshot` is only a short way to it.
_write_snapshot: Callable[..., Snapshot] = lazy.function("formatkit.engine.snapshot:write_snapshot")


class Plugins(Protocol):
    """What an input needs of a Registry."""

    formats: dict[str, Format]
    source_types: list[SourceType]

    def format(self, name: str, import_dirs: Sequence[str] = ()) -> Format: ...
    def providers(self, kind: Callable[..., T]) -> list[T]: ...
    def without(self, parts: Sequence[object]) -> Plugins: ...
    def plugin_of(self, part: object) -> str: ...
    def blaming(self, part: object) -> AbstractContextManager[None]: ...


class _Recognising(threading.local):
    is_under_way = False


class Input:
    """A dump, file, archive or process, as `formatkit.open` gives it. Close it, or use it in `with`.

    `memory` holds its bytes and `source` what its container says. `problems` names the plugins that
    failed while the others were being asked.
    """

    def __init__(
        self, name: str, source: Source, settings: Settings, registry: Plugins, progress: Progress = no_progress
    ) -> None:
        self.name = name
        self.source = source
        self.memory = source.memory
        self.settings = settings
        self.limits = settings.limits
        self.registry = registry
        self.progress = progress
        self.problems: builtins.list[PluginError] = []
        self._results = Results(self.memory)
        self._first_generation = self.memory.generation
        self._later_readers: weakref.WeakSet[object] = weakref.WeakSet()
        # What came to light only when a format was run.
        self._unsupported: dict[str, str] = {}
        self._recognising = _Recognising()

    def __repr__(self) -> str:
        return f"<Input {self.name!r}: {' '.join(filter(None, (self.source.arch, self.source.container)))}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if (reader := next(iter(self._later_readers), None)) is None:
            self.source.resources.close()
        else:
            self._later_readers.discard(reader)
            weakref.finalize(reader, self.close)

    def keep_open_for(self, reader: object) -> None:
        """Put off `close` for as long as an object lives that may still read, such as what a lazy tree holds."""
        self._later_readers.add(reader)

    @property
    def start(self) -> int:
        """The lowest address of the input."""
        first = self.memory.region_at(self.settings.base or 0) or next(iter(self.memory.regions()), None)
        return first.start if first else self.settings.base or 0

    def member(self, name: str) -> Input:
        """One file of an archive or folder, as an input of its own."""
        if self.source.archive is None:
            raise UsageError(f"{self.name} is no archive or folder, so it has no member {name!r}")
        known = len(self.source.warnings)
        source = raw_bytes(self.source.archive.read(name), self.settings, name)
        source.path, source.warnings = self.source.path, self.source.warnings[known:]
        return Input(name, source, self.settings, self.registry, self.progress)

    def cached(self, make: Callable[[Input], T], keeps_reading: bool = False) -> T:
        """`make(self)`, worked out once until memory changes. For what formats share, such as the VM.

        A new watch has it made again if it read the watched pages or, like a cache of names, `keeps_reading` later.
        """
        return self._results.get(make, self, keeps_reading)

    def kept(self, make: Callable[[Input], Iterable[int]]) -> Sequence[int]:
        """The unsigned 64-bit numbers that `make(self)` gives, kept between commands wherever that is safe.

        `make` is a function of a module, and goes by nothing but the input's memory, process and limits. It must give
        no user data: addresses and sizes, and not what is stored there.
        """
        return keeping.numbers(self, make)

    def indexed(self, make: Callable[[Input], Sequence[ArrayLike]], address: int) -> builtins.list[tuple[int, ...]]:
        """The rows that hold an address, sorted, of a table that is kept as by `kept`, and of which little is read.

        `make(self)` gives its columns: the starts of the ranges, their sizes, and any further numbers.
        """
        return keeping.rows_at(self, make, address)

    def formats(self) -> builtins.list[Format]:
        """The formats that find instances here by themselves."""
        return [format for format, lack in self.cached(_applying_formats) if lack is None]

    def unavailable(self) -> dict[str, str]:
        """The formats that would apply but that the input can't support, by name, each with the reason."""
        return {format.name: lack for format, lack in self.cached(_applying_formats) if lack} | self._unsupported

    def probe(self) -> Format | None:
        """The format of which the whole input is one instance, if there is one."""
        return next(iter(self.candidates()), None)

    def candidates(self) -> builtins.list[Format]:
        """Every format of which the whole input may be one instance, the likeliest first."""
        return self.cached(_candidates).copy()

    def glance(self) -> Glance | None:
        """What can be said of a file in which no format finds anything. None for any other input, or an empty one."""
        is_plain = not self.source.process and self.memory.has(self.start)
        return self.cached(_glance) if is_plain and not (self.formats() or self.unavailable()) else None

    def resolve(self, format: str | Format, import_dirs: Sequence[str] = ()) -> tuple[Format, dict[str, Any]]:
        """The format that a name or the path of a .ksy stands for, and the options that the name implies."""
        if isinstance(format, Format):
            return format, {}
        if format not in self.registry.formats and not is_spec(format):
            for candidate in self.registry.formats.values():
                with self.surviving(candidate):
                    if (options := candidate.alias(self, format)) is not None:
                        return candidate, dict(options)
        return self.registry.format(format, import_dirs), {}

    def decode(
        self,
        format: str | Format | None = None,
        /,
        at: int | str | None = None,
        options: Options | None = None,
        **named: Any,
    ) -> Node:
        """The tree of one instance, as far as it can be read; see its `all_findings()`.

        With no format the input, or what is at `at`, is probed. A dump then gives an overview.
        Here and in `list` and `diff`, the format's options are keywords, or the mapping `options`.
        """
        options = {**(options or {}), **named}
        at = None if at is None else _as_address(at)
        if format is None and at is not None:
            place = self._innermost_instance(at)
            format, options = place.format, {**place.options, **options}
            at = place.at
        if (format := format or self.probe()) is None:
            resolve_options("the overview", (), options)
            return self._overview()
        chosen, implied = self.resolve(format)
        resolved = resolve_options(chosen.name, chosen.options, {**implied, **options})
        with self._asking(chosen):
            try:
                root = chosen.decode(self, at, resolved)
            except UnavailableError:
                raise
            except (BadDataError, FaultError) as error:
                root = Node(chosen.name, at=at, size=None if at is None else 0, kind="struct").fail(error)
            if at is not None and not self.memory.has(at) and root.all_findings():
                raise InputError(f"{self.memory.fault(at)}; `formatkit list` gives the addresses of instances")
            if root.focus is None and at is not None and at != root.at:
                root.focus = _part_that_starts_at(root, at)
        return root

    def follow(self, link: Link) -> Node:
        """The tree that a link leads to."""
        return (self.member(link.member) if link.member else self).decode(link.format, link.at, link.options)

    def list(self, format: str | Format, /, options: Options | None = None, **named: Any) -> Table:
        """Every instance of a format, a row each."""
        return self.listing(format, options={**(options or {}), **named}).table()

    def listing(
        self,
        format: str | Format,
        /,
        where: Sequence[str] = (),
        group_by: Sequence[str] = (),
        sort: Sequence[str] = (),
        limit: int | None = None,
        options: Options | None = None,
        path: str | None = None,
        at: int | str | None = None,
    ) -> Listing:
        """The rows of a format in batches, shaped on the way as the methods of Table would shape them.

        With a `path`, they are the elements of that array in the tree which `decode` gives, at `at`.
        """
        if path is not None:
            batches = self._elements(format, at, options or {}, path)
        elif at is not None:
            raise UsageError("--at goes with --path, to list an array of the instance there")
        else:
            batches = self._batches(*self._listable(format, options or {}))
        return listing.Listing(batches, _several(where), _several(group_by), _several(sort), limit)

    def check(
        self, formats: Sequence[str | Format] | Format | None = None, deep: bool = False
    ) -> builtins.list[Finding]:
        """The findings of these formats' integrity checks. By default, of all that apply: heavy ones only if `deep`."""
        if isinstance(formats, str | Format):
            formats = [formats]
        if formats:
            chosen = [self.resolve(format)[0] for format in formats]
        elif self.formats() or self.unavailable():
            chosen = [format for format in self.formats() if deep or format.cost != "heavy"]
        else:
            raise self.nothing_applies()
        findings: builtins.list[Finding] = []
        for done, format in enumerate(chosen):
            self.progress(f"checking {format.name}", done, len(chosen))
            try:
                with self._asking(format):
                    findings.extend(_of_format(finding, format) for finding in format.check(self))
            except FormatkitError as error:
                if formats and isinstance(error, InputError | UsageError):
                    raise
                if isinstance(error, UnavailableError):
                    continue
                findings.append(_of_format(Finding.from_error(error, "the check stopped"), format))
        of_source = (Finding("warning", str(lack)) for lack in (*self.source.missing, *self.source.warnings))
        return builtins.list(dict.fromkeys([*of_source, *findings]))

    def whatis(self, address: int | str) -> builtins.list[Place]:
        """Everything that contains an address, outermost first, down to the field."""
        address = _as_address(address)
        instances = self._instances_or_input(address)
        places = [*placing.mapping(self.name, self.source, address), *self._symbols(address), *instances]
        if decodable := [place for place in instances if place.format in self.registry.formats]:
            inner = decodable[-1]
            with self.surviving(self.registry.formats[inner.format]):
                places += placing.field(inner, self.decode(inner.format, inner.at, inner.options), address)
        return places

    def info(self) -> Info:
        """What the input is, what it lacks, and the formats that apply."""
        formats = [format.name for format in self.formats()]
        if self.source.identified and not formats:
            raise self.nothing_applies()
        if found := self._recognise():
            for describer in self.registry.providers(Describer):
                with self.surviving(describer):
                    describer.elaborate(self, found)
        info = describing.info(self.source, self.settings, found, formats, self._place_briefly)
        info.unavailable = self.unavailable()
        return info

    def vm_name(self) -> str | None:
        """The `vm` of `info`, such as "OpenJ9", at less cost. None if no describer knows it, or while one is asked."""
        # A describer may call what asks this, such as the `require` of a VM.
        found = None if self._recognising.is_under_way else self._recognise()
        return found.vm if found else None

    def diff(
        self,
        new: Input,
        format: str | Format,
        /,
        where: Sequence[str] = (),
        group_by: Sequence[str] = (),
        options: Options | None = None,
        **named: Any,
    ) -> Table:
        """The rows of a format, or their groups, that were added, removed or changed in `new`."""
        given = {**(options or {}), **named}
        chosen, group_by = self.resolve(format)[0], _several(group_by)
        of_rows, of_changes = query.split_conditions(_several(where), chosen.columns)
        with self.registry.blaming(chosen):
            before, after = (input.listing(format, of_rows, group_by, options=given).table() for input in (self, new))
        with self._asking(chosen):
            if group_by:
                changes = diff.diff_groups(before, after, group_by)
            else:
                changes = diff.diff_rows(before, after, chosen.identity)
            return diff.spread(changes).where(*of_changes).select(*changes.names) if of_changes else changes

    def snapshot(
        self, path: str | os.PathLike[str], include: Sequence[str] = (), keep_arguments: bool = False
    ) -> Snapshot:
        """Write a small ELF core with only the bytes that the formats need, of the light ones that read no user data.

        `include` names further formats, or plugins, to take in. The program's arguments are blanked unless kept.
        """
        return _write_snapshot(self, Path(path), _several(include), keep_arguments)

    def save_copy(self, path: str | os.PathLike[str]) -> None:
        """Write a copy of the input with the edits in its memory."""
        saving.save_copy(Path(path), self.name, self.source, self.settings, self.progress)

    def nothing_applies(self) -> InputError:
        """The error for an input in which no format finds anything, with what to try."""
        return describing.nothing_applies(self.name, self.source, self._recognise, bool(self.candidates()))

    @contextmanager
    def surviving(self, part: object) -> Iterator[None]:
        """For a question put to every plugin: one that can't answer is passed over, and named if at fault."""
        try:
            with self.registry.blaming(part):
                yield
        except PluginError as problem:
            if str(problem) not in map(str, self.problems):
                self.problems.append(problem)
        except (BadDataError, FaultError, InputError):
            pass  # `list` and `check` report damage; a probe only has no answer.

    @contextmanager
    def _asking(self, format: Format) -> Iterator[None]:
        try:
            with self.registry.blaming(format), self.memory.decoding(format.name):
                yield
        except UnavailableError as error:
            # A format's check may go through its own listing, which has named it already.
            self._unsupported[format.name] = str(error).removeprefix(f"{format.name} is unavailable: ")
            raise UnavailableError(f"{format.name} is unavailable: {self._unsupported[format.name]}") from None
        except InputError:
            if self.source.identified:
                raise self.nothing_applies() from None
            raise

    def _listable(self, format: str | Format, options: Options) -> tuple[Format, Options]:
        chosen, implied = self.resolve(format)
        if not chosen.columns:
            offer = ""
            with suppress(FormatkitError):
                offer = paths.offer_of_arrays(self.decode(chosen, None, {**implied, **options}), "")
            raise UsageError(f"{chosen.name} has no listing; use `formatkit decode`{offer}")
        return chosen, resolve_options(chosen.name, chosen.options, {**implied, **options})

    def _batches(self, format: Format, options: Options) -> Iterator[Table]:
        """At least one, so that even a listing with no rows has columns."""
        with self._asking(format):
            # Options may say how to read what can't be read by itself.
            has_options = any(options[option.name] != option.default for option in format.options)
            if not has_options and (lack := format.unavailable(self)):
                raise UnavailableError(lack)
            batches = iter(format.batches(self, options))
            first = _signed(next(batches, table.Table.from_rows(format.columns, [])), format)
        # "No rows" would pass for an answer, though the input could only be taken as bytes.
        if self.source.identified and self.memory.has(self.start) and not len(first) and not first.findings:
            raise self.nothing_applies()
        yield first
        yield from self._later_batches(format, batches)

    def _elements(self, format: str | Format, at: int | str | None, options: Options, path: str) -> Iterator[Table]:
        chosen, implied = self.resolve(format)
        root = self.decode(chosen, at, {**implied, **options})
        with self._asking(chosen):
            trail = paths.trail_to(root, path)
            batches = array_table.array_batches(trail[-1], path_of(trail), self.progress)
            first = next(batches)
        first.findings[:0] = [*paths.findings_above(trail), *trail[-1].findings]
        yield _signed(first, chosen)
        yield from self._later_batches(chosen, batches)

    def _later_batches(self, format: Format, batches: Iterator[Table]) -> Iterator[Table]:
        """The format is blamed for the making of each, and not for what the caller does in between."""
        while True:
            with self._asking(format):
                if (batch := next(batches, None)) is None:
                    return
                _signed(batch, format)
            yield batch

    def _overview(self) -> Node:
        if not (self.formats() or self.unavailable()):
            raise self.nothing_applies()
        return overview.root(self.info(), [self._branch(format) for format in self.formats()])

    def _branch(self, format: Format) -> Node:
        if not format.columns:
            return Node(format.name, text=format.summary, link=Link(None, format.name))
        if format.cost == "heavy":
            return Node(format.name, text=f"{format.summary}; `formatkit list` walks them")
        try:
            rows = self.list(format)
        except UnavailableError as error:
            return Node(format.name, text=str(error))
        except FormatkitError as error:
            return Node(format.name, text=format.summary, kind="array").fail(error)
        return overview.branch(format.name, format.summary, rows, partial(self.registry.blaming, format))

    def _recognise(self) -> Description | None:
        was_under_way, self._recognising.is_under_way = self._recognising.is_under_way, True
        try:
            for describer in self.registry.providers(Describer):
                with self.surviving(describer):
                    if description := describer.describe(self):
                        return description
            return None
        finally:
            self._recognising.is_under_way = was_under_way

    def _symbols(self, address: int) -> Iterator[Place]:
        for provider in self.registry.providers(SymbolProvider):
            found = None
            with self.surviving(provider):
                found = provider.symbol(self, address)
            if found:
                yield placing.symbol(found, address)

    def _instances(self, address: int) -> builtins.list[Place]:
        answers = []
        for format in self.registry.formats.values():
            with self.surviving(format):
                if not _has_given_way(format, self):
                    answers.append(builtins.list(format.whatis(self, address)))
        return placing.outermost_first(answers, address)

    def _instances_or_input(self, address: int) -> builtins.list[Place]:
        """Where no format places anything, the instance is the one that the input is."""
        if instances := self._instances(address):
            return instances
        size = self.memory.present(self.start)
        if not 0 <= address - self.start < size or (format := self.probe()) is None:
            return []
        return [Place(format.name, self.start, size, format.summary or format.name)]

    def _innermost_instance(self, address: int) -> Place:
        instances = self._instances_or_input(address)
        decodable = [place for place in instances if place.format in self.registry.formats]
        if not decodable:
            step = "name one of `formatkit formats` after the input"
            raise InputError(f"no format knows what is at {address:#x}; {step}")
        return decodable[-1]

    def _place_briefly(self, address: int) -> str | None:
        instances = ", ".join(place.text for place in self._instances(address))
        return instances or placing.mapping_briefly(self.source, address)


def is_spec(name: str) -> bool:
    return name.lower().endswith(".ksy")


def _several(names: Sequence[str]) -> Sequence[str]:
    """A string is a sequence too, but of its letters."""
    return [names] if isinstance(names, str) else names


def _as_address(address: int | str) -> int:
    """JSON and CSV give an address as text."""
    return parse_address(address) if isinstance(address, str) else operator.index(address)


def _part_that_starts_at(root: Node, at: int) -> str | None:
    trail = root.locate(at)
    depths = (depth for depth, node in enumerate(trail) if node.at == at and node.kind != "array")
    return next((path_of(trail[: depth + 1]) for depth in depths), None)


def _applying_formats(input: Input) -> list[tuple[Format, str | None]]:
    """Each with the reason why it is unavailable, if it is."""
    applying = []
    for format in input.registry.formats.values():
        with input.surviving(format):
            if format.applies(input) and not _has_given_way(format, input):
                applying.append((format, format.unavailable(input)))
    return applying


def _candidates(input: Input) -> list[Format]:
    ranks = {}
    for name, format in input.registry.formats.items():
        with input.surviving(format):
            if format.probe(input):
                ranks[name] = (True, format.doubt(input)) if format.gives_way else (False, 0)
    return [input.registry.formats[name] for name in sorted(ranks, key=ranks.__getitem__)]


def _has_given_way(format: Format, input: Input) -> bool:
    return format.gives_way and format in input.cached(_candidates)[1:]


def _glance(input: Input) -> Glance:
    magics = {name: getattr(format, "magic", None) for name, format in input.registry.formats.items()}
    known = {name: magic for name, magic in magics.items() if isinstance(magic, bytes)}
    return glancing.glance(input.memory, input.start, known, input.progress)


def _signed(rows: Table, format: Format) -> Table:
    """The table, with the format's name on each finding that had none."""
    rows.findings = [_of_format(finding, format) for finding in rows.findings]
    return rows


def _of_format(finding: Finding, format: Format) -> Finding:
    if not isinstance(finding, Finding):
        raise TypeError(f"it gave {finding!r} in place of a Finding")
    return finding if finding.format else replace(finding, format=format.name)
