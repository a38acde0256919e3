"""OpenJ9 as a library, as `__init__.pyi` lists it. Start with `find(input)`.

Upstream files are named from runtime/ in OpenJ9, or from the top of OMR where they say so.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
