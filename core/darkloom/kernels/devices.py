"""Where a network runs. A device turns calls of portable kernels into something runnable."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from darkloom.errors import DarkloomError
from darkloom.kernels.arrays import Array, aligned_empty
from darkloom.progress import OnProgress, unwatched

AUTO_USES_GPU = False
"""Stays False until the tests have passed on a real GPU. So far they have met only a simulator."""

_GPU_NAME = re.compile(r"(?:cuda|gpu)(?::(?P<gpu>[0-9]{1,4}))?(?::float32)?")
_log = logging.getLogger("darkloom")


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


class DeviceVerdict(NamedTuple):
    name: str
    """Never "auto"."""
    reason: str = ""
    """Why "auto" did not become a GPU."""


def gpu_index(name: str) -> int | None:
    """The GPU that a device's name asks for, if any. Checks the name, and opens nothing."""
    if name.lower() in ("auto", "cpu"):
        return None
    if not (match := _GPU_NAME.fullmatch(name.lower())):
        raise DarkloomError(f"There is no device {name!r}. Use 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    return int(match["gpu"] or 0)


def resolve(name: str) -> DeviceVerdict:
    if name.lower() != "auto":
        return DeviceVerdict(name.lower())
    if not AUTO_USES_GPU:
        return DeviceVerdict(
            "cpu", "A GPU is used only if asked for: that code is untried on real cards."
        )
    return _first_working_gpu()


def open_device(name: str, threads: int | None = None) -> Device:
    if threads is not None and threads < 1:
        raise DarkloomError(f"The number of threads must be at least 1, not {threads}.")
    gpu_index(name)
    name = resolve(name).name
    if (gpu := gpu_index(name)) is not None:
        return _open_gpu(gpu, mixed=not name.endswith(":float32"))
    from darkloom.kernels.cpu.device import Cpu  # Importing Numba takes a moment.

    return Cpu(threads)


def prepare(device: str = "auto", on_progress: OnProgress = unwatched) -> None:
    open_device(device).prepare(on_progress)


def _open_gpu(gpu: int, mixed: bool) -> Device:
    from darkloom.kernels.cuda import diagnosis

    diagnosis.require_gpu(gpu)
    from darkloom.kernels.cuda.device import Cuda

    return Cuda(gpu, mixed)


@cache
def _first_working_gpu() -> DeviceVerdict:
    from darkloom.kernels.cuda import diagnosis

    found = diagnosis.diagnose()
    reason = found.advice
    for gpu in found.usable:
        try:
            _open_gpu(gpu, mixed=True).prepare(unwatched)
        except Exception as error:  # Drivers and CuPy have no common class of errors.
            reason = f"GPU {gpu} does not work: {error}"
        else:
            return DeviceVerdict(f"cuda:{gpu}")
    if found.gpus:
        _log.warning("The CPU is used. %s", reason)
    return DeviceVerdict("cpu", reason)
