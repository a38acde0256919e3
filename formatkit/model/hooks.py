"""The hooks through which plugins, the built-in ones too, add to formatkit."""

from __future__ import annotations

from collections.abc import Callable

import pluggy

from formatkit.model.format import Format
from formatkit.model.source import SourceType

PROJECT = "formatkit"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def register_formats(register: Callable[[Format], None]) -> None:
    """Call `register` with each format that the plugin adds."""


@hookspec
def register_sources(register: Callable[[SourceType], None]) -> None:
    """Call `register` with each kind of input that the plugin can open."""


@hookspec
def register_providers(register: Callable[[object], None]) -> None:
    """Call `register` with each object that feeds formatkit or another plugin, which finds it by its class."""
