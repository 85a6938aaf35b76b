"""A project's ONNX files: their list, and the shapes that Pre-label takes from them."""

import math
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from darkloom import DarkloomError
from darkloom.datasets.records import Split
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.edits.bulk_edits import AcceptSuggestions
from darkloom.project.onnx_models import adopt_onnx, keep_threshold, load_onnx, onnx_models
from darkloom.project.project import Project
from darkloom.project.suggestions.prelabelling import SuggestingModel, prelabel
from darkloom.vision.shapes import RotatedBox
from support.blocks import blocks_dataset
from support.labels import project_of
from support.onnx_files import finder_of, padded, ultralytics_file

BOX = (10, 10, 50, 40, 0.9, 0)


@pytest.fixture
def project(tmp_path):
    blocks_dataset(tmp_path / "in", train=1, val=0)
    with project_of(tmp_path / "project", tmp_path / "in") as project:
        project.apply(Compound([AddClass("part"), SetSplit([1], Split.TRAIN)]))
        yield project


def suggested(project, path, **changes):
    model = replace(SuggestingModel.load(project, path, "cpu"), **changes)
    prelabel(project, model, {0: 1, 1: 1})
    return project.boxes(1)


def test_crossed_boxes_are_both_stored_and_both_accepted(project, tmp_path):
    turns = (0.9, 0, math.pi / 4), (0.8, 0, -math.pi / 4), (0.7, 1, math.pi / 4)
    path = finder_of(tmp_path / "a.onnx", [(60, 45, 100, 10, *it) for it in turns], task="obb")
    first, second = suggested(project, path)  # The third became the first's class, and its double.
    assert isinstance(first.outline, RotatedBox) and first.run == "a.onnx"
    assert (first.outline.angle, second.outline.angle) == pytest.approx((45, -45))
    project.apply(AcceptSuggestions([1], 0.5))
    assert [it.score for it in project.boxes(1)] == [None, None]


@pytest.mark.parametrize(
    ("choice", "box", "area"),
    [({}, (20, 20, 50, 30), 300), ({"with_outlines": False}, BOX[:4], 1200)],
)
def test_a_mask_is_a_polygon_at_the_labels_size_or_only_a_box(project, tmp_path, choice, box, area):
    logits = np.full((1, 90, 120), -1.0)
    logits[0, 20:30, 20:50] = 1
    metadata = {"shape": (1, 3, 90, 120), "task": "segment", "end2end": True}
    path = ultralytics_file(tmp_path / "a.onnx", padded((*BOX, 1)), logits, **metadata)
    cv2.imwrite(str(project.pictures()[0].path), np.zeros((180, 240, 3), np.uint8))
    (stored,) = suggested(project, path, **choice)
    assert stored.box == box
    assert stored.shape.area == pytest.approx(area, rel=0.05)


def test_a_file_within_the_project_moves_with_it_and_keeps_its_threshold(tmp_path):
    blocks_dataset(tmp_path / "in", train=1, val=0)
    with project_of(tmp_path / "project", tmp_path / "in") as project:
        outside, inside = (finder_of(it / "a.onnx", [BOX]) for it in (tmp_path, project.folder))
        for path in (outside, inside, outside):
            adopt_onnx(project, path)
        keep_threshold(project, inside, 0.6)
    with Project.open(shutil.move(tmp_path / "project", tmp_path / "moved")) as project:
        listed = onnx_models(project)
        assert listed == [it.resolve() for it in (tmp_path / "moved/a.onnx", outside)]
        assert [load_onnx(project, it).manifest.threshold for it in listed] == [0.6, 0.25]


def test_a_classifier_is_no_use_to_a_project_of_shapes(project, tmp_path):
    path = ultralytics_file(tmp_path / "a.onnx", [0.9, 0.1], task="classify")
    with pytest.raises(DarkloomError, match="is a classifier, and this project needs a detector"):
        SuggestingModel.load(project, path, "cpu")
    assert onnx_models(project) == []
