"""What portable kernels need in order to serve NumPy and CuPy alike."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_LINE_BYTES = 64

Array: TypeAlias = NDArray[Any]
"""A NumPy or CuPy array. Maps are NHWC float32, and may be a slice of a wider map's channels."""


def namespace(array: Array) -> Any:
    """The `xp` module that `array` belongs to."""
    # Not by CuPy's get_array_module, whose late imports fail when two threads first call it.
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["cupy"]


def put(target: Array, value: Array, add: bool) -> None:
    """The first step to write a derivative assigns it; later ones add."""
    if add:
        target += value
    else:
        target[...] = value


def aligned_empty(floats: int) -> Array:
    """A NumPy array that starts on a cache line, so that no whole vector straddles two."""
    memory = np.empty(floats + _LINE_BYTES // 4, np.float32)
    start = -memory.ctypes.data % _LINE_BYTES // 4
    return memory[start : start + floats]
