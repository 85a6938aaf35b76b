"""Darknet's augmentation for detectors. Boxes are rows of pixel corners, class and identity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from darkloom.darknet_commands.distortion import Tint, blended, blurred
from darkloom.darknet_commands.loading import Example
from darkloom.layers.loading import BoxLoading
from darkloom.layers.net import Net
from darkloom.vision.pictures import Pixels

Size: TypeAlias = tuple[int, int]
Margins: TypeAlias = NDArray[np.float64]
"""What is cut off at the left, top, right and bottom, as shares of the picture. Below 0 pads."""

_BACKGROUND_ONLY, _BACKGROUND_BLUR = 1, 17
_LOUDEST_NOISE = 127
_TILES = ((0, 0), (1, 0), (0, 1), (1, 1))


@dataclass(frozen=True)
class Draw:
    """The random choices for one picture, which a sequence or a pair may share."""

    jitter: Margins
    zoom: Margins
    flip: bool
    tint: Tint
    blur: int
    noise: int
    hugs_cut: bool
    """In a mosaic, whether all of its margins move to the sides that are shown."""
    seed: int

    @classmethod
    def of(cls, net: Net, head: BoxLoading, random: Generator) -> Self:
        most = max(head.resize, 1 / head.resize)
        zoom = random.uniform((1 - most) / 2, (1 - 1 / most) / 2 * (head.resize > 1), 2)
        return cls(
            jitter=random.uniform(-head.jitter, head.jitter, 4),
            zoom=zoom.repeat(2),
            flip=net.flip and random.random() < 0.5,
            tint=Tint.draw(net, random),
            blur=int(random.choice([0, _BACKGROUND_ONLY, net.blur])) if net.blur else 0,
            noise=min(net.gaussian_noise, _LOUDEST_NOISE) * int(random.integers(2)),
            hugs_cut=random.random() < 0.5,
            seed=int(random.integers(2**32)),
        )

    def paired_with(self, first: Self, net: Net) -> Self:
        """As the second view of a contrastive pair."""
        cut = self if net.contrastive_jit_flip else first
        tint = self.tint if net.contrastive_color else first.tint
        return replace(self, jitter=cut.jitter, flip=cut.flip, tint=tint)

    def margins(self, picture: Pixels, size: Size, letter_box: bool) -> Margins:
        """A letterbox pads the short side by what the picture lacks of the network's shape."""
        wideness = picture.shape[1] / picture.shape[0] / (size[0] / size[1])
        bars = (np.maximum([1 / wideness, wideness], 1) - 1) / 2 * letter_box
        return np.asarray(self.jitter + self.zoom - np.tile(bars, 2))


def single(source: Example, draw: Draw, size: Size, net: Net) -> Example:
    return _augment(source, draw, draw.margins(source.pixels, size, net.letter_box), size)


def mixup(first: Example, second: Example) -> Example:
    return Example(blended(first.pixels, second.pixels), np.vstack([first.truth, second.truth]))


def mosaic(
    sources: Sequence[Example], draws: Sequence[Draw], cut: Size, size: Size, net: Net
) -> Example:
    """Four pictures at full size, each showing the corner that touches the cut."""
    canvas = np.empty((size[1], size[0], net.channels), np.uint8)
    boxes = []
    for source, draw, is_after in zip(sources, draws, np.array(_TILES, bool), strict=True):
        starts, ends = np.split(draw.margins(source.pixels, size, net.letter_box), 2)
        if draw.hugs_cut:
            starts, ends = (starts + ends) * is_after, (starts + ends) * ~is_after
        pixels, truth = _augment(source, draw, np.hstack([starts, ends]), size)
        low, high = np.where(is_after, cut, 0), np.where(is_after, size, cut)
        # Padding at the cut is skipped, as far as the rest of the picture allows.
        padding = -np.where(is_after, starts, ends) * size
        skipped = padding.clip(0, size - (high - low)).astype(int)
        shift = np.where(is_after, low - skipped, high - size + skipped)
        canvas[_region(low, high)] = pixels[_region(low - shift, high - shift)]
        truth[:, :4] += np.tile(shift, 2)
        boxes.append(_within(truth, low, high) if net.mosaic_bound else _within(truth, 0, size))
    return Example(canvas, np.vstack(boxes))


def _augment(source: Example, draw: Draw, margins: Margins, size: Size) -> Example:
    pixels, truth = source.pixels, source.truth.copy()
    if draw.flip:
        pixels, truth[:, [0, 2]] = pixels[:, ::-1], pixels.shape[1] - truth[:, [2, 0]]
    pixels, truth = _window(pixels, truth, margins, size)
    pixels = _blur(draw.tint.apply(pixels), truth, draw.blur)
    if draw.noise:
        noise = np.random.default_rng(draw.seed).standard_normal(pixels.shape, np.float32)
        pixels = np.rint(pixels + noise * draw.noise).clip(0, 255).astype(np.uint8)
    return Example(pixels, truth)


def _window(pixels: Pixels, truth: NDArray[np.float64], margins: Margins, size: Size) -> Example:
    """What the margins leave, stretched to `size`, on the picture's mean colour."""
    whole = np.array(pixels.shape[1::-1])
    start, end = np.trunc(margins[:2] * whole), whole - np.trunc(margins[2:] * whole)
    low, high = start.clip(0, whole), end.clip(0, whole)
    zoom = size / np.maximum(end - start, 1)
    to_low, to_high = np.rint((low - start) * zoom), np.rint((high - start) * zoom)
    if np.any(to_high <= to_low):
        low, high, to_low, to_high = np.zeros(2), whole, np.zeros(2), np.array(size, float)
    canvas = np.empty((size[1], size[0], pixels.shape[2]), np.uint8)
    if np.any(to_high - to_low < size):
        canvas[0] = np.rint(pixels[::4, ::4].mean(axis=(0, 1)))
        canvas[1:] = canvas[0]
    shown = canvas[_region(to_low, to_high)]
    shown[...] = cv2.resize(pixels[_region(low, high)], shown.shape[1::-1]).reshape(shown.shape)
    zoom = (to_high - to_low) / (high - low)
    truth[:, :4] = truth[:, :4] * np.tile(zoom, 2) + np.tile(to_low - low * zoom, 2)
    return Example(canvas, _within(truth, 0, size))


def _blur(pixels: Pixels, truth: NDArray[np.float64], size: int) -> Pixels:
    if size > _BACKGROUND_ONLY and len(truth):  # Small objects must not be blurred away.
        size = min(size, int((truth[:, 2:4] - truth[:, :2]).min()) // 8)
    if size != _BACKGROUND_ONLY:
        return blurred(pixels, size) if size else pixels
    soft = blurred(pixels, _BACKGROUND_BLUR)
    for box in np.rint(truth):
        soft[_region(box[:2], box[2:4])] = pixels[_region(box[:2], box[2:4])]
    return soft


def _region(low: NDArray[np.number], high: NDArray[np.number]) -> tuple[slice, slice]:
    return slice(int(low[1]), int(high[1])), slice(int(low[0]), int(high[0]))


def _within(
    truth: NDArray[np.float64], low: int | NDArray[np.integer], high: Size | NDArray[np.integer]
) -> NDArray[np.float64]:
    """Clipped, and without the boxes that this leaves less than a pixel of."""
    starts, ends = truth[:, :2].clip(low, high), truth[:, 2:4].clip(low, high)
    return np.hstack([starts, ends, truth[:, 4:]]).compress((ends - starts >= 1).all(axis=1), 0)
