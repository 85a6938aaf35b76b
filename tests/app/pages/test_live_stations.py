"""Stations in the window: keeping them, choosing among them, and running them."""

import csv
import json
import os
import threading
import time
from contextlib import contextmanager
from functools import partial

import pytest
from PySide6.QtWidgets import QLabel, QLineEdit

from darkloom.live.regions import Region
from darkloom.live.rules import Condition, Rule
from darkloom.project.edits import AddClass, RenameClass
from darkloom.project.library import new_project
from darkloom.runs.folder import Run
from darkloom.runs.worker import awake
from darkloom.stations.outputs.dispatch import Outputs
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import OutputOptions, Station, Webhook
from darkloom.vision import feeds
from darkloom_app.log import log_file
from darkloom_app.pages.live import frame_thread
from darkloom_app.pages.live.rules.trials import TrialDialog
from darkloom_app.pages.live.station import session, station_keeper
from darkloom_app.pages.live.teaching.improving import Improver
from support.disks import read_only
from support.live_page import (
    drag,
    fill_in,
    load_as,
    press_in,
    shown_frame,
    use_model,
    watch_only,
)
from support.scoring import blank_run
from support.servers import PASSWORD, HttpReceiver, has_secret, running
from support.user import WORKER_PATIENCE_MS
from support.videos import FakeCamera, MjpegServer, grey, jpeg, thinned_people, write_video
from support.watching import BlockFinder, Scripted, block_at, found

A_CAT = (Rule("A cat", (Condition("cat", exactly=1),)),)
LINE = (Region("Gate", ((0.4, 0.9), (0.4, 0.1))),)
CAMERA = {"source": "camera:0", "camera_name": FakeCamera.source.name, "model": "../a.cfg"}


@pytest.fixture
def opened(user, monkeypatch):
    """An empty project, whose Live page has not been built."""
    monkeypatch.setattr(station_keeper, "SAVE_DELAY_MS", 10)
    monkeypatch.setattr(station_keeper, "LOOK_INTERVAL_MS", 50)
    with new_project("Shop") as project:
        user.start(project.folder)
    return user


@pytest.fixture
def walk(tmp_path):
    return write_video(tmp_path / "walk.avi", [block_at(x) for x in range(5, 135, 5)], fps=200)


def path_of(user, name="Door"):
    return user.project.folder / "stations" / f"{name}.toml"


def write(user, name="Door", **fields):
    (saved := SavedStation(path_of(user, name), Station(**fields))).write()
    return saved


def stored(user, name="Door"):
    return SavedStation.read(path_of(user, name)).station


def reopen(user):
    folder = user.project.folder
    user.click("Projects")
    user.window.open(folder)
    user.click("Live")


def name_it(user, action, name):
    user.will_answer(lambda it: (it.findChild(QLineEdit).setText(name), it.accept()))
    user.choose("Manage", action)


def is_open(user, name):
    """The list shows a choice at once, before its file has been read."""
    station = user.workspace.live.station
    user.wait_until(lambda: user.find("Station").currentText() == station.name == name)


def verdict(user):
    result = user.workspace.live.stage.result
    return result and result.verdict and result.verdict.state


def add_run(user, name, classes=("cat",)):
    run = blank_run(user.project.runs_folder / name, classes)
    run.best_weights.write_bytes(b"")
    user.workspace.runs.look_now()
    user.wait_until(lambda: run in [it.run for it in user.workspace.runs.usable])
    return run


@pytest.fixture
def told(monkeypatch):
    """The latest state that the outputs were given, as MQTT would publish it."""

    def take(outputs, result, settings, events, state):
        real(outputs, result, settings, events, state)
        latest.update(state.as_json())

    latest, real = {}, Outputs.take
    monkeypatch.setattr(Outputs, "take", take)
    return latest


def test_live_reopens_as_it_was_left_even_straight_after_a_change(opened, walk, monkeypatch):
    user = opened
    monkeypatch.setattr(station_keeper, "SAVE_DELAY_MS", 10**6)
    user.click("Live")
    use_model(user, monkeypatch, Scripted(found("cat"), found("dog", xyxy=(60, 60, 90, 90))))
    user.drop(walk)
    user.read("The video has ended.")
    user.click("Mirror")
    user.find("Threshold").setValue(40)
    watch_only(user, "cat", "dog")
    user.click_row("In view", 1)
    user.click("Count")
    user.click("Draw zone")
    drag(user, (16, 12), (80, 60))
    user.click("Outputs")
    user.click("Log to CSV")
    left, settings = user.workspace.live.station.station, user.workspace.live.settings
    reopen(user)
    user.read("Press Start to watch walk.avi")
    assert stored(user, "Station 1") == left and user.workspace.live.settings == settings
    assert (left.model, left.weights, left.source) == ("../a.cfg", "../a.weights", str(walk))
    assert (left.threshold, left.classes, left.hidden) == (0.4, ("cat", "dog"), ("dog",))
    assert left.mirror and left.show_ids and left.outputs.csv and len(left.regions) == 1
    assert user.find("Mirror").isChecked() and user.find("Threshold").value() == 40
    assert user.find("Model").currentText() == "a.weights" and not user.controls("Stop watching")
    user.read("Only cat, dog")


def test_looking_writes_nothing_and_a_new_run_replaces_no_model_that_rules_rely_on(opened):
    user = opened
    first = add_run(user, "run-001")
    user.click("Live")
    assert user.find("Model").currentText().startswith("run-001")
    reopen(user)
    assert not path_of(user).parent.exists()
    user.click("Mirror")
    user.wait_until(path_of(user, "Station 1").exists)
    add_run(user, "run-002")
    user.wait_until(lambda: stored(user, "Station 1").model == "../runs/run-002")
    write(user, model="../runs/run-001", rules=A_CAT)
    user.wait_until(lambda: user.find("Station").count() == 2)
    user.choose("Station", "Door")
    is_open(user, "Door")
    add_run(user, "run-003")
    user.read("“Door” keeps its own.")
    assert user.workspace.live.models.model.path == first.folder
    user.click("Use it")
    user.wait_until(lambda: stored(user).model == "../runs/run-003")
    improved = Run(user.project.runs_folder / "run-004")
    user.workspace.live.findChild(Improver).started.emit(improved)
    add_run(user, improved.name)
    user.wait_until(lambda: stored(user).model == "../runs/run-004")


def test_rules_and_classes_follow_a_class_that_is_renamed(opened):
    user = opened
    (cat,) = user.workspace.document.apply(AddClass("cat")).created
    add_run(user, "run-001")
    write(user, model="../runs/run-001", rules=A_CAT, classes=("cat",))
    user.click("Live")
    user.workspace.document.apply(RenameClass(cat, "lynx"))
    user.wait_until(lambda: stored(user).classes == ("lynx",))
    assert stored(user).rules[0].conditions[0].label == "lynx"


def test_stations_are_made_copied_renamed_deleted_and_brought_back(opened):
    user, odd = opened, "R&D _b_2"
    write(user, mirror=True).events_folder.mkdir()
    user.click("Live")
    name_it(user, "New…", "DOOR")
    user.read("There is a station named “Door” already.")
    name_it(user, "New…", "Belt")
    is_open(user, "Belt")
    assert not user.find("Mirror").isChecked()
    user.choose("Station", "Door")
    is_open(user, "Door")
    name_it(user, "Rename…", "R&D <b>2")
    is_open(user, odd)
    user.choose("Manage", "Delete")
    user.read(f"Its events stay in the project’s folder “stations/{odd}.events”.")
    assert user.find("Station").count() == 1
    user.click("Undo")
    is_open(user, odd)
    user.choose("Manage", "Duplicate")
    is_open(user, f"{odd} copy")
    reopen(user)
    is_open(user, f"{odd} copy")
    assert user.find("Mirror").isChecked()
    files = sorted(it.name for it in path_of(user).parent.glob("[!.]*"))
    assert files == ["Belt.toml", f"{odd} copy.toml", f"{odd}.events", f"{odd}.toml"]


def test_a_file_edited_by_hand_is_taken_in_and_a_damaged_one_is_never_overwritten(opened):
    user = opened
    (path := write(user).path).write_text("format = 99\n")
    user.click("Live")
    user.read("was made by a newer Darkloom")
    assert not user.controls("Start") and not user.controls("Mirror")
    path.write_text("# mine\nshow_ids = true\n")
    user.find("Mirror")
    path.write_text("# mine\nshow_ids = tru\n")
    user.read("Changes are not being saved.")
    user.click("Mirror")
    keeper = user.workspace.live.station
    user.wait_until(lambda: keeper._sent and keeper._sent.mirror)
    user.wait_until(lambda: not keeper._sent)
    assert path.read_text() == "# mine\nshow_ids = tru\n"
    path.write_text("# mine\nshow_ids = true\nthreshold = 0.7\n")
    user.wait_until(lambda: user.workspace.live.settings.threshold == 0.7)
    assert stored(user) == Station(show_ids=True, threshold=0.7, mirror=True)
    assert "# mine" in path.read_text() and "Changes are not being saved." not in user.text()


def test_what_is_missing_stays_the_choice_and_is_explained(opened, monkeypatch):
    user, camera = opened, FakeCamera(monkeypatch)
    add_run(user, "run-002")
    belt = write(user, "Belt", source="camera:0", camera_name="Other", model="../runs/run-001")
    write(user, source="../gone.mp4")
    user.click("Live")
    user.read("Other is not connected.")
    user.read("“run-001” is missing.")
    assert user.find("Source").currentText() == "Other (missing)"
    user.choose("Station", "Door")
    user.read("gone.mp4 is missing.")
    assert stored(user, "Belt") == belt.station and not camera.openings


def test_a_read_only_project_still_watches(opened, walk, monkeypatch):
    user, folder = opened, opened.project.folder
    load_as(monkeypatch, BlockFinder())
    write(user, source=str(walk), model="../a.cfg", regions=LINE)
    user.click("Projects")
    with read_only(folder):
        user.window.open(folder)
        user.click("Live")
        user.click("Mirror")
        user.click("Start")
        user.read("The video has ended.")
        assert user.workspace.live.scene.result.totals["Gate"]["green"].entered == 1
        assert "so changes are not saved" in user.text() and "cannot be" not in user.text()
        user.quit()


def test_it_runs_on_behind_other_pages_with_a_pill_and_keeps_the_machine_awake(opened, monkeypatch):
    @contextmanager
    def staying_awake():
        is_awake.set()
        yield
        is_awake.clear()

    user, camera, is_awake = opened, FakeCamera(monkeypatch), threading.Event()
    camera.picture, model = lambda n: grey(50 + n % 100), Scripted(found("cat"))
    monkeypatch.setattr(awake, "staying_awake", staying_awake)
    load_as(monkeypatch, model)
    write(user, **CAMERA | {"camera_name": "Desk"}, rules=A_CAT)
    camera.listed = [type(camera.source)("Desk", 0)]
    user.click("Live")
    user.click("Start")
    user.click("Images")
    user.find("Desk · PASS")
    with monkeypatch.context() as hidden:
        hidden.setattr(frame_thread.PaintableFrame, "of", None)  # It would fail the station.
        model.detections = ()
        user.find("Desk · FAIL")
    user.wait_until(is_awake.is_set)
    user.click("Desk · FAIL")
    assert "FAIL" in user.find("Video").accessibleDescription() and camera.openings == [0]
    user.click("Projects")
    user.wait_until(lambda: camera.released.is_set() and not is_awake.is_set())


@pytest.mark.parametrize("end", ["stall", "pause", "stop", "failure"])
def test_no_pass_outlasts_the_pictures(opened, monkeypatch, end):
    user, camera, model = opened, FakeCamera(monkeypatch), Scripted(found("cat"))
    gate, camera.picture = threading.Event(), lambda n: gate.wait() and grey(50 + n % 100)
    gate.set()
    monkeypatch.setattr(feeds, "STALL_PATIENCE_S", 1000)  # So that only the watchdog can notice.
    load_as(monkeypatch, model)
    saved = write(user, **CAMERA, rules=A_CAT, outputs=OutputOptions(json_lines=True))
    user.click("Live")
    user.click("Start")
    user.wait_until(lambda: verdict(user) == "pass")
    try:
        if end == "stall":
            gate.clear()
        elif end == "failure":
            model.detections = None
            user.read("Something unexpected went wrong")
        else:
            user.click(end.title())
        user.wait_until(lambda: verdict(user) != "pass")
        assert all("PASS" not in it.accessibleDescription() for it in user.controls("Video"))
    finally:
        gate.set()
    if end in ("stall", "pause"):
        if end == "pause":
            user.click("Play")
        user.wait_until(lambda: verdict(user) == "pass")
        user.click("Stop")
    session.wait_for_outputs(saved)
    (log,) = saved.events_folder.glob("*/*.jsonl")
    kinds = [json.loads(line)["kind"] for line in log.read_text().splitlines()]
    assert kinds[-1] == "stop" and (end in ("stop", "failure") or "lost" in kinds)


def test_a_project_from_someone_else_contacts_nothing_until_its_user_agrees(
    opened, monkeypatch, caplog
):
    def picture():
        served.append(len(served))
        return jpeg(grey(50 + len(served) % 100))

    user, served = opened, []
    camera = MjpegServer(picture)
    load_as(monkeypatch, Scripted(found("cat")))
    with running(HttpReceiver()) as receiver:
        outputs = OutputOptions(csv=True, webhook=Webhook(receiver.address, "HOOK"))
        write(user, source=camera.address, model="../a.cfg", rules=A_CAT, outputs=outputs)
        user.click("Live")
        user.will_answer(lambda it: (served.append("asked"), press_in(it, "Don’t allow")))
        user.click("Start")
        user.wait_until(lambda: served and user.controls("Start"))
        assert served == ["asked"] and not receiver.requests
        user.will_answer(
            lambda it: press_in(it, "Allow"),
            lambda it: (fill_in(it, "Password", PASSWORD), press_in(it, "Save")),
        )
        user.click("Start")
        user.wait_until(lambda: "pass" in [it["kind"] for it in receiver.events])
        user.click("Stop")
        user.click("Start")  # At once, while the last outputs still hold their lock.
        user.wait_until(lambda: [it["kind"] for it in receiver.events].count("pass") > 1)
        assert "No output" not in user.text() and not has_secret(user.text())
        folder = user.project.folder
        user.quit()
        user.qtbot.waitUntil(lambda: receiver.events[-1]["kind"] == "stop", timeout=60_000)
    camera.kill()
    files = [it for at in (folder, log_file().parents[1]) for it in at.rglob("*") if it.is_file()]
    assert not any(has_secret(it.read_bytes()) for it in files) and not has_secret(caplog.text)


def test_a_share_is_not_touched_before_consent(opened, monkeypatch):
    def stat(path, *given, **how):
        touched.append(str(path))
        return real[how.pop("of")](path, *given, **how)

    user, touched = opened, []
    share = f"/{user.project.folder}/share"  # Two slashes name a server on Windows.
    write(user, source=f"{share}/a.mp4", model=f"{share}/a.onnx")
    real = {name: getattr(os, name) for name in ("stat", "lstat")}
    for name in real:
        monkeypatch.setattr(os, name, partial(stat, of=name))
    user.click("Live")
    user.choose("Model", "a.onnx")
    for words in ("Start", "Process whole video"):
        asked = []
        user.will_answer(lambda it, asked=asked: (asked.append(it), it.reject()))
        user.click(words)
        user.wait_until(lambda asked=asked: asked and user.controls("Start"))
    assert touched and not [it for it in touched if it.startswith(share)]


def test_each_pass_has_a_log_from_its_first_frame(opened, walk, monkeypatch):
    def slow(*given, **how):
        assert may_open.wait(60)
        return real(*given, **how)

    def passes():
        logs = sorted(saved.events_folder.glob("*/*.csv"), key=lambda it: len(it.parent.name))
        rows = (csv.DictReader(it.read_text("utf-8-sig").splitlines()) for it in logs)
        return [[(it["kind"], it["region"]) for it in log if it["region"]] for log in rows]

    user, real, may_open = opened, session.Outputs, threading.Event()
    monkeypatch.setattr(session, "Outputs", slow)
    load_as(monkeypatch, model := BlockFinder())
    saved = write(user, source=str(walk), model="../a.cfg", regions=LINE)
    user.click("Live")
    user.click("Outputs")
    user.click("Log to CSV")
    user.click("Start")
    user.wait_until(lambda: user.workspace.live.runner.facts.names and not model.threads)
    user.wait_until(lambda: not user.workspace.live.runner.is_loading)
    assert not shown_frame(user)
    may_open.set()
    user.read("The video has ended.")
    user.click("Play")
    user.wait_until(lambda: passes() == [[("in", "Gate")]] * 2)


def test_failed_frames_go_to_the_project_and_a_paused_frame_meets_new_rules(
    opened, walk, monkeypatch
):
    user, outputs = opened, OutputOptions(collect=("failed",))
    load_as(monkeypatch, Scripted(found("dog")))
    clip = write_video(walk, [block_at(40)] * 24, fps=30)
    write(user, source=str(clip), model="../a.cfg", rules=A_CAT, outputs=outputs)
    user.click("Live")
    user.click("Start")
    user.find("Label 1 saved frame")
    assert len(user.workspace.document.picture_ids) == 1
    assert [it.group for it in user.project.pictures()] == ["walk"]
    user.read("The video has ended.")
    assert verdict(user) == "fail"
    user.workspace.live.sidebar.rules.changed.emit((Rule("A dog", (Condition("dog", exactly=1),)),))
    user.wait_until(lambda: verdict(user) == "pass")


def test_a_still_video_is_judged_anew_on_screen_but_gives_receivers_no_verdict(
    opened, walk, monkeypatch, told
):
    user = opened
    load_as(monkeypatch, Scripted(found("cat")))
    clip = write_video(walk, [block_at(40)] * 300, fps=20)
    write(user, source=str(clip), model="../a.cfg", rules=A_CAT)
    user.click("Live")
    user.click("Start")
    user.wait_until(lambda: told.get("verdict") == "pass" and user.controls("Pause"))
    user.click("Pause")
    user.wait_until(lambda: (told["status"], told["verdict"]) == ("no picture", "unknown"))
    user.find("Position").setValue(289)
    user.click("Play")
    user.read("The video has ended.")
    assert verdict(user) == "pass"
    user.find("Threshold").setValue(95)
    user.wait_until(lambda: verdict(user) == "fail")
    use_model(user, monkeypatch, Scripted(found("cat", 0.99)), "b.weights")
    user.wait_until(lambda: verdict(user) == "pass")
    user.wait_until(lambda: told["reason"] == "The video is not playing")
    assert {told["verdict"], told["rules"][0]["verdict"]} == {"unknown"}


def test_a_video_that_is_cut_short_ends_with_no_verdict(opened, walk, monkeypatch, told):
    user, clip = opened, write_video(walk, [block_at(40 + n) for n in range(100)], fps=100)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 3 // 5])
    load_as(monkeypatch, Scripted(found("cat")))
    write(user, source=str(clip), model="../a.cfg", rules=A_CAT)
    user.click("Live")
    user.click("Start")
    user.read("The video has ended.")
    assert told["rules"][0]["passed"] == 1 and told["verdict"] == verdict(user) == "unknown"
    assert told["reason"].startswith("walk.avi is cut short")


def test_stepping_counts_and_reset_empties_a_still_frame(opened, walk, monkeypatch, told):
    def counts():
        return told["regions"][0]["classes"]["green"]["in"], told["rules"][0]["passed"]

    user, rule = opened, Rule("One", (Condition("green", exactly=1),), "Gate", "part")
    load_as(monkeypatch, BlockFinder())
    write(user, source=str(walk), model="../a.cfg", regions=LINE, rules=(rule,))
    user.click("Live")
    user.click("Start")
    user.read("The video has ended.")
    user.find("Position").setValue(5)
    for number in range(5, 15):
        user.wait_until(lambda number=number: shown_frame(user).number == number)
        user.press("Right")
    user.wait_until(lambda: shown_frame(user).number == 15)
    assert counts() == (1, 1)
    user.click("Count")
    user.click("Reset")
    assert user.workspace.live.stage.result.rules[0].passed == 0
    user.wait_until(lambda: counts() == (0, 0))


def test_a_run_from_results_and_a_dropped_video_leave_a_station_with_rules_alone(
    opened, walk, monkeypatch
):
    user, camera = opened, FakeCamera(monkeypatch)
    load_as(monkeypatch, Scripted(found("cat")))
    run = add_run(user, "run-001")
    door = write(user, **CAMERA, threshold=0.7, rules=A_CAT).station
    user.workspace._watch_run(run)
    user.read("Watching in “Quick look”, so that “Door” stays as it is.")
    live = user.workspace.live
    user.wait_until(lambda: shown_frame(user))
    assert live.station.model.path == run.folder and camera.openings == [0]
    user.choose("Station", "Door")
    is_open(user, "Door")
    user.click("Start")
    user.drop(walk)
    user.read("“Door” is running.")
    assert live.runner.is_on and live.station.station == door
    user.click("Stop it and watch")
    user.read("The video has ended.")
    assert live.station.names == ["Door", "Quick look"] and live.station.source.name == walk.name
    assert live.station.station.model == door.model and stored(user) == door


def test_a_station_that_is_set_up_takes_no_new_run_or_weights_unasked(opened, monkeypatch):
    user = opened
    write(user, model="yolo-fastest-1.1", regions=LINE)
    user.click("Live")
    live, loads = user.workspace.live, []
    run = add_run(user, "run-001")
    user.read("“Door” keeps its own.")
    user.click("Use it")
    monkeypatch.setattr(live.runner, "load_model", lambda: loads.append(live.station.model.name))
    os.utime(run.best_weights, (1, 1))
    user.workspace.runs.changed.emit()
    assert not loads and not live.models.follow.isChecked()
    live.findChild(Improver).started.emit(Run(user.project.runs_folder / "run-002"))
    os.utime(add_run(user, "run-002").best_weights, (1, 1))
    user.workspace.runs.changed.emit()
    assert loads == ["run-002"] * 2 and live.models.follow.isChecked()


def test_undo_on_live_takes_back_only_what_was_done_there_latest_first(opened):
    def state():
        station = live.station.station
        return len(station.regions), len(station.rules), len(document.classes)

    user, document = opened, opened.workspace.document
    write(user, rules=A_CAT)
    user.click("Live")
    user.click("Images")
    document.apply(AddClass("cat"))
    user.click("Live")
    (live := user.workspace.live).view.editor.add(LINE[0].corners)
    user.click("Rules")
    user.click("Delete")
    document.apply(AddClass("dog"))
    for expected in ((1, 0, 1), (1, 1, 1), (0, 1, 1), (0, 1, 1)):
        user.press("Ctrl+Z")
        assert state() == expected
    user.read("There is nothing to undo on Live.")
    user.press(*["Ctrl+Y"] * 3)
    assert state() == (1, 0, 2)


def test_a_new_output_a_refused_name_and_a_copy_leave_the_station_running(opened, monkeypatch):
    user, camera, model = opened, FakeCamera(monkeypatch), Scripted(found("cat"))
    load_as(monkeypatch, model)
    saved = write(user, **CAMERA, rules=A_CAT, outputs=OutputOptions(csv=True))
    write(user, "Gate")
    user.click("Live")
    user.click("Start")
    user.wait_until(lambda: list(saved.events_folder.glob("*/*.csv")))
    user.click("Outputs")
    user.click("Save a snapshot")
    name_it(user, "Rename…", "Gate")
    user.read("There is a station named “Gate” already.")
    user.choose("Manage", "Duplicate")
    user.read("Made “Door copy”.")
    assert user.workspace.live.runner.is_on and camera.openings == [0]
    user.click("Open it")
    is_open(user, "Door copy")
    session.wait_for_outputs(saved)
    (log,) = saved.events_folder.glob("*/*.csv")
    assert ",stop," in log.read_text("utf-8-sig") and stored(user, "Door copy").outputs.snapshot


def test_the_whole_of_a_real_video_has_six_people_in_and_out(
    opened, real_data, monkeypatch, tmp_path
):
    user, (left, top, right, bottom) = opened, (0.44, 0.11, 0.72, 0.89)
    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data / "models"))
    zone = Region("Table", ((left, top), (right, top), (right, bottom), (left, bottom)))
    video = thinned_people(real_data, tmp_path)
    write(user, source=str(video.resolve()), regions=(zone,))
    user.click("Live")
    user.choose("Model", "Pretrained: yolo-fastest-1.1")
    user.click("Process whole video")
    runner, deadline = user.workspace.live.runner, time.monotonic() + WORKER_PATIENCE_MS / 1000
    while runner.trial.running and time.monotonic() < deadline:
        user.qtbot.wait(200)  # Looking more often would slow the model down.
    labels = user.window.findChild(TrialDialog).findChildren(QLabel)
    assert "Table|person|6|6" in "|".join(it.text() for it in labels)
