"""The commands, with a model of masks or of rotated boxes."""

import cv2
import numpy as np
import pytest

from darkloom import DarkloomError, Network, Trainer, darknet
from darkloom.project.project import Project
from darkloom.vision.shapes import Polygon, shape_iou
from support.commands import answer, darkloom, refusal
from support.outliners import MASKLESS, bar_in_cell, block_segmenter, block_turner, triangle_in_cell
from support.videos import write_video
from support.watching import block_in_cell

KINDS = [(block_segmenter, triangle_in_cell), (block_turner, bar_in_cell)]


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "photos").mkdir()
    cv2.imwrite(str(path := tmp_path / "photos" / "a.png"), block_in_cell(0))
    return path


@pytest.mark.parametrize(("model", "expected"), KINDS)
def test_pictures_and_videos_get_their_shapes(tmp_path, photo, model, expected):
    cfg, clip = model(tmp_path / "m"), write_video(tmp_path / "a.avi", [block_in_cell(0)])
    entries = answer("detect", cfg, photo, clip)
    for (found,) in (it["detections"] for it in entries):
        assert shape_iou(Polygon.from_parts([[found["outline"]]]), expected(0)) > 0.95
        assert ("angle" in found) == (model is block_turner)
    assert len(entries) == 2
    assert f"green, area {expected(0).area:.0f}" in darkloom("detect", cfg, photo).stdout


@pytest.mark.parametrize(("model", "expected"), KINDS)
def test_label_files_come_back_as_scored_shapes(tmp_path, photo, model, expected):
    cfg = model(tmp_path / "m")
    cv2.imwrite(str(photo), block_in_cell(0, (0, 220, 0)) | block_in_cell(5, MASKLESS))
    score = answer("detect", cfg, photo, "--labels", photo.parent)[0]["detections"][1]["score"]
    darkloom("import", tmp_path / "project", photo.parent)
    with Project.open(tmp_path / "project") as project:
        first, maskless = sorted(project.boxes(1), key=lambda it: it.box)
    assert type(first.outline) is type(maskless.outline) is type(expected(0))
    assert shape_iou(first.outline, expected(0)) > 0.98
    assert first.score == pytest.approx(score, abs=1e-5) and score < 0.95


@pytest.mark.parametrize(("model", "name"), [(block_segmenter, "mask"), (block_turner, "angle")])
def test_darknets_ways_refuse_what_darknet_lacks(tmp_path, photo, monkeypatch, model, name):
    monkeypatch.chdir(tmp_path)
    weights = (cfg := model(tmp_path / "m")).with_suffix(".weights")
    assert f"yolo_{name}" in darkloom("summary", cfg, "--plan").stdout
    assert f"Darknet has no [yolo_{name}]" in refusal("darknet", "detect", cfg, weights, photo)
    with pytest.raises(DarkloomError, match=r"Use `darkloom detect`"):
        darknet.load_net_custom(cfg, weights)
    with pytest.raises(DarkloomError, match=r"Use `darkloom train`"):
        Trainer(Network.load(cfg, weights)).step(np.zeros((1, 3, 24, 32)), np.zeros((1, 1, 5)))
