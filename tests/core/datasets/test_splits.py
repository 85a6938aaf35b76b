from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkloom.datasets.records import Split
from darkloom.datasets.splits import SplitSample, TooFewLabels, fill_splits, make_trainable

TRAIN, VAL, TEST = Split
CAT = frozenset({0})


def samples(count, start=0, split=None, given=None):
    return [SplitSample(str(n), split or given, given, CAT) for n in range(start, start + count)]


def counts(samples):
    found = Counter(sample.split for sample in samples)
    return [found[split] for split in Split]


def test_splits_are_80_10_10_and_hold_still_as_pictures_are_added():
    first = samples(50)
    fill_splits(first)
    before = [sample.split for sample in first]
    fill_splits(more := first + samples(150, start=50))
    assert [sample.split for sample in first] == before
    assert (counts(first), counts(more)) == ([40, 5, 5], [160, 20, 20])


def test_the_order_of_files_does_not_matter():
    fill_splits(forward := samples(30))
    fill_splits(backward := samples(30)[::-1])
    assert forward == backward[::-1]


def test_copies_share_a_split():
    fill_splits(both := samples(20) + samples(20) + (late := samples(5, given=TEST)))
    assert both[:20] == both[20:40]
    assert [sample.split for sample in both[:5]] == [sample.split for sample in late]


def test_a_missing_val_is_cut_from_train():
    fill_splits(given := samples(100, given=TRAIN) + samples(20, 100, given=TEST))
    assert counts(given) == [90, 10, 20]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(Split), st.integers(0, 2)), min_size=2, max_size=12))
def test_a_few_labelled_pictures_can_always_be_trained_on(falls):
    labelled = [
        SplitSample(str(n), split, None, frozenset({c})) for n, (split, c) in enumerate(falls)
    ]
    make_trainable(labelled)
    train, val, _ = counts(labelled)
    assert val >= 1
    assert train >= len(labelled) // 2
    settled = [sample.split for sample in labelled]
    make_trainable(labelled)
    assert [sample.split for sample in labelled] == settled


def test_the_only_example_of_a_class_is_trained_on():
    rare = SplitSample("rare", TEST, None, frozenset({1}))
    make_trainable([*samples(8, split=TRAIN), *samples(1, 8, split=VAL), rare])
    assert rare.split == TRAIN


def test_sound_splits_are_left_alone():
    make_trainable(
        given := samples(5, given=TRAIN) + samples(9, 5, given=VAL) + samples(9, 14, given=TEST)
    )
    assert counts(given) == [5, 9, 9]


@pytest.mark.parametrize(
    ("labelled", "problem"),
    [
        (samples(1, split=TRAIN) + samples(1, split=TRAIN), "at least two different"),
        (samples(9, given=VAL), "train split"),
        (samples(1, given=TRAIN) + samples(9, 1, given=TEST), "val split"),
    ],
)
def test_given_val_and_test_are_never_taken(labelled, problem):
    with pytest.raises(TooFewLabels, match=problem):
        make_trainable(labelled)


def test_a_rare_class_reaches_every_split():
    rare = [SplitSample(f"rare {n}", classes=frozenset({0, 1})) for n in range(10)]
    fill_splits(everything := samples(190) + rare)
    assert (counts(rare), counts(everything)) == ([8, 1, 1], [160, 20, 20])


def test_near_duplicates_share_a_split_also_when_one_comes_later():
    first = [SplitSample(str(n), classes=CAT, cluster=n // 2) for n in range(60)]
    fill_splits(first)
    fill_splits(
        first + (late := [SplitSample(f"late {n}", classes=CAT, cluster=n) for n in range(30)])
    )
    assert counts(first) == [48, 6, 6]
    assert (
        [s.split for s in first[::2]] == [s.split for s in first[1::2]] == [s.split for s in late]
    )


@pytest.mark.parametrize("kinship", ["frame", "cluster"])
def test_a_film_is_split_in_runs_of_neighbours(kinship):
    film = [
        SplitSample(str(n * 37 % 200), **{kinship: ("clip", n) if kinship == "frame" else 1})
        for n in range(200)
    ]
    fill_splits(film)
    assert counts(film) == [160, 20, 20]
    assert sum(a.split != b.split for a, b in pairwise(film)) <= 4


@given(st.lists(st.lists(st.tuples(*[st.integers(0, n) for n in (40, 2, 8)])), max_size=4))
def test_whatever_is_added_nothing_moves_and_copies_stay_together(batches):
    everything = []
    for batch in batches:
        before = [sample.split for sample in everything]
        everything += [
            SplitSample(str(h), None, None, frozenset({c}), h % (f + 1)) for h, c, f in batch
        ]
        fill_splits(everything)
        assert [sample.split for sample in everything[: len(before)]] == before
        assert len({(s.content_hash, s.split) for s in everything if s.split}) == len(
            {sample.content_hash for sample in everything}
        )
