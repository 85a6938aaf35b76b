"""`darkloom detect` with a classifier."""

import runpy
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from darkloom import Classifier
from darkloom.live.frame_results import LiveSettings
from darkloom.live.pipeline import Pipeline
from darkloom.runs.loading import load_model
from darkloom.vision.video import Capture
from support.classifiers import mark_classifier, strip
from support.commands import answer, darkloom, refusal
from support.videos import read_video, write_video


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mark_classifier(tmp_path / "run")
    cv2.imwrite("a.png", strip())
    write_video(tmp_path / "clip.avi", [strip(), strip(), strip(0), strip(0)], fps=4)


def test_plain_output_lists_a_pictures_classes_and_a_videos_changes():
    assert darkloom("detect", "run", "a.png", "clip.avi", "--top", 2).stdout.splitlines() == [
        "a.png: good",
        "  0.60  good",
        "  0.30  bad",
        "clip.avi, frame 0, 0.00 s: good",
        "clip.avi, frame 2, 0.50 s: bad",
    ]
    assert darkloom("detect", "run", "a.png", "--threshold", 0.7).stdout == "a.png: nothing found\n"


def test_json_is_a_detectors_without_the_boxes():
    [entry] = answer("detect", "run", "a.png", "--threshold", 0.5, "--device", "cpu")
    best = {"label": "good", "class_id": 0, "score": pytest.approx(0.6, abs=1e-5)}
    assert entry == {"source": "a.png", "detections": [best]}


def test_drawn_copies_have_captions_in_their_corner(tmp_path):
    darkloom("detect", "run", "a.png", "clip.avi", "--draw", "out")
    rows, columns = np.nonzero((cv2.imread("out/a.png") != 128).any(axis=2))
    assert (rows.min(), columns.min()) == (0, 0) and rows.max() < 80 and columns.max() < 160
    assert len(read_video(tmp_path / "out/clip.avi.mp4")) == 4


def test_label_files_are_refused_before_any_is_written(tmp_path):
    assert "--json" in refusal("detect", "run", "a.png", "--labels", "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("model", "advice"), [("mobilenetv4-small", "until it is trained"), ("m.pt", "format=onnx")]
)
def test_what_is_nearly_a_model_is_refused_with_what_to_give(model, advice):
    assert advice in refusal("detect", model, "a.png")


def test_live_the_command_and_the_export_all_see_a_mark_at_the_far_end(tmp_path):
    assert "threshold" not in darkloom("deploy", "run", "out").stdout
    script = runpy.run_path("out/detect.py")["Classifier"]()
    predictor, labels = load_model("run"), []
    commands = [answer("detect", model, "clip.avi") for model in ("run", "out")]
    with Capture(tmp_path / "clip.avi") as capture:
        for frame, *entries in zip(capture, *commands, strict=True):
            # Afresh, since Live averages the scores of frames that follow one another.
            live = Pipeline(predictor, LiveSettings()).process(frame).prediction
            public = [vars(it) for it in Classifier.load("run").classify(frame.pixels)]
            for found in (
                public,
                script.classify(frame.pixels),
                *(it["detections"] for it in entries),
            ):
                assert [it["label"] for it in found] == live.labels
                assert [it["score"] for it in found] == pytest.approx(live.score, abs=1e-5)
            labels.append(live.labels[0])
    assert labels == ["good", "good", "bad", "bad"]


def test_a_trained_run_gives_one_answer_in_evaluate_the_command_and_the_export(tmp_path):
    random = np.random.default_rng(0)
    for number, split in enumerate(["train"] * 16 + ["val"] * 4 + ["test"] * 4):
        label = ("good", "bad")[number % 2]
        (folder := tmp_path / "in" / split / label).mkdir(parents=True, exist_ok=True)
        picture = cv2.resize(random.integers(90, 160, (4, 16, 3), np.uint8), (640, 160))
        if label == "bad":
            picture[:, :40] = (0, 0, 255)
        cv2.imwrite(folder / f"{number}.png", picture)
    darkloom("import", "P", "in", "--format", "classes")
    darkloom("train", "P", "--model", "scratch", "--size", "64x32", "--steps", 40)
    darkloom("deploy", run := "P/runs/run-001", "out")
    assert answer("evaluate", "P", "--split", "test")["accuracy"] == 1
    assert "Accuracy is 1.000" in (tmp_path / "out/report.md").read_text("utf-8")
    script = runpy.run_path("out/detect.py")["Classifier"]()
    entries = answer("detect", run, "in/test", "--top", 1)
    assert len(entries) == 4
    for entry in entries:
        [ours], theirs = entry["detections"], script.classify(cv2.imread(entry["source"]))[0]
        assert ours["label"] == Path(entry["source"]).parent.name
        assert theirs == pytest.approx(ours, abs=1e-5)
    for folder in (run, "out"):  # The cfg alone must tell that the ends are not cropped off.
        shutil.copy(f"{folder}/model.cfg", "alone.cfg")
        copied = answer("detect", "alone.cfg", "in/test", "--weights", "out/model.weights")
        scores = [[it["detections"][0]["score"] for it in each] for each in (copied, entries)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-5)
