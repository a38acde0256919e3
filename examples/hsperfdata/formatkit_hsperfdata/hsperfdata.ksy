meta:
  id: hsperfdata
  title: HotSpot's performance counters
doc: The file /tmp/hsperfdata_USER/PID, which a running JVM keeps up to date and jstat reads.
doc-ref: https://github.com/openjdk/jdk/blob/master/src/hotspot/share/runtime/perfMemory.hpp
seq:
  - id: magic
    contents: [0xca, 0xfe, 0xc0, 0xc0]
  - id: byte_order
    type: u1
    enum: byte_order
    valid:
      in-enum: true
  - id: major_version
    type: u1
    valid: 2
  - id: minor_version
    type: u1
  - id: accessible
    type: u1
    doc: 0 until the VM has started.
  - id: counters
    type: counters
types:
  counters:
    meta:
      endian:
        switch-on: _root.byte_order
        cases:
          byte_order::big: be
          byte_order::little: le
    seq:
      - id: used
        type: u4
        doc: The bytes in use, from the start of the file.
      - id: overflow
        type: u4
        doc: The bytes of counters that did not fit.
      - id: mod_time_stamp
        type: s8
        doc: When a counter was last added, in ticks.
      - id: entry_offset
        type: u4
      - id: num_entries
        type: u4
    instances:
      entries:
        pos: entry_offset
        type: entry
        repeat: expr
        repeat-expr: num_entries
    types:
      entry:
        to-string: body.name
        seq:
          - id: entry_length
            type: u4
            valid:
              min: 20
          - id: body
            type: entry_body
            size: entry_length - 4
      entry_body:
        doc: Its offsets count from the entry, which starts four bytes earlier.
        seq:
          - id: name_offset
            type: u4
            valid:
              min: 20
          - id: vector_length
            type: u4
            doc: 0 for a single value.
          - id: data_type
            type: u1
            enum: data_type
            valid:
              in-enum: true
          - id: flags
            type: u1
          - id: units
            type: u1
            enum: units
          - id: variability
            type: u1
            enum: variability
          - id: data_offset
            type: u4
            valid:
              min: name_offset + 1
        instances:
          supported:
            value: flags & 1 != 0
            -bits: {of: flags, mask: 1}
            doc: Whether the counter is a stable interface.
          name:
            pos: name_offset - 4
            type: strz
            encoding: UTF-8
          number:
            pos: data_offset - 4
            type: s8
            if: data_type == data_type::long
          characters:
            pos: data_offset - 4
            size: vector_length
            terminator: 0
            if: data_type == data_type::byte
            doc: Bytes, since the VM copies them from its arguments and may cut them inside a character.
enums:
  byte_order:
    0: big
    1: little
  data_type:
    0x42: byte
    0x4a: long
  units:
    1: none
    2: bytes
    3: ticks
    4: events
    5: string
    6: hertz
  variability:
    1: constant
    2: monotonic
    3: variable
