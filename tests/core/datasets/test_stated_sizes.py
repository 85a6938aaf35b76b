"""Boxes for a picture of another size than the one that is there."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from darkloom.datasets.formats import read_dataset
from darkloom.vision.pictures import read_picture
from support.label_files import as_text, label_files
from support.labels import boxes_of, lay_out, notes_of, picture_bytes, voc_xml

SCENE = {"a.jpg": [("cat", 20, 10, 180, 90)]}
"""On a picture of 200×100."""
SIZED = ["voc", "cvat", "cvat track", "coco", "labelme", "csv", "label-studio"]


def files_stating_the_size(flavour):
    files = label_files(flavour.split()[0], SCENE)
    if flavour == "labelme":
        files["a.json"] |= {"imageWidth": 200, "imageHeight": 100}
    elif flavour == "label-studio":
        [result] = files["x.json"][0]["annotations"][0]["result"]
        result |= {"original_width": 200, "original_height": 100}
    elif flavour == "csv":
        header, row = files["x.csv"].split()
        files["x.csv"] = f"{header},width,height\n{row},200,100"
    elif flavour == "cvat track":
        size = "<original_size><width>200</width><height>100</height></original_size>"
        track = '<track label="cat"><box frame="0" xtl="20" ytl="10" xbr="180" ybr="90"/></track>'
        files["annotations.xml"] = f"<annotations><meta>{size}</meta>{track}</annotations>"
    return {name: as_text(content) for name, content in files.items()}


def read(folder, files, size, name="a.jpg"):
    reading = read_dataset(lay_out(folder, files=files | {name: picture_bytes("a", size=size)}))
    [picture] = reading.dataset.pictures
    return picture.status, [box[1:] for box in boxes_of(reading.dataset)[name]], notes_of(reading)


@pytest.mark.parametrize("flavour", SIZED)
@pytest.mark.parametrize(
    ("size", "status", "box"),
    [
        ((100, 50), "done", (10, 5, 90, 45)),
        ((600, 300), "done", (60, 30, 540, 270)),
        ((133, 67), "done", (13.3, 6.7, 119.7, 60.3)),
        ((100, 100), "suggested", (10, 10, 90, 90)),
    ],
)
def test_only_a_picture_of_the_same_shape_is_done(tmp_path, flavour, size, status, box):
    name = "frame_000000.jpg" if flavour == "cvat track" else "a.jpg"
    assert read(tmp_path, files_stating_the_size(flavour), size, name)[:2] == (status, [box])


@pytest.mark.parametrize(
    ("stated", "words"),
    [((480, 640), "swapped"), ((416, 416), "shape differs"), ((320, 240), "fit only the picture")],
)
def test_boxes_that_fit_a_doubtful_picture_stay_where_they_are(tmp_path, stated, words):
    xml = voc_xml(("cat", 10, 20, 400, 300), size=stated)
    status, boxes, [note] = read(tmp_path, {"a.xml": xml}, (640, 480))
    assert (status, boxes) == ("suggested", [(10, 20, 400, 300)])
    assert words in note and "review" in note


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_on_a_photo_as_it_is_stored_are_turned_with_it(tmp_path, orientation):
    stored, exif = np.zeros((48, 64, 3), np.uint8), Image.Exif()
    stored[8:16, 8:32], exif[0x0112] = 255, orientation
    Image.fromarray(stored).save(data := io.BytesIO(), "JPEG", exif=exif)
    files = {"a.jpg": data.getvalue(), "a.xml": voc_xml(("cat", 8, 8, 32, 16), size=(64, 48))}
    [picture] = read_dataset(lay_out(tmp_path, files=files)).dataset.pictures
    rows, columns = np.nonzero(read_picture(picture.path)[..., 0] > 127)
    white = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert (picture.status, picture.annotations[0].box) == ("suggested", pytest.approx(white))


def test_columns_with_the_size_of_each_box_are_not_the_pictures(tmp_path):
    table = "filename,class,xmin,ymin,xmax,ymax,width,height\na.jpg,cat,4,3,204,153,200,150"
    assert read(tmp_path, {"x.csv": table}, (640, 480)) == ("done", [(4, 3, 204, 153)], [])


def test_each_file_is_scaled_by_its_own_size(tmp_path):
    files = {"x.json": json.dumps(label_files("coco", SCENE)["x.json"])}
    half = label_files("coco", {"a.jpg": [("dog", 5, 5, 20, 20)]})["x.json"]
    half["images"][0] |= {"width": 100, "height": 50}
    status, boxes, _ = read(tmp_path, files | {"y.json": json.dumps(half)}, (200, 100))
    assert (status, boxes) == ("done", [(20, 10, 180, 90), (10, 10, 40, 40)])


def test_a_table_may_state_the_size_as_img_width(tmp_path):
    table = (
        "filename,img_width,img_height,class,xmin,ymin,xmax,ymax\na.jpg,1280,960,cat,80,60,160,120"
    )
    dataset = read_dataset(lay_out(tmp_path, "a.jpg", files={"t.csv": table})).dataset
    assert boxes_of(dataset) == {"a.jpg": [("cat", 40, 30, 80, 60)]}
