"""What is planned for masks and rotated boxes, and which cfgs have them."""

import re

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from darkloom.darknet_files.cfg import format_cfg
from darkloom.datasets.formats import read_dataset
from darkloom.datasets.records import Annotation, Dataset, Picture, Split
from darkloom.datasets.splits import TooFewLabels
from darkloom.errors import FileError
from darkloom.layers.architecture import Architecture
from darkloom.models import zoo
from darkloom.runs.creation import create_run
from darkloom.runs.loading import load_model
from darkloom.runs.request import Settings
from darkloom.runs.task import task_named
from darkloom.runs.worker import work
from darkloom.training import fitting
from darkloom.training.recipe import RecipeTrainer
from darkloom.training.shape_branches import with_shapes
from darkloom.vision.masks import rasterize
from darkloom.vision.shapes import Polygon, RotatedBox, ShapeKind, shape_iou
from support.blocks import blocks_dataset
from support.networks import architecture_of
from support.runs import tiny_cfg, tiny_run
from support.wedges import labelled_wedges

DETECTOR = (
    "[conv] filters=4 [conv] filters=6 [yolo] classes=1 "
    "[route] layers=0 [maxpool] size=2 stride=2 [conv] filters=6 [yolo] classes=1"
)
FIRST, SECOND = "[route] layers=0 [conv] filters=3", "[route] layers=4 [conv] filters=3"


@pytest.fixture
def wedges(tmp_path):
    return read_dataset(labelled_wedges(tmp_path), "coco").dataset


def config_of(task, dataset, **settings):
    return task_named(task).planner(dataset).choose(Settings(model="scratch", **settings), None)


@pytest.mark.parametrize(
    ("layers", "problem"),
    [
        (f"{FIRST} [yolo_angle]", "needs head="),
        (f"{FIRST} [yolo_angle] head=1", "layer 1 is no [yolo]"),
        (f"{FIRST} [yolo_angle] head=6", "cannot be joined"),
        (f"{FIRST} [yolo_angle] head=2", "the other heads have a [yolo_angle], but not this"),
        (f"{FIRST} [yolo_angle] head=2 [yolo_angle] head=2", "has a [yolo_angle] already"),
        (f"{FIRST} [yolo_mask] head=2", "needs prototypes="),
        (f"{FIRST} [yolo_mask] head=2 prototypes=0", "needs 40 channels, but gets 3"),
        (
            f"{FIRST} [yolo_angle] head=2 {SECOND} [conv] filters=5 "
            "[yolo_mask] head=6 prototypes=0 frequencies=1",
            "differs from the head on line",
        ),
    ],
)
def test_heads_that_do_not_fit_are_refused(layers, problem):
    with pytest.raises(FileError, match=re.escape(problem)):
        architecture_of(f"{DETECTOR} {layers}")


def test_shape_heads_may_come_in_any_order_and_count_back():
    layers = f"{DETECTOR} {SECOND} [yolo_angle] head=-3 {FIRST} [yolo_angle] head=2"
    assert architecture_of(layers).final_layers == (2, 6, 12, 9)


@pytest.mark.parametrize("model", ["yolox-nano", "scratch", "resnet18"])
def test_shapes_only_add_layers_and_can_be_exchanged(model):
    boxes = fitting.with_classes(Architecture.read(zoo.template_cfg(model)), 3)
    masks = with_shapes(boxes, ShapeKind.POLYGON)
    assert format_cfg(masks.cfg.sections[: len(boxes.cfg.sections)]) == boxes.text
    assert masks.graph.outputs[masks.shape_layers[-1]].shape[1] == boxes.net.height // 4
    assert with_shapes(masks, ShapeKind.POLYGON) is masks
    assert with_shapes(masks, ShapeKind.BOX).text == boxes.text
    assert with_shapes(masks, ShapeKind.ROTATED).text == with_shapes(boxes, ShapeKind.ROTATED).text


@pytest.mark.parametrize("task", ["segment", "rotate"])
def test_boxes_alone_teach_no_shapes(tmp_path, task):
    with pytest.raises(TooFewLabels, match="polygon"):
        config_of(task, blocks_dataset(tmp_path, 2, 1))


def test_a_class_that_nobody_outlined_is_named(wedges):
    first, *others = wedges.pictures
    plain = replace(first.annotations[0], class_index=1, outline=None)
    pictures = (replace(first, annotations=(plain,), split="train"), *others)
    mixed = replace(wedges, classes=("wedge", "nut"), pictures=pictures)
    assert config_of("segment", mixed).warnings == (
        "Only boxes teach “nut”, so those outlines will be guesses.",
    )


def test_a_class_of_thin_outlines_is_named(wedges):
    crack = Polygon.from_parts([[[(5, 5), (6, 5), (110, 85), (109, 85)]]])
    labels = (Annotation(crack.bounds, 1, outline=crack),)
    pictures = tuple(replace(it, annotations=it.annotations + labels) for it in wedges.pictures)
    (note,) = config_of("segment", Dataset(("wedge", "crack"), pictures)).warnings
    assert note.startswith("The outlines of “crack” are very thin")


@pytest.mark.parametrize(("theirs", "ours"), [("detect", "segment"), ("segment", "rotate")])
def test_weights_of_another_task_give_their_body_and_their_classes(tmp_path, wedges, theirs, ours):
    original, networks = tiny_cfg(tmp_path), []
    for seed, task in enumerate(map(task_named, (theirs, ours))):
        adapted = task.planner(Dataset(("a", "b"), wedges.pictures)).adapted(
            Architecture.read(original)
        )
        trainer = RecipeTrainer(task.objective(adapted, [1, 1]), seed)
        if seed:
            trainer.load_pretrained(original, tmp_path / "best.weights")
        trainer.network.save(tmp_path / "best.weights")
        networks.append(trainer.network)
    x = np.random.default_rng(0).random((1, 3, 48, 64))
    np.testing.assert_array_equal(*(it.forward(x)[0] for it in networks))


def test_turning_needs_leave_and_sided_classes_are_not_pasted(wedges):
    usual = config_of("rotate", wedges).recipe.augmentation
    assert usual.paste_share and not (usual.rot90 or usual.rotate)
    assert config_of("rotate", wedges, turn=True).recipe.augmentation.rotate
    sided = replace(wedges, classes=("left door", "right door"))
    assert not config_of("segment", sided).recipe.augmentation.paste_share


def test_a_segmenter_is_improved_into_a_detector_of_rotated_boxes(tmp_path):
    """Its bars lean either way, so neither their bounds nor one angle would do."""
    random, pictures, bars = np.random.default_rng(0), [], []
    for n, split in enumerate([Split.TRAIN] * 16 + [Split.TEST] * 4):
        bars.append(RotatedBox(*random.uniform(36, 54, 2).tolist(), 56, 16, (-1) ** n * (25 + n)))
        pixels = rasterize(bars[-1], (0, 0, 90, 90))[..., None] * np.uint8([0, 200, 0])
        cv2.imwrite(file := str(tmp_path / f"{n}.png"), pixels)
        label = Annotation(bars[-1].bounds, 0, outline=Polygon.from_parts(bars[-1].parts))
        pictures.append(Picture(file, 90, 90, split, annotations=(label,)))
    dataset, plain = Dataset(("bar",), tuple(pictures)), {"mosaic": False, "rate": 0.01}
    first = tiny_run(tmp_path, dataset, task="segment", steps=20, **plain)
    assert work(first).reason == "finished"
    settings = Settings(task="rotate", improve=str(first.folder), steps=250, threads=1, **plain)
    second = create_run(first.folder.parent, dataset, settings)
    assert work(second).reason == "finished"
    model = load_model(second.folder)
    for picture, bar in zip(pictures[16:], bars[16:], strict=True):
        (found,) = model.predict_shapes(picture.path, 0.01, most=1).outline
        assert shape_iou(found, bar) > 0.65 and shape_iou(bar.bounds, bar) < 0.45
