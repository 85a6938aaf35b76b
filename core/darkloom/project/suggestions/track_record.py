"""How well a model's suggestions have fared, on pictures that it had not learnt from."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.project.project import Project
from darkloom.project.records import BoxInfo, NewBox
from darkloom.project.rows import read_setting, write_setting
from darkloom.vision.boxes import pairwise_iou

WINDOW, LEAST_PICTURES = 15, 5
RIGHT_IOU = 0.7
LEAD = 0.03
"""The share of the work that the learner must save beyond the other, to take over."""
_SETTING = "learner_has_won"
_CUTS = np.array([0.5, 0.45, 0.55, 0.4, 0.6, 0.35, 0.65, 0.3, 0.7, 0.25, 0.75, 0.2, 0.8, 0.15])
"""Among equals, the one nearest to a half wins."""
_WRONG_CLASS = 0.5
_PULL = 6.0
"""In corrections for each unit that the cut moves, so that a few pictures cannot move it far."""


class Outcome(NamedTuple):
    objects: int
    corrections: NDArray[np.float64]
    """What the picture would have needed, for each cut."""


class TrackRecord:
    def __init__(self) -> None:
        self.outcomes: deque[Outcome] = deque(maxlen=WINDOW)

    def add(self, suggested: Sequence[NewBox], labels: Sequence[BoxInfo]) -> None:
        """Each object costs one correction unless it was suggested, as does each wrong box."""
        corrections, is_free = np.full(len(_CUTS), float(len(labels))), np.ones(len(labels))
        for new in sorted(suggested, key=lambda it: -(it.score or 0)):
            overlaps = pairwise_iou(new.box, [it.box for it in labels])[0] * is_free
            change = 1.0
            if overlaps.max(initial=0) >= RIGHT_IOU:
                is_free[match := int(overlaps.argmax())] = 0
                change = _WRONG_CLASS * (labels[match].class_id != new.class_id) - 1
            corrections[(new.score or 0) >= _CUTS] += change
        self.outcomes.append(Outcome(len(labels), corrections))

    def saved(self, last: int = WINDOW) -> float | None:
        """The share of the work that it saved, or None before that can be told."""
        outcomes = list(self.outcomes)[::-1][:last]
        if len(outcomes) < LEAST_PICTURES or not (objects := sum(it.objects for it in outcomes)):
            return None
        return float(1 - sum(it.corrections[self._best] for it in outcomes) / objects)

    def calibrated(self, suggested: Sequence[NewBox]) -> list[NewBox]:
        """With their odds scaled so that the best cut so far lies at 50%."""
        cut = float(_CUTS[self._best])

        def scaled(score: float) -> float:
            return score * (1 - cut) / (score * (1 - cut) + (1 - score) * cut)

        return [it._replace(score=scaled(it.score or 0)) for it in suggested]

    @property
    def _best(self) -> int:
        outcomes = list(self.outcomes)  # Another thread may be adding one.
        costs = sum((it.corrections for it in outcomes), _PULL * np.abs(_CUTS - 0.5))
        return int(np.argmin(costs))


class Side(Enum):
    FEW_SHOT = auto()
    LEARNER = auto()


class Contest:
    """Both sides answer for a picture before it is labelled, and are judged once it is done."""

    def __init__(self, project: Project) -> None:
        self.records = {side: TrackRecord() for side in Side}
        self._project = project
        self._answers: defaultdict[int, dict[Side, Sequence[NewBox]]] = defaultdict(dict)
        self._met = 0
        """For how many of the latest pictures both had answered."""
        with project.database.reading() as session:
            self.has_learner_won = read_setting(session, _SETTING) is not None

    @property
    def pictures(self) -> set[int]:
        return set(self._answers)

    @property
    def standing(self) -> tuple[float, float] | None:
        """The shares of the work that the learner and the other have saved on the same pictures."""
        learner, other = (self.records[it].saved(self._met) for it in (Side.LEARNER, Side.FEW_SHOT))
        return None if learner is None or other is None else (learner, other)

    def enter(self, side: Side, suggested: Mapping[int, Sequence[NewBox]]) -> None:
        for id, boxes in suggested.items():
            self._answers[id][side] = boxes

    def judge(self, picture_id: int, labels: Sequence[BoxInfo]) -> None:
        answers = self._answers.pop(picture_id)
        is_met = len(answers) == len(Side)
        if self._met and not (is_met or self.has_learner_won):
            return  # The two records must be of the same pictures.
        for side, boxes in answers.items():
            self.records[side].add(boxes, labels)
        self._met += is_met
        if not self.has_learner_won and (both := self.standing) and both[0] >= both[1] + LEAD:
            self._set_winner(is_learner=True)

    def start_again(self) -> None:
        """For a learner that has lost its model."""
        self.records[Side.LEARNER], self._met = TrackRecord(), 0
        self._set_winner(is_learner=False)

    def _set_winner(self, *, is_learner: bool) -> None:
        with self._project.database.writing() as session:
            write_setting(session, _SETTING, "yes" if is_learner else None)
        self.has_learner_won = is_learner
