meta:
  id: jimage
  title: A JDK's run-time image, lib/modules
  license: MIT
doc: |
  The classes and other resources of all the modules of a JDK: a header, an index that finds a resource by a perfect hash
  of its name, and the resources' bytes. Numbers are in the byte order of the machine that the image is for.
  Texts are modified UTF-8, which Kaitai lacks, so each byte is read as a character.
doc-ref:
  - https://github.com/openjdk/jdk/blob/master/src/java.base/share/native/libjimage/imageFile.hpp
  - https://github.com/openjdk/jdk/blob/master/src/java.base/share/native/libjimage/imageDecompressor.hpp
seq:
  - id: magic
    type: u4be
    enum: byte_order
    valid:
      in-enum: true
  - id: header
    type: header
  - id: redirect
    type: redirect_table
    size: 4 * header.table_length
  - id: resources
    type: resource
    size: 4
    repeat: expr
    repeat-expr: header.table_length
    doc: The table of attribute offsets, in the order of the hash.
  - id: locations
    size: header.locations_size
    doc: The attributes of all resources.
  - id: strings
    size: header.strings_size
    doc: Texts in modified UTF-8, each with a NUL behind it.
instances:
  ofs_locations:
    value: 28 + 8 * header.table_length
    -hidden: true
  ofs_strings:
    value: ofs_locations + header.locations_size
    -hidden: true
  ofs_contents:
    value: ofs_strings + header.strings_size
    -hidden: true
types:
  header:
    meta: &ordered
      endian:
        switch-on: _root.magic
        cases:
          byte_order::big: be
          byte_order::little: le
    seq:
      - id: version
        type: u4
        valid:
          expr: _ >> 16 == 1
        -address: true
      - id: flags
        type: u4
      - id: resource_count
        type: u4
        doc: With the entries for folders, under /modules and /packages.
      - id: table_length
        type: u4
      - id: locations_size
        type: u4
      - id: strings_size
        type: u4
    instances:
      major_version:
        value: version >> 16
        -bits: {of: version, mask: 0xffff0000}
      minor_version:
        value: version & 0xffff
        -bits: {of: version, mask: 0xffff}
  redirect_table:
    meta: *ordered
    seq:
      - id: entries
        type: s4
        repeat: eos
        doc: For the hash of a name, 0 if no resource has it, -1 - N for resource N, or else the seed of a second hash.
  resource:
    meta: *ordered
    to-string: name
    seq:
      - id: location_offset
        type: u4
        valid:
          expr: _ < _root.header.locations_size and all.kind == attribute_kind::end
    instances:
      attributes:
        io: _root._io
        pos: _root.ofs_locations + location_offset
        type: attribute(_index)
        repeat: until
        repeat-until: _.kind == attribute_kind::end or _index == 31
        doc: An attribute that is left out is 0. There are 32 kinds at most.
      all:
        value: attributes.last
        -hidden: true
      name:
        value: >-
          (all.module == "" ? "" : "/" + all.module + "/") + (all.folder == "" ? "" : all.folder + "/")
          + all.base + (all.extension == "" ? "" : "." + all.extension)
      content:
        if: all.compressed == 0
        io: _root._io
        pos: _root.ofs_contents + all.offset
        size: all.uncompressed
      compressed_content:
        if: all.compressed != 0
        io: _root._io
        pos: _root.ofs_contents + all.offset
        size: all.compressed
        type: compressed_content
  attribute:
    doc: Each also hands on the values of those before it, so that the last knows them all.
    params:
      - id: index
        type: s4
        -hidden: true
    seq:
      - id: kind
        type: b5
        enum: attribute_kind
      - id: length_less_one
        type: b3
      - id: value
        if: kind != attribute_kind::end
        type:
          switch-on: length_less_one
          cases: {0: u1, 1: u2be, 2: b24, 3: u4be, 4: b40, 5: b48, 6: b56, 7: u8be}
        doc: Big-endian in every image.
    instances:
      text:
        if: kind.to_i >= attribute_kind::module.to_i and kind.to_i <= attribute_kind::extension.to_i
        io: _root._io
        pos: _root.ofs_strings + value
        type: strz
        encoding: ISO-8859-1
      previous:
        value: _parent.attributes[index - 1]
        -hidden: true
      module:
        value: 'kind == attribute_kind::module ? text : index == 0 ? "" : previous.module.as<str>'
        -hidden: true
      folder:
        value: 'kind == attribute_kind::parent ? text : index == 0 ? "" : previous.folder.as<str>'
        -hidden: true
      base:
        value: 'kind == attribute_kind::base ? text : index == 0 ? "" : previous.base.as<str>'
        -hidden: true
      extension:
        value: 'kind == attribute_kind::extension ? text : index == 0 ? "" : previous.extension.as<str>'
        -hidden: true
      offset:
        value: 'kind == attribute_kind::offset ? value : index == 0 ? 0 : previous.offset.as<u8>'
        -hidden: true
      compressed:
        value: 'kind == attribute_kind::compressed ? value : index == 0 ? 0 : previous.compressed.as<u8>'
        -hidden: true
      uncompressed:
        value: 'kind == attribute_kind::uncompressed ? value : index == 0 ? 0 : previous.uncompressed.as<u8>'
        -hidden: true
  compressed_content:
    doc: What it unpacks to may be compressed content again.
    meta: *ordered
    to-string: decompressor_name
    seq:
      - id: magic
        type: u4
        valid: 0xcafefafa
        -address: true
      - id: size
        type: u8
      - id: uncompressed_size
        type: u8
      - id: decompressor_name_offset
        type: u4
      - id: decompressor_config_offset
        type: s4
      - id: is_terminal
        type: u1
      - id: data
        size: size
    instances:
      decompressor_name:
        io: _root._io
        pos: _root.ofs_strings + decompressor_name_offset
        type: strz
        encoding: ISO-8859-1
enums:
  byte_order:
    0xcafedada: big
    0xdadafeca: little
  attribute_kind:
    0: end
    1: module
    2: parent
    3: base
    4: extension
    5: offset
    6: compressed
    7: uncompressed
