import re
from pathlib import Path

import pytest

from darkloom.darknet_commands.box_labels import label_path, read_boxes
from darkloom.darknet_commands.class_labels import labels_in
from darkloom.darknet_commands.data_file import DataFile
from darkloom.darknet_commands.faults import Faults
from darkloom.errors import DarkloomError
from support.darknet import GREEN, MODEL, RED, add_picture


@pytest.mark.parametrize(
    ("value", "folder"),
    [
        ("runs # the second", "runs"),
        ('"runs #2" # the "second"', "runs #2"),
        ("runs#2 ; or='other'", "runs#2"),
        ("~/runs", Path.home() / "runs"),
        ("~runs", "~runs"),
    ],
)
def test_a_value_is_told_from_its_comment(value, folder):
    Path("a.data").write_text(f'# backup="old"\nbackup = {value}\nclasses=2#80')
    data = DataFile(Path("a.data"))
    assert (data.folder("backup"), data.count("classes", 1)) == (Path(folder), 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_score_the_same(darknet, encoding):
    add_picture("my pictures/사진 1.png", [(0, 0, RED), (2, 1, GREEN)])
    clean = darknet(f"detector map {MODEL}").out
    Path("list.txt").write_text('\n"my pictures\\사진 1.png"\n\n', "utf-8")
    Path("obj.data").write_text("; Mine\nValid = .\\list.txt # all\nNAMES= 'obj.names'\n")
    for file in ("obj.data", "obj.names", "list.txt", "cells.cfg", "my pictures/사진 1.txt"):
        text = Path(file).read_text("utf-8").replace("\n", "  \r\n")
        Path(file).write_bytes(text.encode(encoding))
    assert "= 1.000000" in clean and darknet(f"detector map {MODEL}").out == clean


def test_paths_are_also_found_from_the_file_that_names_them(tmp_path, monkeypatch):
    add_picture("data/obj/a.png", [])
    Path("list.txt").rename("data/train.txt")
    Path("data/obj.data").write_text("train = data/train.txt")
    monkeypatch.chdir("data/obj")
    (picture,) = DataFile(Path("../obj.data")).pictures("train")
    assert picture.path.resolve() == tmp_path / "data/obj/a.png"


def test_what_a_data_file_says_in_vain_is_reported(capsys):
    Path("obj.data").write_text("vaild = a\ntop = 2\ntop = 3\nbackup =\n")
    data = DataFile(Path("obj.data"))
    assert (data.count("top", 1), data.folder("backup")) == (2, Path("backup"))
    assert capsys.readouterr().err.splitlines() == [
        "obj.data:1: there is no key vaild, so it is ignored. Did you mean valid?",
        "obj.data:3: top is already set on line 2. The first wins.",
        "obj.data:4: backup has no value, so its default applies.",
    ]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("obj.data", "[net]\nwidth=3", "obj.data:1: '[net]' is not key=value"),
        ("obj.data", "names=obj.names\nvalid=no.txt", 'obj.data:2: valid names "no.txt", which'),
        ("obj.data", "valid=list.txt", "obj.data: has no names="),
        ("obj.data", "names=obj.names\nvalid=li\0st.txt", "obj.data:2: is not UTF-8"),
        ("obj.names", "red\n", "obj.names: has 1 name, but cells.cfg has 2 classes"),
        ("list.txt", "\n", "list.txt: lists no pictures"),
        ("list.txt", "x" * 999, 'list.txt: lists no picture that exists. The first is "xx'),
        ("list.txt", "a\0.\0p\0n\0g\0", "list.txt:1: is not UTF-8"),
        ("a.txt", "", "No listed picture has a usable box"),
    ],
)
def test_a_bad_file_is_named(darknet, file, text, message):
    add_picture("a.png", [(0, 0, RED)])
    Path(file).write_text(text)
    with pytest.raises(DarkloomError, match=re.escape(message)):
        darknet(f"detector map {MODEL}")


@pytest.mark.parametrize(
    ("picture", "existing", "expected"),
    [
        ("VOC/JPEGImages/a.b.jpg", [], "VOC/labels/a.b.txt"),
        ("VOC/JPEGImages/a.jpg", ["VOC/JPEGImages/a.txt"], "VOC/JPEGImages/a.txt"),
        ("coco/images/val2017/1.jpg", [], "coco/labels/val2017/1.txt"),
        ("images/a.Jpg", [], "images/a.txt"),
        ("images/train/a.webp", ["labels/train/a.txt"], "labels/train/a.txt"),
        ("images/a.jpg", ["labels/a.txt", "images/a.txt"], "images/a.txt"),
    ],
)
def test_where_labels_are_looked_for(picture, existing, expected):
    for file in map(Path, existing):
        file.parent.mkdir(parents=True)
        file.touch()
    assert label_path(Path(picture)) == Path(expected)


def test_bad_lines_are_reported_and_the_good_ones_kept(capsys):
    lines = ["0 .5 .5 .2 .2 .9", "2 .5 .5 .2 .2", "0 320 240 50 50", "0 .3 .4 -.1 .2"]
    lines += ["0 1.4 .5 .1 .1", "1.0 0,95 0,5 0,104 0,2"]
    Path("a.txt").write_text("\n".join(lines))
    assert read_boxes(Path("a.jpg"), 2, Faults()).tolist() == [[0.95, 0.5, 0.104, 0.2, 1]]
    reported = capsys.readouterr().err
    assert reported == Path("bad_label.list").read_text()
    causes = ["five numbers", "only 0 to 1 exist", "in pixels", "no width", "outside"]
    for number, (line, cause) in enumerate(zip(reported.splitlines(), causes, strict=True), 1):
        assert f"a.txt:{number}: " in line and cause in line


def test_a_missing_label_file_is_an_empty_picture_and_is_listed():
    assert read_boxes(Path("a.jpg"), 2, Faults()).shape == (0, 5)
    assert Path("bad.list").read_text() == "a.txt\n"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/location/dog1.jpg", ["dog"]),
        ("cat_and_dog/dog/location.jpg", ["dog"]),
        ("C:\\cat\\dog.jpg", ["cat"]),
        ("pets/mycats7.jpg", ["cat"]),
        ("hot_dog_1.jpg", ["hot_dog"]),
        ("t_001_c10.png", ["c10"]),
        ("cat and dog.jpg", ["cat", "dog"]),
        ("bird.jpg", []),
    ],
)
def test_a_class_is_found_in_a_path(path, expected):
    assert labels_in(path, dict.fromkeys(["cat", "dog", "hot_dog", "c1", "c10"])) == expected
