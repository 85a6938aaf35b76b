import msgspec
import numpy as np
import pytest

from darkloom.inference.prediction import Prediction, outline_column
from darkloom.runs.events import EventReader, EventWriter, Preview
from darkloom.runs.worker.previews import preview_rows
from darkloom.vision.boxes import Box, as_corners
from darkloom.vision.shapes import Polygon, RotatedBox, shape_iou

SIZE = 400, 100


def ring(radius, vertices, roughness=0.0):
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    radii = radius + roughness * np.random.default_rng(0).random(vertices)
    return np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None] + 50


def preview_of(outlines):
    boxes = as_corners([it.bounds if it else (0, 0, 40, 50) for it in outlines])
    columns = np.zeros(len(outlines), np.intp), np.full(len(outlines), 0.9), boxes
    found = Prediction(("a",), *columns, outline=outline_column(outlines))
    return Preview((preview_rows(found, SIZE, 0.5),))


def test_shapes_come_back_as_they_were_found_on_a_picture_that_is_not_square(tmp_path):
    washer = Polygon.from_parts([[ring(40, 300), ring(20, 300)]])
    outlines = washer, RotatedBox(200, 50, 80, 10, 40)
    EventWriter(tmp_path / "events").write(preview_of([*outlines, None]))
    *rows, empty = EventReader(tmp_path / "events").read()[0].pictures[0]
    for row, outline in zip(rows, outlines, strict=True):
        assert shape_iou(row.shape.scaled(*SIZE), outline) > 0.97
    assert empty.shape == Box(0, 0, 0.1, 0.5)


@pytest.mark.parametrize("count", [1, 10, 200])
def test_ragged_masks_make_a_small_event(count):
    preview = preview_of([Polygon.from_parts([[ring(30, 500, roughness=8)]])] * count)
    assert len(msgspec.json.encode(preview)) < 9_000
    assert all(isinstance(row.shape, Polygon) for row in preview.pictures[0])


def test_a_preview_from_before_outlines_is_read(tmp_path):
    line = '{"type":"preview","pictures":[[[0,0.9,0.1,0.2,0.3,0.4]],[[1,0.5]]]}\n'
    (tmp_path / "events").write_text(line)
    [preview] = EventReader(tmp_path / "events").read()
    shapes = [row.shape for [row] in preview.pictures]
    assert shapes == [Box(0.1, 0.2, 0.3, 0.4), Box(0, 0, 1, 1)]
