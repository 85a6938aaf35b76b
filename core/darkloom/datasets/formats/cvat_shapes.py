"""The elements in which CVAT XML gives an area."""

from xml.etree.ElementTree import Element

from darkloom.datasets.formats.output import Output, format_number
from darkloom.datasets.formats.parsing import parse_number
from darkloom.datasets.formats.rings import part_rings
from darkloom.datasets.formats.run_lengths import MAX_RUNS, from_runs
from darkloom.datasets.formats.shapes import (
    Figure,
    check_vertices,
    ellipse,
    parse_ring,
    polygon,
    rotated,
)
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, Ring, Shape

AREAS = ("box", "polygon", "ellipse", "mask")
_CORNERS = ("xtl", "ytl", "xbr", "ybr")


def parse_shape(shape: Element) -> Figure:
    """Raises ValueError."""
    if shape.tag == "polygon":
        points = shape.get("points", "").strip("; ")
        check_vertices(points.count(";") + 1)
        return polygon(parse_ring([point.split(",") for point in points.split(";")]))
    if shape.tag == "mask":
        return _mask(shape)
    degrees = parse_number(shape.get("rotation") or 0)
    if shape.tag == "ellipse":
        x, y, x_radius, y_radius = _numbers(shape, "cx", "cy", "rx", "ry")
        return ellipse(x, y, x_radius, y_radius, degrees)
    return rotated(Box(*_numbers(shape, *_CORNERS)), degrees)


def _numbers(shape: Element, *keys: str) -> list[float]:
    return [parse_number(shape.get(key)) for key in keys]


def _mask(shape: Element) -> Figure:
    """Its runs go row by row, inside its own box."""
    [(left, top), (width, height)] = parse_ring(
        [_numbers(shape, "left", "top"), _numbers(shape, "width", "height")]
    ).tolist()
    texts = shape.get("rle", "").split(",", MAX_RUNS + 1)[: MAX_RUNS + 1]
    runs = [round(parse_number(text)) for text in texts]
    return Figure(from_runs(runs, (round(width), round(height))).moved(left, top))


def format_shape(shape: Shape, output: Output) -> list[Element]:
    """A polygon has an element for each part."""
    if isinstance(shape, Polygon):
        return [Element("polygon", points=_points(ring)) for ring in part_rings(shape, output)]
    if isinstance(shape, Box):
        return [_box(shape)]
    element = _box(Box.around(shape.x, shape.y, shape.width, shape.height))
    element.set("rotation", format_number(shape.angle % 360, 4))
    return [element]


def _box(box: Box) -> Element:
    return Element("box", {key: format_number(x, 3) for key, x in zip(_CORNERS, box, strict=True)})


def _points(ring: Ring) -> str:
    return ";".join(f"{format_number(x, 3)},{format_number(y, 3)}" for x, y in ring.tolist())
