"""The class of our own that tests share."""

from pathlib import Path

DATA = Path(__file__).parents[1] / "data"
FRAMES_CLASS = DATA / "Frames.class"
FRAMES = FRAMES_CLASS.read_bytes()
