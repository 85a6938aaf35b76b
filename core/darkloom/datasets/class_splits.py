"""Splits for pictures that each have one class. Every class is split by itself.

So near duplicates of different classes, as under a fixed camera, are never grouped.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from darkloom.datasets.records import Split
from darkloom.datasets.splits import (
    FEWEST_FOR_A_TEST,
    LEAST_TRAIN_SHARE,
    SHARES,
    Group,
    SplitSample,
    TooFewLabels,
    assign_splits,
    clusters_of,
    copies_of,
    is_free,
    move,
    shuffled_groups,
    within,
)
from darkloom.wording import counted

FEWEST_CLUSTERS_TO_SPARE_ONE = 4
"""With fewer recordings of a class, each shows something that a model must not miss."""
FLATTERY_NOTE = (
    "The val pictures are from the same recordings or views as the train pictures, so the "
    "score flatters the model. Try it on something new, and add what it gets wrong."
)
"""Runs store it among their notes, and are known by it."""


def fill_class_splits(samples: list[SplitSample]) -> None:
    """As `fill_splits`."""
    needs_val = not _has_given_val(samples)
    for classes, members in _by_class(samples).items():
        assign_splits(members)
        if classes and needs_val and any(it.given == Split.TRAIN for it in members):
            _fill_val(members, may_borrow=True)


def make_classes_trainable(samples: list[SplitSample]) -> None:
    """Move pictures until each class is mostly in train and, if it has two, in val as well.

    One that was given as val or test never moves, nor any given one if there is a given val.
    """
    classes = [members for classes, members in _by_class(samples).items() if classes]
    if len(classes) < 2:
        raise TooFewLabels(
            "Training needs pictures of at least two classes, to tell them apart. This project "
            f"has pictures of {counted(len(classes), 'class')}. Label or record some of another."
            if classes
            else "No picture has a class yet. Label or record some of at least two classes."
        )
    may_borrow = not _has_given_val(samples)
    for members in classes:
        _fill_train(members)
        _fill_val(members, may_borrow)
    if sum(bool(within(copies_of(members), Split.TRAIN)) for members in classes) < 2:
        raise TooFewLabels(
            "Fewer than two classes have pictures to learn from: the others are all in val or "
            "test, or have copies there. Move some to train, or label more."
        )
    if not any(it.split == Split.VAL for it in chain.from_iterable(classes)):
        raise TooFewLabels(
            "Each class has only one picture to learn from, which leaves none to check with. "
            "Label or record some more."
        )


def flattery_notes(samples: list[SplitSample]) -> list[str]:
    """A warning if most of val is from the same recordings, or the same views, as train."""
    related = total = 0
    for classes, members in _by_class(samples).items():
        for cluster in clusters_of(copies_of(members)) if classes else ():
            in_val = len(within(cluster, Split.VAL))
            total += in_val
            related += in_val if within(cluster, Split.TRAIN) else 0
    return [FLATTERY_NOTE] if 2 * related >= total > 0 else []


def _by_class(samples: Iterable[SplitSample]) -> dict[frozenset[int], list[SplitSample]]:
    found = defaultdict(list)
    for sample in samples:
        found[sample.classes].append(sample)
    return found


def _has_given_val(samples: Iterable[SplitSample]) -> bool:
    return any(it.given == Split.VAL and it.classes for it in samples)


def _may_train(group: Group) -> bool:
    return all(it.given in (None, Split.TRAIN) for it in group)


def _fill_train(members: list[SplitSample]) -> None:
    """Copies that were labelled after they got their splits come together first."""
    for copies in filter(is_free, copies_of(members)):
        move(copies, min((it.split or Split.TRAIN for it in copies), key=list(Split).index))
    groups = shuffled_groups(members)
    lack = LEAST_TRAIN_SHARE * len(members) - sum(map(len, within(groups, Split.TRAIN)))
    for group in filter(_may_train, within(groups, Split.TEST) + within(groups, Split.VAL)[1:]):
        if lack > 0:
            move(group, Split.TRAIN)
            lack -= len(group)
    if not within(groups, Split.TRAIN):
        for group in filter(_may_train, within(groups, Split.VAL)):
            move(group, Split.TRAIN)


def _fill_val(members: list[SplitSample], may_borrow: bool) -> None:
    """Up to its share, once it has less than half of that. Whole clusters go if they can."""
    pictures = copies_of(members)
    wanted, has = max(1, round(SHARES[Split.VAL] * len(pictures))), within(pictures, Split.VAL)
    if 2 * len(has) >= wanted or (has and not may_borrow):
        return
    train = within(pictures, Split.TRAIN)
    donors = [it for it in train if may_borrow or is_free(it)]
    spare = [it for it in within(pictures, Split.TEST) if is_free(it)]
    chosen = spare[:wanted] if len(train) < FEWEST_FOR_A_TEST else []
    if not chosen:
        count = min(wanted - len(has), len(train) - 1)
        clusters = clusters_of(donors)
        chosen = _whole_clusters(clusters, count) or _ends_of(clusters, count)
    for copies in chosen:
        move(copies, Split.VAL)


def _whole_clusters(clusters: list[list[Group]], count: int) -> list[Group]:
    """About `count` pictures that have no near duplicate left behind, or none."""

    def cost(cluster: list[Group]) -> tuple[bool, bool, str]:
        samples = list(chain.from_iterable(cluster))
        is_proposed = any(it.has_proposed_labels for it in samples)
        return is_proposed, not is_free(samples), min(it.content_hash for it in samples)

    if len(clusters) < FEWEST_CLUSTERS_TO_SPARE_ONE and any(len(it) > 1 for it in clusters):
        return []
    most = max(1, sum(map(len, clusters)) / FEWEST_CLUSTERS_TO_SPARE_ONE)
    chosen: list[Group] = []
    for cluster in sorted(clusters, key=cost):
        if len(chosen) < count and len(chosen) + len(cluster) <= most:
            chosen += cluster
    return chosen if 2 * len(chosen) >= count else []


def _ends_of(clusters: list[list[Group]], count: int) -> list[Group]:
    """The last resort: `count` pictures, from the ends in time of all the clusters alike."""
    ranked = []
    for cluster in clusters:
        latest_first = sorted(cluster, key=lambda copies: copies[0].frame or ("", 0))[::-1]
        ranked += [((n + 1) / len(cluster), copies) for n, copies in enumerate(latest_first)]
    return [copies for _, copies in sorted(ranked, key=lambda it: it[0])[: max(count, 0)]]
