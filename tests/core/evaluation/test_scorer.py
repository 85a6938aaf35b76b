import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from hypothesis import given
from hypothesis import strategies as st

from darkloom.datasets.records import Annotation
from darkloom.evaluation.scorer import Scorer
from darkloom.inference.detection import Detection
from darkloom.vision.boxes import Box

CLASSES = ("cat", "dog", "bird")
HERE, THERE = Box(0, 0, 10, 10), Box(50, 50, 60, 60)


def seen(box, score, class_id=0):
    return Detection(CLASSES[class_id], class_id, score, tuple(box))


def score(*pictures):
    scorer = Scorer(CLASSES)
    for labels, detections in pictures:
        scorer.add(labels, detections)
    return scorer.scores()


def random_picture(random):
    """Whole-number corners and rounded scores, so that ties and exact thresholds occur."""

    def box():
        left, top, width, height = map(int, random.integers([0, 0, 4, 4], [12, 12, 20, 20]))
        return Box(left, top, left + width, top + height)

    labels = [
        Annotation(box(), int(random.integers(2)), crowd=bool(random.random() < 0.15))
        for _ in range(random.integers(9))
    ]
    guesses = [(box(), int(random.integers(3))) for _ in range(random.choice([0, 5, 400]))]
    guesses += [
        (label.box.moved(*map(int, random.integers(-1, 2, 2))), label.class_index)
        for label in labels * 2
    ]
    return labels, [seen(box, round(random.random(), 2), index) for box, index in guesses]


def coco_precisions(pictures):
    """(IoU threshold, recall, class), with -1 for a class that has no objects."""

    def entry(image, box, category, **more):
        bbox = [box.left, box.top, box.width, box.height]
        return {"image_id": image, "category_id": category + 1, "bbox": bbox, **more}

    objects, results = [], []
    for image, (labels, detections) in enumerate(pictures, 1):
        for label in labels:
            more = {"id": len(objects) + 1, "area": label.box.area, "iscrowd": int(label.crowd)}
            objects.append(entry(image, label.box, label.class_index, **more))
        results += [entry(image, Box(*d.xyxy), d.class_id, score=d.score) for d in detections]
    truth = COCO(
        {
            "images": [{"id": n + 1, "width": 40, "height": 40} for n in range(len(pictures))],
            "categories": [{"id": n, "name": name} for n, name in enumerate(CLASSES, 1)],
            "annotations": objects,
        }
    )
    evaluation = COCOeval_faster(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., 0, -1]


@given(st.integers(0, 10**6), st.integers(0, 6))
def test_scores_equal_those_of_faster_coco_eval(seed, count):
    random = np.random.default_rng(seed)
    pictures = [random_picture(random) for _ in range(count)]
    pictures.append(([Annotation(HERE, 0)], [seen(HERE, 0.5)]))
    expected, scores = coco_precisions(pictures), score(*pictures)
    assert scores.map50 == pytest.approx(expected[0][expected[0] >= 0].mean(), abs=1e-12)
    assert scores.map50_95 == pytest.approx(expected[expected >= 0].mean(), abs=1e-12)
    for index, one in enumerate(scores.classes):
        theirs = expected[..., index].mean()
        assert one.ap50_95 == (None if theirs < 0 else pytest.approx(theirs, abs=1e-12))


def test_counts_at_the_threshold():
    labels = [Annotation(HERE, 0), Annotation(THERE, 0)]
    duplicate, too_doubtful, wrong_class = seen(HERE, 0.8), seen(THERE, 0.2), seen(THERE, 0.9, 1)
    scores = score((labels, [duplicate, seen(HERE, 0.9), too_doubtful, wrong_class]))
    counts = [(one.found, one.missed, one.false_alarms) for one in scores.classes]
    assert counts == [(1, 1, 1), (0, 0, 1), (0, 0, 0)]
    assert scores.sentence == "Found 1 of 2, with 2 false alarms."
    assert scores.map50 == pytest.approx((51 + 50 * 2 / 3) / 101)


def test_a_difficult_object_is_neither_required_nor_held_against_the_detector():
    labels = [Annotation(HERE, 0), Annotation(THERE, 0, difficult=True)]
    for extra in ([], [seen(THERE, 0.9), seen(THERE, 0.8)]):
        scores = score((labels, [seen(HERE, 0.5), *extra]))
        assert (scores.map50_95, scores.missed, scores.false_alarms) == (1, 0, 0)
    inside = Box(50, 50, 53, 53)  # Only a crowd excuses a box merely for lying in it.
    assert score((labels, [seen(HERE, 0.5), seen(inside, 0.9)])).false_alarms == 1


def test_a_crowded_picture_can_score_in_full():
    boxes = [HERE.moved(20 * n, 0) for n in range(150)]
    assert score(([Annotation(b, 0) for b in boxes], [seen(b, 0.9) for b in boxes])).map50 == 1


def test_nothing_found_and_nothing_to_find_both_score_zero():
    assert score(([Annotation(HERE, 0)], [])).map50 == 0
    assert score(([], [seen(HERE, 0.9)])).map50 == score().map50 == 0
