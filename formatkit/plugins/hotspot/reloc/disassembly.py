"""The instruction at an address, where capstone is installed."""

from __future__ import annotations

from collections.abc import Callable

from formatkit import FaultError, Memory
from formatkit.jvm.hotspot.nmethods import NMethod
from formatkit.plugins.hotspot.reloc.encoding import Encoding

Disassembler = Callable[[NMethod, int], "tuple[str, int] | None"]
"""Gives the text and the size of the instruction at an address; None among constants, or for no valid one."""

_LONGEST_INSTRUCTION = 15
_CAPSTONE = {
    "x86_64": ("X86", "64"),
    "x86": ("X86", "32"),
    "aarch64": ("ARM64", "ARM"),
    "arm32": ("ARM", "ARM"),
    "ppc64": ("PPC", "64", "BIG_ENDIAN"),
    "ppc64le": ("PPC", "64"),
    "riscv64": ("RISCV", "RISCV64", "RISCVC"),
    "s390x": ("SYSZ", "BIG_ENDIAN"),
}


def disassembler(memory: Memory, encoding: Encoding) -> Disassembler | None:
    try:
        import capstone
    except ImportError:
        return None
    arch, *modes = _CAPSTONE[encoding.arch]
    arch = arch if hasattr(capstone, f"CS_ARCH_{arch}") else {"ARM64": "AARCH64", "SYSZ": "SYSTEMZ"}[arch]  # Version 6
    engine = capstone.Cs(getattr(capstone, f"CS_ARCH_{arch}"), sum(getattr(capstone, f"CS_MODE_{m}") for m in modes))

    def instruction(nmethod: NMethod, address: int) -> tuple[str, int] | None:
        end = nmethod.content.stop
        if not nmethod.sections["instructions"].start <= address < end:
            return None
        try:
            code = memory.read(address, min(_LONGEST_INSTRUCTION, end - address))
        except FaultError:
            return None
        found = engine.disasm_lite(code, address, 1)
        return next(((f"{mnemonic} {operands}".strip(), size) for _, size, mnemonic, operands in found), None)

    return instruction
