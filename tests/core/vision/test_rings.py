import numpy as np
import pytest
import shapely

from darkloom.vision.rings import ring_area, single_ring


def square(left, top, side):
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * side + (left, top)


@pytest.mark.parametrize("ways", [(1, 1, 1), (-1, 1, 1), (1, -1, -1), (-1, -1, 1)])
def test_one_ring_keeps_parts_and_holes_whichever_way_they_ran(ways):
    rings = square(0, 0, 20), square(5, 5, 10), square(30, 4, 6)
    outer, hole, island = (ring[::way] for ring, way in zip(rings, ways, strict=True))

    ring = single_ring([[outer, hole], [island]])

    assert ring_area(ring) == shapely.Polygon(ring).area == 400 - 100 + 36
    filled = shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False)
    assert filled.equals(shapely.MultiPolygon([(outer, [hole]), (island, [])]))


def test_no_parts_make_an_empty_ring():
    assert single_ring([]).shape == (0, 2)
    assert ring_area(single_ring([])) == 0
