"""Text that lies in the VM's libraries, whose pages a core often lacks."""

from __future__ import annotations

from pathlib import PurePosixPath

from formatkit import BadDataError, FaultError, Finding, Input, plural


def library_at(input: Input, address: int) -> tuple[str, int] | None:
    """The path of the file that was mapped at an address, and the distance from where it was loaded."""
    found = input.source.process and input.source.process.file_at(address)
    return (found[0].path, found[1]) if found else None


class Names:
    """Call sites and category names. One that can't be read is given as library+offset, or as its address."""

    def __init__(self, input: Input) -> None:
        self._input = input
        self._absent: dict[int, str] = {}

    def string(self, address: int) -> str | None:
        if not address:
            return None
        try:
            text = self._input.memory.c_string(address).decode(errors="backslashreplace")
        except (BadDataError, FaultError) as error:
            return self._place(address, isinstance(error, FaultError))
        return text or self._place(address, absent=False)

    def category(self, address: int) -> str | None:
        """The name of the OMRMemCategory at an address."""
        try:
            return self.string(self._input.memory.word(address)) if address else None
        except FaultError:
            return self._place(address, absent=True)

    @property
    def findings(self) -> list[Finding]:
        """One warning, which names the libraries from which a name was wanted in vain."""
        if not self._absent:
            return []
        first, *others = sorted(set(self._absent.values()))
        files = ", ".join([first, *(PurePosixPath(path).name for path in others)])
        effect = f"so library+offset stands for {plural(len(self._absent), 'name')}"
        remedy = f"put {'those files' if others else 'that file'} in a folder, and pass that as --sysroot"
        return [Finding("warning", f"the dump lacks pages of {files}, {effect}; {remedy}")]

    def _place(self, address: int, absent: bool) -> str:
        if (library := library_at(self._input, address)) is None:
            return f"{address:#x}"
        path, offset = library
        if absent:
            self._absent[address] = path
        return f"{PurePosixPath(path).name}+{offset:#x}"
