"""The geometry of a window that slides over a map, for convolution and pooling."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True)
class Axis:
    """Output `o` and tap `t` read input `o * stride + t * dilation - before`."""

    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def outputs(self, inputs: int) -> int:
        return (self.before + inputs + self.after - self.span) // self.stride + 1

    def padded(self, inputs: int) -> int:
        return self.before + inputs + self.after

    def read_by(self, tap: int, outputs: int) -> slice:
        """The positions of the padded input that one tap reads."""
        start = tap * self.dilation
        return slice(start, start + (outputs - 1) * self.stride + 1, self.stride)


@dataclass(frozen=True)
class Window:
    y: Axis
    x: Axis

    @property
    def taps(self) -> int:
        return self.y.size * self.x.size

    def regions(self, height: int, width: int) -> Iterator[tuple[slice, slice, slice]]:
        """For each tap, row by row, what an output of this size reads of the padded input."""
        for row, column in product(range(self.y.size), range(self.x.size)):
            yield slice(None), self.y.read_by(row, height), self.x.read_by(column, width)

    def __str__(self) -> str:
        stride = self.y.stride if self.y.stride == self.x.stride else (self.x.stride, self.y.stride)
        dilation = f" dilation {self.y.dilation}" if self.y.dilation > 1 else ""
        return f"{self.x.size}x{self.y.size}/{stride}{dilation}"
