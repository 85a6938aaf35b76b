import pytest

from darkloom.vision import reshaping
from darkloom.vision.boxes import Box
from darkloom.vision.morphing import carried, morph
from darkloom.vision.reshaping import Refusal, Vertex, rebuilt, with_vertex
from darkloom.vision.shapes import Polygon, RotatedBox, shape_iou


def square(left, top, side):
    return [(left, top), (left + side, top), (left + side, top + side), (left, top + side)]


def polygon(*parts):
    return Polygon.from_parts(parts)


def rings(shape):
    return [len(part) for part in shape.parts]


FRAME = polygon([square(0, 0, 20), square(5, 5, 10)])


def test_crossed_edges_keep_both_lobes():
    parts = polygon([square(0, 0, 20)]).parts
    parts = with_vertex(with_vertex(parts, Vertex(0, 0, 2), (0, 20)), Vertex(0, 0, 3), (20, 20))
    assert (rebuilt(parts).area, rings(rebuilt(parts))) == (200, [1, 1])


@pytest.mark.parametrize(
    ("vertex", "to"),
    [(Vertex(0, 1, 0), (-5, 10)), (Vertex(0, 0, 2), (2, 2)), (Vertex(0, 0, 2), None)],
)
def test_no_vertex_takes_a_hole_with_it(vertex, to):
    with pytest.raises(Refusal, match="lose a hole"):
        rebuilt(with_vertex(FRAME.parts, vertex, to))


def test_no_vertex_takes_a_part_with_it():
    parts = polygon([square(0, 0, 20)], [[(30, 0), (40, 0), (40, 10)]]).parts
    with pytest.raises(Refusal, match="three corners"):
        rebuilt(with_vertex(parts, Vertex(1, 0, 2), None))
    with pytest.raises(Refusal, match="no area"):
        rebuilt(with_vertex(parts, Vertex(1, 0, 2), (50, 0)))


def test_a_split_keeps_holes_and_the_parts_that_it_misses():
    shape = polygon([square(0, 0, 20), square(5, 5, 10)], [square(30, 0, 4)])
    large, small = reshaping.split(shape, [(18, -1), (18, 21)])
    assert (large.area, rings(large), small.area, rings(small)) == (260, [2], 56, [1, 1])
    assert shape_iou(reshaping.joined([large, small]), shape) == 1
    with pytest.raises(Refusal, match="right across"):
        reshaping.split(shape, [(18, -1), (18, 10)])


def test_boxes_split_and_join_as_boxes_of_their_kind():
    halves = reshaping.split(Box(0, 0, 30, 10), [(10, -5), (10, 15)])
    assert halves == [Box(10, 0, 30, 10), Box(0, 0, 10, 10)]
    assert reshaping.joined(halves) == Box(0, 0, 30, 10)
    plank = RotatedBox(50, 50, 40, 10, 45)
    halves = reshaping.split(plank, [(0, 100), (100, 0)])
    assert [type(half) for half in halves] == [RotatedBox] * 2
    assert [half.area for half in halves] == pytest.approx([200, 200])
    assert shape_iou(reshaping.joined(halves), plank) == pytest.approx(1)


def test_an_area_that_would_change_nothing_or_leave_nothing_is_refused():
    for change, area in [
        (reshaping.without_area, Box(-1, -1, 30, 30)),
        (reshaping.without_area, Box(6, 6, 9, 9)),
        (reshaping.with_area, Box(1, 1, 3, 3)),
    ]:
        with pytest.raises(Refusal):
            change(FRAME, area)


def test_an_angle_goes_the_short_way_round():
    half = morph(RotatedBox(50, 50, 40, 10, 170), RotatedBox(50, 50, 40, 10, -170))(0.5)
    assert half == RotatedBox(50, 50, 40, 10, 180)


@pytest.mark.parametrize("end", [(40, 10, 80), (10, 40, -10), (40, 10, -100)])
def test_a_plank_turns_however_its_end_is_written(end):
    half = morph(RotatedBox(50, 50, 40, 10, 0), RotatedBox(50, 50, *end))(0.5)
    assert half == RotatedBox(50, 50, 40, 10, 40)


@pytest.mark.parametrize(
    "end",
    [
        [(20, 20), (0, 20), (0, 0), (20, 0)],
        [(20, 0), (0, 0), (0, 20), (20, 20)],
        [(7, 20), (20, 20), (20, 0), (13, 0), (0, 0), (0, 20)],
    ],
)
def test_a_square_stays_one_from_any_corner_in_any_direction(end):
    half = morph(polygon([square(0, 0, 20)]), polygon([end]).moved(40, 10))(0.5)
    assert (half.area, *half.bounds) == pytest.approx((400, 20, 5, 40, 25))


def test_a_moved_vertex_goes_straight_and_none_is_added():
    start = [(0, 0), (10, 2), (20, 0), (20, 20), (0, 20)]
    half = morph(polygon([start]), polygon([[start[0], (14, 8), *start[2:]]]))(0.5)
    assert half.parts[0][0].round(6).tolist() == [[0, 0], [12, 5], [20, 0], [20, 20], [0, 20]]


def test_parts_and_holes_find_their_partners_or_shrink_away():
    start = polygon([square(0, 0, 20), square(5, 5, 10)], [square(30, 0, 10)])
    end = polygon([square(30, 0, 10)], [square(0, 0, 20)])
    half = morph(start, end)(0.5)
    assert (half.area, rings(half)) == (pytest.approx(400 - 25 + 100), [2, 1])


def test_shapes_of_two_kinds_give_the_richer():
    assert morph(Box(0, 0, 20, 20), FRAME)(0.5).area == pytest.approx(375)
    turned = morph(Box(0, 0, 40, 10), RotatedBox(20, 5, 40, 10, 30))(0.5)
    assert turned == RotatedBox(20, 5, 40, 10, 15)


def test_an_outline_is_carried_with_its_box():
    there = carried(FRAME.moved(10, 0), Box(10, 0, 30, 20), Box(50, 5, 90, 45))
    assert (there.bounds, there.area) == (Box(50, 5, 90, 45), 1200)
