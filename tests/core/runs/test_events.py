from darkloom.runs import events
from darkloom.runs.events import EventReader, EventWriter
from darkloom.runs.monitor import RunHistory
from darkloom.tasks.detect.scores import ClassAP, DetectionScores

COUNTS = {"found": 1, "missed": 1, "false_alarms": 0}
CLASSES = (ClassAP(name="a\nb", ap50=0.5, ap50_95=0.25, **COUNTS),)
SCORES = DetectionScores(
    map50=0.5, map50_95=0.25, pictures=3, threshold=0.25, classes=CLASSES, **COUNTS
)
EVERY_KIND = [
    events.Started(1.5),
    events.Activity("Compiling", 1, 9),
    events.Note("Left out données/사진 1.jpg"),
    events.Resumed(0),
    events.Progress(1, 2.5, 0.1, 9.9, 0.01),
    events.Scored(1, 0.2, SCORES, True),
    events.Paused(),
    events.Continued(),
    events.Ended("finished", "Finished."),
]


def test_events_arrive_once_and_whole_wherever_the_file_is_torn(tmp_path):
    for event in EVERY_KIND:
        EventWriter(tmp_path / "whole").write(event)
    reader = EventReader(tmp_path / "growing")
    received = reader.read()
    with (tmp_path / "growing").open("wb", buffering=0) as file:
        for byte in (tmp_path / "whole").read_bytes():
            file.write(bytes([byte]))
            received += reader.read()
    assert received == EVERY_KIND


def test_debris_and_unknown_kinds_do_not_hide_later_events(tmp_path):
    path = tmp_path / "events"
    path.write_bytes(b'{"type":"from the future"}\n\0\0\xff\n{"type":"paused"}\r\n{"type":"prog')
    reader = EventReader(path)
    assert reader.read() == [events.Paused()]
    EventWriter(path).write(events.Continued())
    assert reader.read() == [events.Continued()]


def test_a_resume_voids_the_points_after_its_checkpoint():
    history = RunHistory()
    for step in (10, 20, 30):
        history.add(events.Progress(step, 1.0, step, 0, 0))
    history.add(events.Scored(10, 10, SCORES, True))
    history.add(events.Scored(20, 20, SCORES, False))
    history.add(events.Resumed(20))
    assert [point.step for point in history.progress] == [10, 20]
    assert (len(history.validations), history.best.step) == (2, 10)
