"""One run gives one answer, whoever asks: the same pixels and the same threshold."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from darkloom import Detector
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.training import new_run
from darkloom.runs.deployment import deploy
from darkloom.runs.request import Settings
from darkloom.runs.threshold import choose_threshold
from darkloom.runs.worker import work
from darkloom.vision.pictures import read_picture
from support.blocks import CLASSES, draw_blocks
from support.commands import answer
from support.runs import tiny_cfg

THRESHOLD = 0.12
MANUAL = Path(__file__).parents[2] / "docs" / "deployment.md"


def twelve_bits(pixels):
    return pixels.astype(np.uint16) * 15 + 500


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A project of 12-bit pictures, its run, and that run's export."""
    home = tmp_path_factory.mktemp("deep")
    for seed in range(16):
        folder = home / "in" / ("train" if seed < 12 else "val")
        folder.mkdir(parents=True, exist_ok=True)
        pixels, labels = draw_blocks(seed)
        cv2.imwrite(folder / f"{seed}.png", twelve_bits(pixels))
        boxes = ((it.class_index, it.box.scaled(1 / 120, 1 / 90)) for it in labels)
        lines = (" ".join(map(str, (n, *box.centre, box.width, box.height))) for n, box in boxes)
        (folder / f"{seed}.txt").write_text("\n".join(lines))
    (home / "in/classes.txt").write_text("\n".join(CLASSES))
    with Project.create(home / "project") as project:
        import_source(project, home / "in")
        run = new_run(project, Settings(model=str(tiny_cfg(home)), steps=150, threads=1))
    work(run)
    choose_threshold(run, THRESHOLD)
    deploy(run.folder, home / "export")
    return home, run


def rows(found):
    found = (it if isinstance(it, dict) else vars(it) for it in found)
    return np.array([(it["class_id"], 100 * it["score"], *it["xyxy"]) for it in found])


def assert_same(theirs, ours):
    assert len(ours)
    np.testing.assert_allclose(rows(theirs), rows(ours), atol=0.05)


def test_a_dim_picture_is_not_brightened_to_match_the_others(trained, tmp_path):
    _, run = trained
    [(sample_type, low, high)] = ranges = Detector.load(run.folder).manifest.pixel_ranges
    assert (sample_type, high) == ("uint16", 3500) and 500 <= low < 560
    for side in (3, 10, 40):
        frame = np.full((300, 400), 1100, np.uint16)
        frame[:side, :side] = 2000
        cv2.imwrite(tmp_path / "a.png", frame)
        expected = np.rint(np.interp(frame, [low, high], [0, 255]))
        np.testing.assert_array_equal(read_picture(tmp_path / "a.png", ranges)[..., 0], expected)


def write_sideways(path, pixels):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels[..., ::-1])).save(path, exif=exif)


def with_fourth(pixels, value):
    return np.dstack([pixels, np.full(pixels.shape[:2], value, pixels.dtype)])


WRITERS = {
    "deep.png": lambda path, pixels: cv2.imwrite(path, twelve_bits(pixels // 4 * 3)),
    "clear.png": lambda path, pixels: cv2.imwrite(path, with_fourth(pixels, 230)),
    "sideways.png": write_sideways,
    "sideways.jpg": write_sideways,
    "sideways.avif": write_sideways,
    "phone.heic": lambda path, pixels: pillow_heif.encode("BGR", (120, 90), pixels.tobytes(), path),
    "infrared.tif": lambda path, pixels: tifffile.imwrite(
        path, twelve_bits(with_fourth(pixels[..., ::-1], 9)), photometric="rgb", extrasamples=[0]
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_command_the_detector_and_the_export_agree(trained, tmp_path, name):
    home, run = trained
    WRITERS[name](path := tmp_path / name, draw_blocks(99)[0])
    detector, script = Detector.load(run.folder), runpy.run_path(str(home / "export/detect.py"))
    ours = detector.detect(path, THRESHOLD)
    assert detector.detect(path) == ours
    assert_same(script["Detector"]().detect(script["read"](path)), ours)
    for model in (run.folder, run.cfg, home / "export"):
        assert_same(answer("detect", model, path)[0]["detections"], ours)
    if name in ("deep.png", "clear.png"):
        assert detector.detect(cv2.imread(path, cv2.IMREAD_UNCHANGED)) == ours


def test_the_threshold_is_the_runs_unless_the_weights_are_not(trained, tmp_path):
    home, run = trained
    folder = shutil.copytree(run.folder, tmp_path / "run")
    picture, usual = home / "in/val/12.png", Detector.load(run.folder)
    second = usual.detect(picture)[1].score
    (folder / "threshold.json").write_text(json.dumps({"threshold": second + 0.001}))
    assert len(Detector.load(folder).detect(picture)) == 1
    assert len(Detector.load(folder, folder / "best.weights").detect(picture)) == 1
    assert len(answer("detect", folder, picture)[0]["detections"]) == 1
    assert Detector.load(folder, run.best_weights).manifest.threshold == 0.25


def test_results_keep_the_runs_range_when_the_projects_grows(trained, tmp_path):
    home, _ = trained
    shutil.copytree(home / "project", tmp_path / "project")
    before = answer("evaluate", tmp_path / "project")
    cv2.imwrite(bright := tmp_path / "bright.png", np.full((9, 9), 60_000, np.uint16))
    with Project.open(tmp_path / "project") as project:
        import_source(project, bright)
        assert project.pictures()[0].pixel_ranges[0].high == 60_000
    assert answer("evaluate", tmp_path / "project") == before
    detector = Detector.load(tmp_path / "project/runs/run-001")
    boxes = sum(len(detector.detect(path)) for path in (home / "in/val").glob("*.png"))
    assert before["found"] + before["false_alarms"] == boxes and before["found"] >= 6


def test_the_manuals_opencv_program_finds_our_boxes(trained, tmp_path, monkeypatch):
    home, run = trained
    [program] = re.findall(r"(?s)```py\n(.*?)```", MANUAL.read_text("utf-8"))
    monkeypatch.chdir(shutil.copytree(home / "export", tmp_path / "export"))
    monkeypatch.syspath_prepend(".")
    manifest = json.loads(Path("manifest.json").read_bytes())
    Path("manifest.json").write_text(json.dumps(manifest | {"threshold": 0.01}))
    cv2.imwrite("photo.jpg", draw_blocks(99, 640, 480)[0])
    ours = Detector.load(".").detect("photo.jpg")
    assert ours[-1].score < 0.2  # OpenCV's own floor.
    for cfg in (home / "export/model.cfg", run.cfg):
        shutil.copy(cfg, "model.cfg")
        exec(program, names := {})
        theirs = [(names["classes"][n], 100 * names["scores"][n]) for n in names["kept"]]
        np.testing.assert_allclose(theirs, rows(ours)[:, :2], atol=0.2)


def test_detecting_and_exporting_need_neither_package_with_gpl_encoders(trained, tmp_path):
    home, run = trained
    script = """if True:
        import pathlib, runpy, sys
        sys.modules |= dict.fromkeys(["av", "pillow_heif"])
        import darkloom, darkloom_app.cli.detecting, darkloom.runs.deployment as deployment
        run, picture, out = map(pathlib.Path, sys.argv[1:])
        deployment.deploy(run, out)
        script = runpy.run_path(str(out / "detect.py"))
        print(len(darkloom.Detector.load(run).detect(picture)))
        print(len(script["Detector"]().detect(script["read"](picture))))"""
    picture = home / "in/val/12.png"
    command = [sys.executable, "-c", script, run.folder, picture, tmp_path / "out"]
    found = len(Detector.load(run.folder).detect(picture))
    assert found and subprocess.check_output(command, text=True).split() == [str(found)] * 2
