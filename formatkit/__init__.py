"""formatkit's public API, as `__init__.pyi` lists it.

Each name is imported when it is first used, so that `import formatkit` loads neither numpy nor Qt.
"""

from formatkit.lazy import attach as _attach

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = _attach(__name__, __file__)
