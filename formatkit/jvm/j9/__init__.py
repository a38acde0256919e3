"""OpenJ9 as a library, as `__init__.pyi` lists it. Start with `find(input)`.

Upstream files are named from runtime/ in OpenJ9, or from the top of OMR where they say so.
"""

from formatkit.lazy import attach as _attach

__getattr__, __dir__, __all__ = _attach(__name__, __file__)
