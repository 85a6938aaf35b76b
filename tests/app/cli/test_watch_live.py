"""`darkloom watch` as a process of its own, with real servers."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from support.commands import DARKLOOM
from support.disks import all_bytes
from support.servers import PASSWORD, Publisher, has_secret, running, until
from support.videos import MjpegServer, grey, jpeg, read_video
from support.watching import block_detector, block_in_cell

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
STATION = """\
source = "{source}"
password_variable = "CAMERA"
model = "model/blocks.cfg"
regions = [{{ name = "Mat", corners = [[0.5, 0], [1, 0], [1, 1], [0.5, 1]] }}]
rules = [{{ name = "Clear", region = "Mat", conditions = [{{ at_most = 0 }}] }}]

[outputs]
json_lines = true
clip = ["fail"]
mqtt = {{ address = "{broker}", password_variable = "BROKER" }}
"""


@pytest.fixture
def launch(tmp_path):
    """Its stderr goes to the file `told`."""
    block_detector(tmp_path / "model")
    own = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}

    def start(*words, stdout=subprocess.PIPE, **variables):
        with (tmp_path / "told").open("ab") as told:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": told}
            environment = os.environ | own | variables
            command = [*DARKLOOM, "watch", *words]
            process = subprocess.Popen(command, cwd=tmp_path, env=environment, **streams)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield start


def test_a_station_is_killed_started_again_loses_its_camera_and_is_stopped(
    launch, broker, rtsp_server, tmp_path
):
    (tmp_path / "Door.toml").write_text(
        STATION.format(source=rtsp_server.address, broker=broker.address)
    )
    secrets = {"CAMERA": rtsp_server.password, "BROKER": PASSWORD}
    camera = Publisher(rtsp_server, lambda n: grey(20 + n % 10))
    with running(camera), broker.subscribed("darkloom/door/state") as states:

        def reaches(**fields):
            return until(lambda: states and fields.items() <= states[-1][1].items())

        process = launch("Door.toml", "--agree", **secrets)
        reaches(verdict="pass")
        process.kill()
        reaches(status="offline")
        assert broker.retained("darkloom/door/state") == {"status": "offline", "verdict": "unknown"}

        camera.stop()
        process = launch("Door.toml", "--json", **secrets)
        until(lambda: "Trying again" in (tmp_path / "told").read_text("utf-8"))
        reaches(status="no picture", verdict="unknown")
        assert states[-1][1]["regions"][0]["classes"]["green"]["in"] == 0
        camera.picture = lambda _: block_in_cell(6)
        camera.start()
        reaches(verdict="fail")
        rtsp_server.stop()
        reaches(status="no picture", verdict="unknown")

        process.terminate()
        printed = process.communicate(timeout=60)[0]
        reaches(status="offline")
    assert process.returncode == 0
    assert json.loads(printed)["regions"][0]["classes"] == {"green": {"in": 1, "out": 0}}
    log = max(tmp_path.glob("Door.events/*/events.jsonl"))
    events = [json.loads(it) for it in log.read_bytes().splitlines()]
    assert [events[0]["kind"], *(it["kind"] for it in events[-2:])] == ["lost", "lost", "stop"]
    (clip,) = {it["clip"] for it in events if it["kind"] == "fail"}
    assert read_video(tmp_path / "Door.events" / clip)
    assert not any(map(has_secret, [printed, states, *all_bytes(tmp_path).values()]))


@pytest.fixture
def camera():
    yield (server := MjpegServer(lambda: jpeg(block_in_cell(6)), login="ann:s3cr"))
    server.kill()


def test_sigterm_while_frames_come_prints_the_totals_and_no_qt_was_loaded(launch, camera, tmp_path):
    words = "model/blocks.cfg", camera.address, "--zone", "0,0,1,1", "--json"
    process, told = launch(*words, PYTHONPROFILEIMPORTTIME="1"), tmp_path / "told"
    until(lambda: b"entered Zone 1" in told.read_bytes())
    process.terminate()
    regions = [{"name": "Zone 1", "classes": {"green": {"in": 1, "out": 0}}}]
    assert json.loads(process.communicate(timeout=60)[0]) == {"regions": regions}
    assert process.returncode == 0 and not has_secret(text := told.read_text("utf-8"))
    assert "darkloom.stations.watcher" in text and "PySide6" not in text


def test_sigterm_is_heard_while_the_libraries_are_imported(launch, camera, tmp_path):
    process = launch("model/blocks.cfg", camera.address, "--json", PYTHONPROFILEIMPORTTIME="1")
    until(lambda: b" numpy" in (tmp_path / "told").read_bytes())
    process.terminate()
    assert process.communicate(timeout=60)[0] == b'{"regions": []}\n' and process.returncode == 0


def test_it_ends_when_nobody_reads_and_it_has_nothing_else_to_do(launch, camera):
    reader, writer = os.pipe()
    os.close(reader)
    process = launch("model/blocks.cfg", camera.address, "--zone", "0,0,1,1", stdout=writer)
    os.close(writer)
    assert process.wait(60) == 141
