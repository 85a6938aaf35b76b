import av
import numpy as np
import pytest

from darkloom.errors import FileError
from darkloom.vision.recording import VideoWriter
from support.videos import grey, read_video


def levels(path):
    return [round(frame.mean() / 40) for frame in read_video(path)]


@pytest.mark.parametrize("name", ["a.mp4", "사진 %03d.AVI", "a.mkv", "a.mov"])
def test_frames_of_any_size_are_written_and_the_file_appears_only_when_whole(tmp_path, name):
    with VideoWriter(tmp_path / name, 30000 / 1001) as writer:
        writer.write(grey(40)[:99, :101])
        writer.write(grey(80))
        assert not (tmp_path / name).exists()
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert levels(tmp_path / name) == [1, 2]
    assert read_video(tmp_path / name)[1].shape == (100, 102, 3)


def test_a_live_recording_plays_at_the_speed_of_life_without_its_outages(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 10) as writer:
        for level, seconds in enumerate([7.0, 7.4, 7.5, 600.0, 600.1], 1):
            writer.write_at(grey(40 * level), seconds)
    found = levels(tmp_path / "a.mp4")
    assert found[:6] == [1, 1, 1, 1, 2, 3] and found[-2:] == [4, 5]
    assert len(found) == pytest.approx(7 + 2 * 10, abs=1)


def test_a_source_faster_than_the_file_loses_frames_not_time(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 10) as writer:
        for n in range(100):
            writer.write_at(grey(n), n / 50)
    assert len(levels(tmp_path / "a.mp4")) == pytest.approx(20, abs=1)


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(FileError, match=r"a\.mp4: cannot be written"):
        VideoWriter(tmp_path / "gone" / "a.mp4", 30).write(grey(0))
    with pytest.raises(FileError, match=r"must end in one of \.avi"):
        VideoWriter(tmp_path / "a.gif", 30)


def test_a_recording_is_what_every_browser_plays(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 25) as writer:
        for _ in range(5):
            writer.write(np.full((99, 101, 3), (30, 200, 60), np.uint8))
    data = writer.path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")  # So it plays before all has arrived.
    with av.open(writer.path) as container:
        (stream,) = container.streams
        assert (stream.codec_tag, stream.profile, stream.pix_fmt) == ("avc1", "High", "yuv420p")
        assert (stream.width, stream.height, container.duration) == (102, 100, 200_000)
    assert read_video(writer.path)[0][50, 50].tolist() == pytest.approx([30, 200, 60], abs=3)


def test_a_varying_rate_is_kept_but_not_the_gap_of_a_seek(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 10) as writer:
        for seconds, is_jump in [(5, False), (5.04, False), (6, False), (90, True), (90.5, False)]:
            writer.write(grey(0), seconds, is_jump)
    with av.open(writer.path) as container:
        times = [frame.time for frame in container.decode()]
    assert times == pytest.approx([0, 0.04, 1, 1.1, 1.6])
