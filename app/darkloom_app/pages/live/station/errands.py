"""Work off the window's thread that is done in order, and is finished even after Stop or Quit."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject

from darkloom_app.background import TASK_THREAD, post

Result = TypeVar("Result")

_busy: set["Errands"] = set()
_changed = threading.Condition()


class Errands:
    """Unlike a `BackgroundTask`, it goes on when its owner is deleted. It then reports nothing."""

    def __init__(self, owner: QObject, on_error: Callable[[Exception], object]) -> None:
        self._owner, self._on_error = owner, on_error
        self._waiting: deque[Callable[[], None]] = deque()

    @property
    def is_busy(self) -> bool:
        return self in _busy

    def add(
        self,
        work: Callable[[], Result],
        on_done: Callable[[Result], object] = lambda _: None,
        on_error: Callable[[Exception], object] | None = None,
    ) -> None:
        """From any thread. The `on_` functions are called on the window's."""

        def run() -> None:
            try:
                outcome = partial(on_done, work())
            except Exception as error:
                outcome = partial(on_error or self._on_error, error)
            post(self._owner, outcome)

        with _changed:
            self._waiting.append(run)
            if self not in _busy:
                _busy.add(self)
                threading.Thread(target=self._work, name=TASK_THREAD, daemon=True).start()

    def wait(self, timeout_s: float) -> bool:
        with _changed:
            return _changed.wait_for(lambda: not self.is_busy, timeout_s)

    def _work(self) -> None:
        while run := self._next():
            run()

    def _next(self) -> Callable[[], None] | None:
        with _changed:
            if self._waiting:
                return self._waiting.popleft()
            _busy.discard(self)
            _changed.notify_all()
            return None


def wait_for_errands(timeout_s: float) -> bool:
    """Whether all of them were done in time."""
    with _changed:
        return _changed.wait_for(lambda: not _busy, timeout_s)
