"""Tiny detectors of masks and of rotated boxes, with random weights."""

import json

import cv2
import numpy as np
import pytest
import shapely

from darkloom.vision.shapes import Polygon
from support.networks import cfg_text, network_of

_CONV = "[conv] filters={} size={} stride={} activation=linear"
_YOLO = "[yolo] classes=2 num=3 anchors=9,12,14,10,20,16 mask={}"
# Two heads, one with two anchors, so that slots in the wrong order cannot pass.
_DETECTOR = (
    f"{_CONV.format(5, 4, 4)} {_CONV.format(14, 2, 2)} {_YOLO.format('0,1')} "
    f"[route] layers=0 {_CONV.format(7, 4, 4)} {_YOLO.format(2)}"
)


def _layers(section, fields):
    fine = f"[route] layers=0 {_CONV.format(2 * fields, 2, 2)} {section} head=2"
    return f"{_DETECTOR} {fine} [route] layers=0 {_CONV.format(fields, 4, 4)} {section} head=5"


LAYERS = {
    "segment": _layers("[yolo_mask] prototypes=0 frequencies=3", 5 + 3 * 3),
    "rotate": _layers("[yolo_angle]", 3),
}
THRESHOLD = 0.34
"""A few objects are above it, or a few dozen."""


def shape_model(folder, task, net="channels=3", **manifest):
    layers, net = LAYERS[task], f"width=48 height=32 {net}"
    folder.mkdir(exist_ok=True)
    (folder / "model.cfg").write_text(cfg_text(layers, net))
    network_of(layers, net=net).save(folder / "model.weights")
    manifest = {"format": 3, "task": task, "threshold": THRESHOLD} | manifest
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def blotches(width, height):
    return cv2.resize(
        np.random.default_rng(1).integers(0, 256, (9, 9, 3), np.uint8), (width, height)
    )


def assert_same_shapes(found, expected):
    """Both are rows as `darkloom detect --json` gives them."""
    assert [it["label"] for it in found] == [it["label"] for it in expected] != []
    for row, other in zip(found, expected, strict=True):
        assert row.keys() == other.keys()
        assert row["score"] == pytest.approx(other["score"], abs=1e-4)
        assert row["xyxy"] == pytest.approx(other["xyxy"], abs=0.05)
        assert row["area"] == pytest.approx(other["area"], rel=0.01)
        if "angle" in other:
            assert row["angle"] == pytest.approx(other["angle"], abs=0.05)
            np.testing.assert_allclose(row["outline"], other["outline"], atol=0.05)
        elif other["outline"]:
            ours, theirs = (Polygon.from_parts([[it["outline"]]]).geometry for it in (row, other))
            assert shapely.symmetric_difference(ours, theirs).area < 0.01 * other["area"]
