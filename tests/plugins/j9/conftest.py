import pytest

from tests.support import openj9_shop


@pytest.fixture(params=openj9_shop.MACHINES)
def arch(request):
    return request.param


@pytest.fixture
def shop(arch):
    """The addresses of what is in `core`."""
    return openj9_shop.shop(arch)


@pytest.fixture
def core(arch, tmp_path, registry):
    with openj9_shop.open_shop(arch, tmp_path, registry=registry) as input:
        yield input
