from pathlib import Path

import pytest

from formatkit.testing import check_transcript
from tests.support.hotspot_app import App


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*/*.transcript")), ids=lambda path: path.stem)
def test_transcript(path, tmp_path):
    App("s390x", flags={"UseG1GC": True}).save(tmp_path / "app.core")
    check_transcript(path, tmp_path)
