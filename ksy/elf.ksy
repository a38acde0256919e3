meta:
  id: elf
  title: An ELF executable, library, object file or core
  license: MIT
  encoding: ISO-8859-1
doc: |
  A header, a table of segments for the loader, and a table of sections for the linker. Either table may be absent.
  ELF gives its strings no encoding, so they are read in the one that takes any bytes.
doc-ref:
  - https://www.sco.com/developers/gabi/latest/contents.html
  - https://github.com/torvalds/linux/blob/master/include/linux/elfcore.h
params:
  - id: is_mapped
    type: bool
    doc: Whether the bytes are as a loader maps them, where segments lie by their addresses and there are no sections.
  - id: header_vaddr
    type: u8
    doc: If they are, the address that the segments give to the header.
seq:
  - id: e_ident
    type: identification
  - id: header
    type: header
instances:
  segments:
    if: header.e_phoff != 0 and num_segments != 0
    pos: header.e_phoff
    type:
      switch-on: _root.is_64
      cases: {true: segment_64, false: segment_32}
    repeat: expr
    repeat-expr: num_segments
  sections:
    if: has_sections
    pos: header.e_shoff
    type: section
    repeat: expr
    repeat-expr: 'header.e_shnum == 0 ? first_section.sh_size : header.e_shnum'
  is_64:
    value: e_ident.ei_class == elf_class::elf64
    -hidden: true
  len_word:
    value: 'is_64 ? 8 : 4'
    -hidden: true
  has_sections:
    value: header.e_shoff != 0 and not is_mapped
    -hidden: true
  first_section:
    doc: It has the counts that are too big for the header.
    pos: header.e_shoff
    type: extended_counts
    -hidden: true
  num_segments:
    doc: The sections come last in a core. If they are cut off, only the first 65,535 segments are sure.
    value: >-
      header.e_phnum == 0xffff and has_sections and header.e_shoff + header.e_shentsize <= _io.size
      ? first_section.sh_info : header.e_phnum
    -hidden: true
  names_index:
    value: 'header.e_shstrndx == 0xffff ? first_section.sh_link : header.e_shstrndx'
    -hidden: true
types:
  identification:
    seq:
      - id: ei_mag
        contents: [0x7f, ELF]
      - id: ei_class
        type: u1
        enum: elf_class
        valid:
          in-enum: true
      - id: ei_data
        type: u1
        enum: byte_order
        valid:
          in-enum: true
      - id: ei_version
        type: u1
      - id: ei_osabi
        type: u1
        enum: os_abi
      - id: ei_abiversion
        type: u1
      - id: ei_pad
        size: 7
  header:
    meta: &ordered
      endian:
        switch-on: _root.e_ident.ei_data
        cases:
          byte_order::little: le
          byte_order::big: be
    seq:
      - {id: e_type, type: u2, enum: file_type}
      - {id: e_machine, type: u2, enum: machine}
      - {id: e_version, type: u4}
      - id: e_entry
        type: &word
          switch-on: _root.is_64
          cases: {true: u8, false: u4}
        -address: true
      - {id: e_phoff, type: *word, -address: true}
      - {id: e_shoff, type: *word, -address: true}
      - {id: e_flags, type: u4, -address: true}
      - {id: e_ehsize, type: u2}
      - {id: e_phentsize, type: u2}
      - {id: e_phnum, type: u2, doc: '65,535 if the count is in the first section, as sh_info.'}
      - {id: e_shentsize, type: u2}
      - {id: e_shnum, type: u2, doc: '0 if the count is in the first section, as sh_size.'}
      - {id: e_shstrndx, type: u2, doc: 'The section of section names; 65,535 if that is in the first, as sh_link.'}
  extended_counts:
    meta: *ordered
    seq:
      - {id: unused, size: 8 + 3 * _root.len_word}
      - {id: sh_size, type: *word}
      - {id: sh_link, type: u4}
      - {id: sh_info, type: u4}

  segment_32:
    meta: *ordered
    seq:
      - &p_type {id: p_type, type: u4, enum: segment_type}
      - &p_offset {id: p_offset, type: *word, -address: true}
      - &p_vaddr {id: p_vaddr, type: *word, -address: true}
      - &p_paddr {id: p_paddr, type: *word, -address: true}
      - &p_filesz {id: p_filesz, type: *word}
      - &p_memsz {id: p_memsz, type: *word}
      - &p_flags {id: p_flags, type: u4}
      - &p_align {id: p_align, type: *word}
    instances: &segment_contents
      position:
        value: '_root.is_mapped ? p_vaddr - _root.header_vaddr : p_offset'
        -hidden: true
      interpreter:
        if: p_type == segment_type::interp and p_filesz != 0
        pos: position
        size: p_filesz
        type: strz
      is_plain_load:
        doc: Whether no sections tell more of these bytes.
        value: >-
          p_type == segment_type::load and not _root.is_mapped
          and (not _root.has_sections or _root.header.e_type == file_type::core)
        -hidden: true
      contents:
        if: p_filesz != 0 and (p_type == segment_type::dynamic or p_type == segment_type::note or is_plain_load)
        pos: position
        size: p_filesz
        type:
          switch-on: p_type
          cases:
            segment_type::dynamic: dynamic_table
            segment_type::note: note_table(p_align)
            _: unread
  segment_64:
    meta: *ordered
    seq: [*p_type, *p_flags, *p_offset, *p_vaddr, *p_paddr, *p_filesz, *p_memsz, *p_align]
    instances: *segment_contents

  section:
    meta: *ordered
    to-string: name
    seq:
      - {id: sh_name, type: u4}
      - {id: sh_type, type: u4, enum: section_type}
      - {id: sh_flags, type: *word, -address: true}
      - {id: sh_addr, type: *word, -address: true}
      - {id: sh_offset, type: *word, -address: true}
      - {id: sh_size, type: *word}
      - {id: sh_link, type: u4}
      - {id: sh_info, type: u4}
      - {id: sh_addralign, type: *word}
      - {id: sh_entsize, type: *word}
    instances:
      name:
        if: _root.names_index != 0
        io: _root.sections[_root.names_index].contents.as<string_table>._io
        pos: sh_name
        type: strz
      linked:
        value: _root.sections[sh_link]
        -hidden: true
      contents:
        if: sh_type != section_type::null and sh_type != section_type::nobits and sh_size != 0
        pos: sh_offset
        size: sh_size
        type:
          switch-on: '(sh_flags & 0x800) == 0 ? sh_type : section_type::progbits'
          cases:
            section_type::strtab: string_table
            section_type::symtab: symbol_table
            section_type::dynsym: symbol_table
            section_type::dynamic: dynamic_table
            section_type::note: note_table(sh_addralign)
            section_type::rel: relocation_table
            section_type::rela: relocation_table
            section_type::relr: word_table
            section_type::init_array: word_table
            section_type::fini_array: word_table
            section_type::preinit_array: word_table
            section_type::group: index_table
            section_type::symtab_shndx: index_table
            _: unread
        doc: One with the flag SHF_COMPRESSED stays as it is.
  unread:
    doc: Bytes to which ELF itself gives no form.
  string_table:
    seq:
      - {id: strings, type: strz, repeat: eos}
  word_table:
    meta: *ordered
    seq:
      - {id: words, type: *word, repeat: eos, -address: true}
  index_table:
    meta: *ordered
    seq:
      - {id: indexes, type: u4, repeat: eos}

  symbol_table:
    seq:
      - id: symbols
        type:
          switch-on: _root.is_64
          cases: {true: symbol_64, false: symbol_32}
        repeat: eos
  symbol_32:
    meta: *ordered
    to-string: name
    seq:
      - &st_name {id: st_name, type: u4}
      - &st_value {id: st_value, type: *word, -address: true}
      - &st_size {id: st_size, type: *word}
      - &st_bind {id: st_bind, type: b4, enum: symbol_binding, doc: The high half of st_info.}
      - &st_type {id: st_type, type: b4, enum: symbol_type, doc: The low half of st_info.}
      - &st_other {id: st_other, type: b6, doc: Its meaning depends on the machine.}
      - &st_visibility {id: st_visibility, type: b2, enum: symbol_visibility}
      - &st_shndx {id: st_shndx, type: u2, enum: special_section}
    instances: &symbol_name
      name:
        if: st_name != 0
        io: _parent._parent.linked.contents.as<string_table>._io
        pos: st_name
        type: strz
  symbol_64:
    meta: *ordered
    to-string: name
    seq: [*st_name, *st_bind, *st_type, *st_other, *st_visibility, *st_shndx, *st_value, *st_size]
    instances: *symbol_name

  relocation_table:
    seq:
      - {id: relocations, type: relocation, repeat: eos}
  relocation:
    meta: *ordered
    seq:
      - {id: r_offset, type: *word, -address: true}
      - {id: r_info, type: *word, -address: true}
      - id: r_addend
        if: _parent._parent.sh_type == section_type::rela
        type:
          switch-on: _root.is_64
          cases: {true: s8, false: s4}
    instances:
      is_mips_64:
        doc: There r_info is a word for the symbol, and then bytes, of which the last is the first of three types.
        value: _root.is_64 and _root.header.e_machine == machine::mips
        -hidden: true
      is_reversed:
        value: is_mips_64 and _root.e_ident.ei_data == byte_order::little
        -hidden: true
      r_sym:
        value: 'is_reversed ? r_info & 0xffffffff : _root.is_64 ? r_info >> 32 : r_info >> 8'
      r_type:
        value: 'is_reversed ? r_info >> 56 : _root.is_64 and not is_mips_64 ? r_info & 0xffffffff : r_info & 0xff'
      symbol:
        value: _parent._parent.linked.contents.as<symbol_table>.symbols[r_sym]
        -hidden: true
      symbol_name:
        if: r_sym != 0
        value: '_root.is_64 ? symbol.as<symbol_64>.name : symbol.as<symbol_32>.name'

  dynamic_table:
    seq:
      - id: entries
        type: dynamic_entry
        repeat: until
        repeat-until: _.d_tag == 0 or _io.eof
  dynamic_entry:
    meta: *ordered
    seq:
      - {id: d_tag, type: *word, doc: A dynamic_tag.}
      - {id: d_val, type: *word, -address: true}

  note_table:
    params:
      - {id: stated_alignment, type: u8, -hidden: true}
    seq:
      - {id: notes, type: note, repeat: eos}
    instances:
      alignment:
        value: 'stated_alignment == 8 ? 8 : 4'
        -hidden: true
  note:
    meta: *ordered
    seq:
      - {id: n_namesz, type: u4}
      - {id: n_descsz, type: u4}
      - {id: n_type, type: u4, doc: "A gnu_note or a core_note, as the owner says."}
      - {id: owner, type: strz, size: n_namesz}
      - id: owner_padding
        if: not _io.eof
        size: -_io.pos % _parent.alignment
        -hidden: true
      - id: desc
        if: n_descsz != 0
        size: n_descsz
        type:
          switch-on: 'owner == "CORE" ? n_type : owner == "GNU" ? -n_type : 0'
          cases:
            1: prstatus
            3: prpsinfo
            6: auxv
            0x53494749: siginfo
            0x46494c45: mapped_files
            -1: abi_tag
            _: unread
        doc: Each owner numbers its types from 1, so GNU's are told apart here by their sign.
      - id: desc_padding
        if: not _io.eof
        size: -_io.pos % _parent.alignment
        -hidden: true
  abi_tag:
    meta: *ordered
    doc: The oldest kernel that can run the file.
    seq:
      - {id: os, type: u4, enum: abi_os}
      - {id: major, type: u4}
      - {id: minor, type: u4}
      - {id: teeny, type: u4}
  prstatus:
    meta: *ordered
    doc: One thread.
    seq:
      - {id: si_signo, type: s4}
      - {id: si_code, type: s4}
      - {id: si_errno, type: s4}
      - {id: pr_cursig, type: s2}
      - {id: padding, size: 2, -hidden: true}
      - {id: pr_sigpend, type: *word, -address: true}
      - {id: pr_sighold, type: *word, -address: true}
      - &pr_pid {id: pr_pid, type: s4}
      - &pr_ppid {id: pr_ppid, type: s4}
      - &pr_pgrp {id: pr_pgrp, type: s4}
      - &pr_sid {id: pr_sid, type: s4}
      - {id: pr_utime, type: timeval}
      - {id: pr_stime, type: timeval}
      - {id: pr_cutime, type: timeval}
      - {id: pr_cstime, type: timeval}
      - id: pr_reg
        type:
          switch-on: len_register
          cases: {8: u8, 4: u4}
        repeat: expr
        repeat-expr: (_io.size - _io.pos - len_tail) / len_register
        -address: true
      - {id: pr_fpvalid, type: s4}
      - {id: tail_padding, size-eos: true, -hidden: true}
    instances:
      len_register:
        doc: x32, and MIPS with the flag EF_MIPS_ABI2, have wide registers in a 32-bit file.
        value: >-
          _root.is_64 or _root.header.e_machine == machine::x86_64
          or (_root.header.e_machine == machine::mips and (_root.header.e_flags & 0x20) != 0) ? 8 : 4
        -hidden: true
      len_tail:
        value: '_root.header.e_machine == machine::s390 ? 8 : len_register'
        -hidden: true
  timeval:
    meta: *ordered
    seq:
      - {id: tv_sec, type: *word}
      - {id: tv_usec, type: *word}
  prpsinfo:
    meta: *ordered
    doc: The process.
    to-string: pr_psargs
    seq:
      - {id: pr_state, type: u1}
      - {id: pr_sname, type: strz, size: 1}
      - {id: pr_zomb, type: u1}
      - {id: pr_nice, type: s1}
      - {id: padding, size: _root.len_word - 4, -hidden: true}
      - {id: pr_flag, type: *word, -address: true}
      - id: pr_uid
        type: &user_id
          switch-on: _io.size == 124
          cases: {true: u2, false: u4}
        doc: Some 32-bit machines have 16-bit ids here, which only the note's size tells.
      - {id: pr_gid, type: *user_id}
      - *pr_pid
      - *pr_ppid
      - *pr_pgrp
      - *pr_sid
      - {id: pr_fname, type: strz, size: 16}
      - {id: pr_psargs, type: strz, size: 80}
  siginfo:
    meta: *ordered
    doc: The signal that ended the process. The rest of its union stays unread.
    seq:
      - {id: si_signo, type: s4}
      - {id: errno_and_code, size: 8, -hidden: true}
      - {id: padding, size: _root.len_word - 4, -hidden: true}
      - {id: si_addr, type: *word, if: is_fault, -address: true}
      - {id: si_pid, type: s4, if: si_code <= 0}
      - {id: si_uid, type: u4, if: si_code <= 0}
    instances:
      is_mips:
        value: _root.header.e_machine == machine::mips
        -hidden: true
      si_errno:
        pos: 'is_mips ? 8 : 4'
        type: s4
      si_code:
        pos: 'is_mips ? 4 : 8'
        type: s4
        doc: Above 0 if the kernel raised the signal, and not a process.
      is_fault:
        doc: SIGILL, SIGTRAP, SIGFPE, SIGSEGV or SIGBUS.
        value: >-
          si_code > 0
          and (si_signo == 4 or si_signo == 5 or si_signo == 8 or si_signo == 11 or si_signo == (is_mips ? 10 : 7))
        -hidden: true
  auxv:
    seq:
      - {id: entries, type: auxv_entry, repeat: eos}
  auxv_entry:
    meta: *ordered
    seq:
      - {id: a_type, type: *word, doc: An auxv_type.}
      - {id: a_val, type: *word, -address: true}
  mapped_files:
    meta: *ordered
    seq:
      - {id: count, type: *word}
      - {id: page_size, type: *word}
      - {id: mappings, type: mapping(_index), repeat: expr, repeat-expr: count}
      - {id: paths, type: strz, repeat: expr, repeat-expr: count}
  mapping:
    meta: *ordered
    to-string: _parent.paths[index]
    params:
      - {id: index, type: s8, -hidden: true}
    seq:
      - {id: start, type: *word, -address: true}
      - {id: end, type: *word, -address: true}
      - {id: file_ofs, type: *word, doc: In pages.}

enums:
  elf_class: {1: elf32, 2: elf64}
  byte_order: {1: little, 2: big}
  os_abi: {
    0: sysv, 1: hpux, 2: netbsd, 3: gnu, 6: solaris, 7: aix, 8: irix, 9: freebsd, 10: tru64, 12: openbsd, 64: arm_aeabi,
    97: arm, 255: standalone}
  file_type: {0: none, 1: rel, 2: exec, 3: dyn, 4: core}
  machine: {
    0: none, 2: sparc, 3: i386, 4: m68k, 8: mips, 15: parisc, 18: sparc32plus, 20: ppc, 21: ppc64, 22: s390, 23: spu,
    40: arm, 42: sh, 43: sparcv9, 50: ia_64, 62: x86_64, 75: vax, 83: avr, 92: openrisc, 94: xtensa, 105: msp430,
    113: nios2, 164: hexagon, 183: aarch64, 189: microblaze, 190: cuda, 195: arcv2, 224: amdgpu, 243: riscv, 247: bpf,
    252: csky, 258: loongarch, 0x9026: alpha}
  segment_type: {
    0: "null", 1: load, 2: dynamic, 3: interp, 4: note, 5: shlib, 6: phdr, 7: tls, 0x6474e550: gnu_eh_frame,
    0x6474e551: gnu_stack, 0x6474e552: gnu_relro, 0x6474e553: gnu_property, 0x6474e554: gnu_sframe}
  section_type: {
    0: "null", 1: progbits, 2: symtab, 3: strtab, 4: rela, 5: hash, 6: dynamic, 7: note, 8: nobits, 9: rel, 10: shlib,
    11: dynsym, 14: init_array, 15: fini_array, 16: preinit_array, 17: group, 18: symtab_shndx, 19: relr,
    0x6ffffff5: gnu_attributes, 0x6ffffff6: gnu_hash, 0x6ffffff7: gnu_liblist, 0x6ffffffd: verdef, 0x6ffffffe: verneed,
    0x6fffffff: versym}
  special_section: {0: undef, 0xfff1: abs, 0xfff2: common, 0xffff: xindex}
  symbol_binding: {0: local, 1: global, 2: weak, 10: unique}
  symbol_type: {0: notype, 1: object, 2: func, 3: section, 4: file, 5: common, 6: tls, 10: ifunc}
  symbol_visibility: {0: default, 1: internal, 2: hidden, 3: protected}
  dynamic_tag: {
    0: "null", 1: needed, 2: pltrelsz, 3: pltgot, 4: hash, 5: strtab, 6: symtab, 7: rela, 8: relasz, 9: relaent,
    10: strsz, 11: syment, 12: init, 13: fini, 14: soname, 15: rpath, 16: symbolic, 17: rel, 18: relsz, 19: relent,
    20: pltrel, 21: debug, 22: textrel, 23: jmprel, 24: bind_now, 25: init_array, 26: fini_array, 27: init_arraysz,
    28: fini_arraysz, 29: runpath, 30: flags, 32: preinit_array, 33: preinit_arraysz, 34: symtab_shndx, 35: relrsz,
    36: relr, 37: relrent, 0x6ffffef5: gnu_hash, 0x6ffffef6: tlsdesc_plt, 0x6ffffef7: tlsdesc_got, 0x6ffffefa: config,
    0x6ffffefb: depaudit, 0x6ffffefc: audit, 0x6ffffff0: versym, 0x6ffffff9: relacount, 0x6ffffffa: relcount,
    0x6ffffffb: flags_1, 0x6ffffffc: verdef, 0x6ffffffd: verdefnum, 0x6ffffffe: verneed, 0x6fffffff: verneednum,
    0x7ffffffd: auxiliary, 0x7fffffff: filter}
  gnu_note: {1: abi_tag, 2: hwcap, 3: build_id, 4: gold_version, 5: property_type_0}
  core_note: {
    1: prstatus, 2: fpregset, 3: prpsinfo, 4: taskstruct, 6: auxv, 0x100: ppc_vmx, 0x102: ppc_vsx, 0x200: i386_tls,
    0x202: x86_xstate, 0x300: s390_high_gprs, 0x301: s390_timer, 0x302: s390_todcmp, 0x303: s390_todpreg,
    0x304: s390_ctrs, 0x305: s390_prefix, 0x306: s390_last_break, 0x307: s390_system_call, 0x308: s390_tdb,
    0x309: s390_vxrs_low, 0x30a: s390_vxrs_high, 0x400: arm_vfp, 0x401: arm_tls, 0x402: arm_hw_break,
    0x403: arm_hw_watch, 0x404: arm_system_call, 0x405: arm_sve, 0x406: arm_pac_mask, 0x46494c45: file,
    0x46e62b7f: prxfpreg, 0x53494749: siginfo}
  abi_os: {0: linux, 1: hurd, 2: solaris, 3: freebsd}
  auxv_type: {
    0: "null", 1: ignore, 2: execfd, 3: phdr, 4: phent, 5: phnum, 6: pagesz, 7: base, 8: flags, 9: entry, 10: notelf,
    11: uid, 12: euid, 13: gid, 14: egid, 15: platform, 16: hwcap, 17: clktck, 19: dcachebsize, 20: icachebsize,
    21: ucachebsize, 22: ignoreppc, 23: secure, 24: base_platform, 25: random, 26: hwcap2, 27: rseq_feature_size,
    28: rseq_align, 29: hwcap3, 30: hwcap4, 31: execfn, 32: sysinfo, 33: sysinfo_ehdr, 51: minsigstksz}
