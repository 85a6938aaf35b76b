"""A command whose reader has left, as in `darkloom detect ... | head`."""

import os
import subprocess

import pytest

from darkloom.datasets.formats import export_dataset
from darkloom.runs.folder import Run
from darkloom.runs.monitor import RunMonitor
from darkloom.vision.pictures import encode_picture
from support.blocks import blocks_dataset
from support.commands import DARKLOOM, darkloom
from support.runs import tiny_cfg
from support.watching import block_detector, block_in_cell


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def detect(tmp_path):
    (shots := tmp_path / "shots").mkdir()
    for column in range(3):
        (shots / f"{column}.png").write_bytes(encode_picture(block_in_cell(column), ".png"))
    (shots / "raw.cr2").write_bytes(b"passed over")
    return [*DARKLOOM, "detect", block_detector(tmp_path / "model"), shots]


def test_detect_ends_in_silence_with_the_status_of_sigpipe(detect, closed_pipe):
    ended = subprocess.run(detect, stdout=closed_pipe, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr.splitlines()[-1]) == (141, "Detecting")


def test_detect_finishes_the_files_that_it_writes(detect, closed_pipe, tmp_path):
    command = [*detect, "--labels", tmp_path / "out"]
    assert subprocess.run(command, stdout=closed_pipe, stderr=closed_pipe).returncode == 0
    assert all((tmp_path / f"out/{column}.txt").read_text() for column in range(3))


def test_train_finishes_its_run(closed_pipe, tmp_path):
    export_dataset(blocks_dataset(tmp_path / "drawn", train=8, val=2), tmp_path / "set", "coco")
    darkloom("import", project := tmp_path / "project", tmp_path / "set")
    command = [*DARKLOOM, "train", project, "--steps", "3", "--model", tiny_cfg(tmp_path)]
    assert subprocess.run(command, stdout=closed_pipe, stderr=closed_pipe).returncode == 0
    assert RunMonitor(Run(project / "runs/run-001")).history.best.step == 3
