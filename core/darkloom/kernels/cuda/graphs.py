"""Replaying many launches as one, since starting a small kernel takes longer than running it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from darkloom.kernels.cuda.launch import Runnable

_OUT_OF_MEMORY = 2  # The status in CUDA's runtime and in its driver alike.
_capturing = threading.Lock()


class Replay:
    """Launches that are captured in a CUDA graph when they are first run."""

    def __init__(self, cupy: Any, launches: Sequence[Runnable]) -> None:
        self._cupy = cupy
        self._launches = launches  # A graph holds only addresses. These keep the memory alive.
        self._graph: Any = None

    def __call__(self) -> None:
        with naming_memory_errors():
            if self._graph is None:
                self._graph = self._capture()
            self._graph.launch()

    def _capture(self) -> Any:
        with _capturing, _capture_stream(self._cupy, self._cupy.cuda.runtime.getDevice()) as stream:
            stream.begin_capture()  # In CuPy's relaxed mode, so other threads may work meanwhile.
            try:
                for launch in self._launches:
                    launch()
            except BaseException:
                with suppress(RuntimeError):  # Ending a broken capture fails too, and says less.
                    stream.end_capture()
                raise
            return stream.end_capture()


@contextmanager
def naming_memory_errors() -> Iterator[None]:
    """CuPy raises a MemoryError for arrays, but not for graphs, kernels or pinned memory."""
    try:
        yield
    except RuntimeError as error:
        if getattr(error, "status", None) == _OUT_OF_MEMORY:
            raise MemoryError(str(error)) from error
        raise


@cache
def _capture_stream(cupy: Any, gpu: int) -> Any:
    """For captures alone, so that no other thread's work ends up in a graph.

    It is never destroyed, because cuDNN's handles go on pointing to the stream they last used.
    """
    return cupy.cuda.Stream(non_blocking=True)
