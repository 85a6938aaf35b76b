"""Deciding which pictures teach, which guide training, and which are kept for the final score.

Relatives move together, in a block: copies of one picture, its near duplicates, and neighbouring
frames of a video. Blocks are taken in the order of their content hashes, which shuffles them
alike everywhere.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import numpy as np

from darkloom.datasets.families import join
from darkloom.datasets.records import Split
from darkloom.errors import DarkloomError

SHARES = {Split.TRAIN: 0.8, Split.VAL: 0.1, Split.TEST: 0.1}
LEAST_TRAIN_SHARE = 0.6
FEWEST_FOR_A_TEST = 10
FEWEST_BLOCKS_TO_TRAIN = 5
LONGEST_BLOCK = 50


class TooFewLabels(DarkloomError):
    """Training cannot start until more pictures are labelled, or moved between splits."""


@dataclass(slots=True)
class Seat:
    """A picture's place. `given` is the split that its dataset or its user asked for."""

    content_hash: str
    """Shared by its copies, even those that were saved again, resized, flipped or turned."""
    split: Split | None = None
    given: Split | None = None
    classes: frozenset[int] = frozenset()
    """Those that it would teach: none unless it is done and has boxes."""
    family: Hashable = None
    """Shared with its near duplicates."""
    frame: tuple[str, int] | None = None
    """The video or camera session that it is from, and its number there."""
    has_proposed_labels: bool = False
    """A model proposed some of its labels, so as val it would flatter that model."""


Block: TypeAlias = list[Seat]


def fill_splits(seats: list[Seat]) -> None:
    """Give a split to each picture that has none, leaving the others where they are.

    Give the seats in the order of their names, which is how a fixed camera's pictures were taken.
    """
    for copies in _copies(seats):
        _follow_a_copy(copies)
    blocks = _blocks(seats)
    for block in blocks:
        _follow_a_relative(block)
    made = [block for block in _settled(blocks) if _is_free(block)]
    _deal([block for block in made if _classes(block)])
    _deal([block for block in made if not _classes(block)])
    if any(seat.given == Split.TRAIN for seat in seats):
        labelled = _labelled_blocks(seats)
        if not _within(labelled, Split.VAL):
            _cut_val(labelled)


def make_trainable(seats: list[Seat]) -> None:
    """Move as few pictures as it takes to have boxes to learn from and boxes to validate on.

    Splits are dealt before pictures are labelled, so the first few labelled can fall anywhere.
    A picture given as val or test is never moved.
    """
    blocks = _labelled_blocks(seats)
    if len(blocks) < 2:
        raise TooFewLabels(
            "Training needs boxes on at least two different pictures: one to learn from and "
            f"one to check with. This project has {len(blocks)}. Label some more."
        )
    _strengthen_train(blocks)
    if not _within(blocks, Split.VAL):
        _cut_val(blocks)
    is_labelled_train = (seat.split == Split.TRAIN and seat.classes for seat in seats)
    if not _within(blocks, Split.TRAIN) and any(is_labelled_train):
        raise TooFewLabels(
            "Every labelled train picture has a copy in val or test, so none can be trained on. "
            "Move some of those to train, or label more."
        )
    for split in (Split.TRAIN, Split.VAL):
        if not _within(blocks, split):
            raise TooFewLabels(
                f"No labelled picture is in the {split} split, and none can be spared from "
                f"the others. Move some pictures to {split}, or label more."
            )


def next_split(counts: Counter[Split]) -> Split:
    """A newcomer joins the split that is furthest below its share."""
    return max(SHARES, key=lambda split: SHARES[split] * (counts.total() + 1) - counts[split])


def _copies(seats: Iterable[Seat]) -> list[Block]:
    groups = defaultdict(list)
    for seat in seats:
        groups[seat.content_hash].append(seat)
    return list(groups.values())


def _blocks(seats: list[Seat]) -> list[Block]:
    """A video, or a family too large for val to hold, is cut into ten or more runs."""
    whole = _copies(seats)
    blocks = []
    for family in _families(whole):
        length = len(family)
        is_film = sum(copies[0].frame is not None for copies in family) > 1
        if is_film or length > max(len(whole) // 10, 3):
            length = min(max(length // 10, 1), LONGEST_BLOCK)
            family.sort(key=lambda copies: copies[0].frame or ("", 0))
        for start in range(0, len(family), length):
            blocks.append(list(chain.from_iterable(family[start : start + length])))
    return blocks


def _families(groups: list[Block]) -> list[list[Block]]:
    firsts: dict[Hashable, int] = {}
    links = []
    for index, copies in enumerate(groups):
        for seat in copies:
            if seat.family is not None:
                links.append((index, firsts.setdefault(("look", seat.family), index)))
            if seat.frame:
                links.append((index, firsts.setdefault(("film", seat.frame[0]), index)))
    roots = join(np.arange(len(groups)), *np.array(links, np.intp).reshape(-1, 2).T)
    families = defaultdict(list)
    for root, copies in zip(roots.tolist(), groups, strict=True):
        families[root].append(copies)
    return list(families.values())


def _settled(blocks: list[Block]) -> list[Block]:
    """Shuffled, and parted where relatives already lie in different splits."""
    parts: list[Block] = []
    for block in blocks:
        if len(block) == 1:
            parts.append(block)
            continue
        by_split: dict[Split | None, Block] = defaultdict(list)
        for copies in _copies(block):
            by_split[_split_of(copies)] += copies
        parts += by_split.values()
    return sorted(parts, key=lambda block: min(seat.content_hash for seat in block))


def _labelled_blocks(seats: list[Seat]) -> list[Block]:
    """Someone who has labelled only a few neighbours must still be able to train on them."""
    blocks = [block for block in _settled(_blocks(seats)) if _classes(block)]
    if len(blocks) < FEWEST_BLOCKS_TO_TRAIN:
        labelled = [seat for copies in _copies(seats) if _classes(copies) for seat in copies]
        blocks = _settled(_blocks(labelled))
        return blocks if len(blocks) > 1 else _settled(_copies(labelled))
    return blocks


def _follow_a_copy(copies: Block) -> None:
    leader = min(copies, key=lambda seat: (seat.given is None, seat.split is None))
    for seat in copies:
        if seat.given is None:
            seat.split = leader.split


def _follow_a_relative(block: Block) -> None:
    split = next((seat.split for seat in block if seat.split), None)
    for seat in block:
        split = seat.split = seat.split or split


def _deal(blocks: list[Block]) -> None:
    """Rare classes choose first, while every split still has room for them."""
    counts = {split: Counter[int | None]() for split in Split}
    waiting = []
    for block in blocks:
        if block[0].split:
            counts[block[0].split].update(_strata(block))
        else:
            waiting.append((block, _strata(block)))
    totals = Counter(chain.from_iterable(map(_strata, blocks)))
    waiting.sort(key=lambda pair: (min(map(totals.__getitem__, pair[1])), -len(pair[0])))
    for block, strata in waiting:
        split = _neediest(Counter(strata), counts, totals)
        counts[split].update(strata)
        _move(block, split)


def _strata(block: Block) -> list[int | None]:
    """For each different picture, its classes and None, which counts all pictures."""
    pictures = [block] if len(block) == 1 else _copies(block)
    return [stratum for copies in pictures for stratum in (None, *_classes(copies))]


def _neediest(
    block: Counter[int | None],
    counts: dict[Split, Counter[int | None]],
    totals: Counter[int | None],
) -> Split:
    """Of the splits with room, the one furthest below its share of what the block holds."""
    dealt = {k: size + sum(tally[k] for tally in counts.values()) for k, size in block.items()}

    def need(split: Split) -> tuple[bool, float]:
        share, has = SHARES[split], counts[split]
        has_room = has[None] + block[None] / 2 <= share * totals[None]
        lack = sum((share * dealt[k] - has[k]) * size / totals[k] for k, size in block.items())
        return has_room, lack

    return max(SHARES, key=need)


def _strengthen_train(blocks: list[Block]) -> None:
    """Train gets most of the pictures and every class, as far as made splits allow."""
    train = _within(blocks, Split.TRAIN)
    taught = {index for block in train for index in _classes(block)}
    for block in _within(blocks, Split.TEST) + _within(blocks, Split.VAL)[1:]:
        is_needed = len(train) < LEAST_TRAIN_SHARE * len(blocks) or _classes(block) - taught
        if is_needed and _is_free(block) and len(train) < len(blocks) - 1:
            _move(block, Split.TRAIN)
            train.append(block)
            taught |= _classes(block)
    if not train:
        for block in filter(_is_free, _within(blocks, Split.VAL)[:1]):
            _move(block, Split.TRAIN)


def _cut_val(blocks: list[Block]) -> None:
    train = _within(blocks, Split.TRAIN)
    examples = Counter(index for block in train for index in _classes(block))

    def reluctance(block: Block) -> tuple[bool, bool, bool]:
        is_last = any(examples[index] == 1 for index in _classes(block))
        return is_last, any(seat.has_proposed_labels for seat in block), not _is_free(block)

    donors = sorted(train, key=reluctance)[:-1]
    if len(train) < FEWEST_FOR_A_TEST:
        donors = [*filter(_is_free, _within(blocks, Split.TEST)), *donors]
    for block in donors[: max(1, round(SHARES[Split.VAL] * len(train)))]:
        _move(block, Split.VAL)


def _within(blocks: list[Block], split: Split) -> list[Block]:
    return [block for block in blocks if _split_of(block) == split]


def _split_of(block: Block) -> Split | None:
    """A picture that was given twice counts as held out, since training leaves it out."""
    splits = {seat.split for seat in block}
    return next((s for s in (Split.VAL, Split.TEST, Split.TRAIN) if s in splits), None)


def _is_free(block: Block) -> bool:
    return all(seat.given is None for seat in block)


def _classes(block: Block) -> frozenset[int]:
    return block[0].classes.union(*(seat.classes for seat in block[1:]))


def _move(block: Block, split: Split) -> None:
    for seat in block:
        seat.split = split
