"""Decoding training pictures, and making the next batch while this one trains."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.darknet_commands.faults import Faults
from darkloom.errors import DarkloomError, FileError
from darkloom.files import MEGABYTE
from darkloom.kernels.base import Device
from darkloom.kernels.cores import usable_cores
from darkloom.vision.bilinear import Floats, network_colours
from darkloom.vision.pictures import Pixels, read_reduced

CACHE_MB = 750
_MOST_THREADS, _MOST_THREADS_FOR_A_GPU = 8, 32


class Example(NamedTuple):
    """`pixels` are RGB or grey. `truth` is rows of boxes, or a target for each class."""

    pixels: Pixels
    truth: NDArray[np.float64]


Job: TypeAlias = Callable[[], Example]


class PictureCache:
    """The listed pictures, of which as many as fit stay decoded. For several threads."""

    def __init__(
        self, paths: Sequence[Path], channels: int, detail: tuple[int, int], faults: Faults
    ) -> None:
        """Pictures much larger than `detail` may be decoded smaller."""
        self._paths, self._channels, self._detail, self._faults = paths, channels, detail, faults
        self._lock = threading.Lock()
        self._room_bytes = CACHE_MB * MEGABYTE
        self._held: dict[int, Pixels] = {}
        self._unreadable: set[int] = set()

    def __len__(self) -> int:
        return len(self._paths)

    def get(self, index: int, seed: int) -> tuple[int, Pixels]:
        """This picture or, if it cannot be read, another that `seed` chooses; and its index."""
        random = np.random.default_rng(seed)
        while (picture := self._picture(index)) is None:
            if len(self._unreadable) == len(self):
                raise DarkloomError("None of the training pictures can be read.")
            index = int(random.integers(len(self)))
        return index, picture

    def _picture(self, index: int) -> Pixels | None:
        if index in self._held or index in self._unreadable:
            return self._held.get(index)
        try:
            decoded = read_reduced(self._paths[index], *self._detail)
        except FileError as error:
            self._faults.bad_file(error)
            self._unreadable.add(index)
            return None
        picture = network_colours(decoded, self._channels)
        with self._lock:
            if picture.nbytes <= self._room_bytes and index not in self._held:
                self._room_bytes -= picture.nbytes
                self._held[index] = picture
        return picture


def prefetched(batches: Iterable[Sequence[Job]], device: Device) -> Iterator[list[Example]]:
    """The jobs run on the host. A GPU leaves them all the cores, and will still wait for them."""
    most = _MOST_THREADS if device.is_host else _MOST_THREADS_FOR_A_GPU
    threads = ThreadPoolExecutor(min(usable_cores(), most), "loader")
    ready: list[Future[Example]] = []
    try:
        for jobs in batches:
            coming = [threads.submit(job) for job in jobs]
            if ready:
                yield [sample.result() for sample in ready]
            ready = coming
        yield [sample.result() for sample in ready]
    finally:
        threads.shutdown(cancel_futures=True)


def as_input(samples: Sequence[Example]) -> Floats:
    """(picture, channel, row, column), as a view of the order that the engine keeps."""
    x = np.stack([sample.pixels for sample in samples], dtype=np.float32)
    x /= 255
    return x.transpose(0, 3, 1, 2)
