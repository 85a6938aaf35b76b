import json

import pytest

from darkloom.datasets.formats import read_dataset
from darkloom.errors import FileError
from support.labels import boxes_of, lay_out, notes_of, splits_of

DOG = ("dog", 10, 20, 40, 60)


def coco(*changes, name="a.jpg", **lists):
    good = {"image_id": 7, "category_id": 18, "bbox": [10, 20, 30, 40]}
    content = {
        "images": [{"id": 7, "file_name": name, "width": 640, "height": 480}],
        "categories": [{"id": 18, "name": "dog"}, {"id": 3, "name": "cat"}],
        "annotations": [{"id": n, **good, **change} for n, change in enumerate(changes or [{}])],
    }
    return json.dumps(content | lists, indent=1)


@pytest.mark.parametrize("name", ["a.jpg", "images/a.jpg", "D:\\work\\A.JPG", "/old/images/a.jpg"])
def test_pictures_are_found_and_category_gaps_closed(tmp_path, name):
    files = {"annotations/x.json": coco(name=name).encode("utf-8-sig")}
    reading = read_dataset(lay_out(tmp_path, "images/a.jpg", files=files))
    assert (reading.dataset.classes, reading.notes) == (("cat", "dog"), [])
    assert boxes_of(reading.dataset) == {"a.jpg": [DOG]}


def test_numbers_may_be_strings_and_crowds_are_flagged(tmp_path):
    text = coco({"image_id": "7", "category_id": 18.0, "bbox": ["10", 20, 30, 40], "iscrowd": 1})
    dataset = read_dataset(lay_out(tmp_path, "a.jpg", files={"x.json": text})).dataset
    assert boxes_of(dataset) == {"a.jpg": [DOG]}
    assert dataset.pictures[0].annotations[0].crowd


@pytest.mark.parametrize(
    "names", ["annotations/instances_{}2017.json", "{}2017/_annotations.coco.json", "pets_{}.json"]
)
def test_each_split_has_its_file_and_its_own_picture_of_that_name(tmp_path, names):
    files = {names.format("train"): coco(), names.format("val"): coco({"category_id": 3})}
    folder = lay_out(tmp_path, "train2017/a.jpg", "val2017/a.jpg", files=files)
    pictures = read_dataset(folder).dataset.pictures
    found = [(p.split, [a.class_index for a in p.annotations]) for p in pictures]
    assert found == [("train", [1]), ("val", [0])]


def test_a_box_in_two_files_is_read_once(tmp_path):
    folder = lay_out(tmp_path, "a.jpg", files={"all.json": coco(), "val.json": coco()})
    dataset = read_dataset(folder).dataset
    assert (boxes_of(dataset), splits_of(dataset)) == ({"a.jpg": [DOG]}, {"a.jpg": "val"})


def test_a_chosen_file_brings_only_its_own_pictures(tmp_path):
    files = {"annotations/x.json": coco(), "annotations/y.json": coco(name="b.jpg")}
    lay_out(tmp_path, "images/a.jpg", "images/b.jpg", files=files)
    assert boxes_of(read_dataset(tmp_path / "annotations/x.json").dataset) == {"a.jpg": [DOG]}


@pytest.mark.parametrize(
    "change", [{"bbox": [1, 2, 3]}, {"bbox": None}, {"bbox": [1, 2, 0, 4]}, {"image_id": 8}]
)
def test_a_bad_annotation_is_named_and_the_rest_kept(tmp_path, change):
    reading = read_dataset(lay_out(tmp_path, "a.jpg", files={"x.json": coco({}, change)}))
    assert boxes_of(reading.dataset) == {"a.jpg": [DOG]}
    assert notes_of(reading)[0].startswith("x.json: annotation 1 ")


def test_a_name_that_fits_two_pictures_is_not_guessed(tmp_path):
    reading = read_dataset(lay_out(tmp_path, "x/a.jpg", "y/a.jpg", files={"x.json": coco()}))
    assert not any(picture.annotations for picture in reading.dataset.pictures)
    assert "could be" in notes_of(reading)[0]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (coco().replace('"height"', "height"), r"x\.json:7: is not valid JSON"),
        (coco()[:-9], "is not valid JSON"),
        (coco(images=[{"id": 1}]), "file_name"),
        (coco(categories=[{"id": 1, "name": "a"}, {"id": 1, "name": "b"}]), "two categories"),
        (coco(images=[{"id": 7, "file_name": f"{n}.jpg"} for n in "ab"]), "two images"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, text, problem):
    with pytest.raises(FileError, match=problem):
        read_dataset(lay_out(tmp_path, "a.jpg", "b.jpg", files={"x.json": text}))
