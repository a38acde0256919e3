meta:
  id: hotspot_oopmap
  title: The values of a HotSpot oop map
  license: MIT
  imports: [hotspot_compressed_int]
doc: |
  Says which registers and stack slots of a compiled frame hold references at one safepoint. The map's header, whose
  layout differs from build to build, gives the count.
doc-ref: https://github.com/openjdk/jdk/blob/master/src/hotspot/share/compiler/oopMap.hpp
params:
  - id: excluded
    type: u1
    doc: 1 where compressed integers have no zero byte, as from JDK 20 on; else 0.
  - id: type_bits
    type: u1
    doc: OopMapValue::type_bits, which is 5 in JDK 8 and 2 in JDK 11.
  - id: callee_saved_value
    type: u1
    doc: The type of a saved register, which is 8 in JDK 8 and 2 in JDK 11.
  - id: derived_oop_value
    type: u1
    doc: The type of a pointer into an object, which is 16 in JDK 8 and 3 in JDK 11.
  - id: num_values
    type: u4
seq:
  - id: values
    type: oop_map_value
    repeat: expr
    repeat-expr: num_values
types:
  oop_map_value:
    seq:
      - id: bits
        type: hotspot_compressed_int(_root.excluded)
      - id: content_reg
        type: hotspot_compressed_int(_root.excluded)
        if: type == _root.callee_saved_value or type == _root.derived_oop_value
        doc: The register that is saved here, or the place of the object that this points into.
    instances:
      type:
        value: bits.value & ((1 << _root.type_bits) - 1)
      reg:
        value: bits.value >> _root.type_bits
        doc: A VMReg. The numbers after the processor's registers are the frame's slots of four bytes.
