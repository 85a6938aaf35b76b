from types import SimpleNamespace

import numpy as np
import pytest

from darkloom.runs.advice import advise
from darkloom.runs.events import Scored
from darkloom.tasks.detect.scores import DetectionScores


def scores(value):
    counts = {"found": 150, "missed": 50, "false_alarms": 0, "pictures": 60}
    return DetectionScores(map50=value, map50_95=value, threshold=0.5, classes=(), **counts)


@pytest.mark.parametrize(
    ("curve", "on_train", "suspects", "remedy"),
    [
        ((0.2, 0.4, 0.5, 0.6), 0.65, 2, "more_time"),
        ((0.2, 0.4, 0.5, 0.6), 0.75, 2, "more_time"),
        ((0.2, 0.4, 0.5, 0.6), 0.97, 0, "more_labels"),
        ((0.5, 0.6, 0.6, 0.6), 0.75, 0, "more_labels"),
        ((0.9, 0.99, 0.99, 0.99), 1.0, 0, "more_labels"),
        ((0.2, 0.4, 0.5, 0.6), 0.65, 30, "better_labels"),
        ((0.5, 0.7, 0.7, 0.7), 0.72, 0, "better_labels"),
        ((0.0, 0.0, 0.0, 0.01), 0.01, 0, "more_time"),
        ((0.7,), 0.72, 0, "more_time"),
    ],
)
def test_the_remedy_follows_the_curve_and_the_train_score(curve, on_train, suspects, remedy):
    points = [Scored(100 * n, n, scores(it), True) for n, it in enumerate(curve, 1)]
    review = SimpleNamespace(scores=scores(on_train), mistakes={"is_suspect": np.ones(suspects)})
    assert advise(points, points[-1], review).remedy == remedy
