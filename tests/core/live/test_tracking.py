from itertools import count

import numpy as np
import pytest

from darkloom.live.embedding_tracking import EmbeddingTracker, TrackOptions
from darkloom.live.tracking import MotionTracker
from support.watching import found, prediction_of


def at(x, y=0.0, score=0.9, label="cat", size=40):
    return found(label, score, (x, y, x + size, y + size))


def follow(frames, fps=30):
    tracker = MotionTracker(count(1))
    return [tracker.update(prediction_of(it), n / fps, 0.5).tolist() for n, it in enumerate(frames)]


def test_objects_that_cross_keep_their_ids_despite_jitter_misses_and_any_order():
    random = np.random.default_rng(0)
    paths = [((0, 100), (6, 0)), ((600, 104), (-6, 0)), ((300, -200), (0, 6)), ((50, 400), (0, 0))]
    frames, owners = [], []
    for n in range(100):
        seen = [it for it in random.permutation(4) if n < 5 or random.random() > 0.15]
        places = [np.add(paths[it][0], np.multiply(paths[it][1], n)) for it in seen]
        frames.append([at(*(place + random.normal(0, 0.7, 2))) for place in places])
        owners.append(seen)
    ids = follow(frames)
    apart = [n for n in range(2, 100) if abs(n - 50) > 2]  # Where they meet, their boxes are one.
    pairs = {pair for n in apart for pair in zip(owners[n], ids[n], strict=True)}
    assert len(pairs) == 4 and {id for _, id in pairs} == {1, 2, 3, 4}


def test_an_object_keeps_its_id_behind_cover_but_not_for_ever():
    hidden = [[at(5 * n)] if not 20 <= n < 45 else [] for n in range(50)]
    assert follow(hidden)[-1] == [1]
    gone = [[at(0)] if not 20 <= n < 80 else [] for n in range(90)]
    assert follow(gone)[-1] == [2]


def test_weak_detections_carry_a_track_but_start_none_and_a_flicker_gets_no_id():
    frames = [[at(n, score=0.9 if n < 5 else 0.2), at(300, score=0.2)] for n in range(90)]
    frames[30].append(at(500))
    ids = follow(frames)
    assert ids[30] == [1, 0, 0] and ids[-1] == [1, 0]


@pytest.mark.parametrize(("step", "fps"), [(50, 30), (10, 0.4)])
def test_fast_objects_and_slow_models_keep_an_id(step, fps):
    assert follow([[at(step * n)] for n in range(10)], fps)[2:] == [[1]] * 8


@pytest.mark.parametrize(("fps", "frames"), [(30, 20), (1, 4)])
def test_another_class_in_the_same_place_is_another_object_once_it_lasts(fps, frames):
    ids = follow([[at(0, label="cat" if n < 60 else "dog")] for n in range(60 + frames)], fps)
    assert ids[61] == [1] and ids[-1] == [2]


def recognise(frames, **options):
    """Each frame is a list of (x, angle of the embedding in degrees)."""
    tracker, ids = EmbeddingTracker(count(1), TrackOptions(**options)), []
    for frame in frames:
        angles = np.radians([angle for _, angle in frame])
        embeddings = 3 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        ids_now, _ = tracker.update(prediction_of([at(x) for x, _ in frame], embedding=embeddings))
        ids.append(ids_now.tolist())
    return ids


def test_embeddings_keep_ids_when_objects_swap_places():
    frames = [[(0, 0), (100, 90)], [(0, 1), (100, 91)], [(0, 92), (100, 2)]]
    assert recognise(frames) == [[0, 0], [1, 2], [2, 1]]


def test_twins_never_share_an_id():
    assert recognise([[(0, 0)]] * 3 + [[(300, 0), (0, 0)]] * 2)[-1] == [2, 1]


@pytest.mark.parametrize(
    ("frames", "options", "last_id"),
    [
        ([[(0, 0)], [(0, 36)]], {}, 1),  # 0.99 cos 36° + 0.01 is just over 0.8.
        ([[(0, 0)], [(0, 38)]], {}, 0),
        ([[(0, 0)], [(0, 38)]], {"sim_thresh": 0.7}, 1),
        ([[(0, 0)], [(0, 38)]], {"track_ciou_norm": 0.5}, 1),
        ([[(0, 0)], [(99, 0)]], {"track_ciou_norm": 0.5}, 0),
        ([[(0, 0)], [], [], [], [], [(0, 0)]], {}, 1),
        ([[(0, 0)], [], [], [], [], [(0, 0)]], {"track_history_size": 4}, 0),
        ([[(0, 0)]] * 3, {"dets_for_track": 3}, 0),
        ([[(0, 0)]] * 4, {"dets_for_track": 3}, 1),
    ],
)
def test_the_cfgs_track_options_are_honoured(frames, options, last_id):
    assert recognise(frames, **options)[-1] == [last_id]
