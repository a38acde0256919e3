import shutil

import pytest

from tests.support.hotspot_app import VERSIONS, App
from tests.support.javap import jdk_home
from tests.support.made_cores import make_core


@pytest.fixture(params=VERSIONS, ids=lambda version: "{}-{}".format(*version))
def any_app(request):
    """The sample program, in each architecture and version."""
    return App(*request.param)


@pytest.fixture
def opened(tmp_path, registry):
    """Opens the core of an App."""
    inputs = []

    def open_app(app, **options):
        inputs.append(app.open(tmp_path, registry=registry, **options))
        return inputs[-1]

    yield open_app
    for input in inputs:
        input.close()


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
