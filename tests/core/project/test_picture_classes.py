import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkloom.datasets.records import ClassLabel, LabelKind, Origin, Split, Status
from darkloom.errors import DarkloomError
from darkloom.project import backups, edits
from darkloom.project.browsing import Filter, Order, picture_ids
from darkloom.project.edits import bulk_edits, class_edits
from darkloom.project.edits.class_edits import SetLabelKind
from darkloom.project.edits.picture_class_edits import (
    AcceptClassSuggestions,
    DiscardClassSuggestions,
    SetPictureClass,
    SuggestClasses,
)
from darkloom.project.excerpts import excerpt
from darkloom.project.project import Project
from darkloom.project.records import ClassSuggestion
from darkloom.project.restoring import restore
from darkloom.vision.boxes import Box
from support.edits import add_box, check_undo_and_redo
from support.labels import lay_out, project_of

CAT, DOG, BOX = 1, 2, Box(1, 2, 30, 40)


def make_project(folder):
    """Six unlabelled train pictures."""
    project = project_of(folder / "p", lay_out(folder / "in", *(f"{n}.jpg" for n in range(1, 7))))
    classes = edits.AddClass("cat"), edits.AddClass("dog"), SetLabelKind(LabelKind.CLASSES)
    project.apply(edits.Compound([*classes, edits.SetSplit(range(1, 7), Split.TRAIN)]))
    return project


@pytest.fixture
def project(tmp_path):
    with make_project(tmp_path) as project:
        yield project


def suggest(project, suggestions):
    project.apply(SuggestClasses({id: ClassSuggestion(*it) for id, it in suggestions.items()}))


def labels(project):
    return [(it.class_id, it.class_origin, it.status) for it in project.pictures()]


ids = st.integers(1, 3)
many = st.lists(ids)
suggestions = st.none() | st.builds(ClassSuggestion, ids, st.sampled_from([0.3, 0.9]))
any_edit = st.one_of(
    st.builds(SetPictureClass, many, st.none() | ids),
    st.builds(SuggestClasses, st.dictionaries(ids, suggestions)),
    st.builds(AcceptClassSuggestions, many, st.just(0.5), st.booleans()),
    st.builds(DiscardClassSuggestions, many),
    st.builds(SetLabelKind, st.sampled_from(LabelKind)),
    st.builds(add_box, ids, ids, st.just(BOX)),
    st.builds(edits.SetStatus, many, st.sampled_from(Status)),
    st.builds(edits.SetSplit, many, st.sampled_from(Split)),
    st.builds(edits.RemoveClass, ids),
    st.sampled_from([edits.AddClass("bird"), edits.ReviewDonePictures()]),
    st.builds(bulk_edits.ClearPictures, many),
    st.builds(bulk_edits.RemovePictures, st.lists(ids, max_size=1)),
    st.builds(class_edits.MergeClass, ids, ids),
    st.builds(class_edits.DeleteClass, ids),
)


@settings(max_examples=20)
@given(st.lists(any_edit, min_size=8, max_size=15))
def test_undo_is_exact_and_a_picture_is_done_if_and_only_if_it_has_a_class(script):
    with tempfile.TemporaryDirectory() as scratch, make_project(Path(scratch)) as project:
        project.apply(SetPictureClass([1], CAT, Origin.FILE))
        suggest(project, {1: (DOG, 0.9), 2: (CAT, 0.9)})
        check_undo_and_redo(project, script)
        if project.label_kind == LabelKind.CLASSES:
            assert all((status == "done") == bool(id) for id, _, status in labels(project))


def test_classes_reach_counts_datasets_and_excerpts(project):
    assert project.apply(SetPictureClass([1, 2, 99], DOG)).touched.pictures == {1, 2}
    project.apply(class_edits.ReorderClasses([DOG]))
    assert [(it.name, it.label_count) for it in project.classes()] == [("dog", 2), ("cat", 0)]
    dataset, summary = project.dataset(), project.summary()
    assert dataset.label_kind == summary.label_kind == project.label_kind == "classes"
    assert (summary.boxes, summary.labelled["train"]) == (0, 2)
    assert [it.labels for it in dataset.pictures[1:3]] == [(ClassLabel(0, Origin.PERSON),), ()]
    with project.database.reading() as session:
        assert excerpt(session, [2])[0].pictures == dataset.pictures[1:2]


def test_accepting_spares_labels_weak_suggestions_and_held_out_pictures(project):
    project.apply(edits.Compound([SetPictureClass([1], CAT), edits.SetSplit([4], Split.VAL)]))
    suggest(project, {1: (DOG, 0.9), 2: (DOG, 0.9), 3: (DOG, 0.4), 4: (DOG, 0.9)})
    project.apply(AcceptClassSuggestions([1, 2, 3, 4], threshold=0.5))
    waiting = [(None, None, "suggested")] * 2
    assert labels(project)[:4] == [(CAT, "person", "done"), (DOG, "model", "done"), *waiting]
    assert [bool(it.suggestion) for it in project.pictures([3, 4])] == [True, False]
    project.apply(AcceptClassSuggestions([1], overrule=True))
    project.apply(SetPictureClass([1], DOG))
    assert labels(project)[0] == (DOG, "model", "done")


def test_suggestions_and_likely_errors_come_first(project):
    project.apply(SetPictureClass([1, 2, 3], CAT))
    suggest(project, {1: (CAT, 1), 2: (DOG, 0.6), 3: (DOG, 0.8), 5: (DOG, 0.9), 6: (CAT, 0.5)})
    assert picture_ids(project, order=Order.SUGGESTED).tolist() == [6, 5, 4, 1, 2, 3]
    assert picture_ids(project, order=Order.LIKELY_ERRORS).tolist() == [3, 2, 6, 5, 4, 1]
    assert picture_ids(project, order=Order.CLASS).tolist() == [1, 2, 3, 6, 5, 4]
    assert picture_ids(project, Filter(class_id=CAT)).tolist() == [1, 2, 3, 6]
    assert picture_ids(project, Filter(CAT, Status.SUGGESTED)).tolist() == [6]
    errors = [it.id for it in project.pictures() if it.is_likely_error]
    assert picture_ids(project, Filter(likely_errors=True)).tolist() == errors == [2, 3]


def test_merging_keeps_origins_and_deleting_leaves_pictures_unlabelled(project):
    project.apply(SetPictureClass([1], CAT, Origin.FILE))
    suggest(project, {2: (CAT, 0.7, "run")})
    project.apply(class_edits.MergeClass(CAT, into=DOG))
    assert labels(project)[0] == (DOG, "file", "done")
    assert project.pictures([2])[0].suggestion == (DOG, 0.7, "run")
    project.apply(class_edits.DeleteClass(DOG))
    assert set(labels(project)) == {(None, None, "unlabelled")}


def test_a_project_holds_one_kind_of_label(project):
    undo = project.apply(SetPictureClass([1], CAT)).undo
    for edit in (SetLabelKind(LabelKind.SHAPES), add_box(2, CAT, BOX)):
        with pytest.raises(DarkloomError, match="labelled with one class for each picture"):
            project.apply(edit)
    project.apply(undo)
    project.apply(edits.Compound([SetLabelKind(LabelKind.SHAPES), add_box(2, CAT, BOX)]))
    with pytest.raises(DarkloomError, match="labelled with boxes"):
        project.apply(SetPictureClass([1], CAT))
    put_back = project.apply(bulk_edits.RemovePictures([2])).undo
    project.apply(SetLabelKind(LabelKind.CLASSES))
    with pytest.raises(DarkloomError, match="one kind"):
        project.apply(put_back)


def test_a_backup_holds_the_classes(project):
    project.apply(SetPictureClass([1], CAT))
    backups.back_up(project.database.path)
    before = labels(project)
    project.apply(edits.Compound([class_edits.DeleteClass(CAT), SetLabelKind(LabelKind.SHAPES)]))
    restore(project.folder, backups.list_backups(project.folder)[0])
    with Project.open(project.folder) as restored:
        assert (restored.label_kind, labels(restored)) == ("classes", before)
