"""A format's options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from formatkit.errors import UsageError
from formatkit.frozen import frozen
from formatkit.model.text import parse_address, parse_integer

Options = Mapping[str, Any]
"""Every declared option by name, checked and converted, with its default where none was given."""

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@frozen
class Option:
    """Something that a format can be told, as `-o NAME=VALUE` or in the viewer's form."""

    name: str
    kind: Literal["text", "integer", "address", "boolean", "float", "bytes"] = "text"
    help: str = ""
    default: Any = None
    choices: tuple[str, ...] = ()
    required: bool = False

    def convert(self, value: Any) -> Any:
        """The value, from typed text or from a Python value."""
        text = value.hex() if isinstance(value, bytes) else str(value)
        try:
            return self._parse(text)
        except (UsageError, ValueError) as error:
            raise UsageError(f"option {self.name}: {error}") from None

    def _parse(self, text: str) -> Any:
        if self.kind == "boolean" or self.choices:
            known = _TRUTHS if self.kind == "boolean" else {choice.lower(): choice for choice in self.choices}
            if (key := text.strip().lower()) not in known:
                raise UsageError(f"{text!r} is not one of {', '.join(self.choices or ('true', 'false'))}")
            return known[key]
        parsers = {"integer": parse_integer, "address": parse_address, "float": float, "bytes": bytes.fromhex}
        return parsers[self.kind](text) if self.kind in parsers else text


def resolve_options(owner: str, declared: Sequence[Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """Check what was given against what `owner` declares, and fill in the defaults."""
    names = [option.name for option in declared]
    for name in given:
        if name not in names:
            offer = f"its options are {', '.join(names)}" if names else "it takes none"
            raise UsageError(f"{owner} has no option {name!r}; {offer}")
    resolved = {}
    for option in declared:
        value = given.get(option.name)
        if value is None and option.required:
            raise UsageError(f"{owner} needs -o {option.name}=VALUE" + (f" ({option.help})" if option.help else ""))
        resolved[option.name] = option.default if value is None else option.convert(value)
    return resolved
