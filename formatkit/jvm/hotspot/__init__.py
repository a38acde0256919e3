"""HotSpot as a library, as `__init__.pyi` lists it. Start with `find(input)`.

Upstream files are named from src/hotspot/share in OpenJDK.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
