import numpy as np
import pytest

from darkloom.datasets.records import Split, Status
from darkloom.datasets.statistics import SIZE_EDGES
from darkloom.project import browsing, rows
from darkloom.project.browsing import BoxOrder, Filter, Order
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.records import NewBox
from darkloom.tasks.detect.sizing import NetworkInput
from darkloom.vision.boxes import Box
from support.labels import lay_out, project_of


@pytest.fixture
def project(tmp_path, monkeypatch):
    """By name: a2 (id 1) has a dog, a10 two cats and a dog, b_ nothing, c a suggested cat."""
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", 2)
    source = lay_out(tmp_path / "in", "a2.jpg", "a10.jpg", "b_.jpg", "c.jpg")
    boxes = [
        NewBox(2, 1, Box(0, 0, 80, 60)),
        NewBox(2, 1, Box(600, 0, 640, 10)),
        NewBox(2, 2, Box(0, 0, 640, 480)),
        NewBox(1, 2, Box(0, 400, 10, 480)),
        NewBox(4, 1, Box(0, 0, 5, 50), score=0.5),
    ]
    splits = [SetSplit([2, 3, 4], Split.TRAIN), SetSplit([1], Split.TEST)]
    with project_of(tmp_path / "p", source) as project:
        project.apply(Compound([AddClass("cat"), AddClass("dog"), AddBoxes(boxes), *splits]))
        yield project


@pytest.mark.parametrize(
    ("filter", "order", "ids"),
    [
        (Filter(), Order.NAME, [1, 2, 3, 4]),
        (Filter(), Order.STATUS, [3, 4, 1, 2]),
        (Filter(), Order.SPLIT, [2, 3, 4, 1]),
        (Filter(), Order.CLASS, [2, 4, 1, 3]),
        (Filter(), Order.BOXES, [3, 1, 4, 2]),
        (Filter(class_id=1), Order.ADDED, [2, 4]),
        (Filter(class_id=2, split=Split.TRAIN), Order.NAME, [2]),
        (Filter(status=Status.SUGGESTED), Order.NAME, [4]),
        (Filter(text="_"), Order.NAME, [3]),
        (Filter(among=[]), Order.NAME, []),
        (Filter(among=np.array([4, 9, 1, 2, 4]), split=Split.TRAIN), Order.NAME, [2, 4]),
    ],
)
def test_pictures_are_filtered_and_sorted(project, filter, order, ids):
    assert browsing.picture_ids(project, filter, order).tolist() == ids


def test_the_pictures_of_a_finding_can_lead(project):
    found = browsing.picture_ids(project, Filter(split=Split.TRAIN), first=[4, 9, 1, 3, 4])
    assert found.tolist() == [4, 3, 2]


def test_a_page_has_its_pictures_and_their_boxes(project):
    page = browsing.pictures_with_boxes(project, np.array([3, 2, 9]))
    assert page == {id: (project.pictures([id])[0], project.boxes(id)) for id in (2, 3)}


def test_weak_suggestions_are_not_shown_and_none_is_counted(project):
    project.apply(AddBoxes([NewBox(3, 1, Box(0, 0, 9, 9), score=0.2)]))
    assert browsing.pictures_with_boxes(project, [3])[3][1] == []
    assert browsing.picture_ids(project, Filter(1)).tolist() == [2, 4]
    assert browsing.box_ids(project, Filter(1)).tolist() == [1, 2, 5]
    assert [picture.box_count for picture in project.pictures()] == [1, 3, 0, 0]
    assert (project.summary().boxes, project.classes()[0].label_count) == (4, 2)


def test_a_wall_has_the_boxes_of_one_class(project):
    walls = {order: browsing.box_ids(project, Filter(1), order).tolist() for order in BoxOrder}
    assert walls == {"picture": [1, 2, 5], "size": [5, 2, 1], "shape": [5, 1, 2]}
    assert browsing.box_ids(project, Filter(2)).tolist() == [4, 3]
    box, picture = browsing.boxes_with_pictures(project, [4, 5])[4]
    assert (box.box, picture.name) == (Box(0, 400, 10, 480), "a2.jpg")


def test_statistics_count_boxes_but_not_suggestions(project):
    found = browsing.statistics(project, at := NetworkInput((320, 240)))
    assert found.balance == {
        1: {"train": 2, "val": 0, "test": 0},
        2: {"train": 1, "val": 0, "test": 1},
    }
    assert np.argwhere(found.positions).tolist() == [[0, 31], [2, 2], [16, 16], [29, 0]]
    sizes = np.sqrt(np.array([80 * 60, 400, 640 * 480, 800]) / (640 * 480))
    assert found.sizes.tolist() == np.histogram(sizes, SIZE_EDGES)[0].tolist()
    assert browsing.statistics(project, at, Filter(among=[3])).sizes.sum() == 0
