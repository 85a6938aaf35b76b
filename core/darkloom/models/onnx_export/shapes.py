"""From the fields of the shape heads to the outputs that give each box its shape."""

import math

from onnx import TensorProto

from darkloom.models.onnx_export.heads import FIELDS
from darkloom.models.onnx_export.tensors import Tensor, join
from darkloom.vision.parallelograms import MOST_SLANT


def parallelograms(centres: Tensor, halves: Tensor, fields: Tensor) -> tuple[Tensor, Tensor]:
    """The half sizes of their bounds, and their corners, as `decode_sides` has them.

    `halves` are those of the inscribed ellipses' bounds.
    """
    x, y = (halves.part(n, n + 1, FIELDS) for n in range(2))
    slant, cosine, sine = (fields.part(n, n + 1, FIELDS) for n in range(3))
    slant = slant.clip(-MOST_SLANT, MOST_SLANT)
    shared, area = x * y * slant.op("Tanh"), x * y / slant.op("Cosh")
    scale = (x * x + y * y + area * 2).op("Max", 1e-30).op("Sqrt")
    first = join([x * x + area, shared], FIELDS) / scale
    second = join([shared, y * y + area], FIELDS) / scale
    phase = _direction(cosine, sine) / 4
    cos, sin = phase.op("Cos"), phase.op("Sin")
    u, v = first * cos + second * sin, second * cos - first * sin
    corners = join([centres - u - v, centres + u - v, centres + u + v, centres - u + v], FIELDS)
    return u.op("Abs") + v.op("Abs"), corners


def _direction(x: Tensor, y: Tensor) -> Tensor:
    """In radians, from -π/2 to 3π/2. ONNX has no atan2."""
    mirrored = (y / x.op("Abs").op("Max", 1e-30)).op("Atan")
    is_left = x.op("Less", 0.0).op("Cast", to=TensorProto.FLOAT)
    return mirrored + is_left * (mirrored * -2 + math.pi)
