import csv

import numpy as np
import pytest

from darkloom.errors import FileError
from darkloom.live.count_log import CountLog
from darkloom.live.counting import CountingRegion, Crossing, RegionCounter, Totals
from darkloom.vision.video import Frame
from support.watching import found, prediction_of

SIZE = (400, 200)
LINE = CountingRegion("Line", ((0.5, 0.75), (0.5, 0.25)))  # Upwards, so "in" is to the right.
CORNER = CountingRegion("Zone", ((0, 0), (0.5, 0), (0.5, 0.25), (0.125, 0.25), (0.125, 1), (0, 1)))


def walk(region, centres):
    """The ways that one object crosses. At None it is out of sight, and at the end forgotten."""
    counter, crossings = RegionCounter(), []
    for centre in centres:
        x, y = centre or (0, 0)
        in_view = prediction_of(
            [found(xyxy=(x - 20, y - 20, x + 20, y + 20))], track_id=np.array([7])
        )
        crossings += counter.update([region], SIZE, in_view[: bool(centre)], {7})
    crossings += counter.update([region], SIZE, prediction_of([]), set())
    ways = [crossing.way for crossing in crossings]
    assert counter.totals == {region: (ways.count("in"), ways.count("out"))}
    return ways


@pytest.mark.parametrize(
    ("centres", "ways"),
    [
        ([(150, 100), (250, 100), (150, 100)], ["in", "out"]),
        ([(150, 100), *[(197, 100), (203, 100)] * 9, (250, 100)], ["in"]),
        ([(150, 100), *[(197, 100), (203, 100)] * 9, (150, 100)], []),
        ([(150, 100), (150, 20), (250, 20), (250, 100)], []),
        ([(150, 100), None, None, (250, 100)], ["in"]),
        ([(250, 100)], []),
    ],
)
def test_a_line_counts_real_crossings_but_not_jitter_or_a_way_round(centres, ways):
    assert walk(LINE, centres) == ways


def test_the_arrow_points_the_way_in():
    assert LINE.arrow(SIZE)[-1][0] > 200


@pytest.mark.parametrize(
    ("centres", "ways"),
    [
        ([(100, 100), (25, 100), (100, 100), (100, 25)], ["in", "out", "in", "out"]),
        ([(100, 100), (150, 150)], []),
        ([(25, 100), None, *[(48, 100), (53, 100)] * 9], ["in", "out"]),
    ],
)
def test_a_zone_of_any_shape_counts_what_enters_leaves_or_is_lost(centres, ways):
    assert walk(CORNER, centres) == ways


def test_the_log_is_readable_at_once_and_its_names_are_never_formulas(tmp_path):
    log = CountLog(tmp_path / "counts.csv")
    crossing = Crossing(LINE, "in", '=1+1, "é"', 7, Totals(3, 2))
    log.add([crossing], "@clip.mp4", Frame(None, 45, 1.5, 0))
    with log.path.open(encoding="utf-8-sig", newline="") as file:
        _, row = csv.reader(file)
    assert row[1:-3] == ["'@clip.mp4", "45", "1.500", "Line", "in", '\'=1+1, "é"', "7", "3", "2"]
    assert row[-3:] == [""] * 3
    with pytest.raises(FileError, match="cannot be written"):
        CountLog(log.path)
