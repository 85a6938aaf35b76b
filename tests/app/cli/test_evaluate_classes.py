"""`darkloom evaluate` with a classifier that goes by colour, on folders as people leave them."""

import shutil

import cv2
import pytest

from darkloom.datasets.records import Split
from darkloom.project import evaluating
from darkloom.project.edits import SetSplit
from darkloom.project.edits.class_edits import MergeClass
from darkloom.project.project import Project
from support.classifiers import strip
from support.commands import answer, darkloom, refusal
from support.scoring import classifier_by_colour, classifier_run, write_tinted

NAMES = ("ant", "bee", "cat")


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Validation has no folder for the first class."""
    monkeypatch.setattr(evaluating, "load_run", lambda *_, device: classifier_by_colour(NAMES))
    for channel, name in enumerate(NAMES):
        for split in ("train", "valid") if channel else ("train",):
            for number in range(2):
                write_tinted(tmp_path / f"data/{split}/{name}/{number}.png", channel)
    write_tinted(tmp_path / "data/train/.ipynb_checkpoints/0.png", 0)
    (tmp_path / "data/__MACOSX/train/ant").mkdir(parents=True)
    (tmp_path / "data/__MACOSX/train/ant/._1.jpg").write_bytes(b"\0\5\x16\7")
    return tmp_path / "data"


def trained(data):
    project = data.parent / "project"
    darkloom("import", project, data, "--format", "classes")
    with Project.open(project) as opened:
        classifier_run(opened, NAMES)
    return project


def test_a_perfect_model_scores_1_and_a_class_missing_from_validation_has_no_score(data):
    report = answer("evaluate", trained(data))
    assert (report["accuracy"], report["mean_class_accuracy"], report["images"]) == (1, 1, 4)
    recalls = {it["name"]: it["recall"] for it in report["classes"]}
    assert recalls == {"ant": None, "bee": 1, "cat": 1}
    assert report["mistakes"] == [] and not {"threshold", "top5_accuracy"} & set(report)


def test_a_class_that_the_run_never_learnt_counts_as_wrong_and_is_named(data):
    write_tinted(data / "valid/dog/0.png", 2)
    project = trained(data)
    report = answer("evaluate", project)
    assert (report["accuracy"], report["right"], report["wrong"]) == (0.8, 4, 1)
    assert "The run was not trained on “dog”, so 1 picture counts as wrong." in report["warnings"]
    assert {"labelled": "dog", "detected": "cat", "count": 1} in report["confusion"]
    (mistake,) = report["mistakes"]
    assert mistake["source"].endswith("dog/0.png") and mistake["labelled"] == {"label": "dog"}
    assert set(mistake["detected"]) == {"label", "score"} and not mistake["likely_label_error"]
    text = darkloom("evaluate", project).stdout
    assert "accuracy 0.800" in text and "Right on 4 of 5 pictures." in text
    assert "0.png: dog as cat" in text and "threshold" not in text
    assert "without a threshold" in refusal("evaluate", project, "--threshold", 0.5)


def test_answers_of_a_class_that_was_merged_away_count_as_wrong_and_are_named(data):
    with Project.open(project := trained(data)) as opened:
        opened.apply(MergeClass(3, into=2))
    report = answer("evaluate", project)
    assert (report["right"], report["wrong"]) == (2, 2)
    assert report["warnings"][-1].startswith(
        "The run still answers “cat”, which the project does not have, so 2 pictures count as wrong"
    )


def test_a_picture_that_the_run_learnt_from_is_left_out(data):
    project = trained(data)
    with Project.open(project) as opened:
        learnt = [it.id for it in opened.pictures(range(1, 11)) if it.split == Split.TRAIN]
        opened.apply(SetSplit(learnt[:1], Split.VAL))
        opened.apply(SetSplit(learnt[1:2], Split.TEST))
    assert "no labelled pictures to score against. Left out 1" in refusal("evaluate", project)
    report = answer("evaluate", project, "--split", "val")
    assert report["images"] == 4 and "Left out 1 of the pictures" in report["warnings"][-1]


@pytest.mark.parametrize("splits", [["train"] * 3 + ["val", "test"], [""] * 10])
def test_classes_that_always_look_the_same_train_and_score_with_a_warning(tmp_path, splits):
    for number, split in enumerate(splits):
        for name, mark_at in [("good", None), ("bad", 0)]:
            (folder := tmp_path / "in" / split / name).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(folder / f"{number}.png", strip(mark_at))
    darkloom("import", project := tmp_path / "P", tmp_path / "in", "--format", "classes")
    for start in (["--model", "scratch", "--size", "64x32"], ["--improve", "run-001"]):
        assert "flatters the model" in darkloom("train", project, *start, "--steps", 1).stderr
    report = answer("evaluate", project, "--split", "val")
    assert report["images"] == 2
    assert sum("from the same recordings or views" in it for it in report["warnings"]) == 1
    assert report["warnings"][-1].startswith("2 pictures are copies of what the run was trained on")


def test_a_copy_with_another_class_is_scored_until_it_gets_that_of_its_original(data):
    shutil.copy(data / "train/bee/0.png", data / "valid/cat/copy.png")
    report = answer("evaluate", project := trained(data))
    assert (report["right"], report["wrong"]) == (4, 1)
    shutil.copy(data / "train/bee/1.png", data / "valid/bee/later.png")
    (data / "valid/cat/copy.png").rename(data / "valid/bee/copy.png")
    darkloom("import", project, data)
    report = answer("evaluate", project)
    assert (report["right"], report["wrong"]) == (4, 0)
    assert any(it.startswith("Left out 2 copies") for it in report["warnings"])
