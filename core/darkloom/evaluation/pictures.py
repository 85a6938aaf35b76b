"""Running a detector over labelled pictures, to score it."""

from collections.abc import Callable, Sequence
from typing import Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation, Picture
from darkloom.errors import FileError
from darkloom.evaluation.scorer import SCORING_THRESHOLD, Scorer
from darkloom.evaluation.scores import Scores
from darkloom.inference.detection import Detection
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.pictures import Pixels, read_picture, read_reduced, resize

VALIDATION_PICTURES = 200


class Detect(Protocol):
    def __call__(self, picture: Pixels, threshold: float, /) -> list[Detection]: ...


def look_at(picture: Picture, detect: Detect, threshold: float) -> NDArray[np.float64]:
    """Rows of class, score and corners, at the size that the picture has in its dataset."""
    pixels = read_picture(picture.path)
    check_shape(picture, pixels)
    rows = np.array([(one.class_id, one.score, *one.xyxy) for one in detect(pixels, threshold)])
    across, down = picture.width / pixels.shape[1], picture.height / pixels.shape[0]
    return np.asarray(rows.reshape(-1, 6) * (1, 1, across, down, across, down))


class ValidationSet:
    """A fixed, even sample of pictures, held at the network's size to be scored again and again."""

    def __init__(
        self,
        pictures: Sequence[Picture],
        classes: Sequence[str],
        size: tuple[int, int],
        on_unreadable: Callable[[FileError], None],
        on_progress: OnProgress = unwatched,
    ) -> None:
        self._classes = classes
        self._held: list[tuple[Pixels, list[Annotation]]] = []
        count = min(len(pictures), VALIDATION_PICTURES)
        for done in range(count):
            on_progress("Loading pictures", done, count)
            picture = pictures[done * len(pictures) // count]
            try:
                pixels = read_reduced(picture.path, *size)
                check_shape(picture, pixels)
            except FileError as error:
                on_unreadable(error)
                continue
            pixels = resize(pixels, *size)  # Stretching changes no IoU.
            self._held.append((pixels, _labels_on(pixels, picture)))

    def __len__(self) -> int:
        return len(self._held)

    def score(self, detect: Detect, on_progress: OnProgress = unwatched) -> Scores:
        """The counts are those at the threshold with the best F1."""
        scorer = Scorer(self._classes)
        for done, (pixels, labels) in enumerate(self._held):
            on_progress("Validating", done, len(self))
            scorer.add(labels, detect(pixels, SCORING_THRESHOLD))
        ranking = scorer.ranking()
        return ranking.scores(ranking.best_threshold())


def check_shape(picture: Picture, pixels: Pixels) -> None:
    """Refuse a file that has been turned or cropped, since its boxes no longer fit it."""
    height, width = pixels.shape[:2]
    # To within a pixel each way, which a reduced decoding may have rounded.
    if abs(width * picture.height - height * picture.width) > picture.width + picture.height:
        shape = f"{picture.width}×{picture.height}"
        raise FileError(picture.path, f"has changed shape since it was labelled at {shape}.")


def _labels_on(pixels: Pixels, picture: Picture) -> list[Annotation]:
    factors = pixels.shape[1] / picture.width, pixels.shape[0] / picture.height
    labels = picture.annotations
    return [msgspec.structs.replace(label, box=label.box.scaled(*factors)) for label in labels]
