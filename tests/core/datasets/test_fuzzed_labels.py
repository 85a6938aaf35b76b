"""Whatever a label file holds, it gives a clear error or a right result."""

import io
import json
import tempfile
import zipfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkloom.datasets.formats import IMPORT_FORMATS, read_dataset
from darkloom.datasets.formats.archives import unpacked
from darkloom.datasets.formats.nesting import MAX_NESTING, is_too_deep
from darkloom.datasets.records import Dataset, Status, clean_class_name
from darkloom.errors import FileError
from darkloom.vision.pictures import parse_header, read_picture
from support.fuzzing import damaged, resaved, tries, with_another_value, with_other_bytes
from support.label_files import CLASSES, HEIGHT, WIDTH, WRITERS, as_text, label_files
from support.labels import boxes_of, lay_out, notes_of, picture_bytes

PICTURES = {name: picture_bytes(name, size=(WIDTH, HEIGHT)) for name in ("a.jpg", "b.jpg")}
SCENE = {
    "a.jpg": [("cat", 10, 20, 50, 60), ("dog", 100, 5, 180, 95)],
    "b.jpg": [("dog", 0, 0, 200, 100)],
}
OPTIONAL_KEYS = [
    *("id", "split", "status", "segmentation", "attributes", "iscrowd", "bbox", "supercategory"),
    *("flags", "group_id", "imageWidth", "points", "rotation", "original_width", "result", "task"),
    *("choices", "_via_attributes", "_via_img_metadata", "all_points_x", "name", "regions"),
]
NO_NUMBERS = ["x", "nan", "-inf", "1e999", "1_0", "0x10", "1.2.3", "12px", "--1", "½", "1e"]

_boxes = st.builds(
    lambda name, x, y, width, height: (name, x, y, x + width, y + height),
    st.sampled_from(CLASSES),
    *(st.integers(0, 99), st.integers(0, 49), st.integers(2, 100), st.integers(2, 50)),
)
_box_lists = st.lists(_boxes, min_size=1, max_size=3, unique_by=lambda box: box[1:])
scenes = st.tuples(_box_lists, _box_lists).map(lambda it: dict(zip(PICTURES, it, strict=True)))
each_flavour = pytest.mark.parametrize("flavour", WRITERS)


@contextmanager
def folder_with(files):
    with tempfile.TemporaryDirectory() as scratch:
        saved = {name: it if isinstance(it, bytes) else as_text(it) for name, it in files.items()}
        yield lay_out(Path(scratch).resolve(), files=PICTURES | saved)


def test_every_reader_is_fuzzed():
    """Masks are pictures, and are damaged in test_mask_format.py."""
    readers = {it.read_as or name for name, it in IMPORT_FORMATS.items()}
    assert {flavour.split()[0] for flavour in WRITERS} == readers - {"classes", "masks"}


@each_flavour
@tries(12)
@given(scene=scenes, data=st.data())
def test_how_a_file_is_saved_changes_nothing(flavour, scene, data):
    spell = data.draw(st.sampled_from([float, "{:.6f}".format, "{:.6e}".format]))
    files = label_files(flavour, scene, lambda numbers: list(map(spell, numbers)))
    layout = {"indent": data.draw(st.sampled_from([None, 0, "\t"])), "sort_keys": True}
    saved = {name: data.draw(resaved(as_text(it, **layout))) for name, it in files.items()}
    with folder_with(saved) as folder:
        reading = read_dataset(folder)
    assert (reading.format, notes_of(reading)) == (flavour.split()[0], [])
    assert boxes_of(reading.dataset) == scene


@each_flavour
@tries(12)
@given(scene=scenes, data=st.data())
def test_a_spoilt_number_is_reported_and_costs_only_its_box(flavour, scene, data):
    everything = [(picture, box) for picture, boxes in scene.items() for box in boxes]
    victim, turns = data.draw(st.integers(0, len(everything) - 1)), count()
    place, word = data.draw(st.integers(0, 3)), data.draw(st.sampled_from(NO_NUMBERS))

    def spoil(numbers):
        is_victim = next(turns) == victim
        return [word if is_victim and n == place else it for n, it in enumerate(numbers)]

    with folder_with(label_files(flavour, scene, spoil)) as folder:
        reading = read_dataset(folder)
    del everything[victim]
    assert [
        (p, box) for p, boxes in boxes_of(reading.dataset).items() for box in boxes
    ] == everything
    assert len(reading.notes) == 1 and "Skipped" in reading.notes[0].problem
    assert all(p.annotations for p in reading.dataset.pictures if p.status == Status.DONE)


@each_flavour
@tries(40)
@given(data=st.data())
def test_a_damaged_file_gives_an_error_that_names_it_or_a_sound_dataset(flavour, data):
    files = label_files(flavour, SCENE)
    name = data.draw(st.sampled_from(list(files)))
    ways = damaged(as_text(files[name]))
    if name.endswith(".json"):
        ways = with_another_value(files[name], OPTIONAL_KEYS).map(json.dumps) | ways
    with folder_with(files | {name: data.draw(ways)}) as folder:
        try:
            reading = read_dataset(folder)
        except FileError as error:
            assert error.path.is_relative_to(folder) and len(error.problem) < 10_000
            return
    dataset = reading.dataset
    assert msgspec.json.decode(msgspec.json.encode(dataset), type=Dataset) == dataset
    assert [picture.path for picture in dataset.pictures] == [folder / it for it in PICTURES]
    assert len(set(dataset.classes)) == len(dataset.classes)
    assert all(it and it == clean_class_name(it) for it in dataset.classes)
    for annotation in (it for picture in dataset.pictures for it in picture.annotations):
        left, top, right, bottom = annotation.box
        assert 0 <= left < right <= WIDTH and 0 <= top < bottom <= HEIGHT
        assert 0 <= annotation.class_index < len(dataset.classes)
    if name.startswith("a.") and not reading.notes:  # Another picture's own file is unharmed.
        assert [box[1:] for box in boxes_of(dataset)["b.jpg"]] == [SCENE["b.jpg"][0][1:]]


@pytest.mark.parametrize(
    ("flavour", "name", "right", "wrong"),
    [
        ("label-studio", "x.json", '"result"', '"resul"'),
        ("label-studio", "x.json", '"value"', '"valu"'),
        ("label-studio", "x.json", "a.jpg", ""),
        ("label-studio csv", "x.csv", '"[{', '"{'),
        ("csv", "x.csv", "xmin", ""),
        ("via csv", "x.csv", "region_shape_attributes", ""),
        ("keras", "_classes.txt", "cat\ndog", ""),
        ("yolo", "data.yaml", "0: cat", "0:"),
        ("coco", "x.json", '"cat"', '"\\u0001"'),
    ],
)
def test_a_box_or_a_name_is_not_lost_in_silence(flavour, name, right, wrong):
    files = label_files(flavour, SCENE)
    files[name] = as_text(files[name]).replace(right, wrong, 1)
    with folder_with(files) as folder, suppress(FileError):
        reading = read_dataset(folder)
        assert reading.notes
        assert all(p.annotations for p in reading.dataset.pictures if p.status == Status.DONE)


def depth_of(value):
    inside = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth_of, inside), default=0) if isinstance(value, list | dict) else 0


@tries(40)
@given(st.lists(st.text('[]{}"\\a', max_size=4), min_size=1), st.integers(-2, 2))
def test_nesting_is_counted_outside_strings(texts, beyond):
    value = []
    for level in range(MAX_NESTING + beyond - 1):
        text = texts[level % len(texts)]
        value = {text: value} if level % 2 else [text, value]
    assert is_too_deep(json.dumps(value).encode()) == (depth_of(value) > MAX_NESTING)


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


PACKED = {"set/a.txt": b"0 .5 .5 .2 .2\n" * 3, "set/é.txt": b"cat"}


@tries(150)
@given(with_other_bytes(zipped(PACKED)))
def test_a_damaged_zip_gives_no_wrong_byte(data):
    with folder_with({"x.zip": data}) as folder:
        with suppress(FileError), unpacked(folder / "x.zip", folder / "media") as inside:
            contents = [path.read_bytes() for path in inside.rglob("*") if path.is_file()]
            assert set(contents) <= set(PACKED.values())
            return
        assert not (folder / "media").exists()


@pytest.mark.filterwarnings("ignore")  # Pillow's, of each oddity that it passes over.
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp", ".ppm"])
@tries(25)
@given(data=st.data())
def test_a_damaged_picture_is_refused_or_has_the_size_that_its_boxes_go_by(suffix, data):
    content = data.draw(with_other_bytes(picture_bytes("a", suffix, (6, 4))))
    with folder_with({f"x{suffix}": content}) as folder, suppress(FileError):
        width, height, *_ = parse_header(path := folder / f"x{suffix}")
        if width * height < 1e6:
            assert read_picture(path).shape == (height, width, 3)
