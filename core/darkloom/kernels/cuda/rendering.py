"""The kernel that renders a batch of augmented pictures, and the table that it reads."""

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.launch import Launch, Runnable, blocks_for, record

TRANSFORM = np.dtype(
    [
        ("offset", np.int64),  # Of the view's first pixel, in the memory that `is_kept` chooses.
        ("is_kept", np.int32),
        ("pitch", np.int32),  # In bytes.
        ("area", np.int32, 4),
        ("block_counts", np.int32, 2),
        ("block", np.int32, 2),
        ("warp", np.float32, (2, 3)),
        ("colours", np.float32, (3, 3)),
    ],
    align=True,
)


def render(
    table: Array, kept: Array, passing: Array, border: tuple[int, int, int], canvases: Array
) -> Runnable:
    """`table` has the bytes of four transforms for each canvas, of which it may need only one."""
    count, height, width, channels = canvases.shape
    colour = record(*map(float, border))
    arguments = (table, kept, passing, colour, canvases, width, height, channels)
    return Launch("rendering", "render", (blocks_for(width * height), count), arguments)
