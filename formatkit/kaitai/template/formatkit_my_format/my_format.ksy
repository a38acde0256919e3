# The language: https://doc.kaitai.io/user_guide.html
meta:
  id: my_format
  title: Named readings
  endian: le
seq:
  - id: magic
    contents: DEMO
  - id: num_readings
    type: u2
  - id: readings
    type: reading
    repeat: expr
    repeat-expr: num_readings
types:
  reading:
    seq:
      - id: is_estimate
        type: b1
      - id: unit
        type: b7
        enum: unit
      - id: amount
        type: s4
        doc: The viewer shows this text as the field's help.
      - id: label
        type: strz
        encoding: UTF-8
enums:
  unit:
    1: metres
    2: seconds
