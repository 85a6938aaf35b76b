from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkloom.datasets.class_splits import flattery_notes, make_classes_trainable
from darkloom.datasets.records import LabelKind, Split
from darkloom.datasets.splits import SplitSample, TooFewLabels
from darkloom.project.captures import add_frame
from darkloom.project.edits import AddClass, Compound
from darkloom.project.edits.class_edits import SetLabelKind
from darkloom.project.edits.picture_class_edits import SetPictureClass
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.training import prepare_training_set
from support.labels import lay_out, picture_bytes
from support.photos import encoded, photo

TRAIN, VAL, TEST = Split


def stills(class_id, count, split=TRAIN, given=None):
    return [
        SplitSample(f"{class_id} {split} {n}", split, given, frozenset([class_id]))
        for n in range(count)
    ]


def recording(class_id, name, count):
    classes = frozenset([class_id])
    return [
        SplitSample(f"{class_id} {name} {n}", TRAIN, None, classes, frame=(name, n))
        for n in range(count)
    ]


def sizes(samples):
    return Counter((*it.classes, it.split) for it in samples)


@given(
    st.lists(
        st.lists(
            st.tuples(st.sampled_from(Split), st.sampled_from([None, "a", "b"])),
            min_size=2,
            max_size=30,
        ),
        min_size=2,
        max_size=3,
    )
)
def test_wherever_pictures_fell_every_class_gets_train_and_val_and_then_stays(classes):
    samples = [
        SplitSample(f"{id} {n}", split, None, frozenset([id]), frame=video and (video, n))
        for id, members in enumerate(classes)
        for n, (split, video) in enumerate(members)
    ]
    make_classes_trainable(samples)
    assert all(sizes(samples)[id, it] for id in range(len(classes)) for it in (TRAIN, VAL))
    trained = [it for it in samples if it.split == TRAIN]
    make_classes_trainable(samples)
    assert all(it.split == TRAIN for it in trained)


def test_few_recordings_are_each_cut_in_time_with_a_warning():
    samples = recording(0, "a", 20) + recording(0, "b", 10) + recording(1, "a", 10)
    make_classes_trainable(samples)
    val = [it.content_hash for it in samples if it.split == VAL]
    assert val == ["0 a 18", "0 a 19", "0 b 9", "1 a 9"]
    assert "flatters" in flattery_notes(samples)[0]


def test_of_many_recordings_one_is_held_out_whole():
    samples = [it for id in (0, 1) for name in "abcde" for it in recording(id, name, 10)]
    make_classes_trainable(samples)
    held_out = Counter(it.content_hash[:3] for it in samples if it.split == VAL)
    assert list(held_out.values()) == [10, 10] and flattery_notes(samples) == []


def test_given_splits_stand_even_if_val_lacks_a_class():
    samples = [*stills(0, 9, given=TRAIN), *stills(1, 9, given=TRAIN), *stills(1, 1, VAL, VAL)]
    make_classes_trainable(samples)
    assert all(it.split == it.given for it in samples)
    make_classes_trainable(samples := samples[:-1])
    assert sizes(samples)[0, VAL] == sizes(samples)[1, VAL] == 1


@pytest.mark.parametrize(
    ("samples", "problem"),
    [
        ([], "No picture has a class"),
        (stills(0, 9), "at least two classes"),
        (stills(0, 1) + stills(1, 1, VAL), "only one picture"),
        (stills(0, 9) + stills(1, 9, TEST, TEST), "all in val or test"),
    ],
)
def test_too_few_labels_say_what_is_missing(samples, problem):
    with pytest.raises(TooFewLabels, match=problem):
        make_classes_trainable(samples)


def view(class_id, seed, noise):
    """A fixed camera's frame. The classes differ by a speck."""
    pixels = photo(1).astype(float)
    pixels[20:23, 20:23] = 80 * class_id
    return (
        (pixels + np.random.default_rng(seed).normal(0, noise, pixels.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )


@pytest.mark.parametrize("noise", [0, 1], ids=["equal frames", "noisy frames"])
@pytest.mark.parametrize("group", ["session", "burst {}"])
def test_one_burst_of_each_class_is_trained_on_whole(tmp_path, group, noise):
    with Project.create(tmp_path) as project:
        project.apply(Compound([SetLabelKind(LabelKind.CLASSES), *map(AddClass, "abc")]))
        for id in (1, 2, 3):
            numbers = range(100 * id, 100 * id + 10)
            frames = [add_frame(project, view(id, n, noise), group.format(id), n) for n in numbers]
            project.apply(SetPictureClass(frames, id))
        dataset, warnings = prepare_training_set(project)
    assert [dataset.class_counts(it) for it in (TRAIN, VAL)] == [[9] * 3, [1] * 3]
    assert len(warnings) == 1


def test_bursts_that_were_saved_as_files_are_dealt_class_by_class(tmp_path):
    files = {f"{id}/{n}.jpg": encoded(view(id, n, 6)) for id in range(3) for n in range(10)}
    with Project.create(tmp_path / "p") as project:
        import_source(project, lay_out(tmp_path / "in", files=files), "classes")
        dataset, warnings = prepare_training_set(project)
    assert [dataset.class_counts(it) for it in (TRAIN, VAL)] == [[8] * 3, [1] * 3]
    assert len(warnings) == 1


def test_only_a_copy_of_the_same_class_is_a_leak(tmp_path):
    copies = {
        f"val/cat/{name}.jpg": picture_bytes(f"train/{name}/1.jpg") for name in ("cat", "dog")
    }
    source = lay_out(
        tmp_path / "in", "train/cat/1.jpg", "train/cat/2.jpg", "train/dog/1.jpg", files=copies
    )
    with Project.create(tmp_path / "p") as project:
        import_source(project, source, "classes")
        assert prepare_training_set(project).dataset.class_counts(TRAIN) == [1, 1]
