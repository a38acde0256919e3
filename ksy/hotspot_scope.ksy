meta:
  id: hotspot_scope
  title: A scope in the debugging information of a HotSpot nmethod
  license: MIT
  imports: [hotspot_compressed_int]
doc: |
  Says which method and bytecode a pc of compiled code stands for, and where its locals, operands and locks are.
  The stream is the nmethod's scopes data. A PcDesc gives the offset of the innermost scope, and each scope that of
  its caller. Offset 0 means none.
doc-ref:
  - https://github.com/openjdk/jdk/blob/master/src/hotspot/share/code/scopeDesc.cpp
  - https://github.com/openjdk/jdk/blob/master/src/hotspot/share/code/debugInfo.cpp
params:
  - id: excluded
    type: u1
    doc: 1 where compressed integers have no zero byte, as from JDK 20 on; else 0.
  - id: marks_roots
    type: bool
    doc: Whether an eliminated object has `is_root`, as from JDK 22 on.
  - id: has_properties
    type: bool
    doc: Whether an eliminated object has `properties`, as in a VM with value classes.
  - id: scope_offset
    type: u4
  - id: objects_offset
    type: u4
instances:
  scope:
    pos: scope_offset
    type: scope
    if: scope_offset != 0
  objects:
    pos: objects_offset
    type: value_list
    if: objects_offset != 0
    doc: The objects that escape analysis did away with, which the scopes name by their ids.
types:
  scope:
    seq:
      - id: sender_offset
        type: hotspot_compressed_int(_root.excluded)
        doc: Of the scope that this one is inlined in.
      - id: method_index
        type: hotspot_compressed_int(_root.excluded)
        doc: Into the nmethod's metadata, from 1.
      - id: bci
        type: bci
      - id: locals_offset
        type: hotspot_compressed_int(_root.excluded)
      - id: expressions_offset
        type: hotspot_compressed_int(_root.excluded)
      - id: monitors_offset
        type: hotspot_compressed_int(_root.excluded)
    instances:
      locals:
        pos: locals_offset.value
        type: value_list
        if: locals_offset.value != 0
        doc: By slot. A long or a double takes two.
      expressions:
        pos: expressions_offset.value
        type: value_list
        if: expressions_offset.value != 0
        doc: The operand stack, from the bottom.
      monitors:
        pos: monitors_offset.value
        type: monitor_list
        if: monitors_offset.value != 0
  bci:
    doc: Stored 1 higher, since -1 stands for the entry of the method.
    seq:
      - id: stored
        type: hotspot_compressed_int(_root.excluded)
    instances:
      value:
        value: stored.value - 1
  signed_int:
    doc: The sign is the lowest bit.
    seq:
      - id: stored
        type: hotspot_compressed_int(_root.excluded)
    instances:
      value:
        value: (stored.value >> 1) ^ -(stored.value & 1)
  value_list:
    seq:
      - id: length
        type: hotspot_compressed_int(_root.excluded)
      - id: items
        type: scope_value
        repeat: expr
        repeat-expr: length.value
  monitor_list:
    seq:
      - id: length
        type: hotspot_compressed_int(_root.excluded)
      - id: items
        type: monitor_value
        repeat: expr
        repeat-expr: length.value
  monitor_value:
    seq:
      - id: basic_lock
        type: location
      - id: owner
        type: scope_value
      - id: eliminated
        type: u1
        doc: 1 if the compiler saw that the lock need not be taken.
  value_code:
    seq:
      - id: stored
        type: hotspot_compressed_int(_root.excluded)
        valid:
          expr: _.value <= code::object_merge.to_i
    instances:
      value:
        value: stored.value
        enum: code
  scope_value:
    seq:
      - id: code
        type: value_code
      - id: location
        type: location
        if: code.value == code::location
      - id: int_value
        type: signed_int
        if: code.value == code::constant_int
      - id: oop_index
        type: hotspot_compressed_int(_root.excluded)
        if: code.value == code::constant_oop
        doc: Into the nmethod's oops, from 1. 0 is null.
      - id: low
        type: signed_int
        if: code.value == code::constant_long
      - id: high
        type: signed_int
        if: code.value == code::constant_long
      - id: reversed_high
        type: hotspot_compressed_int(_root.excluded)
        if: code.value == code::constant_double
        doc: The upper half of the double with its bits in reverse order, which makes a round number short.
      - id: reversed_low
        type: hotspot_compressed_int(_root.excluded)
        if: code.value == code::constant_double
      - id: id
        type: hotspot_compressed_int(_root.excluded)
        if: is_object or is_merge or code.value == code::object_id
      - id: is_root
        type: u1
        if: is_object and _root.marks_roots
        doc: 0 if the object is only one of a merge's candidates.
      - id: klass
        type: scope_value
        if: is_object
        doc: The java.lang.Class of the object.
      - id: properties
        type: scope_value
        if: is_object and _root.has_properties
        doc: A marker for an ordinary object.
      - id: fields
        type: value_list
        if: is_object
      - id: selector
        type: scope_value
        if: is_merge
        doc: The index of the candidate that is meant, or -1 for the real object in `merge_pointer`.
      - id: merge_pointer
        type: scope_value
        if: is_merge
      - id: possible_objects
        type: value_list
        if: is_merge
    instances:
      is_object:
        value: code.value == code::object or code.value == code::auto_box_object
        -hidden: true
      is_merge:
        value: code.value == code::object_merge
        -hidden: true
  location:
    doc-ref: https://github.com/openjdk/jdk/blob/master/src/hotspot/share/code/location.hpp
    seq:
      - id: bits
        type: hotspot_compressed_int(_root.excluded)
    instances:
      type:
        value: bits.value & 0xf
      in_register:
        value: (bits.value & 0x10) != 0
      offset:
        value: bits.value >> 5
        doc: A VMReg, or a count of slots of four bytes from the stack pointer.
enums:
  code:
    0: location
    1: constant_int
    2: constant_oop
    3: constant_long
    4: constant_double
    5: object
    6: object_id
    7: auto_box_object
    8: marker
    9: object_merge
