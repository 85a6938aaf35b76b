import io
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from darkloom.datasets.formats import export_dataset, read_dataset
from darkloom.datasets.records import Annotation, Dataset, Picture, Split
from darkloom.vision.boxes import Box
from support.fuzzing import tries, with_other_bytes
from support.labels import boxes_of, lay_out, notes_of, picture_bytes, splits_of

SIZE = 40, 20
PICTURE = picture_bytes("a", size=SIZE)
RED, GREEN, VOC_VOID = (128, 0, 0), (0, 128, 0), (224, 224, 192)


def saved(pixels, palette=None, format="PNG"):
    image = Image.fromarray(np.asarray(pixels))
    if palette:
        image.putpalette(palette)
    image.save(data := io.BytesIO(), format)
    return data.getvalue()


def blocks(*values, dtype=np.uint8):
    """One for each value, five pixels square, at x = 2, 10, 18 and so on."""
    pixels = np.zeros((*SIZE[::-1], *np.shape(values[0])), dtype)
    for n, value in enumerate(values):
        pixels[2:7, 2 + 8 * n : 7 + 8 * n] = value
    return pixels


def at(*names):
    return [(name, 2 + 8 * n, 2, 7 + 8 * n, 7) for n, name in enumerate(names)]


def read(folder, masks, **files):
    return read_dataset(lay_out(folder, files={"images/a.jpg": PICTURE} | masks | files))


def photo(seed):
    return saved(np.random.default_rng(seed).integers(0, 255, (*SIZE[::-1], 3), np.uint8))


def test_a_palette_gives_numbers_and_255_is_void(tmp_path):
    mask = saved(np.array([[0, 1, 1, 255, 2]], np.uint8), list(range(256))[::-1] * 3)
    files = {"images/a.jpg": picture_bytes("a", size=(5, 1)), "masks/a.png": mask}
    found = boxes_of(read(tmp_path, files).dataset)
    assert found == {"a.jpg": [("class 1", 1, 0, 3, 1), ("class 2", 4, 0, 5, 1)]}


LABEL_MAP = (
    "\ufeff# label:color_rgb:parts:actions\r\nbackground:0,0,0::\r\ncat:9,8,7::\r\ndog:1,2,3::"
)
KINDS = {
    "black and white": (saved(blocks(255, 255)), {}, ["object"] * 2),
    "one bit": (saved(blocks(True, dtype=bool)), {"classes.txt": "cat"}, ["cat"]),
    "white in colour": (saved(blocks((255,) * 3)), {}, ["object"]),
    "black on clear": (saved(blocks((0, 0, 0, 255))), {}, ["object"]),
    "grey": (saved(blocks(1, 2, 255)), {"classes.txt": "cat\ndog"}, ["cat", "dog"]),
    "grey in colour": (saved(blocks((1,) * 3)), {"classes.txt": "Background\ncat"}, ["cat"]),
    "deep": (saved(blocks(300, dtype=np.uint16)), {}, ["class 300"]),
    "label map": (saved(blocks((1, 2, 3), (9, 8, 7))), {"labelmap.txt": LABEL_MAP}, ["dog", "cat"]),
    "reordered palette": (
        saved(blocks(1, 2), [0, 0, 0, 1, 2, 3, 9, 8, 7]),
        {"LabelMap.txt": LABEL_MAP},
        ["dog", "cat"],
    ),
    "voc colours": (saved(blocks(RED, GREEN, VOC_VOID)), {}, ["class 1", "class 2"]),
    "any colours": (saved(blocks((255, 0, 0), (255,) * 3)), {}, ["#ff0000", "#ffffff"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_mask_names_its_classes(tmp_path, kind):
    mask, files, names = KINDS[kind]
    reading = read(tmp_path, {"masks/a.png": mask}, **files)
    assert reading.format == "masks"
    assert sorted(boxes_of(reading.dataset)["a.jpg"], key=lambda it: it[1]) == at(*names)


def test_white_is_void_if_other_masks_have_classes(tmp_path):
    masks = {"masks/a.png": saved(blocks(255)), "masks/b.png": saved(blocks(1))}
    reading = read(tmp_path, masks | {"images/b.jpg": PICTURE, "classes.txt": "cat"})
    assert boxes_of(reading.dataset) == {"a.jpg": [], "b.jpg": at("cat")}
    assert "Taken for void" in notes_of(reading)[0]


@pytest.mark.parametrize(("name", "format"), [("a.png", "PNG"), ("a.jpg", "JPEG")])
def test_a_smoothed_mask_has_one_object_and_not_a_class_for_each_level(tmp_path, name, format):
    disc = cv2.circle(np.zeros((200, 400), np.uint8), (100, 100), 50, 255, -1, cv2.LINE_AA)
    files = {"images/a.jpg": picture_bytes("a", size=(400, 200))}
    mask = saved(disc, format=format)
    [picture] = read(tmp_path, files | {f"masks/{name}": mask}).dataset.pictures
    bright = np.array(Image.open(io.BytesIO(mask))) > 127
    assert [it.outline.area for it in picture.annotations] == [bright.sum()]


def test_a_smoothed_colour_mask_is_refused(tmp_path):
    disc = cv2.circle(np.zeros((200, 400, 3), np.uint8), (99, 99), 50, (255, 0, 0), -1, cv2.LINE_AA)
    reading = read(tmp_path, {"masks/a.png": saved(disc)})
    assert [it.status for it in reading.dataset.pictures] == ["unlabelled"]
    assert "blurred edges" in notes_of(reading)[0]


@pytest.mark.parametrize(
    ("picture", "mask", "opened"),
    [
        ("images/val/a.jpg", "Masks/val/A.PNG", "."),
        ("val/images/a.png", "val/labels/a.png", "."),
        ("train/a.jpg", "train_masks/a_mask.png", "."),
        ("face_mask/a.jpg", "face_mask/a_mask.png", "."),
        ("face_mask/a.jpg", "face_mask/masks/a.png", "face_mask"),
        ("images/a.jpg", "masks/a.png", "images"),
        ("images/a.jpg", "masks/a.png", "masks"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png", "JPEGImages"),
    ],
)
def test_a_mask_is_found_and_is_no_picture(tmp_path, picture, mask, opened):
    lay_out(tmp_path, files={picture: PICTURE, mask: saved(blocks(1)), "classes.txt": "cat"})
    name = "cat" if opened != "face_mask" else "class 1"
    assert boxes_of(read_dataset(tmp_path / opened).dataset) == {Path(picture).name: at(name)}
    if opened == ".":
        assert len(read_dataset(tmp_path, "folder").dataset.pictures) == 1


def test_a_mask_without_a_picture_is_named(tmp_path):
    reading = read(tmp_path, {f"masks/{name}.png": saved(blocks(255)) for name in "ab"})
    assert list(boxes_of(reading.dataset)) == ["a.jpg"]
    assert notes_of(reading) == ['b.png: names the picture "b", which was not found. Skipped.']


@pytest.mark.parametrize(
    "files",
    [
        {"mask/1.png": saved(blocks(255)), "no_mask/1.png": saved(blocks(9))},
        {"images/1.png": photo(1), "masks/1.png": photo(2)},
        {"1.png": photo(1), "1_mask.png": photo(2)},
        {"images/1.jpg": PICTURE, "labels/1.jpg": PICTURE},
        {"masks/1.png": photo(1), "masks/2.png": photo(2)},
    ],
)
def test_ordinary_pictures_are_not_taken_for_masks(tmp_path, files):
    reading = read_dataset(lay_out(tmp_path, files=files))
    assert (reading.format, len(reading.dataset.pictures), reading.notes) == ("folder", 2, [])


def test_vocs_object_mask_parts_and_joins_the_regions_of_a_class(tmp_path):
    classes, objects, palette = blocks(15, 15), blocks(1, 1), [0, 0, 0, *RED] * 128
    objects[2:7, 13:15] = 2
    files = {
        "JPEGImages/a.jpg": PICTURE,
        "SegmentationClass/a.png": saved(classes, palette),
        "SegmentationObject/a.png": saved(objects, palette),
        "SegmentationClassVisualization/a.jpg": PICTURE,
        "ImageSets/Segmentation/val.txt": "a",
        "ImageSets/Main/train.txt": "a",
    }
    dataset = read_dataset(lay_out(tmp_path / "VOC2012", files=files)).dataset
    assert boxes_of(dataset) == {"a.jpg": [("person", 2, 2, 13, 7), ("person", 13, 2, 15, 7)]}
    assert splits_of(dataset) == {"a.jpg": "val"}


def test_no_pixel_is_lost_on_any_round_trip(tmp_path):
    pixels = np.zeros(SIZE[::-1], np.uint8)
    pixels[0, 0] = pixels[2:5, 2:5] = pixels[10, 2:30] = 255
    dataset = read(tmp_path / "in", {"masks/a.png": saved(pixels)}).dataset
    for trip, format in enumerate(["masks", "coco", "masks"]):
        export_dataset(dataset, tmp_path / str(trip), format)
        dataset = read_dataset(tmp_path / str(trip)).dataset
    found = [(it.box, it.outline.area) for it in dataset.pictures[0].annotations]
    assert found == [((0, 0, 1, 1), 1), ((2, 2, 5, 5), 9), ((2, 10, 30, 11), 28)]


def test_a_small_mask_is_scaled_to_its_picture(tmp_path):
    files = {"images/a.jpg": picture_bytes("a", size=(80, 40)), "masks/a.png": saved(blocks(255))}
    assert boxes_of(read(tmp_path, files).dataset) == {"a.jpg": [("object", 4, 4, 14, 14)]}


def test_a_mask_of_specks_is_refused(tmp_path):
    specks = np.zeros((404, 404), np.uint8)
    specks[::4, ::4] = 255
    assert "limit of 10,000 objects" in notes_of(read(tmp_path, {"masks/a.png": saved(specks)}))[0]


def test_an_export_keeps_odd_names_and_many_objects_and_tells_of_overlaps(tmp_path):
    boxes = [Box(x, y, x + 1, y + 1) for x in range(2, 32) for y in range(2, 12)]
    labels = (*(Annotation(box, 1) for box in boxes), Annotation(Box(0, 0, *SIZE), 0))
    file = lay_out(tmp_path, files={"a.jpg": picture_bytes("a", size=(80, 80))}) / "a.jpg"
    picture = Picture(str(file), 80, 80, Split.VAL, annotations=labels)
    before = Dataset(("background", "# a:b"), (picture,))
    report = export_dataset(before, tmp_path / "out", "masks")
    after = read_dataset(tmp_path / "out").dataset
    assert (after.classes, boxes_of(after)) == (before.classes, boxes_of(before))
    assert "no overlaps" in report.notes[1] and report.notes[1].endswith("(1 label).")


@pytest.mark.filterwarnings("ignore")  # Pillow's, of each oddity that it passes over.
@tries(25)
@given(st.data())
def test_a_damaged_mask_is_named_or_read_right(data):
    mask = data.draw(with_other_bytes(saved(blocks(255))))
    with tempfile.TemporaryDirectory() as scratch:
        reading = read(Path(scratch), {"SegmentationClass/a.png": mask})
    [picture] = reading.dataset.pictures
    assert (picture.status, len(reading.notes)) in (("done", 0), ("unlabelled", 1))


def test_masks_give_way_to_label_files_even_if_they_cover_more_pictures(tmp_path):
    masks = {"masks/a.png": saved(blocks(255)), "masks/b.png": saved(blocks(0))}
    labels = {"labels/a.txt": "1 .5 .5 .5 .5", "classes.txt": "cat\ndog"}
    reading = read(tmp_path, masks | labels | {"images/b.jpg": picture_bytes("b", size=SIZE)})
    assert reading.dataset.classes == ("cat", "dog")
    assert [a.class_index for it in reading.dataset.pictures for a in it.annotations] == [1]


@pytest.mark.parametrize("names", [("masks/a", "masks/b"), ("a", "a_mask")])
def test_a_picture_with_a_label_file_of_its_own_is_no_mask(tmp_path, names):
    files = {f"{name}.png": saved(blocks(*[255] * n)) for n, name in enumerate(names, 1)}
    files |= {f"{name}.txt": "0 .5 .5 .5 .5" for name in names}
    pictures = read_dataset(lay_out(tmp_path, files=files)).dataset.pictures
    assert [len(it.annotations) for it in pictures] == [1, 1]
