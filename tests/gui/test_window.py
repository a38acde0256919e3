"""Opening, and the habits of the window."""

import zipfile
from collections import Counter
from pathlib import Path

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QLabel

import formatkit
from formatkit.testing import Image
from formatkit_gui.commands import COMMANDS
from formatkit_gui.explorer import PANELS
from formatkit_gui.preferences import Preferences
from formatkit_gui.state.request import Request
from formatkit_gui.widgets import theme
from formatkit_gui.window import Window
from tests.support.viewer_parcels import BASE, MARKUP, Faulty, Parcel, Slow, at, parcel_bytes
from tests.support.viewer_user import LEFT, NO_MODIFIER

CLASS_FILE = Path(__file__).parents[1] / "data" / "Frames.class"


def drop(user, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    rest = Qt.DropAction.CopyAction, data, LEFT, NO_MODIFIER
    QApplication.sendEvent(user.window, QDragEnterEvent(QPoint(9, 9), *rest))
    QApplication.sendEvent(user.window, QDropEvent(QPointF(9, 9), *rest))
    user.wait()


def test_an_empty_window_offers_the_sample(start):
    user = start(installed=True)
    user.click_on("Try the sample")
    assert user.session.request.path == formatkit.sample_path()
    assert user.session.survey.listings
    assert not user.window.banner.message


def test_the_overview_says_what_a_dump_is_lacks_and_holds(start, core):
    user = start()
    user.press("Ctrl+O")
    user.name_file(core)
    shown = user.texts()
    assert "s390x, 64-bit, big-endian" in shown
    assert "What it lacks" in shown
    assert "parcel | A parcel in the post | 5" in shown
    assert "The magic is wrong | parcel at 0x10082" in shown
    user.click_on("parcel")
    assert user.tree.isVisible()
    assert user.selected == (BASE, 32)


def test_a_dropped_file_opens_and_is_then_among_the_recent(start, core):
    drop(start(), core)
    user = start()
    user.click_on(core.name)
    assert user.window.windowTitle() == "post office.core — formatkit"
    user.press("Ctrl+W")
    assert user.window.welcome.isVisible()
    user.press("Alt+F", "R", "Return")
    assert user.session.request.path == core


def test_pasted_hex_opens_from_the_menu(start):
    user = start()
    user.press("Ctrl+Alt+O")
    user.type("hex:ca fe", then="Return")
    assert user.session.input.memory.read(0, 2) == b"\xca\xfe"
    assert "Decode as" in user.tree.placeholder


def test_a_file_that_cannot_be_opened_leaves_the_open_one(user, tmp_path):
    user.open(tmp_path / "absent")
    assert "No such file" in user.window.banner.message
    assert user.tree.isVisible()


def test_a_file_that_is_one_instance_opens_at_its_tree(start):
    user = start(installed=True).open(CLASS_FILE)
    assert user.node_cells("magic")[3:] == ["0x0", "4"]
    assert not user.table.isVisible()
    user.press("Ctrl+1")
    assert user.table.isVisible()


def test_a_member_of_an_archive_shows_its_own_bytes(start, tmp_path):
    with zipfile.ZipFile(jar := tmp_path / "a.jar", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(CLASS_FILE, "p/Frames.class")
    user = start(installed=True).open(jar)
    user.click_on("classfile")
    user.click_byte(1)
    user.press("Ctrl+C")
    assert QApplication.clipboard().text() == "ca fe ba be"
    assert user.panels.bytes.where.text() == "p/Frames.class"


def test_scanning_shows_progress_and_can_be_cancelled(start, core):
    user = start(slow := Slow())
    user.window.open(Request(str(core)))
    user.until(lambda: "counting parcels" in user.window.status.task.text())
    assert "slow | A parcel in the post | …" in user.texts()
    user.click_on("Cancel")
    user.until(slow.stopped.is_set)
    assert "The scan was cancelled" in user.texts()
    slow.go.set()
    user.press("F5")
    assert "slow | A parcel in the post | 5" in user.texts()


@pytest.mark.parametrize("part", ["list", "cell", "decode", "whatis", "children", "element"])
def test_a_plugins_exception_becomes_a_message(start, core, part):
    user = start(Parcel(), Faulty(part)).open(core, "faulty", BASE)
    said = [user.texts(), user.table.view.placeholder, *(row[-1] for row in user.cells(user.panels.findings.list))]
    assert f"post failed in faulty: ZeroDivisionError: bad {part}" in "\n".join(said)
    user.choose(user.panels.instances.formats, "parcel  (5)")
    user.go_to(hex(at(1) + 16))
    assert user.node_cells("size")[1] == "20"


def test_names_from_a_dump_stay_plain_text(user):
    user.click_row(user.table.view, 3)
    user.click_node("label")
    showing = [label for label in user.window.findChildren(QLabel) if MARKUP in label.text()]
    assert showing
    assert {label.textFormat() for label in showing} == {Qt.TextFormat.PlainText}
    for index in (user.node("label"), user.table.model.index(3, 0)):
        assert "&lt;b&gt;x&lt;/b&gt;&amp;amp" in index.data(Qt.ItemDataRole.ToolTipRole)


def test_every_panel_is_reached_by_its_key(user):
    for number, name in enumerate(PANELS, 1):
        user.press(f"Ctrl+{number}")
        assert user.panels.panel(name).isAncestorOf(QApplication.focusWidget())
    user.press("Ctrl+0")
    assert user.window.workspace.overview.isVisible()


def test_no_two_commands_share_keys_and_the_manual_has_them_all():
    keys = Counter(keys for command in COMMANDS for keys in command.keys.split())
    assert max(keys.values()) == 1
    manual = (Path(__file__).parents[2] / "docs" / "viewer.md").read_text()
    assert [each for each in keys if f"`{each}`" not in manual] == []


def test_panels_remember_their_place(user, start, core):
    user.click_on("Inspector")
    user.panels.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, user.panels.docks["instances"])
    user = start().open(core, "parcel", BASE)
    assert user.panels.dockWidgetArea(user.panels.docks["instances"]) == Qt.DockWidgetArea.BottomDockWidgetArea
    assert not user.panels.inspector.isVisible()
    user.press("Alt+V", "R")
    assert user.panels.inspector.isVisible()
    assert user.panels.dockWidgetArea(user.panels.docks["instances"]) == Qt.DockWidgetArea.LeftDockWidgetArea


def test_four_lists_fit_a_small_screen_beside_a_tree_and_bytes_of_full_height(start, core):
    user = start()
    user.window.resize(1350, 720)
    user.open(core, "parcel", BASE).press("Ctrl+2", "Ctrl+3", "Ctrl+4")
    panels = user.panels
    assert [panels.panel(name).isVisible() for name in ("instances", "findings", "watches", "find")] == [True] * 4
    assert panels.tree.height() == panels.bytes.height() > panels.height() - 12
    user.press("Ctrl+5", "Ctrl+6", "Ctrl+9", "Ctrl+Shift+K")
    assert user.window.size().toTuple() == (1350, 720)


def test_the_first_window_fits_the_screen(qtbot, registry, tmp_path):
    qtbot.addWidget(window := Window(registry, Preferences(tmp_path)))
    room = window.screen().availableSize()
    assert (window.width() < room.width(), window.height() < room.height() - 30) == (True, True)


def test_the_panel_with_the_focus_is_lit(user):
    def lit():
        edges = {name: user.panels.panel(name).grab().toImage().pixelColor(40, 0).name() for name in ("tree", "bytes")}
        return [name for name, colour in edges.items() if colour == theme.LIGHT.accent]

    user.press("Ctrl+7")
    assert lit() == ["tree"]
    user.press("Ctrl+8")
    assert lit() == ["bytes"]


def test_the_theme_is_chosen_in_the_menu_and_kept(user, start, core):
    user.press("Alt+V", "T", "D")
    assert theme.DARK.base in user.colours_of(at(2))
    user = start().open(core, "parcel", BASE)
    assert theme.DARK.base in user.colours_of(at(2))
    user.press("Alt+V", "T", "L")
    assert theme.LIGHT.base in user.colours_of(at(2))


def contrast(first, second):
    """As WCAG 2 defines it."""

    def luminance(name):
        channels = QColor(name).getRgbF()[:3]
        red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    low, high = sorted(map(luminance, (first, second)))
    return (high + 0.05) / (low + 0.05)


@pytest.mark.parametrize("look", [theme.LIGHT, theme.DARK])
def test_both_palettes_read_well(look):
    inks = look.text, look.muted, look.accent, look.error, look.warning, look.edited
    pairs = [(ink, paper) for ink in inks for paper in (look.base, look.window)]
    pairs += [(look.text, paper) for paper in (*look.tints, look.selected, look.error_wash, look.warning_wash)]
    assert [pair for pair in [*pairs, (look.on_accent, look.accent)] if contrast(*pair) < 4.5] == []


def test_a_dump_of_another_kind_is_named_once_and_its_bytes_are_offered(start, tmp_path):
    (file := tmp_path / "heap").write_bytes(b"JAVA PROFILE 1.0.2\0" + bytes(20))
    user = start().open(file)
    assert user.texts().count("is a Java heap dump") == 1
    user.press("Ctrl+0")
    assert user.texts().count("is a Java heap dump") == 1
    assert not user.window.workspace.overview.horizontalScrollBar().isVisible()
    user.click_on("memory")
    assert user.hex.isVisible()


def test_the_crash_leads_to_its_pc(start, tmp_path):
    image = Image("big")
    image.add(parcel_bytes())
    process = formatkit.Process(signal=11, threads=[formatkit.Thread(1, 11, at(1) + 16, 0, (at(1) + 16,) * 27)])
    user = start().open(image.save_core(tmp_path / "core", "s390x", process))
    user.click_on("The process got SIGSEGV in parcel number 1")
    assert (user.path, user.node_cells("size")[1]) == ("size", "20")
