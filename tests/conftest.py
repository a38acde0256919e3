import os

import pytest
from hypothesis import settings

from tests.support import slow, specimens

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# An internal error must fail a test, not pass as a clear message.
os.environ["FORMATKIT_TRACEBACK"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    slow.mark(items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("FORMATKIT_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, though FORMATKIT_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["FORMATKIT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["FORMATKIT_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def test_data():
    """The folder with real cores and their answers."""
    return specimens.test_data()


@pytest.fixture(scope="session")
def specimen(pytestconfig):
    """Gives a real core by name, such as "jdk17-s390x"."""
    folder = specimens.test_data()
    return lambda name: specimens.Specimen(folder / "specimens" / name, pytestconfig.cache.mkdir("specimens"))


@pytest.fixture(scope="session")
def registry():
    import formatkit

    return formatkit.Registry()
