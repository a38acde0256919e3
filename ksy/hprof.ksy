meta:
  id: hprof
  title: A Java heap dump or profile in the HPROF format
  license: MIT
  endian: be
  imports:
    - hprof_sub_record
doc: |
  A header, and then records that each state their length. Texts, classes and stacks come first, and later records refer
  to them by id or by serial number. Version 1.0.1 has the heap in one record, and 1.0.2 in any number of segments.
doc-ref: https://github.com/openjdk/jdk/blob/master/src/hotspot/share/services/heapDumper.cpp
seq:
  - id: version
    type: strz
    size: 19
    encoding: ASCII
    valid:
      any-of: ['"JAVA PROFILE 1.0.1"', '"JAVA PROFILE 1.0.2"']
  - id: id_size
    type: u4
    valid:
      any-of: [4, 8]
  - id: timestamp
    type: u8
    doc: Milliseconds since 1970.
  - id: records
    type: record
    repeat: eos
types:
  record:
    seq:
      - id: tag
        type: u1
        enum: tag
        valid:
          in-enum: true
      - id: time
        type: u4
        doc: Microseconds since the timestamp.
      - id: length
        type: u4
      - id: body
        if: tag != tag::heap_dump_end or length != 0
        size: length
        type:
          switch-on: tag
          cases:
            tag::utf8: utf8
            tag::load_class: load_class
            tag::unload_class: unload_class
            tag::frame: frame
            tag::trace: trace
            tag::alloc_sites: alloc_sites
            tag::heap_summary: heap_summary
            tag::start_thread: start_thread
            tag::end_thread: end_thread
            tag::cpu_samples: cpu_samples
            tag::control_settings: control_settings
            _: heap_dump
  utf8:
    seq:
      - id: id
        type: &id
          switch-on: _root.id_size
          cases: {4: u4, 8: u8}
        -address: true
      - id: text
        type: str
        size-eos: true
        encoding: ISO-8859-1
        doc: It is modified UTF-8, which Kaitai lacks, so each byte is read as a character.
  load_class:
    seq:
      - {id: class_serial, type: u4}
      - {id: class_id, type: *id, -address: true}
      - {id: trace_serial, type: u4}
      - {id: name_id, type: *id, -address: true}
  unload_class:
    seq:
      - {id: class_serial, type: u4}
  frame:
    seq:
      - {id: id, type: *id, -address: true}
      - {id: name_id, type: *id, -address: true}
      - {id: signature_id, type: *id, -address: true}
      - {id: source_name_id, type: *id, -address: true}
      - {id: class_serial, type: u4}
      - {id: line, type: s4, enum: no_line}
  trace:
    seq:
      - {id: trace_serial, type: u4}
      - {id: thread_serial, type: u4}
      - {id: num_frames, type: u4}
      - {id: frame_ids, type: *id, repeat: expr, repeat-expr: num_frames, -address: true}
  alloc_sites:
    seq:
      - {id: flags, type: u2, doc: '1 if incremental, 2 if sorted by allocation, 4 if a collection was forced.'}
      - {id: cutoff_ratio, type: f4}
      - {id: totals, type: heap_summary}
      - {id: num_sites, type: u4}
      - {id: sites, type: alloc_site, repeat: expr, repeat-expr: num_sites}
  alloc_site:
    seq:
      - {id: array_type, type: u1, enum: 'hprof_sub_record::basic_type', doc: 0 for what is no array.}
      - {id: class_serial, type: u4}
      - {id: trace_serial, type: u4}
      - {id: live_bytes, type: u4}
      - {id: live_instances, type: u4}
      - {id: allocated_bytes, type: u4}
      - {id: allocated_instances, type: u4}
  heap_summary:
    seq:
      - {id: live_bytes, type: u4}
      - {id: live_instances, type: u4}
      - {id: allocated_bytes, type: u8}
      - {id: allocated_instances, type: u8}
  start_thread:
    seq:
      - {id: thread_serial, type: u4}
      - {id: object_id, type: *id, -address: true}
      - {id: trace_serial, type: u4}
      - {id: name_id, type: *id, -address: true}
      - {id: group_name_id, type: *id, -address: true}
      - {id: parent_group_name_id, type: *id, -address: true}
  end_thread:
    seq:
      - {id: thread_serial, type: u4}
  cpu_samples:
    seq:
      - {id: total_samples, type: u4}
      - {id: num_traces, type: u4}
      - {id: traces, type: cpu_sample, repeat: expr, repeat-expr: num_traces}
  cpu_sample:
    seq:
      - {id: samples, type: u4}
      - {id: trace_serial, type: u4}
  control_settings:
    seq:
      - {id: flags, type: u4, doc: '1 if allocations are traced, 2 if the processor is sampled.'}
      - {id: trace_depth, type: u2}
  heap_dump:
    seq:
      - id: sub_records
        type: hprof_sub_record(_root.id_size)
        repeat: eos
enums:
  tag:
    0x01: utf8
    0x02: load_class
    0x03: unload_class
    0x04: frame
    0x05: trace
    0x06: alloc_sites
    0x07: heap_summary
    0x0a: start_thread
    0x0b: end_thread
    0x0c: heap_dump
    0x0d: cpu_samples
    0x0e: control_settings
    0x1c: heap_dump_segment
    0x2c: heap_dump_end
  no_line:
    -1: unknown
    -2: compiled
    -3: native
