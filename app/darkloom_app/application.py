"""Starts and ends the process that shows the window."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from darkloom.errors import DarkloomError
from darkloom_app.log import start_log
from darkloom_app.tasks import post, wait_for_threads
from darkloom_app.widgets import theme
from darkloom_app.window import MainWindow


def run(path: Path | None) -> None:
    _need_a_screen()
    start_log()
    app = QApplication(sys.argv[:1])
    app.setApplicationName("Darkloom")
    app.setWindowIcon(QIcon(str(theme.RESOURCES / "logo.svg")))
    # Every edit is already stored, so Ctrl+C may end the process at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    window = MainWindow()
    report_errors_in(window)
    window.show()
    if path:
        window.open(path)
    app.exec()
    if not wait_for_threads(0.3):
        # A stalled camera or the compiler cannot be interrupted, and would crash a normal exit.
        logging.shutdown()
        os._exit(0)


def report_errors_in(window: MainWindow) -> None:
    """Show and log every exception that nothing caught, from any thread."""

    def report(error: BaseException | None) -> None:
        if error:
            post(window, lambda: window.toasts.warn(error))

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
