"""Fills the pages that a dump lacks from the files that were mapped there."""

from __future__ import annotations

import re
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename

from formatkit.errors import FormatkitError
from formatkit.memory.backing import Backing, FileBacking
from formatkit.memory.regions import Region
from formatkit.model.source import Lack, MappedFile, Opening, Source
from formatkit.model.text import plural
from formatkit.sources.link_map import AT_PHDR
from formatkit.sources.linux import is_library
from formatkit.sources.matching import Candidate, Match, Matcher
from formatkit.sources.sysroot import Finder

LEFT_OUT = "left out when the dump was written"
CUT_OFF = "the file is cut short"
COUNTERS_FILE = re.compile(r"/hsperfdata_[^/]*/\d+$")

_CDS_ARCHIVE = re.compile(r"\.(jsa|aot)$")
# The libraries of HotSpot and OpenJ9, a CDS archive and a shared class cache, such as C290M17F1A64P_name_G45L00.
_PART_OF_VM = re.compile(rf"/lib(jvm|j9\w+|jclse\w+|omr\w+)\.so$|{_CDS_ARCHIVE.pattern}|/C\d+M\d+\w+_[^/]*_G\d+[^/]*$")
_NAMES_SHOWN = 3


@dataclass
class _Wanted:
    """A file that a dump lacks pages of. A hole's offset is into the file.

    One `matters` if it is part of the VM or, in a process that has none, if it is a library.
    """

    path: str
    mappings: list[MappedFile] = field(default_factory=list)
    holes: list[Region] = field(default_factory=list)
    library: bool = False
    matters: bool = False
    refusals: list[tuple[Candidate, str]] = field(default_factory=list)

    @property
    def verifiable(self) -> bool:
        return self.library or bool(_CDS_ARCHIVE.search(self.path))


def fill_holes(source: Source, machine: int, opening: Opening) -> None:
    """Map what can be found, and say in `source` what could not."""
    finder, matcher = Finder(opening, source.resources), Matcher(source.memory, machine, opening.progress)
    files = _mapped_files(source)
    has_vm = any(_PART_OF_VM.search(wanted.path) for wanted in files)
    absent: list[_Wanted] = []
    changed: list[Region] = []
    program_headers = source.process.auxv.get(AT_PHDR, 0) if source.process else 0
    for wanted in files:
        is_program = any(mapped.start <= program_headers < mapped.end for mapped in wanted.mappings)
        wanted.library = is_program or is_library(wanted.path) or matcher.has_elf_header(wanted.mappings)
        wanted.matters = bool(_PART_OF_VM.search(wanted.path)) if has_vm else wanted.library
        # What was cut off may have been written. Only a library's headers tell which pages can't have been.
        wanted.holes = [hole for hole in wanted.holes if wanted.library or hole.why_missing == LEFT_OUT]
        if not wanted.holes:
            continue
        if found := _choose(wanted, finder, matcher):
            changed += _filled(source, wanted, *found)
        elif holes := [hole for hole in wanted.holes if hole.why_missing == LEFT_OUT]:
            absent.append(wanted)
            changed += (hole._replace(why_missing=f"{LEFT_OUT}; supply the file with --sysroot") for hole in holes)
    for region in changed:
        source.memory.map_region(region)
    source.missing += _lacks(absent)


def _mapped_files(source: Source) -> list[_Wanted]:
    files: dict[str, _Wanted] = {}
    for mapped in source.process.files if source.process else ():
        wanted = files.setdefault(mapped.path, _Wanted(mapped.path))
        wanted.mappings.append(mapped)
        wanted.holes += (
            region._replace(offset=mapped.offset + region.start - mapped.start, label=mapped.path)
            for region in source.memory.regions(mapped.start, mapped.end)
            if not region.present and region.permissions != "---"
        )
    return list(files.values())


def _choose(wanted: _Wanted, finder: Finder, matcher: Matcher) -> tuple[Candidate, Match] | None:
    for candidate in finder.candidates(wanted.path):
        # HotSpot goes on counting after a dump, and a later VM with the same process id takes over the path.
        if COUNTERS_FILE.search(wanted.path) and not candidate.chosen:
            continue
        if not wanted.verifiable:
            return candidate, Match("nothing in the dump shows that it is the same file, or unchanged since")
        try:
            with closing(candidate.open()) as file:
                match = matcher.library(file, wanted.mappings) if wanted.library else matcher.class_archive(file)
            return candidate, match
        except FormatkitError as error:
            wanted.refusals.append((candidate, str(error)))
        except OSError as error:
            wanted.refusals.append((candidate, f"it can't be read: {error.strerror}"))
    return None


def _filled(source: Source, wanted: _Wanted, candidate: Candidate, match: Match) -> list[Region]:
    warning = match.doubt and f"pages that the dump lacks were read from {candidate.where}, but {match.doubt}"
    file = _Substitute(candidate, warning, source.warnings, source.resources)
    file.searched = wanted.matters
    regions = []
    for hole in wanted.holes:
        if any(hole.start < span.stop and span.start < hole.end for span in match.unlike):
            regions.append(hole._replace(why_missing=f"{hole.why_missing}, and the process may have written there"))
        elif (size := min(hole.size, candidate.size - hole.offset)) > 0:
            regions.append(hole._replace(end=hole.start + size, backing=file, why_missing=""))
    if wanted.matters and any(region.present for region in regions):
        source.details.setdefault("filled_from", []).append(candidate.where + (" (unverified)" if match.doubt else ""))
    return regions


def _lacks(absent: list[_Wanted]) -> list[Lack]:
    """A machine's own libc nearly always differs from a dump's, and no format needs it, so that is not reported."""
    lacks, paths = [], []
    for wanted in absent:
        if refusals := [refusal for refusal in wanted.refusals if refusal[0].chosen or wanted.matters]:
            candidate, reason = refusals[0]
            what = f"the dump lacks pages of {wanted.path}, and {candidate.where} was refused: {reason}"
            lacks.append(Lack(what, "pass --sysroot a folder with the process's own"))
        elif wanted.matters:
            paths.append(wanted.path)
    if paths:
        names = [paths[0], *map(basename, paths[1:_NAMES_SHOWN])]
        rest = f" and {plural(len(paths) - len(names), 'more file')}" if paths[len(names) :] else ""
        them = "them" if paths[1:] else "it"
        remedy = f"copy {them} from the dump's machine into a folder, and pass that as --sysroot"
        lacks.append(Lack(f"the dump lacks pages of {', '.join(names)}{rest}", remedy))
    return lacks


class _Substitute(Backing):
    """A file that stands in for pages of a dump. A dump may name thousands, so each is opened when first read."""

    def __init__(self, candidate: Candidate, warning: str | None, warnings: list[str], resources: ExitStack) -> None:
        self._candidate = candidate
        self._warning = warning
        self._warnings = warnings
        self._resources = resources

    def read_into(self, offset: int, buffer: memoryview) -> int:
        return self._file.read_into(offset, buffer) if self._file else 0

    def stamp(self) -> str | None:
        # What is kept of a scan rests on the file as the scan does, and so gives its warning too.
        if self.searched or "_file" in vars(self):
            return self._file.stamp() if self._file else None
        with suppress(FormatkitError, OSError), closing(self._candidate.open()) as file:
            return file.stamp()
        return None

    @cached_property
    def _file(self) -> FileBacking | None:
        try:
            file = self._candidate.open()
        except (FormatkitError, OSError) as error:
            self._warnings.append(f"cannot read {self._candidate.where}: {error}")
            return None
        self._resources.callback(file.close)
        if self._warning:
            self._warnings.append(self._warning)
        return file
