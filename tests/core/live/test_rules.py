"""Rules on the whole view, for each part, and on pictures."""

from dataclasses import replace

import numpy as np
import pytest

from darkloom.inference.prediction import outline_column
from darkloom.live.frame_results import LiveSettings
from darkloom.live.pipeline import Pipeline
from darkloom.live.regions import Region
from darkloom.live.rules import Condition, Rule
from darkloom.runs.loading import load_model
from darkloom.vision.shapes import RotatedBox
from darkloom.vision.video import Frame
from support.outliners import bar_in_cell, block_segmenter, block_turner, triangle_in_cell
from support.staging import Puppet, Stage, at, rectangle
from support.watching import block_in_cell

TRAY, LINE = rectangle("Tray", 0.25, 0, 0.75, 1), Region("Gate", ((0.5, 1), (0.5, 0)))
KIT = Condition("screw", exactly=4), Condition("clip", exactly=1)
NOBODY, PERSON = Condition("person", at_most=0), at(200, 100, "person")
ONLY_GOOD = Condition(other_than="good", at_most=0)
ONE_GOOD = Condition("good", exactly=1)
GRADES = ("good", "bad", "empty")


def staged(*conditions, fps=10, model=None, classes=(), **rule):
    rules = (Rule("Rule", conditions, **rule),)
    return Stage(fps=fps, model=model, classes=classes, regions=(TRAY, LINE), rules=rules)


def kit(x=200, screws=4, clips=1):
    labels = ["screw"] * screws + ["clip"] * clips
    return [at(x, 60 + 15 * n, label, size=12) for n, label in enumerate(labels)]


def changes(states):
    return [it for n, it in enumerate(states) if not n or it != states[n - 1]]


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        ([*kit(), at(20, 20, "screw")], ("pass", "")),
        (kit(screws=3), ("fail", "Found 3 screw, expected exactly 4")),
        (kit(screws=5), ("fail", "Found 5 screw, expected exactly 4")),
        (
            [*kit(screws=3), at(150, 20, "screw", 0.2)],
            ("fail", "Found 3 screw, expected exactly 4"),
        ),
        ([], ("fail", "Found 0 screw, expected exactly 4; 0 clip, expected exactly 1")),
    ],
)
def test_exactly_four_screws_and_one_clip_in_a_zone(rows, verdict):
    stage = staged(*KIT, region="tray")
    stage.hold(1, *rows)
    assert stage.last.verdict == verdict and stage.outcomes == [verdict[0]]


@pytest.mark.parametrize("fps", [0.5, 5, 30])
def test_a_verdict_is_steady_through_single_misses_but_follows_a_real_change(fps):
    stage, frames = staged(*KIT, fps=fps), max(round(2 * fps), 4)
    for usual, odd in (4, 3), (3, 4), (4, 3):
        for n in range(5 * frames):
            stage.show(*kit(screws=odd if n % 5 == 4 else usual))
    states = [it.verdict.state for it in stage.results]
    assert changes(states) == ["unknown", "pass", "fail", "pass"] == ["unknown", *stage.outcomes]
    assert stage.last.rules[0][2:] == (2, 1)


def test_a_person_who_is_often_missed_fails_for_good():
    stage, random = staged(NOBODY, fps=30), np.random.default_rng(0)
    stage.hold(1)
    for _ in range(900):
        stage.show(*[PERSON][: random.random() < 0.6])
    assert stage.outcomes == ["pass", "fail"]


def test_the_reason_does_not_flicker_but_keeps_up():
    stage = staged(*KIT)
    stage.hold(1, *kit(screws=3))
    reasons = {stage.show(*kit(screws=2 + n % 2)).verdict.reason for n in range(20)}
    assert reasons == {"Found 3 screw, expected exactly 4"}
    stage.hold(1, *kit(screws=1))
    assert stage.last.verdict.reason.startswith("Found 1 screw")


def test_nobody_may_stay_for_over_five_seconds_however_busy_it_is():
    stage = staged(Condition("person", at_most=0, min_stay_s=5), region="Tray")
    for n in range(6):
        stage.hold(
            2, at(110 + 90 * (n % 3), 100, "person"), at(110 + 90 * ((n + 1) % 3), 100, "person")
        )
    assert stage.outcomes == ["pass"]
    stage.hold(2)
    assert stage.hold(7, PERSON).index("fail") / 10 == pytest.approx(5.4, abs=0.15)


def test_someone_must_be_here_but_may_be_away_for_five_seconds():
    stage = staged(Condition("person", at_least=1), grace_s=5)
    assert set(stage.hold(3)) == {"unknown"}  # It has yet to be met.
    for _ in range(3):
        stage.hold(1, PERSON)
        assert set(stage.hold(4.5)) == {"pass"}
    assert stage.hold(1).index("fail") in (5, 6)


def test_after_a_gap_a_rule_must_be_met_afresh():
    stage = staged(NOBODY, grace_s=5)
    assert stage.hold(1)[-1] == "pass"
    stage.gap(10)
    assert changes(stage.hold(6, PERSON)) == ["unknown", "fail"]


def test_a_faulty_frame_is_neither_counted_nor_passed():
    stage = staged(Condition("dog", at_most=0))
    stage.hold(1, PERSON)
    stage.model.rows = []
    verdicts = {stage.pipeline.process(stage.frame(), "It is black").verdict for _ in range(30)}
    assert verdicts == {("unknown", "It is black")}
    assert changes(stage.hold(3, PERSON)) == ["unknown", "pass"] and stage.ways == ["in"]


def test_a_bad_part_in_a_good_ones_place_does_not_pass_under_its_track():
    stage = staged(ONLY_GOOD)
    stage.hold(5, at(200, 100, "good"))
    assert stage.hold(0.3, at(200, 100, "bad"))[-1] == "fail"
    assert stage.last.prediction.labels == ["good"]
    assert stage.last.verdict.reason == "Found 1 bad, expected no object other than good"


def test_a_classifier_fails_what_is_not_good_or_is_doubtful():
    stage = staged(ONLY_GOOD, model=Puppet(GRADES, gives_boxes=False))
    for rows in [("good", 0.9)], [("bad", 0.9)], [("good", 0.9)], [("good", 0.2), ("bad", 0.1)]:
        stage.hold(2, *rows)
    assert stage.outcomes == ["pass", "fail", "pass", "fail"]


@pytest.mark.parametrize(
    ("limits", "state"),
    [
        ({"min_size": 39}, "pass"),
        ({"min_size": 41}, "fail"),
        ({"max_size": 39}, "fail"),
        ({"min_area": 700, "max_area": 900}, "pass"),
        ({"min_area": 900}, "fail"),
        ({"max_area": 700}, "fail"),
    ],
)
def test_limits_keep_their_meaning_when_the_frames_change_size(limits, state):
    stage = staged(Condition("screw", exactly=1, **limits))
    assert stage.hold(1, ("screw", 0.9, (10, 10, 30, 50)))[-1] == state
    stage.gap(1, (800, 400))
    assert stage.hold(1, ("screw", 0.9, (20, 20, 60, 100)))[-1] == state
    wide = staged(Condition("screw", exactly=1, **limits), frame_width=200)
    assert wide.hold(1, ("screw", 0.9, (20, 20, 60, 100)))[-1] == state


@pytest.mark.parametrize(
    ("model", "shape"), [(block_segmenter, triangle_in_cell), (block_turner, bar_in_cell)]
)
def test_area_is_that_of_the_outline_not_of_its_box(tmp_path, model, shape):
    area = shape(1).area
    rule = Rule("Area", (Condition(exactly=1, min_area=0.95 * area, max_area=1.05 * area),))
    pipeline = Pipeline(load_model(model(tmp_path / "m")), LiveSettings(rules=(rule,)))
    result = pipeline.process_picture(Frame(block_in_cell(1), 0, 0, 0))
    assert result.verdict.state == "pass" and result.prediction.boxes[0].area > 1.2 * area


@pytest.mark.parametrize("region", ["Tray", "Gate", ""])
def test_each_passing_part_is_judged_once_by_what_is_on_it(region):
    """Two are in view at once, the edge cuts each off, and a screw is often missed."""
    stage = staged(*KIT, each="part", parts=("board",), region=region)
    for n in range(200):
        rows = []
        for place, screws in enumerate((4, 3, 4)):
            if 0 < (x := 5 * n - 150 * place) < 400:
                rows.append(("board", 0.9, (max(x - 50, 0), 40, min(x + 50, 400), 160)))
                rows += kit(x, screws - (n % 4 == 0)) if 50 < x < 350 else []
        stage.show(*rows)
    assert stage.outcomes == ["pass", "fail", "pass"] and stage.last.rules[0][2:] == (2, 1)
    failed = stage.decisions[1]
    assert failed.evidence.found.labels[failed.part.row] == "board"


def test_a_part_that_goes_to_and_fro_or_changes_class_is_judged_once():
    stage = staged(ONE_GOOD, each="part", region="Gate")
    stage.walk((100, 100), (120, 100), label="good")
    stage.walk((120, 100), (250, 100), (150, 100), label="bad")
    stage.walk((150, 100), (300, 100), label="good")
    assert [(it.verdict.state, it.part.label) for it in stage.decisions] == [("fail", "bad")]


def test_a_classifiers_parts_are_parted_by_an_empty_view():
    model = Puppet(GRADES, gives_boxes=False)
    stage = staged(ONLY_GOOD, each="part", parts=("good", "bad"), model=model)
    for grade in "empty", "good", "empty", "good", "empty", "bad":
        stage.hold(2, (grade, 0.9))
    assert stage.outcomes == ["pass", "pass"]
    assert [it.verdict.state for it in stage.pipeline.finish(stage.last).decisions] == ["fail"]


def test_each_picture_of_a_folder_is_judged_by_itself():
    stage = staged(*KIT, region="Tray", grace_s=5)
    assert [stage.picture(*kit(screws=n)).verdict.state for n in (4, 4, 3, 4)] == stage.outcomes
    assert stage.outcomes == ["pass", "pass", "fail", "pass"]
    assert {k: it.entered for k, it in stage.totals(TRAY).items()} == {"screw": 15, "clip": 4}


def test_each_part_in_a_picture_is_judged_and_one_failure_fails_it():
    stage = staged(ONE_GOOD, each="part")
    rows = at(100, 100, "bad"), at(100, 100, "good", 0.4), at(300, 100, "good", 0.8)
    assert stage.picture(*rows).verdict.state == "fail" and stage.outcomes == ["fail", "pass"]
    assert stage.picture().verdict.state == "unknown"


def test_a_paused_video_shows_what_a_new_rule_says_but_raises_no_event():
    stage = staged(NOBODY)
    stage.model.rows = [PERSON]
    result = stage.pipeline.process(stage.frame(), is_paused=True)
    assert result.rules[0][1:] == (("fail", "Found 1 person, expected none"), 0, 0)
    assert not result.decisions


def test_a_paused_frame_is_judged_again_when_the_threshold_changes():
    stage = staged(Condition("person", exactly=1))
    assert stage.hold(1, PERSON)[-1] == "pass"
    stage.pipeline.settings = replace(stage.pipeline.settings, threshold=0.95)
    assert stage.pipeline.process(stage.last.frame, is_paused=True).verdict.state == "fail"


@pytest.mark.parametrize(
    ("condition", "more", "cause"),
    [
        (Condition("persn", at_most=0), {}, "no class “persn”"),
        (NOBODY, {"classes": ("cat",)}, "not among the station’s classes"),
        (Condition(at_most=0), {"classes": ("persn",)}, "no class “persn”"),
        (ONLY_GOOD, {"classes": ("good",)}, "no other class"),
        (NOBODY, {"region": "Gone"}, "no region “Gone”"),
        (NOBODY, {"region": "Gate"}, "is a line"),
        (KIT[0], {"each": "part"}, "class of the part"),
        (NOBODY, {"model": Puppet(("Person", "PERSON"))}, "may be"),
        (ONLY_GOOD, {"model": Puppet(GRADES, False), "region": "Tray"}, "classifier has no"),
        (ONLY_GOOD, {"model": Puppet(GRADES, False), "each": "part"}, "an empty view"),
        (Condition("bad", at_most=0, min_stay_s=5), {"model": Puppet(GRADES, False)}, "no stays"),
    ],
)
def test_a_rule_that_cannot_be_checked_never_passes_and_says_why(condition, more, cause):
    stage = staged(condition, **more)
    assert set(stage.hold(2)) == {"unknown"} and cause in stage.last.verdict.reason


def test_with_no_model_nothing_passes():
    stage = staged(NOBODY)
    assert stage.hold(1)[-1] == "pass"
    stage.pipeline.predictor = None
    assert set(stage.hold(1)) == {"unknown"}


def test_one_failing_rule_fails_the_station_and_is_named():
    stage = Stage(rules=(Rule("Clear", (NOBODY,)), Rule("Kit", KIT[1:])))
    stage.hold(1)
    assert stage.last.verdict == ("fail", "Kit: Found 0 clip, expected exactly 1")


@pytest.mark.parametrize(
    "make",
    [
        lambda: Condition("cat"),
        lambda: Condition("cat", at_least=0),
        lambda: Condition("cat", at_least=3, at_most=2),
        lambda: Condition("cat", exactly=1, at_most=2),
        lambda: Condition("cat", other_than="dog", exactly=1),
        lambda: Condition(exactly=1, min_area=9, max_area=8),
        lambda: Rule("a", ()),
        lambda: Rule("a", KIT, parts=("board",)),
        lambda: Rule("a", KIT, each="part", grace_s=1),
    ],
)
def test_a_rule_that_could_never_fail_or_never_pass_cannot_be_made(make):
    with pytest.raises(ValueError):
        make()


def belt(stage, grades, spacing, step):
    for travelled in range(0, 440 + spacing * len(grades), step):
        places = ((travelled - spacing * n, grade) for n, grade in enumerate(grades))
        stage.show(*(at(x, 100, grade) for x, grade in places if 20 <= x <= 380))
    stage.hold(2)


@pytest.mark.parametrize(("spacing", "step"), [(40, 10), (40, 22), (60, 35), (100, 55)])
def test_a_fast_full_belt_is_counted_forwards_and_no_bad_part_is_missed(spacing, step):
    stage = staged(ONE_GOOD, each="part", region="Gate")
    belt(stage, ["good", "good", "good", "bad"] * 3, spacing, step)
    assert stage.outcomes == ["pass", "pass", "pass", "fail"] * 3
    assert {k: it[:2] for k, it in stage.totals(LINE).items()} == {"good": (9, 0), "bad": (3, 0)}


def test_a_part_is_judged_though_it_left_the_zone_before_it_had_an_id():
    rule = Rule("Rule", (ONE_GOOD,), "Entry", "part")
    stage = Stage(regions=(rectangle("Entry", 0, 0, 0.1, 1),), rules=(rule,))
    belt(stage, ["good", "bad"], 200, 15)
    assert stage.outcomes == ["pass", "fail"]


def test_a_bad_part_that_is_lost_before_the_line_takes_the_last_pass_away():
    stage = staged(ONE_GOOD, each="part", region="Gate")
    stage.walk((150, 100), (390, 100), label="good")
    stage.walk((50, 100), (150, 100), label="bad")
    assert changes(stage.hold(2)) == ["pass", "unknown"]


@pytest.mark.parametrize("lag", [0, 5])
def test_a_good_part_beside_a_bad_one_does_not_hide_its_fail(lag):
    stage = staged(ONE_GOOD, each="part", region="Gate")
    for x in range(150, 300, 5):
        stage.show(at(x, 50, "bad"), at(x - lag, 150, "good", 0.8))
    assert stage.outcomes == ["fail", "pass"]
    assert [it.verdict.state for it in stage.results].count("fail") >= 5


def test_a_defect_as_large_as_its_part_fails_it():
    stage = staged(Condition("bad", at_most=0), each="part", parts=("board",), region="Gate")
    for x in range(150, 300, 5):
        stage.show(at(x, 100, "board"), at(x, 100, "bad", 0.95))
    stage.picture(at(50, 100, "board"), at(50, 100, "bad", 0.95))
    assert stage.outcomes == ["fail", "fail"]


def test_a_screw_that_is_also_read_as_a_clip_does_not_stand_in_for_the_clip():
    stage, screws = staged(*KIT), kit(clips=0)
    stage.hold(1, *screws, ("clip", 0.3, screws[0][2]))
    assert stage.last.verdict == ("fail", "Found 0 clip, expected exactly 1")


def test_a_turned_part_does_not_borrow_the_screw_of_its_neighbour():
    stage, board = (
        staged(Condition("screw", exactly=1), each="part", parts=("board",)),
        RotatedBox(200, 100, 120, 20, 45),
    )
    plain = stage.model.predict
    stage.model.predict = lambda *how: replace(plain(*how), outline=outline_column([board, None]))
    for screw in (220, 120), (240, 60):
        stage.picture(("board", 0.95, board.bounds), at(*screw, "screw", size=8))
    assert stage.outcomes == ["pass", "fail"]


def test_a_part_that_is_swapped_in_a_fixture_is_judged_and_one_that_was_covered_only_once():
    stage = staged(KIT[0], each="part", parts=("board",), region="Tray")
    for screws_after in (4, 3):
        stage.hold(3, at(200, 100, "board", size=120), *kit())
        stage.hold(1.2)
        stage.hold(1, at(200, 100, "board", size=120), *kit(screws=screws_after))
        stage.hold(2)
    assert stage.outcomes == ["pass", "pass", "fail"]


def test_across_a_gap_a_failing_part_fails_and_a_good_one_does_not_pass():
    stage = staged(ONE_GOOD, each="part", region="Tray")
    stage.hold(1, at(150, 100, "bad"), at(250, 100, "good"))
    stage.gap(5)
    stage.hold(2)
    assert stage.outcomes == ["fail"]


def test_a_classifier_tells_close_parts_apart_and_passes_none_that_is_doubtful():
    rule = Rule("Rule", (Condition("bad", at_most=0),), each="part", parts=("good", "bad"))
    stage = Stage(fps=30, model=Puppet(GRADES, gives_boxes=False), threshold=0.7, rules=(rule,))
    for seconds, row in (
        (1, ("good", 0.9)),
        (0.15, ("bad", 0.9)),
        (1, ("good", 0.65)),
        (0.03, ("bad", 0.9)),
    ):
        stage.hold(seconds, row)
        stage.hold(0.15, ("empty", 0.9))
    assert stage.outcomes == ["pass", "fail", "fail"]


def test_an_outage_does_not_pardon_someone_who_has_stayed_too_long():
    stage = staged(Condition("person", at_most=0, min_stay_s=5))
    stage.hold(7, PERSON)
    stage.gap(2)
    assert changes(stage.hold(7, PERSON)) == ["unknown", "fail"]
    assert stage.hold(1)[-1] == "pass"


@pytest.mark.parametrize("fps", [1, 4, 30])
def test_a_rule_that_is_broken_in_every_other_frame_fails_at_any_rate(fps):
    stage = staged(NOBODY, fps=fps)
    for n in range(90):
        stage.show(*[PERSON][: n > 20 and n % 2])
    assert stage.outcomes == ["pass", "fail"]


def test_renaming_a_rule_or_its_region_keeps_its_verdict_and_counts():
    stage = staged(ONE_GOOD, each="part", region="Gate")
    stage.walk((150, 100), (250, 100), label="bad")
    rules = (Rule("Grade", (ONE_GOOD,), "Door", "part"),)
    stage.pipeline.settings = LiveSettings(regions=(Region("Door", LINE.corners),), rules=rules)
    assert stage.hold(1)[-1] == "fail" and stage.last.rules[0][2:] == (0, 1)
