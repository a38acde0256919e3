"""Run every format's integrity checks. The exit status is 1 if any finds an error."""

from __future__ import annotations

import argparse

from formatkit.cli import arguments
from formatkit.engine.console import Console
from formatkit.model import export
from formatkit.model.finding import Finding
from formatkit.model.text import plural

_FINDINGS_SHOWN = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("formats", metavar="FORMAT", nargs="*", help="only these formats")
    parser.add_argument("--deep", action="store_true", help="the heavy formats too, which may take minutes")
    parser.add_argument("--json", action="store_true", help="JSON Lines, never cut")
    parser.add_argument("--all", action="store_true", help="every finding")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    with arguments.opened(args.input, args, console, quiet=True) as input:
        findings = sorted(input.check(args.formats, args.deep), key=lambda finding: finding.severity != "error")
        unavailable = {} if args.formats else input.unavailable()
        applying = [] if args.formats else [format for format in input.formats() if format.name not in unavailable]
    skipped = [format.name for format in applying if format.cost == "heavy" and not args.deep]
    checked = args.formats or [format.name for format in applying if format.name not in skipped]
    errors = sum(finding.severity == "error" for finding in findings)
    if args.json:
        for finding in findings:
            console.line(export.encode(export.finding_json(finding) | dict(finding.facts)))
    else:
        summaries = [finding for finding in findings if finding.is_summary]
        findings = [finding for finding in findings if not finding.is_summary]
        shown = findings if args.all else findings[:_FINDINGS_SHOWN]
        for finding in shown:
            _write(finding, console)
        if len(shown) < len(findings):
            console.line(console.paint(f"… {len(findings) - len(shown):,} more not shown; use --all or --json", "dim"))
        tally = f"{plural(errors, 'error')} and {plural(len(findings) - errors, 'warning')}"
        console.line(console.paint(f"{tally} in {', '.join(checked) or 'no format'}", "bold"))
        for summary in summaries:
            console.line(console.paint(summary.message))
    if skipped:
        console.note(f"formatkit: note: not checked without --deep: {', '.join(skipped)}")
    for name, reason in unavailable.items():
        console.note(f"formatkit: note: {name} is unavailable: {reason}")
    if errors and input.source.process and input.source.process.live:
        console.warn("the process is running, so a structure may have changed as it was read; check again")
    return 1 if errors else 0


def _write(finding: Finding, console: Console) -> None:
    severity = console.paint(finding.severity, "red" if finding.severity == "error" else "yellow")
    headline, *clauses = str(finding).removeprefix(finding.severity).split("; ")
    console.line(severity + console.paint(headline))
    for clause in clauses:
        console.line(console.paint(f"  {clause}"))
    facts = {"expected": finding.expected, "found": finding.found}
    if finding.damage_at is not None:
        size = f"{plural(finding.damage_size, 'byte')} at " if finding.damage_size else ""
        facts = {"damage": f"{size}{finding.damage_at:#x}", **facts}
    for label, fact in facts.items():
        if fact is not None:
            console.line(console.paint(f"  {label:<9}", "dim") + console.paint(fact))
