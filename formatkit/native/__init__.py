"""The native code of a process, as `__init__.pyi` lists it: its symbols, its frames and its last words."""

from formatkit.lazy import attach as _attach

__getattr__, __dir__, __all__ = _attach(__name__, __file__)
