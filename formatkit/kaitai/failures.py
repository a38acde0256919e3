"""What a generated parser raises, in plain words."""

from __future__ import annotations

import zlib
from enum import Enum

import kaitaistruct

from formatkit.errors import BadDataError, FormatkitError
from formatkit.kaitai.schema import spec_name
from formatkit.model.finding import Finding
from formatkit.model.node import Node, value_text

_LONGEST_VALUE = 200


class ShortError(BadDataError):
    """The bytes that a field needs are not all there."""

    claim = ""

    def within(self, claim: str) -> ShortError:
        """Adds the size of the innermost substream that is cut, since that size may be what is wrong."""
        self.claim = self.claim or claim
        return self


class NegativeSizeError(BadDataError):
    """The expression for a size gave less than zero."""


class StoppedError(Exception):
    """An array that was put off has ended in an error, which is reported there. What follows it can't be read."""


class CannotSkimError(Exception):
    """An element needs more than a Skimmer does."""


def is_absence(error: Exception) -> bool:
    """Whether an expression used a field that has no value."""
    return isinstance(error, AttributeError) or (isinstance(error, TypeError) and "NoneType" in str(error))


def is_meaningless(error: Exception, is_computed: bool) -> bool:
    """Whether an expression does not suit the values that it met, as against data that breaks a rule or is cut."""
    if isinstance(error, UnicodeDecodeError):
        return is_computed
    return isinstance(error, AttributeError | TypeError | ValueError | IndexError | ArithmeticError | NegativeSizeError)


def finding_for(error: Exception, extent: range, follows: bool) -> Finding:
    """The finding for an error in the field with these addresses. `follows` says that there was an earlier one."""
    at, size = extent.start, len(extent) or None
    if isinstance(error, kaitaistruct.ValidationFailedError):
        expected, found = _expectation(error), _spell(error.actual)
        return Finding("error", f"expected {expected} at {at:#x}, found {found}", None, at, size, expected, found)
    if isinstance(error, BadDataError):
        claim = f" ({error.claim})" if isinstance(error, ShortError) and error.claim else ""
        return Finding("error", f"{error}{claim}", None, at if error.address is None else error.address, error.size)
    if follows and is_absence(error):
        return Finding("warning", "the rest depends on a field that could not be read", None, at)
    return Finding("error", _cause(error, at), None, at, size)


def _expectation(error: Exception) -> str:
    match error:
        case kaitaistruct.ValidationNotEqualError(expected=expected):
            return _spell(expected)
        case kaitaistruct.ValidationLessThanError(min=least):
            return f"at least {_spell(least)}"
        case kaitaistruct.ValidationGreaterThanError(max=most):
            return f"at most {_spell(most)}"
        case kaitaistruct.ValidationNotAnyOfError():
            return "one of the values that the spec lists"
        case kaitaistruct.ValidationNotInEnumError():
            return "a value of its enum"
    return "a value that meets the spec's condition"


def _cause(error: Exception, at: int) -> str:
    match error:
        case FormatkitError():
            return str(error)
        case kaitaistruct.UndecidedEndiannessError():
            return f"no case gives the byte order of the structure at {at:#x}"
        case UnicodeDecodeError():
            wrong = error.object[error.start : error.end].hex(" ")
            return f"the text at {at:#x} is not {error.encoding.upper()}: it has {wrong} at offset {error.start}"
        case zlib.error():
            return f"the zlib data at {at:#x} is damaged: {str(error).rpartition(': ')[2]}"
        case RecursionError():
            return "structures or instances refer to one another too deeply, or in a circle"
        case AttributeError(name=str(name)):
            return f"an expression uses {spec_name(name.removeprefix('_m_'))}, which has no value here"
        case ZeroDivisionError():
            return "an expression divides by zero"
        case IndexError():
            return "an expression asks for an element that does not exist"
        case LookupError() if "encoding" in str(error):
            return f"the spec names an {error}"
        case ValueError() if str(error).startswith("invalid literal for int"):
            return f"the text {str(error).partition(': ')[2]} is not a number"
    if is_absence(error):
        return "an expression uses an instance that has no value here"
    return f"an expression cannot be worked out: {str(error) or type(error).__name__}"


def _spell(value: object) -> str:
    if isinstance(value, Enum):
        return f"{value.value} ({spec_name(value._name_)})"
    if isinstance(value, int | float | str | bytes):
        return value_text(Node("", value), _LONGEST_VALUE) or "nothing"
    return str(value)
