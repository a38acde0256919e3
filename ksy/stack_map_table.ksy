meta:
  id: stack_map_table
  title: A method's stack map frames
  license: MIT
  endian: be
doc: |
  The body of a StackMapTable attribute. HotSpot and OpenJ9 keep it in this form, big-endian on every machine.
doc-ref:
  - https://docs.oracle.com/javase/specs/jvms/se25/html/jvms-4.html#jvms-4.7.4
  - https://github.com/eclipse-openj9/openj9/blob/master/runtime/oti/cfr.h
params:
  - id: last_tag
    type: u1
    doc: The highest verification type, which is 8 in a class file and 16 in OpenJ9.
seq:
  - id: number_of_entries
    type: u2
  - id: frames
    type: frame
    repeat: expr
    repeat-expr: number_of_entries
types:
  frame:
    seq:
      - id: frame_type
        type: u1
        doc: Gives the frame's kind. 128 to 246 are reserved, and the length of such a frame is unknown.
        valid:
          expr: _ < 128 or _ > 246
      - id: offset_delta
        type: u2
        if: frame_type > 246
        doc: The frame's pc is the previous one's plus this plus 1; the first frame's is this alone.
      - id: number_of_locals
        type: u2
        if: frame_type == 255
      - id: locals
        type: verification_type
        if: frame_type > 251
        repeat: expr
        repeat-expr: 'frame_type == 255 ? number_of_locals : frame_type - 251'
        doc: All locals in a full frame, else those that are appended. A long or double fills two slots.
      - id: number_of_stack_items
        type: u2
        if: frame_type == 255
      - id: stack
        type: verification_type
        if: (frame_type >= 64 and frame_type < 128) or frame_type == 247 or frame_type == 255
        repeat: expr
        repeat-expr: 'frame_type == 255 ? number_of_stack_items : 1'
    instances:
      short_delta:
        value: frame_type & 0x3f
        if: frame_type < 128
        doc: The offset delta of a frame that holds it in its type byte.
        -bits: {of: frame_type, mask: 0x3f}
  verification_type:
    seq:
      - id: tag
        type: u1
        enum: tag
        valid:
          expr: _.to_i <= _root.last_tag
      - id: cpool_index
        type: u2
        if: tag == tag::object
      - id: offset
        type: u2
        if: tag == tag::uninitialized
        doc: The pc of the `new` that made the object.
      - id: extra_dimensions
        type: u2
        if: tag.to_i > 8
        doc: The array's dimensions, less one.
enums:
  tag:
    0: top
    1: integer
    2: float
    3: double
    4: long
    5: null_reference
    6: uninitialized_this
    7: object
    8: uninitialized
    9: int_array
    10: float_array
    11: double_array
    12: long_array
    13: short_array
    14: byte_array
    15: char_array
    16: boolean_array
