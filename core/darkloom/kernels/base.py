"""Where a network runs. A device turns calls of portable kernels into something runnable."""

from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from darkloom.kernels.arrays import Array, aligned_empty
from darkloom.progress import OnProgress


@dataclass(frozen=True)
class Call:
    """A portable kernel with the arrays that it will always be run on."""

    kernel: Callable[..., None]
    arguments: Mapping[str, Any]

    def bound(self) -> Callable[[], None]:
        return partial(self.kernel, **self.arguments)


@dataclass(frozen=True)
class Derivation:
    """Makes a device's own copies of weights. Running it again matters only once those change."""

    run: Callable[[], None]

    def __call__(self) -> None:
        self.run()


class Device:
    """Runs the portable kernels on NumPy. Subclasses put tuned ones in their place."""

    xp: Any = np
    is_host = True
    """Otherwise work is only queued, and reading a result means waiting for it."""
    half_maps: Mapping[str, Set[str]] = {}
    """By kernel, the arguments that may be float16."""
    spare_floats = 0
    """An arena of this size is so small a part of the memory that saving on it gains nothing."""

    def active(self) -> AbstractContextManager[object]:
        """Within it, this thread's use of `xp` goes to this device, in order with its plans."""
        return nullcontext()

    def bind(self, calls: Sequence[Call]) -> list[Callable[[], None]]:
        """Functions that, run in order, have the effect of `calls`."""
        return [call.bound() for call in calls]

    def run(self, call: Call) -> None:
        """For a call that will not be repeated."""
        call.bound()()

    def prepare(self, on_progress: OnProgress) -> None:
        """Do now whatever one-time compiling would otherwise happen at first use."""

    def empty(self, floats: int) -> Array:
        return aligned_empty(floats)

    def release(self) -> None:
        """Give the memory of dropped arrays back to the system."""

    def upload(self, target: Array, values: Array) -> None:
        """`values` may be on the host or on this device, and may be changed right afterwards."""
        target[...] = values

    def to_host(self, array: Array) -> Array:
        """A NumPy copy."""
        return np.array(array, order="C")

    def read_later(self, array: Array) -> Callable[[], Array]:
        """Does not wait for the device. The function does, and gives what `to_host` would now."""
        copy = self.to_host(array)
        return lambda: copy
