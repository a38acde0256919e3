"""Builds small class files that no compiler would, straight from JVMS chapter 4."""

import struct

from formatkit.jvm import OPCODES

OBJECT = "java/lang/Object"
PUBLIC, PROTECTED, STATIC, FINAL, INTERFACE = 0x1, 0x4, 0x8, 0x10, 0x601

_PLAIN_TYPES = ("top", "int", "float", "double", "long", "null", "uninitialized_this")
_TAG_OF_MEMBER = {"field": 9, "method": 10, "interface": 11}


def u2(*numbers):
    return b"".join(struct.pack(">H", number & 0xFFFF) for number in numbers)


def counted(items):
    items = list(items)
    return u2(len(items)) + b"".join(items)


class Class:
    def __init__(self, name="p/Subject", superclass=OBJECT, interfaces=(), flags=PUBLIC, version=52):
        self.name = name
        self._version = version
        self._constants = {}
        self._header = u2(flags, self.of_class(name), self.of_class(superclass))
        self._header += counted(u2(self.of_class(interface)) for interface in interfaces)
        self._fields, self._methods = [], []

    def __bytes__(self):
        head = b"\xca\xfe\xba\xbe" + u2(0, self._version, len(self._constants) + 1) + b"".join(self._constants)
        return head + self._header + counted(self._fields) + counted(self._methods) + u2(0)

    def constant(self, data):
        return self._constants.setdefault(data, len(self._constants) + 1)

    def text(self, text):
        return self.constant(b"\1" + u2(len(text.encode())) + text.encode())

    def of_class(self, name):
        return self.constant(b"\7" + u2(self.text(name)))

    def field(self, name, descriptor, flags=PUBLIC):
        self._fields.append(u2(flags, self.text(name), self.text(descriptor), 0))
        return self

    def method(self, title, code, frames=None, handlers=(), stack=4, locals=4, flags=PUBLIC | STATIC, attributes=()):
        """`title` is like "run(I)V". `frames` has, by pc, the locals and the stack in words; or is the table's bytes.

        `code` is bytes, or instructions between commas: "iload_0, ifeq 5, new a/B, getfield field a/B size I".
        The operand of a branch is its target. A handler is its three pcs and a class or None.
        """
        name, bracket, rest = title.partition("(")
        code = code if isinstance(code, bytes) else self._assemble(code)
        attributes = list(attributes)
        if frames is not None:
            attributes.append(("StackMapTable", frames if isinstance(frames, bytes) else self._table(frames)))
        body = u2(stack, locals) + len(code).to_bytes(4) + code
        body += counted(u2(*pcs, self.of_class(caught) if caught else 0) for *pcs, caught in handlers)
        body += counted(self._attribute(*attribute) for attribute in attributes)
        header = u2(
            PUBLIC if name == "<init>" and flags & STATIC else flags, self.text(name), self.text(bracket + rest)
        )
        self._methods.append(header + counted([self._attribute("Code", body)]))
        return self

    def _attribute(self, name, body):
        return u2(self.text(name)) + len(body).to_bytes(4) + body

    def _assemble(self, text):
        code = b""
        for name, *operands in map(str.split, text.split(",")):
            pc = len(code)
            code += bytes([OPCODES[name]])
            if name.startswith(("if", "goto", "jsr")):
                code += u2(int(operands[0]) - pc)
                continue
            if operands and operands[0] in _TAG_OF_MEMBER:
                kind, holder, member, descriptor, *operands = operands
                pair = self.constant(b"\x0c" + u2(self.text(member), self.text(descriptor)))
                code += u2(self.constant(bytes([_TAG_OF_MEMBER[kind]]) + u2(self.of_class(holder), pair)))
            for operand in operands:
                code += bytes([int(operand)]) if operand.isdecimal() else u2(self.of_class(operand))
        return code

    def _table(self, frames):
        entries, previous = [], -1
        for pc, parts in frames.items():
            types = (counted(map(self._type, part.split())) for part in parts)
            entries.append(b"\xff" + u2(pc - previous - 1) + b"".join(types))
            previous = pc
        return counted(entries)

    def _type(self, word):
        if word in _PLAIN_TYPES:
            return bytes([_PLAIN_TYPES.index(word)])
        if word.startswith("uninitialized:"):
            return b"\x08" + u2(int(word.partition(":")[2]))
        return b"\7" + u2(self.of_class(word))
