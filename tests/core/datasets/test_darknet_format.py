import pytest

from darkloom.datasets.formats import read_dataset
from darkloom.errors import FileError
from support.labels import boxes_of, lay_out, notes_of, splits_of

NAMES = "cat\ndog\n"
LINE = "1 0.5 0.5 0.25 0.25\n"
DOG = ("dog", 240, 180, 400, 300)


def read_label(folder, label, names=NAMES):
    return read_dataset(lay_out(folder, "a.jpg", files={"a.txt": label, "classes.txt": names}))


@pytest.mark.parametrize(
    ("picture", "label", "names"),
    [
        ("a.jpg", "a.txt", "classes.txt"),
        ("images/a.jpg", "labels/a.txt", "obj.names"),
        ("images/val/a.jpg", "labels/val/a.txt", "data/x.names"),
        ("val/images/a.jpg", "val/labels/a.txt", "val/_darknet.labels"),
        ("JPEGImages/a.jpg", "labels/a.txt", "labels/classes.txt"),
        ("photos/a.jpg", "yolo/a.txt", "labels.txt"),
        ("Images/a.jpg", "Labels/A.TXT", "Classes.txt"),
        ("données/a.jpg", "données/a.jpg.txt", "classes.txt"),
    ],
)
def test_layouts(tmp_path, picture, label, names):
    reading = read_dataset(lay_out(tmp_path, picture, files={label: LINE, names: NAMES}))
    assert (reading.format, reading.notes) == ("darknet", [])
    assert reading.dataset.classes == ("cat", "dog")
    assert boxes_of(reading.dataset) == {"a.jpg": [DOG]}


@pytest.mark.parametrize(
    "label",
    [
        "1 .5 .5 .25 .25",
        "\r\n1\t0.5  0.5 0.25 0.25  \r\n\r\n",
        "1 0,5 0,5 0,25 0,25",
        "1,0.5,0.5,0.25,0.25",
        "1, 0.5, 0.5, 0.25, 0.25",
        "1;0,5;0,5;0,25;0,25",
        "# by a script\n1.000e+00 5e-1 5e-1 2.5e-1 2.5e-1 # dog",
        LINE.encode("utf-8-sig"),
        LINE.encode("utf-16"),
    ],
)
def test_a_line_as_people_save_it(tmp_path, label):
    reading = read_label(tmp_path, label, "cat \r\ndog\r\n".encode("utf-8-sig"))
    assert (boxes_of(reading.dataset), reading.notes) == ({"a.jpg": [DOG]}, [])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("0 1.4 0.5 0.1 0.1", "wholly outside"),
        ("0 320 240 50 50", "pixels"),
        ("0 0 0 0 0", "zero or negative"),
        ("0 0.3 0.4 -0.1 0.2", "zero or negative"),
        ("0 0.5 0.5 0.1", "not five numbers"),
        ("0 0.9 0.5 0.5 0.1 0.1", "not five numbers"),
        ("0 nan 0.5 0.1 0.1", "not five numbers"),
        ("-1 0.5 0.5 0.1 0.1", "not a class id"),
        ("0.5 0.5 0.5 0.1 0.1", "not a class id"),
    ],
)
def test_a_bad_line_is_named_and_the_good_one_kept(tmp_path, line, reason):
    reading = read_label(tmp_path, f"{LINE}\n{line}\n")
    [note] = notes_of(reading)
    assert note.startswith("a.txt:3: ")
    assert reason in note
    assert boxes_of(reading.dataset) == {"a.jpg": [DOG]}


def test_a_box_slightly_over_the_edge_is_clipped(tmp_path):
    reading = read_label(tmp_path, "0 0.95 0.5 0.104 0.2")
    assert boxes_of(reading.dataset) == {"a.jpg": [("cat", 574.72, 192, 640, 288)]}
    assert notes_of(reading) == ["a.txt:1: has a box 1.28 px over the picture's edge. Clipped."]


def test_a_class_beyond_the_names_keeps_its_box(tmp_path):
    reading = read_label(tmp_path, "3 .5 .5 .25 .25")
    assert boxes_of(reading.dataset) == {"a.jpg": [("class 3", *DOG[1:])]}
    assert "a.txt:1: uses class 3, but only 0–1 have names" in notes_of(reading)[0]


def test_without_names_classes_keep_their_numbers(tmp_path):
    reading = read_dataset(lay_out(tmp_path, "a.jpg", files={"a.txt": "2 .5 .5 .2 .2"}))
    assert reading.dataset.classes == ("class 0", "class 1", "class 2")
    assert "no classes.txt" in notes_of(reading)[0]


def test_only_an_empty_label_file_makes_a_negative(tmp_path):
    files = {"a.txt": LINE, "empty.txt": "", "bad.txt": "0 9 9 9 9", "classes.txt": NAMES}
    folder = lay_out(tmp_path, "a.jpg", "bad.jpg", "empty.jpg", "none.jpg", files=files)
    statuses = [picture.status for picture in read_dataset(folder).dataset.pictures]
    assert statuses == ["done", "unlabelled", "done", "unlabelled"]


def test_a_prepared_class_list_keeps_its_order(tmp_path):
    folder = lay_out(tmp_path, "a.jpg", files={"classes.txt": "cat\ndog\nbird"})
    assert read_dataset(folder).dataset.classes == ("cat", "dog", "bird")


def test_each_folder_may_number_its_own_classes(tmp_path):
    files = {"x/a.txt": LINE, "x/classes.txt": NAMES, "y/b.txt": LINE, "y/classes.txt": "dog\ncat"}
    dataset = read_dataset(lay_out(tmp_path, "x/a.jpg", "y/b.jpg", files=files)).dataset
    assert boxes_of(dataset) == {"a.jpg": [DOG], "b.jpg": [("cat", *DOG[1:])]}


def test_class_lists_that_disagree_are_refused_unless_a_data_file_chooses(tmp_path):
    lay_out(tmp_path, "a.jpg", files={"a.txt": LINE, "obj.names": NAMES, "coco.names": "x\ny\nz"})
    with pytest.raises(FileError, match="list different classes"):
        read_dataset(tmp_path)
    lay_out(tmp_path, files={"obj.data": "names = data/obj.names"})
    assert boxes_of(read_dataset(tmp_path).dataset) == {"a.jpg": [DOG]}


@pytest.mark.parametrize("chosen", ["", "data/obj.data"])
def test_lists_from_another_machine_give_the_splits(tmp_path, chosen):
    files = {
        "data/obj.data": "train = data/train.txt\r\nvalid = data\\test.txt\r\nnames=obj.names",
        "data/train.txt": "C:\\old\\obj\\a.jpg  \r\nC:\\old\\obj\\gone.jpg\r\n".encode("utf-16"),
        "data/test.txt": "/content/darknet/data/obj/b b.jpg\n",
        "data/obj.names": NAMES,
        "data/obj/a.txt": LINE,
    }
    lay_out(tmp_path, "data/obj/a.jpg", "data/obj/b b.jpg", files=files)
    reading = read_dataset(tmp_path / chosen)
    assert splits_of(reading.dataset) == {"a.jpg": "train", "b b.jpg": "val"}
    assert boxes_of(reading.dataset)["a.jpg"] == [DOG]
    [note] = notes_of(reading)
    assert note.startswith("train.txt:2: ")


def test_a_list_may_name_pictures_that_lie_elsewhere(tmp_path):
    files = {"far/labels/a.txt": LINE, "here/classes.txt": NAMES}
    files["here/train.txt"] = str(tmp_path / "far/images/a.jpg")
    lay_out(tmp_path, "far/images/a.jpg", files=files)
    for source in ("here", "here/train.txt"):
        assert boxes_of(read_dataset(tmp_path / source).dataset) == {"a.jpg": [DOG]}


def test_a_picture_listed_for_train_and_val_is_only_trained_on(tmp_path):
    files = {"a.txt": LINE, "classes.txt": NAMES, "train.txt": "a.jpg", "val.txt": "a.jpg"}
    reading = read_dataset(lay_out(tmp_path, "a.jpg", files=files))
    assert splits_of(reading.dataset) == {"a.jpg": "train"}
    assert "both train and val" in notes_of(reading)[0]


def test_a_label_never_strays_to_a_namesake_in_another_split(tmp_path):
    files = {"train/labels/1.txt": LINE, "classes.txt": NAMES}
    reading = read_dataset(lay_out(tmp_path, "train/images/2.jpg", "val/images/1.jpg", files=files))
    assert boxes_of(reading.dataset) == {"1.jpg": [], "2.jpg": []}
    assert notes_of(reading)[0].startswith("1.txt: has no picture")


@pytest.mark.parametrize("opened", ["images", "images/val"])
def test_opening_the_pictures_finds_the_labels_next_door(tmp_path, opened):
    files = {"labels/val/a.txt": LINE, "labels/train/b.txt": LINE, "classes.txt": NAMES}
    lay_out(tmp_path, "images/val/a.jpg", "images/train/b.jpg", files=files)
    reading = read_dataset(tmp_path / opened)
    assert (boxes_of(reading.dataset)["a.jpg"], reading.notes) == ([DOG], [])
    assert splits_of(reading.dataset)["a.jpg"] == "val"
