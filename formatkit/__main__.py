"""Lets `python -m formatkit` stand for the command."""

import sys

from formatkit.cli.main import command

sys.exit(command())
