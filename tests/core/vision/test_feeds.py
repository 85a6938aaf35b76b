import threading
import time
from itertools import islice

import pytest

from darkloom.errors import FileError
from darkloom.vision import feeds
from darkloom.vision.feeds import FeedEnded, FileFeed, Interrupted, LiveFeed
from darkloom.vision.video import Frame
from support.videos import FakeCamera, be_impatient, grey, write_video

PATIENCE_S = 30


def next_of(kind, events):
    return next(event for event in events if isinstance(event, kind))


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.avi", [grey(20 * n) for n in range(12)], fps=500)


def test_a_file_gives_every_frame_in_order_even_to_a_slow_reader(clip):
    events = [(event, time.sleep(0.01))[0] for event in islice(FileFeed(clip), 13)]
    assert events.pop() == FeedEnded()
    assert [frame.number for frame in events] == list(range(12))
    assert [frame.pixels.mean() for frame in events] == pytest.approx(range(0, 240, 20), abs=3)


def test_a_file_is_played_no_faster_than_it_was_filmed(tmp_path):
    first, *_, last = islice(FileFeed(write_video(tmp_path / "a.avi", [grey(0)] * 6, fps=20)), 6)
    assert last.captured_at - first.captured_at >= 5 / 20 - feeds._Pace.SLACK_S


def test_a_paused_or_ended_file_can_be_scrubbed_and_goes_on_from_there(clip):
    feed = FileFeed(clip)
    events = iter(feed)
    next_of(FeedEnded, events)
    feed.pause(True)
    feed.seek(4)
    frame = next(events)
    assert (frame.number, frame.take, round(frame.pixels.mean() / 20)) == (4, 1, 4)
    time.sleep(0.05)
    feed.repeat()
    assert next(events) is frame
    feed.pause(False)
    assert next(events).number == 5


def test_a_file_that_is_no_video_raises_for_the_reader(tmp_path):
    with pytest.raises(FileError, match="cannot be read"):
        list(FileFeed(tmp_path / "gone.mp4"))


def test_a_slow_reader_never_falls_behind_a_camera(monkeypatch):
    camera = FakeCamera(monkeypatch)
    events = iter(LiveFeed(camera.source))
    next(events)
    for _ in range(4):
        target = camera.sent + 10
        while camera.sent < target:
            time.sleep(0.01)
        frame = next(events)
        assert frame.number >= target - 2  # The very last may still be on its way.
        assert frame.pixels.mean() == frame.number % 256


@pytest.mark.parametrize("then", ["fails", "fails once", "repeats", "blocks"])
def test_an_unplugged_camera_is_reported_and_reopened_at_intervals(monkeypatch, then):
    be_impatient(monkeypatch)
    camera = FakeCamera(monkeypatch, frames=30, then=then)
    events, began = iter(LiveFeed(camera.source)), time.monotonic()
    try:
        assert camera.source.name in next_of(Interrupted, events).reason
        while len(camera.openings) < 4:
            assert isinstance(next(events), Interrupted)
        assert len(camera.openings) <= 2 + (time.monotonic() - began) / feeds.RETRY_INTERVAL_S
        camera.frames = 10**9
        frame = next_of(Frame, events)
        assert frame.pixels.mean() >= 30 and frame.take > 1
    finally:
        events.close()
        camera.wake.set()


def test_a_virtual_camera_with_a_still_picture_is_doubted_only_once(monkeypatch):
    be_impatient(monkeypatch)
    camera = FakeCamera(monkeypatch, frames=0, then="repeats")
    events = iter(LiveFeed(camera.source))
    assert "frozen" in next_of(Interrupted, events).reason
    first = next(events)
    while (event := next(events)).seconds < first.seconds + 3 * feeds.STALL_PATIENCE_S:
        assert event.take == first.take


def test_reads_that_hang_for_ever_do_not_multiply(monkeypatch):
    monkeypatch.setattr(feeds, "OPENING_PATIENCE_S", 0.02)
    camera = FakeCamera(monkeypatch, frames=0, then="blocks")
    events = list(islice(LiveFeed(camera.source), 3 * feeds.MOST_CONNECTIONS))
    assert all("is not sending pictures" in event.reason for event in events)
    assert 1 < len(camera.openings) <= feeds.MOST_CONNECTIONS
    camera.wake.set()


def test_closing_frees_the_reader_while_the_camera_is_still_stalled(monkeypatch):
    camera = FakeCamera(monkeypatch, frames=0, then="blocks")
    monkeypatch.setattr(feeds, "OPENING_PATIENCE_S", 10 * PATIENCE_S)
    feed = LiveFeed(camera.source)
    reader = threading.Thread(target=lambda: list(feed))
    reader.start()
    assert camera.exhausted.wait(PATIENCE_S)
    feed.close()
    reader.join(PATIENCE_S)
    assert not reader.is_alive()
    camera.wake.set()


def test_a_reader_that_leaves_releases_the_camera(monkeypatch):
    camera = FakeCamera(monkeypatch)
    for _ in LiveFeed(camera.source):
        break
    assert camera.released.wait(PATIENCE_S)
