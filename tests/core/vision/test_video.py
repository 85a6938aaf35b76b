import threading
from types import SimpleNamespace

import pytest

from darkloom.errors import DarkloomError, FileError
from darkloom.vision import video
from darkloom.vision.video import Camera, Feed, list_cameras
from support.videos import FakeCamera, grey, write_video

PATIENCE_S = 30


@pytest.mark.parametrize("name", ["clip.avi", "données 사진 %03d.AVI"])
def test_a_file_gives_every_frame_in_order_even_to_a_slow_reader(tmp_path, name):
    levels = range(0, 240, 20)
    path = write_video(tmp_path / name, [grey(level) for level in levels], fps=500)
    frames = []
    for frame in Feed(path):
        frames.append(frame)
        threading.Event().wait(0.01)
    assert [frame.number for frame in frames] == list(range(len(levels)))
    assert [frame.pixels.mean() for frame in frames] == pytest.approx(list(levels), abs=3)


def test_a_real_video_gives_frames_of_its_size(real_data):
    frame = next(iter(Feed(real_data / "video" / "one-by-one-person-detection.mp4")))
    assert frame.pixels.shape == (432, 768, 3)


@pytest.mark.parametrize(
    ("content", "problem"),
    [(None, "cannot be read"), (b"", "is not a video"), (b"shopping list", "is not a video")],
)
def test_a_bad_file_is_named(tmp_path, content, problem):
    path = tmp_path / "clip.mp4"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(FileError, match=f"clip.mp4: {problem}"):
        list(Feed(path))


def test_cameras_are_listed_by_name_in_the_systems_order(monkeypatch):
    found = [SimpleNamespace(name="USB", index=2), SimpleNamespace(name="Built in", index=0)]
    monkeypatch.setattr(video, "enumerate_cameras", lambda backend: found)
    assert list_cameras() == [Camera("Built in", 0), Camera("USB", 2)]


def test_a_slow_reader_gets_the_cameras_newest_frame_then_hears_it_was_unplugged(monkeypatch):
    camera = FakeCamera(monkeypatch, frames=30)
    frames = iter(Feed(camera.source))
    first = next(frames)
    assert camera.released.wait(PATIENCE_S)
    newest = first if first.number == 29 else next(frames)
    assert (newest.number, newest.pixels.mean()) == (29, 29)
    with pytest.raises(DarkloomError, match="not sending pictures"):
        next(frames)


def test_a_busy_camera_is_explained(monkeypatch):
    camera = FakeCamera(monkeypatch, opens=False)
    with pytest.raises(DarkloomError, match="Close other programs"):
        list(Feed(camera.source))


def test_a_stalled_camera_is_given_up(monkeypatch):
    camera = FakeCamera(monkeypatch, frames=0, stalls=True)
    monkeypatch.setattr(video, "CAMERA_PATIENCE_S", 0.05)
    with pytest.raises(DarkloomError, match="not sending pictures"):
        list(Feed(camera.source))
    camera.wake.set()


def test_closing_frees_the_reader_while_the_camera_is_still_stalled(monkeypatch):
    camera = FakeCamera(monkeypatch, frames=0, stalls=True)
    monkeypatch.setattr(video, "CAMERA_PATIENCE_S", 10 * PATIENCE_S)
    feed = Feed(camera.source)
    reader = threading.Thread(target=lambda: list(feed))
    reader.start()
    assert camera.exhausted.wait(PATIENCE_S)
    feed.close()
    reader.join(PATIENCE_S)
    assert not reader.is_alive()
    camera.wake.set()


def test_a_reader_that_leaves_releases_the_camera(monkeypatch):
    camera = FakeCamera(monkeypatch)
    for _ in Feed(camera.source):
        break
    assert camera.released.wait(PATIENCE_S)
