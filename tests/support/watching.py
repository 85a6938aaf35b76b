"""Models for the live view whose answers are known."""

import threading
from dataclasses import replace

import cv2
import numpy as np

from darkloom import Detection
from darkloom.inference.manifest import Manifest
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import Predictor
from support import scoring
from support.networks import cfg_text
from support.videos import grey

CLASSES = ("cat", "dog", "green", "blue")
LAST_FRAME = "[history] history_size=2 [route] layers=-1 groups=2 group_id=1"
"""Layers that give the input of the call before."""


def found(label="cat", score=0.9, xyxy=(10, 10, 50, 50)):
    return Detection(label, CLASSES.index(label), score, xyxy)


def prediction_of(detections, names=CLASSES, **columns):
    return replace(scoring.prediction_of(detections, names), **columns)


def block_at(left):
    """A green block of 20 × 20 on a dark frame."""
    picture = grey(20)
    picture[50:70, left : left + 20] = (0, 255, 0)
    return picture


class Scripted(Predictor):
    gives_boxes, classes = True, CLASSES

    def __init__(self, *detections):
        super().__init__(Manifest(names=self.classes))
        self.detections, self.threads = detections, []

    def predict(self, image, threshold=None):
        self.threads.append(threading.current_thread())
        return prediction_of(self.detections)


class BlockFinder(Scripted):
    classes = ("green",)

    def predict(self, image, threshold=None):
        x, y, width, height = cv2.boundingRect((image[..., 1] > 180).astype(np.uint8))
        box = x, y, x + width, y + height
        return prediction_of([Detection("green", 0, 0.9, box)] if width else [], self.classes)


class ColourNamer(Scripted):
    """A classifier that goes by the mean colour, and always looks at the left half."""

    gives_boxes, classes = False, ("blue", "green", "red")

    def predict(self, image, threshold=None):
        means = image.mean(axis=(0, 1)) + 1e-6
        return Prediction(self.classes, np.arange(3), means / means.sum()).best_first()

    def heat_map(self, image, class_id):
        return np.float32([[1, 1, 0, 0]])


def block_in_cell(column, colour=(0, 255, 0)):
    """Fills one cell of the grid of `block_detector`, in its third row."""
    picture = grey(0)
    picture[40:60, 20 * column : 20 * column + 20] = colour
    return picture


def block_detector(folder, before="", head=""):
    """The cfg of a real network, which puts a box on each green cell of a grid of 8 × 6.

    Layer 0 has the colour of each cell. Layers `before` the head's must have no weights.
    """
    folder.mkdir()
    layers = (
        f"[maxpool] size=4 stride=4 padding=0 {before} "
        "[convolutional] filters=6 size=1 activation=linear "
        f"[yolo] mask=0 anchors=4,4 classes=1 num=1 {head}"
    )
    (folder / "blocks.cfg").write_text(cfg_text(layers, "width=32 height=24 channels=3"))
    (folder / "blocks.names").write_text("green\n")
    biases, kernels = np.float32([0, 0, 0, 0, -15, 9]), np.zeros((6, 3), np.float32)
    kernels[4, 1] = 20
    parts = np.int32([0, 2, 0, 0, 0]), biases, kernels
    (folder / "blocks.weights").write_bytes(b"".join(part.tobytes() for part in parts))
    return folder / "blocks.cfg"
