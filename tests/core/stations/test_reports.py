"""Whole videos and folders, into a report."""

import re
from html import unescape
from urllib.parse import unquote

import numpy as np
import pytest
from msgspec.structs import replace

from darkloom.errors import FileError
from darkloom.live.frame_results import FrameResult
from darkloom.live.rules import Condition, Rule
from darkloom.progress import unwatched
from darkloom.stations import report as reports
from darkloom.stations.station import Webhook
from darkloom.stations.timeline import MOST_BINS, Timeline
from darkloom.stations.whole_files import try_on
from darkloom.vision.pictures import encode_picture
from darkloom.vision.video import Frame
from support.videos import grey, write_video
from support.watching import BlockFinder, ColourNamer, block_at, found, prediction_of


def tried(saved, source, model=BlockFinder):
    report = try_on(saved, source, model(), saved.station.settings(0.5), unwatched)
    return report, report.path.read_text("utf-8")


def words_of(page):
    return " ".join(unescape(re.sub(r"(?s)<style>.*</style>|<.*?>", " ", page)).split())


def pictures_of(report, page):
    return [report.path.with_name(unquote(it)) for it in re.findall(r'<img src="(.*?)"', page)]


def write_pictures(folder, pictures):
    folder.mkdir(exist_ok=True)
    for name, picture in pictures.items():
        (folder / f"{name}.png").write_bytes(encode_picture(picture, ".png"))
    return folder


@pytest.fixture
def video(tmp_path):
    frames = [*(block_at(5 * n) for n in range(28)), *[grey(20)] * 22]
    return write_video(tmp_path / "walk.avi", frames, fps=10)


def test_a_video_gets_totals_charts_and_events_with_pictures(station, video, http_receiver):
    report, page = tried(station(webhook=Webhook(http_receiver.address), clip=("fail",)), video)
    assert [it.kind for it in report.events] == ["pass", "in", "fail", "pass", "out"]
    assert [it.is_file() for it in pictures_of(report, page)] == [True] * 5
    assert report.path.with_name(unquote(re.search(r'href="([^"]*mp4)"', page)[1])).is_file()
    words = words_of(page)
    assert "50 frames" in words and "Longest stay green 1 1 1.2 s 1.2 s" in words
    assert "Right: in so far" in words and "INCOMPLETE" not in words
    assert report.path.with_name("events.csv").is_file()
    assert not http_receiver.requests and not re.search("<script|https?:", page)


def test_names_are_only_text(station, video):
    class Odd(BlockFinder):
        classes = ("<i>\"'&",)

    name, saved = '"><i>{{ 7 * 7 }}', station("a&b")
    region = replace(saved.station.regions[0], name=name)
    rule = Rule(name, (Condition(Odd.classes[0], at_most=0),), name)
    _, page = tried(saved.changed(regions=(region,), rules=(rule,), model="<i>"), video, Odd)
    assert "<i>" not in page and "a&amp;b" in page and name in unescape(page)


def test_a_cut_video_is_marked_and_ends_without_a_verdict(station, video):
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 9 // 10])
    report, page = tried(station(), video)
    assert 30 < report.frames < 50 and report.events[-1].kind == "lost"
    assert re.search(r"INCOMPLETE .*walk\.avi", words_of(page))


def test_what_is_no_video_gives_no_report(station, video):
    video.write_bytes(b"no video")
    with pytest.raises(FileError, match="is not a video"):
        tried(saved := station(), video)
    assert not list(saved.events_folder.rglob("*.html"))


def test_each_picture_of_a_folder_is_judged_by_itself(station, tmp_path):
    folder = write_pictures(tmp_path / "shots", {"a": block_at(5), "c": block_at(110)})
    (folder / "b.png").write_bytes(b"no picture")
    report, page = tried(station(clip=("fail",), snapshot=("lost",)), folder)
    seen = [(it.source, it.kind, bool(it.snapshot), it.clip) for it in report.events]
    expected = [("a.png", "pass", True), ("b.png", "lost", False), ("c.png", "fail", True)]
    assert seen == [(*it, None) for it in expected]
    assert re.search(r"2 pictures.* INCOMPLETE .*b\.png.* pictures 1 1 .* green 1", words_of(page))


def test_labels_and_earlier_snapshots_in_a_folder_are_not_judged(station, video):
    saved = station()
    folder = write_pictures(saved.path.parent, {"a": block_at(110)})
    (folder / "a.txt").write_text("0 0.75 0.5 0.125 0.17\n")
    video.rename(folder / video.name)
    for _ in range(2):
        report, page = tried(saved, folder)
        assert (report.frames, report.fault_count, len(report.notes)) == (1, 0, 1)
        assert "walk.avi: is a video" in page


def test_a_classifier_gets_a_report(station, tmp_path):
    colours = {"good": (0, 200, 0), "bad": (0, 0, 200), "unsure": (90, 100, 90)}
    folder = write_pictures(
        tmp_path / "shots", {k: grey(0) + np.uint8(it) for k, it in colours.items()}
    )
    rule = Rule("Green", (Condition(other_than="green", at_most=0),))
    report, page = tried(station().changed(regions=(), rules=(rule,)), folder, ColourNamer)
    kinds = {it.source: it.kind for it in report.events}
    assert kinds == {"good.png": "pass", "bad.png": "fail", "unsure.png": "fail"}
    assert "In view" in page and len(pictures_of(report, page)) == 3


def test_only_so_many_events_are_listed_and_only_those_get_pictures(station, tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "MOST_EVENTS", 2)
    pictures = {n: block_at(110 if n == 8 else 5) for n in range(9)}
    report, page = tried(station(), write_pictures(tmp_path / "shots", pictures))
    assert [it.kind for it in report.events] == ["pass", "pass", "fail"]
    assert sorted(report.path.parent.glob("*.jpg")) == pictures_of(report, page)
    assert "6 more are only in the log" in page


def test_a_timeline_keeps_its_size_and_loses_no_frame():
    timeline, result = (
        Timeline(0.125),
        FrameResult(Frame(grey(0), 0, 0, 0), prediction_of([found()])),
    )
    for number in range(2000):
        timeline.add(number * 60, result, 0.5)
    assert MOST_BINS / 2 <= len(timeline.bins) <= MOST_BINS
    assert sum(it.frames for it in timeline.bins) == 2000
    assert all(it.in_view == {"cat": it.frames} for it in timeline.bins)
