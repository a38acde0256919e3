meta:
  id: class_file
  title: Java class file
  file-extension: class
  license: MIT
  endian: be
doc: |
  A class file of any version. Text stays bytes, since it is modified UTF-8. Every field whose name ends in
  `_index` is an index into the constant pool. A StackMapTable stays bytes too: stack_map_table.ksy decodes
  each on its own, so that a fault in one does not end the class.
doc-ref: https://docs.oracle.com/javase/specs/jvms/se25/html/jvms-4.html
seq:
  - id: magic
    contents: [0xca, 0xfe, 0xba, 0xbe]
  - id: minor_version
    type: u2
  - id: major_version
    type: u2
  - id: constant_pool_count
    type: u2
    doc: One more than the number of slots, since there is no slot 0.
    valid:
      min: 1
  - id: constant_pool
    type: 'constant(_index > 0 and constant_pool[_index - 1].is_wide)'
    repeat: expr
    repeat-expr: constant_pool_count - 1
  - id: access_flags
    type: u2
  - id: this_class_index
    type: u2
  - id: super_class_index
    type: u2
  - id: interfaces_count
    type: u2
  - id: interfaces
    type: class_reference
    repeat: expr
    repeat-expr: interfaces_count
  - id: fields_count
    type: u2
  - id: fields
    type: member
    repeat: expr
    repeat-expr: fields_count
  - id: methods_count
    type: u2
  - id: methods
    type: member
    repeat: expr
    repeat-expr: methods_count
  - id: attributes_count
    type: u2
  - id: attributes
    type: attribute
    repeat: expr
    repeat-expr: attributes_count
types:
  constant:
    params:
      - id: is_second_half
        type: bool
        doc: The slot after a long or double has no bytes.
    seq:
      - id: tag
        type: u1
        enum: constant_tag
        if: not is_second_half
        valid:
          in-enum: true
      - id: length
        type: u2
        if: kind == 1
      - id: bytes
        size: length
        if: kind == 1
      - id: number
        if: kind >= 3 and kind <= 6
        type:
          switch-on: kind
          cases:
            3: s4
            4: f4
            5: s8
            6: f8
      - id: string_index
        type: u2
        if: kind == 8
      - id: class_index
        type: u2
        if: kind >= 9 and kind <= 11
      - id: bootstrap_method
        type: u2
        if: kind == 17 or kind == 18
        doc: An index into the BootstrapMethods attribute.
      - id: name_and_type_index
        type: u2
        if: (kind >= 9 and kind <= 11) or kind == 17 or kind == 18
      - id: name_index
        type: u2
        if: kind == 7 or kind == 12 or kind == 19 or kind == 20
      - id: descriptor_index
        type: u2
        if: kind == 12 or kind == 16
      - id: reference_kind
        type: u1
        enum: reference_kind
        if: kind == 15
      - id: reference_index
        type: u2
        if: kind == 15
    instances:
      kind:
        value: 'is_second_half ? 0 : tag.to_i'
        -hidden: true
      is_wide:
        value: kind == 5 or kind == 6
        -hidden: true
  class_reference:
    seq:
      - id: class_index
        type: u2
  member:
    seq:
      - id: access_flags
        type: u2
      - id: name_index
        type: u2
      - id: descriptor_index
        type: u2
      - id: attributes_count
        type: u2
      - id: attributes
        type: attribute
        repeat: expr
        repeat-expr: attributes_count
  attribute:
    seq:
      - id: attribute_name_index
        type: u2
      - id: attribute_length
        type: u4
      - id: info
        size: attribute_length
        type:
          switch-on: name
          cases:
            '"BootstrapMethods"': bootstrap_methods
            '"Code"': code
            '"ConstantValue"': constant_reference
            '"EnclosingMethod"': enclosing_method
            '"Exceptions"': class_list
            '"InnerClasses"': inner_classes
            '"LineNumberTable"': line_numbers
            '"LocalVariableTable"': local_variables
            '"LocalVariableTypeTable"': local_variables
            '"MethodParameters"': method_parameters
            '"ModuleMainClass"': class_reference
            '"NestHost"': class_reference
            '"NestMembers"': class_list
            '"PermittedSubclasses"': class_list
            '"Record"': record
            '"Signature"': constant_reference
            '"SourceFile"': constant_reference
    instances:
      is_named:
        value: >-
          attribute_name_index > 0 and attribute_name_index < _root.constant_pool_count
          and _root.constant_pool[attribute_name_index - 1].kind == 1
        -hidden: true
      name:
        value: 'is_named ? _root.constant_pool[attribute_name_index - 1].bytes.to_s("ISO-8859-1") : ""'
        -hidden: true
  constant_reference:
    seq:
      - id: constant_index
        type: u2
  class_list:
    seq:
      - id: number_of_classes
        type: u2
      - id: classes
        type: class_reference
        repeat: expr
        repeat-expr: number_of_classes
  code:
    seq:
      - id: max_stack
        type: u2
      - id: max_locals
        type: u2
      - id: code_length
        type: u4
      - id: code
        size: code_length
      - id: exception_table_length
        type: u2
      - id: exception_table
        type: exception_handler
        repeat: expr
        repeat-expr: exception_table_length
      - id: attributes_count
        type: u2
      - id: attributes
        type: attribute
        repeat: expr
        repeat-expr: attributes_count
  exception_handler:
    seq:
      - id: start_pc
        type: u2
      - id: end_pc
        type: u2
      - id: handler_pc
        type: u2
      - id: catch_type_index
        type: u2
        doc: 0 catches everything.
  line_numbers:
    seq:
      - id: table_length
        type: u2
      - id: table
        type: line_number
        repeat: expr
        repeat-expr: table_length
  line_number:
    seq:
      - id: start_pc
        type: u2
      - id: line_number
        type: u2
  local_variables:
    seq:
      - id: table_length
        type: u2
      - id: table
        type: local_variable
        repeat: expr
        repeat-expr: table_length
  local_variable:
    seq:
      - id: start_pc
        type: u2
      - id: length
        type: u2
      - id: name_index
        type: u2
      - id: descriptor_index
        type: u2
      - id: slot
        type: u2
  enclosing_method:
    seq:
      - id: class_index
        type: u2
      - id: method_index
        type: u2
  inner_classes:
    seq:
      - id: number_of_classes
        type: u2
      - id: classes
        type: inner_class
        repeat: expr
        repeat-expr: number_of_classes
  inner_class:
    seq:
      - id: inner_class_index
        type: u2
      - id: outer_class_index
        type: u2
      - id: name_index
        type: u2
      - id: access_flags
        type: u2
  bootstrap_methods:
    seq:
      - id: number_of_methods
        type: u2
      - id: bootstrap_methods
        type: bootstrap_method
        repeat: expr
        repeat-expr: number_of_methods
  bootstrap_method:
    seq:
      - id: method_index
        type: u2
      - id: number_of_arguments
        type: u2
      - id: arguments
        type: constant_reference
        repeat: expr
        repeat-expr: number_of_arguments
  method_parameters:
    seq:
      - id: parameters_count
        type: u1
      - id: parameters
        type: method_parameter
        repeat: expr
        repeat-expr: parameters_count
  method_parameter:
    seq:
      - id: name_index
        type: u2
      - id: access_flags
        type: u2
  record:
    seq:
      - id: components_count
        type: u2
      - id: components
        type: record_component
        repeat: expr
        repeat-expr: components_count
  record_component:
    seq:
      - id: name_index
        type: u2
      - id: descriptor_index
        type: u2
      - id: attributes_count
        type: u2
      - id: attributes
        type: attribute
        repeat: expr
        repeat-expr: attributes_count
enums:
  constant_tag:
    1: utf8
    3: integer
    4: float
    5: long
    6: double
    7: class_info
    8: string
    9: fieldref
    10: methodref
    11: interface_methodref
    12: name_and_type
    15: method_handle
    16: method_type
    17: dynamic
    18: invoke_dynamic
    19: module
    20: package
  reference_kind:
    1: get_field
    2: get_static
    3: put_field
    4: put_static
    5: invoke_virtual
    6: invoke_static
    7: invoke_special
    8: new_invoke_special
    9: invoke_interface
