"""By default, no change to a training picture makes its labels untrue."""

import cv2
import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from darkloom.datasets.formats import read_dataset
from darkloom.datasets.records import Split
from darkloom.runs.auto_augmentation import choose_augmentation
from darkloom.runs.request import Settings
from darkloom.runs.worker.rank_trainer import RankTrainer
from darkloom.tasks.detect.planning import DetectorPlanner
from darkloom.training.dataset_statistics import DatasetStatistics
from darkloom.training.ranks import ALONE
from darkloom.training.recipe import RecipeTrainer
from darkloom.training.recipe_options import Augmentation
from darkloom.vision.boxes import Box
from support.runs import tiny_run
from support.shapes import Kind, shapes_dataset

LEFT, RIGHT, UP, SQUARE = map(Kind, ("left", "right", "up", "square"))
ARROWS = {"left_arrow": LEFT, "block": SQUARE, "right_arrow": RIGHT}


def chosen(folder, kinds, each=15, **settings):
    stats = DetectorPlanner(shapes_dataset(folder, kinds, each)).stats
    return choose_augmentation(Settings(**settings), stats, Augmentation())


def anonymous(*kinds):
    return {f"type {letter}": kind for letter, kind in zip("ABC", kinds, strict=False)}


@pytest.mark.parametrize("mirror", [None, True])
def test_sided_names_swap_and_that_is_said(tmp_path, mirror):
    augmentation, reasons = chosen(tmp_path, ARROWS, mirror=mirror)
    assert augmentation == Augmentation(flipped_classes=(2, 1, 0))
    assert reasons.endswith("In those, “left_arrow” and “right_arrow” swap.")


@pytest.mark.parametrize(
    ("kinds", "each", "reason"),
    [
        ({"8": SQUARE, "0": UP}, 1, "“8” is named like a letter or a number"),
        ({"left_door": SQUARE, "roof": UP}, 1, "“left_door” has a side"),
        ({"0": SQUARE, "1": UP}, 10, "“0” is named like a letter or a number"),
        (anonymous(LEFT, RIGHT), 2, "“type A” looks different"),
        (anonymous(SQUARE, Kind("b"), Kind("d")), 10, "“type B” looks different"),
        (anonymous(Kind("R")), 10, "“type A” looks different"),
        (anonymous(Kind("ell", degrees=180), Kind("jay", degrees=180)), 48, "looks different"),
        ({"left": Kind("L"), "right": Kind("R")}, 10, "“left” looks different"),
        (anonymous(Kind("up", across=(0, 0.3)), Kind("up", across=(0.7, 1))), 15, "own side"),
    ],
    ids=lambda it: str(list(it)) if isinstance(it, dict) else None,
)
def test_classes_that_a_mirror_changes_are_not_mirrored(tmp_path, kinds, each, reason):
    augmentation, reasons = chosen(tmp_path, kinds, each)
    assert not augmentation.flip and reasons.startswith("Pictures are not mirrored, since")
    assert reason in reasons


@pytest.mark.parametrize("names", [("class 0", "type 1"), ("M6 bolt", "M8 bolt")])
def test_placeholder_names_leave_it_to_the_pictures(tmp_path, names):
    assert chosen(tmp_path, dict(zip(names, (SQUARE, UP), strict=True)), 10)[0].flip


def test_boxes_that_all_lie_a_pixel_to_one_side_give_no_class_a_side(tmp_path):
    def moved(picture):
        labels = (
            replace(it, box=Box(it.box.left - 1, it.box.top, it.box.right - 1, it.box.bottom))
            for it in picture.annotations
        )
        return replace(picture, annotations=tuple(labels))

    dataset = shapes_dataset(tmp_path, anonymous(SQUARE, UP), 15)
    stats = DatasetStatistics.of([*map(moved, dataset.pictures)], dataset.classes)
    assert choose_augmentation(Settings(), stats, Augmentation())[0].flip


def test_the_users_answer_stands(tmp_path):
    augmentation, reasons = chosen(tmp_path, anonymous(LEFT, RIGHT), mirror=True)
    assert augmentation.flip and "although “type A” looks different" in reasons
    assert chosen(tmp_path, ARROWS, mirror=False)[0] == Augmentation(flip=False)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"sides": (19, 21)}, {"sides": (25, 27)}, Augmentation(zoom=False)),
        ({"colour": (130,) * 3}, {"colour": (170,) * 3}, Augmentation(recolour=False)),
        ({"colour": (20, 110, 230)}, {"colour": (20, 130, 230)}, Augmentation(recolour=False)),
        ({"sides": (14, 16)}, {"sides": (44, 48)}, Augmentation()),
        ({"colour": (20, 20, 230)}, {"colour": (20, 230, 20)}, Augmentation()),
        ({"sides": (19, 21)}, {"sides": (25, 27), "shape": "square"}, Augmentation()),
        ({"shape": "left", "degrees": 180}, {"shape": "square", "degrees": 180}, Augmentation()),
    ],
    ids=["size", "grey", "orange", "far sizes", "far colours", "shapes too", "spun"],
)
def test_only_a_change_that_would_blur_two_classes_is_left_out(tmp_path, first, second, expected):
    kinds = anonymous(UP._replace(**first), UP._replace(**second))
    augmentation, reasons = chosen(tmp_path, kinds, 24)
    assert augmentation == expected
    assert ("“type A” and “type B” differ in" in reasons) == (expected != Augmentation())


def test_a_run_is_fed_arrows_that_point_as_their_labels_say(tmp_path, monkeypatch):
    """Only left arrows are drawn, so each right arrow is a mirror image."""
    dataset = shapes_dataset(tmp_path, {"left_arrow": Kind("left", (36, 40), across=(0.4, 0.6))})
    dataset = replace(dataset, classes=("left_arrow", "right_arrow"))
    run, seen = tiny_run(tmp_path, dataset, steps=1, batch=24, mosaic=False), set()

    def look(_, pictures, truths, progress):
        for pixels, truth in zip(pictures, truths, strict=True):
            for x, y, width, height, class_index in truth * (64, 48, 64, 48, 1):
                if y - height / 2 > 1 and y + height / 2 < 47:
                    halves = (
                        cv2.getRectSubPix(pixels, (int(width / 2), int(height)), (x + it, y)).sum()
                        for it in (-width / 4, width / 4)
                    )
                    seen.add((int(class_index), ("right", "left")[np.argmax(list(halves))]))

    monkeypatch.setattr(RecipeTrainer, "step", look)
    with RankTrainer(run, run.dataset(), "cpu", ALONE, lambda *_: None, pytest.fail) as learner:
        learner.lead(0, 0)
    assert seen == {(0, "left"), (1, "right")}


def test_a_recipe_of_the_first_format_varies_pictures_as_it_did():
    stored = b'{"mirror": true, "turn": false, "colour_matters": true, "mosaic": true}'
    augmentation = msgspec.json.decode(stored, type=Augmentation)
    assert (augmentation.flipped_classes, augmentation.zoom, augmentation.recolour) == (
        (),
        True,
        True,
    )


@pytest.mark.parametrize(
    ("folder", "swapped"), [("datasets/bccd", 0), ("suite/vhr10", 0), ("suite/carparts", 10)]
)
def test_real_pictures_are_mirrored(real_data, folder, swapped):
    dataset = read_dataset(real_data / folder).dataset
    stats = DatasetStatistics.of(dataset.labelled(Split.TRAIN), dataset.classes)
    augmentation, _ = choose_augmentation(Settings(), stats, Augmentation())
    assert augmentation == Augmentation(flipped_classes=augmentation.flipped_classes)
    assert sum(a != b for a, b in enumerate(augmentation.flipped_classes)) == swapped
