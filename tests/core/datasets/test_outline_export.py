import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from faster_coco_eval import COCO
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from darkloom.datasets.formats import export_dataset, read_dataset
from darkloom.datasets.records import Annotation, Dataset, Picture, Split, Status
from darkloom.errors import FileError
from darkloom.vision.boxes import Box
from darkloom.vision.masks import rasterize, trace
from darkloom.vision.shapes import Polygon, RotatedBox, kind_of, shape_iou, within
from support.fuzzing import damaged, tries, with_another_value
from support.labels import BOX_FORMATS, lay_out, picture_bytes

SIZE = 200, 100


def square(left, top, side):
    return [(left, top), (left + side, top), (left + side, top + side), (left, top + side)]


SHAPES = {
    "box": Box(150, 70, 190, 100),
    "rotated": RotatedBox(28.5, 35, 50, 25, 36.87),
    "triangle": Polygon.from_parts([[[(60.25, 80), (90, 70.5), (70, 100)]]]),
    "square": Polygon.from_parts([[square(100, 70, 20)]]),
    "hole": Polygon.from_parts([[square(60, 10, 20), square(65, 15, 10)]]),
    "parts": Polygon.from_parts([[square(100, 10, 10)], [square(120, 30, 10)]]),
}
RING_FORMATS = ["coco", "cvat", "labelme", "label-studio", "via", "yolo-seg"]


def export(folder, format, shapes=None, status=Status.DONE):
    lay_out(folder, files={"a.jpg": picture_bytes("a", size=SIZE)})
    placed = (within(shape, *SIZE) for shape in shapes or SHAPES.values())
    labels = tuple(Annotation(box, 0, outline=outline) for box, outline in placed)
    pictures = [Picture(str(folder / "a.jpg"), *SIZE, it, status, labels) for it in Split]
    return export_dataset(Dataset(("tennis court",), tuple(pictures[:2])), folder / "out", format)


def read_back(folder):
    reading = read_dataset(folder / "out")
    assert (reading.notes, reading.dataset.classes) == ([], ("tennis court",))
    return [it.shape for it in reading.dataset.pictures[0].annotations]


@pytest.mark.parametrize("format", RING_FORMATS)
def test_every_shape_comes_back(tmp_path, format):
    export(tmp_path, format)
    kinds = dict(zip(SHAPES, map(kind_of, SHAPES.values()), strict=True))
    kinds |= {"via": {"rotated": "polygon"}, "yolo-seg": {"box": "rotated box"}}.get(format, {})
    for name, found in zip(SHAPES, read_back(tmp_path), strict=True):
        assert kind_of(found) == kinds[name] and shape_iou(found, SHAPES[name]) > 0.9999


@pytest.mark.parametrize("format", [*RING_FORMATS, "masks"])
def test_any_mask_comes_back_pixel_for_pixel(tmp_path, format):
    random = np.random.default_rng(1)
    masks = [random.random((12, 12)) < share for share in np.linspace(0.1, 0.9, 12)]
    shapes = [trace(mask, 15 * n + 2, 3) for n, mask in enumerate(masks)]
    export(tmp_path, format, shapes)
    for before, after in zip(shapes, read_back(tmp_path), strict=True):
        assert (after.area, *after.bounds) == approx((before.area, *before.bounds), abs=1e-4)
        np.testing.assert_array_equal(*(rasterize(it, (0, 0, *SIZE)) for it in (before, after)))


@pytest.mark.parametrize("format", ["coco", "cvat", "labelme", "label-studio", "yolo-obb", "dota"])
def test_a_rotated_box_keeps_its_size_and_angle_also_over_the_edge(tmp_path, format):
    boxes = [RotatedBox(22.5, 35, 50, 25, angle) for angle in (36.87, 90, 170, -120)]
    export(tmp_path, format, boxes)
    for before, after in zip(boxes, read_back(tmp_path), strict=True):
        np.testing.assert_allclose(after.corners, before.corners, atol=0.001)


LOSSES = {
    **dict.fromkeys(
        ["voc", "yolo", "darknet", "createml", "csv"],
        (
            "each polygon is written as the box around it (8 labels)",
            "each rotated box is written as the box around it (2 labels)",
        ),
    ),
    "coco": (),
    "cvat": ("no holes",),
    "labelme": ("no holes",),
    "label-studio": ("no holes", "parts are joined"),
    "yolo-seg": ("no holes", "parts are joined"),
    "via": ("no rotated boxes", "no holes", "parts are joined"),
    "yolo-obb": ("the rotated box around it (8 labels)",),
    "dota": ("the rotated box around it (6 labels)",),
    "masks": ("filled in", "rounded"),
}


@pytest.mark.parametrize("format", BOX_FORMATS)
def test_a_format_says_what_it_cannot_hold(tmp_path, format):
    notes = export(tmp_path, format).notes
    assert len(notes) == len(LOSSES[format]), notes
    assert all(words in note for words, note in zip(LOSSES[format], notes, strict=True)), notes


@pytest.mark.parametrize(("format", "counts"), [("yolo", {5}), ("yolo-obb", {9})])
def test_yolo_lines_are_all_of_one_kind(tmp_path, format, counts):
    export(tmp_path, format)
    lines = (tmp_path / "out/labels/train/a.txt").read_text().splitlines()
    assert {len(line.split()) for line in lines} == counts


def test_cocos_own_code_sees_each_shape(tmp_path):
    export(tmp_path, "coco")
    coco = COCO(json.loads((tmp_path / "out/annotations.json").read_bytes()))
    objects = dict(zip(SHAPES, coco.loadAnns(coco.getAnnIds(imgIds=[1])), strict=True))
    areas = [1200, 1250, 343.8125, 400, 300, 200]
    assert [it["area"] for it in objects.values()] == approx(areas)
    assert [coco.annToMask(it).sum() for it in objects.values()] == approx(areas, rel=0.02)
    assert [coco.annToMask(objects[name]).sum() for name in ("hole", "parts")] == [300, 200]
    assert objects["rotated"]["bbox"] == approx([1, 10, 55, 50], abs=0.001)
    assert not any(it["iscrowd"] for it in objects.values())


def test_coco_rounds_a_hole_only_for_other_tools(tmp_path):
    shape = SHAPES["hole"].moved(0.25, 0.25)
    assert "rounded to whole pixels" in export(tmp_path / "a", "coco", [shape]).notes[0]
    export(tmp_path / "b", "voc", [shape], Status.SUGGESTED)
    assert shape_iou(read_back(tmp_path / "b")[0], shape) == approx(1)


@pytest.mark.parametrize("format", RING_FORMATS)
@tries(25)
@given(data=st.data())
def test_a_damaged_outline_gives_an_error_or_sound_shapes(format, data):
    with tempfile.TemporaryDirectory() as scratch:
        export(folder := Path(scratch), format)
        names = "annotations.*", "tasks.json", "train/*.json", "labels/train/a.txt"
        file = next(it for name in names for it in (folder / "out").glob(name))
        ways = damaged(text := file.read_text())
        if file.suffix == ".json":
            keys = ["rle", "mask", "shape", "counts", "radiusX", "imageDataURL", "group_id"]
            ways |= with_another_value(json.loads(text), keys).map(
                lambda it: json.dumps(it).encode()
            )
        file.write_bytes(data.draw(ways))
        with suppress(FileError):
            for label in (
                a for p in read_dataset(folder / "out").dataset.pictures for a in p.annotations
            ):
                assert within(label.shape, *SIZE)[0] == approx(label.box)
                assert not label.outline or label.outline.geometry.is_valid
