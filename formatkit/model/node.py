"""The tree that one instance decodes to."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Literal, overload

from formatkit.errors import FormatkitError, PluginError
from formatkit.frozen import frozen
from formatkit.memory.space import Memory
from formatkit.model.finding import Finding
from formatkit.model.text import plural, printable

if TYPE_CHECKING:
    from formatkit.model.cells import Cells

NodeKind = Literal["value", "address", "enum", "struct", "array", "gap"]
Value = int | float | bool | str | bytes | None

ADDRESSES = "@"

_BYTES_SHOWN = 24
# Wrappers may nest on the same bytes, but not this deep unless they go round.
_MOST_WRAPPERS = 6
PATH_STEP = re.compile(r"\[-?\d+\]|[^.\[]+")


@frozen
class Link:
    """An address, and the format found there. With no format it leads to plain bytes."""

    at: int | None
    format: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    member: str | None = None


@frozen
class Place:
    """Something that contains an address: the instance of `format` that takes `size` bytes from `at`.

    `options` are those that decode it. Formats give instances; `whatis` adds the mapping and the symbol around them
    and the field inside the innermost.
    """

    format: str
    at: int
    size: int
    text: str
    options: Mapping[str, Any] = field(default_factory=dict)
    kind: Literal["instance", "mapping", "symbol", "field"] = "instance"


@frozen
class Grid:
    """Draws an array node as a picture, with a cell for each child.

    `cells[i]` is the state of child i, as an index into `states`. The first state is drawn as empty.
    """

    states: tuple[str, ...]
    cells: bytes


class LazyNodes(Sequence["Node"]):
    """Children of any number, each made when it is first asked for.

    `ordered` says that their addresses never fall, so that one can be found by bisection. `damaged`
    lists those that hold findings, if that is known without making them all.

    Those of a spec's big array are read only as far as they are asked for. `len` and `damaged` then read on to the
    end, and `count_to` and the names that end in "so_far" do not.
    """

    def __init__(
        self, count: int, make: Callable[[int], Node], ordered: bool = True, damaged: Iterable[int] | None = None
    ) -> None:
        self._count = count
        self._make = make
        self._made: dict[int, Node] = {}
        self.ordered = ordered
        self.damaged = None if damaged is None else sorted(damaged)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Node: ...
    @overload
    def __getitem__(self, index: slice) -> list[Node]: ...
    def __getitem__(self, index: int | slice) -> Node | list[Node]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        index = range(len(self) if index < 0 else self.count_to(index + 1))[index]
        return self._made.get(index) or self._made.setdefault(index, self._make_safely(index))

    def __iter__(self) -> Iterator[Node]:
        return self.once()

    def __bool__(self) -> bool:
        return self.count_to(1) > 0

    def once(self) -> Iterator[Node]:
        """A pass that keeps no child, as one over millions must."""
        return map(self.passing, self.indexes())

    def passing(self, index: int) -> Node:
        """A child that is known to exist. It is not kept."""
        return self._made.get(index) or self._make_safely(index)

    def indexes(self) -> Iterator[int]:
        """Those of all children, found as they are needed."""
        return iter(range(len(self)))

    @property
    def is_counted(self) -> bool:
        """Whether `len` need read nothing."""
        return True

    @property
    def is_read(self) -> bool:
        """Whether `damaged` need read nothing."""
        return True

    @property
    def count_so_far(self) -> int:
        return len(self)

    @property
    def damaged_so_far(self) -> list[int] | None:
        return self.damaged

    def count_to(self, most: int) -> int:
        """The number of children, or `most` if there are more."""
        return min(most, len(self))

    @property
    def are_alike(self) -> bool:
        """Whether the children that `cells` gives are known to have the same fields as the first."""
        return False

    def cells(self, rows: range) -> tuple[int, Mapping[str, Callable[[], Cells | list[Any]]]]:
        """For a table: how many of these children can be had without making them, and their plain fields by path.

        The key "" is for a child that is itself plain, and "@" for their addresses. They have no findings.
        """
        return 0, {}

    def plain_integers(self) -> Sequence[int] | None:
        """The values of all children, where they are nothing but integers and can be had without making them."""
        return None

    def near(self, address: int, space: Memory | None) -> list[Node]:
        """The children that may hold an address: the last that starts at or before it, and the one before."""
        return [self[index] for index in self.indexes_near(address, len(self))]

    def indexes_near(self, address: int, stop: int) -> list[int]:
        """As `near`, among the first `stop`."""
        after = bisect_right(self, address, 0, stop, key=lambda child: child.at or 0) if self.ordered else 0
        return list(range(max(0, after - 2), after))

    def _make_safely(self, index: int) -> Node:
        try:
            return self._make(index)
        except PluginError:
            raise
        except FormatkitError as error:
            return Node(f"[{index}]").fail(error)


class Node:
    """A name, a raw value and its meaning, tied to the bytes that they came from.

    `at` and `size` are None for a derived value. `mask` has a byte for each byte of a bit field's
    range. `space` is the memory that holds the bytes, where it is not the parent's. The elements of an
    array are named "[0]", "[1]" and so on. An enum's `text` is its name. On a root, `focus` is the path
    of the part that was asked for. `type_name` and `preview` are for `type_text` and `preview_text`.

    `children` may be a function, which runs when they are first needed. If it raises a FormatkitError,
    what it gave until then is kept and the error becomes a finding.

    A child is reached as `node["frames[0].pc"]` or, unless Node has that attribute, `node.frames[0].pc`.

    Give a pointer a `link`, not its target as children. If a tree does come back to one of its own nodes,
    every pass over it shows a link in that place.
    """

    __slots__ = (
        "_children", "_preview", "_type_name", "at", "doc", "findings", "focus", "grid", "kind",
        "link", "mask", "name", "size", "space", "text", "value",
    )  # fmt: skip
    # Set by a subclass whose maker has seen to cycles itself, so that a node which only looks like an ancestor stays.
    _is_finite = False
    # Set by a subclass for a number of an enum that has no name for it, so that a table expects names beside it.
    _may_be_named = False

    def __init__(
        self,
        name: str,
        value: Value = None,
        *,
        text: str | None = None,
        at: int | None = None,
        size: int | None = None,
        mask: bytes | None = None,
        kind: NodeKind | None = None,
        link: Link | None = None,
        children: Sequence[Node] | Callable[[], Iterable[Node]] | None = None,
        findings: Iterable[Finding] = (),
        space: Memory | None = None,
        doc: str | None = None,
        grid: Grid | None = None,
        type_name: str | None = None,
        preview: str | None = None,
    ) -> None:
        self.name = name
        self.value = value
        self.text = text
        self.at = at
        self.size = size
        self.mask = mask
        self.kind: NodeKind = kind or ("value" if children is None else "struct")
        self.link = link
        self.findings = list(findings)
        self.space = space
        self.doc = doc
        self.grid = grid
        self.focus: str | None = None
        # Public attributes would hide children of the same names.
        self._type_name = type_name
        self._preview = preview
        self._children = () if children is None else children

    @property
    def children(self) -> Sequence[Node]:
        if not callable(make := self._children):
            return make
        made: list[Node] = []
        try:
            for child in make():
                made.append(child)  # noqa: PERF402 - an error must leave the earlier ones in place
        except PluginError:
            raise
        except FormatkitError as error:
            self.fail(error)
        self._children = made
        return made

    @children.setter
    def children(self, children: Sequence[Node] | Callable[[], Iterable[Node]]) -> None:
        self._children = children

    @property
    def expandable(self) -> bool:
        """Whether there may be children. Asking makes none."""
        return callable(self._children) or bool(self._children)

    def add(self, *nodes: Node) -> Node:
        """Append children, and return this node."""
        self._children = [*self.children, *nodes]
        return self

    def fail(self, error: FormatkitError) -> Node:
        """Record the error that stopped the decoding here, and return this node."""
        self.findings.append(replace(Finding.from_error(error), severity="error"))
        return self

    def covers(self, address: int) -> bool:
        return self.at is not None and self.at <= address < self.at + (self.size or 0)

    def get(self, path: str) -> Node | None:
        """The node at a path below this one, or None."""
        trail = self.trail(path)
        return trail[-1] if trail else None

    def trail(self, path: str) -> list[Node]:
        """The nodes from this one down to the one at `path`; empty if there is none."""
        if path[:1] != "[" and (child := self._child(path)):
            return [self, child]
        trail = [self]
        for step in PATH_STEP.findall(path):
            if (child := trail[-1]._child(step)) is None:
                return []
            trail.append(child)
        return trail

    def locate(self, address: int, space: Memory | None = None) -> list[Node]:
        """The nodes from this one down to the innermost that covers an address; empty if none does.

        The address is in `space`, by default this node's own.
        """
        wanted = space or self.space
        trail, spaces, untried = [self], [self.space], [self._near(address, wanted)]
        while trail:
            if (child := next(untried[-1], None)) is not None:
                child = unless_cyclic(child, trail)
                trail.append(child)
                spaces.append(child.space or spaces[-1])
                untried.append(child._near(address, wanted))
            elif spaces[-1] is wanted and trail[-1].covers(address):
                break
            else:
                del trail[-1], spaces[-1], untried[-1]
        return trail

    def walk(self, path: str = "") -> Iterator[tuple[str, Node]]:
        """This node and all below it, parents first, each with its path."""
        return self._walk(path, lambda node: node.children)

    def all_findings(self) -> list[Finding]:
        """The findings of the whole tree, each with the path of its node."""
        return _findings(self._walk("", _children_with_findings))

    def values(self, leaf: Callable[[Node], Any] = lambda node: node.value) -> Any:
        """The tree as plain dicts, lists and values, with enums as their names and no gaps."""
        return _values([self], leaf)

    def __getitem__(self, key: str | int) -> Node:
        if isinstance(key, int):
            return self.children[key]
        if (node := self.get(key)) is None:
            raise KeyError(f"{self.name} has no {key}")
        return node

    def __getattr__(self, name: str) -> Node:
        if name.startswith("_") or (child := self._child(name)) is None:
            raise AttributeError(name)
        return child

    def __iter__(self) -> Iterator[Node]:
        return iter(self.children)

    def __dir__(self) -> list[str]:
        names = [] if self.kind == "array" else [child.name for child in self.children]
        return [*super().__dir__(), *filter(str.isidentifier, names)]

    def __repr__(self) -> str:
        parts = [self.name]
        if self.value is not None:
            parts.append(f"= {value_text(self, 80):.80}")
        if self.text:
            parts.append(f"({printable(self.text)})")
        if self.at is not None:
            parts.append(f"at {self.at:#x}:{self._size_so_far()}")
        if self.kind == "array" and isinstance(self.children, LazyNodes) and not self.children.is_counted:
            parts.append(f"[{value_text(self)}]")
        elif self.kind == "array":
            parts.append(f"[{len(self.children)} items]")
        elif self.kind == "struct":
            parts.append("{" + ", ".join(child.name for child in self._children_so_far()) + "}")
        return f"<Node {' '.join(parts)}>"

    def _size_so_far(self) -> int | None:
        return self.size

    def _children_so_far(self) -> Sequence[Node]:
        return self.children

    def _child(self, step: str) -> Node | None:
        if step.startswith("[") and step[1:-1].lstrip("-").isdecimal():
            try:
                return self.children[int(step[1:-1])]
            except IndexError:
                return None
        # Only gaps can be missing from the children so far.
        children = () if self.kind == "array" else self.children if step.startswith("_gap") else self._children_so_far()
        return next((child for child in children if child.name == step), None)

    def _walk(self, path: str, below: Callable[[Node], Iterable[Node]]) -> Iterator[tuple[str, Node]]:
        # Children are made before their parent is given out, since making them may add a finding to it.
        trail, stack = [self], [(path, iter(below(self)))]
        yield path, self
        while stack:
            parent_path, siblings = stack[-1]
            if (node := next(siblings, None)) is None:
                del trail[-1], stack[-1]
                continue
            node = unless_cyclic(node, trail)
            node_path = join_path(parent_path, node.name)
            if node.expandable:
                trail.append(node)
                stack.append((node_path, iter(below(node))))
            yield node_path, node

    def _near(self, address: int, space: Memory | None) -> Iterator[Node]:
        """The children in or below which an address may be."""
        children = self._children_so_far()
        if isinstance(children, LazyNodes):
            children = children.near(address, space)
        elif not any(child.covers(address) for child in children):
            children = self.children  # It may be in a gap, to find which every array is read.
        covering = [child for child in children if child.covers(address)]
        # A grandchild may lie outside its parent.
        others = [child for child in children if child.expandable and not child.covers(address)]
        return iter(covering + others)


def unless_cyclic(child: Node, trail: Sequence[Node]) -> Node:
    """A child of the last node of a trail or, if it is one of the trail's nodes again, a link to that."""
    if not child.expandable:
        return child
    for depth, ancestor in enumerate(trail):
        if ancestor.at == child.at and (ancestor is child or _is_made_again(child, trail, depth)):
            text = f"same as {path_of(trail[: depth + 1]) or 'the root'}"
            return Node(child.name, text=text, link=None if child.at is None else Link(child.at))
    return child


def _is_made_again(child: Node, trail: Sequence[Node], depth: int) -> bool:
    """Whether lazy children, which are new objects each time, have gone round to a trail's node at some depth."""
    if child._is_finite or child.at is None:
        return False
    first = trail[depth]
    if (first.name, first.size, first.text, first.space) != (child.name, child.size, child.text, child.space):
        return False
    if len(trail) - depth > _MOST_WRAPPERS:
        return True
    return any(node.at not in (None, child.at) for node in trail[depth:])


def _values(trail: list[Node], leaf: Callable[[Node], Any]) -> Any:
    node = trail[-1]
    if node.kind in ("array", "struct"):
        named = []
        for child in each_child(node):
            if child.kind != "gap":
                trail.append(unless_cyclic(child, trail))
                named.append((child.name, _values(trail, leaf)))
                trail.pop()
        return dict(named) if node.kind == "struct" else [value for _, value in named]
    return named_value(node, leaf)


def named_value(node: Node, leaf: Callable[[Node], Any]) -> Any:
    """What stands for a node with no children among plain values: the name of an enum or a bare link, else `leaf`."""
    is_only_a_link = node.link is not None and node.value is None and node.at is None
    return node.text if node.text is not None and (node.kind == "enum" or is_only_a_link) else leaf(node)


def _children_with_findings(node: Node) -> Iterable[Node]:
    children = node._children_so_far()
    if isinstance(children, LazyNodes) and (damaged := children.damaged) is not None:
        return map(children.passing, damaged)
    return children


def _children_with_findings_so_far(node: Node) -> Iterable[Node]:
    children = node._children_so_far()
    if isinstance(children, LazyNodes) and (damaged := children.damaged_so_far) is not None:
        return map(children.passing, damaged)
    return children


def _findings(nodes: Iterable[tuple[str, Node]]) -> list[Finding]:
    return [replace(finding, path=finding.path or path) for path, node in nodes for finding in node.findings]


def findings_so_far(node: Node) -> list[Finding]:
    """As `all_findings`, but it reads no more of a big array."""
    return _findings(node._walk("", _children_with_findings_so_far))


def is_read(node: Node) -> bool:
    """Whether `findings_so_far` are all that there are."""
    nodes = (each for _, each in node._walk("", _children_with_findings_so_far) if each.kind == "array")
    return all(each.children.is_read for each in nodes if isinstance(each.children, LazyNodes))


def children_so_far(node: Node) -> Sequence[Node]:
    """A node's children, less any gaps that only reading the rest of a big array would show."""
    return node._children_so_far()


def size_so_far(node: Node) -> int | None:
    """A node's size, or None if only reading the rest of a big array would tell it."""
    return node._size_so_far()


def each_child(node: Node) -> Iterable[Node]:
    """A node's children, for a pass that is to keep none of a big array."""
    children = node.children
    return children.once() if isinstance(children, LazyNodes) else children


def join_path(path: str, name: str) -> str:
    """The path of the child `name` of the node at `path`."""
    return f"{path}{name}" if not path or name.startswith("[") else f"{path}.{name}"


def path_below(path: str, below: str) -> str:
    """A path that counts from the node at `path`, as one from the root. `below` is empty for that node itself."""
    return join_path(path, below) if below else path


def path_of(trail: Sequence[Node]) -> str:
    """The path from the first node of a trail to its last."""
    path = ""
    for node in trail[1:]:
        path = join_path(path, node.name)
    return path


def space_of(trail: Sequence[Node]) -> Memory | None:
    """The memory of a trail's last node, where that is not the one that the tree was read from."""
    return next((node.space for node in reversed(trail) if node.space), None)


def bit_node(name: str, value: Value, memory: Memory, at: int, size: int, bits: int, kind: NodeKind = "value") -> Node:
    """A node for the `bits` of the `size`-byte integer at `at`. Its range is just the bytes with such bits."""
    mask = bits.to_bytes(size, memory.endian)
    skipped = size - len(mask.lstrip(b"\0"))
    mask = mask.strip(b"\0")
    return Node(name, value, at=at + skipped, size=len(mask), mask=mask, kind=kind)


def value_text(node: Node, longest: int | None = None) -> str:
    """A node's raw value on one line, safe to show. Text is cut after `longest` characters."""
    value = node.value
    if value is None:
        return _count_text(node.children) if node.kind == "array" else ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return value[:_BYTES_SHOWN].hex(" ") + (" …" if len(value) > _BYTES_SHOWN else "")
    if isinstance(value, str):
        is_cut = longest is not None and len(value) > longest
        return f'"{printable(value[:longest])}' + ("…" if is_cut else '"')
    return f"{value:#x}" if node.kind == "address" else str(value)


def _count_text(children: Sequence[Node]) -> str:
    if isinstance(children, LazyNodes) and not children.is_counted:
        return f"at least {plural(children.count_so_far, 'item')}"
    return plural(len(children), "item")
