"""One panel or dialog in a window of its own."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from darkloom_app.widgets.layout import STRETCH, inspector, row
from darkloom_app.widgets.messages import Toasts


def open_window(user):
    """Gives its toasts."""
    user.window = QWidget()
    user.window.resize(1366, 736)
    user.window.show()
    return Toasts(user.window)


def show_panel(user, panel):
    """Gives the list of what it signals as `changed`."""
    user.window.setLayout(row(STRETCH, inspector(panel, grow=panel)))
    panel.changed.connect((changes := []).append)
    return changes


def fill(user, name, text, place=-1):
    user.find(name)
    field = user.controls(name)[place]
    field.selectAll()
    QTest.keyClick(field, Qt.Key.Key_Backspace)
    if text.isascii():
        QTest.keyClicks(field, text)
    else:
        field.insert(text)


def click_nth(user, name, place):
    user.find(name)
    QApplication.sendPostedEvents()
    widget = user.controls(name)[place]
    user.click_at(widget, widget.rect().center())


def end_with(user, dialog, button="Save"):
    user.click(button)
    user.wait_until(dialog.isHidden)


def note_opened(monkeypatch):
    """The paths that would be opened outside the window."""
    paths = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: paths.append(url.toLocalFile()))
    return paths
