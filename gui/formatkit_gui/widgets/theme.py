"""The light and the dark look."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from importlib.resources import files
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

THEMES = ("system", "light", "dark")


@dataclass(frozen=True)
class Colours:
    window: str
    base: str
    line: str
    hover: str
    text: str
    muted: str
    faint: str
    accent: str
    on_accent: str
    selected: str
    error: str
    error_wash: str
    warning: str
    warning_wash: str
    edited: str
    random: str
    tints: tuple[str, ...]

    def of_severity(self, severity: str) -> str:
        return self.error if severity == "error" else self.warning


LIGHT = Colours(
    window="#f3f4f6",
    base="#ffffff",
    line="#d9dde3",
    hover="#e8ebf0",
    text="#1d232b",
    muted="#5b6573",
    faint="#8a93a0",
    accent="#1f62d0",
    on_accent="#ffffff",
    selected="#d9e7fd",
    error="#c2261f",
    error_wash="#fde3e1",
    warning="#8f5c00",
    warning_wash="#fdf2d5",
    edited="#b3189b",
    random="#e39a3b",
    tints=("#e1edfc", "#e0f3e2", "#fcf0d6", "#eee5fa", "#daf2f2", "#f1ebe2"),
)
DARK = Colours(
    window="#23272e",
    base="#191c21",
    line="#383e48",
    hover="#2f353e",
    text="#dfe3e9",
    muted="#9ba5b2",
    faint="#6d7784",
    accent="#6aa5ff",
    on_accent="#0d1420",
    selected="#253c5f",
    error="#ff8279",
    error_wash="#4e2423",
    warning="#e6b450",
    warning_wash="#3d3319",
    edited="#ff8be6",
    random="#c98a3a",
    tints=("#1f3049", "#1e3727", "#3b331d", "#322849", "#193739", "#35302b"),
)


def colours() -> Colours:
    """Those of the theme that is in force."""
    return DARK if QGuiApplication.palette().base().color().lightness() < 128 else LIGHT


def apply_theme(name: str) -> None:
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    system_is_dark = app.styleHints().colorScheme() == Qt.ColorScheme.Dark
    chosen = DARK if name == "dark" or (name != "light" and system_is_dark) else LIGHT
    sheet = Template(files(__package__).joinpath("style.qss").read_text()).substitute(asdict(chosen))
    if app.styleSheet() != sheet:
        app.setStyleSheet("")
        app.setStyle("Fusion")
        app.setPalette(_palette(chosen))
        app.setStyleSheet(sheet)


def code_font() -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setStyleHint(QFont.StyleHint.Monospace)
    font.setPointSizeF(QApplication.font().pointSizeF())
    return font


def faded(colour: str, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def _palette(chosen: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(chosen.window), QColor(chosen.window))
    texts = (role.WindowText, role.Text, role.ButtonText)
    for colour, roles in (
        (chosen.base, (role.Base, role.ToolTipBase)),
        (chosen.window, (role.AlternateBase,)),
        (chosen.text, (*texts, role.ToolTipText)),
        (chosen.faint, (role.PlaceholderText,)),
        (chosen.accent, (role.Highlight, role.Link, role.Accent)),
        (chosen.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(chosen.faint))
    return palette
