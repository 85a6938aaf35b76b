"""Real processes: the detached worker, and the commands under signals."""

import itertools
import os
import signal
import subprocess
import sys

import pytest

from darkloom.runs.checkpoint import read_checkpoint
from darkloom.runs.folder import Run
from darkloom.runs.launch import launch
from darkloom.runs.monitor import RunMonitor, RunState
from darkloom_app.worker_process import start_worker
from support.blocks import blocks_dataset
from support.commands import DARKLOOM
from support.runs import tiny_run, wait_for


@pytest.fixture
def run(tmp_path):
    run = tiny_run(tmp_path, blocks_dataset(tmp_path / "project/media"), minutes=4)
    yield run
    if run.folder.exists():
        run.send("stop")


STARTER = """
import pathlib, sys
from darkloom.runs.folder import Run
from darkloom_app.worker_process import start_worker
start_worker(Run(pathlib.Path(sys.argv[1])))
print("started", flush=True)
sys.stdin.read()
"""


def test_a_worker_outlives_its_starter_and_obeys_commands(run, tmp_path):
    (tmp_path / "msgspec.py").write_text("raise SystemExit('A file of the user was imported.')")
    command = [sys.executable, "-P", "-c", STARTER, run.folder]
    subprocess.run(command, cwd=tmp_path, input=b"", check=True)
    monitor = RunMonitor(run)
    for command, state in [("go", "running"), ("pause", "paused"), ("go", "running")]:
        run.send(command)
        wait_for(monitor, lambda state=state: monitor.state == state)
    run.send("stop")
    wait_for(monitor, lambda: monitor.state == RunState.STOPPED)
    assert read_checkpoint(run.state_file).step == monitor.history.progress[-1].step


@pytest.mark.skipif(sys.platform == "win32", reason="needs niceness")
def test_a_background_worker_gives_way(tmp_path):
    run = tiny_run(tmp_path, blocks_dataset(tmp_path / "media"), background=True)
    process = launch(run, [sys.executable, "-c", "import time; time.sleep(60)"])
    niceness = os.getpriority(os.PRIO_PROCESS, process.pid)
    process.kill()
    assert niceness >= 19


def test_a_background_worker_ends_with_its_starter(tmp_path):
    run = tiny_run(tmp_path, blocks_dataset(tmp_path / "media"), minutes=4, background=True)
    command = [sys.executable, "-c", STARTER, run.folder]
    try:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as starter:
            starter.stdout.readline()
            monitor = RunMonitor(run)
            wait_for(monitor, lambda: monitor.state == RunState.RUNNING)
        wait_for(monitor, lambda: monitor.state == RunState.STOPPED)
    finally:
        run.send("stop")


def test_a_killed_run_resumes_with_its_chart_after_the_project_has_moved(run, tmp_path):
    process, monitor = start_worker(run), RunMonitor(run)
    wait_for(monitor, lambda: monitor.history.validations)
    process.kill()
    process.wait()
    wait_for(monitor, lambda: monitor.state == RunState.DIED)
    before = monitor.history.validations

    moved = Run((tmp_path / "project").rename(tmp_path / "moved") / "runs" / run.name)
    (moved.folder / ".0123.part").write_bytes(b"half a checkpoint")
    process, monitor = start_worker(moved), RunMonitor(moved)
    try:
        wait_for(monitor, lambda: len(monitor.history.validations) > len(before))
    finally:
        moved.send("stop")
    assert process.wait(60) == 0
    history = monitor.history
    assert history.validations[: len(before)] == before and history.notes == []
    assert all(
        a.step < b.step and a.elapsed_s < b.elapsed_s
        for a, b in itertools.pairwise(history.progress)
    )
    assert list(moved.folder.glob("*.part")) == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_command_with_a_checkpoint(run, number):
    command = [*DARKLOOM, "resume", run.folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "mAP@0.5" in line)
        process.send_signal(number)
        rest = process.stderr.read()
    assert process.returncode == 130 and "darkloom resume" in rest and "Traceback" not in rest
    monitor = RunMonitor(run)
    assert monitor.state == RunState.STOPPED
    assert read_checkpoint(run.state_file).step == monitor.history.progress[-1].step
