from types import SimpleNamespace

import numpy as np
import pytest

from darkloom.datasets.records import LabelKind, Origin, Split
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.edits.bulk_edits import ClearPictures
from darkloom.project.edits.class_edits import SetLabelKind
from darkloom.project.edits.picture_class_edits import SetPictureClass, SuggestClasses
from darkloom.project.records import ClassSuggestion
from darkloom.project.suggestions import DiscardSuggestions, probe, probing
from darkloom.project.suggestions.classes import AcceptPictures, LabelPictures
from darkloom.project.suggestions.prelabelling import SuggestingModel, prelabel
from darkloom.project.suggestions.probing import ProbeSuggestions
from darkloom.runs.loading import load_model
from support.classifiers import mark_classifier
from support.labels import project_of
from support.swatches import COLOURS, mixed_swatches

COUNT, VAL = 60, (58, 59, 60)


@pytest.fixture
def project(tmp_path):
    with project_of(tmp_path / "project", mixed_swatches(tmp_path / "in", COUNT)) as project:
        splits = SetSplit(range(1, COUNT + 1), Split.TRAIN), SetSplit(VAL, Split.VAL)
        project.apply(Compound([SetLabelKind(LabelKind.CLASSES), *map(AddClass, COLOURS), *splits]))
        yield project


@pytest.fixture
def learner(project):
    """It sees the mean colour, and noise that is enough to memorise any label by."""
    random = np.random.default_rng(0)

    def embed(pixels):
        embedder.calls += 1
        return np.r_[pixels.mean(axis=(0, 1)) / 255, random.normal(0, 0.02, 200)]

    embedder = SimpleNamespace(side=32, embed=embed, calls=0)
    learner = ProbeSuggestions(project, lambda _: embedder)
    learner.embedder = embedder
    return learner


def update(learner):
    while learner.update(lambda touched: None):
        pass


def truth(id):
    return (id - 1) % 3 + 1


def label_truly(project, ids):
    project.apply(Compound([SetPictureClass([id], truth(id)) for id in ids]))


def suggested(project):
    waiting = (it for it in project.pictures() if it.suggestion and not it.class_id)
    return {it.id: it.suggestion.class_id for it in waiting}


def errors(project):
    return {it.id: it.suggestion.class_id for it in project.pictures() if it.is_likely_error}


def test_leave_one_out_is_what_a_fit_without_that_picture_gives():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(12, 5)).astype(np.float32), np.arange(12) % 3
    unit = x - x.mean(axis=0)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    kernel = np.exp(-probe.RBF_GAMMA / 2 * ((unit[:, None] - unit) ** 2).sum(axis=2))
    outputs = []
    for n in range(12):
        rest = np.arange(12) != n
        system = kernel[rest][:, rest] + probe.RIDGE * np.eye(11)
        outputs.append(kernel[n, rest] @ np.linalg.solve(system, np.eye(3)[y[rest]]))
    logits = np.log(probe.KernelProbe(x, y).leave_one_out)
    ours, theirs = (np.diff(it, axis=1) for it in (logits, np.array(outputs)))
    np.testing.assert_allclose(ours / ours.std(), theirs / theirs.std(), atol=1e-3)


def test_a_few_labels_give_suggestions_for_train_pictures_only(project, learner):
    project.pictures([57])[0].path.write_bytes(b"")
    label_truly(project, range(1, 6))
    update(learner)
    assert not suggested(project) and not learner.has_enough
    label_truly(project, range(6, 10))
    update(learner)
    assert suggested(project) == {id: truth(id) for id in range(10, 57)}
    assert learner.embedder.calls == 56


def test_wrong_labels_are_found_in_train_and_val_until_they_are_answered(project, learner):
    label_truly(project, range(1, COUNT + 1))
    project.apply(SetPictureClass([1, 2, 58], 3))
    update(learner)
    assert errors(project) == {1: 1, 2: 2, 58: 1}
    project.apply(Compound([AcceptPictures([1]), LabelPictures([2], 2), DiscardSuggestions()]))
    update(learner)
    assert errors(project) == {58: 1}
    assert [it.class_id for it in project.pictures([1, 2])] == [3, 2]


def test_labels_of_val_teach_nothing(project, learner):
    label_truly(project, [1, 4, 7, 2, 5, 8, *VAL])
    update(learner)
    assert set(suggested(project).values()) == {1, 2}


def test_it_leaves_alone_what_is_selected_deleted_or_another_models(project, learner):
    label_truly(project, [1, 4, 7, 2, 5, 8])
    update(learner)
    before = suggested(project)
    project.apply(Compound([ClearPictures([12]), SuggestClasses({15: ClassSuggestion(1, 1, "r")})]))
    learner.selected = [18]
    label_truly(project, [3, 6, 9])
    update(learner)
    after = suggested(project)
    assert [after.get(id) for id in (12, 15, 18, 21)] == [None, 1, before[18], 3]


def test_accepting_keeps_the_origin_and_can_be_undone_after_more_learning(project, learner):
    label_truly(project, range(1, 10))
    update(learner)
    undo = project.apply(AcceptPictures([10, 58])).undo
    assert [it.class_origin for it in project.pictures([10, 58])] == [Origin.MODEL, None]
    update(learner)
    project.apply(undo)
    assert suggested(project)[10] == 1


def test_the_work_is_bounded_and_spares_a_rare_class(project, learner, monkeypatch):
    for name, most in (("MOST_FITTED", 9), ("MOST_CHECKED", 0), ("MOST_SUGGESTED", 3)):
        monkeypatch.setattr(probing, name, most)
    label_truly(project, [id for id in range(1, 46) if id % 3 or id < 10])
    update(learner)
    assert suggested(project) == {12: 3, 15: 3, 18: 3} and learner.embedder.calls == 12


def test_a_classifier_prelabels_the_pictures_without_a_class(project, tmp_path):
    model = SuggestingModel("marks", load_model(mark_classifier(tmp_path / "run")))
    label_truly(project, [2])  # Only the green ones have nothing that it takes for a red mark.
    assert prelabel(project, model, {0: 2}).sentence.startswith(
        "Suggested classes on 18 of 59 unfinished pictures. 3 val and test pictures get none"
    )
    assert suggested(project) == dict.fromkeys(range(5, 58, 3), 2)
