"""What the example scripts of all tasks share. An export has it copied into its script."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from darkloom.vision.decoding import decode

# Or ONNX Runtime would store an id for this machine, and report its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime  # type: ignore[import-untyped, unused-ignore]

MODEL = Path(__file__).with_name("model.onnx")


class Model:
    def __init__(self, model: Path = MODEL) -> None:
        self.session = onnxruntime.InferenceSession(str(model), providers=["CPUExecutionProvider"])
        _, self.channels, self.height, self.width = self.session.get_inputs()[0].shape
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.settings = {key: json.loads(value) for key, value in metadata.items()}


def resize(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    """In steps, as in training, since one large step would skip most pixels."""
    is_huge = picture.shape[1] >= 8 * width and picture.shape[0] >= 8 * height
    while True:
        sides = list(zip(picture.shape[1::-1], (width, height), strict=True))
        halved = [side // 2 if side % 2 == 0 and side > 2 * goal else side for side, goal in sides]
        if halved == [side for side, _ in sides]:
            break
        picture = cv2.resize(picture, halved)
    if is_huge or any(side > 2 * goal for side, goal in sides):
        picture = cv2.resize(picture, list(map(min, sides)), interpolation=cv2.INTER_AREA)
    return cv2.resize(picture, (width, height))


def read(path: str) -> Any:
    """Unlike cv2.imread, this keeps depth and transparency, and opens any name on Windows."""
    try:
        with Path(path).open("rb") as file:
            return decode(file)
    except Exception as error:  # Each decoder has errors of its own.
        sys.exit(f"{path} cannot be read as a picture: {error}")
