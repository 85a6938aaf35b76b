"""Only a frame that someone was shown in CVAT can be a negative."""

import pytest

from darkloom.datasets.formats import read_dataset
from support.labels import lay_out, notes_of, picture_bytes

PICTURE = picture_bytes("frame", size=(64, 48))
BOX = 'xtl="4" ytl="4" xbr="20" ybr="20"'


def task(tag="task", **fields):
    return f"<{tag}>{''.join(f'<{k}>{v}</{k}>' for k, v in fields.items())}</{tag}>"


def track(*frames, outside=None, more=""):
    shapes = [f'<box frame="{n}" outside="0" {BOX}/>' for n in frames]
    shapes += [f'<box frame="{outside}" outside="1" {BOX}/>'] if outside else []
    return f'<track label="cat" {more}>{"".join(shapes)}</track>'


def frames_read(folder, meta, tracks, numbers=range(11), inside=""):
    """A character a frame: its count of boxes if it is done, r for review, and . if unlabelled."""
    files = {f"{inside}frame_{n:06}.jpg": PICTURE for n in numbers}
    files["annotations.xml"] = f"<annotations><meta>{meta}</meta>{tracks}</annotations>"
    pictures = read_dataset(lay_out(folder, files=files)).dataset.pictures
    marks = {"unlabelled": ".", "suggested": "r"}
    return "".join(marks.get(p.status, str(len(p.annotations))) for p in pictures)


@pytest.mark.parametrize(
    ("meta", "tracks", "expected"),
    [
        (task(size=3, stop_frame=10, frame_filter="step=5"), track(0, 5, 10), "1....1....1"),
        (task(stop_frame=10, frame_filter="step=5"), track(0, outside=5), "1....0....0"),
        (task(start_frame=3, stop_frame=8, frame_filter="step=2"), track(5), "...0.1.0..."),
        (task(start_frame=2, stop_frame=6, frame_filter=""), track(3, 4), "..01100...."),
        (task("job", start_frame=4, stop_frame=8, frame_filter="step=2"), track(6), "....0.1.0.."),
        (task(size=4), track(1), "0100......."),
        (task("job", size=3, start_frame=0, stop_frame=10), track(4), "....1......"),
        ("", track(2, 5, outside=6), "001..100000"),
        ("", track(2, outside=3) + track(1, 4), "01r.1000000"),
        ("", track(0, 1).replace('"1" outside="0"', '"1.0" outside="0"'), "11000000000"),
    ],
)
def test_frames_outside_the_task_stay_unlabelled(tmp_path, meta, tracks, expected):
    assert frames_read(tmp_path, meta, tracks) == expected


def test_a_project_numbers_its_frames_on_from_task_to_task(tmp_path):
    first = task(id=1, subset="val", size=2, stop_frame=2, frame_filter="step=2")
    second = task(id=2, subset="val", size=2, start_frame=1, stop_frame=4, frame_filter="step=3")
    meta = f"<project><tasks>{first}{second}</tasks></project>"
    tracks = track(5, more='task_id="2" subset="val"')
    assert frames_read(tmp_path, meta, tracks, inside="images/val/") == "0.0..1..0.."


def test_frames_that_ffmpeg_numbered_from_1_get_their_own_boxes(tmp_path):
    meta = task(size=4, start_frame=0, stop_frame=3)
    assert frames_read(tmp_path, meta, track(1, 2), range(1, 5)) == "0110"


@pytest.mark.parametrize("inside", ["", '<tag label="indoors"/>'])
def test_a_task_without_shapes_has_no_negatives(tmp_path, inside):
    xml = f'<annotations><image id="0" name="a.jpg">{inside}</image></annotations>'
    reading = read_dataset(lay_out(tmp_path, files={"a.jpg": PICTURE, "x.xml": xml}))
    assert reading.dataset.pictures[0].status == "unlabelled"
    assert "no shapes" in notes_of(reading)[0]


@pytest.mark.parametrize(("label", "status"), [("cat", "suggested"), ("road", "done")])
def test_a_mask_of_a_class_that_has_boxes_is_not_left_as_background(tmp_path, label, status):
    shapes = f'<box label="cat" {BOX}/><mask label="{label}"/>'
    xml = f'<annotations><image id="0" name="a.jpg">{shapes}</image></annotations>'
    reading = read_dataset(lay_out(tmp_path, files={"a.jpg": PICTURE, "x.xml": xml}))
    assert reading.dataset.pictures[0].status == status
