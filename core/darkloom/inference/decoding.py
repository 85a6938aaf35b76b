"""From a head's output to scored boxes, and from those to a picture's pixels."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head
from darkloom.vision.pictures import Pixels, resize


class Candidates(NamedTuple):
    boxes: NDArray[np.float32]
    """Centre and size, as fractions of the network's input."""
    objectness: NDArray[np.float32]
    scores: NDArray[np.float32]
    """For each class; 0 where it is not above the threshold."""


def decode(heads: list[Head], outputs: list[NDArray[np.float32]], threshold: float) -> Candidates:
    """The predictions of one picture whose objectness is above the threshold."""
    found = []
    for head, output in zip(heads, outputs, strict=True):
        slots = head.slots(output)
        row, column, anchor = np.nonzero(slots[..., OBJECTNESS] > threshold)
        fields = slots[row, column, anchor]
        scores = fields[:, FIRST_CLASS:] * fields[:, OBJECTNESS, None]
        boxes = head.boxes(fields, row, column, anchor, output.shape[:2])
        found.append((boxes, fields[:, OBJECTNESS], scores * (scores > threshold)))
    return Candidates(*map(np.concatenate, zip(*found, strict=True)))


@dataclass(frozen=True)
class Framing:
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
        conversion = cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_BGR2RGB
        pixels = np.atleast_3d(cv2.cvtColor(resize(picture, *self.fitted), conversion))
        x = pixels * np.float32(1 / 255)
        if self.letterbox:
            spare = (self.network[axis] - self.fitted[axis] for axis in (1, 0))
            bars = [(it // 2, it - it // 2) for it in spare]
            x = np.pad(x, [*bars, (0, 0)], constant_values=0.5)
        return x[None].astype(np.float32, copy=False)

    def to_pixels(self, boxes: NDArray[np.float32]) -> NDArray[np.float64]:
        """Centres and sizes in the picture's pixels."""
        picture, network, fitted = map(np.array, (self.picture, self.network, self.fitted))
        centres = boxes[:, :2] * network - (network - fitted) / 2
        zoom = picture / fitted
        return np.hstack([centres * zoom, boxes[:, 2:] * network * zoom])
