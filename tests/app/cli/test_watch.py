"""`darkloom watch` on whole files, and what it refuses."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from darkloom.models import zoo
from darkloom.project.edits import RenameClass
from darkloom.project.project import Project
from darkloom.stations.outputs import dispatch
from darkloom.stations.watcher import Watcher
from darkloom.vision.pictures import encode_picture
from darkloom_app.cli import watching
from support.blocks import draw_blocks
from support.commands import answer, darkloom, refusal
from support.disks import all_bytes
from support.servers import PASSWORD, PATIENCE_S, has_secret
from support.videos import grey, thinned_people, write_video
from support.watching import block_detector, block_in_cell

pytestmark = pytest.mark.usefixtures("home")
ZONE, DOWN, UP = "0.25,0,0.75,1", "0.5,0,0.5,1", "0.5,1,0.5,0"
STATION = """\
source = "walk.avi"
model = "model/blocks.cfg"
regions = [{ name = "Mat", corners = [[0.25, 0], [0.75, 0], [0.75, 1], [0.25, 1]] }]
rules = [{ name = "Clear", region = "Mat", conditions = [{ at_most = 0 }] }]
"""


def region(name, entered, left, label="green"):
    return {"name": name, "classes": {label: {"in": entered, "out": left}}}


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A folder with a model, and a video in which a large block goes from left to right."""
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    cfg = block_detector(folder / "model")
    cfg.write_text(cfg.read_text().replace("anchors=4,4", "anchors=12,4"))
    frames = [*(block_in_cell(n // 4) for n in range(32)), *[grey(10)] * 20]
    write_video(folder / "walk.avi", frames, fps=10)
    return folder


@pytest.fixture
def walk(here):
    return "watch", "model/blocks.cfg", "walk.avi"


@pytest.fixture
def hooked(here, http_receiver, monkeypatch):
    monkeypatch.setenv("HOOK", PASSWORD)
    monkeypatch.setattr(dispatch, "PATIENCE_S", PATIENCE_S)  # For a busy machine.
    hook = f'[outputs.webhook]\naddress = "{http_receiver.address}"\npassword_variable = "HOOK"\n'
    (here / "Door.toml").write_text(STATION + hook)
    return here / "Door.toml"


@pytest.mark.parametrize("model", ["yolo-fastest-1.1", "yolox-nano"])
def test_six_people_come_to_the_table_and_leave(real_data, monkeypatch, tmp_path, model):
    monkeypatch.setenv(zoo.FOLDER_VARIABLE, str(real_data / "models"))
    video = real_data / "video" / "one-by-one-person-detection.mp4"
    video = thinned_people(real_data, tmp_path) if model == "yolox-nano" else video
    (zone,) = answer("watch", model, video, "--zone", "0.44,0.11,0.72,0.89")["regions"]
    assert zone["classes"]["person"] == {"in": 6, "out": 6}


def test_lines_and_zones_may_be_left_out_or_repeated_and_nothing_is_written(walk, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    assert darkloom(*walk, "--json").stdout == '{"regions": []}\n'
    words = "--line", UP, "--zone", ZONE, "--line", DOWN, "--zone", "0,0.8,1,1", "--json"
    regions = [region("Line 1", 1, 0), region("Line 2", 0, 1), region("Zone 1", 1, 1)]
    regions += [{"name": "Zone 2", "classes": {}}]
    assert darkloom(*walk, *words).stdout == json.dumps({"regions": regions}) + "\n"
    assert sorted(tmp_path.rglob("*")) == before


def test_without_json_it_prints_a_table_and_out_brings_a_report(walk, here):
    result = darkloom(*walk, "--zone", ZONE, "--out", "out")
    assert result.stdout.split() == ["Zone", "1", "in", "out", "green", "1", "1"]
    report = Path(result.stderr.partition("The report is in ")[2].strip())
    names = {it.name for it in report.parent.iterdir()}
    assert names == {"report.html", "events.csv", "000001 in.jpg", "000002 out.jpg"}


def test_a_class_that_is_asked_for_is_listed_even_with_none(walk):
    words = "--zone", ZONE, "--class", "GREEN", "--threshold", 1
    assert answer(*walk, *words) == {"regions": [region("Zone 1", 0, 0)]}


def test_a_station_contacts_nothing_until_agreed_nor_on_trial(hooked, http_receiver, tmp_path):
    assert "--agree" in refusal("watch", hooked) and not hooked.with_suffix(".events").exists()
    rules = [{"name": "Clear", "verdict": "pass", "passed": 2, "failed": 1}]
    expected = {"regions": [region("Mat", 1, 1)], "rules": rules}
    assert answer("watch", hooked, "--try", "--agree") == expected
    assert "--agree" in refusal("watch", hooked) and not http_receiver.requests

    result = darkloom("watch", hooked, "--agree")
    kinds = [it["kind"] for it in http_receiver.events]
    assert kinds == ["pass", "in", "fail", "out", "pass", "stop"]
    assert "6 events sent" in result.stderr
    assert answer("watch", hooked, "--try") == expected and len(http_receiver.requests) == 6
    assert answer("watch", hooked, "walk.avi") == expected and len(http_receiver.requests) == 12
    assert not any(map(has_secret, [result.output, *all_bytes(tmp_path).values()]))

    hooked.write_text(hooked.read_text().replace('"HOOK"', '"PATH"'))
    assert "with what is in PATH" in refusal("watch", hooked) and len(http_receiver.requests) == 12


def test_a_missing_password_is_asked_for(hooked, monkeypatch):
    monkeypatch.delenv("HOOK")
    assert "Set the environment variable HOOK to the password" in refusal(
        "watch", hooked, "--agree"
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("model/blocks.cfg", "or a model and a source"),
        ("gone.toml", "gone.toml: cannot be read"),
        ("model/blocks.cfg gone.avi", "gone.avi: does not exist"),
        ("model/blocks.cfg model/blocks.names", "is not a video"),
        ("model/blocks.cfg model", "holds no pictures"),
        ("model/blocks.cfg camera:3", "There is no camera 3"),
        ("yolox-nan walk.avi", "yolox-nano"),
        ("model/blocks.cfg ann:s3cr@cam/live", "starts as in rtsp://"),
        ("model/blocks.cfg ftp://ann:s3cr@cam", "must start with rtsp://"),
        ("rtsp://ann:s3cr@cam walk.avi", "comes first"),
        ("model/blocks.cfg walk.avi --line 0,0,1", "four numbers"),
        ("model/blocks.cfg walk.avi --line 0,180,640,180", "not pixels"),
        ("model/blocks.cfg walk.avi --line nan,0,1,1", "from 0 to 1"),
        ("model/blocks.cfg walk.avi --line 0.5,0.5,0.5,0.5", "two different ends"),
        ("model/blocks.cfg walk.avi --zone 0,0.5,1,0.5", "not all in a row"),
        ("model/blocks.cfg walk.avi --threshold nan", "from 0 to 1"),
        ("model/blocks.cfg walk.avi --class persn", "no class “persn”"),
        ("model/blocks.cfg walk.avi --weights gone.weights", "gone.weights"),
        ("model/blocks.cfg walk.avi --out walk.avi", "walk.avi: cannot be made"),
    ],
)
def test_bad_arguments_are_explained(here, words, cause):
    result = darkloom("watch", *words.split(), "--json", status=2)
    assert cause in result.stderr and not result.stdout and not has_secret(result.stderr)


def test_a_rule_that_could_never_fail_is_refused(here):
    (here / "Door.toml").write_text(STATION.replace("at_most", 'class = "gren", at_most'))
    assert "“Clear” cannot be checked. The model has no class" in refusal("watch", "Door.toml")


def test_a_cut_video_gives_its_totals_but_no_pass_and_no_success(here):
    (here / "Door.toml").write_text(STATION)
    video = here / "walk.avi"
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 9 // 10])
    result = darkloom("watch", "Door.toml", "--json", status=2)
    totals = json.loads(result.stdout)
    assert (totals["regions"], totals["rules"][0]["verdict"]) == ([region("Mat", 1, 1)], "unknown")
    assert "could not be read in full" in result.stderr


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_signal_within_a_file_leaves_whole_files_and_the_totals(
    here, monkeypatch, number, status
):
    process = Watcher.process

    def process_and_signal(watcher, frame):
        if frame.number == 15:
            signal.raise_signal(number)
        return process(watcher, frame)

    monkeypatch.setattr(Watcher, "process", process_and_signal)
    (here / "Door.toml").write_text(STATION + 'outputs.clip = ["fail"]')
    result = darkloom("watch", "Door.toml", "--json", status=status)
    assert json.loads(result.stdout)["regions"] == [region("Mat", 1, 0)]
    assert "Stopped before the end, after 16 frames." in result.stderr
    files = {path.suffix: data for path, data in all_bytes(here / "Door.events").items()}
    assert files.keys() == {".html", ".csv", ".jpg", ".mp4"} and b"moov" in files[".mp4"]
    assert b"INCOMPLETE" in files[".html"] and b",stop," in files[".csv"]


def test_sigterm_while_loading_gives_empty_totals(walk, monkeypatch):
    load = watching.load_for_station

    def signal_and_load(*arguments):
        signal.raise_signal(signal.SIGTERM)
        return load(*arguments)

    monkeypatch.setattr(watching, "load_for_station", signal_and_load)
    assert answer(*walk, "--zone", ZONE) == {"regions": [{"name": "Zone 1", "classes": {}}]}


def test_a_run_has_its_projects_class_names_and_failed_frames_reach_the_project(tmp_path):
    folder, shots = tmp_path / "project", tmp_path / "shots"
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "version_4.zip", folder)
    with Project.open(folder) as project:
        for each in project.classes():
            project.apply(RenameClass(each.id, f"new {each.name}"))
        before = {it.id for it in project.pictures()}
    shots.mkdir()
    for number, seed in enumerate([0, 0, 1]):
        (shots / f"{number}.png").write_bytes(encode_picture(draw_blocks(seed)[0], ".png"))
    (station := folder / "stations" / "Door.toml").parent.mkdir()
    rules = 'rules = [{ name = "Many", conditions = [{ class = "new leaf", exactly = 99 }] }]'
    station.write_text(f'model = "../runs/run-001"\n{rules}\noutputs.collect = "failed"')
    (zone,) = answer("watch", station, shots, "--zone", "0,0,1,1")["regions"]
    assert zone["classes"] and all(it.startswith("new ") for it in zone["classes"])
    with Project.open(folder) as project:
        added = [it for it in project.pictures() if it.id not in before]
        assert [it.path.name for it in added] == ["shots 000000.jpg", "shots 000002.jpg"]
        assert any(project.boxes(it.id) for it in added)
    assert "not among a project’s stations" in refusal("watch", shutil.copy(station, shots), shots)
