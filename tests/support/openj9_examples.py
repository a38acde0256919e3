"""The cores of the OpenJ9 pages in docs/. `python -m tests.support.openj9_examples FOLDER` writes them."""

import sys
from pathlib import Path

from tests.support.openj9_shop import build_shop


def write_examples(folder):
    shop = build_shop("s390x")
    image = shop.image
    image.save_core(folder / "shop.core", "s390x")

    block = shop.blocks[2]
    (folder / "block.bin").write_bytes(image.data[block.at - image.base : block.end - image.base])
    puddle = shop.pools.references.puddles[0]
    (folder / "puddle.bin").write_bytes(image.data[puddle.at - image.base : puddle.bitmap + 8 - image.base])

    for _ in range(6):
        image.block(262_144, "segment.c:238", "Classes")
    for name, leaked in (("monday", 150), ("tuesday", 900)):
        for number in range(leaked):
            image.block(4400 + number % 7 * 16, "messages.c:608", "VM")
        for _ in range(3):
            image.block(12_296, "stack.c:81", "Java Stack")
        image.save_core(folder / f"{name}.core", "s390x")

    shop = build_shop("s390x")
    culprit, victim = shop.blocks[1:3]
    shop.image.write(culprit.data, (b"SKU-4711;" * 20)[: victim.at + 4 - culprit.data])
    shop.image.save_core(folder / "overrun.core", "s390x")


if __name__ == "__main__":
    write_examples(Path(sys.argv[1]))
