"""Drawing boxes, outlines and words into a picture's pixels, for files that leave the window."""

import math
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from darkloom.vision.boxes import Box
from darkloom.vision.captions import caption_anchor
from darkloom.vision.fonts import legible, text_runs, tidied
from darkloom.vision.pictures import Pixels
from darkloom.vision.shapes import Outline, Polygon, Ring, RotatedBox

Rgb: TypeAlias = tuple[int, int, int]
Point: TypeAlias = tuple[float, float]

WHITE, BLACK = (255, 255, 255), (0, 0, 0)
LONGEST_CAPTION = 48
LEAST_IDEOGRAPH_PX = 15
"""Any smaller, and its strokes run together."""
MASK_OPACITY = 0.35
_SUBPIXEL_BITS = 4


class Mark(NamedTuple):
    box: Box
    colour: Rgb
    caption: str
    class_id: int | None = None
    """It is drawn in place of a name for which the system has no font."""
    outline: Outline | None = None
    """It is drawn in place of the box."""

    def mirrored(self, width: float) -> "Mark":
        """In a picture of this width."""
        (left, top, right, bottom), it = self.box, self.outline
        if isinstance(it, RotatedBox):
            it = RotatedBox(width - it.x, it.y, it.width, it.height, -it.angle)
        elif it:
            it = it.scaled(-1, 1).moved(width, 0)
        return self._replace(box=Box(width - right, top, width - left, bottom), outline=it)


def draw_marks(picture: Pixels, marks: Sequence[Mark]) -> None:
    """Outlines, then as many captions as fit without covering each other, in the order given."""
    corners = [_draw_shape(picture, mark) for mark in reversed(marks)][::-1]
    taken: list[Box] = []
    for (_, colour, caption, class_id, _), (x, y) in zip(marks, corners, strict=True):
        chip = _chip(caption, class_id, colour, _text_height(picture))
        place = _place(picture, chip, x - _line_width(picture) // 2, y - len(chip))
        if caption and not any(_overlap(place, other) for other in taken):
            taken.append(place)
            _paste(picture, chip, place)


def draw_outline(picture: Pixels, corners: Sequence[Point], colour: Rgb) -> None:
    """A closed shape with a dark halo. Two corners make a line."""
    _stroke(picture, [np.rint(corners).astype(np.int32)], colour, 0)


def draw_caption(
    picture: Pixels,
    caption: str,
    at: Point,
    colour: Rgb = WHITE,
    class_id: int | None = None,
    above: bool = False,
) -> int:
    """To the right of a point, as far as the picture allows. Returns its height."""
    chip = _chip(caption, class_id, colour, _text_height(picture))
    _paste(picture, chip, _place(picture, chip, at[0], at[1] - above * len(chip)))
    return len(chip)


def with_heat_map(picture: Pixels, heat: NDArray[np.float32]) -> Pixels:
    """A copy, tinted by a small map from 0 to 1 that covers the whole picture."""
    levels = np.rint(255 * heat.clip(0, 1)).astype(np.uint8)
    colours = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)
    stretched = cv2.resize(colours, picture.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return np.asarray(cv2.addWeighted(picture, 0.5, stretched, 0.5, 0), np.uint8)


def _draw_shape(picture: Pixels, mark: Mark) -> Point:
    """Returns where its caption goes."""
    if mark.outline is None:
        left, top, right, bottom = mark.box
        corners = (left, top), (right, top), (right, bottom), (left, bottom)
        draw_outline(picture, corners, mark.colour)
        return left, top
    rings = [ring for part in mark.outline.parts for ring in part]
    if isinstance(mark.outline, Polygon):
        _tint(picture, rings, mark.colour)
    _stroke(picture, _fixed_point(rings), mark.colour, _SUBPIXEL_BITS)
    return caption_anchor(np.concatenate(rings))


def _tint(picture: Pixels, rings: list[Ring], colour: Rgb) -> None:
    vertices = np.concatenate(rings).clip(0, picture.shape[1::-1])
    near, far = np.floor(vertices.min(axis=0)), np.ceil(vertices.max(axis=0))
    area = picture[int(near[1]) : int(far[1]), int(near[0]) : int(far[0])]
    if area.size:
        filled, points = area.copy(), _fixed_point([ring - near for ring in rings])
        cv2.fillPoly(filled, points, colour[::-1], shift=_SUBPIXEL_BITS)
        area[:] = cv2.addWeighted(filled, MASK_OPACITY, area, 1 - MASK_OPACITY, 0)


def _stroke(picture: Pixels, rings: list[NDArray[np.int32]], colour: Rgb, shift: int) -> None:
    width = _line_width(picture)
    cv2.polylines(picture, rings, True, BLACK, width + 1, cv2.LINE_AA, shift)
    cv2.polylines(picture, rings, True, colour[::-1], width, cv2.LINE_AA, shift)


def _fixed_point(rings: list[Ring]) -> list[NDArray[np.int32]]:
    """OpenCV measures from the centre of the first pixel, and outlines from its corner."""
    return [np.rint((ring - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32) for ring in rings]


def _line_width(picture: Pixels) -> int:
    return max(round(max(picture.shape[:2]) / 640), 1)


def _text_height(picture: Pixels) -> int:
    return max(round(max(picture.shape[:2]) / 70), 11)


def _place(picture: Pixels, chip: Pixels, x: float, y: float) -> Box:
    (height, width), (chip_height, chip_width) = picture.shape[:2], chip.shape[:2]
    left = max(min(round(x), width - chip_width), 0)
    top = max(min(round(y), height - chip_height), 0)
    return Box(left, top, left + chip_width, top + chip_height).clipped(width, height)


def _overlap(a: Box, b: Box) -> bool:
    return a.left < b.right and b.left < a.right and a.top < b.bottom and b.top < a.bottom


def _paste(picture: Pixels, chip: Pixels, place: Box) -> None:
    left, top, right, bottom = map(int, place)
    area = np.atleast_3d(picture)[top:bottom, left:right, :3]
    area[:] = chip[: bottom - top, : right - left, : area.shape[2]]


@lru_cache(maxsize=256)
def _chip(caption: str, class_id: int | None, colour: Rgb, height: int) -> Pixels:
    is_whole, caption = legible(caption) == tidied(caption), legible(caption)
    if not is_whole and class_id is not None:
        caption = f"class {class_id}: {caption}"
    if len(caption) > LONGEST_CAPTION:
        caption = f"{caption[: LONGEST_CAPTION // 2]}…{caption[-LONGEST_CAPTION // 2 :]}"
    if any(unicodedata.east_asian_width(character) == "W" for character in caption):
        height = max(height, LEAST_IDEOGRAPH_PX)
    parts, margin = text_runs(caption, height), height // 3
    widths = [font.getlength(text) for text, font in parts]
    # Latin letters fit the usual height. Marks above and below other scripts may need more.
    inks = [font.getbbox(text, anchor="ls") for text, font in parts]
    ascent = math.ceil(max([height, *(1 - ink[1] for ink in inks)]))
    descent = math.ceil(max([margin, *(ink[3] for ink in inks)]))
    is_light = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2] > 0.4 * 255
    chip = Image.new("RGB", (round(sum(widths)) + 2 * margin, ascent + descent), colour)
    pen = ImageDraw.Draw(chip)
    for (text, font), left in zip(parts, accumulate(widths, initial=margin), strict=False):
        pen.text((left, ascent), text, BLACK if is_light else WHITE, font, anchor="ls")
    return np.asarray(chip)[..., ::-1]
