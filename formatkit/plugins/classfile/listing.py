"""Every class, a row each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from formatkit import MEMBER, Column, Finding, Input, Table
from formatkit.plugins.classfile.finder import classes
from formatkit.plugins.classfile.reader import ClassFile, release_of


def list_classes(input: Input, columns: Sequence[Column]) -> Table:
    rows, findings = [], []
    for found in classes(input):
        if isinstance(found, Finding):
            findings.append(found)
        else:
            rows.append(_row(found))
            findings += found.findings + found.surplus()
    return Table.from_rows([column for column in columns if input.source.archive or column != MEMBER], rows, findings)


def _row(found: ClassFile) -> dict[str, Any]:
    return {
        "at": found.at,
        "name": found.name,
        "major_version": found.major_version,
        "minor_version": found.minor_version,
        "release": release_of(found.major_version or 0),
        "superclass": found.superclass,
        "field_count": found.field_count,
        "method_count": found.method_count,
        "size": len(found.data),
        "member": found.member,
    }
