import pytest
from msgspec.structs import replace

from darkloom.datasets.records import Origin, Status
from darkloom.project.browsing import Filter, picture_ids
from darkloom.project.duplicate_boxes import are_duplicates, distinct, overlaps
from darkloom.project.edits.bulk_edits import AddBoxes, PlaceBoxes
from darkloom.project.edits.outline_edits import AcceptOutlines, DiscardOutlines
from darkloom.project.outlines import usual_shape_kind
from darkloom.project.records import NewBox
from darkloom.project.unfinished import next_with_waiting_outlines
from darkloom.vision.shapes import Polygon, RotatedBox, ShapeKind
from support.edits import check_undo_and_redo
from support.labels import lay_out, project_of

TRIANGLE = Polygon.from_parts([[[(10, 10), (30, 10), (10, 40)]]])


@pytest.fixture
def project(tmp_path):
    """Three pictures with a box each. An outline waits on the first and on the last."""
    files = {f"{name}.txt": "0 .5 .5 .9 .9" for name in "abc"} | {"classes.txt": "cat"}
    folder = lay_out(tmp_path / "in", "a.jpg", "b.jpg", "c.jpg", files=files)
    with project_of(tmp_path / "p", folder) as project:
        boxes = [replace(project.boxes(id)[0], suggested_outline=TRIANGLE) for id in (1, 3)]
        project.apply(PlaceBoxes(boxes))
        yield project


def test_waiting_outlines_are_counted_and_found(project):
    project.apply(AddBoxes([NewBox.of(3, 1, TRIANGLE.bounds)]))
    project.apply(PlaceBoxes([replace(project.boxes(3)[1], suggested_outline=TRIANGLE)]))
    summary = project.summary()
    assert (summary.waiting_outlines, summary.pictures_with_waiting_outlines) == (3, 2)
    assert picture_ids(project, Filter(waiting_outlines=True)).tolist() == [1, 3]
    assert [next_with_waiting_outlines(project, id) for id in (1, 2, 3)] == [3, 3, 1]


def test_a_review_changes_nothing_but_shapes(project):
    first, last = project.boxes(1)[0], project.boxes(3)[0]
    assert project.apply(AcceptOutlines([1, 2])).touched.pictures == {1}
    assert project.boxes(1) == [first.with_shape(TRIANGLE)] and first.origin == Origin.FILE
    assert project.boxes(3) == [last]
    project.apply(DiscardOutlines([1, 2, 3]))
    assert project.boxes(3) == [replace(last, suggested_outline=None)]
    assert project.boxes(1)[0].outline == TRIANGLE
    assert {picture.status for picture in project.pictures()} == {Status.DONE}


def test_a_review_can_be_undone(project):
    check_undo_and_redo(project, [AcceptOutlines([1]), AcceptOutlines([2]), DiscardOutlines([3])])


def test_an_outline_outside_its_picture_leaves_the_box(project):
    box = project.boxes(2)[0]
    project.apply(PlaceBoxes([replace(box, suggested_outline=TRIANGLE.moved(-99, 0))]))
    project.apply(AcceptOutlines([2]))
    assert project.boxes(2) == [box]


def test_the_usual_kind_is_that_of_most_labels(project):
    project.apply(AddBoxes([NewBox.of(2, 1, TRIANGLE, score=0.9)] * 5))
    assert usual_shape_kind(project) == ShapeKind.BOX
    project.apply(AcceptOutlines([1, 3]))
    assert usual_shape_kind(project) == ShapeKind.POLYGON


def test_crossed_rotated_boxes_are_two_objects():
    one, crossed, twin = (
        NewBox.of(1, 1, RotatedBox(100, 100, 100, 10, angle), score=score)
        for angle, score in ((45, 0.9), (-45, 0.8), (46, 0.7))
    )
    assert overlaps([one], [crossed]).item() == pytest.approx(0.0526, abs=1e-4)
    assert are_duplicates([crossed, twin], [one]) == [False, True]
    assert distinct([twin, crossed, one]) == [crossed, one]
    assert are_duplicates([one], [NewBox(1, 1, one.box)]) == [True]
