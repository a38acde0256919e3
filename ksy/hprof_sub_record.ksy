meta:
  id: hprof_sub_record
  title: A root, class, instance or array in an HPROF heap dump
  license: MIT
  endian: be
doc: It states no length, so nothing can be read past one whose tag is unknown.
doc-ref: https://github.com/openjdk/jdk/blob/master/src/hotspot/share/services/heapDumper.cpp
params:
  - id: id_size
    type: u4
    doc: 4 or 8, as the file's header says.
    -hidden: true
seq:
  - id: tag
    type: u1
    enum: tag
    valid:
      in-enum: true
  - id: id
    type: &id
      switch-on: _root.id_size
      cases: {4: u4, 8: u8}
    doc: The object's. HotSpot gives its address.
    -address: true
  - id: body
    type:
      switch-on: tag
      cases:
        tag::root_jni_global: jni_global
        tag::root_jni_local: frame_root
        tag::root_java_frame: frame_root
        tag::root_native_stack: thread_root
        tag::root_thread_block: thread_root
        tag::root_thread_obj: thread_object
        tag::class_dump: class_dump
        tag::instance_dump: instance_dump
        tag::obj_array_dump: obj_array_dump
        tag::prim_array_dump: prim_array_dump
types:
  jni_global:
    seq:
      - {id: reference_id, type: *id, -address: true}
  frame_root:
    seq:
      - {id: thread_serial, type: u4}
      - {id: frame_number, type: s4, doc: In the thread's trace; -1 if there is none.}
  thread_root:
    seq:
      - {id: thread_serial, type: u4}
  thread_object:
    seq:
      - {id: thread_serial, type: u4}
      - {id: trace_serial, type: u4}
  class_dump:
    seq:
      - {id: trace_serial, type: u4}
      - {id: super_class_id, type: *id, -address: true}
      - {id: loader_id, type: *id, -address: true}
      - {id: signers_id, type: *id, -address: true}
      - {id: protection_domain_id, type: *id, -address: true}
      - {id: reserved, size: 2 * _root.id_size}
      - {id: instance_size, type: u4}
      - {id: num_constants, type: u2}
      - {id: constants, type: constant, repeat: expr, repeat-expr: num_constants}
      - {id: num_static_fields, type: u2}
      - {id: static_fields, type: static_field, repeat: expr, repeat-expr: num_static_fields}
      - {id: num_instance_fields, type: u2}
      - id: instance_fields
        type: instance_field
        repeat: expr
        repeat-expr: num_instance_fields
        doc: Without those of its superclasses.
  constant:
    seq:
      - {id: index, type: u2}
      - &type
        id: type
        type: u1
        enum: basic_type
        valid:
          in-enum: true
      - &value
        id: value
        type:
          switch-on: 'type == basic_type::object ? -_root.id_size : type.to_i'
          cases: {-4: u4, -8: u8, 4: u1, 5: u2, 6: f4, 7: f8, 8: s1, 9: s2, 10: s4, 11: s8}
  static_field:
    seq:
      - {id: name_id, type: *id, -address: true}
      - *type
      - *value
  instance_field:
    seq:
      - {id: name_id, type: *id, -address: true}
      - *type
  instance_dump:
    seq:
      - {id: trace_serial, type: u4}
      - {id: class_id, type: *id, -address: true}
      - {id: len_values, type: u4}
      - id: fields
        size: len_values
        type: unread
        doc: The values of its class's fields, then those of the superclass's, and so on.
  obj_array_dump:
    seq:
      - {id: trace_serial, type: u4}
      - {id: length, type: u4}
      - {id: class_id, type: *id, -address: true}
      - {id: elements, size: length * _root.id_size, type: unread}
  prim_array_dump:
    seq:
      - {id: trace_serial, type: u4}
      - {id: length, type: u4}
      - id: type
        type: u1
        enum: basic_type
        valid:
          expr: _.to_i >= basic_type::boolean.to_i and _.to_i <= basic_type::long.to_i
      - id: elements
        size: length << (type.to_i & 3)
        type: unread
        doc: The low two bits of a primitive type are the logarithm of its size.
  unread:
    doc: Values that may take gigabytes, or whose types only another record gives.
enums:
  tag:
    0x01: root_jni_global
    0x02: root_jni_local
    0x03: root_java_frame
    0x04: root_native_stack
    0x05: root_sticky_class
    0x06: root_thread_block
    0x07: root_monitor_used
    0x08: root_thread_obj
    0x20: class_dump
    0x21: instance_dump
    0x22: obj_array_dump
    0x23: prim_array_dump
    0xff: root_unknown
  basic_type:
    2: object
    4: boolean
    5: char
    6: float
    7: double
    8: byte
    9: short
    10: int
    11: long
