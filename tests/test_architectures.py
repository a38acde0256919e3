import pytest

from formatkit import ARCHITECTURES, architectures

# From Linux's headers for each: where elf_gregset_t has the pc and the sp.
PC_AND_SP = {
    "x86_64": (16, 19),
    "x86": (12, 15),
    "aarch64": (32, 31),
    "arm32": (15, 13),
    "ppc64": (32, 1),
    "ppc64le": (32, 1),
    "ppc": (32, 1),
    "riscv64": (0, 2),
    "s390x": (1, 17),
    "s390": (1, 17),
}


@pytest.mark.parametrize("each", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_each_is_found_by_its_elf_header_and_names_its_registers(each):
    assert architectures.of_elf(each.elf_machine, each.word_size, each.endian) is each
    assert (each.registers.index(each.pc), each.registers.index(each.sp)) == PC_AND_SP[each.name]
    assert len(set(each.registers)) == len(each.registers)


def test_an_unknown_machine_keeps_its_number():
    assert architectures.elf_machine(architectures.name_of_elf(258, 8, "little")) == 258
