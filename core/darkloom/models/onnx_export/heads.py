"""From what goes into a head to its boxes and scores, with a row for each predicted box."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from darkloom.kernels.portable.detection import GridHead
from darkloom.kernels.portable.gaussian_yolo import DOUBTS, GaussianHead
from darkloom.kernels.portable.region import RegionHead
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head
from darkloom.models.onnx_export.tensors import Tensor, Unexportable

ROWS, FIELDS = 1, 2
"""The axes of a (1, box, field) tensor."""
LARGEST_EXPONENT = 30


class DecodedBoxes(NamedTuple):
    """Centres and sizes are fractions of the network's input."""

    centres: Tensor
    sizes: Tensor
    scores: Tensor


class Slots:
    """Where each of a head's boxes belongs. They go by row, then column, then anchor."""

    def __init__(self, head: Head, shape: tuple[int, ...]) -> None:
        rows, columns = (head.side, head.side) if isinstance(head, GridHead) else shape[1:3]
        row, column, self._anchor = np.indices((rows, columns, len(head.mask))).reshape(3, -1)
        self._head, self._cells = head, np.stack([column, row], axis=1)
        self.grid, self.count = (columns, rows), len(row)

    def fields(self, x: Tensor) -> Tensor:
        return x.transpose(0, 2, 3, 1).reshape(1, self.count, -1)

    def centres(self, offsets: Tensor) -> Tensor:
        scale = self._head.scale_xy
        return (offsets * scale + (self._cells - (scale - 1) / 2)) / self.grid

    def sizes(self, raw: Tensor) -> Tensor:
        head = self._head
        growth = raw * raw * 4 if head.new_coords else raw.op("Min", LARGEST_EXPONENT).op("Exp")
        return growth * np.array(head.anchors)[list(head.mask)][self._anchor]


def decode_head(head: Head, x: Tensor, slots: Slots) -> DecodedBoxes:
    if head.tree:
        raise Unexportable("its tree of classes")
    if type(head) not in _DECODERS:
        raise Unexportable("")
    return _DECODERS[type(head)](head, x, slots)


def _field(fields: Tensor, first: int, count: int = 1, step: int = 1) -> Tensor:
    return fields.part(first, first + (count - 1) * step + 1, FIELDS, step)


def _yolo(head: Head, x: Tensor, slots: Slots) -> DecodedBoxes:
    raw = slots.fields(x)
    bounded = raw if head.new_coords else raw.sigmoid()
    scores = _field(bounded, FIRST_CLASS, head.classes) * _field(bounded, OBJECTNESS)
    return DecodedBoxes(
        slots.centres(_field(bounded, 0, 2)), slots.sizes(_field(raw, 2, 2)), scores
    )


def _gaussian(head: GaussianHead, x: Tensor, slots: Slots) -> DecodedBoxes:
    raw, objectness = slots.fields(x), head.usual_fields[OBJECTNESS]
    bounded, sizes = raw.sigmoid(), slots.sizes(_field(raw, 4, 2, step=2))
    centres = slots.centres(_field(bounded, 0, 2, step=2)) - sizes * (head.corner / 2)
    sureness = _field(bounded, DOUBTS.start, 4, step=2).sum(FIELDS) * -0.25 + 1
    scores = _field(bounded, objectness + 1, head.classes) * _field(bounded, objectness)
    return DecodedBoxes(centres, sizes, scores * sureness)


def _region(head: RegionHead, x: Tensor, slots: Slots) -> DecodedBoxes:
    raw = slots.fields(x)
    centres = slots.centres(_field(raw, 0, 2).sigmoid())
    sizes = slots.sizes(_field(raw, 2, 2)) / slots.grid
    if head.background:
        shares = _field(raw, head.coords, head.classes + 1).op("Softmax", axis=FIELDS)
        return DecodedBoxes(centres, sizes, _field(shares, 1, head.classes))
    objectness = _field(raw, head.coords).sigmoid()
    if head.least_objectness:
        counts = objectness.op("GreaterOrEqual", head.least_objectness)
        objectness *= counts.op("Cast", to=TensorProto.FLOAT)
    classes = _field(raw, head.coords + 1, head.classes)
    classes = classes.op("Softmax", axis=FIELDS) if head.softmax else classes
    return DecodedBoxes(centres, sizes, classes * objectness)


def _grid(head: GridHead, x: Tensor, slots: Slots) -> DecodedBoxes:
    cells, vector = head.side**2, x.reshape(1, -1)
    first, second = cells * head.classes, cells * head.classes + slots.count
    classes = vector.part(0, first, axis=1).reshape(1, cells, 1, head.classes)
    classes = classes.op("Softmax", axis=3) if head.softmax else classes
    confidence = vector.part(first, second, axis=1).reshape(1, cells, -1, 1)
    places = vector.part(second, second + 4 * slots.count, axis=1).reshape(1, slots.count, 4)
    sizes, scores = _field(places, 2, 2), (classes * confidence).reshape(1, slots.count, -1)
    return DecodedBoxes(
        slots.centres(_field(places, 0, 2)), sizes * sizes if head.sqrt else sizes, scores
    )


_DECODERS: dict[type[Head], Callable[..., DecodedBoxes]] = {
    Head: _yolo,
    GaussianHead: _gaussian,
    GridHead: _grid,
    RegionHead: _region,
}
