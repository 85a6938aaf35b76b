"""Pictures decoded in the background, and kept while they are in use."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from darkloom_app.log import explain
from darkloom_app.tasks import Task

Decoded = TypeVar("Decoded")
THREADS = 2
QUEUE_LIMIT = 200


class PictureCache(QObject, Generic[Decoded]):
    """What was asked for lately is decoded first, so a long scroll leaves no backlog."""

    arrived = Signal(Path)

    def __init__(self, owner: QObject, decode: Callable[[Path], Decoded], capacity: int) -> None:
        super().__init__(owner)
        self._decode, self._capacity = decode, capacity
        self._kept: OrderedDict[Path, Decoded | str] = OrderedDict()
        self._just_asked: list[Path] = []
        self._queue: list[Path] = []
        self._decoding: set[Path] = set()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._work)

    def get(self, path: Path) -> Decoded | str | None:
        """The picture, or why it cannot be shown, or None until it has `arrived`."""
        if path in self._kept:
            self._kept.move_to_end(path)
            return self._kept[path]
        self._just_asked.append(path)
        self._timer.start(0)
        return None

    def forget_requests(self) -> None:
        self._just_asked, self._queue = [], []

    def forget_failures(self) -> None:
        for path in [path for path, outcome in self._kept.items() if isinstance(outcome, str)]:
            del self._kept[path]

    def _work(self) -> None:
        asked = dict.fromkeys(self._just_asked + self._queue)
        wanted = [path for path in asked if path not in self._kept and path not in self._decoding]
        self._just_asked, self._queue = [], wanted[:QUEUE_LIMIT]
        while self._queue and len(self._decoding) < THREADS:
            self._start(self._queue.pop(0))

    def _start(self, path: Path) -> None:
        self._decoding.add(path)
        keep = partial(self._keep, path)
        Task(self, lambda _: self._decode(path), keep, lambda error: keep(explain(error)))

    def _keep(self, path: Path, outcome: Decoded | str) -> None:
        self._decoding.discard(path)
        self._kept[path] = outcome
        if len(self._kept) > self._capacity:
            self._kept.popitem(last=False)
        self._work()
        self.arrived.emit(path)
