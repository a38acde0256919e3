meta:
  id: hotspot_compressed_int
  title: An integer in one of HotSpot's compressed streams
  license: MIT
doc: |
  32 bits in one to five bytes. A byte from 192 up is followed by another, which counts 64 times as much.
doc-ref: https://github.com/openjdk/jdk/blob/master/src/hotspot/share/utilities/unsigned5.hpp
params:
  - id: excluded
    type: u1
    doc: 1 where the coding has no zero byte, so that each byte is stored 1 higher; else 0.
seq:
  - id: bytes
    type: u1
    valid: {min: excluded}
    repeat: until
    repeat-until: _ < 192 or _index == 4
instances:
  value:
    value: >-
      ((bytes[0] - excluded)
      + (bytes.size > 1 ? (bytes[1] - excluded) << 6 : 0)
      + (bytes.size > 2 ? (bytes[2] - excluded) << 12 : 0)
      + (bytes.size > 3 ? (bytes[3] - excluded) << 18 : 0)
      + (bytes.size > 4 ? (bytes[4] - excluded) << 24 : 0))
      & 0xffffffff
