import itertools

import pytest

from darkloom import Detection
from darkloom.datasets.formats import export_dataset
from darkloom.datasets.records import Split, Status
from darkloom.errors import Cancelled
from darkloom.project.edits import AddClass, Compound, SetSplit, SetStatus
from darkloom.project.edits.bulk_edits import AcceptSuggestions, AddBoxes, ClearPictures
from darkloom.project.records import NewBox
from darkloom.project.suggestions import (
    DiscardSuggestions,
    frames,
    lookahead,
    most_informative,
    prelabelling,
    store_suggestions,
)
from darkloom.project.suggestions.lookahead import Lookahead
from darkloom.project.suggestions.prelabelling import SuggestingModel, match_classes, prelabel
from darkloom.project.training import prepare_training_set
from darkloom.vision.boxes import Box
from support.blocks import CLASSES, blocks_dataset, draw_blocks
from support.edits import add_box, delete_box
from support.labels import project_of
from support.scoring import detect_by_colour, detector_of

BY_COLOUR = SuggestingModel("by colour", detector_of(detect_by_colour))
IDS = {0: 1, 1: 2}
CORNER = Box(0, 0, 4, 4)


@pytest.fixture
def project(tmp_path):
    """Twelve unlabelled pictures. That with id n shows the blocks of seed n - 1."""
    blocks_dataset(tmp_path / "in", train=12, val=0)
    with project_of(tmp_path / "project", tmp_path / "in") as project:
        project.apply(Compound([AddClass(name) for name in CLASSES]))
        project.apply(SetSplit(range(1, 13), Split.TRAIN))
        project.edited_pictures.clear()
        assert [p.name for p in project.pictures([2, 11])] == ["train-1.png", "train-10.png"]
        yield project


def state(project, id):
    return project.pictures([id])[0].status, project.boxes(id)


def suggested(project):
    return [p.id for p in project.pictures() if p.status == Status.SUGGESTED]


def test_suggestions_are_no_labels_until_accepted(project, tmp_path):
    project.pictures([12])[0].path.write_bytes(b"")
    assert prelabel(project, BY_COLOUR, IDS).sentence == (
        "Suggested boxes on 11 of 12 unfinished pictures. 1 could not be read."
    )
    assert [(b.box, b.score, b.run) for b in project.boxes(3)] == [
        (label.box, 0.9, "by colour") for label in draw_blocks(2)[1]
    ]
    project.apply(AcceptSuggestions([3, 7]))
    assert sum(len(p.annotations) for p in prepare_training_set(project).dataset.pictures) == 4
    export_dataset(project.dataset(), tmp_path / "out", "coco")
    assert (tmp_path / "out/annotations.json").read_text().count('"bbox"') == 4


def test_a_box_drawn_while_the_model_looks_is_left_alone(project):
    def detect(pixels, threshold):
        if not project.boxes(1):
            project.apply(add_box(1, 1, CORNER))
        return detect_by_colour(pixels, threshold)

    assert prelabel(project, SuggestingModel("slow", detector_of(detect)), IDS).spared == 1
    status, boxes = state(project, 1)
    assert (status, [(box.box, box.score) for box in boxes]) == (Status.DONE, [(CORNER, None)])


def test_a_picture_under_review_gets_only_what_it_lacks(project):
    green, blue = (label.box for label in draw_blocks(0)[1])
    project.apply(Compound([add_box(1, 1, green.moved(1, 0)), SetStatus([1], Status.SUGGESTED)]))
    prelabel(project, BY_COLOUR, IDS)
    assert [(b.box, b.score) for b in project.boxes(1)] == [(green.moved(1, 0), None), (blue, 0.9)]


def test_undo_and_redo_survive_new_suggestions(project):
    prelabel(project, BY_COLOUR, IDS)
    before = state(project, 1)
    undo = project.apply(AcceptSuggestions([1, 2])).undo
    after = state(project, 1)
    redo = project.apply(undo).undo
    prelabel(project, SuggestingModel("other", detector_of(detect_by_colour)), {0: 1})
    assert [box.run for box in project.boxes(3)] == ["other"]
    assert state(project, 1) == before
    project.apply(redo)
    assert state(project, 1) == after


def test_adding_a_class_can_be_undone_once_it_has_been_suggested(project):
    change = project.apply(AddClass("red"))
    prelabel(project, BY_COLOUR, {0: change.touched.created[0]})
    project.apply(change.undo)
    assert [info.name for info in project.classes()] == [*CLASSES] and not suggested(project)
    prelabel(project, BY_COLOUR, {0: change.touched.created[0]})
    assert not suggested(project)


def test_discarding_spares_boxes_carried_through_a_video(project):
    store_suggestions(project, {1: [NewBox(1, 1, CORNER, score=1.0, run=frames.FROM_A_VIDEO)]})
    prelabel(project, BY_COLOUR, IDS)
    project.apply(DiscardSuggestions())
    assert suggested(project) == [1] and [box.box for box in project.boxes(1)] == [CORNER]


@pytest.mark.parametrize("removal", [DiscardSuggestions(), ClearPictures([1, 2])])
def test_an_undo_takes_the_place_of_suggestions_that_have_come_since(project, removal):
    project.apply(add_box(1, 1, CORNER))
    store_suggestions(project, {2: [NewBox(2, 1, CORNER, score=0.5, run="earlier")]})
    before = [state(project, id) for id in (1, 2)]
    undo = project.apply(removal).undo
    prelabel(project, BY_COLOUR, IDS)
    after = [state(project, id) for id in (1, 2)]
    for _ in range(2):
        redo = project.apply(undo).undo
        assert [state(project, id) for id in (1, 2)] == before and project.boxes(3)
        undo = project.apply(redo).undo
        assert [state(project, id) for id in (1, 2)] == after


def test_class_counts_leave_suggestions_out(project):
    project.apply(add_box(1, 1, CORNER))
    prelabel(project, BY_COLOUR, IDS)
    assert suggested(project) and [info.label_count for info in project.classes()] == [1, 0]


def test_prelabelling_starts_at_the_picture_in_view_and_a_cancel_keeps_it(project, monkeypatch):
    def cancel_at_the_fourth(activity, done, total):
        if done == 3:
            raise Cancelled

    monkeypatch.setattr(prelabelling, "_STORE_INTERVAL_S", -1)
    with pytest.raises(Cancelled):
        prelabel(project, BY_COLOUR, IDS, start=11, on_progress=cancel_at_the_fourth)
    assert suggested(project) == [1, 11, 12]


def test_one_object_is_suggested_as_only_the_likeliest_wanted_class(project):
    found = [Detection("", n, score, CORNER) for n, score in enumerate((0.4, 0.6, 0.9))]
    model = SuggestingModel("three", detector_of(lambda pixels, threshold: found, "abc"))
    assert [box.score for box in model.suggest(project.pictures()[0], IDS)] == [0.6]


def test_classes_match_by_name():
    ours = {4: "Traffic_Light", 5: "dog", 6: "Dog", 7: "cats", 8: "couch"}
    assert match_classes(["cat", "Dog", "traffic light", "DOG", "sofa"], ours) == {
        1: 6,
        2: 4,
        3: 5,
        4: 8,
    }


def test_the_most_doubtful_unfinished_pictures_rank_first(project):
    scores = [(1, 0.99), (2, 0.5), (3, 0.5), (3, 0.4), (4, 0.1), (5, 0.5)]
    project.apply(AddBoxes([NewBox(id, 1, CORNER, score=score) for id, score in scores]))
    project.apply(SetStatus([5], Status.DONE))
    assert most_informative(project, 10) == [3, 2, 4, 1]


@pytest.fixture
def catch_up(project, monkeypatch):
    """Each call lets a new model make all the suggestions that are due."""
    monkeypatch.setattr(SuggestingModel, "load", lambda *_: BY_COLOUR)
    monkeypatch.setattr(lookahead, "present_names", lambda project, run: CLASSES)
    monkeypatch.setattr(lookahead, "AHEAD", 4)
    ahead, runs = Lookahead(project), itertools.count(1)

    def catch_up(in_view, explore=False):
        ahead.visit(in_view)
        run = next(runs)
        while ahead.advance(run, "cpu", explore=explore):
            pass

    return catch_up


def test_the_learner_looks_only_a_little_ahead(project, catch_up, monkeypatch):
    project.apply(SetStatus([12], Status.DONE))
    catch_up(10)
    assert suggested(project) == [1, 2, 10, 11]
    monkeypatch.setattr(lookahead, "POOL", 5)
    catch_up(10, explore=True)
    assert 4 < len(suggested(project)) <= 9


def test_the_learner_replaces_only_its_own_unseen_suggestions(project, catch_up):
    store_suggestions(project, {4: [NewBox(4, 1, CORNER, score=0.7, run="run-001")]})
    catch_up(1)
    project.apply(Compound([delete_box(box.id) for box in project.boxes(1)]))
    before = {id: project.boxes(id) for id in (1, 2, 3, 4)}
    catch_up(2)
    assert [id for id in before if project.boxes(id) != before[id]] == [3]
    catch_up(1)
    assert project.boxes(1) == [] and [box.box for box in project.boxes(4)] == [CORNER]
