import cv2
import numpy as np
import pytest

from darkloom.vision.boxes import Box, pairwise_iou
from darkloom.vision.following import Follower, nearest_pairs

PART = np.random.default_rng(0).integers(0, 256, (6, 6, 3), np.uint8)


def frame_with(*boxes):
    frame = np.full((300, 400, 3), 90, np.uint8)
    for box in boxes:
        part = cv2.resize(PART, (60, 60))
        place = np.array([[box.width / 60, 0, box.left], [0, box.height / 60, box.top]])
        cv2.warpAffine(part, place, (400, 300), frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frame


@pytest.mark.parametrize(("step", "growth"), [(0.3, 1), (12, 1), (4, 1.025)])
def test_an_object_is_followed_when_slow_fast_or_coming_closer(step, growth):
    path = [Box.around(60 + step * n, 150, 50 * growth**n, 40 * growth**n) for n in range(25)]
    follower = Follower(frame_with(path[0]), path[0])
    found = [follower.follow(frame_with(box)) for box in path[1:]]
    assert np.diag(pairwise_iou(path[1:], found)).min() > 0.75


def test_the_nearest_look_alike_is_taken_until_it_leaves_the_picture():
    def belt(n):
        return [Box.around(330 + 10 * n - gap, 150, 40, 40) for gap in (0, 44)]

    follower = Follower(frame_with(*belt(0)), belt(0)[0])
    for n in range(1, 6):
        assert follower.follow(frame_with(*belt(n))) == pytest.approx(belt(n)[0], abs=2)
    assert follower.follow(frame_with()) is None


def test_a_blank_patch_is_not_followed():
    assert Follower(frame_with(), Box(10, 10, 50, 50)).follow(frame_with()) is None


def test_pairs_are_one_to_one_and_closest_first():
    first, second = ([Box.around(x, 0, 4, 4) for x in xs] for xs in ([0, 10, 50], [9, 3]))
    assert nearest_pairs(first, second) == [(1, 0), (0, 1)]
    assert nearest_pairs([], second) == []
