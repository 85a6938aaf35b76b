"""Running a detector on a picture of a dataset."""

from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Picture
from darkloom.errors import FileError
from darkloom.inference.detection import Detection
from darkloom.vision.pictures import Pixels


class SupportsDetect(Protocol):
    """What is needed of a `BoxPredictor`, whose module loads the engine."""

    def read(self, picture: Path, /) -> Pixels: ...

    def detect(self, picture: Pixels, threshold: float, /) -> list[Detection]: ...


def look_at(picture: Picture, detector: SupportsDetect, threshold: float) -> NDArray[np.float64]:
    """Rows of class, score and corners, at the size that the picture has in its dataset."""
    pixels = detector.read(picture.path)  # By the run's pixel range, since the project's moves.
    check_shape(picture, pixels)
    found = detector.detect(pixels, threshold)
    rows = np.array([(one.class_id, one.score, *one.xyxy) for one in found])
    across, down = picture.width / pixels.shape[1], picture.height / pixels.shape[0]
    return np.asarray(rows.reshape(-1, 6) * (1, 1, across, down, across, down))


def check_shape(picture: Picture, pixels: Pixels) -> None:
    """Refuse a file that has been turned or cropped, since its boxes no longer fit it."""
    height, width = pixels.shape[:2]
    # To within a pixel each way, which a reduced decoding may have rounded.
    if abs(width * picture.height - height * picture.width) > picture.width + picture.height:
        shape = f"{picture.width}×{picture.height}"
        raise FileError(picture.path, f"has changed shape since it was labelled at {shape}.")
