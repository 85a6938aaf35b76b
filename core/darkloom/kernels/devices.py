"""Where a network runs. A device turns calls of portable kernels into something runnable."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from darkloom.errors import DarkloomError
from darkloom.kernels.arrays import Array, aligned_empty
from darkloom.progress import OnProgress, unwatched


@dataclass(frozen=True)
class Call:
    """A portable kernel with the arrays that it will always be run on."""

    kernel: Callable[..., None]
    arguments: Mapping[str, Any]

    def bound(self) -> Callable[[], None]:
        return partial(self.kernel, **self.arguments)


class Device:
    """Runs the portable kernels on NumPy. Subclasses put tuned ones in their place."""

    xp: Any = np

    def bind(self, calls: Sequence[Call]) -> list[Callable[[], None]]:
        """Functions that, run in order, have the effect of `calls`."""
        return [call.bound() for call in calls]

    def prepare(self, on_progress: OnProgress) -> None:
        """Do now whatever one-time compiling would otherwise happen at first use."""

    def empty(self, floats: int) -> Array:
        return aligned_empty(floats)

    def to_host(self, array: Array) -> Array:
        """A NumPy copy."""
        return np.array(array, order="C")


def open_device(name: str, threads: int | None = None) -> Device:
    if name.lower() not in ("auto", "cpu"):
        raise DarkloomError(f"There is no device {name!r}. Use 'auto' or 'cpu'.")
    if threads is not None and threads < 1:
        raise DarkloomError(f"The number of threads must be at least 1, not {threads}.")
    from darkloom.kernels.cpu.device import Cpu  # Importing Numba takes a moment.

    return Cpu(threads)


def prepare(device: str = "auto", on_progress: OnProgress = unwatched) -> None:
    open_device(device).prepare(on_progress)
