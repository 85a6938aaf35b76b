"""Logs, snapshots, clips, collected frames and sounds."""

import csv
import json
import os
import shutil
import sys
import threading
import wave

import av
import cv2
import msgspec
import numpy as np
import pytest

from darkloom.errors import FileError
from darkloom.inference.prediction import Prediction
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.live.rules import Condition, Rule
from darkloom.stations.events import EventMaker
from darkloom.stations.outputs import clips, logs
from darkloom.stations.outputs.collecting import FramePicker
from darkloom.stations.outputs.logs import EventLog
from darkloom.stations.outputs.storage import EventStore, on_disk
from darkloom.vision.video import Frame
from support.disks import all_bytes
from support.servers import until
from support.videos import grey
from support.watching import block_at, found, prediction_of

RELEASED = "time source frame seconds region direction class id total_in total_out area angle"
EVENT = EventMaker("Door", "cam").make("fail", "FAIL", None)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_logs_have_every_event_and_the_columns_as_released(start, station):
    door = start(station(csv=True, json_lines=True))
    door.see_block()
    door.see_nothing()
    door.close()
    (table,), (lines,) = door.folder.glob("*/events.csv"), door.folder.glob("*/events.jsonl")
    assert [*map(json.loads, lines.read_bytes().splitlines())] == msgspec.to_builtins(door.events)
    rows = rows_of(table)
    assert table.read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(rows[0])[:13] == [*RELEASED.split(), "outline"]
    assert [it["kind"] for it in rows] == door.kinds == ["in", "fail", "pass", "out", "stop"]
    cells = ["cam", "2", "0.200", "Right", "in", "green", "1", "1", "0", "", "", ""]
    assert list(rows[0].values())[1:13] == cells
    assert (rows[3]["total_out"], rows[3]["dwell_s"], rows[1]["direction"]) == ("1", "0.7", "")


def test_names_are_not_run_as_formulas(start, station):
    rule = Rule('=1+1,"é"', (Condition("green", at_most=0),))
    door = start(station(csv=True).changed(rules=(rule,)))
    door.watcher.maker = EventMaker("Door", "@cam\udcff\n.mp4")
    door.see_nothing()
    door.close()
    row = rows_of(*door.folder.glob("*/events.csv"))[0]
    assert (row["rule"], row["source"]) == ("'" + rule.name, "'@cam?\n.mp4")


def test_each_pass_has_a_log_of_its_own(start, station):
    for _ in range(2):
        door = start(station(csv=True))
        door.see_block()
        door.watcher.pipeline.restart_counts()
        door.see_block()
        door.close()
    tables = [rows_of(it) for it in door.folder.glob("*/events.csv")]
    assert [[it["total_in"] for it in rows if it["direction"]] for rows in tables] == [["1"]] * 4


def test_a_log_goes_on_when_it_is_deleted_or_locked(tmp_path, monkeypatch):
    log, append = EventLog(store := EventStore(tmp_path, 10**6), ".csv", 10**6), logs.append_line
    log.add(EVENT)
    shutil.rmtree(store.pass_folder)
    log.add(EVENT)

    def append_unless_locked(path, line, sync):
        if path.name == "events.csv":
            raise PermissionError
        append(path, line, sync)

    monkeypatch.setattr(logs, "append_line", append_unless_locked)
    log.add(EVENT)
    kinds = {it.name: [row["kind"] for row in rows_of(it)] for it in store.pass_folder.iterdir()}
    assert kinds == {"events.csv": ["fail"], "events 2.csv": ["fail"]}


def test_a_snapshot_shows_its_event(start, station):
    door = start(station(snapshot=("fail",)))
    door.see_nothing()
    door.see_block()
    door.close()
    (name,) = [it.snapshot for it in door.events if it.snapshot]
    assert list(all_bytes(door.folder)) == [door.folder / name] and name.endswith(" fail.jpg")
    picture = cv2.imread(str(door.folder / name))
    assert picture.shape == (120, 160, 3) and picture[62, 120, 1] > 200
    assert (np.abs(picture[-8:].astype(int) - (38, 38, 200)).max(axis=2) < 30).any()


def test_a_slow_disk_costs_a_camera_frames_of_clips_but_no_events_or_snapshots(start, station):
    wake, events = threading.Event(), []
    saved = station(snapshot=("fail",), clip=("fail",))
    door = start(saved, may_wait=False, on_event=lambda it: (wake.wait(), events.append(it)))
    door.see_nothing(100)
    door.see_block()
    wake.set()
    door.close()
    assert [(it.kind, bool(it.snapshot)) for it in events[1:3]] == [("in", False), ("fail", True)]


def with_clock(picture, number):
    picture[:20, :40] = 2 * number
    return picture


def clock_of(path):
    """The numbers of the frames in a clip, and how long it plays."""
    with av.open(str(path)) as video:
        frames = list(video.decode(video=0))
        levels = [it.to_ndarray(format="bgr24")[4:12, 4:12].mean() for it in frames]
    return [level / 2 for level in levels], frames[-1].time - frames[0].time


def test_clips_have_the_seconds_before_and_after_each_event(start, station, monkeypatch):
    monkeypatch.setattr(clips, "MOST_EXTENSION_S", 1.5)
    door = start(station(clip=("pass", "fail"), clip_before_s=1.55, clip_after_s=1.25))
    has_block = [n < 5 or 40 <= n < 45 or 60 <= n < 120 for n in range(120)]
    door.see(with_clock(block_at(110 if it else 5), n) for n, it in enumerate(has_block[:85]))
    door.close()
    events = [it for it in door.events if it.clip and it.frame > 20]
    assert [it.kind for it in events] == ["fail", "pass", "fail"]
    assert events[0].clip == events[1].clip != events[2].clip
    for first, last in (events[:2], [events[2]] * 2):
        numbers, seconds = clock_of(door.folder / first.clip)
        assert numbers == pytest.approx([*range(first.frame - 15, last.frame + 13)], abs=1.5)
        assert seconds == pytest.approx((last.frame - first.frame + 27) / 10, abs=0.01)


def test_the_disk_limit_holds_over_many_passes_and_spares_what_is_not_ours(tmp_path):
    old, elsewhere = tmp_path / "events" / "2020-01-01 00.00.00", tmp_path / "elsewhere"
    theirs = [old / "notes.txt", old / "000001 mine.jpg", old.parent / "events.csv"]
    theirs += [old.parent / "kept" / "000001 fail.jpg", elsewhere / "000001 fail.jpg"]
    for path in [*theirs, ours := old / "000002 fail.jpg", draft := old / ".0123456789ab.part"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"old")
        os.utime(path, (0, 0))
    if sys.platform != "win32":
        (old.parent / "2020-01-02 00.00.00").symlink_to(elsewhere)
    for number in range(30):
        store = EventStore(old.parent, 100_000)
        for _ in range(number % 4):
            (path := store.numbered_path("fail", ".jpg")).write_bytes(bytes(7000))
            store.keep(path)
        new = [it for it in old.parent.rglob("*") if "2020" not in str(it.relative_to(tmp_path))]
        new = [it for it in new if it not in theirs and it.name != "kept"]
        used = sum(on_disk(it.stat().st_size if it.is_file() else 0) for it in new)
        assert used <= 100_000 and path.exists() | (number == 0)
    assert used > 80_000 and not ours.exists() and not draft.exists()
    assert all(it.read_bytes() == b"old" for it in theirs)


def test_a_file_over_the_whole_limit_does_not_take_the_others_with_it(tmp_path):
    store = EventStore(tmp_path, 50_000)
    (small := store.numbered_path("fail", ".jpg")).write_bytes(b"small")
    store.keep(small)
    (large := store.numbered_path("fail", ".mp4")).write_bytes(bytes(60_000))
    with pytest.raises(FileError, match="too large for the disk limit"):
        store.keep(large)
    assert list(all_bytes(tmp_path)) == [small]


def test_a_long_log_keeps_within_the_limit(tmp_path):
    log = EventLog(EventStore(tmp_path, 30_000), ".jsonl", 4000)
    for number in range(500):
        log.add(msgspec.structs.replace(EVENT, frame=number))
    lines = b"".join(all_bytes(tmp_path).values()).splitlines()
    numbers = sorted(json.loads(it)["frame"] for it in lines)
    assert numbers == list(range(numbers[0], 500)) and 60 < len(numbers) < 200


def test_a_scene_that_fails_again_and_again_is_collected_once(start, station):
    frames = []
    saved = station(collect=("failed",), collect_most=2)
    door = start(saved, collect=lambda result, _: frames.append(result.frame))
    for left in (110, 110, 110, 90, 135):
        door.see([block_at(left)] * 10)
        door.see_nothing()
    door.close()
    assert door.kinds.count("fail") == 5 and door.outputs.status.collected == 2
    assert [it.pixels[60, :, 1].argmax() for it in frames] == [110, 90]


def test_doubtful_frames_are_those_near_the_threshold_and_seconds_apart():
    picker, settings = FramePicker(["doubtful"], 100), LiveSettings(threshold=0.5)

    def wants(seconds, prediction):
        result = FrameResult(Frame(grey(10 * seconds), 0, seconds, 0), prediction)
        return picker.wants_doubtful(result, settings)

    scores = {1: 0.9, 2: 0.1, 3: 0.45, 6: 0.55, 9: 0.55}
    assert [it for it in scores if wants(it, prediction_of([found(score=scores[it])]))] == [3, 9]
    assert not wants(15, Prediction(("a", "b"), np.arange(2), np.float32([0.9, 0.1])))
    assert wants(20, Prediction(("a", "b"), np.arange(2), np.float32([0.55, 0.45])))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows plays sounds by itself")
def test_a_chime_and_an_alarm_are_played_by_the_first_player_that_works(
    start, station, tmp_path, monkeypatch
):
    (heard := tmp_path / "heard").mkdir()
    scripts = {"paplay": "exit 1", "aplay": f'{shutil.which("cp")} "$1" "{heard}/$$"'}
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    door = start(station(sound=("pass", "stop")))
    door.see_nothing()
    door.close()
    pitches = set()
    for path in heard.iterdir():
        with wave.open(str(path)) as sound:
            tone = np.frombuffer(sound.readframes(sound.getframerate() // 10), "<i2")
        pitches.add(10 * np.abs(np.fft.rfft(tone)).argmax())
    assert pitches == {440, 880} and not door.outputs.status.problem

    (tmp_path / "aplay").unlink()
    (door := start(station(sound=("pass",)))).see_nothing()
    assert until(lambda: door.outputs.status.lines()) == [
        "No sound can be played on this computer."
    ]
