"""The locals that hold at a frame: the method's parameters, as changed by each frame so far."""

from __future__ import annotations

import re
from collections.abc import Sequence

from formatkit import BadDataError, plural
from formatkit.plugins.stackmap.frames import FRAME_KINDS, SAME_EXTENDED
from formatkit.plugins.stackmap.provider import StackMap

_TYPE = r"\[{0,255}(?:[BCDFIJSZ]|L[^;]++;)"
_DESCRIPTOR = re.compile(rf"\(((?:{_TYPE})*+)\)")
_PRIMITIVES = {"D": "double", "F": "float", "J": "long"} | dict.fromkeys("BCISZ", "int")
_LOCALS_SHOWN = 256


class Locals:
    """`whole` is False while the first locals are unknown, as they are in a raw table."""

    def __init__(self, table: StackMap) -> None:
        parameters = _parameters(table)
        self.types = parameters or []
        self.whole = parameters is not None

    def apply(self, frame_type: int, listed: Sequence[str], address: int) -> None:
        """Step to the next frame. Raises BadDataError if it chops more locals than there are."""
        kind = FRAME_KINDS[frame_type]
        if kind == "full":
            self.types, self.whole = list(listed), True
        elif kind == "append":
            self.types += listed
        elif kind == "chop":
            chopped, held = SAME_EXTENDED - frame_type, len(self.types)
            del self.types[-chopped:]
            if self.whole and chopped > held:
                self.whole = False
                raise BadDataError(f"the frame chops {plural(chopped, 'local')} of {held}", address, 1)

    def __str__(self) -> str:
        unshown = len(self.types) - _LOCALS_SHOWN
        parts = [*["…"] * (not self.whole), *self.types[:_LOCALS_SHOWN], *[f"… {unshown:,} more"] * (unshown > 0)]
        return f"[{', '.join(parts)}]"


def _parameters(table: StackMap) -> list[str] | None:
    """The locals on entry (JVMS 4.10.1.6), if the method is known."""
    descriptor = _DESCRIPTOR.match(table.signature or "")
    if descriptor is None or table.is_static is None:
        return None
    types = [
        _PRIMITIVES.get(name) or f"class:{name[1:-1] if name[0] == 'L' else name}"
        for name in re.findall(_TYPE, descriptor[1])
    ]
    if table.is_static:
        return types
    is_being_made = table.method == "<init>" and table.class_name != "java/lang/Object"
    return ["uninitialized_this" if is_being_made else f"class:{table.class_name}", *types]
