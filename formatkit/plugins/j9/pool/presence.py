"""Whether an input may hold pools."""

from __future__ import annotations

from formatkit import Input
from formatkit.jvm.j9.presence import holds_tags
from formatkit.jvm.j9.vm import sighting


def holds_pools(input: Input) -> bool:
    """Pools are found through the VM or, in a process whose VM is lost, by their tags."""
    return sighting(input) is not None or (input.source.process is not None and input.cached(holds_tags))
