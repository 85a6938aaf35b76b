import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from darkloom import Classifier, DarkloomError, Network
from darkloom.graph.ops.pointwise import Apply
from darkloom.models.backbones import classifier_cfg
from darkloom.models.onnx_export import ops
from darkloom.runs.deployment import deploy
from support.classifiers import mark_classifier, strip
from support.networks import cfg_text, network_of

MANUAL = Path(__file__).parents[3] / "docs" / "deployment.md"


def example(folder):
    return runpy.run_path(str(folder / "detect.py"))["Classifier"]()


def blotches(width, height):
    small = np.random.default_rng(1).integers(0, 256, (20, 20, 3), np.uint8)
    return cv2.resize(small, (width, height))


def test_the_script_runs_without_darkloom_and_applies_softmax_once(tmp_path):
    deploy(mark_classifier(tmp_path / "run"), out := tmp_path / "out")
    cv2.imwrite(photo := tmp_path / "a.png", strip())
    bare = (
        "import runpy, sys; sys.modules |= dict.fromkeys(['darkloom', 'darkloom_resources']);"
        "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    )
    [result] = json.loads(
        subprocess.check_output([sys.executable, "-c", bare, out / "detect.py", photo])
    )
    found = {it["label"]: it["score"] for it in result["detections"]}
    assert found == pytest.approx({"good": 0.6, "bad": 0.3, "étrange": 0.1}, abs=1e-5)
    report = (out / "report.md").read_text("utf-8")
    assert "the whole picture, stretched" in report and "Threshold" not in report


def test_the_export_of_a_darknet_cfg_keeps_its_centre_crop(tmp_path):
    deploy(mark_classifier(tmp_path / "theirs", is_run=False), out := tmp_path / "out")
    for mark_at, label in [(200, "good"), (240, "bad"), (360, "bad"), (402, "good")]:
        assert example(out).classify(strip(mark_at))[0]["label"] == label
        assert Classifier.load(out).classify(strip(mark_at))[0].label == label
    (out / "manifest.json").unlink()
    assert Classifier.load(out).classify(strip(0))[0].label == "good"


@pytest.mark.parametrize("is_run", [True, False])
@pytest.mark.parametrize(
    ("channels", "ending"),
    [
        (1, "[connected] output=6 activation=linear [dropout] [softmax] temperature=2 [cost]"),
        (3, "[avgpool] [softmax] groups=2"),
        (3, "[avgpool] [logistic]"),
    ],
)
def test_the_script_resizes_and_scores_as_we_do(tmp_path, is_run, channels, ending):
    layers = f"[conv] filters=6 size=3 stride=2 activation=leaky {ending}"
    net = f"width=12 height=10 channels={channels}"
    (tmp_path / "model.cfg").write_text(cfg_text(layers, net))
    network_of(layers, net=net).save(tmp_path / "model.weights")
    if is_run:
        (tmp_path / "run.json").write_text(json.dumps({"format": 2, "task": "classify"}))
    deploy(tmp_path, out := tmp_path / "out")
    ours, theirs = Classifier.load(tmp_path).predictor, example(out)
    for size in [(1, 1), (12, 10), (7, 90), (448, 224), (1030, 601)]:
        picture = blotches(*size)
        np.testing.assert_allclose(theirs.scores(picture), ours.scores(picture), atol=1e-5)


def test_opencv_runs_both_forms_of_our_classifiers(tmp_path, monkeypatch):
    (cfg := tmp_path / "model.cfg").write_text(classifier_cfg("resnet18", (64, 32), classes=3))
    Network.load(cfg, device="cpu").save(tmp_path / "model.weights")
    (tmp_path / "run.json").write_text(json.dumps({"format": 2, "task": "classify"}))
    deploy(tmp_path, out := tmp_path / "out")
    monkeypatch.chdir(out)
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "detect", raising=False)
    cv2.imwrite("photo.jpg", blotches(640, 160))
    ours = Classifier.load(out).predictor.scores("photo.jpg")
    [program] = re.findall(r"(?s)```py\n(.*?)```", MANUAL.read_text("utf-8"))
    exec(program[: program.index("found =")], names := {})
    del sys.modules["detect"]
    onnx = cv2.dnn.readNetFromONNX("model.onnx")
    onnx.setInput(names["image"])
    assert np.ptp(ours) > 0.01
    for net in (names["net"], onnx):
        np.testing.assert_allclose(net.forward().ravel(), ours, atol=1e-4)


def test_an_export_that_computes_something_else_is_not_handed_over(tmp_path, monkeypatch):
    monkeypatch.setitem(ops._TRANSLATIONS, Apply, lambda op, _, x: x.sigmoid())
    with pytest.raises(DarkloomError, match="failed its check"):
        deploy(mark_classifier(tmp_path / "run"), tmp_path / "out")
    assert not (tmp_path / "out").exists()
