import numpy as np
import pytest

from darkloom.assist import scoring
from darkloom.assist.assistant import Assistant
from darkloom.datasets.records import Split, Status
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.edits.bulk_edits import AddBoxes, DeleteBoxes
from darkloom.project.edits.label_edits import FinishPicture, KeepBoxes
from darkloom.project.records import BoxInfo, NewBox
from darkloom.project.suggestions import LEARNER, lookahead
from darkloom.project.suggestions import similar as similar_module
from darkloom.project.suggestions.lookahead import Lookahead
from darkloom.project.suggestions.outlining import outline_boxes
from darkloom.project.suggestions.similar import SimilarObjects
from darkloom.project.suggestions.track_record import LEAST_PICTURES, Contest, TrackRecord
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, ShapeKind
from support.labels import project_of
from support.scenes import save_scenes, scene

DISC, SQUARE = 1, 2
FIRST = scene((400, 300), [(60, 60, 28), (200, 220, 28), (330, 90, 28)], [(80, 220, 26)])
SECOND = scene((400, 300), [(300, 220, 28)], [(120, 90, 26), (260, 70, 26)])
THERE, ELSEWHERE = Box(0, 0, 10, 10), Box(20, 20, 30, 30)


def project_with(tmp_path, *scenes):
    project = project_of(tmp_path / "project", save_scenes(tmp_path / "pictures", *scenes))
    ids = [picture.id for picture in project.pictures()]
    project.apply(Compound([AddClass("disc"), AddClass("square"), SetSplit(ids, Split.TRAIN)]))
    project.edited_pictures.clear()  # As when it is opened.
    return project


def shown(project, picture_id):
    likely = (it for it in project.boxes(picture_id) if (it.score or 0) >= 0.5)
    return {(it.class_id, *(round(x, -1) for x in it.box.centre)): it for it in likely}


def advance(ahead, run=None):
    while ahead.advance(run, "cpu", explore=False):
        pass


def test_one_label_finds_the_others_here_and_in_the_next_picture(tmp_path, assist_models):
    with project_with(tmp_path, FIRST, SECOND) as project:
        ahead, picture = Lookahead(project), project.pictures()[0]
        ahead.similar, ahead.shape_kind = SimilarObjects(project, Assistant()), ShapeKind.POLYGON
        ahead.visit(1)
        advance(ahead)
        assert not project.boxes(2)

        project.apply(AddBoxes([NewBox(1, DISC, Box.around(60, 60, 57, 57))]))
        ahead.follow_labels(picture)
        found = shown(project, 1)
        assert {(DISC, 200, 220), (DISC, 330, 90)} <= found.keys()
        assert isinstance(found[DISC, 200, 220].outline, Polygon)

        project.apply(DeleteBoxes([found[DISC, 330, 90].id]))
        project.apply(AddBoxes([NewBox(1, SQUARE, Box.around(80, 220, 52, 52))]))
        ahead.find_more(picture, [it for it in project.boxes(1) if it.score is None])
        assert shown(project, 1) == {(DISC, 200, 220): found[DISC, 200, 220]}

        advance(ahead)
        assert shown(project, 2).keys() == {(DISC, 300, 220), (SQUARE, 120, 90), (SQUARE, 260, 70)}


def test_outlines_wait_beside_boxes_that_stay_done(tmp_path, assist_models):
    with project_with(tmp_path, FIRST) as project:
        boxes = [Box.around(60, 60, 58, 58), Box.around(330, 90, 58, 58)]
        project.apply(
            Compound([AddBoxes([NewBox(1, DISC, it) for it in boxes]), SetSplit([1], Split.VAL)])
        )
        before = project.dataset()
        moved = project.boxes(1)[1].with_shape(THERE)

        def meanwhile(*_):
            project.apply(KeepBoxes([moved]))

        assistant = Assistant()
        assistant.sam()
        counts = outline_boxes(project, assistant, ShapeKind.POLYGON, on_progress=meanwhile)
        first, second = project.boxes(1)
        assert (counts, second) == ((1, 1), moved)
        assert first.suggested_outline.area == pytest.approx(np.pi * 28.5**2, rel=0.06)
        assert project.dataset().pictures[0].annotations[0] == before.pictures[0].annotations[0]
        assert project.pictures()[0].status == Status.DONE


def suggestion(box, score, picture_id=1):
    return NewBox(picture_id, DISC, box, score=score, run=LEARNER)


class Fixed:
    """Stands for either model, and always answers with one box."""

    version, is_ready = 1, True

    def __init__(self, box):
        self.box = box

    def update(self, *_):
        pass

    def suggest(self, picture, kind):
        return [suggestion(self.box, 0.9, picture.id)]

    def like(self, picture, *_):
        return self.suggest(picture, None)


@pytest.mark.parametrize(
    ("learnt", "similar", "wins"),
    [(THERE, ELSEWHERE, True), (THERE, THERE, False), (ELSEWHERE, THERE, False)],
)
def test_the_learner_takes_over_only_when_it_has_done_better(
    tmp_path, monkeypatch, learnt, similar, wins
):
    monkeypatch.setattr(lookahead.SuggestingModel, "load", lambda *_: Fixed(learnt))
    monkeypatch.setattr(lookahead, "replace", lambda model, source: model)
    monkeypatch.setattr(lookahead, "present_names", lambda *_: ["disc"])
    with project_with(tmp_path, *[scene((40 + n, 40)) for n in range(8)]) as project:
        ahead, offered = Lookahead(project), []
        ahead.similar = Fixed(similar)
        for id in range(1, 9):
            ahead.visit(id)
            advance(ahead, "run")
            offered.append(project.boxes(id)[0].box)
            project.apply(Compound([FinishPicture(id), AddBoxes([NewBox(id, DISC, THERE)])]))
        assert offered[: LEAST_PICTURES + 1] == [similar] * (LEAST_PICTURES + 1)
        assert offered[-1] == (learnt if wins else similar)
        assert Contest(project).has_learner_won == wins


@pytest.mark.parametrize("reason", ["left", "held out"])
def test_nothing_is_added_to_a_picture_that_was_left_or_is_held_out(tmp_path, reason):
    with project_with(tmp_path, FIRST, SECOND) as project:
        ahead = Lookahead(project)
        ahead.similar = Fixed(THERE)
        ahead.visit(2 if reason == "left" else 1)
        project.apply(SetSplit([1], Split.TRAIN if reason == "left" else Split.VAL))
        ahead.find_more(project.pictures()[0], [])
        assert project.boxes(1) == []


def test_a_timid_models_scores_are_raised_until_its_right_boxes_show():
    record, answer = TrackRecord(), [suggestion(THERE, 0.32), suggestion(ELSEWHERE, 0.22)]
    assert [it.score for it in record.calibrated(answer)] == pytest.approx([0.32, 0.22])
    for _ in range(LEAST_PICTURES):
        record.add(answer, [BoxInfo(1, 1, DISC, THERE)])
    assert [it.score >= 0.5 for it in record.calibrated(answer)] == [True, False]
    assert record.saved() == 1


def test_rejected_outlines_lower_the_scores_of_their_like():
    evidence = np.random.default_rng(0).random((600, len(scoring.USUAL)))
    evidence[:, 0], column = 1, list(scoring.WEIGHTS).index("fits votes")
    was_kept = evidence[:, column] < 0.5
    before, after = (
        scoring.scores(evidence, it)
        for it in (scoring.USUAL, scoring.adapted(evidence, 1.0 * was_kept))
    )
    assert before[was_kept].mean() < before[~was_kept].mean()
    assert after[was_kept].mean() > after[~was_kept].mean() + 0.1


@pytest.mark.parametrize("ending", ["undone", "finished"])
def test_finds_go_with_their_label_and_spare_a_finished_picture(tmp_path, ending):
    with project_with(tmp_path, FIRST) as project:
        ahead, picture = Lookahead(project), project.pictures()[0]
        ahead.similar = Fixed(ELSEWHERE)
        ahead.visit(1)
        drawn = project.apply(AddBoxes([NewBox(1, DISC, THERE)]))
        if ending == "finished":
            ahead.following.finished.add(1)
        else:
            assert ahead.follow_labels(picture).created
            project.apply(drawn.undo)
            ahead.following.withdraw(1)
            assert project.boxes(1) == []
            project.apply(AddBoxes([NewBox(1, DISC, THERE)]))
        ahead.follow_labels(picture)
        assert len(project.boxes(1)) == (2 if ending == "undone" else 1)


def test_it_learns_from_the_latest_pictures_and_from_every_class(tmp_path, monkeypatch):
    monkeypatch.setattr(similar_module, "MOST_PICTURES", 4)
    with project_with(tmp_path, *[scene((40 + n, 40)) for n in range(9)]) as project:
        labels = [NewBox(id, SQUARE if id == 8 else DISC, THERE) for id in range(1, 10)]
        project.apply(AddBoxes(labels))
        with project.database.reading() as session:
            assert similar_module._pictures_to_learn(session, [9, 4, 2]) == [2, 1, 8, 4]
