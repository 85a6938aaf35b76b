import numpy as np
import pytest

from darkloom.live.frame_results import LiveSettings
from darkloom.live.pipeline import Pipeline
from darkloom.live.regions import Region
from darkloom.runs.loading import load_model
from darkloom.vision.video import Frame
from support.watching import (
    LAST_FRAME,
    BlockFinder,
    ColourNamer,
    block_at,
    block_detector,
    block_in_cell,
)

CYAN, YELLOW = (255, 255, 0), (0, 255, 255)


def columns(result):
    """The cell of each box that is shown, with its id."""
    shown = result.shown(LiveSettings())
    return {round(left / 20): id for left, id in zip(shown.xyxy[:, 0], shown.track_id, strict=True)}


def play(pipeline, pictures, start=0, take=0):
    frames = (Frame(it, n, n / 30, 0, take) for n, it in enumerate(pictures))
    return [pipeline.process(frame) for frame in frames if frame.number >= start]


def test_a_recurrent_model_keeps_its_state_between_frames_but_not_over_a_seek(tmp_path):
    clip = [block_in_cell(n) for n in range(4)]
    pipeline = Pipeline(load_model(block_detector(tmp_path / "m", LAST_FRAME)), LiveSettings())
    assert [list(columns(it)) for it in play(pipeline, clip)] == [[], [0], [1], [2]]
    assert [list(columns(it)) for it in play(pipeline, clip, start=2, take=1)] == [[], [2]]


@pytest.mark.parametrize(
    ("head", "first", "swapped"),
    [
        ("", {1: 0, 6: 0}, False),
        ("embedding_layer=0", {1: 0, 6: 0}, True),
        ("embedding_layer=0 dets_for_show=2", {}, True),
    ],
)
def test_ids_go_by_embeddings_where_the_model_has_them(tmp_path, head, first, swapped):
    frames = [
        np.maximum(block_in_cell(1, left), block_in_cell(6, right))
        for left, right in [(CYAN, YELLOW)] * 3 + [(YELLOW, CYAN)]
    ]
    pipeline = Pipeline(load_model(block_detector(tmp_path / "m", head=head)), LiveSettings())
    start, _, before, after = map(columns, play(pipeline, frames))
    assert start == first and set(before.values()) == {1, 2}
    assert after == ({1: before[6], 6: before[1]} if swapped else before)


def test_what_is_played_again_or_reset_is_counted_afresh_in_a_new_pass():
    clip = [block_at(x) for x in range(5, 135, 5)]
    pipeline = Pipeline(BlockFinder(), LiveSettings(regions=(Region("A", ((0.5, 1), (0.5, 0))),)))
    for take, start in enumerate([0, 0, 4]):
        last = play(pipeline, clip, start, take)[-1]
        assert (last.totals["A"]["green"][:2], last.pass_number) == ((1, 0), take)
    pipeline.restart_counts()
    assert pipeline.process(last.frame).totals == {"A": {}}


def test_a_classifiers_answer_outlasts_a_stray_frame_but_follows_a_change_and_a_seek():
    blue, red = (np.full((4, 4, 3), it, np.uint8) for it in ((255, 0, 0), (0, 0, 255)))
    clip, pipeline = [blue] * 5 + [red] + [blue] * 9 + [red] * 10, Pipeline(None, LiveSettings())
    pipeline.predictor = ColourNamer()
    answers = [it.top_classes.labels[0] for it in play(pipeline, clip)]
    assert set(answers[:16]) == {"blue"} and set(answers[21:]) == {"red"}
    assert play(pipeline, [blue], take=1)[0].prediction.score[0] == pytest.approx(1)
    pipeline.settings = LiveSettings(0, track=False)
    assert play(pipeline, clip, take=2)[5].prediction.labels[0] == "red"
