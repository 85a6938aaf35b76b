"""Running a model on a picture of a dataset."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from darkloom.datasets.records import Picture
from darkloom.errors import FileError
from darkloom.inference.prediction import Prediction
from darkloom.vision.pictures import Pixels

if TYPE_CHECKING:
    from darkloom.inference.predictor import Predictor


def predict_on(picture: Picture, predictor: "Predictor", threshold: float) -> Prediction:
    """At the size that the picture has in its dataset."""
    pixels = predictor.read(picture.path)  # By the run's pixel range, since the project's moves.
    return _resized(predictor.predict(pixels, threshold), picture, pixels)


def shapes_on(
    picture: Picture,
    predictor: "Predictor",
    threshold: float,
    classes: Collection[int] | None,
    most: int,
) -> Prediction:
    """The same for `Predictor.predict_shapes`."""
    pixels = predictor.read(picture.path)
    return _resized(predictor.predict_shapes(pixels, threshold, classes, most), picture, pixels)


def _resized(prediction: Prediction, picture: Picture, pixels: Pixels) -> Prediction:
    if prediction.xyxy is not None:
        check_shape(picture, pixels)
    return prediction.scaled(picture.width / pixels.shape[1], picture.height / pixels.shape[0])


def check_shape(picture: Picture, pixels: Pixels) -> None:
    """Refuse a file that has been turned or cropped, since its boxes no longer fit it."""
    height, width = pixels.shape[:2]
    # To within a pixel each way, which a reduced decoding may have rounded.
    gap = abs(width * picture.height - height * picture.width)
    if gap > picture.width + picture.height and not picture.class_label:
        shape = f"{picture.width}×{picture.height}"
        raise FileError(picture.path, f"has changed shape since it was labelled at {shape}.")
