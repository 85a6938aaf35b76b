"""Encodings, and the numbers that JSON lacks, in every reader."""

import json
import math

import pytest

from darkloom.datasets.formats import read_dataset
from darkloom.errors import UnknownEncoding
from support.label_files import HEIGHT, WIDTH, WRITERS, as_text, label_files
from support.labels import boxes_of, lay_out, notes_of, picture_bytes

PICTURE = picture_bytes("a", size=(WIDTH, HEIGHT))
CAT, DOG = ("cat", 10, 20, 50, 60), ("dog", 100, 5, 180, 95)
JSON_FLAVOURS = [
    *("coco", "labelme", "createml"),
    *("label-studio", "label-studio csv", "via", "via csv"),
]


def saved_in(folder, flavour, name, encoding, declaration=""):
    """With `name` for both the picture and the class."""
    files = {f"{name}.jpg": PICTURE}
    for file, content in label_files(flavour, {"cat.jpg": [CAT]}).items():
        text = declaration + as_text(content).replace('cat"', f'{name}"')
        for end in ".,<\n ":
            text = text.replace(f"cat{end}", f"{name}{end}")
        files[file.replace("cat", name)] = text.encode(encoding)
    return lay_out(folder, files=files)


@pytest.mark.parametrize("flavour", WRITERS)
@pytest.mark.parametrize(("name", "encoding"), [("Käfer", "cp1252"), ("表示", "shift_jis")])
def test_a_code_page_is_asked_for_and_then_read(tmp_path, flavour, name, encoding):
    saved_in(tmp_path, flavour, name, encoding)
    with pytest.raises(UnknownEncoding):
        read_dataset(tmp_path)
    reading = read_dataset(tmp_path, encoding=encoding)
    assert (boxes_of(reading.dataset), reading.notes) == ({f"{name}.jpg": [(name, *CAT[1:])]}, [])


@pytest.mark.parametrize("flavour", ["voc", "cvat"])
@pytest.mark.parametrize(
    ("name", "declared", "encoding"),
    [
        ("安全帽", "GB2312", "gbk"),
        ("Käfer", "ISO-8859-1", "latin-1"),
        ("каска", "windows-1251", "cp1251"),
        ("犬", "x-gbk", "gbk"),
        ("หมา", "windows-874", "cp874"),
        ("安全帽", "UTF-16", "utf-16-le"),
        ("安全帽", "utf-16", "utf-8"),
    ],
)
@pytest.mark.parametrize("named", [None, "cp1250"])
def test_xml_is_read_in_the_encoding_it_declares(
    tmp_path, flavour, name, declared, encoding, named
):
    saved_in(tmp_path, flavour, name, encoding, f'<?xml version="1.0" encoding="{declared}"?>')
    assert read_dataset(tmp_path, encoding=named).dataset.classes[0] == name


def read(folder, files):
    texts = {name: as_text(content) for name, content in files.items()}
    return read_dataset(lay_out(folder, files=texts | {"a.jpg": PICTURE}))


@pytest.mark.parametrize("flavour", JSON_FLAVOURS)
@pytest.mark.parametrize("number", [math.nan, math.inf, -math.inf])
def test_a_number_that_json_lacks_costs_only_its_box(tmp_path, flavour, number):
    firsts = iter([[number], []])

    def spoil(numbers):
        first = next(firsts)
        return [*first, *numbers[len(first) :]]

    reading = read(tmp_path, label_files(flavour, {"a.jpg": [CAT, DOG]}, spoil))
    [note] = notes_of(reading)
    assert boxes_of(reading.dataset) == {"a.jpg": [DOG]}
    assert note.endswith("Skipped.")


def test_nan_does_no_harm_where_nothing_needs_it_or_in_a_name(tmp_path):
    content = label_files("coco", {"a.jpg": [CAT]})["x.json"]
    content["categories"][0] |= {"name": 'a "NaN, b', "supercategory": math.nan}
    content["images"][0]["width"] = math.nan
    content["annotations"][0] |= {"area": math.inf, "iscrowd": math.nan, "segmentation": math.nan}
    reading = read(tmp_path, {"x.json": json.dumps(content)})
    assert (boxes_of(reading.dataset), reading.notes) == ({"a.jpg": [('a "NaN, b', *CAT[1:])]}, [])


@pytest.mark.parametrize(
    ("items", "key"),
    [("images", "id"), ("images", "file_name"), ("categories", "id"), ("categories", "name")],
)
def test_nan_in_one_coco_item_leaves_the_others(tmp_path, items, key):
    content = label_files("coco", {"gone.jpg": [CAT], "a.jpg": [DOG]})["x.json"]
    content[items][0][key] = math.nan
    assert boxes_of(read(tmp_path, {"x.json": content}).dataset) == {"a.jpg": [DOG]}


@pytest.mark.parametrize(
    ("flavour", "plain", "typed"),
    [
        ("coco", "a 1.jpg", "a\xa01.jpg"),
        ("csv", "a 1.jpg", "a\xa01.jpg"),
        ("csv", ",10,", ",\uff11\uff10\uff0e\uff10,"),
        ("label-studio csv", ": ", ":\xa0"),
        ("labelme", "rectangle", "Rectangle."),
        ("via", "rect", "\uff52\uff45\uff43\uff54"),
    ],
)
def test_text_as_people_type_it(tmp_path, flavour, plain, typed):
    files = label_files(flavour, {"a 1.jpg": [CAT]})
    texts = {name: as_text(content).replace(plain, typed) for name, content in files.items()}
    reading = read_dataset(lay_out(tmp_path, files=texts | {"a 1.jpg": PICTURE}))
    assert (boxes_of(reading.dataset), reading.notes) == ({"a 1.jpg": [CAT]}, [])


def test_a_label_studio_cell_that_was_typed_over_makes_no_negative(tmp_path):
    table = label_files("label-studio csv", {"b.jpg": [CAT]})["x.csv"] + "2,a.jpg,see the other\n"
    reading = read(tmp_path, {"x.csv": table})
    assert reading.dataset.pictures[0].status == "unlabelled"
    assert "x.csv:3: has a cell that is not valid JSON. Skipped." in notes_of(reading)


@pytest.mark.parametrize(
    ("rows", "start"),
    [
        ("a.jpg,cat,1,1,9,9,holdout", 'x.csv:2: has the split "holdout"'),
        ("a.jpg,cat,1,1,9,9,\na.jpg,cat.,1,1,9,9,", 'x.csv:3: has both "cat" and "cat."'),
    ],
)
def test_what_a_table_leaves_in_doubt_is_named_by_line(tmp_path, rows, start):
    [note] = notes_of(read(tmp_path, {"x.csv": f"file,class,xmin,ymin,xmax,ymax,split\n{rows}"}))
    assert note.startswith(start)


@pytest.mark.parametrize("flavour", [it for it in WRITERS if it not in ("darknet", "yolo")])
def test_the_note_on_a_missing_picture_counts_its_labels(tmp_path, flavour):
    [note] = read(tmp_path, label_files(flavour, {"a.jpg": [CAT], "gone.jpg": [CAT, DOG]})).notes
    assert note.labels == 2
