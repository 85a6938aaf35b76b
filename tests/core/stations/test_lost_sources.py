"""A source that is lost, or only seems to be there, is never a PASS and counts nothing."""

import logging
import threading
import time
from contextlib import contextmanager

import cv2
import pytest

from darkloom.live.regions import Region
from darkloom.stations import signal_check
from darkloom.stations.remotes import Remote
from darkloom.vision import feeds
from darkloom.vision.video import Frame, Stream
from support.servers import Publisher, has_secret, running, until
from support.videos import grey
from support.watching import block_at

LINE = Region("Line", ((0.25, 1), (0.25, 0)))


def verdict(door):
    return door.watcher.last and door.watcher.last.verdict.state


def totals(door):
    regions = door.watcher.last.totals.items()
    return {name: it["green"][:2] for name, it in regions if it}


@contextmanager
def watching(door, stream):
    """As the command and the window do."""
    feed = feeds.LiveFeed(stream)

    def read():
        for event in feed:
            if isinstance(event, Frame):
                door.watcher.process(event)
            else:
                door.watcher.interrupt(event.reason)

    (thread := threading.Thread(target=read)).start()
    try:
        yield
    finally:
        feed.close()
        thread.join()


@pytest.fixture
def with_line(station):
    return (saved := station()).changed(regions=(*saved.station.regions, LINE))


def test_a_real_stream_stalls_and_returns_at_another_size(
    start, with_line, rtsp_server, monkeypatch, capfd, caplog
):
    """The block crosses the line once in view, and again while the stream is away."""
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(feeds, "RETRY_INTERVAL_S", 0.05)
    door, left = start(with_line, is_live=True), 5
    address = Remote(rtsp_server.address, "CAMERA").with_password(lambda _: rtsp_server.password)
    camera = Publisher(rtsp_server, lambda _: block_at(left))
    with running(camera), watching(door, Stream.at(address)):
        until(lambda: verdict(door) == "pass")
        while left < 50:
            left, seen = left + 3, door.watcher.last
            until(lambda seen=seen: door.watcher.last.frame is not seen.frame)
        until(lambda: totals(door) == {"Line": (1, 0)})
        camera.flowing.clear()
        until(lambda: door.watcher.fault and door.kinds[-1] == "lost")
        assert verdict(door) == "unknown" and "closed" not in rtsp_server.log
        stalled = len(door.events)
        rtsp_server.stop()
        camera.stop()
        until(lambda: "rtsp://" in door.watcher.fault)
        assert (verdict(door), len(door.events)) == ("unknown", stalled)
        rtsp_server.start()
        camera.picture = lambda _: cv2.resize(block_at(5), (320, 240))
        camera.start()
        until(lambda: verdict(door) == "pass")
        assert door.watcher.last.size == (320, 240) and totals(door) == {"Line": (1, 0)}
        camera.picture = lambda _: cv2.resize(block_at(110), (320, 240))
        until(lambda: verdict(door) == "fail")
    assert door.kinds[stalled] == "back"
    assert not any(map(has_secret, [door.events, caplog.text, *capfd.readouterr()]))


def test_a_wrong_password_for_a_real_stream_is_explained(rtsp_server):
    address = Remote(rtsp_server.address, "CAMERA").with_password(lambda _: "s3cr but wrong")
    reason = next(iter(feeds.LiveFeed(Stream.at(address)))).reason
    assert "the password" in reason and not has_secret(reason)


@pytest.fixture
def impatient(monkeypatch):
    """Makes the watchdog bark at once, within its block."""

    @contextmanager
    def hurry():
        with monkeypatch.context() as patch:
            patch.setattr(signal_check, "LEAST_PATIENCE_S", 0)
            yield

    monkeypatch.setattr(signal_check, "LEAST_PATIENCE_S", 1000)
    return hurry


def test_a_model_that_hangs_loses_its_pass_and_must_earn_it_again(start, station, impatient):
    door, wake = start(station(), is_live=True), threading.Event()
    assert door.see_nothing().verdict.state == "pass"
    predict, hung = door.watcher.pipeline.predictor.predict, threading.Event()
    door.watcher.pipeline.predictor.predict = lambda *it: (hung.set(), wake.wait(), predict(*it))[2]
    (thread := threading.Thread(target=door.see_nothing, args=[1])).start()
    hung.wait()
    with impatient():
        until(lambda: verdict(door) == "unknown")
    wake.set()
    thread.join()
    assert verdict(door) == door.see_nothing(1).verdict.state == "unknown"
    assert door.see_nothing().verdict.state == "pass"
    door.close()
    assert door.kinds == ["pass", "lost", "back", "pass", "stop"]


@pytest.mark.parametrize("after", [110, 85, 5], ids=["same", "moved", "beyond the line"])
def test_a_stall_on_one_connection_invents_no_crossing(start, with_line, impatient, after):
    door = start(with_line, is_live=True)
    door.see_block()
    with impatient():
        until(lambda: door.watcher.fault)
    door.frames += 25
    door.see([block_at(after)] * 30)
    assert totals(door) == {"Right": (1, after == 5)}


def test_a_black_picture_is_no_empty_scene(start, station, impatient):
    door = start(station(), is_live=True)
    door.see_block()
    assert {door.see([grey(2)]).verdict for _ in range(50)} == {("unknown", signal_check.BLACK)}
    door.see_block(30)
    assert totals(door) == {"Right": (1, 0)}
    door.close()
    assert door.kinds == ["in", "fail", "lost", "back", "fail", "stop"]


def test_a_frozen_picture_loses_its_pass_until_it_moves(start, station, impatient):
    door = start(station(), is_live=True)
    assert door.see_nothing(100).verdict.state == "pass"
    assert {door.see_nothing(1).verdict for _ in range(20)} == {("unknown", signal_check.FROZEN)}
    assert door.see(grey(20 + n % 2) for n in range(1, 150)).verdict.state == "pass"


def test_the_last_frame_again_is_no_sign_of_life(start, station, impatient):
    door = start(station(), is_live=True)
    frame = door.see_nothing().frame
    door.watcher.interrupt("The camera is disconnected.")
    assert door.watcher.process(frame).verdict == ("unknown", "The camera is disconnected")
    door.watcher.process(Frame(grey(20), 99, 9.9, time.monotonic(), 1))
    assert not door.watcher.fault
