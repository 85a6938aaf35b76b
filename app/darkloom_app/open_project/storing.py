"""Storing one edit, so that what the window shows as done is always on the disk."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from PySide6.QtWidgets import QWidget

from darkloom.errors import DamagedDatabase, FileError
from darkloom_app.background import post
from darkloom_app.widgets.controls import Button, ProgressBar, Text
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import STRETCH, row

Result = TypeVar("Result")

PATIENCE_S = 0.5
"""A write takes milliseconds, unless it is huge or has to wait for an import."""

_writer = ThreadPoolExecutor(1, "edit writer")


def store(parent: QWidget, write: Callable[[], Result]) -> Result | None:
    """Call `write` off the window's thread until the disk takes it, or the user gives it up.

    No other edit can begin meanwhile, and the preview of this one stays on screen.
    """
    while True:
        attempt = _writer.submit(write)
        if wait([attempt], PATIENCE_S).not_done:
            _Waiting(parent, attempt).is_accepted()
        try:
            return attempt.result()
        except FileError as error:
            if _NotStored(parent, error).is_accepted():
                continue
            if isinstance(error, DamagedDatabase):
                raise  # Its message offers the backups.
            return None


class _Interruption(Dialog):
    def reject(self) -> None:
        """Esc and the close button must not lose the edit."""


class _Waiting(_Interruption):
    def __init__(self, parent: QWidget, attempt: Future[Result]) -> None:
        super().__init__(parent)
        self.fill(Text("Storing your change…"), ProgressBar(), gap=16)
        attempt.add_done_callback(lambda _: post(self, self.accept))


class _NotStored(_Interruption):
    def __init__(self, parent: QWidget, error: FileError) -> None:
        super().__init__(parent)
        retry = Button("Try again", self.accept, look="primary")
        buttons = row(STRETCH, Button("Discard this change", lambda: self.done(0)), retry)
        heading = Text("Your last change is not stored yet", "large")
        comfort = Text("Everything before it was stored.", "muted")
        reason = Text(str(error), wrap=True)
        self.fill(heading, reason, comfort, 8, buttons, gap=12)
        retry.setDefault(True)
        retry.setFocus()
