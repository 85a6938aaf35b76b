"""From labelled pictures to detections, as a user would type it."""

import json
import shutil

import pytest

from darkloom.datasets.formats import export_dataset
from darkloom.datasets.records import Split
from darkloom.project.edits import AddClass, RenameClass, SetSplit
from darkloom.project.edits.bulk_edits import AddBoxes, ReclassBoxes
from darkloom.project.project import Project
from darkloom.project.records import NewBox
from darkloom.vision.boxes import Box, pairwise_iou
from support.blocks import blocks_dataset
from support.commands import answer, darkloom, refusal
from support.runs import tiny_cfg


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def dataset(home):
    return blocks_dataset(home / "drawn", train=40, val=8, test=6)


@pytest.fixture(scope="module")
def trained(home, dataset):
    export_dataset(dataset, home / "labelled", "coco")
    darkloom("import", home / "project", home / "labelled")
    result = darkloom("train", home / "project", "--steps", 300, "--model", tiny_cfg(home))
    assert "mAP@0.5" in result.stderr and "run-001" in result.stdout
    return home / "project"


@pytest.fixture
def project(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


@pytest.fixture
def run(project):
    return project / "runs/run-001"


def test_evaluate_scores_the_test_split_by_default(project, run):
    scores = answer("evaluate", project)
    assert (scores["split"], scores["images"], scores["run"]) == ("test", 6, str(run))
    assert 0.3 < scores["map50_95"] < scores["map50"] and scores["map50"] > 0.9
    assert scores["found"] + scores["missed"] == 12
    assert [one["name"] for one in scores["classes"]] == ["green", "blue"]
    assert answer("evaluate", project, "--split", "VAL")["images"] == 8
    assert f"mAP@0.5 {scores['map50']:.3f}" in darkloom("evaluate", project).stdout


def test_evaluate_advises_better_labels_once_train_labels_are_spoilt(project):
    assert answer("evaluate", project)["advice"] in ("more_time", "more_labels")
    with Project.open(project) as opened:
        learnt = [picture.id for picture in opened.pictures() if picture.split == Split.TRAIN]
        boxes = [box.id for id in learnt[::4] for box in opened.boxes(id)]
        opened.apply(ReclassBoxes(boxes, opened.classes()[0].id))
    assert answer("evaluate", project)["advice"] == "better_labels"
    assert "Better labels would help most" in darkloom("evaluate", project).stdout


def test_evaluate_takes_the_newest_run_with_weights_unless_told(project, run, tmp_path):
    darkloom("train", project, "--steps", 1, "--model", tiny_cfg(tmp_path))
    (tmp_path / "bad.weights").write_bytes(bytes(99))
    failing = ["--model", tiny_cfg(tmp_path), "--weights", tmp_path / "bad.weights"]
    assert "bad.weights" in refusal("train", project, *failing)
    assert answer("evaluate", project)["run"].endswith("run-002")
    assert answer("evaluate", project, "--run", "run-001") == answer(
        "evaluate", project, "--run", run
    )


def test_evaluate_follows_renamed_classes_and_names_new_ones(project):
    before = answer("evaluate", project)
    with Project.open(project) as opened:
        opened.apply(RenameClass(opened.classes()[0].id, "[/lime]"))
        opened.apply(AddClass("red"))
    assert answer("evaluate", project)["map50_95"] == before["map50_95"]
    result = darkloom("evaluate", project)
    assert "[/lime]" in result.stdout and "not trained to find: red" in result.stderr


def test_evaluate_leaves_out_pictures_that_the_run_trained_on(project):
    with Project.open(project) as opened:
        learnt = [picture.id for picture in opened.pictures() if picture.split == Split.TRAIN]
        opened.apply(SetSplit(learnt[:5], Split.TEST))
    result = darkloom("evaluate", project, "--json")
    assert json.loads(result.stdout)["images"] == 6 and "Left out 5" in result.stderr


def test_detect_finds_the_blocks_in_pictures_and_folders(run, dataset):
    picture = dataset.labelled(Split.TEST)[0]
    results = answer("detect", run, picture.path, picture.path.parent)
    assert len(results) == 1 + len(dataset.pictures) and results[0]["source"] == picture.file
    for label in picture.annotations:
        best = next(d for d in results[0]["detections"] if d["class_id"] == label.class_index)
        assert list(best) == ["label", "class_id", "score", "xyxy"]
        assert best["label"] == dataset.classes[label.class_index]
        assert pairwise_iou([best["xyxy"]], [label.box]) > 0.5
    assert "nothing found" in darkloom("detect", run, picture.path, "--threshold", 1).stdout


def test_detect_goes_past_a_bad_file_but_tells_of_it(run, dataset, tmp_path):
    (tmp_path / "empty.jpg").touch()
    good = dataset.pictures[0].file
    result = darkloom("detect", run, tmp_path / "empty.jpg", good, "--json", status=2)
    assert [entry["source"] for entry in json.loads(result.stdout)] == [good]
    assert "empty.jpg" in result.stderr


def test_resuming_a_finished_run_changes_nothing(run):
    before = (run / "events.jsonl").read_bytes()
    assert "finished already" in darkloom("resume", run).stdout
    assert (run / "events.jsonl").read_bytes() == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train copy", "--model scratch"),
        ("train copy --minutes 1 --steps 1", "not both"),
        ("train copy --model yolo9", "There is no model yolo9. Give a cfg, resnet18, scratch"),
        ("train copy --model scratch --weights gone", "gone: does not exist"),
        ("train copy --size 300", "multiples of 32"),
        ("train copy --size big", "not a size"),
        ("train copy --improve run-009", "run-009: does not exist"),
        ("train copy --improve run-001 --model scratch", "takes its model"),
        ("train nowhere", "not a project"),
        ("resume copy", "not a run folder"),
        ("evaluate copy --run run-009", "run-009: does not exist"),
        ("detect copy/runs/run-001 gone.jpg", "gone.jpg: does not exist"),
        ("detect copy/runs/run-001 copy/runs", "holds no pictures"),
        ("detect copy/runs/run-001 copy/darkloom.db", "not a JPEG"),
        ("detect copy/runs/run-001 copy --threshold 25", "from 0 to 1"),
    ],
)
def test_a_mistake_gets_a_message_and_makes_no_run(project, monkeypatch, command, message):
    monkeypatch.chdir(project.parent)
    result = darkloom(*command.split(), status=2)
    assert message in result.stderr.splitlines()[-1] and result.stdout == ""
    assert [path.name for path in (project / "runs").iterdir()] == ["run-001"]


def test_a_run_is_improved_with_the_answers_and_settings_given(project):
    flags = "--no-mirror", "--turn", "--ignore-colour"
    flags += "--size", "96x64", "--batch", 3, "--rate", 1e-5
    result = darkloom("train", project, "--improve", "run-001", "--steps", 2, *flags)
    assert "Improves run-001 (tiny) at 96×64, in batches of 3" in result.stderr
    recipe = json.loads((project / "runs/run-002/run.json").read_text())["recipe"]
    augmentation = {"mirror": False, "turn": True, "colour_matters": False, "mosaic": True}
    assert (recipe["batch"], recipe["rate"]) == (3, 1e-5)
    assert recipe["variety"].items() >= augmentation.items()
    assert answer("evaluate", project)["map50"] > 0.5
    again = "train", project, "--improve", "run-002", "--steps", 1
    assert "Pictures are not mirrored, as you chose" in darkloom(*again).stderr
    assert "Half the pictures are mirrored." in darkloom(*again, "--auto-mirror").stderr


def test_classes_with_no_boxes_in_train_are_named(project, home):
    with Project.open(project) as opened:
        for name, split in (("red", Split.TEST), ("pink", Split.VAL), ("plum", Split.VAL)):
            opened.apply(AddClass(name))
            picture = next(it for it in opened.pictures() if it.split == split)
            opened.apply(AddBoxes([NewBox(picture.id, opened.classes()[-1].id, Box(1, 1, 9, 9))]))
    said = darkloom("train", project, "--steps", 1, "--model", tiny_cfg(home)).stderr
    assert "“red”, “pink” and “plum” have labels only in val or test, so training cannot" in said


def test_a_pretrained_model_detects_and_trains(project, real_data, monkeypatch):
    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data / "models"))
    result = darkloom("detect", "yolo-fastest-1.1", real_data / "images/dog.jpg", "--json")
    assert "dog" in [found["label"] for found in json.loads(result.stdout)[0]["detections"]]
    assert "Fine-tunes yolox-nano" in darkloom("train", project, "--steps", 2).stderr
    assert answer("evaluate", project)["run"].endswith("run-002")
