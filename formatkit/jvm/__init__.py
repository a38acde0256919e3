"""What the libraries of both VMs share, as `__init__.pyi` lists it. They know the VMs, and nothing of formats."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
