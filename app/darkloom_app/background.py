"""Work that happens off the window's thread, and reports back on it."""

import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import shiboken6
from PySide6.QtCore import QObject, Qt, Signal

from darkloom.errors import Cancelled
from darkloom.progress import OnProgress, unwatched

Result = TypeVar("Result")
TASK_THREAD = "darkloom task"
CAPTURE_THREAD = "darkloom capture"
PROGRESS_INTERVAL_S = 0.05


class _Courier(QObject):
    """Outlives every widget, so that no other thread touches an object that Qt may delete."""

    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def _deliver(self, call: Callable[[], object]) -> None:
        call()


_courier = _Courier()


def post(owner: QObject, call: Callable[[], object]) -> None:
    """From any thread: make the call on the window's thread, unless `owner` is gone by then."""
    _courier.posted.emit(lambda: shiboken6.isValid(owner) and call())


def give_way() -> None:
    """For a task that takes all the cores: it, and threads that it starts, yield to the window."""
    if sys.platform == "linux":  # Elsewhere a niceness is the whole process's.
        os.nice(10)


class TaskHandle:
    """What is kept of a task. A bare one stands in before the first, in place of None."""

    running = False

    def cancel(self) -> None:
        self.running = False


class BackgroundTask(TaskHandle):
    """Runs `work` on a new thread, and calls the `on_` functions on the window's.

    The work stops at its next report of progress once it is cancelled or its owner is deleted,
    and nothing more is heard of it.
    """

    def __init__(
        self,
        owner: QObject,
        work: Callable[[OnProgress], Result],
        on_done: Callable[[Result], object],
        on_error: Callable[[Exception], object],
        on_progress: OnProgress = unwatched,
    ) -> None:
        self._owner, self._on_progress = owner, on_progress
        self._activity, self._reported_at = "", 0.0
        self.running = True
        # A daemon, so that Quit never waits for it.
        threading.Thread(
            target=self._run, args=(work, on_done, on_error), name=TASK_THREAD, daemon=True
        ).start()

    def _run(
        self,
        work: Callable[[OnProgress], Result],
        on_done: Callable[[Result], object],
        on_error: Callable[[Exception], object],
    ) -> None:
        try:
            outcome = partial(on_done, work(self._report))
        except Cancelled:
            return
        except Exception as error:
            outcome = partial(on_error, error)
        post(self._owner, partial(self._finish, outcome))

    def _report(self, activity: str, done: int, total: int) -> None:
        if not (self.running and shiboken6.isValid(self._owner)):
            raise Cancelled
        now = time.monotonic()
        if activity != self._activity or now - self._reported_at > PROGRESS_INTERVAL_S:
            self._activity, self._reported_at = activity, now
            post(self._owner, lambda: self.running and self._on_progress(activity, done, total))

    def _finish(self, outcome: Callable[[], object]) -> None:
        if self.running:
            self.running = False
            outcome()


class TaskSlot:
    """Holds one `BackgroundTask` at a time. Starting another cancels the one before."""

    def __init__(self, owner: QObject, on_error: Callable[[Exception], object]) -> None:
        self._owner, self._on_error, self._task = owner, on_error, TaskHandle()

    @property
    def running(self) -> bool:
        return self._task.running

    def start(
        self,
        work: Callable[[OnProgress], Result],
        on_done: Callable[[Result], object],
        on_progress: OnProgress = unwatched,
    ) -> None:
        self.cancel()
        self._task = BackgroundTask(self._owner, work, on_done, self._on_error, on_progress)

    def cancel(self) -> None:
        self._task.cancel()


def wait_for_threads(timeout_s: float) -> bool:
    """Whether every task, and the capture of every feed, has ended in time."""
    deadline = time.monotonic() + timeout_s
    ours = [each for each in threading.enumerate() if each.name in (TASK_THREAD, CAPTURE_THREAD)]
    for thread in ours:
        thread.join(max(0.0, deadline - time.monotonic()))
    return not any(thread.is_alive() for thread in ours)
