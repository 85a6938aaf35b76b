"""A YOLO head's output, and the boxes that it stands for."""

from dataclasses import dataclass
from typing import Any, ClassVar

from darkloom.darknet_files.trees import Tree
from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.activations import logistic

OBJECTNESS, FIRST_CLASS = 4, 5
"""Each anchor's fields are x, y, width, height, objectness, then one for each class."""


@dataclass(frozen=True)
class Head:
    anchors: tuple[tuple[float, float], ...]
    """Those of all heads, as fractions of the network's width and height."""
    mask: tuple[int, ...]
    """Which of them belong to this head."""
    classes: int
    scale_xy: float = 1.0
    new_coords: bool = False
    tree: Tree | None = None

    bounded: ClassVar[bool] = True
    """No class scores more than its slot's objectness."""

    def slots(self, y: Array) -> Array:
        """A view of the map in which the channels are split into (anchor, field)."""
        return y.reshape(*y.shape[:-1], len(self.mask), -1)

    def predictions(self, y: Array) -> Any:
        """(..., row, column, anchor, field) with the usual fields, for every kind of head."""
        return self.slots(y)

    def anchor_points(self, boxes: Array) -> Any:
        """The point of each box that decides its cell."""
        return boxes[..., :2]

    def own_anchors(self, like: Array) -> Any:
        return namespace(like).asarray([self.anchors[index] for index in self.mask], like.dtype)

    def boxes(
        self, fields: Array, row: Array, column: Array, anchor: Array, grid: tuple[int, ...]
    ) -> Any:
        """Centres and sizes, as fractions of the picture, from the outputs at these slots."""
        xp = namespace(fields)
        sizes = fields[..., 2:4]
        # A larger exponent would overflow the box's area.
        growth = (2 * sizes) ** 2 if self.new_coords else xp.exp(xp.minimum(sizes, 30))
        boxes = xp.empty((*fields.shape[:-1], 4), fields.dtype)
        boxes[..., 0] = (column + fields[..., 0]) / grid[1]
        boxes[..., 1] = (row + fields[..., 1]) / grid[0]
        boxes[..., 2:] = growth * self.own_anchors(fields)[anchor]
        return boxes


def yolo_output(x: Array, y: Array, head: Head) -> None:
    raw, fields = head.slots(x), head.slots(y)
    if head.new_coords:  # The convolution before the head has applied the logistic already.
        y[...] = x
    else:
        y[...] = logistic(x)
        fields[..., 2:4] = raw[..., 2:4]
    fields[..., :2] = fields[..., :2] * head.scale_xy - (head.scale_xy - 1) / 2


def shortlist(
    outputs: tuple[Array, ...], table: Array, heads: tuple[Head, ...], threshold: float
) -> None:
    """List the slots of one picture whose objectness is above the threshold, in any order.

    A row of `table` holds a slot's number, counted through all heads, and then its fields. The
    first row only says how many follow. Both kinds of number are stored as int32.
    """
    xp = namespace(table)
    fields = xp.concatenate([output.reshape(-1, table.shape[1] - 1) for output in outputs])
    (chosen,) = xp.nonzero(fields[:, OBJECTNESS] > threshold)
    numbers, rows = table.view("int32")[:, 0], slice(1, 1 + len(chosen))
    numbers[0], numbers[rows], table[rows, 1:] = len(chosen), chosen, fields[chosen]


def listed_truth(truth: Array) -> tuple[Any, Any, Any]:
    """The picture, box and class of each row of a (picture, row, field) array that is in use."""
    picture, row = namespace(truth).nonzero(truth[..., 2] > 0)
    return picture, truth[picture, row, :4], truth[picture, row, 4].astype("int64")
