"""Classes at the edges of the verifier's rules. None has an expected answer: a JVM gives that."""

import struct

from tests.support.assembler import INTERFACE, OBJECT, PROTECTED, PUBLIC, STATIC, Class, u2

STRING, NUMBER, RUNNABLE, OWN = "java/lang/String", "java/lang/Number", "java/lang/Runnable", "p/Subject"
_SUPER = f"aload_0, invokespecial method {OBJECT} <init> ()V"
_NEW = f"new {OBJECT}, dup, invokespecial method {OBJECT} <init> ()V"


def _base(name):
    base = Class(name).field("guarded", "I", PROTECTED).field("open", "I")
    return base.method("<init>()V", f"{_SUPER}, return", flags=PROTECTED).method("act()V", "return", flags=PROTECTED)


OTHERS = [
    _base("q/Base"),
    _base("p/Near"),
    Class("q/Middle", "q/Base"),
    Class("q/Opened", "q/Base").field("guarded", "I").method("act()V", "return", flags=PUBLIC),
    Class("q/Constants", flags=INTERFACE).field("guarded", "I", 0x19),
    Class("q/Hiding", "q/Base", ["q/Constants"]),
    Class("q/Far", flags=INTERFACE),
    Class("q/Close", interfaces=["q/Far"], flags=INTERFACE),
    Class("p/Child", OWN),
]


def _one(*arguments, **keywords):
    return Class().method(*arguments, **keywords)


def _assignments():
    names = [OBJECT, STRING, NUMBER, "java/lang/Integer", RUNNABLE, "java/lang/Cloneable", "java/io/Serializable"]
    descriptors = [f"{'[' * depth}L{name};" for depth in range(2) for name in names]
    descriptors += ["[I", "[B", "[Z", "[[I", "[[B", f"[[L{STRING};"]
    for source in descriptors:
        for target in descriptors:
            yield _one(f"assign({source}){target}", "aload_0, areturn")


def _shuffles():
    for name in ("pop", "pop2", "dup", "dup_x1", "dup_x2", "dup2", "dup2_x1", "dup2_x2", "swap"):
        for kinds in ("", "i", "l", "if", "il", "li", "ld", "ifl", "lif", "ili", "fil", "ifif"):
            pushes = "".join(f"{kind}const_0, " for kind in kinds)
            for kind in "ilf":
                yield _one("shuffle()V", f"{pushes}{name}, {kind}store_0, return", stack=8)
    yield _one("top()V", "iconst_0, pop, return", {1: ("", "top")})
    yield _one("halves()V", "lconst_0, return", {1: ("", "top top")})


def _locals():
    for index in range(3):
        yield _one("split(J)V", f"iconst_0, istore_{index}, lload_0, return")
        yield _one("overlap(IJ)V", f"lconst_0, lstore_{index}, lload_1, return")
        yield _one("gone(JI)V", f"dconst_0, dstore_{index}, iload_2, return")
    yield _one("last()V", "lconst_0, lstore_3, return")
    yield _one("wide()V", bytes.fromhex("03 c436012c c484012c0001 c415012c b1"), locals=301)
    yield _one("wide()V", bytes.fromhex("03 c436012c b1"), locals=300)
    yield _one("arguments(JJI)V", "return")
    for chop in (248, 249, 250):
        yield _one("chop(JI)V", "nop, return", u2(1) + bytes([chop]) + u2(1))
    yield _one("chop()V", "nop, return", u2(1) + b"\xfa" + u2(1))


def _construction():
    yield _one("<init>()V", "return")
    yield _one("<init>()V", "aconst_null, athrow")
    yield _one("<init>()V", "aconst_null, astore_0, return")
    yield _one("<init>()V", "nop, return", {1: ("top", "")})
    yield _one("<init>()V", "aload_0, nop, return", {1: ("", "uninitialized_this")})
    yield _one("<init>()V", "nop, return", u2(1) + b"\xfa" + u2(1))
    yield _one("<init>()V", f"{_SUPER}, {_SUPER}, return")
    yield _one("<init>()V", f"aload_0, invokespecial method {STRING} <init> ()V, return")
    yield _one("<init>(I)V", f"aload_0, invokespecial method {OWN} <init> ()V, return")
    for use in ("monitorenter", f"checkcast {OBJECT}", "ifnull 4", "athrow"):
        yield _one(
            "<init>()V", f"aload_0, {use}, {_SUPER}, return", {4: ("uninitialized_this", "")} if "4" in use else None
        )
    for holder, name in ((OWN, "mine"), (OWN, "open"), ("q/Base", "open")):
        early = f"aload_0, iconst_0, putfield field {holder} {name} I"
        code = f"{early}, aload_0, invokespecial method q/Base <init> ()V, return"
        yield Class(superclass="q/Base").field("mine", "I").method("<init>()V", code)
    yield Class().field("mine", "I").method("<init>()V", f"aload_0, getfield field {OWN} mine I, {_SUPER}, return")
    for local in ("uninitialized_this", "top", OWN):
        for end in (1, 4):
            frames = {5: (local, "java/lang/Throwable")}
            yield _one("<init>()V", f"{_SUPER}, return, athrow", frames, [(0, end, 5, None)])
    for local in ("uninitialized:0", "top", OBJECT):
        code = f"new {OBJECT}, astore_0, {_SUPER}, return, athrow"
        yield _one("make()V", code, {9: (local, "java/lang/Throwable")}, [(5, 8, 9, None)])
    yield _one("loop()V", f"new {OBJECT}, nop, goto 3", {3: ("", "uninitialized:0")})
    yield _one("again()V", f"return, new {OBJECT}, pop, goto 1", {1: ("uninitialized:1", "uninitialized:1")})
    yield _one(f"early()L{OBJECT};", f"new {OBJECT}, areturn")
    yield _one("wrong()V", f"new {STRING}, invokespecial method {OBJECT} <init> ()V, return")
    yield _one("array()V", "new [I, return")
    yield _one("virtual()V", f"new {OBJECT}, invokevirtual method {OBJECT} <init> ()V, return")
    yield _one("copies()V", f"new {OBJECT}, dup, dup, astore_0, invokespecial method {OBJECT} <init> ()V, athrow")
    yield _one("made()V", f"{_NEW}, monitorenter, return")


def _protected():
    for superclass in ("q/Base", "p/Near", "q/Middle", "q/Opened", "q/Hiding"):
        for receiver in (superclass, OWN, "p/Child"):
            for use in (
                f"getfield field {superclass} guarded I",
                f"getfield field {superclass} open I",
                f"iconst_0, putfield field {superclass} guarded I",
                f"invokevirtual method {superclass} act ()V",
            ):
                yield Class(superclass=superclass).method(f"use(L{receiver};)V", f"aload_0, {use}, return")
        made = f"new {superclass}, invokespecial method {superclass} <init> ()V, return"
        yield Class(superclass=superclass).method("make()V", made)
    yield _one("stranger(Lq/Base;)V", "aload_0, getfield field q/Base guarded I, return")
    for flags in (PUBLIC, INTERFACE):
        for receiver in ("[I", f"L{OBJECT};", f"L{STRING};", f"L{OWN};"):
            for member in (f"clone ()L{OBJECT};", "finalize ()V", "hashCode ()I"):
                code = f"aload_0, invokevirtual method {OBJECT} {member}, return"
                yield Class(flags=flags).method(f"use({receiver})V", code)


def _calls():
    for holder in (OWN, "q/Middle", "q/Base", OBJECT, STRING, "q/Close", "q/Far", RUNNABLE):
        for kind in ("method", "interface"):
            code = f"aload_0, invokespecial {kind} {holder} act ()V, return"
            yield Class(superclass="q/Middle", interfaces=["q/Close"]).method("special()V", code, flags=PUBLIC)
    yield _one(f"special(L{OBJECT};)V", f"aload_0, invokespecial method {OBJECT} notify ()V, return")
    for version in (51, 52):
        yield Class(version=version).method("static()V", "invokestatic interface q/Far act ()V, return")
    for operands in ("3 0", "2 0", "3 1"):
        yield _one("count()V", f"aconst_null, lconst_0, invokeinterface interface q/Far act (J)V {operands}, return")


def _arrays():
    for array in ("[Z", "[B", "[C", "[I", "[J", "[[I", f"[L{STRING};", f"L{OBJECT};"):
        for kind in "bcila":
            yield _one(f"load({array})V", f"aload_0, iconst_0, {kind}aload, return")
        yield _one(f"store({array})V", "aload_0, iconst_0, aload_0, aastore, return")
        yield _one(f"length({array})V", "aload_0, arraylength, return")
    yield _one("nothing()[I", "aconst_null, iconst_0, aaload, areturn")
    for access in ("getstatic", "aconst_null, getfield"):
        yield _one("field()V", f"{access} field [I size I, return")
    for depth in (254, 255):
        yield _one("deep()V", f"iconst_0, anewarray {'[' * depth}I, return")
    for count in range(4):
        yield _one("several()V", f"iconst_0, dup, dup, multianewarray [[I {count}, return")
    for element in (3, 4, 11, 12):
        yield _one("plain()V", f"iconst_0, newarray {element}, return")


def _control():
    yield _one("falls()V", "nop")
    yield _one("dead()V", "return, return")
    yield _one("dead()V", "return, athrow", {1: ("", "java/lang/Throwable")})
    yield _one("subroutine()V", "jsr 4, return, astore_0, ret 0")
    yield _one("empty()V", b"")
    for table in (b"", b"\0", u2(0), u2(0) + b"\0", u2(1), u2(1) + b"\0\0"):
        yield _one("table()V", "return", table)
    yield _one("twice()V", "return", u2(0), attributes=[("StackMapTable", u2(0))])
    for keys in ((1, 2), (2, 1), (1, 1)):
        for padding in (b"\0\0", b"\0\1"):
            code = b"\x03\xab" + padding + struct.pack(">6i", 27, 2, keys[0], 27, keys[1], 27) + b"\xb1"
            yield _one("keys()V", code, {28: ("", "")})
    for caught in (None, "java/lang/Exception", STRING, RUNNABLE, "[I"):
        for declared in ("java/lang/Exception", OBJECT):
            yield _one("catch()V", "return, return", {1: ("", declared)}, [(0, 1, 1, caught)])
    for end in (2, 3):
        for local in ("int", "float"):
            frames = {3: (local, "java/lang/Throwable")}
            yield _one("store(I)V", "fconst_0, fstore_0, return, athrow", frames, [(1, end, 3, None)])
    for pcs in ((0, 0, 3), (0, 5, 3), (0, 4, 3), (1, 2, 3), (0, 1, 3), (0, 2, 1), (0, 2, 4), (0, 2, 2)):
        yield _one("range()V", "bipush 1, return, athrow", {3: ("", "java/lang/Throwable")}, [(*pcs, None)])
    for pc in (2, 3):
        yield _one("lines()V", "bipush 1, return", attributes=[("LineNumberTable", u2(1, pc, 7))])
    for start, length, slot in ((0, 3, 2), (0, 3, 3), (1, 2, 0), (0, 1, 0), (0, 4, 0), (3, 0, 0)):
        subject = Class()
        table = u2(1, start, length, subject.text("n"), subject.text("J"), slot)
        yield subject.method("variables()V", "bipush 1, return", attributes=[("LocalVariableTable", table)])
    yield _one("<clinit>()V", "aload_0, return", flags=STATIC)


def cases():
    """By NUMBER/CLASS.class."""
    groups = (_assignments, _shuffles, _locals, _construction, _protected, _calls, _arrays, _control)
    made = ((group.__name__, subject) for group in groups for subject in group())
    return {f"{number}{group}/{OWN}.class": bytes(subject) for number, (group, subject) in enumerate(made)}
