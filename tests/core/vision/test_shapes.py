import math

import msgspec
import numpy as np
import pytest
import shapely

from darkloom.vision.boxes import Box
from darkloom.vision.masks import rasterize, trace, view_around
from darkloom.vision.shapes import Outline, Polygon, RotatedBox, shape_iou, within


def square(left, top, side):
    return [(left, top), (left + side, top), (left + side, top + side), (left, top + side)]


def test_a_rotated_box_turns_clockwise_about_its_centre():
    box = RotatedBox(50, 50, 60, 20, 30)
    assert box.corners[0] == pytest.approx((29.02, 26.34), abs=0.01)
    assert box.bounds == pytest.approx((19.02, 26.34, 80.98, 73.66), abs=0.01)


def test_a_rotated_box_over_the_edge_stays_whole_and_its_bounds_are_clipped():
    box = RotatedBox.around(Polygon.from_parts([[[(10, 10), (50, 40), (35, 60), (-5, 30)]]]))
    assert (box.width, box.height, box.angle) == pytest.approx((50, 25, 36.87), abs=0.01)
    bounds, outline = within(box, 100, 100)
    assert outline == box
    assert bounds == pytest.approx((0, 10, 50, 60))


def test_a_polygon_is_clipped_and_then_measured():
    bounds, outline = within(Polygon.from_parts([[[(-10, 0), (10, 20), (-10, 40)]]]), 100, 100)
    assert (bounds, outline.area) == (Box(0, 10, 10, 30), 100)
    assert within(RotatedBox(-10, -10, 60, 2, -45), 100, 100) is None


def test_crossed_boxes_overlap_by_their_own_areas():
    first, second = RotatedBox(0, 0, 100, 10, 45), RotatedBox(0, 0, 100, 10, -45)
    assert shape_iou(first, second) == pytest.approx(100 / 1900)


@pytest.mark.parametrize(
    ("parts", "area"),
    [
        ([[square(0, 0, 20), square(5, 5, 10)]], 300),
        ([[square(0, 0, 10)], [square(20, 0, 10)]], 200),
        ([[square(0, 0, 10)], [square(5, 5, 10)]], 175),
        ([[[(0, 0), (10, 10), (10, 0), (0, 10)]]], 50),
    ],
)
def test_polygons_keep_their_area_and_can_be_stored(parts, area):
    polygon = Polygon.from_parts(parts)
    assert polygon.area == area
    assert Polygon.from_parts(polygon.parts) == polygon
    assert msgspec.json.decode(msgspec.json.encode(polygon), type=Outline) == polygon


@pytest.mark.parametrize("ring", [[], [(0, 0), (5, 5)], [(0, 0), (5, 5), (9, 9)]])
def test_there_is_no_polygon_without_area(ring):
    assert Polygon.from_parts([[ring]]) is None


@pytest.mark.parametrize("size", [(40, 10), (10, 40)])
def test_a_stretched_rotated_box_follows_its_long_side(size):
    box = RotatedBox(10, 10, *size, 45).scaled(2, 1)
    assert (box.x, box.y, box.area) == pytest.approx((20, 10, 800))
    assert max(box.width, box.height) == pytest.approx(40 * math.sqrt(2.5))


def test_tracing_follows_pixel_edges():
    mask = np.zeros((8, 8), bool)
    mask[2:5, 2:5] = True
    polygon = trace(mask)
    assert (polygon.bounds, polygon.area, len(polygon.parts[0][0])) == (Box(2, 2, 5, 5), 9, 4)
    assert trace(np.ones((1, 7)), 10, 20).bounds == Box(10, 20, 17, 21)
    assert trace(np.zeros((3, 3))) is None


@pytest.mark.parametrize("seed", range(40))
def test_any_mask_survives_a_round_trip(seed):
    random = np.random.default_rng(seed)
    mask = random.random((17, 23)) < random.uniform(0.1, 0.9)
    polygon = trace(mask)
    assert polygon.area == mask.sum()
    assert (rasterize(polygon, (0, 0, 23, 17)) == mask).all()


def test_rasterizing_agrees_with_geos_also_where_the_view_cuts_the_shape():
    box = RotatedBox(20.3, 14.1, 50, 11, 33)
    for view in view_around(box), (10, 5, 30, 20):
        ys, xs = np.mgrid[view[1] : view[3], view[0] : view[2]] + 0.5
        assert (rasterize(box, view) == shapely.contains_xy(box.geometry, xs, ys)).all()


def test_a_shape_overlaps_its_near_twin():
    for x, y, angle in np.random.default_rng(0).uniform(0, 50, (2000, 3)).tolist():
        twins = RotatedBox(x, y, 60, 25, angle), RotatedBox(x, y, 60 + 1e-14, 25, angle + 180)
        assert shape_iou(*twins) == pytest.approx(1)
