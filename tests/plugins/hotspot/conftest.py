import pytest

from tests.support.hotspot_app import VERSIONS, App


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
