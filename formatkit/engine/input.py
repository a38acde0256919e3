"""An opened input, and all that can be asked of it."""

from __future__ import annotations

import builtins
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from formatkit.engine import describing, overview, placing
from formatkit.engine.registry import Registry, is_spec
from formatkit.errors import BadDataError, FaultError, FormatkitError, InputError, PluginError, UsageError
from formatkit.model.description import Info
from formatkit.model.finding import Finding
from formatkit.model.format import Format, Place
from formatkit.model.node import Link, Node, path_of
from formatkit.model.option import Options, resolve_options
from formatkit.model.source import Settings, Source
from formatkit.progress import Progress, no_progress
from formatkit.sources.raw import raw_bytes

if TYPE_CHECKING:
    from formatkit.model.table import Table

T = TypeVar("T")


class Input:
    """A dump, file, archive or process, as `formatkit.open` gives it. Close it, or use it in `with`.

    `memory` holds its bytes and `source` what its container says. `problems` names the plugins that
    failed while the others were being asked.
    """

    def __init__(
        self, name: str, source: Source, settings: Settings, registry: Registry, progress: Progress = no_progress
    ) -> None:
        self.name = name
        self.source = source
        self.memory = source.memory
        self.settings = settings
        self.limits = settings.limits
        self.registry = registry
        self.progress = progress
        self.problems: builtins.list[PluginError] = []
        self._cache: dict[object, Any] = {}
        self._cache_generation = self.memory.generation
        self._making: dict[object, threading.RLock] = {}

    def __repr__(self) -> str:
        return f"<Input {self.name!r}: {' '.join(filter(None, (self.source.arch, self.source.container)))}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.source.resources.close()

    @property
    def start(self) -> int:
        """The lowest address of the input."""
        first = self.memory.region_at(self.settings.base or 0) or next(iter(self.memory.regions()), None)
        return first.start if first else self.settings.base or 0

    def member(self, name: str) -> Input:
        """One file of an archive or folder, as an input of its own."""
        if self.source.archive is None:
            raise UsageError(f"{self.name} is no archive or folder, so it has no member {name!r}")
        source = raw_bytes(self.source.archive.read(name), self.settings, name)
        source.path = self.source.path
        return Input(name, source, self.settings, self.registry, self.progress)

    def cached(self, make: Callable[[Input], T]) -> T:
        """`make(self)`, worked out once until memory changes. For what formats share, such as the VM."""
        if self._cache_generation != self.memory.generation:
            self._cache, self._cache_generation = {}, self.memory.generation
        cache = self._cache
        if make not in cache:
            # Threads that want the same thing wait for the first. What is cached never depends on itself.
            with self._making.setdefault(make, threading.RLock()):
                if make not in cache:
                    cache[make] = make(self)
        result: T = cache[make]
        return result

    def formats(self) -> builtins.list[Format]:
        """The formats that find instances here by themselves."""
        return self.cached(_applying_formats)

    def probe(self) -> Format | None:
        """The format of which the whole input is one instance, if there is one."""
        for format in self.registry.formats.values():
            with self.surviving(format):
                if format.probe(self):
                    return format
        return None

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
        self, format: str | Format | None = None, /, at: int | None = None, options: Options | None = None, **named: Any
    ) -> Node:
        """The tree of one instance, as far as it can be read; see its `all_findings()`.

        With no format the input, or what is at `at`, is probed. A dump then gives an overview.
        Here and in `list` and `diff`, the format's options are keywords, or the mapping `options`.
        """
        options = {**(options or {}), **named}
        if format is None and at is not None:
            place = placing.innermost_instance(self, at)
            format, options = place.format, {**place.options, **options}
            at = place.at
        if (format := format or self.probe()) is None:
            resolve_options("the overview", (), options)
            return overview.overview(self)
        chosen, implied = self.resolve(format)
        resolved = resolve_options(chosen.name, chosen.options, {**implied, **options})
        with self._asking(chosen):
            try:
                root = chosen.decode(self, at, resolved)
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
        chosen, implied = self.resolve(format)
        if not chosen.columns:
            raise UsageError(f"{chosen.name} has no listing; use `formatkit decode`")
        resolved = resolve_options(chosen.name, chosen.options, {**implied, **(options or {}), **named})
        with self._asking(chosen):
            table = chosen.list(self, resolved)
            table.findings = [_of_format(finding, chosen) for finding in table.findings]
        return table

    def check(self, formats: Sequence[str | Format] | None = None) -> builtins.list[Finding]:
        """The findings of these formats' integrity checks; by default, of all that apply."""
        chosen = [self.resolve(format)[0] for format in formats] if formats else self.formats()
        if not chosen:
            raise describing.nothing_applies(self)
        findings: builtins.list[Finding] = []
        for done, format in enumerate(chosen):
            self.progress(f"checking {format.name}", done, len(chosen))
            try:
                with self._asking(format):
                    findings.extend(_of_format(finding, format) for finding in format.check(self))
            except FormatkitError as error:
                if formats and isinstance(error, InputError | UsageError):
                    raise
                findings.append(_of_format(Finding.from_error(error, "the check stopped"), format))
        of_source = (Finding("warning", str(lack)) for lack in (*self.source.missing, *self.source.warnings))
        return builtins.list(dict.fromkeys([*of_source, *findings]))

    def whatis(self, address: int) -> builtins.list[Place]:
        """Everything that contains an address, outermost first, down to the field."""
        return placing.places(self, address)

    def info(self) -> Info:
        """What the input is, what it lacks, and the formats that apply."""
        return describing.describe(self)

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
        from formatkit.model.diff import diff_groups, diff_rows

        before, after = (input.list(format, options, **named).where(*where) for input in (self, new))
        chosen = self.resolve(format)[0]
        with self._asking(chosen):
            return diff_groups(before, after, group_by) if group_by else diff_rows(before, after, chosen.identity)

    def snapshot(self, path: str | os.PathLike[str]) -> None:
        """Write a small ELF core with only the bytes that the formats need."""
        from formatkit.engine.snapshot import write_snapshot

        write_snapshot(self, Path(path))

    def save_copy(self, path: str | os.PathLike[str]) -> None:
        """Write a copy of the input with the edits in its memory."""
        from formatkit.engine.saving import save_copy

        save_copy(self, Path(path))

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
        except InputError:
            if self.source.identified:
                raise describing.nothing_applies(self) from None
            raise


def _part_that_starts_at(root: Node, at: int) -> str | None:
    trail = root.locate(at)
    depths = (depth for depth, node in enumerate(trail) if node.at == at and node.kind != "array")
    return next((path_of(trail[: depth + 1]) for depth in depths), None)


def _applying_formats(input: Input) -> list[Format]:
    applying = []
    for format in input.registry.formats.values():
        with input.surviving(format):
            if format.applies(input):
                applying.append(format)
    return applying


def _of_format(finding: Finding, format: Format) -> Finding:
    if not isinstance(finding, Finding):
        raise TypeError(f"it gave {finding!r} in place of a Finding")
    return finding if finding.format else replace(finding, format=format.name)
