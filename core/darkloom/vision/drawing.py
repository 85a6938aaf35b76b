"""Drawing boxes, outlines and words into a picture's pixels, for files that leave the window."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from darkloom.vision.boxes import Box
from darkloom.vision.pictures import Pixels

Rgb: TypeAlias = tuple[int, int, int]
Point: TypeAlias = tuple[float, float]

WHITE, BLACK = (255, 255, 255), (0, 0, 0)
LONGEST_CAPTION = 48
# OpenCV's fonts have only ASCII, and Pillow's own has little more.
_SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "segoeui.ttf", "NotoSans-Regular.ttf")


class Mark(NamedTuple):
    box: Box
    colour: Rgb
    caption: str


def draw_marks(picture: Pixels, marks: Sequence[Mark]) -> None:
    """Outlines, then as many captions as fit without covering each other, in the order given."""
    for (left, top, right, bottom), colour, _ in reversed(marks):
        corners = (left, top), (right, top), (right, bottom), (left, bottom)
        draw_outline(picture, corners, colour)
    taken: list[Box] = []
    for box, colour, caption in marks:
        chip = _chip(caption, colour, _text_height(picture))
        place = _place(picture, chip, box.left - _line_width(picture) // 2, box.top - len(chip))
        if caption and not any(_overlap(place, other) for other in taken):
            taken.append(place)
            _paste(picture, chip, place)


def draw_outline(picture: Pixels, corners: Sequence[Point], colour: Rgb) -> None:
    """A closed shape with a dark halo. Two corners make a line."""
    points, width = [np.rint(corners).astype(np.int32)], _line_width(picture)
    cv2.polylines(picture, points, True, BLACK, width + 1, cv2.LINE_AA)
    cv2.polylines(picture, points, True, colour[::-1], width, cv2.LINE_AA)


def draw_caption(picture: Pixels, caption: str, at: Point, colour: Rgb = WHITE) -> int:
    """Below and to the right of a point, as far as the picture allows. Returns its height."""
    chip = _chip(caption, colour, _text_height(picture))
    _paste(picture, chip, _place(picture, chip, *at))
    return len(chip)


def _line_width(picture: Pixels) -> int:
    return max(round(max(picture.shape[:2]) / 640), 1)


def _text_height(picture: Pixels) -> int:
    return max(round(max(picture.shape[:2]) / 70), 11)


def _place(picture: Pixels, chip: Pixels, x: float, y: float) -> Box:
    (height, width), (chip_height, chip_width) = picture.shape[:2], chip.shape[:2]
    left, top = (
        max(min(round(x), width - chip_width), 0),
        max(min(round(y), height - chip_height), 0),
    )
    return Box(left, top, left + chip_width, top + chip_height).clipped(width, height)


def _overlap(a: Box, b: Box) -> bool:
    return a.left < b.right and b.left < a.right and a.top < b.bottom and b.top < a.bottom


def _paste(picture: Pixels, chip: Pixels, place: Box) -> None:
    left, top, right, bottom = map(int, place)
    picture[top:bottom, left:right] = chip[: bottom - top, : right - left]


@lru_cache(maxsize=256)
def _chip(caption: str, colour: Rgb, height: int) -> Pixels:
    caption = " ".join(caption.split())
    if len(caption) > LONGEST_CAPTION:
        caption = f"{caption[: LONGEST_CAPTION // 2]}…{caption[-LONGEST_CAPTION // 2 :]}"
    font, margin = _font(height), height // 3
    size = round(font.getlength(caption)) + 2 * margin, height + margin
    is_light = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2] > 0.4 * 255
    chip = Image.new("RGB", size, colour)
    ink = BLACK if is_light else WHITE
    ImageDraw.Draw(chip).text((margin, size[1] / 2), caption, ink, font, anchor="lm")
    return np.asarray(chip)[..., ::-1]


@lru_cache(maxsize=8)
def _font(height: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, height)
    return ImageFont.load_default(height)
