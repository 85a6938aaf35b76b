"""Masks and rotated boxes, from frame to frame."""

import itertools

import numpy as np
import pytest

from darkloom.inference.instance_masks import InstanceMask
from darkloom.inference.prediction import Prediction, outline_column
from darkloom.live.frame_results import LiveSettings
from darkloom.live.pipeline import Pipeline
from darkloom.live.regions import Region
from darkloom.live.tracking import MotionTracker
from darkloom.runs.loading import load_model
from darkloom.stations.events import EventMaker
from darkloom.vision.shapes import Polygon, RotatedBox, shape_iou
from darkloom.vision.video import Frame
from support.outliners import FAINT, bar_in_cell, block_segmenter, block_turner, triangle_in_cell
from support.watching import block_in_cell

KINDS = [(block_segmenter, triangle_in_cell), (block_turner, bar_in_cell)]


def test_a_mask_is_traced_once_and_only_when_it_is_shown(tmp_path, monkeypatch):
    traced, parts = [], InstanceMask.parts
    monkeypatch.setattr(InstanceMask, "parts", lambda it: traced.append(it) or parts(it))
    pipeline = Pipeline(load_model(block_segmenter(tmp_path / "m")), usual := LiveSettings())
    result = pipeline.process(Frame(block_in_cell(1) | block_in_cell(5, FAINT), 0, 0, 0))
    assert len(result.prediction) == 2 and not result.shown(LiveSettings(hidden={"green"}))
    assert not traced
    assert len(result.marks(usual)) == len(result.shown(usual)) == len(traced) == 1
    _, faint = result.marks(LiveSettings(threshold=0.1))
    assert shape_iou(faint.outline, triangle_in_cell(5)) > 0.98 and len(traced) == 2


@pytest.mark.parametrize(("model", "expected"), KINDS)
def test_the_mirror_flips_the_shapes_with_the_picture(tmp_path, model, expected):
    pipeline = Pipeline(load_model(model(tmp_path / "m")), settings := LiveSettings(mirror=True))
    (mark,) = pipeline.process(Frame(block_in_cell(1), 0, 0, 0)).marks(settings)
    flipped = Polygon.from_parts([[expected(1).parts[0][0] * (-1, 1) + (160, 0)]])
    assert shape_iou(mark.outline, flipped) > 0.98


@pytest.mark.parametrize(("model", "expected"), KINDS)
def test_an_event_has_the_shape_of_what_crossed(tmp_path, model, expected):
    settings = LiveSettings(regions=(Region("Line", ((0.5, 1), (0.5, 0))),))
    pipeline = Pipeline(load_model(model(tmp_path / "m")), settings)
    results = [pipeline.process(Frame(block_in_cell(n), n, n / 30, 0)) for n in range(6)]
    (event,) = (it.event for result in results for it in EventMaker("", "").events_of(result))
    assert shape_iou(Polygon.from_parts([[event.outline]]), expected(4)) > 0.98
    assert event.area == pytest.approx(expected(4).area, rel=0.02)
    assert event.angle == (45 if model is block_turner else None)


def test_crossed_boxes_keep_their_ids_though_they_share_their_bounds():
    tracker, seen = MotionTracker(itertools.count(1)), set()
    rising = RotatedBox(0, 80, 100, 10, -45)
    # One box, as a model may give it from frame to frame.
    falling = [RotatedBox(0, 80, *it) for it in ((100, 10, 45), (10, 100, -45), (100, 10, 225))]
    for n in range(9):
        way = (-1) ** n  # They take turns to score best.
        boxes = [it.moved(60 + 4 * n, 0) for it in (rising, falling[n % 3])][::way]
        columns = np.zeros(2, int), np.array([0.9, 0.8]), np.array([it.bounds for it in boxes])
        found = Prediction(["rod"], *columns, outline=outline_column(boxes))
        seen.add(tuple(tracker.update(found, n / 30, 0.25)[::way]))
    assert seen - {(0, 0)} in ({(1, 2)}, {(2, 1)})
