"""formatkit's public API, as `__init__.pyi` lists it.

Each name is imported when it is first used, so that `import formatkit` loads neither numpy nor Qt.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
