import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from hypothesis import given
from hypothesis import strategies as st

from darkloom import Detection
from darkloom.datasets.records import Annotation, Origin
from darkloom.evaluation.average_precision import THRESHOLDS
from darkloom.evaluation.confusion import Confusion, in_cell
from darkloom.evaluation.mistakes import Mistake, at_threshold
from darkloom.evaluation.sample_size import wilson_interval
from darkloom.tasks.detect.scoring import DetectionScorer
from darkloom.vision.boxes import Box
from support.scoring import prediction_of

CLASSES = ("cat", "dog", "bird")
HERE, THERE = Box(0, 0, 10, 10), Box(50, 50, 60, 60)


def seen(box, score, class_id=0):
    return Detection(CLASSES[class_id], class_id, score, tuple(box))


def judge(*pictures):
    scorer = DetectionScorer(CLASSES)
    for number, (labels, detections) in enumerate(pictures):
        scorer.add(labels, prediction_of(detections, CLASSES), number)
    return scorer, scorer.mistakes()


def score(*pictures):
    return judge(*pictures)[0].scores(0.25)


def doubt(scores):
    return scores.sample_size_warning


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


@given(st.integers(0, 10**6))
def test_curves_equal_those_of_faster_coco_eval(seed):
    random = np.random.default_rng(seed)
    pictures = [random_picture(random), ([Annotation(HERE, 0)], [seen(HERE, 0.5)])]
    expected, ranking = coco_precisions(pictures)[0], judge(*pictures)[0].ranking
    assert ranking.classes[0].precisions[0] == pytest.approx(expected[:, 0], abs=1e-12)
    assert ranking.mean_precisions() == pytest.approx(expected[:, expected[0] >= 0].mean(axis=1))


@given(st.integers(0, 10**6), st.sampled_from(THRESHOLDS.tolist()))
def test_mistakes_and_confusion_add_up_to_scoring_afresh_at_the_threshold(seed, threshold):
    random = np.random.default_rng(seed)
    pictures = [random_picture(random) for _ in range(2)]
    kept = [(labels, [d for d in found if d.score >= threshold]) for labels, found in pictures]
    afresh = judge(*kept)[0].scores(0)
    scorer, table = judge(*pictures)
    mistakes = at_threshold(table, threshold)
    confusion = Confusion.of(scorer.scores(threshold), mistakes, scorer.mistake_kinds)
    matrix = confusion.matrix([0, 1, 2])
    for index, one in enumerate(afresh.classes):
        assert np.sum(mistakes["label_class"] == index) == one.missed
        assert np.sum(mistakes["found_class"] == index) == one.false_alarms
        assert matrix[index].sum() == one.labels
        assert matrix[:, index].sum() == one.found + one.false_alarms
    for (labelled, detected), count in confusion.cells.items():
        assert labelled == detected or len(in_cell(mistakes, labelled, detected)) == count
    assert confusion.matrix([0]).sum() == matrix.sum() - matrix[1, 1] - matrix[2, 2]


def test_each_kind_of_mistake_comes_and_goes_with_the_threshold():
    a, b, c, d = (HERE.moved(100 * n, 0) for n in range(4))
    labels = [Annotation(box, 0) for box in (a, b, c)]
    found = [seen(a, 0.8, 1), seen(a, 0.2), seen(b.moved(4, 0), 0.6), seen(d, 0.4)]
    _, table = judge((labels, found))

    def at(threshold):
        mistakes = map(Mistake.of, at_threshold(table, threshold))
        return {mistake.place: mistake.kind.words("box") for mistake in mistakes}

    assert at(0.9) == {a: "missed", b: "missed", c: "missed"}
    assert at(0.5) == {a: "wrong class", b: "loose box", c: "missed"}
    assert at(0.2) == {a: "false alarm", b: "loose box", c: "missed", d: "false alarm"}


def test_planted_label_errors_come_before_the_detectors_own_mistakes():
    boxes = [HERE.moved(20 * n, 0) for n in range(30)]
    labels = [Annotation(box, 0) for box in boxes[2:]] + [Annotation(boxes[1], 1)]
    found = [seen(box, 0.9 - n / 100) for n, box in enumerate(boxes[:-2])]
    own_mistakes = [seen(THERE, 0.55), seen(boxes[2].moved(1, 1), 0.85)]
    _, table = judge((labels, found + own_mistakes))
    mistakes = [Mistake.of(row) for row in at_threshold(table, 0.3)]
    assert [mistake.is_suspect for mistake in mistakes] == [True] * 2 + [False] * 4
    assert [mistake.place for mistake in mistakes[:2]] == boxes[:2]


@given(st.integers(0, 10**6))
def test_no_threshold_has_a_better_f1_than_the_best(seed):
    random = np.random.default_rng(seed)
    scorer, _ = judge(random_picture(random), ([Annotation(HERE, 0)], [seen(HERE, 0.5)]))

    def f1(threshold):
        scores = scorer.scores(threshold)
        return 2 * scores.found / (2 * scores.found + scores.missed + scores.false_alarms)

    assert f1(scorer.scores().threshold) == max(map(f1, THRESHOLDS))


def test_the_best_threshold_keeps_clear_of_both_edges_of_a_gap():
    scorer, _ = judge(([Annotation(HERE, 0)], [seen(HERE, 0.9), seen(THERE, 0.1)]))
    assert scorer.scores().threshold == pytest.approx(0.5, abs=0.011)


def test_few_pictures_or_few_of_a_class_are_warned_of():
    four = [HERE.moved(20 * n, 0) for n in range(4)]
    picture = [Annotation(box, 0) for box in four], [seen(box, 0.9) for box in four[:3]]
    assert "8 objects on 2 pictures" in doubt(score(*[picture] * 2))
    assert doubt(score(*[picture] * 30)) is None
    assert doubt(score(*[picture] * 30, ([Annotation(HERE, 2)], []))).endswith(": bird.")
    for end in wilson_interval(6, 8):  # Each is 1.96 of its own standard errors from 6 in 8.
        assert abs(end - 0.75) == pytest.approx(1.96 * (end * (1 - end) / 8) ** 0.5)


@pytest.mark.parametrize(
    ("pictures", "objects", "found", "words"),
    [
        (4, 1024, 0, "only 4 pictures, the share found could be anywhere from 0% to 49%."),
        (4, 100, 100, "only 4 pictures, the share found could be anywhere from 51% to 100%."),
        (1, 1, 1, "only 1 object on 1 picture, the share found could be anywhere from 21% to"),
    ],
)
def test_the_doubt_names_what_is_few_and_counts_a_picture_once(pictures, objects, found, words):
    boxes = [HERE.moved(20 * n, 0) for n in range(objects)]
    picture = [Annotation(box, 0) for box in boxes], [seen(box, 0.9) for box in boxes[:found]]
    assert words in doubt(score(*[picture] * pictures))


def test_a_label_that_is_the_models_own_box_counts_as_proposed_whatever_its_origin():
    own, close, whole = HERE.moved(0.37, 0), HERE.moved(20.37, 0), HERE.moved(40, 0)
    found = [seen(box, 0.9) for box in (own.moved(0.001, 0), close.moved(0.2, 0), whole)]
    assert score(([Annotation(it, 0) for it in (own, close, whole)], found)).proposed_labels == 1


def test_a_score_counts_the_labels_to_be_found_that_a_model_proposed():
    labels = [Annotation(HERE.moved(20 * n, 0), 0, origin=it) for n, it in enumerate(Origin)]
    scores = score(([*labels, Annotation(THERE, 0, difficult=True, origin=Origin.MODEL)], []))
    assert scores.warnings[0].startswith("A model proposed 1 of the 3 labels scored.")
    assert not any("model" in it for it in score((labels[:2], [])).warnings)
