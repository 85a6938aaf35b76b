import json
import os
import sys

import numpy as np
import pytest

from darkloom.datasets.formats import UnreadLabels, read_dataset
from darkloom.errors import DarkloomError
from support.labels import lay_out, notes_of, splits_of, voc_xml


@pytest.mark.parametrize(
    "name",
    [
        "cvat-coco",
        "cvat-yolo",
        "label-studio-yolo",
        "labelimg-voc",
        "labelimg-yolo",
        "roboflow-darknet",
    ],
)
def test_real_exports_match_what_is_expected(real_data, name):
    folder = real_data / "labels" / name
    expected = json.loads((folder / "expected.json").read_bytes())
    dataset = read_dataset(folder).dataset
    found = {picture.path: picture for picture in dataset.pictures}
    assert len(found) == expected["image_count"]
    for image in expected["images"]:
        picture = found[folder.resolve() / image["image"]]
        assert (picture.width, picture.height) == (image["width"], image["height"])
        labels = [dataset.classes[a.class_index] for a in picture.annotations]
        assert labels == [box["label"] for box in image["boxes"]]
        for annotation, box in zip(picture.annotations, image["boxes"], strict=True):
            inside = np.clip(box["xyxy"], 0, [picture.width, picture.height] * 2)
            np.testing.assert_allclose(annotation.box, inside, atol=0.01)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("cvat-xml", "CVAT XML"),
        ("label-studio-json", "Label Studio"),
        ("labelimg-createml", "CreateML"),
        ("labelme", "LabelMe"),
        ("openimages-csv", "CSV"),
        ("roboflow-yolov8", "Ultralytics"),
        ("via", "VIA"),
    ],
)
def test_real_labels_that_are_not_read_are_named(real_data, name, kind):
    with pytest.raises(UnreadLabels, match=kind):
        read_dataset(real_data / "labels" / name)


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": '{"shapes": []}', "labels.txt": "cat"},
        {"a.txt": "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12"},
        {"boxes.csv": "filename;xmin;ymin;xmax;ymax"},
        {"a.txt": "0 .5 .5 .2 .2", "data.yaml": "names: [cat]"},
    ],
)
def test_unread_labels_are_passed_over_only_on_request(tmp_path, files):
    lay_out(tmp_path, "a.jpg", files=files)
    with pytest.raises(UnreadLabels):
        read_dataset(tmp_path)
    assert len(read_dataset(tmp_path, "folder").dataset.pictures) == 1


def test_stray_files_are_not_labels(tmp_path):
    files = {"notes.txt": "Taken on Monday", "camera.json": '{"iso": 100}', "log.csv": "time,lux"}
    reading = read_dataset(lay_out(tmp_path, "a.jpg", files=files))
    assert (reading.format, reading.notes) == ("folder", [])


def test_of_two_formats_the_fuller_is_read_and_the_other_mentioned(tmp_path):
    files = {"a.txt": "0 .5 .5 .2 .2", "b.txt": "", "classes.txt": "cat", "a.xml": voc_xml()}
    reading = read_dataset(lay_out(tmp_path, "a.jpg", "b.jpg", files=files))
    assert reading.format == "darknet"
    assert "also holds Pascal VOC" in notes_of(reading)[0]
    assert read_dataset(tmp_path, "VOC").format == "voc"


@pytest.mark.parametrize(
    ("pictures", "splits"),
    [
        (["train/a.jpg", "Valid/b.jpg", "test/x/c.jpg"], ["test", "train", "val"]),
        (["car/a.jpg", "train/b.jpg"], [None, None]),
        (["test 1/a.jpg", "test rig/b.jpg"], [None, None]),
    ],
)
def test_folders_name_splits_only_when_they_plainly_do(tmp_path, pictures, splits):
    dataset = read_dataset(lay_out(tmp_path, *pictures)).dataset
    assert list(splits_of(dataset).values()) == splits


def test_a_lone_folder_called_test_is_not_a_split(tmp_path):
    lay_out(tmp_path, "test/a.jpg")
    assert splits_of(read_dataset(tmp_path / "test").dataset) == {"a.jpg": None}
    lay_out(tmp_path, "train/b.jpg")
    assert splits_of(read_dataset(tmp_path / "test").dataset) == {"a.jpg": "test"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_text_is_reported(tmp_path):
    reading = read_dataset(lay_out(tmp_path, "a.jpg", files={os.fsdecode(b"\xe9.jpg"): b""}))
    assert len(reading.dataset.pictures) == 1
    assert "Rename it" in reading.notes[0].problem


@pytest.mark.parametrize(
    ("source", "format", "problem"),
    [
        ("gone", None, "does not exist"),
        ("empty", None, "no pictures"),
        ("x/a.jpg", None, "Name a folder"),
        ("x", "coco", "holds no COCO labels"),
        ("x", "yolo", "Choose from coco, voc, darknet, folder"),
    ],
)
def test_a_wrong_source_or_format_is_explained(tmp_path, source, format, problem):
    lay_out(tmp_path, "x/a.jpg", files={"empty/notes.md": ""})
    with pytest.raises(DarkloomError, match=problem):
        read_dataset(tmp_path / source, format)


@pytest.mark.parametrize(
    "files", [{"x.json": ""}, {"a.xml": ""}, {"val.txt": "a", "a.txt": "", "classes.txt": "cat"}]
)
def test_a_label_file_that_gave_nothing_is_mentioned(tmp_path, files):
    [note] = read_dataset(lay_out(tmp_path, "a.jpg", files=files)).notes
    assert note.path.name == next(iter(files))
