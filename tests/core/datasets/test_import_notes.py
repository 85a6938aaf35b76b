"""What an import cannot keep, or may have misunderstood, is said."""

import json

import pytest

from darkloom.datasets.formats import read_dataset
from support.labels import lay_out, notes_of, voc_xml

CAT = {"id": 1, "name": "cat"}
SHAPE = {"x": 1, "y": 1, "width": 9, "height": 9}


def coco(categories=(CAT,), bbox=(1, 1, 9, 9), **more):
    boxes = [{"image_id": 1, "category_id": 1, "bbox": bbox, **more}]
    images = [{"id": 1, "file_name": "a.jpg"}]
    content = {"images": images, "annotations": boxes, "categories": categories}
    return {"all.json": json.dumps(content)}


def label_studio(**value):
    annotation = {"result": [{"from_name": "label", "value": value}]}
    return {"all.json": json.dumps([{"data": {"image": "a.jpg"}, "annotations": [annotation]}])}


def voc(*names):
    return voc_xml(*((name, 1, 1, 9, 9) for name in names))


@pytest.mark.parametrize(
    ("files", "words", "boxes"),
    [
        (coco(bbox=(0.1, 0.2, 0.5, 0.8)), "fractions", 0),
        ({"a.xml": voc_xml(("cat", 0.1, 0.2, 0.5, 1))}, "fractions", 0),
        (coco(score=0.02), "Kept as a suggestion", 1),
        (coco([CAT, {"id": 2, "name": "cat "}]), "category 1 and 2", 1),
        ({"a.xml": voc("cat").replace("</object>", "<bndbox/></object>")}, "several boxes", 1),
        ({"a.xml": voc("1"), "classes.txt": "cat\ndog"}, "numbers for names", 1),
        ({"a.xml": voc("1", "1.0")}, "merge them", 2),
        ({"a.xml": voc("Stop sign", "stop_sign")}, "merge them", 2),
        (label_studio(**SHAPE, rectanglelabels=["cat", "dog"]), "several labels", 1),
        (label_studio(choices=["cat"]), "whole picture", 0),
    ],
)
def test_nothing_is_changed_in_silence(tmp_path, files, words, boxes):
    reading = read_dataset(lay_out(tmp_path, "a.jpg", files=files))
    [note], [picture] = notes_of(reading), reading.dataset.pictures
    assert words in note
    assert len(picture.annotations) == boxes
