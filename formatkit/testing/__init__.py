"""What formatkit's own tests use, for the authors of plugins. It needs no test framework."""

from formatkit.testing.command import Result, run
from formatkit.testing.damage import cut_at_every_byte, exercise, spoil_at_random
from formatkit.testing.image import Image
from formatkit.testing.transcript import check_transcript

__all__ = ["Image", "Result", "check_transcript", "cut_at_every_byte", "exercise", "run", "spoil_at_random"]
