import numpy as np
import pytest

from darkloom.live.counting import Totals
from darkloom.live.frame_results import LiveSettings
from darkloom.live.regions import Region, new_region
from support.staging import Stage, at, rectangle

LINE = Region("Line", ((0.5, 0.75), (0.5, 0.25)))  # Upwards, so "in" is to the right.
CORNER = Region("Zone", ((0, 0), (0.5, 0), (0.5, 0.25), (0.125, 0.25), (0.125, 1), (0, 1)))
MIDDLE = rectangle("Zone", 0.25, 0.25, 0.75, 0.75)


def walk(region, stops):
    """The ways that one object crosses, going straight from stop to stop and then vanishing."""
    stage = Stage(regions=(region,))
    stage.walk(*stops)
    stage.hold(2)
    totals = stage.totals(region).get("cat", Totals())
    assert totals[:2] == (stage.ways.count("in"), stage.ways.count("out"))
    return stage.ways


@pytest.mark.parametrize(
    ("stops", "ways"),
    [
        ([(150, 100), (250, 100), (150, 100)], ["in", "out"]),
        ([(150, 100), *[(197, 100), (203, 100)] * 9, (250, 100)], ["in"]),
        ([(150, 100), *[(197, 100), (203, 100)] * 9, (150, 100)], []),
        ([(150, 100), (150, 20), (250, 20), (250, 100)], []),
        ([(250, 100), (260, 100)], []),
    ],
)
def test_a_line_counts_real_crossings_but_not_jitter_or_a_way_round(stops, ways):
    assert walk(LINE, stops) == ways


@pytest.mark.parametrize(
    ("stops", "ways"),
    [
        ([(100, 100), (25, 100), (100, 100), (100, 25)], ["in", "out", "in", "out"]),
        ([(100, 100), (150, 150)], []),
        ([(25, 100), *[(48, 100), (53, 100)] * 9], ["in", "out"]),
    ],
)
def test_a_zone_of_any_shape_counts_what_enters_leaves_or_is_lost(stops, ways):
    assert walk(CORNER, stops) == ways


def test_the_arrow_points_the_way_in():
    assert LINE.arrow((400, 200))[-1][0] > 200


def test_a_flicker_on_the_line_counts_once_and_one_who_passes_its_end_not_at_all():
    """The first is near the line before it has an id."""
    line = Region("Line", ((0, 0.5), (0.5, 0.5)))
    stage = Stage(regions=(line,))
    for a, b in zip((80, 98, 102, 98, 102, 120), range(80, 121, 8), strict=True):
        stage.show(at(100, a), at(260, b))
    assert stage.totals(line) == {"cat": Totals(1, 0)}


def test_an_object_that_crosses_out_of_sight_is_counted():
    stage = Stage(regions=(LINE,))
    for x in range(150, 260, 5):
        stage.show(*([] if 185 < x < 220 else [at(x, 100)]))
    assert stage.ways == ["in"]


def test_a_line_at_the_edge_counts_what_is_first_seen_cut_off():
    line = Region("Line", ((0, 30 / 720), (1, 30 / 720)))
    stage = Stage(regions=(line,), size=(1280, 720))
    for bottom in range(5, 200, 5):
        stage.show(("cat", 0.9, (600, max(bottom - 100, 0), 700, bottom)))
    assert stage.ways == ["in"]


def test_a_still_object_at_the_edge_enters_once():
    stage, random = Stage(regions=(rectangle("Zone", 0.5, 0.5, 1, 1),)), np.random.default_rng(0)
    for _ in range(300):
        box = np.minimum(np.add((340, 160, 400, 200), random.normal(0, 2, 4)), (400, 200) * 2)
        stage.show(*[("cat", random.uniform(0.2, 0.9), tuple(box))][: random.random() > 0.1])
    assert stage.ways == ["in"]


def test_totals_and_dwell_times_are_by_class_and_hiding_changes_none():
    stage = Stage(regions=(MIDDLE,), hidden=frozenset({"dog"}))
    stage.hold(2.1, at(150, 100), at(250, 100, "dog"))
    assert [it.inside for it in stage.totals(MIDDLE).values()] == [1, 1]
    stage.hold(3, at(250, 100, "dog"))
    stage.hold(4.1, at(150, 100))
    stage.hold(2)
    cat, dog = (stage.totals(MIDDLE)[it] for it in ("cat", "dog"))
    assert (cat[:3], dog[:3]) == ((2, 2, 0), (1, 1, 0))
    assert (cat.mean_dwell_s, cat.longest_dwell_s) == pytest.approx((2.8, 3.8))  # Less two hits.
    assert dog.mean_dwell_s == pytest.approx(4.8)
    (mark,) = stage.last.region_marks(stage.pipeline.settings)
    assert mark.captions == ["Zone", "cat: 0 inside, 2 so far"]


def test_only_the_chosen_classes_are_counted_whatever_their_letter_case():
    stage = Stage(regions=(MIDDLE,), classes=("Dog",))
    stage.hold(1, at(150, 100), at(250, 100, "dog"))
    assert list(stage.totals(MIDDLE)) == stage.last.prediction.labels == ["dog"]


@pytest.mark.parametrize("remains", [[], [at(200, 100, score=0.1)]])
def test_what_has_vanished_is_not_inside_though_it_may_yet_come_back(remains):
    stage = Stage(regions=(MIDDLE,))
    stage.hold(1, at(200, 100))
    stage.show(*remains)
    assert stage.totals(MIDDLE)["cat"][:3] == (1, 0, 0)
    stage.show(at(200, 100))
    assert stage.totals(MIDDLE)["cat"][:3] == (1, 0, 1)


@pytest.mark.parametrize(
    "opinions",
    [
        lambda n: [("dog" if n % 3 == 2 else "cat", 0.8)],
        lambda n: [("cat", 0.8), ("dog", 0.6 + 0.3 * (n % 4 == 3))],
    ],
)
def test_an_object_whose_class_wavers_is_counted_once_under_one_class(opinions):
    stage = Stage(regions=(LINE, MIDDLE))
    for n, x in enumerate(range(40, 380, 5)):
        shown = stage.show(*(at(x, 100, *it) for it in opinions(n))).prediction
        assert shown[shown.track_id > 0].labels == ["cat"] * (n >= 2)
        assert len(set(shown.labels)) == len(shown)
    assert stage.totals(LINE) == {"cat": Totals(1, 0)}
    assert {k: it[:2] for k, it in stage.totals(MIDDLE).items()} == {"cat": (1, 1)}


def test_an_object_that_changes_class_on_the_line_still_crosses_it():
    stage = Stage(regions=(LINE, MIDDLE))
    stage.walk((150, 100), (200, 100))
    stage.hold(2, at(200, 100, "dog"))
    stage.walk((200, 100), (250, 100), label="dog")
    assert stage.totals(LINE) == {"dog": Totals(1, 0)}
    assert {k: it[:3] for k, it in stage.totals(MIDDLE).items()} == {
        "cat": (1, 1, 0),
        "dog": (1, 0, 1),
    }


@pytest.mark.parametrize("reconnects", [True, False])
def test_a_source_that_returns_at_another_size_invents_no_crossing(reconnects):
    stage = Stage(regions=(LINE, MIDDLE))
    stage.hold(1, at(190, 100), at(120, 100, "dog"))
    stage.gap(10, size=(800, 400), reconnects=reconnects)
    stage.hold(3, at(440, 200, size=80))
    assert stage.totals(LINE) == {}
    assert {k: it[:3] for k, it in stage.totals(MIDDLE).items()} == {
        "cat": (1, 0, 1),
        "dog": (1, 1, 0),
    }


def test_totals_outlast_renaming_moving_and_an_undone_deletion():
    stage = Stage(regions=(LINE,))
    stage.walk((150, 100), (250, 100))
    renamed, moved = Region("Door", LINE.corners), Region("Door", ((0.9, 1), (0.9, 0)))
    for regions in (renamed,), (moved,), (), (moved,):
        stage.pipeline.settings = LiveSettings(regions=regions)
        stage.hold(0.5, at(250, 100))
    assert stage.last.totals == {"Door": {"cat": Totals(1, 0)}}


def test_at_the_end_of_a_video_only_what_has_gone_has_left():
    stage = Stage(regions=(MIDDLE,))
    stage.hold(1, at(150, 100), at(250, 100, "dog"))
    stage.hold(0.5, at(150, 100))
    assert [(it.way, it.label) for it in stage.pipeline.finish(stage.last).crossings] == [
        ("out", "dog")
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ((" ", LINE.corners), "name"),
        (("a", ((0, 0), (0, 0))), "different ends"),
        (("a", ((0, 0), (0.5, 0.5), (1, 1))), "in a row"),
        (("a", ((0, 0),)), "corners"),
        (("a", LINE.corners, "red"), "colour"),
    ],
)
def test_a_region_that_makes_no_sense_cannot_be_made(fields, cause):
    with pytest.raises(ValueError, match=cause):
        Region(*fields)


def test_a_new_region_gets_a_free_name_and_colour():
    first = Region("line 1", LINE.corners)
    new = new_region(LINE.corners, [first])
    assert new.name == "Line 2" and new.colour != first.colour


def test_a_stall_crosses_no_line_and_an_hours_gap_is_nobodys_stay():
    stage = Stage(regions=(LINE, MIDDLE))
    stage.hold(1, at(188, 100))
    stage.pipeline.note_gap()
    stage.hold(1, at(212, 100))
    assert stage.ways == ["in"] and stage.totals(LINE) == {}
    stage.gap(3600)
    stage.hold(1, at(212, 100))
    assert stage.ways == ["in", "out", "in"] and stage.totals(MIDDLE)["cat"].longest_dwell_s < 2
