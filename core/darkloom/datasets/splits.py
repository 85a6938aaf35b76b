"""Deciding which pictures teach, which guide training, and which are kept for the final score.

Pictures are taken in the order of their content hashes, which shuffles them alike everywhere.
Copies of one picture move together.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import TypeAlias

from darkloom.datasets.records import Split
from darkloom.errors import DarkloomError

SHARES = {Split.TRAIN: 0.8, Split.VAL: 0.1, Split.TEST: 0.1}
LEAST_TRAIN_SHARE = 0.6
FEWEST_FOR_A_TEST = 10


class TooFewLabels(DarkloomError):
    """Training cannot start until more pictures are labelled, or moved between splits."""


@dataclass(slots=True)
class Seat:
    """A picture's place. `given` is the split that its dataset or its user asked for."""

    content_hash: str
    split: Split | None = None
    given: Split | None = None
    classes: frozenset[int] = frozenset()
    """Those that it would teach: none unless it is done and has boxes."""


Copies: TypeAlias = list[Seat]


def fill_splits(seats: list[Seat]) -> None:
    """Give a split to each picture that has none, leaving the others where they are."""
    if any(seat.given == Split.VAL for seat in seats):
        for seat in seats:  # A val set cut from train has now been replaced by the real one.
            seat.split = seat.given or seat.split
    groups = _group(seats)
    for copies in groups:
        _follow_a_copy(copies)
    made = [copies for copies in groups if _is_free(copies)]
    _deal([copies for copies in made if _classes(copies)])
    _deal([copies for copies in made if not _classes(copies)])
    if any(seat.given == Split.TRAIN for seat in seats):
        labelled = [copies for copies in groups if _classes(copies)]
        if not _within(labelled, Split.VAL):
            _cut_val(labelled)


def make_trainable(seats: list[Seat]) -> None:
    """Move as few pictures as it takes to have boxes to learn from and boxes to validate on.

    Splits are dealt before pictures are labelled, so the first few labelled can fall anywhere.
    A picture given as val or test is never moved.
    """
    groups = [copies for copies in _group(seats) if _classes(copies)]
    if len(groups) < 2:
        raise TooFewLabels(
            "Training needs boxes on at least two different pictures: one to learn from and "
            f"one to check with. This project has {len(groups)}. Label some more."
        )
    _strengthen_train(groups)
    if not _within(groups, Split.VAL):
        _cut_val(groups)
    for split in (Split.TRAIN, Split.VAL):
        if not _within(groups, split):
            raise TooFewLabels(
                f"No labelled picture is in the {split} split, and none can be spared from "
                f"the others. Move some pictures to {split}, or label more."
            )


def next_split(counts: Counter[Split]) -> Split:
    """A newcomer joins the split that is furthest below its share."""
    return max(SHARES, key=lambda split: SHARES[split] * (counts.total() + 1) - counts[split])


def _group(seats: list[Seat]) -> list[Copies]:
    groups = defaultdict(list)
    for seat in seats:
        groups[seat.content_hash].append(seat)
    return [groups[content] for content in sorted(groups)]


def _follow_a_copy(copies: Copies) -> None:
    leader = min(copies, key=lambda seat: (seat.given is None, seat.split is None))
    for seat in copies:
        if seat.given is None:
            seat.split = leader.split


def _deal(groups: list[Copies]) -> None:
    counts = Counter(split for copies in groups if (split := copies[0].split))
    for copies in groups:
        if copies[0].split is None:
            split = next_split(counts)
            counts[split] += 1
            _move(copies, split)


def _strengthen_train(groups: list[Copies]) -> None:
    """Train gets most of the pictures and every class, as far as made splits allow."""
    train = _within(groups, Split.TRAIN)
    taught = {index for copies in train for index in _classes(copies)}
    for copies in _within(groups, Split.TEST) + _within(groups, Split.VAL)[1:]:
        is_needed = len(train) < LEAST_TRAIN_SHARE * len(groups) or _classes(copies) - taught
        if is_needed and _is_free(copies) and len(train) < len(groups) - 1:
            _move(copies, Split.TRAIN)
            train.append(copies)
            taught |= _classes(copies)
    if not train:
        for copies in filter(_is_free, _within(groups, Split.VAL)[:1]):
            _move(copies, Split.TRAIN)


def _cut_val(groups: list[Copies]) -> None:
    train = _within(groups, Split.TRAIN)
    examples = Counter(index for copies in train for index in _classes(copies))

    def reluctance(copies: Copies) -> tuple[bool, bool]:
        return any(examples[index] == 1 for index in _classes(copies)), not _is_free(copies)

    donors = sorted(train, key=reluctance)[:-1]
    if len(train) < FEWEST_FOR_A_TEST:
        donors = [*filter(_is_free, _within(groups, Split.TEST)), *donors]
    for copies in donors[: max(1, round(SHARES[Split.VAL] * len(train)))]:
        _move(copies, Split.VAL)


def _within(groups: list[Copies], split: Split) -> list[Copies]:
    return [copies for copies in groups if _split_of(copies) == split]


def _split_of(copies: Copies) -> Split | None:
    """A picture that was given twice counts as held out, since training leaves it out."""
    splits = {seat.split for seat in copies}
    return next((s for s in (Split.VAL, Split.TEST, Split.TRAIN) if s in splits), None)


def _is_free(copies: Copies) -> bool:
    return all(seat.given is None for seat in copies)


def _classes(copies: Copies) -> frozenset[int]:
    return frozenset().union(*(seat.classes for seat in copies))


def _move(copies: Copies, split: Split) -> None:
    for seat in copies:
        seat.split = split
