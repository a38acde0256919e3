meta:
  id: weather
  title: A made-up log of a weather station
  endian: be
seq:
  - {id: magic, contents: WTHR}
  - {id: days, type: day, repeat: eos}
types:
  day:
    seq:
      - {id: name, type: str, size: 3, encoding: ASCII}
      - {id: sky, type: b2, enum: sky}
      - {id: wind, type: b6, doc: In knots.}
      - {id: celsius, type: s1}
enums:
  sky: {0: clear, 1: cloud, 2: rain, 3: snow}
