import json
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from faster_coco_eval import COCO
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image

from darkloom.datasets.formats import export_dataset, read_dataset
from darkloom.datasets.records import (
    Annotation,
    Dataset,
    Origin,
    Picture,
    Split,
    Status,
    clean_class_name,
)
from darkloom.errors import Cancelled, DarkloomError
from darkloom.layers.architecture import Architecture
from darkloom.vision.boxes import Box
from darkloom.vision.finding import find_pictures
from darkloom.vision.pictures import read_picture
from support.labels import BOX_FORMATS, lay_out, picture_bytes

STEMS = [
    "a",
    "A",
    "a_2",
    "a.jpg",
    "classes",
    "train",
    "obj",
    "사진 1",
    " b ",
    "# c",
    "d&'e",
    "é" * 110,
]
odd_names = st.sampled_from(["<b>x</b>", "=1+1", "../a", "# x", "0", "Cat", "cat", "猫"])
class_names = odd_names | st.text(max_size=6).map(clean_class_name).filter(bool)
corners, sides = st.floats(0, 20), st.floats(1.5, 20)
boxes = st.builds(lambda x, y, w, h: Box(x, y, x + w, y + h), corners, corners, sides, sides)


# Masks round a box to pixels, and YOLO's other kinds of line go into the same files.
@pytest.mark.parametrize("format", sorted({*BOX_FORMATS} - {"masks", "yolo-seg", "yolo-obb"}))
@given(data=st.data())
def test_an_export_reads_back_the_same(format, data):
    classes = tuple(data.draw(st.lists(class_names, min_size=1, max_size=4, unique=True)))
    flags = st.booleans() if format in ("coco", "cvat", "voc") else st.just(False)
    annotations = st.builds(Annotation, boxes, st.integers(0, len(classes) - 1), flags, flags)
    with tempfile.TemporaryDirectory() as scratch:
        pictures = []
        for n, stem in enumerate(
            data.draw(st.lists(st.sampled_from(STEMS), min_size=1, max_size=5))
        ):
            name = f"{n}/{stem}{data.draw(st.sampled_from(['.jpg', '.png']))}"
            lay_out(Path(scratch), files={name: picture_bytes(name, name[-4:], (64 + n, 48))})
            labels = tuple(data.draw(st.lists(annotations, max_size=3)))
            status = Status.DONE if labels or data.draw(st.booleans()) else Status.UNLABELLED
            split = data.draw(st.sampled_from(Split))
            pictures.append(Picture(f"{scratch}/{name}", 64 + n, 48, split, status, labels))

        export_dataset(Dataset(classes, tuple(pictures)), Path(scratch, "out"), format)
        reading = read_dataset(Path(scratch, "out"))

    is_empty_table = format == "csv" and all(it.status != Status.DONE for it in pictures)
    assert (reading.dataset.classes, len(reading.notes)) == (classes, is_empty_table)
    found = sorted(reading.dataset.pictures, key=lambda picture: picture.width)
    for before, after in zip(pictures, found, strict=True):
        assert (after.split, after.status) == (before.split, before.status)
        for a, b in zip(before.annotations, after.annotations, strict=True):
            assert (a.class_index, a.crowd, a.difficult) == (b.class_index, b.crowd, b.difficult)
            np.testing.assert_allclose(a.box, b.box, atol=0.001)


@pytest.fixture
def dataset(tmp_path):
    lay_out(tmp_path, "in/a.jpg", "in/b.jpg")
    dog = (Annotation(Box(240, 180, 400, 300), 1),)
    pictures = [
        Picture(f"{tmp_path}/in/{n}.jpg", 640, 480, Split.TRAIN, annotations=dog) for n in "ab"
    ]
    return Dataset(("cat", "dog"), tuple(pictures))


def test_darknet_files_are_as_darknet_wants_them(tmp_path, dataset):
    export_dataset(dataset, out := tmp_path / "out", "darknet")
    assert (out / "train.txt").read_bytes() == b"train/a.jpg\ntrain/b.jpg\n"
    assert (out / "train/a.txt").read_bytes() == b"1 0.5 0.5 0.25 0.25\n"
    assert (out / "train/a.jpg").read_bytes() == dataset.pictures[0].path.read_bytes()


def test_the_darknet_export_names_a_cfg_that_fits_its_classes(tmp_path, dataset):
    export_dataset(dataset, out := tmp_path / "out", "darknet")
    data = dict(line.split(" = ") for line in (out / "obj.data").read_text().splitlines())
    assert data.pop("classes") == "2"
    assert all((out / path).exists() for path in data.values())
    network = cv2.dnn.readNetFromDarknet(str(out / "obj.cfg"))
    assert "yolo" in network.getUnconnectedOutLayersNames()[0]
    architecture = Architecture.read(out / "obj.cfg")  # It checks the filters before each head.
    assert {head.classes for head in architecture.heads.values()} == {2}
    assert (architecture.net.batch, architecture.net.max_batches) == (64, 6_000)


def test_another_tool_reads_our_coco(tmp_path, dataset):
    export_dataset(dataset, out := tmp_path / "out", "coco")
    coco = COCO(json.loads((out / "annotations.json").read_bytes()))
    first = coco.loadAnns(coco.getAnnIds())[0]
    assert (first["bbox"], coco.cats[first["category_id"]]["name"]) == ([240, 180, 160, 120], "dog")
    assert (out / coco.imgs[first["image_id"]]["file_name"]).is_file()


def test_odd_pictures_look_the_same_to_a_tool_that_knows_no_tricks(tmp_path, real_data):
    source = read_dataset(real_data / "odd-images").dataset
    done = tuple(replace(picture, status=Status.DONE) for picture in source.pictures)
    export_dataset(replace(source, pictures=done), tmp_path, "coco")
    images = json.loads((tmp_path / "annotations.json").read_bytes())["images"]
    for picture, image in zip(source.pictures, images, strict=True):
        with Image.open(tmp_path / image["file_name"]) as copy:
            assert copy.getexif().get(0x0112, 1) == 1
            plain = np.array(copy.convert("RGB"), int)[..., ::-1]
        assert np.abs(plain - read_picture(picture.path)).mean() < 3, picture.path


@pytest.mark.parametrize("format", BOX_FORMATS)
def test_a_box_on_a_phone_photo_stays_on_its_object(tmp_path, format):
    upright, exif = np.zeros((48, 64, 3), np.uint8), Image.Exif()
    upright[:16, :24], exif[0x0112] = 255, 6
    Image.fromarray(np.rot90(upright)).save(file := tmp_path / "사진 1.jpg", exif=exif)
    corner = (Annotation(Box(0, 0, 24, 16), 0),)
    dataset = Dataset(("cat",), (Picture(str(file), 64, 48, Split.TRAIN, annotations=corner),))
    export_dataset(dataset, tmp_path / "out", format)
    [copy] = read_dataset(tmp_path / "out").dataset.pictures
    with Image.open(copy.path) as stored:  # Pillow leaves the orientation unapplied.
        white = stored.convert("L").point(lambda level: 255 * (level > 127)).getbbox()
    assert (copy.path.name, white) == (file.name, pytest.approx(copy.annotations[0].box, abs=1e-3))


def test_nothing_is_overwritten(tmp_path, dataset):
    with pytest.raises(DarkloomError, match="is not empty"):
        export_dataset(dataset, tmp_path / "in", "voc")
    assert len(list((tmp_path / "in").iterdir())) == 2


def test_a_cancelled_export_leaves_nothing(tmp_path, dataset):
    def cancel_midway(activity, done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        export_dataset(dataset, tmp_path / "out", "voc", cancel_midway)
    assert not (tmp_path / "out").exists()


def test_a_missing_picture_is_left_out_and_named(tmp_path, dataset):
    dataset.pictures[0].path.unlink()
    report = export_dataset(dataset, tmp_path / "out", "voc")
    assert (report.pictures, len(find_pictures(tmp_path / "out"))) == (1, 1)
    assert "a.jpg" in report.notes[0]


def with_second(dataset, **changes):
    return replace(dataset, pictures=(dataset.pictures[0], replace(dataset.pictures[1], **changes)))


def test_coco_lists_only_done_pictures_and_is_written_even_with_none(tmp_path, dataset):
    both = with_second(dataset, status=Status.UNLABELLED, annotations=())
    for count, pictures in enumerate([both.pictures[1:], both.pictures]):
        export_dataset(replace(both, pictures=pictures), out := tmp_path / str(count), "coco")
        images = json.loads((out / "annotations.json").read_bytes())["images"]
        assert [image["file_name"] for image in images] == ["a.jpg"][:count]
        assert (out / "unlabelled/train/b.jpg").is_file()
        assert read_dataset(out).dataset.classes == dataset.classes


@pytest.mark.parametrize("format", BOX_FORMATS)
def test_boxes_that_await_review_come_back_but_train_no_other_tool(tmp_path, dataset, format):
    dataset = with_second(dataset, status=Status.SUGGESTED, split=Split.VAL)
    export_dataset(dataset, out := tmp_path / "out", format)

    def read_back():
        pictures = sorted(read_dataset(out).dataset.pictures, key=lambda p: p.path.name)
        return [(p.split, p.status, len(p.annotations)) for p in pictures]

    assert read_back() == [("train", "done", 1), ("val", "suggested", 1)]
    (out / "to-review.json").unlink()
    assert read_back() == [("train", "done", 1), ("val", "unlabelled", 0)]


@pytest.mark.parametrize("format", ["coco", "cvat"])
def test_an_accepted_box_is_still_a_models_after_an_export(tmp_path, dataset, format):
    accepted = (Annotation(Box(5, 5, 50, 50), 0, origin=Origin.MODEL),)
    export_dataset(with_second(dataset, annotations=accepted), tmp_path / "out", format)
    second = read_dataset(tmp_path / "out").dataset.pictures[1]
    assert (second.status, second.annotations) == (Status.DONE, accepted)


def test_voc_declares_its_classes_and_lists_each_picture_once(tmp_path, dataset):
    export_dataset(replace(dataset, classes=("a: b", "dog")), out := tmp_path / "out", "voc")
    assert (out / "labelmap.txt").read_text() == "dog:::\n"
    assert json.loads((out / "dataset_meta.json").read_bytes()) == {"labels": ["a: b", "dog"]}
    lists = sorted((out / "ImageSets/Main").iterdir())
    assert "".join(file.read_text() for file in lists) == "a\nb\n"


def test_cvat_is_laid_out_as_a_project_with_a_subset_for_each_split(tmp_path, dataset):
    export_dataset(with_second(dataset, split=Split.VAL), out := tmp_path / "out", "cvat")
    root = ElementTree.parse(out / "annotations.xml").getroot()
    assert [it.text for it in root.iterfind("meta/project/tasks/task/subset")] == ["train", "val"]
    assert [it.text for it in root.iterfind("meta/project/labels/label/name")] == ["cat", "dog"]
    for image in root.iterfind("image"):
        assert (out / "images" / image.get("subset") / image.get("name")).is_file()
    corners = [root.find("image/box").get(key) for key in ("label", "xtl", "ytl", "xbr", "ybr")]
    assert corners == ["dog", "240", "180", "400", "300"]


@pytest.mark.parametrize("format", BOX_FORMATS)
def test_a_class_that_looks_like_a_comment_reads_back_without_any_labels(tmp_path, dataset, format):
    picture = replace(dataset.pictures[0], status=Status.UNLABELLED, annotations=())
    export_dataset(Dataset(("# x", "dog"), (picture,)), tmp_path / "out", format)
    assert read_dataset(tmp_path / "out").dataset.classes == ("# x", "dog")
