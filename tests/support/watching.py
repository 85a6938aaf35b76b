"""Models for the live view whose answers are known."""

import threading

import cv2
import numpy as np

from darkloom.inference.detection import Detection
from darkloom.inference.observers import Findings, Observer
from support.videos import grey

CLASSES = ("cat", "dog", "green", "blue")


def found(label="cat", score=0.9, xyxy=(10, 10, 50, 50)):
    return Detection(label, CLASSES.index(label), score, xyxy)


def block_at(left):
    """A green block of 20 × 20 on a dark frame."""
    picture = grey(20)
    picture[50:70, left : left + 20] = (0, 255, 0)
    return picture


class Scripted(Observer):
    classes = CLASSES

    def __init__(self, *detections):
        self.detections, self.threads = detections, []

    def look(self, pixels):
        self.threads.append(threading.current_thread())
        return Findings(self.detections)


class BlockFinder(Observer):
    classes = ("green",)

    def look(self, pixels):
        x, y, width, height = cv2.boundingRect((pixels[..., 1] > 180).astype(np.uint8))
        box = x, y, x + width, y + height
        return Findings([Detection("green", 0, 0.9, box)] if width else [])
