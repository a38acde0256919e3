"""Seeded mutations of frames and instructions, each judged by a real JVM and by `check`.

    python -m tests.support.mutants JAVA_HOME COUNT JAR… [--seed N]

The classes come from the first jar or jmod, and the others have what those need.
"""

import argparse
import random
import sys
import tempfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

from formatkit import jvm
from formatkit.plugins.classfile.reader import CLASS, ClassFile
from formatkit.plugins.stackmap.frames import Frames
from formatkit.plugins.stackmap.provider import StackMap
from tests.support.linking import link_and_check

_FIRST_WITHOUT_FAILOVER = 51
_OF_SIZE = defaultdict(list)
for _name, _opcode in jvm.OPCODES.items():
    if _name != "wide" and not _name.endswith("switch"):
        _OF_SIZE[jvm.instruction_at(bytes([_opcode, 0, 0, 0, 0]), 0).size].append(_opcode)


class Mutant:
    """Each `_change_…` method makes one change to one method of the class, or gives False if it has no place for it."""

    def __init__(self, data, rng):
        self.data = bytearray(data)
        self.rng = rng
        self.found = ClassFile(data)
        methods = list(self.found.methods())
        self.method = rng.choices(methods, [1 + 5 * bool(method.tables) for method in methods])[0]
        self.instructions = jvm.disassemble(self.method.code).instructions
        self.table_at, self.table = self.method.tables[0] if self.method.tables else (0, b"")
        self.frames = Frames()
        if self.table:
            self.frames.read(StackMap(0, self.table))

    def mutate(self):
        """Returns the name of the change."""
        names = [name for name in vars(Mutant) if name.startswith("_change_")]
        while getattr(self, name := self.rng.choice(names))() is False:
            pass
        return name.removeprefix("_change_")

    def _put(self, at, value, size=1):
        self.data[at : at + size] = (value % (1 << (8 * size))).to_bytes(size)

    def _nudge(self, at, size=1):
        self._put(at, int.from_bytes(self.data[at : at + size]) + self.rng.choice((-2, -1, -1, 1, 1, 2)), size)

    def _instruction(self, fits=lambda instruction: True):
        """One that fits, and its address."""
        instruction = self.rng.choice(list(filter(fits, self.instructions)) or [None])
        return instruction, instruction and self.method.code_at + instruction.bci

    def _constant(self, tag):
        return self.rng.choice([index for index in range(len(self.found.pool)) if self.found.pool.tag(index) == tag])

    def _any_type(self):
        tag = self.rng.choice((0, 0, 1, 2, 3, 4, 5, 6, 7, 7, 7, 7, 7, 8))
        if tag == 8:
            new, _ = self._instruction(lambda instruction: instruction.name == "new")
            return b"\x08" + (new.bci if new else 0).to_bytes(2)
        return bytes([tag]) + (self._constant(CLASS).to_bytes(2) if tag == 7 else b"")

    def _splice_table(self, start, end, new):
        """Replaces a part of the table, and corrects the lengths of the attributes around it."""
        self.data[self.table_at + start : self.table_at + end] = new
        for at in (self.table_at - 4, self.method.at - 4):
            self._put(at, int.from_bytes(self.data[at : at + 4]) + len(new) - (end - start), 4)

    def _frame(self):
        """The number of one, and where it starts and ends in the table."""
        number = self.rng.randrange(len(self.frames.at))
        return number, self.frames.at[number], [*self.frames.at, len(self.table)][number + 1]

    def _type_places(self):
        frames = self.frames
        for start, kind, locals, stack in zip(frames.at, frames.frame_type, frames.locals, frames.stack, strict=True):
            position = start + (1 if kind < 128 else 5 if kind == 255 else 3)
            for types in (locals, stack):
                for name in types:
                    size = 3 if ":" in name else 1
                    yield position, position + size
                    position += size
                position += 2 * (kind == 255)

    def _change_type(self):
        if not (places := list(self._type_places())):
            return False
        return self._splice_table(*self.rng.choice(places), self._any_type())

    def _change_class_of_type(self):
        if not (places := [start for start, _ in self._type_places() if self.table[start] == 7]):
            return False
        return self._put(self.table_at + self.rng.choice(places) + 1, self._constant(CLASS), 2)

    def _change_frame_offset(self):
        if not self.frames.at:
            return False
        number, start, _ = self._frame()
        return self._nudge(self.table_at + start + (2 if self.frames.frame_type[number] > 246 else 0))

    def _change_frame_kind(self):
        if not self.frames.at:
            return False
        number, start, end = self._frame()
        delta = (self.frames.pc[number] - [-1, *self.frames.pc][number] - 1).to_bytes(2)
        kind = self.rng.randrange(247, 256)
        counts = [self.rng.randrange(4), self.rng.randrange(2)] if kind == 255 else []
        parts = [count.to_bytes(2) + b"".join(self._any_type() for _ in range(count)) for count in counts]
        parts += [self._any_type() for _ in range({247: 1, 252: 1, 253: 2, 254: 3}.get(kind, 0))]
        return self._splice_table(start, end, bytes([kind]) + delta + b"".join(parts))

    def _change_last_frame_to_none(self):
        if not self.frames.at:
            return False
        self._put(self.table_at, len(self.frames.at) - 1, 2)
        return self._splice_table(self.frames.at[-1], len(self.table), b"")

    def _change_table_byte(self):
        if not self.table:
            return False
        at = self.table_at + self.rng.randrange(len(self.table))
        return self._put(at, self.data[at] ^ (1 << self.rng.randrange(8)))

    def _change_table_to_none(self):
        return bool(self.table) and self._splice_table(0, len(self.table), self.rng.choice((b"", b"\0\0")))

    def _change_opcode(self):
        instruction, at = self._instruction(lambda instruction: instruction.keys is None and not instruction.wide)
        return self._put(at, self.rng.choice(_OF_SIZE[instruction.size]))

    def _change_opcode_to_neighbour(self):
        return self._nudge(self._instruction()[1])

    def _change_kind_of_access(self):
        kinds = [jvm.OPCODES[name] for name in ("invokevirtual", "invokespecial", "getfield", "putfield")]
        instruction, at = self._instruction(lambda instruction: instruction.opcode in kinds)
        return bool(instruction) and self._put(at, kinds[kinds.index(instruction.opcode) ^ 1])

    def _change_to_nops(self):
        instruction, at = self._instruction()
        return self._put(at, 0, instruction.size)

    def _change_order(self):
        instruction, at = self._instruction(lambda instruction: instruction is not self.instructions[-1])
        if not instruction:
            return False
        middle = at + instruction.size
        end = middle + self.instructions[self.instructions.index(instruction) + 1].size
        self.data[at:end] = self.data[middle:end] + self.data[at:middle]
        return True

    def _change_local(self):
        instruction, at = self._instruction(lambda instruction: instruction.local is not None and not instruction.wide)
        if not instruction:
            return False
        if instruction.size == 1:
            return self._put(at, instruction.opcode - instruction.local + self.rng.randrange(4))
        return self._put(at + 1, self.rng.randrange(self.method.max_locals + 1))

    def _change_constant(self):
        instruction, at = self._instruction(lambda instruction: instruction.constant is not None)
        if not instruction:
            return False
        same_kind, any_kind = self._constant(self.found.pool.tag(instruction.constant)), len(self.found.pool) + 2
        index = same_kind if self.rng.random() < 0.8 else self.rng.randrange(any_kind)
        return self._put(at + 1, index, instruction.operands[0].size)

    def _change_class_of_member(self):
        instruction, _ = self._instruction(
            lambda instruction: self.found.pool.tag(instruction.constant or 0) in (9, 10)
        )
        return bool(instruction) and self._put(
            self.found.pool._positions[instruction.constant] + 1, self._constant(CLASS), 2
        )

    def _change_target(self):
        instruction, at = self._instruction(lambda instruction: instruction.targets and instruction.size == 3)
        if not instruction:
            return False
        target = self.rng.choice([*self.frames.pc, self.rng.randrange(-2, len(self.method.code) + 2)])
        return self._put(at + 1, target - instruction.bci, 2)

    def _change_operand_byte(self):
        instruction, at = self._instruction(lambda instruction: instruction.size > 3)
        return bool(instruction) and self._nudge(at + self.rng.randrange(1, instruction.size))

    def _change_code_byte(self):
        return self._put(self.method.code_at + self.rng.randrange(len(self.method.code)), self.rng.randrange(256))

    def _change_maximum(self):
        return self._nudge(self.method.at + self.rng.choice((0, 2)), 2)

    def _change_handler(self):
        if not self.method.handlers:
            return False
        field = self.rng.randrange(4)
        pcs = self.frames.pc if field == 2 else [instruction.bci for instruction in self.instructions]
        value = self._constant(CLASS) if field == 3 else self.rng.choice([*pcs, self.rng.randrange(max(pcs) + 3)])
        return self._put(self.rng.choice(self.method.handlers).at + 2 * field, value, 2)


def mutants(archive, count, seed):
    """By NUMBER-CHANGE/CLASS.class."""
    rng, made = random.Random(seed), {}
    with zipfile.ZipFile(archive) as opened:
        names = sorted(name for name in opened.namelist() if name.endswith(".class") and "META-INF" not in name)
        for _ in range(100 * count):
            found = ClassFile(data := opened.read(rng.choice(names)))
            if found.major_version >= _FIRST_WITHOUT_FAILOVER and any(found.methods()):
                mutant = Mutant(data, rng)
                change = mutant.mutate()
                if mutant.data != data:
                    made[f"{len(made)}-{change}/{found.name}.class"] = bytes(mutant.data)
            if len(made) == count:
                break
    return made


def judge(outcome):
    """How the two answers compare, in a few words. Those in capitals are our faults."""
    if not outcome.has_verdict:
        return "the JVM lacks a class"
    if outcome.reason is None:
        return "FALSE ALARM" if outcome.findings else "both accept"
    if not outcome.errors:
        return "MISSED"
    if not outcome.in_the_method:
        return "OTHER METHOD"
    named = "in the same method" if outcome.method else "the JVM names no method"
    return f"both reject, {named}, for {'the same' if outcome.has_same_reason else 'another'} reason"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("java_home", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("jars", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        made = mutants(args.jars[0], args.count, args.seed)
        outcomes = link_and_check(args.java_home, Path(folder), made, args.jars)
    for outcome in outcomes:
        if judge(outcome).isupper() or "another" in judge(outcome):
            print(f"{judge(outcome)}: {outcome.member}\n  {outcome.thrown[:400]}", *outcome.findings[:1], sep="\n  ")
    tally = Counter(map(judge, outcomes))
    for verdict, count in tally.most_common():
        print(f"{count:7,} {verdict}")
    return any(verdict.isupper() for verdict in tally)


if __name__ == "__main__":
    sys.exit(main())
