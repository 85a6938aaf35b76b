"""Where a network's parameters live."""

from collections.abc import Sequence
from math import prod

import numpy as np

from darkloom.graph.steps import Carried
from darkloom.graph.values import Parameter
from darkloom.kernels.arrays import Array
from darkloom.kernels.base import Device

_ALIGNMENT = 8  # Floats that a tuned kernel may move at once.


class ParameterStore:
    """Flat arrays that all have one layout: "values", "gradient", an optimiser's state, and so on.

    An update or a checkpoint is then one operation, however many layers there are.
    """

    def __init__(self, parameters: Sequence[Parameter], device: Device) -> None:
        self.device = device
        self.version = 0
        """Whoever writes to "values" raises this, so that plans derive their copies afresh."""
        self.spans: dict[Parameter, slice] = {}
        self.size = 0
        for parameter in parameters:
            self.spans[parameter] = slice(self.size, self.size + parameter.size)
            self.size += -(-parameter.size // _ALIGNMENT) * _ALIGNMENT
        self._arrays: dict[str, Array] = {}
        self._carried: dict[Carried, Array] = {}

    def flat(self, name: str) -> Array:
        """Made, full of zeros, when first asked for."""
        if name not in self._arrays:
            self._arrays[name] = self._zeros(self.size)
        return self._arrays[name]

    def carried(self, key: Carried) -> Array:
        if key not in self._carried:
            self._carried[key] = self._zeros(prod(key.shape), key.dtype).reshape(key.shape)
        return self._carried[key]

    def clear(self, purpose: str, rows: Sequence[int] | None = None) -> None:
        """Zero what is carried for this purpose, or some rows of it."""
        with self.device.active():
            for array in (it for key, it in self._carried.items() if key.purpose == purpose):
                for part in [array] if rows is None else (array[it : it + 1] for it in rows):
                    part[...] = 0

    def view(self, parameter: Parameter, name: str = "values") -> Array:
        return self.flat(name)[self.spans[parameter]].reshape(parameter.shape)

    def read(self, parameter: Parameter, name: str = "values") -> Array:
        return self.device.to_host(self.view(parameter, name))

    def write(self, parameter: Parameter, values: Array) -> None:
        """`values` may have only the first filters."""
        self.device.upload(self.view(parameter)[..., : values.shape[-1]], values)
        self.version += 1

    def write_flat(self, name: str, values: Array) -> None:
        self.device.upload(self.flat(name), values)
        self.version += 1

    def initialise(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        for it in self.spans:
            values = random.random(it.shape, np.float32)
            values *= 2  # In place: a large layer's copies would cost more than the drawing.
            values -= 1
            values *= it.spread
            values += it.start
            self.write(it, values)

    def _zeros(self, count: int, dtype: str | None = None) -> Array:
        with self.device.active():
            array: Array = self.device.xp.empty(count, dtype) if dtype else self.device.empty(count)
            array[...] = 0
        return array
