"""Real exports and datasets, imported with no flags."""

import json
from collections import Counter

import numpy as np
import pytest

from darkloom.datasets.formats import export_dataset, read_dataset
from darkloom.project.importing import import_source
from darkloom.vision.shapes import kind_of, shape_iou
from support.labels import project_of

EXPORTS = {
    "cvat-coco": "coco",
    "cvat-xml": "cvat",
    "cvat-yolo": "darknet",
    "label-studio-json": "label-studio",
    "label-studio-yolo": "darknet",
    "labelimg-createml": "createml",
    "labelimg-voc": "voc",
    "labelimg-yolo": "darknet",
    "labelme": "labelme",
    "openimages-csv": "csv",
    "roboflow-darknet": "darknet",
    "roboflow-yolov8": "yolo",
    "via": "via",
}
AREAS = ("circle", "ellipse", "mask")


@pytest.mark.parametrize(("name", "format"), EXPORTS.items())
def test_an_export_gives_the_expected_boxes_once(tmp_path, real_data, name, format):
    folder = (real_data / "labels" / name).resolve()
    expected = json.loads((folder / "expected.json").read_bytes())
    with project_of(tmp_path, folder) as project:
        again = import_source(project, folder)
        names = {info.id: info.name for info in project.classes()}
        found = {p.path: (p, project.boxes(p.id)) for p in project.pictures()}
    assert (again.format, again.pictures, again.boxes, again.classes) == (format, 0, 0, [])
    assert len(found) == expected["image_count"]
    for image in expected["images"]:
        picture, boxes = found[folder / image["image"].lstrip("/")]
        assert (picture.width, picture.height) == (image["width"], image["height"])
        others = [it for it in image.get("other_shapes", []) if it["shape"] in AREAS]
        labels = [it["label"] or "object" for it in others]
        curved = [box for box in boxes if names[box.class_id] in labels]
        assert [names[box.class_id] for box in curved if box.outline] == labels
        boxes = [box for box in boxes if box not in curved]
        assert [names[box.class_id] for box in boxes] == [box["label"] for box in image["boxes"]]
        for box, truth in zip(boxes, image["boxes"], strict=True):
            inside = np.clip(truth["xyxy"], 0, [picture.width, picture.height] * 2)
            np.testing.assert_allclose(box.box, inside, atol=0.01)


@pytest.mark.parametrize("name", ["labelme", "via"])
def test_each_shape_that_has_no_area_is_reported(real_data, name):
    folder = real_data / "labels" / name
    images = json.loads((folder / "expected.json").read_bytes())["images"]
    shapes = {shape["shape"] for image in images for shape in image.get("other_shapes", [])}
    notes = [note.problem for note in read_dataset(folder).notes if "not a box" in note.problem]
    assert {note.split('"')[-2] for note in notes} == shapes - set(AREAS)


@pytest.mark.parametrize(
    ("name", "format", "kind", "count"),
    [
        ("carparts/val", "coco", "polygon", 383),
        ("obb-houses-courts", "yolo-obb", "rotated box", 842),
    ],
)
def test_real_outlines_come_out_as_they_went_in(tmp_path, real_data, name, format, kind, count):
    dataset = read_dataset(real_data / "suite" / name).dataset
    export_dataset(dataset, tmp_path, format)
    before, after = (
        [a.shape for p in sorted(it.pictures, key=lambda p: p.path.name) for a in p.annotations]
        for it in (dataset, read_dataset(tmp_path).dataset)
    )
    assert Counter(map(kind_of, before)) == Counter(map(kind_of, after)) == {kind: count}
    assert min(map(shape_iou, before, after)) > 0.9999


@pytest.mark.parametrize("format", [None, "csv"])
def test_raccoons_keep_the_split_of_their_csv_files(real_data, format):
    folder = real_data / "datasets/raccoon"
    pictures = read_dataset(folder, format).dataset.pictures
    rows = (folder / "data/test_labels.csv").read_text().splitlines()[1:]
    assert {p.path.name for p in pictures if p.split == "test"} == {r.split(",")[0] for r in rows}
    assert Counter(p.split for p in pictures) == {"train": 160, "test": 40}
    assert sum(len(p.annotations) for p in pictures) == 217
