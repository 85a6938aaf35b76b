"""`detect` and `evaluate` with an ONNX file."""

import json

import pytest

from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.project import Project
from darkloom.project.records import NewBox
from darkloom.vision.shapes import RotatedBox
from support.blocks import draw_blocks
from support.commands import answer, darkloom, refusal
from support.onnx_files import finder_of, ultralytics_file
from support.scoring import write_tinted

GREEN = draw_blocks(0)[1][0].box


def test_detect_says_that_a_gpu_is_not_used(folder, tmp_path):
    model = finder_of(tmp_path / "a.onnx", [(*GREEN, 0.75, 1)])
    result = darkloom("detect", model, folder / "0.png", "--json", "--device", "cuda")
    found = {"label": "driver's cab", "class_id": 1, "score": 0.75, "xyxy": [*GREEN]}
    assert json.loads(result.stdout)[0]["detections"] == [found]
    assert "runs on the CPU, so --device cuda has no effect" in result.stderr
    assert "CPU" not in darkloom("detect", model, folder / "0.png").stderr


@pytest.fixture
def evaluate(labelled_folder, tmp_path):
    """The command's words, for a project whose only picture is in val."""
    (val := tmp_path / "data" / "val").mkdir(parents=True)
    for name in ("0.png", "0.txt", "classes.txt"):
        (labelled_folder / name).rename(val / name)
    darkloom("import", tmp_path / "project", val.parent)
    return "evaluate", tmp_path / "project", "--run"


def test_evaluate_matches_classes_by_name_and_owns_what_it_cannot_know(evaluate, tmp_path):
    rows, names = [(*GREEN, 0.75, 1), (0, 0, 9, 9, 0.9, 0)], {0: "horse", 1: "GREEN"}
    model = finder_of(tmp_path / "a.onnx", rows, names=names, args={"nms": True})
    report = answer(*evaluate, model)
    assert [report[it] for it in ("found", "missed", "false_alarms", "map50")] == [1, 1, 0, 0.5]
    assert (report["run"], report["threshold"], report["advice"]) == (str(model), 0.25, None)
    warnings = " ".join(report["warnings"])
    for words in ("cannot know what this model was trained on", "no class named “blue”", "nms="):
        assert words in warnings
    assert "chose the weights" not in warnings
    assert answer(*evaluate, model, "--threshold", 0.8)["found"] == 0


def test_evaluate_scores_rotated_boxes_by_their_own_overlap_once_a_label_has_an_outline(
    evaluate, tmp_path
):
    # The first has the green block's bounds. The second crosses a label that is yet to be added.
    rows = [(*GREEN.centre, GREEN.width, GREEN.height, 0.9, 0, 0), (60, 45, 60, 6, 0.8, 1, 0.785)]
    model = finder_of(tmp_path / "a.onnx", rows, task="obb", names={0: "green", 1: "blue"})
    assert "\nmAP@0.5 0.500" in darkloom(*evaluate, model).stdout
    plain = answer(*evaluate, model)
    with Project.open(tmp_path / "project") as project:
        project.apply(AddBoxes([NewBox.of(1, 2, RotatedBox(60, 45, 60, 6, -45))]))
    said, rotated = darkloom(*evaluate, model).stdout, answer(*evaluate, model)
    assert "rotated mAP@0.5 0.500" in said and "loose rotated box" in said
    assert rotated.keys() == plain.keys()
    assert sorted(it["kind"] for it in rotated["mistakes"]) == ["loose_box", "missed"]


def test_evaluate_needs_one_class_in_common(evaluate, tmp_path):
    model = finder_of(tmp_path / "a.onnx", [(*GREEN, 0.75, 1)])
    assert "knows “nut” and “driver's cab”, and this project has none" in refusal(*evaluate, model)


def test_evaluate_counts_a_classifiers_foreign_answer_as_wrong(tmp_path):
    for channel, name in enumerate(("nut", "bolt")):
        for split in ("train", "val"):
            write_tinted(tmp_path / f"data/{split}/{name}/0.png", channel)
    darkloom("import", tmp_path / "project", tmp_path / "data", "--format", "classes")
    command, kind = ("evaluate", tmp_path / "project", "--run"), {"task": "classify"}
    nuts = answer(*command, ultralytics_file(tmp_path / "a.onnx", [0.9, 0.1], **kind))
    cabs = answer(*command, ultralytics_file(tmp_path / "b.onnx", [0.1, 0.9], **kind))
    assert (nuts["accuracy"], cabs["accuracy"]) == (0.5, 0)
    assert "It answers “driver's cab”, which the project does not have" in cabs["warnings"][-1]
