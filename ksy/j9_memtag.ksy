meta:
  id: j9_memtag
  title: A block of native memory between OpenJ9's two tags
  license: MIT
  endian:
    switch-on: big_endian
    cases:
      true: be
      false: le
doc: |
  The port library puts a J9MemTag before and after each block that it allocates. The data in between
  is padded with 0xDD to a multiple of 8 bytes, and is not read here.
doc-ref:
  - https://github.com/eclipse-omr/omr/blob/master/port/common/omrmemtag.c
  - https://github.com/eclipse-omr/omr/blob/master/include_core/omrport.h
params:
  - id: big_endian
    type: bool
  - id: word_size
    type: u1
  - id: has_footer
    type: bool
    doc: False for a freed block whose end was reused, or one whose size is unknown.
  - id: true_size
    type: s8
    doc: The size that the footer gives, where the header's is damaged; else -1.
seq:
  - id: header
    type: tag
instances:
  tag_size:
    value: 'word_size == 8 ? 32 : 24'
    -hidden: true
  data_size:
    value: 'true_size < 0 ? header.alloc_size : true_size'
    -hidden: true
  padding_size:
    value: (8 - data_size % 8) % 8
    -hidden: true
  padding:
    pos: tag_size + data_size
    size: padding_size
    if: has_footer and padding_size > 0
    doc: Each byte is 0xDD.
  footer:
    pos: tag_size + data_size + padding_size
    type: tag
    if: has_footer
types:
  tag:
    seq:
      - id: eye_catcher
        type: u4
        enum: eye_catcher
      - id: sum_check
        type: u4
        doc: Makes the XOR of the tag's 32-bit words and of both halves of its own address 0.
      - id: alloc_size
        type:
          switch-on: _root.word_size
          cases: &word
            4: u4
            8: u8
        doc: The bytes that were asked for.
      - id: call_site
        type:
          switch-on: _root.word_size
          cases: *word
        doc: Points at a C string, most often FILE:LINE.
        -address: true
      - id: category
        type:
          switch-on: _root.word_size
          cases: *word
        doc: Points at the OMRMemCategory that counts this block.
        -address: true
      - id: padding
        size: 4
        if: _root.word_size == 4
        doc: Keeps the data aligned to 8 bytes. It is part of the sum.
enums:
  eye_catcher:
    0xb1234567: live_header
    0xb7654321: live_footer
    0xbadbad67: freed_header
    0xbadbad21: freed_footer
