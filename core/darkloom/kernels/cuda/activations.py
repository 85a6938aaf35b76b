"""The activations of hot layers, as source/activations.cuh takes them. The others stay portable."""

from math import inf

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.launch import record
from darkloom.kernels.portable.activations import RECTIFIERS

_RECTIFIER, _LOGISTIC, _SWISH, _MISH = range(4)


def _act(kind: int, slope: float = 1.0, ceiling: float = inf) -> Array:
    return record(kind, slope, ceiling)


FUSED_ACTIVATIONS = {
    **{name: _act(_RECTIFIER, it.slope, it.ceiling) for name, it in RECTIFIERS.items()},
    "logistic": _act(_LOGISTIC),
    "swish": _act(_SWISH),
    "mish": _act(_MISH),
}
