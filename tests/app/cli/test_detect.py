"""`darkloom detect`, with a network made by hand that finds a green block."""

import json
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from darkloom.vision.pictures import encode_picture, read_picture
from support.commands import answer, darkloom
from support.videos import FakeCamera, MjpegServer, grey, jpeg, read_video, write_video
from support.watching import LAST_FRAME, block_detector, block_in_cell


@pytest.fixture
def detect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(darkloom, "detect", block_detector(tmp_path / "model"))


@pytest.fixture
def shots(tmp_path):
    (tmp_path / "shots" / "day 2").mkdir(parents=True)
    for name, picture in [("a.png", block_in_cell(2)), ("day 2/사진.v1.bmp", grey(0))]:
        (tmp_path / "shots" / name).write_bytes(encode_picture(picture, name[-4:]))
    write_video(tmp_path / "shots" / "clip.avi", [block_in_cell(n) for n in range(6)], fps=4)
    return tmp_path / "shots"


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_json_has_an_entry_for_each_picture_and_each_frame(detect, shots):
    picture, *frames, empty = json.loads(detect("shots", "--json").stdout)
    assert list(picture) == ["source", "detections"] and empty["detections"] == []
    (block,) = picture["detections"]
    assert list(block) == ["label", "class_id", "score", "xyxy"]
    assert block["xyxy"] == pytest.approx([40, 40, 60, 60], abs=0.01)
    assert [(it["frame"], it["seconds"]) for it in frames] == [(n, n / 4) for n in range(6)]
    assert [round(it["detections"][0]["xyxy"][0]) for it in frames] == [0, 20, 40, 60, 80, 100]


def test_starting_the_command_does_not_load_the_label_formats():
    script = "import sys, darkloom_app.cli.detecting; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "darkloom.datasets.detection_files" in loaded
    assert not {"darkloom.datasets.formats", "yaml"} & set(loaded)


def test_plain_output_tells_of_a_video_only_where_it_changes(detect, tmp_path):
    write_video(tmp_path / "a.avi", [grey(0), grey(0), *[block_in_cell(1)] * 3, grey(0)], fps=4)
    lines = detect("a.avi", "--frames", "5").stdout.splitlines()
    assert lines == ["a.avi, frame 0, 0.00 s: nothing", "a.avi, frame 2, 0.50 s: 1 green"]


def test_labels_and_drawn_copies_mirror_the_folder(detect, shots, tmp_path):
    detect("shots", "--labels", "labels", "--draw", "drawn")
    labels = files_in(tmp_path / "labels")
    frames = {f"clip/{n:06}.txt" for n in range(6)}
    records = [f"{folder}darkloom-predictions.jsonl" for folder in ("", "day 2/", "clip/")]
    assert set(labels) == {"classes.txt", "a.txt", "day 2/사진.v1.txt", *frames, *records}
    assert (labels["classes.txt"], labels["day 2/사진.v1.txt"]) == (b"green\n", b"")
    expected = [0, 50 / 160, 50 / 120, 20 / 160, 20 / 120]
    assert [*map(float, labels["a.txt"].split())] == pytest.approx(expected, abs=1e-4)
    assert set(files_in(tmp_path / "drawn")) == {"a.png", "clip.avi.mp4", "day 2/사진.v1.bmp.jpg"}
    changed = (read_picture(tmp_path / "drawn/a.png") != block_in_cell(2)).any(axis=2)
    assert changed[60, 42:58].all() and not changed[45:55, 45:55].any() and not changed[65:].any()
    assert len(read_video(tmp_path / "drawn/clip.avi.mp4")) == 6


@pytest.mark.parametrize(
    ("option", "existing", "problem"),
    [
        ("--draw", "notes.txt", "a.png: is there already"),
        ("--labels", "day 2/사진.v1.txt", "사진.v1.txt: is there already"),
        ("--labels", "classes.txt", "lists other classes"),
        ("--labels", "A.jpg", "would be written for both"),
        ("--labels", "classes.jpg", "for both the list of classes and"),
    ],
)
def test_nothing_is_overwritten_or_half_done(detect, shots, option, existing, problem):
    (shots / existing).write_text("mine\n")
    before = files_in(shots)
    assert problem in detect("shots", option, "shots", status=2).stderr
    assert files_in(shots) == before


def test_labels_may_go_beside_their_pictures_and_a_class_list_saved_on_windows(detect, shots):
    (shots / "classes.txt").write_bytes(b"\xef\xbb\xbfgreen\r\n\r\n")
    before = files_in(shots)
    detect("shots", "--labels", "shots")
    assert before.items() < files_in(shots).items() and (shots / "a.txt").is_file()


def test_a_truncated_video_keeps_its_good_frames_and_the_sources_after_it(detect, shots, tmp_path):
    path = write_video(tmp_path / "half.avi", [grey(0)] * 100, fps=10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = detect("half.avi", "shots/a.png", "--json", "--draw", "drawn", status=2)
    *frames, picture = json.loads(result.stdout)
    assert "half.avi: is cut short" in result.stderr and picture["detections"]
    assert len(read_video(tmp_path / "drawn/half.avi.mp4")) == len(frames) > 40


def test_a_recurrent_model_remembers_within_a_video_but_not_between_sources(shots, tmp_path):
    model = block_detector(tmp_path / "late", before=LAST_FRAME)
    found = [entry["detections"] for entry in answer("detect", model, shots)]
    assert [it and round(it[0]["xyxy"][0]) for it in found] == [[], [], 0, 20, 40, 60, 80, []]


def test_a_camera_is_watched_for_some_frames_and_let_go(detect, monkeypatch):
    camera = FakeCamera(monkeypatch)
    entries = json.loads(detect("camera:0", "--frames", "3", "--json").stdout)
    assert [entry["source"] for entry in entries] == [camera.source.name] * 3
    assert camera.released.wait(30)
    assert "There is no camera 1" in detect("camera:1", status=2).stderr
    camera.opens = False
    assert "cannot be opened" in detect("camera", status=2).stderr


def test_ctrl_c_before_the_first_frame_leaves_an_empty_list(detect, monkeypatch):
    def wait(source, on_progress):
        signal.raise_signal(signal.SIGINT)
        yield on_progress("Waiting for the camera", 0, 0)

    FakeCamera(monkeypatch)
    monkeypatch.setattr("darkloom_app.cli.detecting.frames_of", wait)
    assert json.loads(detect("camera:0", "--json").stdout) == []


def test_ctrl_c_ends_a_stream_with_whole_files_and_no_password(detect, tmp_path):
    def picture():
        if len(list(tmp_path.glob("out/*/*.txt"))) >= 3 and not interrupted:
            interrupted.append(signal.raise_signal(signal.SIGINT))
        return jpeg(block_in_cell(3))

    interrupted, server = [], MjpegServer(picture, login="admin:hunter2")
    try:
        result = detect(server.address, "--json", "--labels", "out", "--draw", "out")
    finally:
        server.kill()
    entries = json.loads(result.stdout)
    assert len(entries) >= 3 and all(len(entry["detections"]) == 1 for entry in entries)
    assert np.ptp(read_video(next(tmp_path.glob("out/*.mp4")))[0]) > 200
    assert "hunter2" not in result.output + str(list(files_in(tmp_path / "out")))
