meta:
  id: hotspot_reloc
  title: A HotSpot relocation stream
  license: MIT
  endian:
    switch-on: big_endian
    cases:
      true: be
      false: le
doc: |
  Says which places in a method's compiled code refer to something that may move: an object, a class, a call's
  destination. Each record is one 16-bit word of type, format and offset, with its data in a prefix before it.
doc-ref: https://github.com/openjdk/jdk/blob/master/src/hotspot/share/code/relocInfo.hpp
params:
  - id: big_endian
    type: bool
  - id: type_bits
    type: u1
    doc: 4, or 5 from JDK 19 on.
  - id: format_bits
    type: u1
    doc: 0 to 3, by architecture and version.
seq:
  - id: records
    type: record
    repeat: eos
instances:
  type_shift:
    value: 16 - type_bits
    -hidden: true
  format_shift:
    value: type_shift - format_bits
    -hidden: true
  type_mask:
    value: 0x10000 - (1 << type_shift)
    -hidden: true
  format_mask:
    value: (1 << type_shift) - (1 << format_shift)
    -hidden: true
  offset_mask:
    value: (1 << format_shift) - 1
    -hidden: true
  counted_mask:
    value: 1 << (type_shift - 1)
    -hidden: true
  number_mask:
    value: counted_mask - 1
    -hidden: true
types:
  record:
    seq:
      - id: prefix
        type: prefix
        if: first_word >> _root.type_shift == reloc_type::data_prefix.to_i
      - id: word
        type: u2
    instances:
      first_word:
        pos: _io.pos
        type: u2
        -hidden: true
      type:
        value: word >> _root.type_shift
        enum: reloc_type
        -bits: {of: word, mask: type_mask}
      format:
        value: (word & _root.format_mask) >> _root.format_shift
        if: _root.format_bits > 0
        -bits: {of: word, mask: format_mask}
        doc: How the instruction holds the value.
      offset:
        value: word & _root.offset_mask
        -bits: {of: word, mask: offset_mask}
        doc: The distance from the previous record's address, in the architecture's units.
  prefix:
    doc: Holds the data of the record that follows. It does not move the address.
    seq:
      - id: word
        type: u2
      - id: data
        type: s2
        if: counted
        repeat: expr
        repeat-expr: number
    instances:
      type:
        value: word >> _root.type_shift
        enum: reloc_type
        -bits: {of: word, mask: type_mask}
      counted:
        value: (word & _root.counted_mask) != 0
        -bits: {of: word, mask: counted_mask}
      number:
        value: word & _root.number_mask
        -bits: {of: word, mask: number_mask}
        doc: How many words of data follow or, if the prefix is not counted, the one datum itself.
enums:
  reloc_type:
    0: none
    1: oop
    2: virtual_call
    3: opt_virtual_call
    4: static_call
    5: static_stub
    6: runtime_call
    7: external_word
    8: internal_word
    9: section_word
    10: poll
    11: poll_return
    12: metadata
    13: trampoline_stub
    14: runtime_call_w_cp
    15: data_prefix
    16: post_call_nop
    17: entry_guard
    18: barrier
