"""Polygons, rotated boxes and masks as each tool writes them."""

import base64
import io
import json
import math

import numpy as np
import pytest
from faster_coco_eval.core import mask as coco_masks
from PIL import Image, ImageOps
from pytest import approx

from darkloom.datasets.formats import read_dataset
from darkloom.vision.masks import rasterize
from darkloom.vision.shapes import RotatedBox, kind_of
from support.label_files import as_text
from support.labels import lay_out, notes_of, picture_bytes

SQUARE = [[10, 10], [20, 10], [20, 20], [10, 20]]
FAR_SQUARE = [[x + 30, y] for x, y in SQUARE]


@pytest.fixture
def read(tmp_path):
    def read(files, size=(200, 100), picture=None):
        texts = {name: as_text(it) for name, it in files.items()}
        picture = picture or picture_bytes("a", size=size)
        return read_dataset(lay_out(tmp_path, files={"a.jpg": picture} | texts))

    return read


def shapes_of(reading):
    """Each as its kind, its box as x, y, width and height, and its area."""
    return [
        (kind_of(it.shape), [it.box.left, it.box.top, it.box.width, it.box.height], it.shape.area)
        for it in reading.dataset.pictures[0].annotations
    ]


def shape(kind, box, area, within=0.005):
    return kind, approx(box, abs=within), approx(area, abs=within)


def outline_of(reading):
    [label] = reading.dataset.pictures[0].annotations
    return label.outline


def coco(*objects, size=(200, 100)):
    image = {"id": 1, "file_name": "a.jpg", "width": size[0], "height": size[1]}
    annotations = [{"image_id": 1, "category_id": 1} | it for it in objects]
    categories = [{"id": 1, "name": "cat"}]
    return {"x.json": {"images": [image], "categories": categories, "annotations": annotations}}


def cvat(*shapes):
    head = '<annotations><image id="0" name="a.jpg" width="200" height="100">'
    return {"x.xml": "\n".join([head, *shapes, "</image></annotations>"])}


def labelme(*shapes):
    keys = "shape_type", "points", "group_id", "mask"
    shapes = [{"label": "cat"} | dict(zip(keys, it, strict=False)) for it in shapes]
    return {"a.json": {"imagePath": "a.jpg", "shapes": shapes}}


def label_studio(value, size=(200, 100)):
    result = {"from_name": "l", "original_width": size[0], "original_height": size[1]}
    results = [result | {"value": value | {"labels": ["cat"]}}]
    return {"x.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": results}]}]}


def via(region):
    regions = [{"shape_attributes": region, "region_attributes": {"class": "cat"}}]
    return {"x.json": {"a": {"filename": "a.jpg", "regions": regions}}}


def yolo(*lines):
    return {"classes.txt": "cat", "a.txt": "\n".join(lines)}


def png(pixels):
    Image.fromarray(np.array(pixels, np.uint8)).save(data := io.BytesIO(), "PNG")
    return base64.b64encode(data.getvalue()).decode()


def test_label_studio_turns_a_box_about_its_corner_in_pixels(read):
    reading = read(label_studio({"x": 20, "y": 10, "width": 30, "height": 20, "rotation": 90}))
    assert shapes_of(reading) == [shape("rotated box", [20, 10, 20, 60], 1200)]


@pytest.mark.parametrize(
    "files",
    [
        cvat('<box label="cat" xtl="20" ytl="40" xbr="80" ybr="60" rotation="30"/>'),
        coco({"bbox": [20, 40, 60, 20], "segmentation": [], "attributes": {"rotation": 30}}),
    ],
)
def test_cvat_turns_a_box_about_its_centre(read, files):
    reading = read(files)
    assert shapes_of(reading) == [shape("rotated box", [19.02, 26.34, 61.96, 47.32], 1200)]
    assert outline_of(reading).corners[0] == approx([29.02, 26.34], abs=0.005)
    assert not reading.notes


@pytest.mark.parametrize("first", range(4))
@pytest.mark.parametrize(
    ("head", "step", "tail"), [("imagesource:GoogleEarth\r\ngsd:0.5\r\n", 1, " 1"), ("", -1, "")]
)
def test_dota_has_headers_and_any_first_corner(read, first, head, step, tail):
    corners = ["70 40", "55 60", "15 30", "30 10"][::step]
    reading = read({"a.txt": f"{head}{' '.join(corners[first:] + corners[:first])} ship{tail}"})
    assert (reading.format, reading.dataset.classes, reading.notes) == ("dota", ("ship",), [])
    assert shapes_of(reading) == [shape("rotated box", [15, 10, 55, 50], 1250)]
    assert reading.dataset.pictures[0].annotations[0].difficult == bool(tail)


def test_a_dota_line_that_ends_in_a_score_is_a_suggestion(read):
    dataset = read({"a.txt": "70 40 55 60 15 30 30 10 ship 0.75"}).dataset
    assert (dataset.classes, dataset.pictures[0].annotations[0].score) == (("ship",), 0.75)


def test_four_points_are_a_rotated_box_only_with_right_angles_in_pixels(read):
    lines = "0 .15 .1 .35 .4 .275 .6 .075 .3", "0 .1 .1 .3 .1 .4 .5 .05 .5"
    square_in_fractions = "0 .5 .1 .7 .3 .5 .5 .3 .3"
    reading = read(yolo(*lines, square_in_fractions))
    assert shapes_of(reading) == [
        shape("rotated box", [15, 10, 55, 50], 1250),
        shape("polygon", [10, 10, 70, 40], 2200),
        shape("polygon", [60, 10, 80, 40], 1600),
    ]


@pytest.mark.parametrize("angle", [3, 17, 40, 71])
def test_corners_that_were_rounded_to_pixels_still_make_a_rotated_box(read, angle):
    corners = RotatedBox(100.3, 50.2, 70, 30, angle).corners.round() / (200, 100)
    found = outline_of(read(yolo("0 " + " ".join(f"{n:.6f}" for n in corners.ravel()))))
    assert (found.width, found.height, found.angle) == approx((70, 30, angle), abs=1)


def test_a_rotated_box_keeps_a_corner_outside_the_picture(read):
    reading = read(yolo("0 .1 .1 .5 .4 .35 .6 -.05 .3"), (100, 100))
    assert shapes_of(reading) == [shape("rotated box", [0, 10, 50, 50], 1250)]
    found = outline_of(reading)
    assert (found.width, found.height, found.angle) == approx((50, 25, 36.87), abs=0.005)


def test_a_polygon_is_cut_at_the_edge(read):
    reading = read(labelme(("polygon", [[-20, 0], [20, 0], [-20, 40]])))
    assert shapes_of(reading) == [shape("polygon", [0, 0, 20, 20], 200)]
    assert "polygon 20 px over the picture's edge" in notes_of(reading)[0]


def test_a_yolo_file_may_mix_boxes_and_polygons(read):
    assert shapes_of(read(yolo("0 .5 .5 .2 .4", "0 .1 .1 .4 .1 .1 .5"))) == [
        shape("box", [80, 30, 40, 40], 1600),
        shape("polygon", [20, 10, 60, 40], 1200),
    ]


@pytest.mark.parametrize("counts", [[3, 2, 1, 2, 1, 1, 5], "32100O4"])
def test_coco_runs_go_down_the_columns(read, counts):
    reading = read(coco({"segmentation": {"size": [3, 5], "counts": counts}}, size=(5, 3)), (5, 3))
    rows = rasterize(outline_of(reading), (0, 0, 5, 3)).astype(int).tolist()
    assert rows == [[0, 1, 1, 1, 0], [0, 1, 1, 0, 0], [0] * 5]
    assert shapes_of(reading) == [shape("polygon", [1, 0, 3, 2], 5)]


def test_masks_that_cocos_own_code_packed_come_in_pixel_for_pixel(read):
    blocks = np.random.default_rng(0).random((6, 10, 8)) < (0.1, 0.3, 0.5, 0.5, 0.7, 0.9, 0.95, 1)
    masks = blocks.repeat(17, 0)[:100].repeat(20, 1).astype(np.uint8, order="F")
    packed = [it | {"counts": it["counts"].decode()} for it in coco_masks.encode(masks)]
    labels = read(coco(*({"segmentation": it} for it in packed))).dataset.pictures[0].annotations
    found = [rasterize(it.outline, (0, 0, 200, 100)) for it in labels]
    np.testing.assert_array_equal(np.dstack(found), masks)


@pytest.mark.parametrize(
    ("segmentation", "words"),
    [
        ({"size": [100, 200], "counts": [3, 2]}, "do not add up to 200×100"),
        ({"size": [200, 100], "counts": [3, 19_997]}, "mask of 100×200 pixels"),
        ({"size": [100, 200], "counts": "3~"}, "damaged"),
        ({"size": [10**6, 2 * 10**6], "counts": [0, 2 * 10**12]}, "limit of 250 megapixels"),
        ({"size": [100, 200], "counts": [0] * 200_001}, "limit of 200,000 runs"),
        ({"size": [100, 200], "counts": ([1] * 99 + [0, 1]) * 200}, "limit of 10,000 crossings"),
        ([[1.5] * 200_002], "limit of 100,000 vertices"),
        ([np.random.default_rng(0).uniform(10, 40, 2_000).tolist()], "limit of 10,000 crossings"),
        ([[0.05, 0.1, 0.2, 0.1, 0.2, 0.4]], "lies elsewhere than its box"),
        ([[10, 10, 25, 10, 25, 25]], "lies elsewhere than its box"),
        ([[10, 10, 20, 20, 30, 30]], "no area"),
        ([[10, 10, 1e300, 20, 30, 1e300]], "far outside"),
        ([[10, 10, 20, "x", 30, 30]], "unreadable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_outline_is_named_and_leaves_its_box(read, segmentation, words):
    reading = read(coco({"id": 7, "bbox": [10, 10, 30, 30], "segmentation": segmentation}))
    assert shapes_of(reading) == [shape("box", [10, 10, 30, 30], 900)]
    [note] = notes_of(reading)
    assert note.startswith("x.json: annotation 7") and words in note


def test_outlines_that_a_converter_made_of_boxes_stay_boxes(read):
    objects = [
        {"bbox": [x, 10, 9, 20], "segmentation": [[x, 10, x + 9, 10, x + 9, 30, x, 30]]}
        for x in range(10, 60, 10)
    ]
    assert {kind for kind, *_ in shapes_of(read(coco(*objects)))} == {"box"}
    objects[-1]["segmentation"][0][-1] = 25
    assert {kind for kind, *_ in shapes_of(read(coco(*objects)))} == {"polygon"}


def test_cvats_runs_go_along_the_rows_of_their_own_box(read):
    mask = '<mask label="cat" rle="0, 4, {}" left="10" top="20" width="3" height="2"/>'
    reading = read(cvat(mask.format(3), mask.format(2)))
    assert rasterize(outline_of(reading), (10, 20, 13, 22)).tolist() == [[1, 1, 1], [1, 0, 0]]
    assert shapes_of(reading) == [shape("polygon", [10, 20, 3, 2], 4)]
    assert notes_of(reading)[0] == (
        "x.xml:2: has a mask whose runs do not add up to 3×2 pixels. Skipped."
    )


def test_cvat_joins_the_areas_of_one_label_and_group(read):
    def part(points, group, label="cat"):
        text = ";".join(f"{x},{y}" for x, y in points)
        return f'<polygon label="{label}" points="{text}" group_id="{group}"/>'

    parts = part(SQUARE, 1), part(SQUARE, 1, "dog"), part(FAR_SQUARE, 1), *[part(SQUARE, 0)] * 2
    assert [area for *_, area in shapes_of(read(cvat(*parts)))] == [200, 100, 100, 100]


def test_a_cvat_track_gives_each_frame_its_own_shape(tmp_path):
    box = '<box frame="{}" keyframe="{}" xtl="20" ytl="40" xbr="80" ybr="60" rotation="{}"/>'
    polygon = '<polygon frame="{}" keyframe="{}" outside="{}" points="10,10;{},10;10,30"/>'
    tracks = [
        [box.format(0, 1, 350), box.format(1, 0, 5), box.format(2, 1, 20)],
        [polygon.format(0, 1, 0, 20), polygon.format(1, 0, 0, 30), polygon.format(2, 1, 1, 40)],
    ]
    text = "".join(f'<track label="cat">{"".join(track)}</track>' for track in tracks)
    files = {"x.xml": f"<annotations><meta/>{text}</annotations>"}
    reading = read_dataset(
        lay_out(tmp_path, *(f"frame_00000{n}.jpg" for n in range(3)), files=files)
    )
    found = [[it.outline for it in picture.annotations] for picture in reading.dataset.pictures]
    assert [its[0].angle for its in found] == [-10, 5, 20]
    assert [[it.area for it in its[1:]] for its in found] == [[100], [200], []]


def test_labelme_has_groups_circles_masks_and_rotated_boxes(read):
    reading = read(
        labelme(
            *[("polygon", it, group) for group in (0, None) for it in (SQUARE, FAR_SQUARE)],
            ("circle", [[50, 50], [56, 58]]),
            ("mask", [[10, 20], [12, 21]], None, png([[1] * 3] * 2)),
            ("oriented_rectangle", [[70, 40], [55, 60], [15, 30], [30, 10]]),
        )
    )
    assert shapes_of(reading) == [
        shape("polygon", [10, 10, 40, 10], 200),
        shape("polygon", [10, 10, 10, 10], 100),
        shape("polygon", [40, 10, 10, 10], 100),
        ("polygon", approx([40, 40, 20, 20]), approx(314, abs=0.5)),
        shape("polygon", [10, 20, 3, 2], 6),
        shape("rotated box", [15, 10, 55, 50], 1250),
    ]


@pytest.mark.parametrize(
    "files",
    [
        cvat('<ellipse label="cat" cx="100" cy="50" rx="40" ry="10" rotation="30"/>'),
        label_studio({"x": 50, "y": 50, "radiusX": 20, "radiusY": 10, "rotation": 30}),
        via({"name": "ellipse", "cx": 100, "cy": 50, "rx": 40, "ry": 10, "theta": math.pi / 6}),
    ],
)
def test_an_ellipse_is_turned_clockwise_about_its_centre(read, files):
    found = outline_of(read(files))
    assert found.area == approx(math.pi * 400, rel=0.002)
    assert found.bounds == approx((65, 28.21, 135, 71.79), abs=0.1)
    assert rasterize(found, (130, 67, 131, 68)).all()


def brush(rgba, is_literal):
    """As Label Studio packs it: a header, and then each row whole, or each value as a run."""
    bits = f"{rgba.size:032b}" + "00111" + "0010" + "0011" + "0111" + "1111"
    for row in rgba.reshape(len(rgba), -1).tolist():
        if not any(row):
            bits += f"111{len(row) - 1:016b}{0:08b}"
        elif is_literal:
            bits += f"100000{row[0]:08b}010{len(row) - 2:08b}" + "".join(
                f"{n:08b}" for n in row[1:]
            )
        else:
            bits += "".join(f"100000{value:08b}" for value in row)
    bits += "0" * (-len(bits) % 8)
    return {"rle": [int(bits[n : n + 8], 2) for n in range(0, len(bits), 8)]}


@pytest.mark.parametrize("way", ["literal", "runs", "bitmask"])
def test_label_studios_brush_is_the_alpha_of_a_whole_picture(read, way):
    rgba = np.zeros((10, 20, 4), np.uint8)
    rgba[2:5, 2:5], rgba[3, 3], rgba[7, 7] = (0, 90, 0, 255), 0, (255, 0, 0, 0)
    bitmask = {"imageDataURL": f"data:image/png;base64,{png(rgba)}"}
    value = bitmask if way == "bitmask" else brush(rgba, way == "literal")
    assert shapes_of(read(label_studio(value, (20, 10)))) == [
        shape("polygon", [20, 20, 30, 30], 800)
    ]


def test_outlines_are_scaled_from_a_stated_size(read):
    polygon = {"bbox": [20, 20, 40, 40], "segmentation": [[20, 20, 60, 20, 20, 60]]}
    turned = {"bbox": [40, 80, 120, 40], "attributes": {"rotation": 90}}
    assert shapes_of(read(coco(polygon, turned, size=(400, 200)))) == [
        shape("polygon", [10, 10, 20, 20], 200),
        shape("rotated box", [40, 20, 20, 60], 1200),
    ]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_outlines_are_turned_with_a_photo_that_was_stored_sideways(read, orientation):
    exif, stored = Image.Exif(), RotatedBox(60.2, 40.1, 60, 20, 25)
    exif[0x0112] = orientation
    drawn = rasterize(stored, (0, 0, 200, 100)).astype(np.uint8) * 255
    Image.fromarray(drawn).save(data := io.BytesIO(), "JPEG", exif=exif, quality=100)
    upright = np.array(ImageOps.exif_transpose(Image.open(data))) > 127
    turned = {"bbox": [30.2, 30.1, 60, 20], "attributes": {"rotation": 25}}
    files = coco(turned, {"segmentation": [stored.corners.ravel().tolist()]})
    labels = read(files, picture=data.getvalue()).dataset.pictures[0].annotations
    assert [kind_of(it.shape) for it in labels] == ["rotated box", "polygon"]
    for label in labels:
        np.testing.assert_array_equal(rasterize(label.outline, (0, 0, 100, 200)), upright)


@pytest.mark.parametrize("name", ["w.json", "y.json"])
def test_an_object_is_taken_once_from_files_with_and_without_outlines(read, name):
    plain = {"bbox": [10, 10, 21, 21]}
    outlined = coco(plain | {"segmentation": [[10, 10, 30, 10, 10, 30]]})
    reading = read(outlined | {name: json.dumps(coco(plain)["x.json"])})
    assert (shapes_of(reading), reading.notes) == ([shape("polygon", [10, 10, 20, 20], 200)], [])


def test_roboflows_voc_has_a_polygon_beside_the_box(read):
    box = "<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>31</xmax><ymax>31</ymax></bndbox>"
    points = "<x1>10</x1><y1>10</y1><x2>30</x2><y2>10</y2><x3>10</x3><y3>30</y3>"
    text = (
        f"<annotation><object><name>a</name>{box}<polygon>{points}</polygon></object></annotation>"
    )
    assert shapes_of(read({"a.xml": text})) == [shape("polygon", [10, 10, 20, 20], 200)]
