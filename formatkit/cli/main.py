"""Picks the verb, and turns every way of ending into an exit status."""

from __future__ import annotations

import argparse
import errno
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, TextIO, cast

from formatkit import __version__, lazy
from formatkit.engine.console import Console
from formatkit.errors import FormatkitError, PluginError

if TYPE_CHECKING:
    from formatkit.cli import plugin_verbs
else:
    plugin_verbs = lazy.module("formatkit.cli.plugin_verbs")

# Each is a module of formatkit.cli.verbs with add_arguments and run, imported only when it is used.
VERBS = {
    "decode": "show one structure as a tree tied to its bytes",
    "list": "list every instance of a format, or element of an array, a row each",
    "info": "say what an input is, what it lacks and which formats apply",
    "check": "report what is damaged",
    "whatis": "name everything that contains an address",
    "diff": "compare the fields of two files, or a format's rows in two dumps",
    "watch": "print each change to ranges of a live process",
    "snapshot": "write a small core with only the bytes that the formats need",
    "export": "write a file for another tool, of a kind that a plugin adds",
    "view": "open the viewer",
    "formats": "list the installed formats, with their options and columns",
    "specs": "add Kaitai specs to your library, so that their files are recognised",
    "plugins": "list the formats, commands and kinds of export that each plugin adds",
    "compile": "generate the parsers of Kaitai specs",
    "new-plugin": "write a small package that adds a format",
    "cache": "list or clear the unpacked dumps",
    "completion": "print a shell's completion script",
}

UNUSABLE = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _ClosedOutput(io.TextIOBase):
    """For when the shell has closed standard output. A command that prints nothing still works."""

    def write(self, text: str) -> int:
        raise OSError(errno.EBADF, "standard output is closed")


def command() -> int:
    """The `formatkit` program: `main`, in a process that is tuned for it."""
    # Nothing here multiplies matrices, and numpy's idle threads would spin for longer than most commands run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Decoding makes many objects and few cycles; the default would search them over and over.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Ending by an exception removes a half-written file.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        # Under nohup, a hang-up is to be ignored.
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    if "_ARGCOMPLETE" in os.environ:
        added = plugin_verbs.load(Console(io.StringIO(), io.StringIO()), VERBS)
        verb_module("completion").complete(_top_parser(added, with_arguments=True))
    status = main()
    gc.freeze()  # Spares the search at exit.
    return status


def viewer() -> int:
    """The `formatkit-gui` program."""
    return main(["view", *sys.argv[1:]])


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    console = Console(sys.stdout or cast("TextIO", _ClosedOutput()), sys.stderr or io.StringIO())
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv), console)
        console.finish()
        return status
    except SystemExit as exit:
        return int(exit.code or 0)
    except KeyboardInterrupt:
        console.clear_progress()
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except Exception as error:
        is_a_bug = isinstance(error, PluginError) or not isinstance(error, FormatkitError | OSError)
        if is_a_bug and os.environ.get("FORMATKIT_TRACEBACK"):
            raise
        console.error(_explain(error))
        return UNUSABLE


def verb_module(verb: str) -> ModuleType:
    return importlib.import_module(f"formatkit.cli.verbs.{verb.replace('-', '_')}")


def _run(argv: list[str], console: Console) -> int:
    name = argv[0] if argv else ""
    added = {} if name in (*VERBS, "--version") else plugin_verbs.load(console, VERBS)
    if name in VERBS:
        verb: ModuleType | plugin_verbs.PluginVerb = verb_module(name)
        description = verb.__doc__
    elif name in added:
        verb, description = added[name], added[name].summary
    else:
        parser = _top_parser(added)
        parser.parse_args(argv[:1])
        parser.print_help(sys.stderr)
        return UNUSABLE
    parser = argparse.ArgumentParser(f"formatkit {name}", description=description, allow_abbrev=False)
    verb.add_arguments(parser)
    status: int = verb.run(parser.parse_intermixed_args(_bind_sort_keys(argv[1:])), console)
    return status


def _top_parser(added: Mapping[str, plugin_verbs.PluginVerb], with_arguments: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "formatkit",
        description="Shows what bytes mean: core dumps of HotSpot and OpenJ9, with no JDK, and any file with a spec.",
        epilog="`formatkit COMMAND --help` tells more. Start with `formatkit info FILE`.",
    )
    parser.add_argument("--version", action="version", version=f"formatkit {__version__}")
    verbs = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in (VERBS | {name: verb.summary for name, verb in added.items()}).items():
        # argparse takes a percent sign for the start of a placeholder.
        verb_parser = verbs.add_parser(name, help=summary.replace("%", "%%"))
        if with_arguments:
            (added.get(name) or verb_module(name)).add_arguments(verb_parser)
    return parser


def _bind_sort_keys(argv: list[str]) -> list[str]:
    """Joins "--sort -size", in which argparse would take the key for an option."""
    words = iter(argv)
    return [f"--sort={next(words, '')}" if word == "--sort" else word for word in words]


def _explain(error: Exception) -> str:
    if isinstance(error, FormatkitError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; lower --max-count or --max-string to stop sooner"
    if isinstance(error, OSError):
        return ": ".join(map(str, filter(None, (error.filename, error.strerror or error))))
    return f"internal error: {type(error).__name__}: {error}; set FORMATKIT_TRACEBACK=1 for a report"


def _discard_output() -> None:
    # Python flushes standard output on exit, and would complain of the closed pipe.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
