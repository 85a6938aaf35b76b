import cv2
import numpy as np
import pytest

from darkloom.datasets.records import Dataset, Split
from darkloom.errors import DarkloomError
from darkloom.progress import unwatched
from darkloom.runs.scoring import RunScoring
from support.blocks import CLASSES, blocks_dataset
from support.scoring import blank_run, detect_by_colour, detector_of, score_pictures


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


def test_only_a_file_that_has_changed_is_looked_at_again(pictures, tmp_path):
    looks = []
    detector = detector_of(lambda *given: looks.append(1) or detect_by_colour(*given))
    dataset = Dataset(CLASSES, pictures)
    run = blank_run(tmp_path / "run", CLASSES)
    scoring = RunScoring(run, lambda _: detector)
    scoring.review(dataset, Split.VAL, CLASSES, unwatched)
    cv2.imwrite(pictures[0].file, np.zeros((90, 120, 3), np.uint8))
    scores = scoring.review(dataset, Split.VAL, CLASSES, unwatched).at(0.5).scores
    assert (len(looks), scores.missed) == (7, 2)
