import pytest


@pytest.fixture(scope="module")
def core(made):
    """Its heap was collected once, before the program made its last few objects."""
    return made("Heap", "-Dorders=3000", "-Dlinks=2000", "-Dcollect=true", "-XX:+UseSerialGC")


@pytest.fixture
def input(core, registry):
    with core.open(registry=registry) as opened:
        yield opened


@pytest.fixture
def rows(input):
    """Gives the rows of a class."""
    every = input.list("hotspot.object")
    return lambda name: every.where(f"class={name}")
