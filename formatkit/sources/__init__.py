"""What fills an address space: raw files, ELF cores, archives, compressed files and live processes."""
