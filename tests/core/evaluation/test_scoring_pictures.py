import cv2
import numpy as np
import pytest

from darkloom.errors import DarkloomError
from darkloom.evaluation import pictures as scoring
from support.blocks import CLASSES, blocks_dataset
from support.scoring import detect_by_colour, score_pictures


@pytest.fixture
def pictures(tmp_path):
    return blocks_dataset(tmp_path, train=0, val=6).pictures


def test_unusable_pictures_are_left_out_and_reported(pictures):
    pictures[1].path.unlink()
    cv2.imwrite(pictures[2].file, np.zeros((120, 90, 3), np.uint8))
    scores = score_pictures(detect_by_colour, pictures, CLASSES)
    assert (scores.pictures, scores.found, scores.map50_95) == (4, 8, 1)
    assert "2 of 6" in scores.notes[0] and pictures[1].path.name in scores.notes[0]
    with pytest.raises(DarkloomError, match="None of the pictures"):
        score_pictures(detect_by_colour, pictures[1:3], CLASSES)


def test_boxes_follow_a_picture_that_was_only_enlarged(pictures):
    larger = cv2.imread(pictures[0].file).repeat(2, axis=0).repeat(2, axis=1)
    cv2.imwrite(pictures[0].file, larger)
    assert score_pictures(detect_by_colour, pictures, CLASSES).map50_95 == 1


def test_validation_scores_a_capped_sample_at_the_networks_size(pictures, monkeypatch):
    monkeypatch.setattr(scoring, "VALIDATION_PICTURES", 3)
    pictures[4].path.write_bytes(b"")
    faults = []
    validation = scoring.ValidationSet(pictures, CLASSES, (64, 160), faults.append)
    scores = validation.score(detect_by_colour)
    assert [fault.path for fault in faults] == [pictures[4].path]
    assert (scores.pictures, scores.map50) == (2, 1)
    assert scores.map50_95 > 0.85
