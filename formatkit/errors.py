"""The errors that formatkit raises. Each message names the cause and, where there is one, the next step."""

from __future__ import annotations

from typing import Literal


class FormatkitError(Exception):
    """Base of every error that an input or a request can cause."""


class UsageError(FormatkitError):
    """The request is wrong: an unknown format, column or option, or a value that makes no sense."""


class InputError(FormatkitError):
    """The input can't be used at all, or holds nothing of the kind that was asked for."""


class BadDataError(FormatkitError):
    """Bytes were read, but they are not what the format allows.

    `address` and `size` place the wrong bytes, where they are known.
    """

    def __init__(self, message: str, address: int | None = None, size: int | None = None) -> None:
        super().__init__(message)
        self.address = address
        self.size = size


class LimitError(BadDataError):
    """A count, size or depth is past one of the `Limits`."""


class UnavailableError(BadDataError, InputError):
    """The input is sound, but its VM does not describe what is needed. It is never a finding."""


class FaultError(FormatkitError):
    """An address can't be read or written.

    `reason` is "missing" when the process had the address and the dump does not, else "unmapped".
    """

    def __init__(self, address: int, reason: Literal["missing", "unmapped"], detail: str = "") -> None:
        state = "is missing from the dump" if reason == "missing" else "is not mapped"
        super().__init__(f"address {address:#x} {state}" + (f" ({detail})" if detail else ""))
        self.address = address
        self.reason = reason
        self.detail = detail


class AlignmentError(FormatkitError):
    """An integer was accessed at an address that is no multiple of its size, with the check on."""

    def __init__(self, address: int, size: int) -> None:
        super().__init__(f"address {address:#x} is not aligned to {size} bytes")
        self.address = address
        self.size = size


class PluginError(FormatkitError):
    """A plugin failed in a way that is its own fault and not the input's."""

    def __init__(self, plugin: str, problem: str) -> None:
        super().__init__(f"plugin {plugin} {problem}")
        self.plugin = plugin


class Cancelled(BaseException):
    """Raised by a progress callback to stop the work.

    Like KeyboardInterrupt it is no Exception, so that nothing takes it for damage and carries on.
    """


def is_missing(error: BaseException) -> bool:
    """Whether an error only says that the dump lacks pages, which says nothing against the process."""
    return isinstance(error, FaultError) and error.reason == "missing"
