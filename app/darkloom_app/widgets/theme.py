"""Colours, type and icons. Widgets that paint themselves ask `colours()` each time."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

import qtawesome
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor, QFont, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from darkloom.vision.palette import class_rgb

RESOURCES = Path(str(files("darkloom_resources"))) / "window"


@dataclass(frozen=True)
class Theme:
    name: str
    canvas: str
    panel: str
    raised: str
    hover: str
    border: str
    text: str
    muted: str
    faint: str
    accent: str
    accent_hover: str
    accent_wash: str
    on_accent: str
    good: str
    warning: str
    bad: str


DARK = Theme(
    name="dark",
    canvas="#111214",
    panel="#1A1C1F",
    raised="#24272B",
    hover="#2D3136",
    border="#2E3238",
    text="#E8EAED",
    muted="#9AA1AB",
    faint="#5C636D",
    accent="#5B9DFF",
    accent_hover="#7DB2FF",
    accent_wash="#1F2D44",
    on_accent="#0B1220",
    good="#4CC38A",
    warning="#F0B45A",
    bad="#FF8078",
)
LIGHT = Theme(
    name="light",
    canvas="#F2F3F5",
    panel="#FFFFFF",
    raised="#F7F8FA",
    hover="#E9EBEF",
    border="#D9DDE3",
    text="#1B1E23",
    muted="#5D6570",
    faint="#A3AAB4",
    accent="#1F66D6",
    accent_hover="#1857BA",
    accent_wash="#E3EDFD",
    on_accent="#FFFFFF",
    good="#177A4C",
    warning="#945F00",
    bad="#C4322A",
)
THEMES = {theme.name: theme for theme in (DARK, LIGHT)}


class _Announcer(QObject):
    changed = Signal()


_announcer = _Announcer()
_current = DARK


def follow(tint: Callable[[], None]) -> None:
    """Call a widget's method now and at each change of theme, for as long as the widget lives."""
    _announcer.changed.connect(tint)
    tint()


def colours() -> Theme:
    return _current


def class_colour(position: int) -> QColor:
    return QColor(*class_rgb(position))


def icon(name: str, colour: str) -> QIcon:
    """One of the Phosphor icons."""
    made: QIcon = qtawesome.icon(f"ph.{name}", color=colour, color_disabled=_current.faint)
    return made


def apply(theme: Theme) -> None:
    global _current
    _current = theme
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    font = app.font()
    font.setPointSizeF(size := max(font.pointSizeF(), 10))
    font.setFeature(QFont.Tag("tnum"), 1)
    app.setFont(font)
    app.setStyle("Fusion")
    app.setPalette(_palette(theme))
    sheet = Template((RESOURCES / "style.qss").read_text(encoding="utf-8"))
    sizes = {"small": 0.9, "large": 1.2, "title": 1.6, "huge": 2.6}
    points = {name: f"{size * factor:.1f}pt" for name, factor in sizes.items()}
    app.setStyleSheet(sheet.substitute(asdict(theme), resources=RESOURCES.as_posix(), **points))
    _announcer.changed.emit()


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.raised), QColor(theme.canvas))
    for roles, colour in [
        ((role.Base, role.AlternateBase, role.ToolTipBase), theme.panel),
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), theme.text),
        ((role.Highlight, role.Accent, role.Link), theme.accent),
        ((role.HighlightedText,), theme.on_accent),
        ((role.PlaceholderText,), theme.muted),
    ]:
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.faint))
    return palette
