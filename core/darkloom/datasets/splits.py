"""Grouped, stratified splits into train, val and test.

A group moves together: the copies of one picture, its near duplicates, and neighbouring
frames of a video. Groups are taken in the order of their content hashes, which shuffles them
alike everywhere.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

from darkloom.datasets.records import Split
from darkloom.datasets.union_find import components
from darkloom.errors import DarkloomError
from darkloom.grouping import grouped

SHARES = {Split.TRAIN: 0.8, Split.VAL: 0.1, Split.TEST: 0.1}
LEAST_TRAIN_SHARE = 0.6
FEWEST_FOR_A_TEST = 10
FEWEST_GROUPS_TO_TRAIN = 5
LARGEST_GROUP = 50


class TooFewLabels(DarkloomError):
    """Training cannot start until more pictures are labelled, or moved between splits."""


@dataclass(slots=True)
class SplitSample:
    """A picture's place. `given` is the split that its dataset or its user asked for."""

    content_hash: str
    """Shared by its copies, even those that were saved again, resized, flipped or turned."""
    split: Split | None = None
    given: Split | None = None
    classes: frozenset[int] = frozenset()
    """Those of its labels, if it is done."""
    cluster: Hashable = None
    """Shared with its near duplicates."""
    frame: tuple[str, int] | None = None
    """The video or camera session that it is from, and its number there."""
    has_proposed_labels: bool = False
    """A model proposed some of its labels, so as val it would flatter that model."""


Group: TypeAlias = list[SplitSample]


def fill_splits(samples: list[SplitSample]) -> None:
    """Give a split to each picture that has none, leaving the others where they are.

    Give the samples in the order of their names, which is how a fixed camera's pictures were taken.
    """
    assign_splits(samples)
    if any(sample.given == Split.TRAIN for sample in samples):
        labelled = _labelled_groups(samples)
        if not within(labelled, Split.VAL):
            _cut_val(labelled)


def assign_splits(samples: list[SplitSample]) -> None:
    """Those without a split join their group, or else are shared out by class."""
    for copies in copies_of(samples):
        _join_copies(copies)
    groups = _groups(samples)
    for group in groups:
        _join_group(group)
    made = [group for group in _shuffled_by_split(groups) if is_free(group)]
    _stratified_split([group for group in made if _classes(group)])
    _stratified_split([group for group in made if not _classes(group)])


def make_trainable(samples: list[SplitSample]) -> None:
    """Move as few pictures as it takes to have boxes to learn from and boxes to validate on.

    Splits are assigned before pictures are labelled, so the first few labelled can fall anywhere.
    A picture given as val or test is never moved.
    """
    groups = _labelled_groups(samples)
    if len(groups) < 2:
        raise TooFewLabels(
            "Training needs boxes on at least two different pictures: one to learn from and "
            f"one to check with. This project has {len(groups)}. Label some more."
        )
    _fill_train(groups)
    if not within(groups, Split.VAL):
        _cut_val(groups)
    is_labelled_train = (sample.split == Split.TRAIN and sample.classes for sample in samples)
    if not within(groups, Split.TRAIN) and any(is_labelled_train):
        raise TooFewLabels(
            "Every labelled train picture has a copy in val or test, so none can be trained on. "
            "Move some of those to train, or label more."
        )
    for split in (Split.TRAIN, Split.VAL):
        if not within(groups, split):
            raise TooFewLabels(
                f"No labelled picture is in the {split} split, and none can be spared from "
                f"the others. Move some pictures to {split}, or label more."
            )


def next_split(counts: Counter[Split]) -> Split:
    """A newcomer joins the split that is furthest below its share."""
    return max(SHARES, key=lambda split: SHARES[split] * (counts.total() + 1) - counts[split])


def copies_of(samples: Iterable[SplitSample]) -> list[Group]:
    return list(grouped((sample.content_hash, sample) for sample in samples).values())


def _groups(samples: list[SplitSample]) -> list[Group]:
    """A video, or a cluster too large for val to hold, is cut into ten or more runs."""
    whole = copies_of(samples)
    groups = []
    for cluster in clusters_of(whole):
        length = len(cluster)
        is_video = sum(copies[0].frame is not None for copies in cluster) > 1
        if is_video or length > max(len(whole) // 10, 3):
            length = min(max(length // 10, 1), LARGEST_GROUP)
            cluster.sort(key=lambda copies: copies[0].frame or ("", 0))
        for start in range(0, len(cluster), length):
            groups.append(list(chain.from_iterable(cluster[start : start + length])))
    return groups


def clusters_of(copy_groups: list[Group]) -> list[list[Group]]:
    firsts: dict[Hashable, int] = {}
    links = []
    for index, copies in enumerate(copy_groups):
        for sample in copies:
            if sample.cluster is not None:
                links.append((index, firsts.setdefault(("cluster", sample.cluster), index)))
            if sample.frame:
                links.append((index, firsts.setdefault(("video", sample.frame[0]), index)))
    return components(copy_groups, links)


def _shuffled_by_split(groups: list[Group]) -> list[Group]:
    """Shuffled, and parted where a group already lies in different splits."""
    parts: list[Group] = []
    for group in groups:
        if len(group) == 1:
            parts.append(group)
            continue
        by_split: dict[Split | None, Group] = defaultdict(list)
        for copies in copies_of(group):
            by_split[split_of(copies)] += copies
        parts += by_split.values()
    return sorted(parts, key=lambda group: min(sample.content_hash for sample in group))


def shuffled_groups(samples: list[SplitSample]) -> list[Group]:
    return _shuffled_by_split(_groups(samples))


def _labelled_groups(samples: list[SplitSample]) -> list[Group]:
    """Someone who has labelled only a few neighbours must still be able to train on them."""
    groups = [group for group in shuffled_groups(samples) if _classes(group)]
    if len(groups) < FEWEST_GROUPS_TO_TRAIN:
        labelled = [it for copies in copies_of(samples) if _classes(copies) for it in copies]
        groups = shuffled_groups(labelled)
        return groups if len(groups) > 1 else _shuffled_by_split(copies_of(labelled))
    return groups


def _join_copies(copies: Group) -> None:
    leader = min(copies, key=lambda sample: (sample.given is None, sample.split is None))
    for sample in copies:
        if sample.given is None:
            sample.split = leader.split


def _join_group(group: Group) -> None:
    split = next((sample.split for sample in group if sample.split), None)
    for sample in group:
        split = sample.split = sample.split or split


def _stratified_split(groups: list[Group]) -> None:
    """Rare classes choose first, while every split still has room for them."""
    counts = {split: Counter[int | None]() for split in Split}
    waiting = []
    for group in groups:
        if group[0].split:
            counts[group[0].split].update(_strata(group))
        else:
            waiting.append((group, _strata(group)))
    totals = Counter(chain.from_iterable(map(_strata, groups)))
    waiting.sort(key=lambda pair: (min(map(totals.__getitem__, pair[1])), -len(pair[0])))
    for group, strata in waiting:
        split = _most_underfilled(Counter(strata), counts, totals)
        counts[split].update(strata)
        move(group, split)


def _strata(group: Group) -> list[int | None]:
    """For each different picture, its classes and None, which counts all pictures."""
    pictures = [group] if len(group) == 1 else copies_of(group)
    return [stratum for copies in pictures for stratum in (None, *_classes(copies))]


def _most_underfilled(
    group: Counter[int | None],
    counts: dict[Split, Counter[int | None]],
    totals: Counter[int | None],
) -> Split:
    """Of the splits with room, the one furthest below its share of what the group holds."""
    assigned = {k: size + sum(sizes[k] for sizes in counts.values()) for k, size in group.items()}

    def need(split: Split) -> tuple[bool, float]:
        share, has = SHARES[split], counts[split]
        has_room = has[None] + group[None] / 2 <= share * totals[None]
        lack = sum((share * assigned[k] - has[k]) * size / totals[k] for k, size in group.items())
        return has_room, lack

    return max(SHARES, key=need)


def _fill_train(groups: list[Group]) -> None:
    """Train gets most of the pictures and every class, as far as made splits allow."""
    train = within(groups, Split.TRAIN)
    in_train = {index for group in train for index in _classes(group)}
    for group in within(groups, Split.TEST) + within(groups, Split.VAL)[1:]:
        is_needed = len(train) < LEAST_TRAIN_SHARE * len(groups) or _classes(group) - in_train
        if is_needed and is_free(group) and len(train) < len(groups) - 1:
            move(group, Split.TRAIN)
            train.append(group)
            in_train |= _classes(group)
    if not train:
        for group in filter(is_free, within(groups, Split.VAL)[:1]):
            move(group, Split.TRAIN)


def _cut_val(groups: list[Group]) -> None:
    train = within(groups, Split.TRAIN)
    examples = Counter(index for group in train for index in _classes(group))

    def cost(group: Group) -> tuple[bool, bool, bool]:
        is_last = any(examples[index] == 1 for index in _classes(group))
        return is_last, any(sample.has_proposed_labels for sample in group), not is_free(group)

    donors = sorted(train, key=cost)[:-1]
    if len(train) < FEWEST_FOR_A_TEST:
        donors = [*filter(is_free, within(groups, Split.TEST)), *donors]
    for group in donors[: max(1, round(SHARES[Split.VAL] * len(train)))]:
        move(group, Split.VAL)


def within(groups: list[Group], split: Split) -> list[Group]:
    return [group for group in groups if split_of(group) == split]


def split_of(group: Group) -> Split | None:
    """A picture that was given twice counts as held out, since training leaves it out."""
    splits = {sample.split for sample in group}
    return next((s for s in (Split.VAL, Split.TEST, Split.TRAIN) if s in splits), None)


def is_free(group: Group) -> bool:
    return all(sample.given is None for sample in group)


def _classes(group: Group) -> frozenset[int]:
    return group[0].classes.union(*(sample.classes for sample in group[1:]))


def move(group: Group, split: Split) -> None:
    for sample in group:
        sample.split = split
