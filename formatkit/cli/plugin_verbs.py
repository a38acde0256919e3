"""Runs the verbs that plugins add, as the built-in ones are run."""

from __future__ import annotations

import argparse
from collections.abc import Collection

from formatkit.cli import arguments
from formatkit.engine.commands import Verb
from formatkit.engine.console import Console
from formatkit.engine.registry import Registry


class PluginVerb:
    """Has `add_arguments` and `run`, as a module of formatkit.cli.verbs has."""

    def __init__(self, verb: Verb, registry: Registry) -> None:
        self.summary = verb.summary
        self._verb = verb
        self._registry = registry

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
        arguments.add_input_options(parser)
        with self._registry.blaming(self._verb):
            self._verb.add_arguments(parser)

    def run(self, args: argparse.Namespace, console: Console) -> int:
        with (
            arguments.opened(args.input, args, console, self._registry) as input,
            self._registry.blaming(self._verb),
        ):
            return self._verb.run(input, args, console)


def load(console: Console, built_in: Collection[str]) -> dict[str, PluginVerb]:
    """The installed plugins' verbs, but for any that takes the name of a built-in one."""
    registry = arguments.load_registry(console)
    for name in registry.verbs.keys() & built_in:
        console.warn(f"plugin {registry.plugin_of(registry.verbs[name])} names a verb {name}, which is built in")
    return {name: PluginVerb(verb, registry) for name, verb in registry.verbs.items() if name not in built_in}
