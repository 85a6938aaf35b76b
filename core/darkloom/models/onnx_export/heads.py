"""From what goes into a head to its boxes and scores, with a row for each predicted box."""

from typing import NamedTuple

import numpy as np

from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head
from darkloom.models.onnx_export.tensors import Tensor, Unexportable

ROWS, FIELDS = 1, 2
"""The axes of a (1, box, field) tensor."""
LARGEST_EXPONENT = 30


class Decoded(NamedTuple):
    """Centres and sizes are fractions of the network's input."""

    centres: Tensor
    sizes: Tensor
    scores: Tensor
    rows: int


def decode_head(head: Head, x: Tensor, shape: tuple[int, ...]) -> Decoded:
    """`shape` is that of `x` in our graph. Rows go by grid row, then column, then anchor."""
    if type(head) is not Head:
        raise Unexportable("")
    _, rows, columns, _ = shape
    row, column, anchor = np.indices((rows, columns, len(head.mask))).reshape(3, -1)
    fields = x.transpose(0, 2, 3, 1).reshape(1, len(row), -1)
    bounded = fields if head.new_coords else fields.sigmoid()
    offsets = bounded.part(0, 2, FIELDS) * head.scale_xy - (head.scale_xy - 1) / 2
    centres = (offsets + np.stack([column, row], axis=1)) / [columns, rows]
    raw = fields.part(2, 4, FIELDS)
    growth = raw * raw * 4 if head.new_coords else raw.op("Min", LARGEST_EXPONENT).op("Exp")
    sizes = growth * np.array(head.anchors)[list(head.mask)][anchor]
    classes = bounded.part(FIRST_CLASS, FIRST_CLASS + head.classes, FIELDS)
    return Decoded(
        centres, sizes, classes * bounded.part(OBJECTNESS, FIRST_CLASS, FIELDS), len(row)
    )
