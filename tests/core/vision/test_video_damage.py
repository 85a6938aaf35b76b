"""A cut or damaged video is reported after its good frames, and a healthy one never is."""

import random

import av
import pytest

from darkloom.errors import FileError
from darkloom.vision.video import Capture
from support.encoded import encode, moving

FRAMES = 60
KINDS = {
    "h264.mp4": ("libx264", {"options": {"movflags": "frag_keyframe+empty_moov"}}),
    "h264.mkv": ("libx264", {}),
    "h264.ts": ("libx264", {}),
    "h264.flv": ("libx264", {}),
    "hevc.m2ts": ("libx265", {}),
    "av1.mkv": ("libsvtav1", {}),
    "vp9.webm": ("libvpx-vp9", {}),
    "mjpeg.avi": ("mjpeg", {"pix_fmt": "yuvj420p"}),
}


@pytest.fixture(scope="module", params=KINDS)
def whole(request, tmp_path_factory):
    codec, settings = KINDS[request.param]
    path = tmp_path_factory.mktemp("whole") / request.param
    return encode(path, moving(FRAMES, 160, 96), codec, **settings)


def outcome(path, data=None):
    """How many frames there were, and what was said."""
    frames = []
    if data is not None:
        path.write_bytes(data)
    try:
        with Capture(path) as capture:
            frames.extend(capture)
    except FileError as error:
        return len(frames), error.problem
    return len(frames), ""


def test_a_whole_video_is_not_reported(whole):
    assert outcome(whole) == (FRAMES, "")


def test_a_cut_is_reported(whole, tmp_path):
    data = whole.read_bytes()
    count, problem = outcome(tmp_path / whole.name, data[: len(data) * 3 // 5 | 1])
    assert 20 < count < 50 and "cut short" in problem


@pytest.mark.parametrize("fill", [bytes, random.Random(0).randbytes], ids=["zeros", "noise"])
def test_a_lost_stretch_in_the_middle_is_reported(whole, tmp_path, fill):
    data = bytearray(whole.read_bytes())
    middle, length = len(data) // 2, len(data) // 12
    data[middle : middle + length] = fill(length)
    count, problem = outcome(tmp_path / whole.name, data)
    assert count > 20 and "damaged" in problem


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_lost_sector_within_one_frame_of_an_mp4_is_reported_with_its_time(tmp_path, codec):
    path = encode(tmp_path / "a.mp4", moving(FRAMES, 160, 96), codec)
    with av.open(path) as container:
        key = [packet for packet in container.demux() if packet.is_keyframe][3]
    data, end = bytearray(path.read_bytes()), key.pos + key.size - 100
    data[end - 512 : end] = bytes(512)
    count, problem = outcome(path, data)
    assert count == FRAMES and problem.startswith("is damaged at about 1.")


def test_a_frame_that_a_wmv_has_lost_is_reported(tmp_path):
    path = encode(tmp_path / "a.wmv", moving(9, 480, 320), "wmv2", bit_rate=10**7, gop_size=1)
    data, middle = path.read_bytes(), path.stat().st_size // 2
    assert outcome(path) == (9, "")
    count, problem = outcome(path, data[:middle] + bytes(4096) + data[middle + 4096 :])
    assert count < 9 and "damaged" in problem


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_damage_in_the_first_keyframe_of_a_camcorders_file_is_reported(tmp_path, codec):
    path = encode(tmp_path / "a.ts", moving(FRAMES, 320, 192), codec)
    data = bytearray(path.read_bytes())
    del data[188 * 12 : 188 * 18]
    assert "damaged" in outcome(path, data)[1]


def test_a_capture_that_begins_between_keyframes_is_healthy(tmp_path):
    data = encode(path := tmp_path / "a.ts", moving(FRAMES)).read_bytes()
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux()][5]
    assert outcome(path, data[start - 100 :]) == (FRAMES - 10, "")


def test_an_avi_that_was_written_to_a_pipe_is_healthy(tmp_path):
    data = encode(path := tmp_path / "a.avi", moving(9), "mpeg4").read_bytes()
    length = data.index(b"strh") + 40
    assert (
        outcome(path, data[:length] + (2**30).to_bytes(4, "little") + data[length + 4 :])[1] == ""
    )
