"""A picture of any size into a network's input, as the host does it, but in a single pass."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.kernels.arrays import Array, namespace
from darkloom.vision.boxes import View
from darkloom.vision.pictures import shrinking

_GREY_SHARES = (0.114, 0.587, 0.299)


class Resampling(NamedTuple):
    """All stages of `vision.pictures.resize` along one axis, as one weighted mean.

    Halvings turn each `block` pixels into one. An output is then the mean over a stretch of
    `span` of those; a span of 1 is linear interpolation.
    """

    block: int
    blocks: int
    outputs: int
    margin: int
    """The width of the grey bar before the first output."""
    span: float

    def matrix(self) -> NDArray[np.float32]:
        """How much each output (row) takes from each pixel."""
        centres = (np.arange(self.outputs)[:, None] + 0.5) * self.blocks / self.outputs
        starts = (centres - self.span / 2).clip(0, self.blocks - self.span)
        index = np.arange(self.blocks * self.block) // self.block
        covered = np.minimum(starts + self.span, index + 1) - np.maximum(starts, index)
        return np.asarray(covered.clip(0) / (self.span * self.block), np.float32)

    @property
    def place(self) -> slice:
        return slice(self.margin, self.margin + self.outputs)


def fit_picture(picture: Array, view: View, fitted: tuple[int, int], y: Array) -> None:
    """Part of a whole BGR picture, resized to `fitted`, between grey bars in a batch of one."""
    xp, (left, top, right, bottom) = namespace(y), view
    across, down = resamplings(view, fitted, (y.shape[2], y.shape[1]))
    planes = picture[top:bottom, left:right].transpose(2, 0, 1).astype("float32")
    resized: Any = xp.asarray(down.matrix()) @ planes @ xp.asarray(across.matrix().T) / 255
    pixels = resized.transpose(1, 2, 0)
    if y.shape[-1] == 1:
        pixels = (pixels * xp.asarray(_GREY_SHARES)).sum(axis=-1, keepdims=True)
    y[...] = 0.5
    y[0, down.place, across.place] = pixels[..., ::-1]


def resamplings(view: View, fitted: tuple[int, int], room: tuple[int, int]) -> list[Resampling]:
    """Across, then down."""
    size = view[2] - view[0], view[3] - view[1]
    halvings, is_averaged = shrinking(size, fitted)
    axes = []
    for pixels, blocks, outputs, whole in zip(
        size, [size, *halvings][-1], fitted, room, strict=True
    ):
        span = max(blocks / outputs, 1.0) if is_averaged else 1.0
        axes.append(Resampling(pixels // blocks, blocks, outputs, (whole - outputs) // 2, span))
    return axes
