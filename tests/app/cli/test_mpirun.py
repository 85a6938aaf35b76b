"""Two real MPI ranks on this machine's CPU."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from darkloom.datasets.formats import export_dataset
from darkloom.runs.checkpoint import read_checkpoint
from darkloom.runs.folder import Run
from darkloom.runs.monitor import RunMonitor, RunState
from support import darknet, faulty_rank
from support.blocks import blocks_dataset
from support.commands import DARKLOOM, darkloom
from support.runs import tiny_cfg, tiny_run, wait_for

MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))
PATIENCE_S = 400
"""Enough to compile the kernels. It is there so that a hang fails."""

pytestmark = pytest.mark.skipif(MPIEXEC is None, reason="needs MPICH's wheel, which Windows lacks")


def in_two_ranks(*words, faults=None):
    program = [sys.executable, "-P", faulty_rank.__file__, faults] if faults else DARKLOOM
    return finish([MPIEXEC, "-n", "2", *program, *words])


def finish(command):
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run([*map(str, command)], **pipes, timeout=PATIENCE_S)


def weights(run):
    return darknet.read_weights(run.last_weights)


def assert_same_weights(first, second):
    assert first[0] == second[0]
    np.testing.assert_allclose(first[1], second[1], atol=1e-5)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return blocks_dataset(tmp_path_factory.mktemp("pictures"))


@pytest.fixture
def run(tmp_path, dataset):
    return tiny_run(tmp_path, dataset, steps=8, batch=8, subdivisions=2)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, dataset):
    run = tiny_run(tmp_path_factory.mktemp("alone"), dataset, steps=8, batch=8, subdivisions=2)
    darkloom("resume", run.folder)
    return weights(run)


def test_two_ranks_make_one_run_with_the_weights_of_one_process(tmp_path, dataset):
    export_dataset(dataset, tmp_path / "labelled", "coco")
    darkloom("import", project := tmp_path / "project", tmp_path / "labelled")
    train = "train", project, "--steps", 8, "--model", tiny_cfg(tmp_path)
    result = in_two_ranks(*train)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Finished.") == result.stderr.count("in batches of 8") == 1
    darkloom(*train, "--batch", 8, "--subdivisions", 2)
    shared, single = map(Run, sorted((project / "runs").iterdir()))
    assert_same_weights(weights(shared), weights(single))
    histories = [RunMonitor(run).history for run in (shared, single)]
    assert histories[0].notes == ["2 ranks share each batch of 8."] and histories[0].best


def test_rank_0_obeys_the_window(tmp_path, dataset):
    run = tiny_run(tmp_path, dataset, minutes=5)
    monitor = RunMonitor(run)
    launch = [MPIEXEC, "-n", "2", *DARKLOOM, "resume", run.folder]
    with subprocess.Popen(launch, stderr=subprocess.PIPE, text=True) as job:
        try:
            while not monitor.state.is_active:
                with pytest.raises(subprocess.TimeoutExpired):
                    job.wait(0.1)
                monitor.poll()
            for command, state in [("go", "running"), ("pause", "paused"), ("go", "running")]:
                run.send(command)
                wait_for(monitor, lambda state=state: monitor.state == state)
            run.send("stop")
            _, told = job.communicate(timeout=PATIENCE_S)
        finally:
            job.terminate()
    assert (job.returncode, RunMonitor(run).state) == (130, RunState.STOPPED)
    assert f'To go on: mpirun -n 2 darkloom resume "{run.folder}"' in told


@pytest.mark.parametrize(
    ("fault", "state", "step"),
    [("SIGKILL", "died", 4), ("SIGTERM", "stopped", 5), ("SIGSTOP", "failed", 4)],
)
def test_a_killed_rank_ends_the_run_with_a_checkpoint_that_resumes(
    run, unbroken, fault, state, step
):
    assert in_two_ranks("resume", run.folder, faults=f"5:{fault}").returncode
    assert (RunMonitor(run).state, read_checkpoint(run.state_file).step) == (state, step)
    if fault == "SIGKILL":
        assert in_two_ranks("resume", run.folder).returncode == 0
    else:
        darkloom("resume", run.folder)
    assert_same_weights(weights(run), unbroken)


def test_an_error_in_one_rank_ends_all_with_one_message(run, unbroken):
    result = in_two_ranks("resume", run.folder, faults="5:error")
    monitor = RunMonitor(run)
    assert result.returncode == 2 and result.stderr.endswith(f"\nError: {monitor.message}\n")
    assert result.stderr.count("The card fell out.") == 1 and "Rank 1, on " in monitor.message
    assert (monitor.state, read_checkpoint(run.state_file).step) == (RunState.FAILED, 4)
    darkloom("resume", run.folder)
    assert_same_weights(weights(run), unbroken)


def test_all_ranks_get_over_a_breakdown_and_a_lack_of_memory_in_one(run):
    result = in_two_ranks("resume", run.folder, faults="2:nan,5:memory")
    assert result.returncode == 0, result.stderr
    assert "went back to step 0" in result.stderr and "goes through in 4 pieces" in result.stderr
    assert read_checkpoint(run.state_file).trainer["subdivisions"] == 4


def test_an_error_before_the_run_is_told_once(tmp_path):
    result = in_two_ranks("resume", tmp_path / "absent")
    assert result.returncode == 2 and result.stderr.count("\n") == 1
    assert "absent: does not exist" in result.stderr


@pytest.mark.parametrize("local_rank", ["0", "1"])
def test_without_mpi4py_nothing_trains(run, monkeypatch, local_rank):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    env = {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_LOCAL_RANK": local_rank}
    result = darkloom("resume", run.folder, status=2 * (local_rank == "0"), env=env)
    assert ('".[mpi]"' in result.stderr) == (local_rank == "0")
    assert not run.events_file.exists()


def test_darknets_gpus_each_take_a_batch_and_count_as_an_iteration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    darknet.write_model()
    darknet.add_picture("a.png", [(1, 2, darknet.RED)])  # So every batch is the same.
    still = "flip=0 saturation=1 exposure=1 hue=0"

    def train(net, run):
        darknet.write_cfg("cells.cfg", f"{darknet.LAYERS} jitter=0", f"{net} {still}")
        output = run("darknet", "detector", "train", "obj.data", "cells.cfg").stdout
        return output, darknet.read_weights(Path("backup/cells_final.weights"))

    def in_two(*words):
        return finish([*DARKLOOM, *words, "-gpus", "-1,-1"])

    output, shared = train("batch=2 max_batches=6 learning_rate=.01", in_two)
    lines = [line.split() for line in output.splitlines() if "avg loss" in line]
    assert [(line[0], line[5]) for line in lines] == [(f"{n}:", "0.020000") for n in (2, 4, 6)]
    _, single = train("batch=4 subdivisions=2 max_batches=3 learning_rate=.02", darkloom)
    assert_same_weights(shared, single)
