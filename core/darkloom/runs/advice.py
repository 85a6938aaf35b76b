"""Whether more time, more labels or better labels would help a run most.

It goes by the run's validation curve, and by how it does on pictures that it learnt from.
"""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from darkloom.evaluation.review import Review
from darkloom.runs.events import Scored
from darkloom.wording import counted

TRAIN_SAMPLE = 100
NEARLY_PERFECT = 0.98
LEAST_GAP = 0.05
SUSPECT_SHARE, FEWEST_SUSPECTS = 0.03, 3
"""Of the labels that it learnt from. Sound sets have a few that a model doubts, too."""


class Remedy(StrEnum):
    MORE_TIME = "more_time"
    MORE_LABELS = "more_labels"
    BETTER_LABELS = "better_labels"


class Advice(NamedTuple):
    remedy: Remedy
    reason: str

    @property
    def sentence(self) -> str:
        return f"{self.remedy.replace('_', ' ').capitalize()} would help most: {self.reason}."


def advise(curve: Sequence[Scored], best: Scored, on_train: Review) -> Advice:
    """`best` and `on_train` are of the same weights."""
    val, train = best.scores, on_train.scores
    suspects = int(on_train.mistakes["is_suspect"].sum())
    if suspects >= max(FEWEST_SUSPECTS, SUSPECT_SHARE * (train.found + train.missed)):
        pictures = counted(train.pictures, "train picture")
        reason = f"{suspects:,} look wrong or missing on {pictures}"
        return Advice(Remedy.BETTER_LABELS, reason)
    gap, is_rising = train.headline - val.headline, _is_rising(curve, best)
    if gap > max(LEAST_GAP, (1 - train.headline) * is_rising):
        scores = f"{train.headline:.0%} on pictures that it learnt from, but {val.headline:.0%}"
        return Advice(Remedy.MORE_LABELS, f"it scores {scores} on new ones")
    if is_rising:
        return Advice(Remedy.MORE_TIME, "its score was still rising")
    if len(curve) < 2 or train.fitness < 0.5:
        return Advice(Remedy.MORE_TIME, "it has yet to learn even the pictures that it was shown")
    if train.headline >= NEARLY_PERFECT:
        return Advice(Remedy.MORE_LABELS, "it has learnt all that its pictures can teach")
    reason = "its score has levelled off, and is no higher on pictures that it learnt from"
    return Advice(Remedy.BETTER_LABELS, reason)


def _is_rising(curve: Sequence[Scored], best: Scored) -> bool:
    """Whether the second half of the run gained more than chance would give."""
    early = [it.scores.fitness for it in curve if it.step <= 0.55 * curve[-1].step]
    noise = best.scores.fitness_noise / math.sqrt(best.scores.pictures)
    return bool(early) and best.scores.fitness - max(early) > noise
