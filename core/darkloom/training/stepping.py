"""How a training step is fed and read. The CPU finishes each step, while a GPU only queues it."""

from collections.abc import Callable
from math import isfinite

import cv2
import numpy as np

from darkloom.graph.plan import Plan
from darkloom.graph.request import LossScaler
from darkloom.kernels.arrays import Array
from darkloom.training.accumulation import GradientAccumulator

FIRST_LOSS_SCALE = 1024.0


class HostStepping:
    loss_scaler: LossScaler | None = None
    takes_bytes = False

    def feed(self, plan: Plan, pictures: Array) -> None:
        if pictures.shape[-1] == 3:
            stacked = pictures.reshape(-1, *pictures.shape[2:])
            pictures = cv2.cvtColor(stacked, cv2.COLOR_BGR2RGB).reshape(pictures.shape)
        np.multiply(pictures, np.float32(1 / 255), out=plan.feed_array("input"))

    def may_update(self, loss: Array) -> bool:
        return isfinite(loss[0])

    def read(self, loss: Array, micro_batches: int) -> float:
        return float(loss[0]) / micro_batches


class GpuStepping(HostStepping):
    """Nothing waits for the step itself, so the GPU has work while the host prepares the next."""

    loss_scaler, takes_bytes = LossScaler(FIRST_LOSS_SCALE), True

    def __init__(self, accumulator: GradientAccumulator) -> None:
        self._accumulator = accumulator
        self._unread: Callable[[], float] | None = None

    def feed(self, plan: Plan, pictures: Array) -> None:
        plan.feed("pictures", pictures)

    def may_update(self, loss: Array) -> bool:
        return True  # The loss scaler drops a bad update on the GPU itself.

    def read(self, loss: Array, micro_batches: int) -> float:
        """The loss of the step before. A first step has none, and waits for its own."""
        earlier, self._unread = self._unread, self._accumulator.read_later(loss / micro_batches)
        return (earlier or self._unread)()
