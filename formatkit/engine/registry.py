"""The installed plugins, and what they registered."""

from __future__ import annotations

import copy
import errno
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pluggy

from formatkit import lazy
from formatkit.engine import entry_points, hookspecs, known_specs
from formatkit.engine.commands import Exporter, Verb
from formatkit.engine.format import Format
from formatkit.engine.input import is_spec
from formatkit.errors import FormatkitError, PluginError, UsageError
from formatkit.model.hooks import PROJECT
from formatkit.model.source import SourceType
from formatkit.model.text import did_you_mean

if TYPE_CHECKING:
    from formatkit.engine import user_spec
else:
    user_spec = lazy.module("formatkit.engine.user_spec")

T = TypeVar("T")

# Lazy rows and nodes run a plugin's code while output is being written, but these are never its fault.
_OUTPUT_FAILURES = (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        # Pluggy's careful look at each of a module's names would take a twentieth of a command's start.
        if isinstance(plugin, ModuleType) and not _may_be_hook(vars(plugin).get(name)):
            return None
        return super().parse_hookimpl_opts(plugin, name)


class Registry:
    """The formats, kinds of input, providers, verbs and kinds of export of all plugins.

    `plugins` adds modules or objects with hooks, by name, to those installed under the `formatkit`
    entry-point group. A plugin that fails is named in `problems`, and the rest work. A package with no hooks adds the
    specs in its folder. The specs of the user's library count as installed, and come last.
    """

    def __init__(self, plugins: Mapping[str, object] | None = None, installed: bool = True) -> None:
        self.formats: dict[str, Format] = {}
        self.source_types: list[SourceType] = []
        self.verbs: dict[str, Verb] = {}
        self.exporters: dict[str, Exporter] = {}
        self.problems: list[PluginError] = []
        self._providers: list[object] = []
        self._plugin_of: dict[int, str] = {}
        self._manager = _Manager(PROJECT)
        self._manager.add_hookspecs(hookspecs)
        if installed:
            for name, value in entry_points.installed():
                self._load(name, partial(entry_points.load, value))
        for name, plugin in (plugins or {}).items():
            self._load(name, partial(_itself, plugin))
        if installed:
            self._load_library()

    def __repr__(self) -> str:
        return f"<Registry of {', '.join(self.formats)}>"

    def format(self, name: str, import_dirs: Sequence[str] = ()) -> Format:
        """The format of that name, or of the .ksy at that path."""
        if is_spec(name):
            return user_spec.load_spec(name, import_dirs)
        if name not in self.formats:
            named = (f"; did you mean {other}?" for other in self.formats if other.endswith(f".{name}"))
            guess = next(named, did_you_mean(name, self.formats))
            raise UsageError(f"there is no format {name!r} among `formatkit formats`{guess}")
        return self.formats[name]

    def providers(self, kind: Callable[..., T]) -> list[T]:
        """The registered providers that are instances of a class."""
        return [cast(T, provider) for provider in self._providers if isinstance(provider, cast(type, kind))]

    def exporter(self, kind: str) -> Exporter:
        """The exporter of that name."""
        if kind not in self.exporters:
            offer = f"; the kinds are {', '.join(self.exporters)}" if self.exporters else "; no plugin has added any"
            raise UsageError(f"there is no kind of export {kind!r}{did_you_mean(kind, self.exporters) or offer}")
        return self.exporters[kind]

    def without(self, parts: Sequence[object]) -> Registry:
        """A copy that lacks these formats and providers."""
        barred, rest = set(map(id, parts)), copy.copy(self)
        rest.formats = {name: format for name, format in self.formats.items() if id(format) not in barred}
        rest._providers = [provider for provider in self._providers if id(provider) not in barred]
        return rest

    def reload_library(self) -> None:
        """Take the user's library of specs as it is now. An open input is probed anew after `memory.drop_cache()`."""
        # On a copy, since another thread may be going through the formats.
        fresh = self.without([each for each in self.formats.values() if self.plugin_of(each) == known_specs.LIBRARY])
        fresh._load_library()
        self.formats = fresh.formats

    def plugin_of(self, part: object) -> str:
        """The name of the plugin that registered a format or any other part."""
        return self._plugin_of.get(id(part)) or getattr(part, "name", type(part).__name__)

    @contextmanager
    def blaming(self, part: object) -> Iterator[None]:
        """Turn an unexpected exception in the `with` block into a PluginError that names `part`'s plugin."""
        try:
            yield
        except (FormatkitError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _OUTPUT_FAILURES:
                raise
            where = f" in {part.name}" if isinstance(part, Format | SourceType | Verb | Exporter) else ""
            raise PluginError(self.plugin_of(part), f"failed{where}: {type(error).__name__}: {error}") from error

    def _load(self, name: str, load: Callable[[], object]) -> None:
        # Pluggy's own loader lets one plugin's exception stop all the others.
        try:
            plugin = load()
            self._manager.register(plugin, name)
            self._collect(name, plugin)
        except (Exception, SystemExit) as error:
            problem = PluginError(name, f"could not be loaded: {type(error).__name__}: {error}")
            problem.__cause__ = error
            self.problems.append(problem)

    def _collect(self, name: str, plugin: object) -> None:
        adders: dict[str, Callable[[str, Any], None]] = {
            "register_formats": self._add_format,
            "register_sources": self._add_source_type,
            "register_providers": self._add_provider,
            "register_verbs": partial(self._add_named, Verb, "verb", self.verbs),
            "register_exporters": partial(self._add_named, Exporter, "kind of export", self.exporters),
        }
        implemented = [caller.name for caller in self._manager.get_hookcallers(plugin) or ()]
        if unknown := [hook for hook in implemented if hook not in adders]:
            raise LookupError(f"there is no hook {unknown[0]}; the hooks are {', '.join(adders)}")
        if not implemented and not self._collect_specs(name, plugin):
            raise LookupError("it has no function marked with @formatkit.hookimpl, and no folder of specs")
        others = self._manager.get_plugins() - {plugin}
        for hook in implemented:
            self._manager.subset_hook_caller(hook, others)(register=partial(adders[hook], name))

    def _collect_specs(self, name: str, package: object) -> bool:
        """Whether it has any."""
        found = [known_specs.of_folder(Path(folder)) for folder in dict.fromkeys(getattr(package, "__path__", ()))]
        for specs, faults in found:
            self._add_specs(name, specs)
            self.problems += (PluginError(name, f"has a broken spec: {fault}") for fault in faults)
        return any(specs or faults for specs, faults in found)

    def _load_library(self) -> None:
        try:
            self._add_specs(known_specs.LIBRARY, known_specs.of_library())
        except UsageError as error:
            self.problems.append(PluginError(known_specs.LIBRARY, f"could not be loaded: {error}"))

    def _add_specs(self, plugin: str, specs: list[known_specs.KnownSpec]) -> None:
        for spec in specs:
            if spec.name in self.formats:
                spec.name = f"{plugin}.{spec.name}"
            self._add_named(Format, "format", self.formats, plugin, spec)

    def _add_format(self, plugin: str, format: Any) -> None:
        columns = [column.name for column in format.columns] if isinstance(format, Format) else []
        if columns and "at" not in columns:
            raise ValueError(f"the columns of {format.name} lack formatkit.AT")
        self._add_named(Format, "format", self.formats, plugin, format)

    def _add_named(self, kind: type[Any], noun: str, named: dict[str, Any], plugin: str, part: Any) -> None:
        if not isinstance(part, kind):
            raise TypeError(f"register takes an instance of formatkit.{kind.__name__}, not {part!r}")
        if taken := named.get(part.name):
            clash = f"names a {noun} {part.name}, as plugin {self.plugin_of(taken)} does, whose {noun} is used"
            self.problems.append(PluginError(plugin, clash))
            return
        named[part.name] = part
        self._plugin_of[id(part)] = plugin

    def _add_source_type(self, plugin: str, source_type: Any) -> None:
        if not isinstance(source_type, SourceType):
            raise TypeError(f"register takes an instance of formatkit.SourceType, not {source_type!r}")
        # The latest is asked first, so that a plugin can open what formatkit only recognises.
        self.source_types.insert(0, source_type)
        self._plugin_of[id(source_type)] = plugin

    def _add_provider(self, plugin: str, provider: object) -> None:
        self._providers.append(provider)
        self._plugin_of[id(provider)] = plugin


def _may_be_hook(member: object) -> bool:
    return callable(member) and not isinstance(member, type) and inspect.isroutine(member)


def _itself(plugin: object) -> object:
    return plugin
