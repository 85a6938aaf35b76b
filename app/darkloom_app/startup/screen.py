"""Starting Qt, which aborts the process if it cannot reach a screen."""

import os
import sys

from PySide6.QtCore import QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from darkloom.errors import DarkloomError
from darkloom_app.cli.console import USER_ERROR, tell
from darkloom_app.log import log
from darkloom_app.startup import system_libraries

_OTHER_COMMANDS = "`darkloom --help` lists the commands that work without one."


def start_qt() -> QApplication:
    if not system_libraries.has_screen():
        raise DarkloomError(f"There is no screen to open the window on. {_OTHER_COMMANDS}")
    remarks: list[str] = []

    def hear(kind: QtMsgType, _context: object, remark: str) -> None:
        remarks.append(remark)
        if kind == QtMsgType.QtFatalMsg:  # No exception can pass through Qt from here.
            log.error("Qt could not start:\n%s", "\n".join(remarks))
            tell(f"Error: {_why_not(remarks[0])}")
            os._exit(USER_ERROR)

    usual = qInstallMessageHandler(hear)
    try:
        app = QApplication(sys.argv[:1])
    finally:
        qInstallMessageHandler(usual)
    for remark in remarks:
        tell(remark)
    return app


def _why_not(first_remark: str) -> str:
    screen = " ".join(system_libraries.screen_settings()) or "this screen"
    return system_libraries.advice() or (
        f"The window cannot be opened on {screen}. Qt says: {first_remark.strip()}\n"
        f"Check that there is such a screen and that you may use it. {_OTHER_COMMANDS}"
    )
