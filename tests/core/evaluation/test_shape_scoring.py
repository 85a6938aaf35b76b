"""Scores of masks and rotated boxes, held to libraries that share no geometry with ours."""

import dataclasses
import json
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import shapely
from faster_coco_eval import COCO, COCOeval_faster
from faster_coco_eval.core import mask as run_lengths
from msgspec import structs

from darkloom.datasets.records import Annotation, Picture
from darkloom.evaluation.mistakes import Mistake, MistakeKind, at_threshold
from darkloom.evaluation.overlaps import overlaps
from darkloom.inference.prediction import Prediction, outline_column
from darkloom.progress import unwatched
from darkloom.runs.scoring import Scoring
from darkloom.tasks.detect.scoring import DetectionScorer
from darkloom.tasks.rotate.scoring import RotatedBoxScorer
from darkloom.tasks.segment.scoring import MaskScorer
from darkloom.vision.boxes import Box, as_corners
from darkloom.vision.masks import trace
from darkloom.vision.shapes import Polygon, RotatedBox, ShapeKind, within
from support.shared import SHARED

CLASSES, SIDE = ("cat", "dog"), 32
WHOLE = Box(0, 0, SIDE, SIDE)
TRIANGLE = Polygon.from_parts([[[(0.3, 0.3), (20.3, 0.3), (0.3, 20.3)]]])
CARPARTS = SHARED / "data/suite/carparts/val/_annotations.coco.json"


def label_of(outline, class_index=0, **more):
    return Annotation(outline.bounds, class_index, outline=outline, **more)


def found_as(rows, names=CLASSES, box=None):
    """Each row is an outline or None, a class and a score."""
    outlines, classes, scores = zip(*rows, strict=True) if rows else ((), (), ())
    boxes = as_corners([box or (it.bounds if it else WHOLE) for it in outlines])
    columns = np.array(classes, np.intp), np.array(scores, float), boxes
    return Prediction(names, *columns, outline=outline_column(outlines))


def scored(scorer, labels, found):
    scorer.add(labels, found, 0)
    return scorer.scores(0.25), [Mistake.of(it) for it in at_threshold(scorer.mistakes(), 0.25)]


def coco_precisions(dataset, results):
    truth = COCO(dataset)
    evaluation = COCOeval_faster(truth, truth.loadRes(results), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., 0, -1]


def random_mask(random):
    """Up to three slabs, which may be apart, with specks and holes."""
    mask = np.zeros((SIDE, SIDE), bool)
    for left, top, width, height in random.integers(2, 16, (random.integers(1, 4), 4)):
        mask[top : top + height, left : left + width] = True
    return mask ^ (random.random(mask.shape) < 0.01)


def coco_entry(image, mask, class_index, **more):
    encoded = run_lengths.encode(np.asfortranarray(mask, np.uint8))
    return {"image_id": image, "category_id": class_index, "segmentation": encoded, **more}


@pytest.mark.parametrize("seed", range(4))
def test_mask_precisions_equal_those_of_faster_coco_eval(seed):
    random, scorer, objects, results = np.random.default_rng(seed), MaskScorer(CLASSES), [], []
    outlines = []
    for image in range(5):
        truth = [(random_mask(random), n % 2, n == 4) for n in range(image + 2)]
        masks = [(random_mask(random), 0), (np.zeros((SIDE, SIDE), bool), 1)]
        for mask, index, _ in truth * 2:
            moved = np.roll(mask, random.integers(2), random.integers(2))
            masks.append((moved & (np.arange(SIDE) < random.integers(10, 40)), index))
        guesses = [(mask, index, round(random.random(), 1)) for mask, index in masks]
        for mask, index, crowd in truth:
            more = {"id": len(objects) + 1, "area": int(mask.sum()), "iscrowd": int(crowd)}
            objects.append(coco_entry(image, mask, index, **more))
        results += [coco_entry(image, mask, index, score=score) for mask, index, score in guesses]
        labels = [label_of(trace(mask), index, crowd=crowd) for mask, index, crowd in truth]
        scorer.add(labels, found_as([(trace(mask), *rest) for mask, *rest in guesses]))
        outlines += [it.outline for it in labels]
    dataset = {
        "images": [{"id": n, "width": SIDE, "height": SIDE} for n in range(5)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(CLASSES)],
        "annotations": objects,
    }
    ours = np.stack([one.precisions for one in scorer.ranking.classes], axis=2)
    assert ours == pytest.approx(coco_precisions(dataset, results), abs=1e-12)
    assert 0.1 < ours.mean() < 0.9
    assert any(it.parts[1:] for it in outlines) and any(p[1:] for it in outlines for p in it.parts)


@pytest.mark.skipif(not CARPARTS.exists(), reason="needs the shared data")
def test_real_polygons_score_as_their_pixels_do_in_faster_coco_eval():
    """It counts pixels and we measure areas, so a few matches fall the other way."""
    dataset, random = json.loads(CARPARTS.read_text()), np.random.default_rng(0)
    places = {it["id"]: place for place, it in enumerate(dataset["categories"])}
    names, results = [it["name"] for it in dataset["categories"]], []
    scorer = MaskScorer(names)
    for image in dataset["images"]:
        labels, rows = [], []
        for entry in (it for it in dataset["annotations"] if it["image_id"] == image["id"]):
            outline = Polygon.from_parts([ring] for ring in entry["segmentation"])
            labels.append(label_of(outline, places[entry["category_id"]]))
            moved = outline.moved(*random.normal(0, 0.08 * outline.area**0.5, 2))
            seen = shapely.clip_by_rect(moved.geometry, 0, 0, image["width"], image["height"])
            guess, score = Polygon.from_geometry(seen), random.random()
            rows.append((guess, labels[-1].class_index, score))
            rings = [part[0].ravel().tolist() for part in guess.parts]
            pixels = run_lengths.frPyObjects(rings, image["height"], image["width"])
            own = {"segmentation": run_lengths.merge(pixels), "score": score}
            results.append({key: entry[key] for key in ("image_id", "category_id")} | own)
        scorer.add(labels, found_as(rows, names))
    theirs, scores = coco_precisions(dataset, results), scorer.scores()
    assert scores.map50 == pytest.approx(theirs[0][theirs[0] >= 0].mean(), abs=0.001)
    assert scores.map50_95 == pytest.approx(theirs[theirs >= 0].mean(), abs=0.001)
    assert 0.3 < scores.map50_95 < 0.8


def opencv_iou(first, second):
    """Not by `rotatedRectangleIntersection`, which merges close corners and so loses area."""
    rects = [((it.x, it.y), (it.width, it.height), it.angle) for it in (first, second)]
    shared, _ = cv2.intersectConvexConvex(*map(cv2.boxPoints, rects))
    return shared / (first.area + second.area - shared)


def test_rotated_iou_equals_opencvs():
    rows = np.random.default_rng(0).uniform((0, 0, 2, 2, -180), (40, 40, 60, 30, 180), (60, 5))
    boxes = [RotatedBox(*row) for row in rows.tolist()]
    found, labels = found_as([(it, 0, 0.5) for it in boxes[:30]]), [*map(label_of, boxes[30:])]
    expected = np.array([[opencv_iou(a, b) for b in boxes[30:]] for a in boxes[:30]])
    assert overlaps(found, labels, ShapeKind.ROTATED).iou == pytest.approx(expected, abs=1e-5)
    assert 0.2 < (expected > 0).mean() < 0.9


def test_crossed_boxes_are_two_objects_though_their_bounds_are_one():
    one, crossed = (RotatedBox(100, 100, 100, 10, angle) for angle in (45, -45))
    found, labels = found_as([(crossed, 0, 0.9)]), [label_of(one)]
    iou = overlaps(found, labels, ShapeKind.ROTATED).iou.item()
    assert iou == pytest.approx(opencv_iou(one, crossed), abs=1e-5)
    assert iou == pytest.approx(0.0526, abs=1e-4)
    assert scored(DetectionScorer(CLASSES), labels, found)[0].map50_95 == 1
    assert scored(RotatedBoxScorer(CLASSES), labels, found)[0].map50 == 0
    both = found_as([(crossed, 0, 0.9), (one, 0, 0.8)])
    assert scored(RotatedBoxScorer(CLASSES), [*labels, label_of(crossed)], both)[0].map50_95 == 1


def test_a_polygon_counts_as_its_smallest_rectangle_and_a_box_without_area_is_missed():
    turned = RotatedBox(50, 50, 60, 20, 30)
    notched = Polygon.from_parts([[[*turned.corners, (50, 50)]]])
    labels = [label_of(notched), Annotation(Box(50, 50, 50, 50), 1)]
    found = found_as([(turned, 0, 0.9), (turned, 1, 0.1)])
    scores, _ = scored(RotatedBoxScorer(CLASSES), labels, found)
    assert [one.ap50_95 for one in scores.classes] == [1, 0]


def test_a_mask_need_not_follow_a_rotated_box_out_of_the_picture():
    label = Annotation(Box(0, 0, 10, 10), 0, outline=RotatedBox(-5, 5, 30, 10, 0))
    found = found_as([(trace(np.ones((10, 10))), 0, 0.9)])
    assert scored(MaskScorer(CLASSES), [label], found)[0].map50_95 == 1


def test_a_label_without_an_outline_is_matched_by_its_box_and_a_note_says_so():
    labels, scorer = (Annotation(TRIANGLE.bounds, 0), label_of(TRIANGLE, 1)), MaskScorer(CLASSES)
    scores, _ = scored(scorer, labels, found_as([(TRIANGLE, 0, 0.9), (TRIANGLE, 1, 0.9)]))
    assert scores.map50_95 == 1
    picture = Picture("a.png", SIDE, SIDE, annotations=labels)
    assert scorer.label_notes([picture])[0].startswith("1 of the 2 labels has no outline")
    assert not scorer.label_notes([structs.replace(picture, annotations=labels[1:])])


@pytest.mark.parametrize("mask", [None, TRIANGLE.scaled(0.3, 0.3), TRIANGLE.scaled(0.6, 0.6)])
def test_a_bad_mask_in_the_right_box_is_one_mistake_that_casts_no_doubt_on_the_label(mask):
    scorer = MaskScorer(CLASSES)
    for _ in range(3):
        scorer.add([label_of(TRIANGLE)], found_as([(TRIANGLE, 0, 0.7)]))
    found = found_as([(mask, 0, 0.95)], box=TRIANGLE.bounds)
    _, [mistake] = scored(scorer, [label_of(TRIANGLE)], found)
    assert (mistake.kind, mistake.is_suspect) == (MistakeKind.LOOSE_BOX, False)
    assert (mistake.label_outline, mistake.found_outline) == (TRIANGLE, mask)


def test_a_label_that_is_the_models_own_mask_counts_as_proposed():
    found = found_as([(TRIANGLE, 0, 0.9)], box=WHOLE)
    labels = label_of(TRIANGLE), label_of(TRIANGLE.moved(0.2, 0))
    assert [scored(MaskScorer(CLASSES), [it], found)[0].proposed_labels for it in labels] == [1, 0]


def test_only_the_outlines_that_can_matter_are_traced(tmp_path):
    """The model is surer of a class that is not scored, and then sees objects everywhere."""
    outlines = [TRIANGLE.moved(30 * (n % 30), 30 * (n // 30)) for n in range(900)]
    names, traced = ("cat", "foreign"), []
    rows = [(it, 1, 0.99) for it in outlines] + [(it, 0, 0.9) for it in outlines]
    everything = found_as(rows, names)

    def predict_shapes(pixels, threshold, class_ids, most):
        traced.append(len(found := everything[everything.rows_of(class_ids)[:most]]))
        return found

    predictor = SimpleNamespace(
        read=lambda _: np.empty((900, 900, 3)),
        predict=lambda *_: replace(everything, outline=None),
        predict_shapes=predict_shapes,
    )
    scoring, file = Scoring(lambda _: predictor), tmp_path / "a.png"

    def found(scorer, objects):
        labels = tuple(map(label_of, outlines[:objects]))
        pictures = [Picture(str(file), 900, 900, annotations=labels)]
        return scoring.review_with(scorer(CLASSES), pictures, names, unwatched).scores.found

    file.touch()
    assert [found(MaskScorer, objects) for objects in (1, 1, 250)] == [1, 1, 250]
    assert found(DetectionScorer, 250) == 250
    assert traced == [102, 600]


@pytest.mark.parametrize(("x", "width"), [(-20, 200), (40, 80)], ids=["whole", "as seen"])
def test_what_overhangs_the_picture_counts_for_nothing(x, width):
    box, outline = within(RotatedBox(-20, 50, 200, 40, 0), 300, 100)
    shapes = [RotatedBox(x, 50, width, 40, 0), RotatedBox(x, 70, width, 40, 0)]
    found = Prediction(["a"], np.zeros(2, int), np.ones(2), np.array([it.bounds for it in shapes]))
    found = dataclasses.replace(found, outline=outline_column(shapes))
    pairs = overlaps(found, [Annotation(box, 0, outline=outline)], ShapeKind.ROTATED)
    assert pairs.iou[:, 0] == pytest.approx([1, 1 / 3])
