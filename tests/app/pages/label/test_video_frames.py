import cv2
import numpy as np
import pytest

from darkloom.datasets.records import Origin, Status
from darkloom.project.captures import add_frame
from darkloom.project.edits import AddClass
from darkloom.project.project import Project
from support.labelling import click_around, shapes, statuses, stored, suggest, vertices

NUMBERS = [0, 1, 2, 4, 5, 6]


@pytest.fixture
def film(user, tmp_path):
    """A patch of 20 × 20 goes right by 8 pixels a frame. It is gone in the last."""
    random = np.random.default_rng(0)
    patch = cv2.resize(random.integers(0, 256, (5, 5, 3), np.uint8), (20, 20))
    with Project.create(tmp_path / "film") as project:
        project.apply(AddClass("part"))
        for number in NUMBERS:
            frame = np.full((90, 120, 3), 30, np.uint8)
            if number != NUMBERS[-1]:
                frame[30:50, 10 + 8 * number : 30 + 8 * number] = patch
            add_frame(project, frame, "belt", number)
        add_frame(project, frame, "other belt", 3)
    user.start(tmp_path / "film")
    user.click("Label")
    return user


def test_boxes_on_two_frames_fill_those_between_by_frame_number(film):
    film.drag(10, 30, 30, 50)
    film.drag(100, 60, 110, 80)
    film.press("I")
    film.read("First draw a box of the same class on another frame")
    film.click_row("Thumbnail strip", 4)
    film.drag(50, 30, 70, 60)
    film.click("Interpolate")
    assert [stored(film, n) for n in (1, 2, 3, 5, 6)] == [
        [("part", 18, 30, 38, 52, 1.0)],
        [("part", 26, 30, 46, 54, 1.0)],
        [("part", 42, 30, 62, 58, 1.0)],
        [],
        [],
    ]
    film.press("I")
    assert len(stored(film, 2)) == 1
    film.click("Accept all")
    assert stored(film, 2) == [("part", 26, 30, 46, 54)]
    assert statuses(film) == [Status.DONE] * 5 + [Status.UNLABELLED] * 2

    film.drag(100, 10, 110, 30)  # A second object, through frames that are done.
    film.press("I")
    assert stored(film, 2)[1] == ("part", 100, 40, 110, 60, 1.0)
    assert statuses(film)[1:4] == [Status.SUGGESTED] * 3
    film.press("Ctrl+Z")
    assert (len(stored(film, 2)), statuses(film)[2]) == (1, Status.DONE)


def test_a_tracker_carries_a_box_forward_until_the_object_is_gone(film):
    film.drag(10, 30, 30, 50)
    film.press("T")
    film.read("Suggested 4 boxes on 4 frames")
    for place, number in enumerate(NUMBERS[1:-1], 1):
        [(_, *corners, _)] = stored(film, place)
        assert corners == pytest.approx([10 + 8 * number, 30, 30 + 8 * number, 50], abs=1)
    assert stored(film, 5) == stored(film, 6) == []


def test_carried_boxes_are_a_models_if_one_that_they_come_from_is(film):
    suggest(film, (10, 30, 30, 50, 0.9))
    film.find("Track")
    film.press("T")
    film.click("Accept all")
    film.drag(100, 60, 110, 80)
    film.click_row("Thumbnail strip", 2)
    film.read("3 of 7\n")
    film.drag(100, 10, 110, 30)
    film.press("I")
    film.click("Accept all")
    boxes = film.project.boxes(film.project.pictures()[1].id)
    assert [(it.origin, it.score) for it in boxes] == [(Origin.MODEL, None), (Origin.PERSON, None)]


def test_photos_are_not_tracked(labeller):
    labeller.drag(10, 30, 30, 50)
    assert not labeller.controls("Track")
    labeller.press("T")
    labeller.read("Only the frames of a video")


def test_outlines_are_tracked_and_interpolated(film):
    film.press("P")
    click_around(film, [(10, 30), (30, 30), (10, 50), (10, 30)])
    film.press("T")
    film.read("Suggested 4 boxes")
    (tracked,) = shapes(film, 3)
    assert (*tracked.bounds, tracked.area) == pytest.approx((42, 30, 62, 50, 200), rel=0.03)
    film.press("Ctrl+Z")
    film.press("D", "D")
    click_around(film, [(26, 60), (46, 40), (26, 40), (26, 60)])
    film.press("I")
    assert [set(ring) for ring in vertices(film, 1)[0]] == [{(18, 35), (38, 35), (18, 55)}]
