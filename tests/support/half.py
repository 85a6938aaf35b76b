"""Mixed precision on the host, which is much quicker to test than on the simulated GPU."""

from functools import partial

import numpy as np

from darkloom.kernels.base import Device
from darkloom.kernels.cuda.device import HALF_MAPS, run_in_float32


class HalfHost(Device):
    """The portable kernels, on the very plans that a GPU is given."""

    is_host = False
    half_maps = HALF_MAPS

    def bind(self, calls):
        return [partial(_quietly, call) for call in calls]

    def empty(self, floats):
        return np.full(2 * floats, np.nan, np.float16).view(np.float32)  # No number in either type.


def _quietly(call):
    with np.errstate(over="ignore", invalid="ignore"):
        run_in_float32(call)
