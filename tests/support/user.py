"""Works the window as a person does: by what it shows, with mouse and key events."""

from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QWidget

from darkloom_app.window import MainWindow

PATIENCE_MS = 60_000
WORKER_PATIENCE_MS = 300_000
"""The first worker may have to compile the kernels."""
LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class User:
    """Events go to the window, not to a widget, so what is covered or out of focus gets none."""

    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.window = None

    def start(self, path=None):
        self.window = MainWindow()
        self.window.show()
        self.window.resize(1366, 736)
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)
        if path:
            self.window.open(path)
            self.find("Images")

    def quit(self):
        window, self.window = self.window, None
        with self.qtbot.waitSignal(window.destroyed):
            window.close()
            window.deleteLater()

    @property
    def workspace(self):
        return self.window.workspace

    @property
    def project(self):
        return self.workspace.document.project

    def wait_until(self, condition, patience_ms=PATIENCE_MS):
        def check():
            assert condition(), f"The window says: {self.text()}"

        self.qtbot.waitUntil(check, timeout=patience_ms)

    def text(self):
        return "\n".join(w.text() for w in self.window.findChildren(QLabel) if w.isVisible())

    def read(self, words, patience_ms=PATIENCE_MS):
        self.wait_until(lambda: words in self.text(), patience_ms)

    def controls(self, name):
        shown = (w for w in self.window.findChildren(QWidget) if w.isVisible() and w.isEnabled())
        return [widget for widget in shown if widget.accessibleName() == name]

    def find(self, name, patience_ms=PATIENCE_MS):
        self.wait_until(lambda: self.controls(name), patience_ms)
        QApplication.sendPostedEvents()  # Lays out what has just appeared.
        return self.controls(name)[-1]

    def click(self, name):
        widget = self.find(name)
        self.click_at(widget, widget.rect().center())

    def click_at(self, widget, point, modifier=PLAIN, event=QTest.mouseClick):
        event(widget.window().windowHandle(), LEFT, modifier, _in_window(widget, point))

    def click_row(self, name, row, **how):
        view = self.find(name)
        self.click_at(view.viewport(), view.visualRect(view.model().index(row, 0)).center(), **how)

    def choose(self, name, text):
        """From a drop-down list, or from a button's menu."""
        self.click(name)
        self.wait_until(QApplication.activePopupWidget)
        control = self.find(name)
        if hasattr(control, "menu"):
            popup = control.menu()
            popup.setActiveAction(next(a for a in popup.actions() if a.text() == text))
        else:
            popup, row = control.view(), control.findText(text, Qt.MatchFlag.MatchStartsWith)
            assert row >= 0
            popup.setCurrentIndex(control.model().index(row, 0))
        QTest.keyClick(popup, Qt.Key.Key_Return)

    def press(self, *keys, event=QTest.keyClick):
        self.wait_until(self._is_in_front)
        for key in keys:
            combination = QKeySequence(key)[0]
            event(self.window.windowHandle(), combination.key(), combination.keyboardModifiers())

    def type(self, text):
        self.wait_until(self._is_in_front)
        for character in text:
            QTest.keyClick(self.window.windowHandle(), character)

    def _is_in_front(self):
        self.window.activateWindow()  # Offscreen, no window manager does this after a dialog.
        return self.window.isActiveWindow()

    @property
    def canvas(self):
        canvas = self.find("Canvas")
        self.wait_until(lambda: canvas.picture)
        return canvas

    def on_canvas(self, x, y):
        """Where this point of the picture is in the window."""
        return _in_window(self.canvas, self.canvas.to_screen.map(QPointF(x, y)).toPoint())

    def drag(self, x1, y1, x2, y2, button=LEFT, release=True):
        start, end = self.on_canvas(x1, y1), self.on_canvas(x2, y2)
        handle = self.window.windowHandle()
        QTest.mousePress(handle, button, PLAIN, start)
        QTest.mouseMove(handle, (start + end) / 2)
        QTest.mouseMove(handle, end)
        if release:
            QTest.mouseRelease(handle, button, PLAIN, end)

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(QPointF(300, 300), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
            QApplication.sendEvent(self.window, event)

    def will_answer(self, *answers):
        """Call each function with the next modal dialog, since the click that opens one waits."""
        timer = QTimer(self.window, interval=20)

        def look():
            if dialog := QApplication.activeModalWidget():
                timer.stop()
                try:
                    answers[0](dialog)
                except BaseException:
                    dialog.done(0)
                    raise
                if answers[1:]:
                    self.will_answer(*answers[1:])

        timer.timeout.connect(look)
        timer.start()

    def will_pick(self, *paths):
        self.will_answer(*(lambda dialog, path=path: _pick(dialog, path) for path in paths))


def _pick(dialog, path):
    assert isinstance(dialog, QFileDialog)
    field = dialog.findChild(QWidget, "fileNameEdit")
    field.setText(str(path))
    QTest.keyClick(field, Qt.Key.Key_Return)
    assert not dialog.isVisible()


def _in_window(widget, point):
    return widget.mapTo(widget.window(), point)
