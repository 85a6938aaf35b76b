"""What flows through a graph, and what it learns."""

from dataclasses import dataclass
from math import prod
from typing import Literal


@dataclass(frozen=True)
class LayerOrigin:
    """The layer that something belongs to."""

    layer: int
    section: str
    line: int

    def __str__(self) -> str:
        return f"{self.layer:3} [{self.section}] line {self.line}"


@dataclass(frozen=True, eq=False)
class Value:
    """An array that one op computes, or that the caller feeds in. Maps are NHWC."""

    shape: tuple[int, ...]
    origin: LayerOrigin

    @property
    def channels(self) -> int:
        return self.shape[-1]

    def resized(self, height: int, width: int, channels: int | None = None) -> tuple[int, ...]:
        return self.shape[0], height, width, channels or self.channels


@dataclass(frozen=True)
class Parameter:
    """An array that a .weights file holds, in the layout that our kernels use."""

    layer: int
    name: str
    shape: tuple[int, ...]
    role: Literal["weight", "offset", "statistic"]
    """Weights decay; offsets (biases and scales) only learn; statistics are measured."""
    start: float = 0.0
    spread: float = 0.0
    """Before training, values are uniform within `spread` of `start`."""

    @property
    def size(self) -> int:
        return prod(self.shape)
