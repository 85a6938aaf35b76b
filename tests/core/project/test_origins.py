"""Who made each label, one label for an object, and no suggestions on val and test."""

import pytest
from msgspec.structs import replace

from darkloom.datasets.predictions import PredictedBox, record_prediction
from darkloom.datasets.records import Origin, Split, Status
from darkloom.project import backups, browsing
from darkloom.project.captures import add_frame_with_suggestions
from darkloom.project.edits import Compound, SetSplit, SetStatus
from darkloom.project.edits.bulk_edits import (
    AcceptSuggestions,
    AddBoxes,
    ClearPictures,
    ClipBoxes,
    DeleteBoxes,
    MarkDifficult,
    ReclassBoxes,
    RemovePictures,
)
from darkloom.project.edits.class_edits import DeleteClass, MergeClass
from darkloom.project.edits.label_edits import FinishPicture, KeepBoxes
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.records import FROM_A_VIDEO, NewBox
from darkloom.project.restoring import restore
from darkloom.project.sidecars import set_kept, update_sidecars
from darkloom.project.suggestions import (
    MarkDone,
    allow_on_held_out,
    boxes_to_edit,
    frames,
    store_suggestions,
)
from darkloom.project.suggestions.prelabelling import SuggestingModel, prelabel
from darkloom.vision.boxes import Box
from support.edits import add_box
from support.labels import lay_out, project_of
from support.scoring import detector_of
from support.videos import grey
from support.watching import found, prediction_of

ACE, KING = 1, 2
CARD, NEARLY, ELSEWHERE = Box(100, 100, 200, 240), Box(104, 96, 206, 244), Box(400, 50, 500, 150)
PERSON, FILE, MODEL = Origin


@pytest.fixture
def folder(tmp_path):
    files = {"classes.txt": "ace\nking\n", "1.txt": "0 .5 .5 .2 .2\n"}
    return lay_out(tmp_path / "in", "1.jpg", "2.jpg", "3.jpg", "4.jpg", files=files)


@pytest.fixture
def project(tmp_path, folder):
    """Four train pictures, of which the first has an ace from a file."""
    with project_of(tmp_path / "project", folder) as project:
        project.apply(SetSplit(range(1, 5), Split.TRAIN))
        project.edited_pictures.clear()
        yield project


def guess(picture, box=CARD, class_id=ACE, score=0.9, run="run"):
    return NewBox(picture, class_id, box, score=score, run=run)


def seen(project, picture):
    return [(box.class_id, box.origin, box.score) for box in project.boxes(picture)]


def statuses(project):
    return [picture.status for picture in project.pictures()]


def mix(project):
    """Gives the first picture a label of each origin."""
    project.apply(Compound([AddBoxes([guess(1)]), AcceptSuggestions([1])]))
    project.apply(add_box(1, KING, ELSEWHERE))
    assert seen(project, 1) == [(ACE, FILE, None), (ACE, MODEL, None), (KING, PERSON, None)]
    return {box.id: box.origin for box in project.boxes(1)}


def test_no_edit_nor_its_undoing_changes_an_origin(project):
    origins = mix(project)
    moved = [replace(box, box=box.box.moved(3, 3)) for box in project.boxes(1)]
    for edit in [
        *(KeepBoxes(moved), FinishPicture(1), MarkDone([1], 0), ClipBoxes(origins)),
        *(ReclassBoxes(origins, KING), MarkDifficult(origins), MergeClass(ACE, KING)),
        *(DeleteBoxes(origins), ClearPictures([1]), RemovePictures([1]), DeleteClass(ACE)),
    ]:
        for _ in ("do", "undo", "redo", "undo"):
            edit = project.apply(edit).undo
            assert {box.id: box.origin for box in project.boxes(1)}.items() <= origins.items()
        assert {box.id: box.origin for box in project.boxes(1)} == origins
    assert [label.origin for label in project.dataset().pictures[0].annotations] == [
        *origins.values()
    ]


def test_a_backup_keeps_origins(project):
    origins = mix(project)
    backups.back_up(project.database.path)
    project.apply(ClearPictures([1]))
    restore(project.folder, backups.list_backups(project.folder)[0])
    assert {box.id: box.origin for box in project.boxes(1)} == origins


def test_label_files_do_not_pass_a_models_boxes_off_as_checked_ones(project, folder, tmp_path):
    set_kept(project, True)
    update_sidecars(project)
    origins = mix(project)
    update_sidecars(project)
    import_source(project, folder)
    assert {box.id: box.origin for box in project.boxes(1)} == origins
    with project_of(tmp_path / "other", folder) as other:
        assert seen(other, 1) == [(ACE, FILE, None), (ACE, MODEL, None), (KING, FILE, None)]


def test_a_models_own_label_file_waits_for_its_review(folder, tmp_path):
    label, content = folder / "2.txt", b"1 0.500000 0.500000 0.250000 0.250000\n"
    record_prediction(label, content, [PredictedBox("king", 0.5, 0.5, 0.25, 0.25, 0.8)], "run")
    label.write_bytes(content)
    with project_of(tmp_path / "first", folder) as first:
        set_kept(first, True)
        assert not update_sidecars(first).conflicts and label.read_bytes() == content
        first.apply(Compound([SetSplit([2], Split.TRAIN), AcceptSuggestions([2])]))
        assert not update_sidecars(first).conflicts
    with project_of(tmp_path / "second", folder) as second:
        assert (seen(second, 2), statuses(second)[1]) == ([(KING, MODEL, None)], Status.DONE)


def test_a_king_drawn_over_a_suggested_ace_replaces_it_with_one_undo(project):
    project.apply(AddBoxes([guess(2), guess(2, ELSEWHERE)]))
    before = project.boxes(2)
    undo = project.apply(add_box(2, KING, NEARLY)).undo
    assert seen(project, 2) == [(ACE, MODEL, 0.9), (KING, PERSON, None)]
    project.apply(undo)
    assert project.boxes(2) == before


def test_a_small_object_within_a_suggestion_leaves_it(project):
    project.apply(AddBoxes([guess(2)]))
    project.apply(add_box(2, KING, Box(110, 110, 170, 200)))
    assert seen(project, 2) == [(ACE, MODEL, 0.9), (KING, PERSON, None)]


@pytest.mark.parametrize("way", ["model", "tracker", "bulk", "enter"])
def test_a_suggestion_that_comes_after_the_label_yields_to_it(project, way):
    project.apply(Compound([add_box(2, KING, NEARLY), SetStatus([2], Status.SUGGESTED)]))
    if way == "model":
        assert store_suggestions(project, {2: [guess(2)]})[1] == [2]
    elif way == "tracker":
        project.apply(frames.SuggestOnFrames([guess(2, run=FROM_A_VIDEO)]))
    else:
        project.apply(AddBoxes([guess(2)]))
        accept = AcceptSuggestions([2]) if way == "bulk" else FinishPicture(2, project.boxes(2)[1:])
        project.apply(accept)
    assert seen(project, 2) == [(KING, PERSON, None)]


def test_an_object_gets_its_likeliest_class_but_tracks_may_cross(project):
    rivals = [guess(2, score=0.6), guess(2, NEARLY, KING)]
    crossing = [guess(3, run=FROM_A_VIDEO), guess(3, NEARLY, KING, run=FROM_A_VIDEO)]
    project.apply(Compound([AddBoxes([*rivals, *crossing]), AcceptSuggestions([2, 3])]))
    assert [[box.class_id for box in project.boxes(id)] for id in (2, 3)] == [[KING], [ACE, KING]]


def test_deleting_the_last_label_makes_no_negative_though_suggestions_stay(project):
    project.apply(AddBoxes([guess(1)]))
    project.apply(DeleteBoxes([project.boxes(1)[0].id]))
    assert statuses(project)[0] == Status.SUGGESTED


def test_val_and_test_get_no_suggestions_unless_allowed(project):
    model = SuggestingModel("run", detector_of(lambda *_: [found("cat")], ["cat"]))
    project.apply(Compound([SetSplit([3], Split.VAL), SetSplit([4], Split.TEST)]))
    assert prelabel(project, model, {found("cat").class_id: ACE}).sentence == (
        "Suggested boxes on 1 of 3 unfinished pictures. "
        "2 val and test pictures get none, so that scores stay fair."
    )
    assert store_suggestions(project, {3: [guess(3)]})[1] == []
    allow_on_held_out(project, True)
    assert store_suggestions(project, {3: [guess(3)]})[1] == [3]


@pytest.mark.parametrize("run", ["run", None], ids=["suggested", "imported"])
@pytest.mark.parametrize("accept", [AcceptSuggestions, MarkDone])
def test_suggestions_on_a_picture_that_is_split_off_later_are_withheld(project, run, accept):
    project.apply(AddBoxes([guess(id, run=run) for id in (2, 3)]))
    project.apply(SetSplit([3, 4], Split.VAL))
    assert boxes_to_edit(project, 3) == ([], False)
    assert browsing.pictures_with_boxes(project, [3])[3][1] == []
    project.apply(accept([2, 3, 4], 0.5))
    assert statuses(project)[1:] == [Status.DONE, Status.SUGGESTED, Status.UNLABELLED]
    project.apply(SetSplit([3], Split.TRAIN))
    assert [box.score for box in boxes_to_edit(project, 3)[0]] == [0.9]


def test_captured_frames_get_a_models_boxes_only_in_train(tmp_path):
    with Project.create(tmp_path) as project:
        for n in range(10):
            add_frame_with_suggestions(
                project, grey(n * 20), f"cam {n}", 1, prediction_of([found()]), "run"
            )
        origins = {(p.split, *(b.origin for b in project.boxes(p.id))) for p in project.pictures()}
    assert origins == {(Split.TRAIN, MODEL), (Split.VAL,), (Split.TEST,)}
