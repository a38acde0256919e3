"""HotSpot as a library, as `__init__.pyi` lists it. Start with `find(input)`.

Upstream files are named from src/hotspot/share in OpenJDK.
"""

from formatkit.lazy import attach as _attach

__getattr__, __dir__, __all__ = _attach(__name__, __file__)
