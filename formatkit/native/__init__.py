"""The native code of a process, as `__init__.pyi` lists it: its symbols, its frames and its last words."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
