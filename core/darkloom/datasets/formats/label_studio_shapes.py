"""Label Studio's regions. Their numbers are in percent, but they are turned in pixels."""

from typing import Any

import numpy as np

from darkloom.datasets.formats.output import Output
from darkloom.datasets.formats.parsing import as_text, parse_number
from darkloom.datasets.formats.rings import one_ring
from darkloom.datasets.formats.run_lengths import from_runs, parse_brush, parse_png, traced
from darkloom.datasets.formats.shapes import Figure, ellipse, parse_ring, polygon, rotated
from darkloom.datasets.formats.stated_sizes import Size, parse_size, resized
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, RotatedBox, Shape

Item = dict[str, Any]

_KINDS = {
    "sequence": "video track",
    "radiusX": "ellipse",
    "rle": "brush",
    "imageDataURL": "mask",
    "points": "polygon",
    "height": "rectangle",
}
GEOMETRY = ("x", "y", "width", "rotation", *_KINDS)


def region_kind(region: Item) -> str:
    return next((kind for key, kind in _KINDS.items() if key in region), "point")


def parse_region(region: Item, size: Size) -> Figure:
    """In the pixels of a picture of this size. Raises ValueError or TypeError."""
    kind, factors = region_kind(region), (size[0] / 100, size[1] / 100)
    if kind == "polygon":
        return polygon(parse_ring(region["points"]) * factors)
    if kind in ("brush", "mask"):
        return Figure(_painted(region, size))
    sides = ("radiusX", "radiusY") if kind == "ellipse" else ("width", "height")
    x, y, width, height = (parse_number(region.get(key)) for key in ("x", "y", *sides))
    box = Box(x, y, x + width, y + height).scaled(*factors)
    degrees = parse_number(region.get("rotation") or 0)
    if kind == "ellipse":  # It is drawn around x and y, though the manual calls them a corner.
        return ellipse(box.left, box.top, box.width, box.height, degrees)
    return rotated(box, degrees, pivot=(box.left, box.top))


def _painted(region: Item, size: Size) -> Shape:
    own = parse_size(region.get("original_width"), region.get("original_height")) or size
    if "rle" not in region:
        mask = parse_png(as_text(region["imageDataURL"]), own)
        return resized(traced(mask), (mask.shape[1], mask.shape[0]), size)
    if not isinstance(region["rle"], list):
        raise TypeError(region["rle"])
    return resized(from_runs(parse_brush(bytes(region["rle"]), own), own), own, size)


def format_value(shape: Shape, size: Size, output: Output) -> Item:
    percent = 100 / np.array(size)
    if isinstance(shape, Polygon):
        return {"points": (one_ring(shape, output) * percent).round(7).tolist(), "closed": True}
    box = RotatedBox.around(shape)
    numbers = (np.array([box.corners[0], (box.width, box.height)]) * percent).round(7).ravel()
    value = dict(zip(("x", "y", "width", "height"), numbers.tolist(), strict=True))
    return value | {"rotation": round(box.angle % 360, 7)}
