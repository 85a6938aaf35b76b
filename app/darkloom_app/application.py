"""Starts and ends the process that shows the window."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from darkloom.errors import DarkloomError
from darkloom_app.log import start_log
from darkloom_app.tasks import post, wait_for_threads
from darkloom_app.widgets import theme
from darkloom_app.widgets.messages import Toasts
from darkloom_app.window import MainWindow

WARM_UP_DELAY_MS = 100
TURN_S = 0.0005
"""The window's thread gives up the interpreter many times in each frame, and must wait this long
to get it back from background work."""


class Window(Protocol):
    @property
    def toasts(self) -> Toasts: ...

    def show(self) -> None: ...


def run(path: Path | None) -> None:
    def make() -> MainWindow:
        window = MainWindow()
        if path:
            QTimer.singleShot(0, window, lambda: window.open(path))
        else:
            QTimer.singleShot(WARM_UP_DELAY_MS, window, window.warm_up)
        return window

    run_window(make)


def run_window(make: Callable[[], Window]) -> None:
    """`make` is called once Qt is ready."""
    _need_a_screen()
    start_log()
    sys.setswitchinterval(TURN_S)
    app = QApplication(sys.argv[:1])
    app.setApplicationName("Darkloom")
    app.setWindowIcon(QIcon(str(theme.RESOURCES / "logo.svg")))
    # Every edit is already stored, so Ctrl+C may end the process at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    window = make()
    report_errors_in(window)
    window.show()
    app.exec()
    if not wait_for_threads(0.3):
        # A stalled camera or the compiler cannot be interrupted, and would crash a normal exit.
        logging.shutdown()
        os._exit(0)


def report_errors_in(window: Window) -> None:
    """Show and log every exception that nothing caught, from any thread."""

    def report(error: BaseException | None) -> None:
        if error:
            post(window.toasts, lambda: window.toasts.warn(error))

    sys.excepthook = lambda kind, error, trace: report(error)
    threading.excepthook = lambda failure: report(failure.exc_value)


def _need_a_screen() -> None:
    """Without one, Qt would abort with a message about its plugins."""
    ways = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(os.environ.get(way) for way in ways):
        raise DarkloomError(
            "There is no screen to open the window on. `darkloom --help` lists the commands "
            "that work without one."
        )
