"""The learner's decisions, with real runs that this process trains when a test lets it."""

import pytest
from msgspec.structs import replace

from darkloom.datasets.records import Split, Status
from darkloom.errors import DarkloomError
from darkloom.models import zoo
from darkloom.project.edits import AddClass, Compound, SetSplit, SetStatus
from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.mirroring import write_mirror
from darkloom.project.records import NewBox
from darkloom.project.suggestions import learning
from darkloom.project.suggestions.learning import BackgroundTraining, Phase, SuggestionSettings
from darkloom.runs.folder import list_runs
from darkloom.runs.launch import claim
from darkloom.runs.worker import work
from support.blocks import CLASSES, blocks_dataset, draw_blocks
from support.labels import project_of
from support.runs import tiny_cfg


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "FIRST_ROUND_STEPS", 2)
    monkeypatch.setattr(learning, "ROUND_STEPS", 2)
    blocks_dataset(tmp_path / "in", train=14, val=0)
    with project_of(tmp_path / "project", tmp_path / "in") as project:
        splits = SetSplit(range(3, 15), Split.TRAIN), SetSplit([1, 2], Split.TEST)
        project.apply(Compound([*map(AddClass, CLASSES), *splits]))
        label(project, *range(1, 11))
        yield project


@pytest.fixture
def choices(tmp_path):
    return SuggestionSettings(model=str(tiny_cfg(tmp_path)))


def label(project, *ids):
    labels = ((id, label) for id in ids for label in draw_blocks(id - 1)[1])
    project.apply(AddBoxes([NewBox(id, one.class_index + 1, one.box) for id, one in labels]))


def rounds(project):
    return list_runs(project.runs_folder, background=True)


def settle(learner, project, choices, revision):
    while (phase := learner.poll(choices, revision, may_work=True)) == Phase.LEARNING:
        assert len(rounds(project)) <= 2
        assert work(rounds(project)[0]).reason == "finished"
    return phase


def test_it_follows_the_labels_and_keeps_one_run(project, choices):
    learner = BackgroundTraining(project, claim)
    project.apply(AddBoxes([NewBox(12, 1, draw_blocks(0)[1][0].box, score=0.9)]))
    assert settle(learner, project, choices, 1) == Phase.UP_TO_DATE
    earlier = learner.model
    assert settle(learner, project, choices, 2) == Phase.UP_TO_DATE and learner.model == earlier
    project.apply(AddClass("red"))
    label(project, 11)
    assert settle(learner, project, choices, 3) == Phase.UP_TO_DATE
    assert rounds(project) == [learner.model] and not list_runs(project.runs_folder)
    assert learner.model.request().settings.improve == str(earlier.folder)
    assert learner.model.learnt_from() == {p.path for p in project.pictures(range(3, 12))}
    again = BackgroundTraining(project, claim)
    assert (
        again.poll(choices, 1, may_work=True) == Phase.UP_TO_DATE and again.model == learner.model
    )


def test_it_starts_afresh_once_a_picture_that_it_learnt_from_is_held_out(project, choices):
    learner = BackgroundTraining(project, claim)
    learner.poll(choices, 1, may_work=True)
    work(rounds(project)[0])
    project.apply(SetSplit([3], Split.VAL))
    assert learner.poll(choices, 2, may_work=True) == Phase.LEARNING
    heir = rounds(project)[0]
    assert heir != learner.model and not heir.request().settings.improve
    assert heir.learnt_from() == {p.path for p in project.pictures(range(4, 11))}


def test_it_mirrors_as_any_run_would(project, choices):
    project.apply(Compound([AddClass("left"), AddClass("right")]))
    learner = BackgroundTraining(project, claim)
    settle(learner, project, choices, 1)
    assert learner.model.request().recipe.augmentation.flipped_classes == (0, 1, 3, 2)
    write_mirror(project, False)
    label(project, 11)
    settle(learner, project, choices, 2)
    assert not learner.model.request().recipe.augmentation.flip


def test_it_needs_ten_pictures_and_some_work_left(project, choices):
    learner = BackgroundTraining(project, claim)
    project.apply(SetStatus([10], Status.SUGGESTED))
    assert learner.poll(choices, 1, may_work=True) == Phase.TOO_FEW
    project.apply(SetStatus(range(1, 15), Status.DONE))
    assert learner.poll(choices, 2, may_work=True) == Phase.NOTHING_LEFT
    assert not rounds(project)


def test_it_starts_no_download(project, monkeypatch):
    monkeypatch.setattr(zoo, "_download", lambda *_: pytest.fail("It downloaded."))
    assert (
        BackgroundTraining(project, claim).poll(SuggestionSettings(), 1, may_work=True)
        == Phase.NEEDS_MODEL
    )


@pytest.mark.parametrize("reason", ["busy", "off", "closed"])
def test_it_gives_way_and_later_goes_on_with_the_same_run(project, choices, reason):
    learner = BackgroundTraining(project, claim)
    learner.poll(choices, 1, may_work=True)
    (run,) = rounds(project)
    if reason == "closed":
        learner.close()
        learner = BackgroundTraining(project, claim)
    else:
        learner.poll(replace(choices, is_on=reason != "off"), 1, may_work=reason != "busy")
    assert work(run).reason == "stopped"
    assert learner.poll(choices, 1, may_work=True) == Phase.LEARNING
    assert rounds(project) == [run] and work(run).reason == "finished"


def test_a_failed_round_is_told_of_and_deleted(project, choices):
    learner = BackgroundTraining(project, claim)
    learner.poll(choices, 1, may_work=True)
    rounds(project)[0].dataset_file.write_text("{")
    work(rounds(project)[0])
    with pytest.raises(DarkloomError, match=r"dataset\.json"):
        learner.poll(choices, 1, may_work=True)
    assert not rounds(project)


def test_a_round_takes_a_bounded_sample_with_the_latest_edits(project, choices, monkeypatch):
    monkeypatch.setattr(learning, "MOST_PICTURES", 4)
    project.edited_pictures.clear()
    label(project, 13)
    BackgroundTraining(project, claim).poll(choices, 1, may_work=True)
    learnt = rounds(project)[0].learnt_from()
    assert len(learnt) <= 4 and project.pictures([13])[0].path in learnt
