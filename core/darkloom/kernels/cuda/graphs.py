"""Replaying many launches as one, since starting a small kernel takes longer than running it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from darkloom.kernels.cuda.launch import Runnable


class Replay:
    """Launches that are captured in a CUDA graph when they are first run."""

    def __init__(self, cupy: Any, launches: Sequence[Runnable]) -> None:
        self._cupy = cupy
        self._launches = launches  # A graph holds only addresses. These keep the memory alive.
        self._graph: Any = None

    def __call__(self) -> None:
        if self._graph is None:
            self._graph = self._capture()
        self._graph.launch()

    def _capture(self) -> Any:
        # A stream that nobody else knows, so that no other thread's work ends up in the graph.
        with self._cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            try:
                for launch in self._launches:
                    launch()
            except BaseException:
                with suppress(RuntimeError):  # Ending a broken capture fails too, and says less.
                    stream.end_capture()
                raise
            return stream.end_capture()
