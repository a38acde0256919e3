"""Keeps an exception out of Qt's hands."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def guarded(method: Callable[P, T | None]) -> Callable[P, T | None]:
    """For a method that Qt calls and that handles a plugin's values, which may be of any type.

    On Python 3.11, PySide6 can crash while it passes on an exception from such a method.
    """

    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return method(*args, **kwargs)
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            return None

    return call
