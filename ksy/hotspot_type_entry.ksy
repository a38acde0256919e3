meta:
  id: hotspot_type_entry
  title: A cell of HotSpot's type profile
  license: MIT
  endian:
    switch-on: big_endian
    cases:
      true: be
      false: le
doc: |
  What HotSpot saw as one argument, return value or parameter: nothing, one class, or several. The cell is a whole
  machine word, in which two status bits take the place of a class pointer's lowest bits.
doc-ref: https://github.com/openjdk/jdk/blob/master/src/hotspot/share/oops/methodData.hpp
params:
  - id: big_endian
    type: bool
  - id: word_size
    type: u1
seq:
  - id: cell
    type:
      switch-on: word_size
      cases:
        4: u4
        8: u8
    -address: true
instances:
  pointer_mask:
    value: (1 << (8 * word_size)) - 4
    -hidden: true
  null_seen:
    value: (cell & 1) != 0
    -bits: {of: cell, mask: 1}
  type_unknown:
    value: (cell & 2) != 0
    -bits: {of: cell, mask: 2}
    doc: More than one class came by. What is left of the pointer then means nothing.
  klass:
    value: cell & pointer_mask
    -bits: {of: cell, mask: pointer_mask}
    -address: true
  state:
    value: 'type_unknown ? cell_state::unknown : klass == 0 ? cell_state::none : cell_state::klass'
enums:
  cell_state:
    0: none
    1: unknown
    2: klass
