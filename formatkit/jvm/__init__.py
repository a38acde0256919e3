"""What the libraries of both VMs share, as `__init__.pyi` lists it. They know the VMs, and nothing of formats."""

from formatkit.lazy import attach as _attach

__getattr__, __dir__, __all__ = _attach(__name__, __file__)
