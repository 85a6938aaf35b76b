"""Masks and rotated boxes, as `Detector` hands them out and as they are drawn."""

import json
import pickle

import numpy as np
import pytest
import shapely

from darkloom import Detector
from darkloom.inference.drawing import draw_prediction
from darkloom.inference.prediction import Prediction, outline_column
from darkloom.vision.captions import caption_anchor
from darkloom.vision.palette import class_rgb
from darkloom.vision.shapes import Polygon, RotatedBox, shape_iou
from support.onnx_files import finder_of, padded, ultralytics_file
from support.outliners import MASKLESS, bar_in_cell, block_segmenter, block_turner, triangle_in_cell
from support.videos import grey
from support.watching import block_detector, block_in_cell

FRAMED = Polygon.from_geometry(
    (shapely.box(20, 40, 80, 100) - shapely.box(40, 60, 60, 80)) | shapely.box(110, 60, 130, 80)
)


def copied(model):
    return pickle.loads(pickle.dumps(Detector.load(model)))


def prediction_with(outline):
    columns = np.array([0]), np.array([0.9]), np.array([outline.bounds])
    return Prediction(["a"], *columns, outline=outline_column([outline]))


def test_a_detection_has_only_what_its_model_gives(tmp_path):
    picture, segmenter = block_in_cell(2), copied(block_segmenter(tmp_path / "masks"))
    (mask,) = segmenter.detect(picture)
    assert shape_iou(Polygon.from_parts([[mask.outline]]), triangle_in_cell(2)) > 0.98
    assert mask.area == pytest.approx(200, rel=0.02) and mask.angle is None
    (empty,) = segmenter.detect(block_in_cell(2, MASKLESS))
    assert (empty.outline, empty.area, empty.xyxy) == ((), 0, mask.xyxy)
    (bar,) = copied(block_turner(tmp_path / "angles")).detect(picture)
    np.testing.assert_allclose(bar.outline, bar_in_cell(2).corners, atol=1e-3)
    assert (bar.area, bar.angle) == pytest.approx((320, 45), abs=1e-3)
    (box,) = copied(block_detector(tmp_path / "boxes")).detect(picture)
    assert box.outline is box.area is box.angle is None
    assert len({mask, empty, bar, box}) == 4


def test_ultralytics_files_give_their_shapes_too(tmp_path):
    picture, logits = np.zeros((90, 120, 3), np.uint8), np.full((1, 90, 120), -1.0)
    logits[0, 20:30, 20:50] = 1
    turned = finder_of(tmp_path / "a.onnx", [(60, 45, 40, 10, 0.9, 0, 2.0)], task="obb")
    (bar,) = copied(turned).detect(picture)
    assert (bar.area, bar.angle, len(bar.outline)) == pytest.approx((400, 114.59, 4), abs=0.01)
    metadata = {"shape": (1, 3, 90, 120), "task": "segment", "end2end": True}
    rows = padded((10, 10, 50, 40, 0.9, 0, 1))
    (mask,) = copied(ultralytics_file(tmp_path / "b.onnx", rows, logits, **metadata)).detect(
        picture
    )
    assert shapely.Polygon(mask.outline).equals(shapely.box(20, 20, 50, 30)) and mask.area == 300


def test_parts_and_holes_become_one_ring_of_the_same_area():
    (row,) = json.loads(json.dumps(prediction_with(FRAMED).rows()))
    assert shapely.Polygon(row["outline"]).area == row["area"] == 3600 - 400 + 400


def test_a_mask_is_tinted_but_for_its_holes_and_a_rotated_box_is_only_edged():
    picture, colour = grey(100), np.array(class_rgb(0)[::-1])
    drawn = draw_prediction(picture, prediction_with(FRAMED))
    for x, y in ((30, 90), (120, 70)):
        np.testing.assert_allclose(drawn[y, x], 0.65 * 100 + 0.35 * colour, atol=1)
    for x, y in ((50, 70), (95, 70), (120, 99)):  # The hole, the gap, and the edge of the bounds.
        assert (drawn[y, x] == 100).all()
    drawn = draw_prediction(picture, prediction_with(RotatedBox(150, 70, 60, 20, 45)))
    is_changed = (drawn != picture).any(axis=2)
    assert is_changed[77, 143] and not (is_changed[70, 150] or is_changed[90, 122])


@pytest.mark.parametrize("angle", [-5, 0, 5])
def test_a_caption_stays_at_the_left_of_a_box_that_wobbles(angle):
    corners = RotatedBox(100, 50, 80, 20, angle).corners
    assert caption_anchor(corners) == pytest.approx((60, 40), abs=4)
