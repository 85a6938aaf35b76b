"""Which picture a label is for, where names repeat."""

import json

import pytest

from darkloom.datasets.formats import read_dataset
from support.labels import lay_out, notes_of, splits_of, voc_xml


def darknet(left):
    return {"txt": f"0 {(left + 32) / 640} 0.5 0.1 0.1"}


def voc(left):
    return {"xml": voc_xml(("cat", left, 10, 400, 400))}


def labelme(left):
    shape = {"label": "cat", "shape_type": "rectangle", "points": [[left, 10], [400, 400]]}
    return {"json": json.dumps({"shapes": [shape], "imagePath": "a.jpg"})}


def coco(lefts):
    images = [{"id": id, "file_name": name} for id, name in enumerate(lefts)]
    boxes = [
        {"image_id": id, "category_id": 1, "bbox": [left, 10, 50, 50]}
        for id, left in enumerate(lefts.values())
    ]
    categories = [{"id": 1, "name": "cat"}]
    return {"json": json.dumps({"images": images, "annotations": boxes, "categories": categories})}


def table(lefts):
    rows = (f"{name},cat,{left},10,400,400\n" for name, left in lefts.items())
    return {"csv": "filename,class,xmin,ymin,xmax,ymax\n" + "".join(rows)}


def read(folder, pictures, labels):
    """The left edges of each picture's boxes, and the notes."""
    files = {f"{stem}.{end}": text for stem, file in labels.items() for end, text in file.items()}
    reading = read_dataset(lay_out(folder, *pictures, files=files | {"classes.txt": "cat"}))
    lefts = {
        p.path.relative_to(folder).as_posix(): [round(a.box.left) for a in p.annotations]
        for p in reading.dataset.pictures
    }
    return lefts, notes_of(reading)


@pytest.mark.parametrize("label", [darknet, voc, labelme])
@pytest.mark.parametrize(
    ("own", "other"),
    [("labels/a", "backup/a"), ("labels/a", "guesses/labels/a"), ("images/a", "ann/a")],
)
def test_backups_and_predictions_do_not_join_a_pictures_own_labels(tmp_path, label, own, other):
    lefts, [note] = read(tmp_path, ["images/a.jpg"], {own: label(1), other: label(2)})
    assert lefts == {"images/a.jpg": [1]}
    assert "nearer label file" in note


@pytest.mark.parametrize("label", [darknet, voc, labelme])
def test_names_that_differ_only_in_case_keep_their_own_labels(tmp_path, label):
    if (lay_out(tmp_path, "a.jpg") / "A.jpg").exists():
        pytest.skip("this file system ignores letter case")
    found = read(tmp_path, ["A.jpg"], {"a": label(1), "A": label(2)})
    assert found == ({"a.jpg": [1], "A.jpg": [2]}, [])


@pytest.mark.parametrize("labels", [coco, table])
@pytest.mark.parametrize("names", [("day/1.jpg", "x/1.jpg"), ("C:\\x\\1.JPG", "C:\\Day\\1.JPG")])
def test_the_boxes_of_a_missing_picture_stay_off_its_namesake(tmp_path, labels, names):
    given = {name: 1 if "day" in name.lower() else 2 for name in names}
    lefts, [note] = read(tmp_path, ["day/1.jpg"], {"all": labels(given)})
    assert lefts == {"day/1.jpg": [1]}
    assert "namesake" in note


@pytest.mark.parametrize("labels", [coco, table])
def test_a_picture_that_either_of_two_paths_may_mean_gets_neither(tmp_path, labels):
    given = labels({"day/1.jpg": 1, "night/1.jpg": 2, "2.jpg": 3, "images/2.jpg": 4})
    lefts, notes = read(tmp_path, ["images/1.jpg", "images/2.jpg"], {"all": given})
    assert (lefts, len(notes)) == ({"images/1.jpg": [], "images/2.jpg": [3, 4]}, 2)


@pytest.mark.parametrize("labels", [coco, table])
def test_a_path_into_one_folder_never_means_a_picture_in_another(tmp_path, labels):
    given = labels({"night/1.jpg": 1, "night/2.jpg": 2})
    lefts, [note] = read(tmp_path, ["day/1.jpg", "night/2.jpg"], {"all": given})
    assert lefts == {"day/1.jpg": [], "night/2.jpg": [2]}
    assert "not found" in note


@pytest.mark.parametrize("labels", [coco, table])
def test_datasets_side_by_side_each_label_their_own_pictures(tmp_path, labels):
    given = {"day/annotations/all": labels({"1.jpg": 1}), "night/all": labels({"1.jpg": 2})}
    found = read(tmp_path, ["day/frames/1.jpg", "night/frames/1.jpg"], given)
    assert found == ({"day/frames/1.jpg": [1], "night/frames/1.jpg": [2]}, [])


@pytest.mark.parametrize(("second", "lefts", "notes"), [(1, [1], 0), (2, [1, 2], 1)])
def test_files_that_label_one_picture_differently_are_reported(tmp_path, second, lefts, notes):
    given = {"all": coco({"a.jpg": 1}), "old": coco({"a.jpg": second})}
    found, told = read(tmp_path, ["a.jpg"], given)
    assert (found["a.jpg"], len(told)) == (lefts, notes)


@pytest.mark.parametrize("label", [darknet, voc, labelme])
def test_label_folders_may_mirror_picture_folders_under_any_name(tmp_path, label):
    given = {"mine/day/a": label(1), "mine/night/a": label(2)}
    found = read(tmp_path, ["frames/day/a.jpg", "frames/night/a.jpg"], given)
    assert found == ({"frames/day/a.jpg": [1], "frames/night/a.jpg": [2]}, [])


def test_a_yaml_folder_does_not_take_in_those_that_start_like_it(tmp_path):
    yaml = {"data.yaml": "names: [cat]\ntrain: v1\nval: v1 b\ntest: v10"}
    lay_out(tmp_path, "v1/x/a.jpg", "v1 b/b.jpg", "v10/c.jpg", "v2/d.jpg", files=yaml)
    splits = splits_of(read_dataset(tmp_path).dataset)
    assert splits == {"a.jpg": "train", "b.jpg": "val", "c.jpg": "test", "d.jpg": None}


@pytest.mark.parametrize("label", [darknet(1), voc(1), coco({"a.jpg": 1}), table({"a.jpg": 1})])
def test_the_labels_of_a_split_without_pictures_stay_out_of_another(tmp_path, label):
    lefts, [note] = read(tmp_path, ["train/a.jpg"], {"valid/a": label})
    assert lefts == {"train/a.jpg": []}
    assert note.endswith("Skipped.")


def test_a_dataset_may_lie_in_a_folder_called_training(tmp_path):
    found = read(tmp_path, ["training/val/a.jpg"], {"training/all": table({"a.jpg": 1})})
    assert found == ({"training/val/a.jpg": [1]}, [])


def test_a_label_that_alone_lies_apart_is_mentioned(tmp_path):
    given = {"day/b": darknet(1), "night/a": darknet(2)}
    [note] = read(tmp_path, ["day/a.jpg", "day/b.jpg"], given)[1]
    assert note.startswith("a.txt: lies apart")


def test_a_caption_does_not_hide_the_labels(tmp_path):
    given = {"images/a": {"txt": "A photo of 2 cats"}, "labels/a": darknet(1)}
    assert read(tmp_path, ["images/a.jpg"], given) == ({"images/a.jpg": [1]}, [])
