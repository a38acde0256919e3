import pytest
from PySide6.QtCore import QSettings

import formatkit
from formatkit.sources import plugin as sources
from formatkit_gui.preferences import Preferences
from formatkit_gui.window import Window
from tests.support import viewer_parcels
from tests.support.viewer_user import User


@pytest.fixture(scope="session", autouse=True)
def private_qt_settings(tmp_path_factory):
    """Qt's own file dialog keeps a history, which must not be the user's."""
    for format in (QSettings.Format.NativeFormat, QSettings.Format.IniFormat):
        QSettings.setPath(format, QSettings.Scope.UserScope, str(tmp_path_factory.mktemp("qt")))


@pytest.fixture
def core(tmp_path):
    return viewer_parcels.save_core(tmp_path / "post office.core")


@pytest.fixture
def start(qtbot, tmp_path):
    """Starts the viewer with the parcel format, the ones given, or the installed ones. Settings last for the test."""
    windows = []

    def start(*parts, installed=False, beside=False):
        for window in () if beside else windows:
            window.close_at_once()
        own = {"sources": sources, "post": viewer_parcels.Plugin(*(parts or [viewer_parcels.Parcel()]))}
        registry = formatkit.Registry() if installed else formatkit.Registry(own, installed=False)
        windows.append(Window(registry, Preferences(tmp_path / "settings")))
        qtbot.addWidget(windows[-1], before_close_func=Window.close_at_once)
        user = User(qtbot, windows[-1])
        user.window.resize(1600, 900)
        return user

    return start


@pytest.fixture
def user(start, core):
    """Someone who looks at the first parcel."""
    return start().open(core, "parcel", viewer_parcels.BASE)
