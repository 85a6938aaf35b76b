import os
import sys

import pytest

from darkloom.datasets.formats import read_dataset
from darkloom.datasets.formats.unread import UnreadLabels
from darkloom.errors import DarkloomError
from support.labels import boxes_of, lay_out, notes_of, splits_of, voc_xml


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": '{"objects": [{"points": {"exterior": []}}]}', "labels.txt": "cat"},
        {"a.txt": "Car 587.01 173.33 614.12 200.12"},
        {"label_2/a.txt": "Car 0.00 0 -1.58 587 173 614 200 1.6 1.6 3.6 -0.6 1.7 46.7 -1.59"},
        {"boxes.csv": "filename;xmin;ymin;w;h"},
        {"x.tfrecord": "binary"},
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


def test_a_change_of_format_halfway_through_labelling_loses_no_picture(tmp_path):
    files = {"a.txt": "0 .5 .5 .25 .25", "b.txt": "", "classes.txt": "dog"}
    files["c.xml"] = voc_xml(("cat", 1, 2, 3, 4), filename="c.jpg")
    reading = read_dataset(lay_out(tmp_path, "a.jpg", "b.jpg", "c.jpg", files=files))
    dog, cat = ("dog", 240, 180, 400, 300), ("cat", 1, 2, 3, 4)
    assert boxes_of(reading.dataset) == {"a.jpg": [dog], "b.jpg": [], "c.jpg": [cat]}
    assert "no other labels (1)" in notes_of(reading)[0]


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


def test_other_datasets_in_a_labels_folder_next_door_stay_out(tmp_path):
    other = {"labels/x/data.yaml": "names: [cat]\ntrain: .", "labels/x/b.txt": "0 .5 .5 .2 .2"}
    lay_out(tmp_path, "images/a.jpg", "labels/x/b.jpg", files=other)
    reading = read_dataset(tmp_path / "images")
    assert (reading.format, boxes_of(reading.dataset)) == ("folder", {"a.jpg": []})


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
        ("x", "kitti", "Choose from coco, cvat, voc"),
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
