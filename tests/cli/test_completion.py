import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.classes import DATA

PRESS_TAB = """
eval "$(formatkit completion bash)"
COMP_LINE=$1 COMP_POINT=${#1}
$(complete -p formatkit | sed 's/.*-F \\([^ ]*\\).*/\\1/') formatkit
printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("formatkit wh", ["whatis"]),
        ("formatkit decode Frames.c", ["Frames.class"]),
        ("formatkit list Frames.class stackm", ["stackmap"]),
        ("formatkit list Frames.class stackmap --gr", ["--group-by"]),
        ("formatkit list Frames.class stackmap --sort s", ["signature", "stack"]),
    ],
)
def test_bash_completes(typed, offered):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", PRESS_TAB, "bash", typed],
        env=os.environ | {"PATH": path},
        cwd=DATA,
        capture_output=True,
        text=True,
    )
    assert sorted(done.stdout.split()) == offered
