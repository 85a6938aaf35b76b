"""`darkloom darknet`, as far as it differs from calling the commands directly."""

import json
import subprocess
from pathlib import Path

import pytest

from support.commands import DARKLOOM, darkloom
from support.darknet import GREEN, MODEL, RED, add_picture, write_model


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model()


def invoke(command, status=0):
    return darkloom("darknet", *command.split(), status=status)


def test_darknets_flags_pass_through_and_a_refusal_is_one_message():
    add_picture("a.png", [(0, 0, RED, 140)])
    result = invoke(f"-i -1 detector test {MODEL} -thresh 0.7 a.png -dont_show -ext_output")
    assert not result.stderr and "\nred: 73%\t(left_x" in result.stdout
    result = invoke(f"detector train {MODEL} -mjpeg 8090", status=2)
    assert result.stderr.startswith("Error: There is no flag -mjpeg.")
    assert "detector train DATA CFG [WEIGHTS]" in invoke("--help").stdout


def test_demo_opens_the_live_page(monkeypatch):
    calls = []
    monkeypatch.setattr("darkloom_app.startup.live_window.run_live", lambda *it: calls.append(it))
    invoke(f"detector demo {MODEL} in.avi")
    assert calls == [(*map(Path, ["cells.cfg", "cells.weights", "obj.names", "in.avi"]), 0.25)]


def test_a_program_that_keeps_the_pipe_open_gets_each_answer_in_turn():
    add_picture("red.png", [(0, 0, RED)])
    add_picture("green.png", [(0, 0, GREEN)])
    command = [*DARKLOOM, "darknet", "detector", "test"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *MODEL.split(), "-dont_show"], **pipes) as process:
        for name in ("red", "green"):
            print(f"{name}.png", file=process.stdin, flush=True)
            assert process.stdout.readline().startswith(f"Enter Image Path: {name}.png: Predicted")
            assert process.stdout.readline() == f"{name}: 100%\n"
        process.stdin.close()
        assert process.wait() == 0


@pytest.mark.parametrize(("flags", "status"), [([], 141), (["-out", "out.json"], 0)])
def test_a_reader_that_leaves_ends_the_command_quietly_unless_it_writes_files(flags, status):
    add_picture("red.png", [(0, 0, RED)])
    command = [*DARKLOOM, "darknet", "detector", "test", *MODEL.split(), "-dont_show", *flags]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        assert process.stdout.read(18) == b"Enter Image Path: "
        process.stdout.close()
        process.stdin.write(b"red.png\nred.png\n")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", status)
    if flags:
        assert [it["frame_id"] for it in json.loads(Path("out.json").read_text())] == [1, 2]
