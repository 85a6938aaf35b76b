"""Finding and opening a device by its name."""

import logging
import re
from functools import cache
from typing import NamedTuple

from darkloom.errors import DarkloomError
from darkloom.kernels.base import Device
from darkloom.progress import OnProgress, unwatched

AUTO_USES_GPU = False
"""Stays False until the tests have passed on a real GPU. So far they have met only a simulator."""

_GPU_NAME = re.compile(r"(?:cuda|gpu)(?::(?P<gpu>[0-9]{1,4}))?(?::float32)?")
_log = logging.getLogger("darkloom")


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
        reason = "A GPU is used only if asked for: that code is untried on real cards."
        return DeviceVerdict("cpu", reason)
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
