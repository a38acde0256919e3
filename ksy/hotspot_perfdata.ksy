meta:
  id: hotspot_perfdata
  title: HotSpot's performance counters
  license: MIT
doc: |
  The region in which HotSpot keeps its counters: a PerfDataPrologue, then a PerfDataEntry for each. The VM usually maps
  it from the file /tmp/hsperfdata_USER/PID, which jstat reads.
doc-ref:
  - https://github.com/openjdk/jdk/blob/master/src/hotspot/share/runtime/perfMemory.hpp
  - https://github.com/openjdk/jdk/blob/master/src/hotspot/share/runtime/perfData.cpp
seq:
  - id: magic
    contents: [0xca, 0xfe, 0xc0, 0xc0]
    doc: The same bytes in either byte order.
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
  - id: body
    type: ordered
types:
  ordered:
    doc: All that is in the VM's own byte order.
    meta:
      endian:
        switch-on: _root.byte_order
        cases:
          byte_order::big: be
          byte_order::little: le
    seq:
      - id: used
        type: s4
        doc: The bytes in use, with the prologue.
      - id: overflow
        type: s4
        doc: The bytes of the counters that did not fit.
      - id: mod_time_stamp
        type: s8
        doc: When the last counter was added, in ticks since the VM's start.
      - id: entry_offset
        type: s4
        valid:
          min: 32
          max: _io.size
      - id: num_entries
        type: s4
    instances:
      entries:
        doc: Either of `used` and `num_entries` may be damaged, so the entries end only when both say so.
        if: num_entries > 0 or used > entry_offset
        pos: entry_offset
        type: entry(_io.size - _io.pos)
        repeat: until
        repeat-until: _.stride == 0 or (_index + 1 >= num_entries and _io.pos >= used)
    types:
      entry:
        params:
          - id: room
            type: s8
            doc: The bytes from here to the end of the region.
            -hidden: true
        seq:
          - id: entry_length
            type: s4
          - id: name_offset
            type: s4
          - id: vector_length
            type: s4
            doc: 0 for a single value.
          - id: data_type
            type: u1
            enum: data_type
          - id: flags
            type: u1
          - id: data_units
            type: u1
            enum: units
          - id: data_variability
            type: u1
            enum: variability
          - id: data_offset
            type: s4
          - id: body
            type: entry_body
            size: stride - len_header
            if: stride != 0
        instances:
          supported:
            value: (flags & 1) != 0
            -bits: {of: flags, mask: 1}
            doc: Whether the counter is a supported interface.
          len_header:
            value: 20
            -hidden: true
          len_element:
            value: 'data_type == data_type::long ? 8 : data_type == data_type::byte ? 1 : 0'
            -hidden: true
          data_end:
            value: 'data_offset + len_element * (vector_length == 0 ? 1 : vector_length)'
            -hidden: true
          describes_data:
            value: len_element != 0 and vector_length >= 0 and data_offset > len_header
            -hidden: true
          len_needed:
            doc: The length that PerfData::create_entry gives such an entry.
            value: 'describes_data ? (data_end + 7) / 8 * 8 : 0'
            -hidden: true
          is_length_credible:
            value: entry_length > len_header and entry_length % 8 == 0 and (entry_length <= room or entry_length == len_needed)
            -hidden: true
          stride:
            doc: The distance to the next entry, which the data gives if `entry_length` is damaged; 0 if it is unknown.
            value: 'is_length_credible ? entry_length : len_needed <= room ? len_needed : 0'
            -hidden: true
          has_name:
            value: name_offset >= len_header and name_offset < stride
            -hidden: true
          has_data:
            value: describes_data and data_end <= stride and (data_offset > name_offset or not has_name)
            -hidden: true
      entry_body:
        doc: An entry's offsets count from its header, which lies before this.
        instances:
          name:
            if: _parent.has_name
            pos: _parent.name_offset - _parent.len_header
            type: strz
            encoding: UTF-8
          ofs_data:
            value: _parent.data_offset - _parent.len_header
            -hidden: true
          is_long:
            value: _parent.has_data and _parent.data_type == data_type::long
            -hidden: true
          is_byte:
            value: _parent.has_data and _parent.data_type == data_type::byte
            -hidden: true
          long_value:
            if: is_long and _parent.vector_length == 0
            pos: ofs_data
            type: s8
          long_vector:
            if: is_long and _parent.vector_length > 0
            pos: ofs_data
            type: s8
            repeat: expr
            repeat-expr: _parent.vector_length
          byte_value:
            if: is_byte and _parent.vector_length == 0
            pos: ofs_data
            type: u1
          byte_vector:
            if: is_byte and _parent.vector_length > 0 and _parent.data_units != units::string
            pos: ofs_data
            type: u1
            repeat: expr
            repeat-expr: _parent.vector_length
          string:
            doc: The VM cuts a long string at a count of bytes, which may be inside a character.
            if: is_byte and _parent.vector_length > 0 and _parent.data_units == units::string
            pos: ofs_data
            size: _parent.vector_length
            terminator: 0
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
