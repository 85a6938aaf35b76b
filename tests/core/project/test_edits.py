import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkloom.datasets.records import Split, Status
from darkloom.errors import DarkloomError
from darkloom.project import edits
from darkloom.project.browsing import Filter, picture_ids
from darkloom.project.edits import bulk_edits, class_edits, label_edits
from darkloom.project.records import BoxInfo
from darkloom.project.suggestions import frames
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, RotatedBox
from support.edits import add_box, check_undo_and_redo, delete_box, every_row
from support.labels import lay_out, picture_bytes, project_of

BOX = Box(10, 20, 30.5, 40)


def make_project(folder):
    """Pictures 1 and 2 are copies. Picture 3 has box 1, a dog."""
    files = {"b.jpg": picture_bytes("a.jpg"), "c.txt": "1 .5 .5 .2 .2", "classes.txt": "cat\ndog"}
    return project_of(folder / "p", lay_out(folder / "in", "a.jpg", "c.jpg", files=files))


@pytest.fixture
def project(tmp_path):
    with make_project(tmp_path) as project:
        yield project


def statuses(project):
    return [picture.status for picture in project.pictures()]


ids, names = st.integers(1, 3), st.sampled_from(["cat", "dog", "bird", " "])
boxes = st.builds(Box.between, *[st.floats(-50, 700)] * 4)
scores = st.sampled_from([None, 0.3, 0.9])
shapes = st.sampled_from(
    [BOX, RotatedBox(10, 30, 40, 10, 30), Polygon.from_parts([[[(-5, 5), (30, 9), (9, 40)]]])]
)
new_boxes = st.builds(bulk_edits.NewBox.of, ids, st.integers(1, 2), shapes, score=scores)
labels = st.builds(lambda *it: BoxInfo(*it), ids, ids, ids, st.just(BOX), st.booleans())
kept_boxes = st.lists(st.builds(BoxInfo.with_shape, labels, shapes), unique_by=lambda box: box.id)
single_edits = st.one_of(
    st.builds(add_box, ids, ids, boxes),
    st.builds(label_edits.KeepBoxes, kept_boxes),
    st.builds(bulk_edits.PlaceBoxes, kept_boxes),
    st.builds(label_edits.FinishPicture, ids, kept_boxes),
    st.builds(frames.SuggestOnFrames, st.lists(new_boxes, max_size=4)),
    st.builds(frames.AcceptOnFrames, st.lists(ids)),
    st.builds(edits.SetStatus, st.lists(ids), st.sampled_from(Status)),
    st.builds(edits.SetSplit, st.lists(ids), st.sampled_from(Split)),
    st.builds(edits.AddClass, names),
    st.builds(edits.RenameClass, ids, names),
    st.builds(edits.RemoveClass, ids),
    st.just(edits.ReviewDonePictures()),
    st.builds(bulk_edits.AddBoxes, st.lists(new_boxes, max_size=4)),
    st.builds(bulk_edits.DeleteBoxes, st.lists(ids)),
    st.builds(bulk_edits.ReclassBoxes, st.lists(ids), ids),
    st.builds(bulk_edits.AcceptBoxes, st.lists(ids)),
    st.builds(bulk_edits.AcceptSuggestions, st.lists(ids), st.just(0.5)),
    st.builds(bulk_edits.ClearPictures, st.lists(ids)),
    st.builds(bulk_edits.RemovePictures, st.lists(ids, max_size=1)),
    st.builds(class_edits.RecolourClass, ids, st.sampled_from(["#A0b1c2", "red", None])),
    st.builds(class_edits.ReorderClasses, st.lists(ids)),
    st.builds(class_edits.MergeClass, ids, ids),
    st.builds(class_edits.DeleteClass, ids),
)
any_edit = single_edits | st.builds(edits.Compound, st.lists(single_edits, max_size=3))


@settings(max_examples=20)
@given(st.lists(any_edit, min_size=8, max_size=15))
def test_undo_and_redo_pass_through_the_very_same_rows(script):
    with tempfile.TemporaryDirectory() as scratch, make_project(Path(scratch)) as project:
        project.apply(
            bulk_edits.AddBoxes([bulk_edits.NewBox(2, 1, BOX, score=s) for s in (0.3, 0.9)])
        )
        check_undo_and_redo(project, script)


def test_a_box_is_added_moved_and_reclassed(project):
    touched = project.apply(add_box(1, 1, BOX)).touched
    assert touched == edits.Touched(pictures={1}, created=[2])
    project.apply(label_edits.KeepBoxes([BoxInfo(2, 1, 2, Box(0, 1, 9, 480))]))
    [box] = project.boxes(1)
    assert (box.box, box.class_id) == (Box(0, 1, 9, 480), 2)
    assert [(c.name, c.label_count) for c in project.classes()] == [("cat", 0), ("dog", 2)]
    assert picture_ids(project, Filter(class_id=2)).tolist() == [1, 3]
    assert [picture.box_count for picture in project.pictures([1, 2])] == [1, 0]


def test_status_follows_the_boxes_and_no_negative_is_made_by_accident(project):
    project.apply(add_box(1, 1, BOX))
    project.apply(delete_box(1))
    assert statuses(project) == ["done", "unlabelled", "unlabelled"]


def test_a_deleted_boxs_id_is_not_given_to_another(project):
    undo = project.apply(delete_box(1)).undo
    project.apply(add_box(3, 1, BOX))
    project.apply(undo)
    assert [(box.id, box.class_id) for box in project.boxes(3)] == [(1, 2), (2, 1)]


def test_review_keeps_boxes_but_stops_pictures_from_teaching(project):
    project.apply(edits.SetStatus([1], Status.DONE))
    assert project.apply(edits.ReviewDonePictures()).touched.pictures == {1, 3}
    assert statuses(project) == ["unlabelled", "unlabelled", "suggested"]
    assert (project.summary().boxes, sum(project.summary().labelled.values())) == (1, 0)


def test_copies_change_split_together(project):
    assert project.apply(edits.SetSplit([1], Split.TEST)).touched.pictures == {1, 2}
    assert [picture.split for picture in project.pictures()] == ["test", "test", "train"]


def test_class_names_stay_text_and_keep_their_order(project):
    project.apply(edits.AddClass(" '); DROP\nTABLE boxes; "))
    assert project.apply(edits.RenameClass(1, "zebra")).touched.classes
    assert project.dataset().classes == ("zebra", "dog", "'); DROP TABLE boxes;")


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (label_edits.KeepBoxes([BoxInfo(1, 3, 9, BOX)]), "That class is no longer"),
        (edits.AddClass(" dog"), "already a class"),
        (edits.RenameClass(1, ""), "needs a name"),
        (edits.RemoveClass(2), "is in use"),
    ],
)
def test_a_failed_edit_stores_none_of_its_parts(project, edit, problem):
    before = every_row(project)
    with pytest.raises(DarkloomError, match=problem):
        project.apply(edits.Compound([add_box(2, 1, BOX), edit]))
    assert every_row(project) == before


def suggest(project, picture_id, *scores):
    new = [bulk_edits.NewBox(picture_id, 1, BOX, score=score, run="r") for score in scores]
    return project.apply(bulk_edits.AddBoxes(new)).touched.created


def test_many_boxes_are_added_clipped_and_those_outside_are_left_out(project):
    new = [bulk_edits.NewBox(1, 2, box) for box in (Box(600, 0, 700, 9), Box(700, 0, 800, 9))]
    assert project.apply(bulk_edits.AddBoxes(new)).touched.created == [2]
    assert [box.box for box in project.boxes(1)] == [Box(600, 0, 640, 9)]
    assert statuses(project) == ["done", "unlabelled", "done"]


def test_accepting_keeps_strong_suggestions_and_makes_no_negative(project):
    suggest(project, 1, 0.2, 0.5)
    suggest(project, 2, 0.2)
    assert statuses(project) == ["suggested", "suggested", "done"]
    project.apply(bulk_edits.AcceptSuggestions([1, 2], threshold=0.5))
    assert [(box.id, box.score, box.run) for box in project.boxes(1)] == [(3, None, None)]
    assert (project.boxes(2), statuses(project)) == ([], ["done", "unlabelled", "done"])


def test_a_negative_survives_a_rejected_suggestion(project):
    project.apply(edits.SetStatus([1], Status.DONE))
    project.apply(bulk_edits.DeleteBoxes(suggest(project, 1, 0.4)))
    assert statuses(project)[0] == "done"


def test_removing_pictures_leaves_their_files(project):
    path = project.pictures([3])[0].path
    touched = project.apply(bulk_edits.RemovePictures([3, 99])).touched
    assert touched == edits.Touched(pictures={3}, listing=True)
    assert (path.is_file(), project.summary().pictures, project.summary().boxes) == (True, 2, 0)


def test_classes_are_recoloured_reordered_merged_and_deleted(project):
    project.apply(edits.Compound([edits.AddClass("bird"), add_box(1, 1, BOX)]))
    project.apply(class_edits.RecolourClass(3, "#FF0080"))
    project.apply(class_edits.ReorderClasses([3, 2]))
    assert project.dataset().classes == ("bird", "dog", "cat")
    assert project.dataset().pictures[0].annotations[0].class_index == 2
    project.apply(class_edits.MergeClass(2, into=3))
    project.apply(class_edits.DeleteClass(1))
    assert [(c.name, c.label_count, c.colour) for c in project.classes()] == [
        ("bird", 1, "#ff0080")
    ]
    assert statuses(project) == ["unlabelled", "unlabelled", "done"]


def test_an_undo_that_no_longer_fits_is_refused(project):
    undo = project.apply(bulk_edits.DeleteBoxes([1])).undo
    project.apply(edits.RemoveClass(2))
    with pytest.raises(DarkloomError, match="cannot be undone"):
        project.apply(undo)
