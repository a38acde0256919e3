"""The hooks through which plugins, the built-in ones too, add to formatkit."""

from __future__ import annotations

from collections.abc import Callable

import pluggy

from formatkit.engine.commands import Exporter, Verb
from formatkit.engine.format import Format
from formatkit.model.hooks import PROJECT
from formatkit.model.source import SourceType

hookspec = pluggy.HookspecMarker(PROJECT)


@hookspec
def register_formats(register: Callable[[Format], None]) -> None:
    """Call `register` with each format that the plugin adds."""


@hookspec
def register_sources(register: Callable[[SourceType], None]) -> None:
    """Call `register` with each kind of input that the plugin can open."""


@hookspec
def register_providers(register: Callable[[object], None]) -> None:
    """Call `register` with each object that feeds formatkit or another plugin, which finds it by its class."""


@hookspec
def register_verbs(register: Callable[[Verb], None]) -> None:
    """Call `register` with each command that the plugin adds."""


@hookspec
def register_exporters(register: Callable[[Exporter], None]) -> None:
    """Call `register` with each kind of file that the plugin can export."""
