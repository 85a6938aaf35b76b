"""Pictures decoded in the background, and kept while they are in use."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from darkloom_app.background import BackgroundTask
from darkloom_app.log import explain

Decoded = TypeVar("Decoded")
THREADS = 2
QUEUE_LIMIT = 200


class PictureCache(QObject, Generic[Decoded]):
    """What was asked for lately is decoded first, so a long scroll leaves no backlog."""

    arrived = Signal(object)
    """With the key."""

    def __init__(
        self,
        owner: QObject,
        decode: Callable[[Any], Decoded],
        capacity: int,
        weigh: Callable[[Any], int] = lambda key: 1,
    ) -> None:
        """`decode` and `weigh` take a key, such as a path. `capacity` limits the total weight."""
        super().__init__(owner)
        self._decode, self._capacity, self._weigh = decode, capacity, weigh
        self._weight = 0
        self._kept: OrderedDict[Hashable, Decoded | str] = OrderedDict()
        self._just_asked: list[Hashable] = []
        self._queue: list[Hashable] = []
        self._decoding: set[Hashable] = set()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._work)

    def get(self, key: Hashable) -> Decoded | str | None:
        """The picture, or why it cannot be shown, or None until it has `arrived`."""
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        self._just_asked.append(key)
        self._timer.start(0)
        return None

    def forget_requests(self) -> None:
        self._just_asked, self._queue = [], []

    def forget_failures(self) -> None:
        for key in [key for key, outcome in self._kept.items() if isinstance(outcome, str)]:
            self._drop(key)

    def _work(self) -> None:
        asked = dict.fromkeys(self._just_asked + self._queue)
        wanted = [key for key in asked if key not in self._kept and key not in self._decoding]
        self._just_asked, self._queue = [], wanted[:QUEUE_LIMIT]
        while self._queue and len(self._decoding) < THREADS:
            self._start(self._queue.pop(0))

    def _start(self, key: Hashable) -> None:
        self._decoding.add(key)
        keep = partial(self._keep, key)
        BackgroundTask(self, lambda _: self._decode(key), keep, lambda error: keep(explain(error)))

    def _keep(self, key: Hashable, outcome: Decoded | str) -> None:
        self._decoding.discard(key)
        self._kept[key] = outcome
        self._weight += self._weigh(key)
        while self._weight > self._capacity and len(self._kept) > 1:
            self._drop(next(iter(self._kept)))
        self._work()
        self.arrived.emit(key)

    def _drop(self, key: Hashable) -> None:
        del self._kept[key]
        self._weight -= self._weigh(key)
