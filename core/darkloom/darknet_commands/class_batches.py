"""Darknet's augmentation for classifiers. A batch follows from its iteration's number alone."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from darkloom.darknet_commands.class_labels import Classed
from darkloom.darknet_commands.distortion import Tint, blended, blurred, random_scale
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_commands.loading import Example, Job, PictureCache
from darkloom.layers.net import Net
from darkloom.vision.pictures import Pixels

_USUAL_BLUR = 15


class ClassBatches:
    def __init__(
        self,
        pictures: Sequence[Classed],
        net: Net,
        target_of: Callable[[int], NDArray[np.float64]],
        faults: Faults,
    ) -> None:
        self._pictures, self._net, self._target_of = pictures, net, target_of
        side = 2 * max(_short_sides(net))
        self._cache = PictureCache([it.path for it in pictures], net.channels, (side, side), faults)

    def jobs(self, iteration: int) -> list[Job]:
        places = range(self._net.pictures_an_iteration)
        return [partial(self._sample, iteration, place) for place in places]

    def _sample(self, iteration: int, place: int) -> Example:
        net, random = self._net, np.random.default_rng([iteration, place])
        pixels, target = sample = self._view(random)
        if net.mixing and random.random() < 0.5:
            mix = _MIXES[net.mixing[random.integers(len(net.mixing))]]
            pixels, target = mix(sample, partial(self._view, random), random)
        if net.blur and random.random() < 0.25:
            pixels = blurred(pixels, _USUAL_BLUR if net.blur == 1 else net.blur)
        return Example(pixels, target)

    def _view(self, random: Generator) -> Example:
        index, picture = self._cache.get(*random.integers([len(self._cache), 2**32]).tolist())
        pixels = Tint.draw(self._net, random).apply(random_view(picture, self._net, random))
        return Example(pixels, self._target_of(self._pictures[index].class_id))


def random_view(picture: Pixels, net: Net, random: Generator) -> Pixels:
    """A square that is zoomed, stretched, rotated, moved and perhaps flipped. Outside is black."""
    whole, size = np.array(picture.shape[1::-1]), np.array([net.width, net.height])
    aspect, (least, most) = random_scale(net.aspect, random), _short_sides(net)
    short_side = random.integers(least, most + 1)
    zoom = short_side / min(whole[1], whole[0] * aspect) / np.array([aspect, 1])
    shift = random.uniform(-1, 1, 2) * np.maximum(whole * zoom - size.max(), 0) / 2
    angle = math.radians(net.angle) * random.uniform(-1, 1)
    rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    flip = -1 if net.flip and random.random() < 0.5 else 1
    steps = rotation * (size.max() / size / zoom * (flip, 1))
    start = (whole - 1) / 2 + rotation @ (shift / zoom) - steps @ ((size - 1) / 2)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpAffine(picture, np.column_stack([steps, start]), size.tolist(), flags=flags)
    return np.atleast_3d(np.asarray(view, np.uint8))


def _short_sides(net: Net) -> list[int]:
    return sorted([net.min_crop or net.width, net.max_crop or 2 * net.width])


def _mixup(sample: Example, another: Job, random: Generator) -> Example:
    other = another()
    return Example(blended(sample.pixels, other.pixels), (sample.truth + other.truth) / 2)


def _cutmix(sample: Example, another: Job, random: Generator) -> Example:
    whole = np.array(sample.pixels.shape[:2])
    height, width = sides = (random.uniform(0.3, 0.8, 2) * whole).astype(int)
    top, left = random.integers(whole - sides + 1)
    return _pasted(sample, [(np.s_[top : top + height, left : left + width], another())])


def _mosaic(sample: Example, another: Job, random: Generator) -> Example:
    y, x = (random.uniform(0.2, 0.8, 2) * sample.pixels.shape[:2]).astype(int)
    quarters = np.s_[:y, x:], np.s_[y:, :x], np.s_[y:, x:]
    return _pasted(sample, [(quarter, another()) for quarter in quarters])


def _pasted(sample: Example, patches: Sequence[tuple[tuple[slice, slice], Example]]) -> Example:
    """Each picture's target counts by the area that it covers."""
    pixels, target = sample.pixels.copy(), sample.truth.copy()
    for region, other in patches:
        pixels[region] = other.pixels[region]
        target += (other.truth - sample.truth) * pixels[region].size / pixels.size
    return Example(pixels, target)


_MIXES = {"mixup": _mixup, "cutmix": _cutmix, "mosaic": _mosaic}
