"""The bundled sample."""

from pathlib import Path


def sample_path() -> Path:
    """A snapshot of a real JVM to try formatkit on: HotSpot 17 on s390x, which is big-endian."""
    return Path(__file__).with_name("jdk17-s390x.core.xz")
