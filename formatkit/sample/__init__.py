"""The bundled sample."""

from pathlib import Path


def sample_path() -> Path:
    """A small input to try formatkit on."""
    return Path(__file__).with_name("Sample.class")
