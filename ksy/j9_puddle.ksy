meta:
  id: j9_puddle
  title: A puddle of an OpenJ9 pool, up to the end of its bitmap
  license: MIT
  endian:
    switch-on: big_endian
    cases:
      true: be
      false: le
doc: |
  A J9PoolPuddle. Each pointer in it is a signed distance from the field itself, with 0 for null.
doc-ref:
  - https://github.com/eclipse-omr/omr/blob/master/include_core/j9pool.h
  - https://github.com/eclipse-omr/omr/blob/master/util/pool/pool.c
params:
  - id: big_endian
    type: bool
  - id: word_size
    type: u1
  - id: elements
    type: u4
    doc: The pool's elementsPerPuddle, which counts holes.
seq:
  - id: used_elements
    type: &unsigned_word
      switch-on: word_size
      cases:
        4: u4
        8: u8
  - id: first_element_address
    type: s4
    doc: Leads to slot 0. The gap after the bitmap depends on the pool's alignment.
  - id: first_free_slot
    type: s4
    doc: Starts the chain of free slots, each of which begins with the distance to the next.
  - id: prev_puddle
    type: &signed_word
      switch-on: word_size
      cases:
        4: s4
        8: s8
  - id: next_puddle
    type: *signed_word
  - id: prev_available_puddle
    type: *signed_word
  - id: next_available_puddle
    type: *signed_word
    doc: The next puddle that has a free slot.
  - id: user_data
    type: *unsigned_word
  - id: flags
    type: *unsigned_word
  - id: bitmap
    type: u4
    repeat: expr
    repeat-expr: (elements + 31) / 32
    doc: A bit for each slot, from the high bit of each word down. A set bit is a free slot or a hole.
