import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from darkloom.datasets.file_names import folded
from darkloom.errors import FileError
from darkloom.live.regions import Region
from darkloom.live.rules import Condition, Rule
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import KINDS, Mqtt, OutputOptions, Station, Webhook
from darkloom.stations.station_files import FORMAT, read_station, write_station
from support.servers import has_secret

KEPT = Path(__file__).parents[2] / "app" / "formats" / "stations"
HEADINGS = """\
# The door. Ask Zoë before changing it.
Source = 'clips\\door #1.mp4'  # from the "old" camera
model = "yolox-nano"
mirror = false
classes = "person"

# Drawn in March.
[[regions]]
name = "Mat"  # not the rug
corners = [
    [0, 0.5],  # left
    [1, 0.5],
]
Color = "#ffd54f"

# The second.
[[regions]]
name = "Step"
corners = [[0, 0], [1, 0], [1, 1]]

[outputs]
sound = "FAIL"  # loud

[[rules]]
name = "Clear"
[[rules.conditions]]
at-most = 0  # nobody

[outputs.mqtt]
address = "mqtt://hall"  # upstairs
"""
BRACES = """\
# The door. Ask Zoë before changing it.
outputs.sound = ["fail"]  # loud
source = "clips\\\\door #1.mp4"
model = "yolox-nano"
classes = ["person"]
regions = [
    { name = "Mat", corners = [[0, 0.5], [1, 0.5]], colour = "#ffd54f" },  # not the rug
    { name = "Step", corners = [[0, 0], [1, 0], [1, 1]] },
]
rules = [{ name = "Clear", conditions = [{ at_most = 0 }] }]  # nobody
outputs.mqtt = { address = "mqtt://hall" }  # upstairs"""
MAT, STEP = Region("Mat", ((0, 0.5), (1, 0.5)), "#ffd54f"), Region("Step", ((0, 0), (1, 0), (1, 1)))
DOOR = Station(
    source="clips\\door #1.mp4",
    model="yolox-nano",
    classes=("person",),
    regions=(MAT, STEP),
    rules=(Rule("Clear", (Condition(at_most=0),)),),
    outputs=OutputOptions(sound=("fail",), mqtt=Mqtt("mqtt://hall")),
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Door.toml"


def test_format_1_opens_as_it_did():
    screws = Condition("screw", exactly=4, min_size=10, max_size=40.5)
    others = Condition(other_than="screw", at_least=1, min_area=100, max_area=900)
    lingering = Condition("person", at_most=0, min_stay_s=5)
    broker = "mqtts://line@broker.example.com:8883"
    assert (KEPT / f"version_{FORMAT}.toml").exists()
    assert read_station(KEPT / "version_1.toml") == Station(
        *("rtsp://admin@192.0.2.7:554/stream1", "CAMERA_PASSWORD", "Desk", (1920, 1080)),
        *("./parts.cfg", "./parts_best.weights", "./parts.names", 0.4),
        *(("screw", "clip", "tray", "person"), ("tray",), True, True),
        regions=(
            Region("Bench", ((0.1, 0.2), (0.9, 0.2), (0.5, 0.8)), "#ffd54f"),
            Region("Gate", ((0.5, 0), (0.5, 1))),
        ),
        rules=(
            Rule("Nobody lingers", (lingering,), "Bench", grace_s=1.5),
            Rule("Complete", (screws, others), "Gate", "part", ("tray",), frame_width=1920),
        ),
        outputs=OutputOptions(
            *(("fail", "lost"), ("fail",), ("in", "out"), 10, 2.5, True, True, 500),
            *(("doubtful", "failed"), 50),
            webhook=Webhook("https://hooks.example.com/...", "HOOK_ADDRESS", ("pass", "fail")),
            mqtt=Mqtt(broker, "BROKER_PASSWORD", "hall/bench", ("back", "stop")),
        ),
    )


@pytest.mark.parametrize("text", [HEADINGS, BRACES], ids=["headings", "braces"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_reads_as_people_and_windows_write_it(path, text, encoding):
    path.write_text(text, encoding, newline="\r\n")
    assert read_station(path) == DOOR
    write_station(path, changed := replace(DOOR, threshold=0.5))
    assert read_station(path) == changed and not re.search(b"[^\r]\n", path.read_bytes())


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("\ntreshold = 0.5", 2, "There is no such key. Is it threshold?"),
        ('[outputs]\ncsv = true\nmodel = "x"', 3, "belongs above the first heading"),
        ("csv = true", 1, "belongs with the outputs"),
        ('threshold = "0.5"', 1, "Expected a number, got text in quotes"),
        ("threshold = nan", 1, "threshold: Expected a number >= 0"),
        ("threshold = 50", 1, "<= 1"),
        ("threshold = 0,5", 1, "is not TOML"),
        ("mirror =\xa0true", 1, "no-break space"),
        ("mirror = True", 1, "true and false are small"),
        ("model = “x”", 1, "straight quotes"),
        ("mirror = true\nmirror = false", 2, "is not TOML"),
        ("[outputs]\ncsv = true\nCSV = false", 3, "outputs.csv: It is given twice"),
        ('\nsource = "C:\\Users\\door.mp4"', 2, "single quotes"),
        ('\nmodel = "C:\\temp\\new.onnx"', 2, "single quotes"),
        ('[outputs]\nsound = ["in", "s3cr"]', 2, "It must be in, out, pass, fail,"),
        ('[regions]\nname = "a"', 1, "Expected a list, got a table"),
        ('\n[[regions]]\nname = "a"', 2, "It needs the key corners"),
        ('[[regions]]\nname = "a"\ncorners = [[0, 0], [640, 360]]', 3, "<= 1"),
        (HEADINGS.replace('"Step"', '"MAT"'), 18, "More than one region is named “MAT”"),
        (HEADINGS.replace("at-most = 0", "at-most = -1"), 27, "rules[0].conditions[0].at_most"),
        ('format = "1"', 1, "whole number"),
        ("format = 2\nnew = 1", None, "newer Darkloom"),
        ('\nsource = "rtsp://ann:s3cr@cam/live"', 2, "password_variable"),
        ('source = "rtsp://ann:12/s3cr@cam/live"', 1, "password_variable"),
        ('source = "ann:s3cr@cam/live"', 1, "rtsp://"),
        ('source = "ftp://ann:s3cr@cam"', 1, "must start with rtsp://"),
        ('source = "rtsp://ann:s3cr@cam', 1, "is not TOML"),
        ('model = "rtsp://ann:s3cr@cam"', 1, "not an address"),
        ('source = "rtsp://ann@cam"\npassword_variable = "s3cr"', 2, "in capitals"),
        ('[outputs.mqtt]\naddress = "mqtt://a"\npassword = "s3cr"', 3, "Is it password_variable?"),
        ('[outputs.mqtt]\naddress = "mqtt://ann:s3cr"', 2, "port"),
        ('[outputs.mqtt]\naddress = "mqtt://hall/door"', 2, "has no path"),
        ('[outputs.mqtt]\naddress = "mqtt://a..b"', 2, "host’s name"),
        ('[outputs.mqtt]\naddress = "mqtt://a"\ntopic = "a/#"', 3, "without + or #"),
    ],
)
def test_a_mistake_is_told_with_its_line_and_its_file_is_left_alone(path, text, line, cause):
    path.write_text(text, "utf-8")
    for action in (read_station, lambda it: write_station(it, DOOR)):
        with pytest.raises(FileError) as raised:
            action(path)
        assert (raised.value.path, raised.value.line) == (path, line)
        assert cause in raised.value.problem and not has_secret(raised.value)
    assert path.read_text("utf-8") == text


@pytest.mark.parametrize(
    "change", [{"threshold": 1.5}, {"source": "\udcff.mp4"}, {"camera_name": "x" * 10**6}]
)
def test_what_could_not_be_read_again_is_not_written(path, change):
    write_station(path, DOOR)
    with pytest.raises(FileError, match="cannot be written"):
        write_station(path, replace(DOOR, **change))
    assert read_station(path) == DOOR


def test_a_change_leaves_the_other_lines_as_they_were(path):
    path.write_text(before := "format = 1\n" + HEADINGS, "utf-8")
    write_station(path, DOOR)
    assert path.read_text("utf-8") == before
    step = replace(STEP, corners=((0, 0), (1, 0), (np.float64(0.5), 1)))
    outputs = replace(DOOR.outputs, sound=("lost",))
    write_station(path, replace(DOOR, regions=(MAT, step), outputs=outputs, mirror=True))
    for old, new in (("[1, 1]]", "[0.5, 1]]"), ('"FAIL"', '["lost"]'), ("= false", "= true")):
        before = before.replace(old, new)
    assert path.read_text("utf-8") == before


def tuples(items, **limits):
    return st.lists(items, **{"max_size": 3, **limits}).map(tuple)


def named(items):
    return tuples(items, unique_by=lambda it: folded(it.name))


def or_as_it_is(record, **fields):
    changes = st.fixed_dictionaries({}, optional=fields)
    return changes.map(lambda it: replace(record, **it))


TEXT = st.text("aZ é中#\"'\\[]=.\n\t\x7f\x1b😀", max_size=6)
NAME = st.text("aZ é中#\"'\\[]=.😀", min_size=1, max_size=6).filter(str.strip)
SOME_KINDS = tuples(st.sampled_from(KINDS))
CORNERS = st.tuples(st.just((0, 0)), st.tuples(st.floats(0.1, 1), st.floats(0, 1)))
CONDITIONS = or_as_it_is(Condition(at_most=0), label=TEXT, min_size=st.floats(0, 1e9))
STATIONS = or_as_it_is(
    DOOR,
    source=NAME.map(str.strip),
    camera_size=st.just((640, 480)),
    threshold=st.floats(0, 1),
    classes=tuples(TEXT),
    mirror=st.booleans(),
    regions=named(st.sampled_from([MAT, STEP]) | st.builds(Region, NAME, CORNERS)),
    rules=named(or_as_it_is(DOOR.rules[0], name=NAME, conditions=tuples(CONDITIONS, min_size=1))),
    outputs=st.just(OutputOptions())
    | or_as_it_is(
        DOOR.outputs,
        sound=SOME_KINDS,
        csv=st.booleans(),
        clip_before_s=st.sampled_from([0, 5.0, 2.5]),
        webhook=or_as_it_is(Webhook("http://a"), on=SOME_KINDS),
        mqtt=st.none() | or_as_it_is(DOOR.outputs.mqtt, on=SOME_KINDS, topic=st.just("a/b")),
    ),
)


@pytest.mark.parametrize("text", ["", HEADINGS, BRACES], ids=["new", "headings", "braces"])
@settings(max_examples=20)
@given(first=STATIONS, second=STATIONS)
def test_what_is_written_is_read_and_no_comment_is_lost(path, text, first, second):
    path.write_text(text, "utf-8")
    for station in (first, second):
        write_station(path, station)
        assert read_station(path) == station
        assert tomllib.loads(written := path.read_text("utf-8"))["format"] == FORMAT
        assert all(it in written for it in re.findall("# .*", text))


def test_paths_are_from_the_file_and_move_with_the_project(tmp_path):
    saved = SavedStation(tmp_path / "stations" / "Door.toml", DOOR)
    assert saved.source(None) == tmp_path / "stations" / "clips" / "door #1.mp4"
    names = "media/a.mp4", "stations/camera", "stations/yolox-nano", "stations/a/9:00@door.mp4"
    for path in (*(tmp_path / it for it in names), tmp_path.parent / "outside.mp4"):
        stored = saved.stored(path)
        assert saved.changed(source=stored).source(None) == path
        assert saved.changed(model=stored).model_files()[0] == path
        assert Path(stored).is_absolute() == (path.name == "outside.mp4")
