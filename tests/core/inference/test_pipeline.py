from itertools import islice

import numpy as np
import pytest

from darkloom.inference.counting import CountingRegion
from darkloom.inference.frame_results import LiveSettings
from darkloom.inference.observers import observer_for
from darkloom.inference.pipeline import Pipeline
from darkloom.runs.loading import load_model
from support.videos import write_video
from support.watching import LAST_FRAME, BlockFinder, block_at, block_detector, block_in_cell

CYAN, YELLOW = (255, 255, 0), (0, 255, 255)


def columns(result):
    """The cell of each box that is shown, with its id."""
    return {round(found.xyxy[0] / 20): id for found, id in result.shown(LiveSettings())}


def test_a_recurrent_model_keeps_its_state_between_frames_but_not_over_a_seek(tmp_path):
    clip = write_video(tmp_path / "a.avi", [block_in_cell(n) for n in range(6)], fps=500)
    watch = Pipeline(
        clip, observer_for(load_model(block_detector(tmp_path / "m", LAST_FRAME))), LiveSettings()
    )
    events = iter(watch)
    *sights, _ = islice(events, 7)
    assert [list(columns(result)) for result in sights] == [[], [0], [1], [2], [3], [4]]
    watch.feed.seek(2)
    assert [list(columns(result)) for result in islice(events, 2)] == [[], [2]]


@pytest.mark.parametrize(
    ("head", "first", "swapped"),
    [
        ("", {1: None, 6: None}, False),
        ("embedding_layer=0", {1: None, 6: None}, True),
        ("embedding_layer=0 dets_for_show=2", {}, True),
    ],
)
def test_ids_go_by_looks_where_the_model_has_embeddings(tmp_path, head, first, swapped):
    frames = [
        np.maximum(block_in_cell(1, left), block_in_cell(6, right))
        for left, right in [(CYAN, YELLOW)] * 3 + [(YELLOW, CYAN)]
    ]
    observer = observer_for(load_model(block_detector(tmp_path / "m", head=head)))
    watch = Pipeline(write_video(tmp_path / "a.avi", frames, fps=500), observer, LiveSettings())
    start, _, before, after = map(columns, islice(watch, 4))
    assert start == first and set(before.values()) == {1, 2}
    assert after == ({1: before[6], 6: before[1]} if swapped else before)


def test_hidden_classes_are_not_counted_and_a_second_playing_is_counted_afresh(tmp_path):
    line = CountingRegion("Line", ((0.5, 1), (0.5, 0)))
    clip = write_video(tmp_path / "a.avi", [block_at(x) for x in range(5, 135, 5)], fps=500)
    watch = Pipeline(clip, BlockFinder(), LiveSettings())
    events = iter(watch)
    for hidden, totals in [((), (1, 0)), ((), (1, 0)), (("green",), (0, 0))]:
        watch.settings = LiveSettings(hidden=frozenset(hidden), regions=(line,))
        *_, last, _ = islice(events, 27)
        assert last.totals == {line: totals}
        watch.feed.seek(0)
