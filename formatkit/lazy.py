"""Importing on first use, which keeps the start of every command short.

Every command loads every plugin's declarations, and few need a given decoder, or numpy.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import lazy_loader

__all__ = ["function", "module", "numpy"]


class _Module(ModuleType):
    # importlib.util.LazyLoader is not safe between threads before Python 3.12.3, and the viewer has several.
    def __getattr__(self, name: str) -> Any:
        value = getattr(importlib.import_module(self.__name__), name)
        setattr(self, name, value)
        return value


class _Function:
    # No real function, which as a class attribute would be handed `self`.
    def __init__(self, path: str) -> None:
        self.path = path

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.load()(*arguments, **keywords)

    def load(self) -> Any:
        module_name, _, function_name = self.path.partition(":")
        return getattr(importlib.import_module(module_name), function_name)


def module(name: str) -> Any:
    """Stands for a module, which is imported when one of its names is first used."""
    return _Module(name)


def function(path: str) -> Callable[..., Any]:
    """Stands for "package.module:function", which is imported when it is first called.

    As an attribute of a class, it is called without `self`.
    """
    return _Function(path)


def attach(package: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, for the names that its stub imports, one a line.

    `lazy_loader.attach_stub` would build the stub's syntax tree, which takes ten times as long.
    """
    names: dict[str, list[str]] = {}
    with open(os.path.splitext(file)[0] + ".pyi", encoding="utf-8") as stub:
        for line in stub:
            if line.startswith("from ."):
                _, source, _, name, *_ = line.split()
                names.setdefault(source.removeprefix("."), []).append(name)
    submodules = names.pop("", [])
    get_name, list_names, all_names = lazy_loader.attach(package, submodules, names)
    return get_name, list_names, all_names


if TYPE_CHECKING:
    import numpy
else:
    numpy = module("numpy")
