"""Darknet's C structures. They are real ctypes ones, since scripts build and index them.

Each keeps the memory that it points to alive, so nothing ever has to be freed.
"""

import ctypes as ct
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from darkloom.inference.decoding import Candidates
from darkloom.vision.bilinear import Floats

FloatPtr, IntPtr = ct.POINTER(ct.c_float), ct.POINTER(ct.c_int)


class BOX(ct.Structure):
    _fields_ = tuple((name, ct.c_float) for name in "xywh")


class DETECTION(ct.Structure):
    _fields_ = (
        ("bbox", BOX),
        ("classes", ct.c_int),
        ("best_class_idx", ct.c_int),
        ("prob", FloatPtr),
        ("mask", FloatPtr),
        ("objectness", ct.c_float),
        ("sort_class", ct.c_int),
        ("uc", FloatPtr),
        ("points", ct.c_int),
        ("embeddings", FloatPtr),
        ("embedding_size", ct.c_int),
        ("sim", ct.c_float),
        ("track_id", ct.c_int),
    )


class DETNUMPAIR(ct.Structure):
    _fields_ = (("num", ct.c_int), ("dets", ct.POINTER(DETECTION)))


class IMAGE(ct.Structure):
    _fields_ = (*((name, ct.c_int) for name in "whc"), ("data", FloatPtr))


class METADATA(ct.Structure):
    _fields_ = (("classes", ct.c_int), ("names", ct.POINTER(ct.c_char_p)))


Pointer: TypeAlias = Any
"""A ctypes pointer or array."""


def c_floats(values: ArrayLike) -> Pointer:
    flat = np.ascontiguousarray(values, np.float32).ravel()
    return (ct.c_float * flat.size).from_buffer_copy(flat.data)


def floats_at(pointer: Pointer, shape: tuple[int, ...]) -> Floats:
    """A view of the caller's memory."""
    return np.ctypeslib.as_array(ct.cast(pointer, FloatPtr), shape)


def as_image(picture: Floats) -> IMAGE:
    height, width, channels = picture.shape
    return IMAGE(width, height, channels, c_floats(picture.transpose(2, 0, 1)))


def pixels_of(image: IMAGE) -> Floats:
    """A view with the channels last."""
    return floats_at(image.data, (image.c, image.h, image.w)).transpose(1, 2, 0)


def as_structures(found: Candidates) -> Pointer:
    detections = (DETECTION * len(found.boxes))()
    for it, box, objectness, scores in zip(detections, *found[:3], strict=True):
        it.bbox, it.classes, it.prob = BOX(*box.tolist()), len(scores), c_floats(scores)
        it.objectness, it.best_class_idx = float(objectness), _best(scores)
    return detections


def as_candidates(detections: Pointer, count: int) -> Candidates:
    listed = detections[:count]
    boxes = np.array([[getattr(it.bbox, name) for name in "xywh"] for it in listed], np.float32)
    scores = [floats_at(it.prob, (it.classes,)) for it in listed] or np.zeros((0, 1))
    objectness = np.array([it.objectness for it in listed], np.float32)
    return Candidates(boxes.reshape(-1, 4), objectness, np.array(scores, np.float32))


def write_back(found: Candidates, detections: Pointer) -> None:
    for row, scores in enumerate(found.scores):
        it = detections[row]
        floats_at(it.prob, scores.shape)[:] = scores
        it.objectness, it.best_class_idx = float(found.objectness[row]), _best(scores)


def _best(scores: Floats) -> int:
    return int(scores.argmax()) if scores.any() else -1
