"""From a head's output to scored boxes, and from those to a picture's pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head
from darkloom.vision.bilinear import between_bars, network_colours
from darkloom.vision.pictures import Pixels, resize


class Candidates(NamedTuple):
    boxes: NDArray[np.float32]
    """Centre and size, as fractions of the network's input."""
    objectness: NDArray[np.float32]
    scores: NDArray[np.float32]
    """For each class; 0 where it is not above the threshold."""


class Chosen(NamedTuple):
    """Some slots of one head."""

    head: Head
    grid: tuple[int, ...]
    place: tuple[Any, ...]
    """The row, column and anchor of each."""
    fields: NDArray[np.float32]

    def scored(
        self, threshold: float, hier: float = 0.5, class_map: Sequence[int] = ()
    ) -> Candidates:
        head, grid, (row, column, anchor), fields = self
        boxes, classes = head.boxes(fields, row, column, anchor, grid), fields[:, FIRST_CLASS:]
        if head.tree and not class_map:
            scores = _most_specific(head.tree.absolute(classes), hier)
        else:
            classes = head.tree.absolute(classes)[:, class_map] if head.tree else classes
            scores = classes * fields[:, OBJECTNESS, None]
            scores *= scores > threshold
        return Candidates(boxes, fields[:, OBJECTNESS], scores)


def decode(
    heads: Sequence[Head],
    outputs: Sequence[NDArray[np.float32]],
    threshold: float,
    hier: float = 0.5,
    class_map: Sequence[int] = (),
) -> Candidates:
    """The predictions of one picture whose objectness is above the threshold.

    In a tree of classes, a box gets the last class whose probability is above `hier`. With a
    `class_map` it instead gets a score for each class that the map names.
    """
    found = []
    for head, output in zip(heads, outputs, strict=True):
        slots = head.predictions(output)
        place = _promising(head, slots, threshold)
        chosen = Chosen(head, slots.shape[:2], place, slots[place])
        found.append(chosen.scored(threshold, hier, class_map))
    return joined(found)


def joined(parts: Sequence[Candidates]) -> Candidates:
    return Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def embeddings(
    heads: Sequence[Head],
    outputs: Sequence[NDArray[np.float32]],
    maps: Sequence[NDArray[np.float32]],
    threshold: float,
) -> NDArray[np.float32]:
    """A vector for each of `decode`'s candidates, from a map for each head."""
    return np.concatenate(
        [
            head.slots(vectors)[_promising(head, head.predictions(output), threshold)]
            for head, output, vectors in zip(heads, outputs, maps, strict=True)
        ]
    )


def _promising(head: Head, slots: NDArray[np.float32], threshold: float) -> tuple[Any, ...]:
    return np.nonzero(slots[..., OBJECTNESS] > (threshold if head.bounded else -np.inf))


def _most_specific(absolute: NDArray[np.float32], least: float) -> NDArray[np.float32]:
    likely = absolute > least
    is_last = likely & (np.cumsum(likely[:, ::-1], axis=1)[:, ::-1] == 1)
    return np.where(is_last, absolute, np.float32(0))


@dataclass(frozen=True)
class Letterbox:
    """How a picture is put into the network's input: stretched, or fitted between grey bars."""

    picture: tuple[int, int]
    network: tuple[int, int]
    letterbox: bool

    @property
    def fitted(self) -> tuple[int, int]:
        (width, height), (room_x, room_y) = self.picture, self.network
        if not self.letterbox:
            return self.network
        if room_x * height < room_y * width:
            return room_x, max(height * room_x // width, 1)
        return max(width * room_y // height, 1), room_y

    def to_input(self, picture: Pixels, channels: int) -> NDArray[np.float32]:
        """A batch of one, channels last, in RGB or grey from 0 to 1."""
        x = network_colours(resize(picture, *self.fitted), channels) * np.float32(1 / 255)
        return (between_bars(x, self.network) if self.letterbox else x)[None]

    def to_pixels(self, boxes: NDArray[np.float32]) -> NDArray[np.float64]:
        """Centres and sizes in the picture's pixels."""
        network, fitted, zoom = np.array(self.network), np.array(self.fitted), self.zoom
        centres = boxes[:, :2] * network - (network - fitted) / 2
        return np.hstack([centres * zoom, boxes[:, 2:] * network * zoom])

    @property
    def zoom(self) -> NDArray[np.float64]:
        """The picture's pixels in one of the input's, across and down."""
        return np.asarray(np.divide(self.picture, self.fitted))


def stretched_input(picture: Pixels, size: tuple[int, int], channels: int) -> NDArray[np.float32]:
    """The whole picture at the network's size, as a batch of one."""
    whole = picture.shape[1], picture.shape[0]
    return Letterbox(whole, size, letterbox=False).to_input(picture, channels)
