"""Each layout of Ultralytics' exports, with answers worked out by hand."""

import math

import numpy as np
import pytest

from darkloom import Classifier, DarkloomError, Detector
from darkloom.inference.onnx_files import fitting
from darkloom.inference.onnx_files.graph import OnnxGraph
from darkloom.inference.suppression import RotatedSuppression
from darkloom.runs.loading import load_model
from darkloom.vision.shapes import RotatedBox, shape_iou
from support.onnx_files import NAMES, onnx_file, padded, raw, ultralytics_file

SQUARE = np.zeros((640, 640, 3), np.uint8)
QUARTER = math.pi / 4


@pytest.fixture
def path(tmp_path):
    return tmp_path / "best.onnx"


@pytest.fixture
def fed(monkeypatch):
    """The inputs so far, from 0 to 255."""
    inputs, run = [], OnnxGraph.run
    monkeypatch.setattr(OnnxGraph, "run", lambda it, x: inputs.append(x * 255) or run(it, x))
    return inputs


def found_by(path, picture=SQUARE, threshold=None):
    """Class, score, left, top, width and height."""
    return [
        pytest.approx((it.class_id, it.score, x, y, right - x, bottom - y), abs=0.006)
        for it in Detector.load(path).detect(picture, threshold)
        for x, y, right, bottom in [it.xyxy]
    ]


@pytest.mark.parametrize(
    "metadata",
    [
        {"end2end": True},
        {"args": {"nms": True}},
        {"end2end": None, "head": None, "description": "Ultralytics YOLOv10n model"},
    ],
)
def test_final_rows_are_corners_and_rows_of_zeros_are_dropped(path, metadata):
    ultralytics_file(path, padded((100, 50, 300, 250, 0.9, 1)), **metadata)
    assert found_by(path, threshold=0) == [(1, 0.9, 100, 50, 200, 200)]


def test_final_rows_are_not_suppressed_again(path):
    ultralytics_file(path, padded((0, 0, 99, 99, 0.8, 0), (1, 1, 99, 99, 0.9, 0)), end2end=True)
    assert found_by(path) == [(0, 0.9, 1, 1, 98, 98), (0, 0.8, 0, 0, 99, 99)]


def test_rt_detr_has_the_same_shape_but_fractions_of_a_stretched_picture(path, fed):
    ultralytics_file(path, padded((0.5, 0.5, 0.25, 0.25, 0.9, 1)), head="RTDETRDecoder")
    assert found_by(path) == [(1, 0.9, 240, 240, 160, 160)]
    assert found_by(path, SQUARE[:320]) == [(1, 0.9, 240, 120, 160, 80)]
    assert not fed[-1].any()


def test_raw_rows_get_their_best_class_and_are_suppressed_within_it(path):
    boxes = [(100, 100, 100, 100), (110, 100, 100, 100), (125, 100, 100, 100), (100, 100, 100, 100)]
    scores = [(0.9, 0.5), (0.8, 0), (0.7, 0), (0, 0.6)]  # IoU with the first: 0.82, 0.6 and 1.
    ultralytics_file(path, raw(*np.hstack([boxes, scores]), to=8400))
    kept = [(0, 0.9, 50), (0, 0.7, 75), (1, 0.6, 50)]
    assert found_by(path) == [(*it, 50, 100, 100) for it in kept]


def test_a_raw_output_with_six_anchors_is_still_raw(path):
    ultralytics_file(path, raw((320, 320, 100, 50, 0.1, 0.8), to=6))
    assert found_by(path) == [(1, 0.8, 270, 295, 100, 50)]


@pytest.mark.parametrize("names", [NAMES, [*NAMES.values()]])
def test_yolov5_multiplies_by_objectness(path, names):
    rows = padded((320, 320, 100, 50, 0.5, 0.8, 0.1), to=25200)
    onnx_file(path, rows, metadata={"stride": 32, "names": names})
    assert found_by(path) == [(0, 0.4, 270, 295, 100, 50)]


@pytest.mark.parametrize(
    ("output", "is_final"),
    [
        (padded((100, 100, 40, 10, 0.9, 0, 2.0)), True),
        (raw((100, 100, 40, 10, 0.9, 0, 2.0)), False),
    ],
)
def test_oriented_rows_are_centre_size_and_any_radians(path, output, is_final):
    ultralytics_file(path, output, task="obb", end2end=is_final)
    assert found_by(path) == [(0, 0.9, 87.13, 79.73, 25.74, 40.53)]  # 40 sin 2 − 10 cos 2
    (box,) = load_model(path).predict_shapes(SQUARE).shapes
    sides = box.x, box.y, box.width, box.height
    assert (*sides, box.angle) == pytest.approx((100, 100, 40, 10, 114.59), abs=0.005)


def test_crossed_boxes_both_stay_though_their_bounds_are_one(path):
    rows = [(300, 300, 100, 10, score, 0, turn) for score, turn in [(0.9, 1), (0.8, -1), (0.7, 1)]]
    ultralytics_file(path, raw(*np.multiply(rows, (1, 1, 1, 1, 1, 1, QUARTER))), task="obb")
    found = load_model(path).predict_shapes(SQUARE)
    assert [it.angle for it in found.shapes] == pytest.approx([45, -45])
    assert shape_iou(*found.shapes) == pytest.approx(0.0526, abs=5e-5)
    np.testing.assert_allclose(*found.xyxy)


def test_rotated_suppression_equals_the_plain_loop():
    rng = np.random.default_rng(0)
    boxes = rng.uniform((0, 0, 30, 8, -4), (20, 20, 50, 30, 4), (150, 5)).astype(np.float32)
    classes, scores, kept = rng.integers(2, size=150), rng.random(150), []
    shapes = [RotatedBox(*row[:4], math.degrees(row[4])) for row in boxes.tolist()]
    for n in np.argsort(-scores):
        if all(classes[n] != classes[it] or shape_iou(shapes[n], shapes[it]) <= 0.5 for it in kept):
            kept.append(n)
    assert 20 < len(kept) < 120
    assert RotatedSuppression(0.5).nms(boxes, classes, scores).tolist() == kept


def segmenter(path, corners, logits):
    rows = padded((*corners, 0.9, 0, 0, 1))
    prototypes = [np.ones_like(logits), logits]
    return ultralytics_file(
        path, rows, prototypes, shape=(1, 3, 384, 640), task="segment", end2end=True
    )


def test_padding_is_grey_and_is_taken_off_boxes_and_masks(path, fed):
    logits = np.full((96, 160), -1.0)
    logits[20:35, 30:60] = 1  # From (120, 80) to (240, 140), which is past the box on the right.
    picture = np.full((720, 1280, 3), (10, 20, 30), np.uint8)
    assert found_by(segmenter(path, (100, 62, 200, 162), logits), picture) == [
        (0, 0.9, 200, 100, 200, 200)
    ]
    rows = [[114] * 3] * 12 + [[30, 20, 10]] * 360 + [[114] * 3] * 12
    np.testing.assert_allclose(fed[-1][:, 0], rows, atol=1e-4)
    (outline,) = load_model(path).predict_shapes(picture).shapes
    assert outline.bounds == (240, 136, 400, 256)
    assert outline.area == pytest.approx(160 * 120, rel=0.02)


def test_an_odd_row_of_padding_goes_below_and_a_column_to_the_right(path, fed):
    detector = Detector.load(ultralytics_file(path, raw((0,) * 6), shape=(1, 3, 32, 32)))
    detector.detect(SQUARE[:29, :32]), detector.detect(SQUARE[:32, :29])
    for line in (fed[-2][:, 0, 0], fed[-1][0, :, 0]):
        assert np.flatnonzero(line).tolist() == [0, 30, 31]


def test_what_a_mask_says_of_the_padding_stays_out_of_the_picture(path):
    logits = np.full((96, 160), -1.0)
    logits[:3] = 100
    found = load_model(segmenter(path, (0, 0, 640, 384), logits)).predict_shapes(SQUARE[:360])
    assert found.outline.tolist() == [None] and found.shapes == [(0, 0, 640, 360)]


def test_a_large_mask_keeps_its_parts_and_holes_but_no_specks(path):
    logits = np.full((96, 160), -1.0)
    logits[13:53, 10:50] = logits[13:33, 100:120] = logits[80, 80] = 1
    logits[23:43, 20:40] = -1
    model = load_model(segmenter(path, (0, 0, 640, 384), logits))
    (outline,) = model.predict_shapes(np.zeros((1440, 2560, 3), np.uint8)).shapes
    assert sorted(map(len, outline.parts)) == [1, 2]
    assert outline.area == pytest.approx((1600 - 400 + 400) * 16**2, rel=0.03)


def test_only_the_masks_that_are_asked_for_are_traced(path, monkeypatch):
    traced = []
    monkeypatch.setattr(fitting, "trace", traced.append)
    rows = [(x, 50, 20, 20, 0.9 - x / 1000, x == 100, 1) for x in (50, 100, 150, 200)]
    model = load_model(ultralytics_file(path, raw(*rows), np.ones((1, 160, 160)), task="segment"))
    assert len(model.predict(SQUARE)) == 4 and not traced
    assert model.predict_shapes(SQUARE, None, [0], 2).xyxy[:, 0].tolist() == [40, 140]
    assert len(traced) == 2


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        (("batch", 3, "height", "width"), np.float16),
        ((1, 3, 320, 320), np.float32),
        ((4, 1, 320, 320), np.float32),
    ],
)
def test_the_input_has_its_own_type_batch_and_channels(path, fed, shape, dtype):
    metadata = {"imgsz": [320, 320], "args": {"half": True}}
    ultralytics_file(path, raw((80, 80, 40, 20, 0, 0.75)), shape=shape, dtype=dtype, **metadata)
    assert found_by(path) == [(1, 0.75, 120, 140, 80, 40)]
    assert fed[-1].shape == (320, 320, shape[1])
    assert Detector.load(path).names == ["nut", "driver's cab"]


def test_a_dynamic_size_is_height_first(path, fed):
    load_model(ultralytics_file(path, raw((0,) * 6), shape=(1, 3, "h", "w"), imgsz=[384, 640]))
    assert fed[-1].shape == (384, 640, 3)


def test_a_classifier_sees_the_middle_and_its_scores_stand_as_they_are(path, fed):
    ultralytics_file(path, [0.9, 0.1], shape=(1, 3, 224, 224), task="classify")
    picture = np.random.default_rng(0).integers(0, 256, (224, 448, 3), np.uint8)
    best = Classifier.load(path).classify(picture)[0]
    assert (best.label, best.score) == ("nut", pytest.approx(0.9))
    np.testing.assert_allclose(fed[-1], picture[:, 112:336, ::-1], atol=1e-4)


def test_rows_that_are_not_numbers_are_dropped(path):
    rows = (np.nan, 9, 9, 9, 0.9, 0), (9, 9, np.inf, 9, 0.9, 0), (9, 9, 8, 8, 0.5, 0)
    assert found_by(ultralytics_file(path, raw(*rows))) == [(0, 0.5, 5, 5, 8, 8)]


@pytest.mark.parametrize("row", [(0, 0, 9, 9, 0.9, 2), (0, 0, 9, 9, 0.9, 0.3), (0, 0, 9, 9, 40, 0)])
def test_rows_that_belie_the_metadata_are_refused(path, row):
    with pytest.raises(DarkloomError, match="gives classes or scores that an end-to-end"):
        found_by(ultralytics_file(path, padded(row), end2end=True))
