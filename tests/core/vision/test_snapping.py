import cv2
import numpy as np
import pytest

from darkloom.datasets.formats import read_dataset
from darkloom.vision.boxes import Box, pairwise_iou
from darkloom.vision.pictures import read_picture
from darkloom.vision.snapping import snap

REAL_SETS = ["bccd", "raccoon", "coco-val50"]


def noise(width, height):
    return np.random.default_rng(0).integers(100, 112, (height, width, 3), np.uint8)


@pytest.mark.parametrize("scale", [1, 8])
@pytest.mark.parametrize("margins", [(5, 5, 5, 5), (2, 14, 18, 3), (40, 10, 10, 10)])
def test_a_disc_on_a_plain_ground_is_found_to_a_fiftieth(scale, margins):
    picture = noise(160 * scale, 120 * scale)
    cv2.circle(picture, (45 * scale, 60 * scale), 30 * scale, (40, 60, 200), -1)
    disc = np.array([15, 30, 75, 90]) * scale + [0, 0, 1, 1]
    loose = Box(*disc + np.array(margins) * [-scale, -scale, scale, scale])
    assert snap(picture, loose.clipped(160 * scale, 120 * scale)) == pytest.approx(
        disc, abs=1.2 * scale
    )


@pytest.mark.parametrize(
    "box", [Box(20, 20, 90, 70), Box(0, 0, 160, 120), Box(5, 5, 6, 90), Box(0, 50, 160, 55)]
)
def test_where_there_is_nothing_a_box_is_left_alone(box):
    assert snap(noise(160, 120), box) is None
    assert snap(np.zeros((120, 160, 3), np.uint8), box) is None


@pytest.mark.parametrize("seed", range(3))
def test_a_tight_box_keeps_a_rim_that_looks_like_the_background(seed):
    clutter = np.random.default_rng(seed).integers(60, 200, (12, 16, 3), np.uint8)
    picture, tight = cv2.resize(clutter, (160, 120)), Box(44, 24, 117, 97)
    cv2.circle(picture, (80, 60), 36, (130, 130, 130), -1)
    cv2.circle(picture, (80, 60), 32, (40, 60, 200), -1)
    assert snap(picture, tight) is None
    assert snap(picture, tight, insist=True).area < 0.9 * tight.area


def real_boxes(real_data, name):
    pictures = read_dataset(real_data / "datasets" / name).dataset.pictures
    for picture in [p for p in pictures if p.annotations and p.split != "test"][1::2][:8]:
        yield picture, max((a.box for a in picture.annotations), key=lambda box: box.area)


def test_most_of_peoples_real_boxes_stay_where_they_are(real_data):
    boxes = [it for name in REAL_SETS for it in real_boxes(real_data, name)]
    assert sum(snap(read_picture(p.path), true) is None for p, true in boxes) >= 0.75 * len(boxes)


@pytest.mark.parametrize("name", REAL_SETS)
def test_loosened_real_boxes_come_closer_to_peoples_in_two_tries(real_data, name):
    random, gains = np.random.default_rng(1), []
    for picture, true in real_boxes(real_data, name):
        slack = random.uniform(0.03, 0.25, 4) * [-true.width, -true.height, true.width, true.height]
        loose = Box(*true + slack).clipped(picture.width, picture.height)
        pixels = read_picture(picture.path)
        tight = snap(pixels, loose) or snap(pixels, loose, insist=True) or loose
        before, after = pairwise_iou(true, [loose, tight])[0]
        gains.append(after - before)
    assert np.mean(gains) > 0.03
