"""A station's counts and frame rate beside the bare detector, and how it stands a long run.

    python tests/benchmarks/stations.py speed [--rounds 3]
    python tests/benchmarks/stations.py endurance [--frames 500000]

`speed` counts the people in the sample video. The bare detector reads the same file and detects in
each frame. The command is timed from its line "Watching" to its answer, and the window's Process
whole video from its first frame to its last. Each is set against the mean of the bare runs just
before and after it, since a machine's speed drifts. A figure is the median of its rounds.

`endurance` runs a tiny real network on made-up frames, so that the station's own work is most of
the time. Parts keep passing, every output but sound is on, and the receivers never answer.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
from live import run_for
from memory import resident_mb
from PySide6.QtWidgets import QApplication, QPushButton
from verdicts import judge

from darkloom.live.pipeline import Pipeline, warm_up
from darkloom.live.regions import Region
from darkloom.live.rules import Condition, Rule
from darkloom.progress import unwatched
from darkloom.project.project import Project
from darkloom.runs.loading import load_model
from darkloom.stations.consent import agree
from darkloom.stations.events import EventMaker
from darkloom.stations.outputs.dispatch import Outputs
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import KINDS, Mqtt, OutputOptions, Station, Webhook
from darkloom.stations.watcher import Watcher
from darkloom.vision.feeds import frames_of
from darkloom.vision.video import Frame
from darkloom_app.pages.live.rules import trials
from darkloom_app.startup.application import TURN_S
from darkloom_app.window import MainWindow

sys.path.append(str(Path(__file__).parents[1]))
from support.shared import SHARED
from support.staging import rectangle
from support.watching import block_detector, block_in_cell

VIDEO = SHARED / "data/video/one-by-one-person-detection.mp4"
ZONE, FRAMES = (0.44, 0.11, 0.72, 0.89), 1394
MODELS = "yolo-fastest-1.1", "yolox-nano"
DISK_LIMIT_MB, PARTS = 20, 10


def bare(predictor):
    """Frames a second: with decoding, and of the detector's own time."""
    started, own_s = time.perf_counter(), 0.0
    for frame, _ in frames_of(VIDEO):
        before = time.perf_counter()
        predictor.predict(frame.pixels)
        own_s += time.perf_counter() - before
    return FRAMES / (time.perf_counter() - started), FRAMES / own_s


def by_command(model):
    command = [sys.executable, "-m", "darkloom_app.cli", "watch", model, VIDEO, "--json"]
    command += ["--zone", ",".join(map(str, ZONE))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith(b"Watching"))
        started, answer = time.perf_counter(), process.stdout.readline()
        fps = FRAMES / (time.perf_counter() - started)
    return fps, tuple(json.loads(answer)["regions"][0]["classes"]["person"].values())


def in_window(model, folder):
    with Project.create(Path(tempfile.mkdtemp(dir=folder)) / "Hall") as project:
        station = Station(str(VIDEO.resolve()), model=model, regions=(rectangle("Table", *ZONE),))
        SavedStation(project.folder / "stations/Table.toml", station).write()
    (window := MainWindow()).resize(1366, 736)
    window.show()
    window.open(project.folder)
    run_for(1)
    window.workspace.show_page("Live")
    run_for(1)
    with patch.object(trials, "TrialDialog") as dialog:
        next(it for it in window.findChildren(QPushButton) if "whole video" in it.text()).click()
        while not dialog.called:
            run_for(0.5)
    window.close()
    report = dialog.call_args[0][1]
    return FRAMES / report.took_s, report.totals["Table"]["person"][:2]


def speed(rounds, folder):
    app = QApplication([])
    sys.setswitchinterval(TURN_S)
    ways = {"command": by_command, "window": lambda model: in_window(model, folder)}
    for model in MODELS:
        warm_up(predictor := load_model(model), unwatched)
        bares, runs = [bare(predictor)], {name: [] for name in ways}
        for name in [*ways] * rounds:
            fps, counts = ways[name](model)
            bares.append(bare(predictor))
            runs[name].append((fps, 200 * fps / (bares[-2][0] + bares[-1][0]), counts))
        print(model)
        for name, rates in zip(("with", "without"), zip(*bares, strict=True), strict=True):
            judge(f"bare detector {name} decoding, frames a second", statistics.median(rates))
        for name, own in runs.items():
            rates, shares, counts = zip(*own, strict=True)
            judge(f"{name}, frames a second", statistics.median(rates))
            spread = f"{min(shares):.0f} to {max(shares):.0f}"
            judge(f"  % of the bare detector's ({spread})", statistics.median(shares), 85)
            judge("  rounds with six people in and six out", counts.count((6, 6)), rounds)
    app.quit()


def busy_station(folder, port):
    outputs = OutputOptions(
        snapshot=KINDS,
        clip=("fail",),
        csv=True,
        json_lines=True,
        disk_limit_mb=DISK_LIMIT_MB,
        collect=("doubtful", "failed"),
        webhook=Webhook(f"http://127.0.0.1:{port}/"),
        mqtt=Mqtt(f"mqtt://127.0.0.1:{port}"),
    )
    regions = Region("Gate", ((0.5, 1), (0.5, 0))), rectangle("Tray", 0.25, 0, 0.75, 1)
    rules = (
        Rule("Each", (Condition("green", exactly=1, min_area=100),), "Gate", "part"),
        Rule("Jam", (Condition("green", at_most=0, min_stay_s=1),), "Tray"),
    )
    station = Station(regions=regions, rules=rules, outputs=outputs)
    agree((saved := SavedStation(folder / "Belt.toml", station)).path, saved.output_contacts)
    return saved


def belt(frames):
    """A part crosses every four seconds, and every tenth one jams."""
    cells = [np.maximum(block_in_cell(n), 9) for n in range(8)] + [np.full((120, 160, 3), 9, "u1")]
    for number in range(frames):
        part, step = divmod(number, 120)
        cell = step // 5 if part % 10 else min(step // 5, 3) + max(step - 60, 0) // 5
        yield Frame(cells[min(cell, 8)], number, number / 30, time.monotonic())


def endurance(frames, folder):
    predictor = load_model(block_detector(folder / "model"))
    warm_up(predictor, unwatched)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        saved = busy_station(folder, deaf.getsockname()[1])
        pipeline = Pipeline(predictor, saved.station.settings(0.25))
        outputs = Outputs(saved, may_wait=False, collect=lambda *_: None)
        with closing(Watcher(pipeline, EventMaker("Belt", "camera"), is_live=True)) as watcher:
            watcher.use_outputs(lambda: outputs)
            rows = list(measured(watcher, predictor, frames))
    print(f"    {watcher.last.totals['Gate']}\n    {watcher.last.rules}")
    print("".join(f"    {line}\n" for line in outputs.status.lines()), end="")
    judge("MB gained after the first fifth", rows[-1][0] - rows[1][0], most=5)
    first, last = (statistics.mean(it[1] for it in some) for some in (rows[:2], rows[-2:]))
    judge("time for a frame, last fifth over first", last / first, most=1.1)
    stored = sum(it.stat().st_blocks * 512 for it in saved.events_folder.rglob("*") if it.is_file())
    judge("MB on disk", stored / 1e6, most=DISK_LIMIT_MB)


def measured(watcher, predictor, frames):
    """A row for each tenth. The model is timed by itself too, as the machine's speed drifts."""
    own, alone = np.zeros(frames // PARTS), []
    for frame in belt(frames):
        started = time.perf_counter()
        watcher.process(frame)
        own[frame.number % len(own)] = (now := time.perf_counter()) - started
        if frame.number % 49 == 0:
            predictor.predict(frame.pixels)
            alone.append(time.perf_counter() - now)
        if (frame.number + 1) % len(own) == 0:
            ratio = np.median(own) / statistics.median(alone)
            cost = (
                f"{resident_mb():7.1f} MB {1000 * np.median(own):6.3f} ms {ratio:5.2f}× the model"
            )
            threads = threading.active_count()
            print(f"    {frame.number + 1:>8,} frames {cost}, {threads} threads", flush=True)
            yield resident_mb(), ratio
            alone = []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "endurance"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--frames", type=int, default=500_000)
    options = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ.setdefault("DARKLOOM_MODELS", str(SHARED / "data/models"))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder  # Consent and preferences go there.
        if options.part == "speed":
            speed(options.rounds, Path(folder))
        else:
            endurance(options.frames, Path(folder))


if __name__ == "__main__":
    main()
