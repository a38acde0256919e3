import shutil

import pytest

from tests.support.javap import jdk_home
from tests.support.made_cores import make_core


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Makes the core of a program, once for each set of arguments."""
    cores = {}

    def make(program, *flags, home=None, options=()):
        key = program, flags, home
        if key not in cores:
            folder = tmp_path_factory.mktemp("made")
            cores[key] = make_core(home or jdk_home(), program, folder, *flags, options=options)
        return cores[key]

    yield make
    for each in cores.values():
        shutil.rmtree(each.folder)
