"""The part of a tree that a user names by its path."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from formatkit.errors import UsageError
from formatkit.model.finding import Finding
from formatkit.model.node import PATH_STEP, Node, children_so_far, findings_so_far, join_path, path_below, path_of
from formatkit.model.text import did_you_mean, plural

_NAMES_OFFERED = 12
_LEVELS_SEARCHED = 3


class DamagedPathError(UsageError):
    """A path leads nowhere because reading stopped before it. `trail` goes as far as it can."""

    def __init__(self, message: str, trail: list[Node]) -> None:
        super().__init__(message)
        self.trail = trail


def trail_to(root: Node, path: str) -> list[Node]:
    """As `Node.trail`, for a path as people type it. UsageError says what there is in place of a step."""
    path = path.strip().removeprefix(".")
    if trail := root.trail(path):
        return trail
    trail = [root]
    steps = [step.strip() for step in PATH_STEP.findall(path.replace("[ ", "[").replace(" ]", "]"))]
    # The tree shows the root's name, so people may start with it.
    if steps[:1] == [root.name] and root.get(root.name) is None:
        del steps[0]
    for step in steps:
        if (child := trail[-1].get(step)) is None:
            raise _no_such(step, trail)
        trail.append(child)
    return trail


def findings_above(trail: list[Node]) -> list[Finding]:
    """Those of the nodes around the last of a trail. One may say that it is cut short."""
    above = [(path_of(trail[: depth + 1]), node) for depth, node in enumerate(trail[:-1])]
    return [replace(finding, path=finding.path or path) for path, node in above for finding in node.findings]


def offer_of_arrays(node: Node, path: str) -> str:
    """A clause that names the arrays below a node, if it has any."""
    arrays = list(islice(_arrays_in(node, path, _LEVELS_SEARCHED), _NAMES_OFFERED))
    return f"; --path takes an array, such as {', '.join(arrays)}" if arrays else ""


def _arrays_in(node: Node, path: str, levels: int) -> Iterator[str]:
    for child in children_so_far(node) if levels and node.kind == "struct" else ():
        child_path = join_path(path, child.name)
        yield from [child_path] if child.kind == "array" else _arrays_in(child, child_path, levels - 1)


def _no_such(step: str, trail: list[Node]) -> UsageError:
    node = trail[-1]
    where = path_of(trail) or node.name
    if node.kind == "array" and step.startswith("["):
        message = f"{where} has {plural(len(node.children), 'item')}, so there is no {step}"
    elif node.kind == "array":
        return UsageError(f"{where} is an array; name an element, as in {where}[0].{step}")
    else:
        names = [child.name for child in children_so_far(node)]
        offer = f"; it has {', '.join(names[:_NAMES_OFFERED])}" + ", …" * (len(names) > _NAMES_OFFERED) if names else ""
        message = f"{where} has no {step}{did_you_mean(step, names) or offer}"
    if errors := [finding for finding in findings_so_far(node) if finding.severity == "error"]:
        place = path_below(path_of(trail), errors[-1].path) or where
        return DamagedPathError(f"{message}; {place} is damaged: {errors[-1].message}", trail)
    return UsageError(message)
