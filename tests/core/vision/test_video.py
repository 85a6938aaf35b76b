import struct
from types import SimpleNamespace

import cv2
import pytest

from darkloom.errors import DarkloomError, FileError
from darkloom.vision import video
from darkloom.vision.recording import VideoWriter
from darkloom.vision.video import Camera, Capture, Stream, list_cameras, parse_source
from support.blocks import draw_blocks
from support.videos import FakeCamera, MjpegServer, grey, jpeg, write_video


@pytest.mark.parametrize("name", ["clip.avi", "données 사진 %03d.AVI"])
def test_a_file_gives_every_frame_with_its_time(tmp_path, name):
    levels = range(0, 240, 20)
    with Capture(write_video(tmp_path / name, [grey(level) for level in levels], fps=4)) as capture:
        frames = list(capture)
    assert [(frame.number, frame.seconds) for frame in frames] == [(n, n / 4) for n in range(12)]
    assert [frame.pixels.mean() for frame in frames] == pytest.approx(list(levels), abs=3)


def test_seeking_in_a_real_video_gives_the_frame_that_playing_does(real_data):
    with Capture(real_data / "video" / "one-by-one-person-detection.mp4") as capture:
        assert capture.details[:2] == (10, 1394)
        played = next(frame for frame in capture if frame.number == 77)
        capture.seek(1390)
        assert [frame.number for frame in capture] == [1390, 1391, 1392, 1393]
        capture.seek(77)
        assert (capture.read().pixels == played.pixels).all()


@pytest.mark.parametrize(
    ("content", "problem"),
    [(None, "cannot be read"), (b"", "is not a video"), (b"shopping list", "is not a video")],
)
def test_a_bad_file_is_named_and_nothing_else_is_printed(tmp_path, content, problem, capfd):
    path = tmp_path / "clip.mp4"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(FileError, match=f"clip.mp4: {problem}"):
        Capture(path)
    assert "OpenCV" not in capfd.readouterr().err


def test_a_truncated_file_gives_its_good_frames_and_then_says_so(tmp_path):
    path = write_video(tmp_path / "clip.avi", [grey(n) for n in range(100)], fps=10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with (
        pytest.raises(FileError, match=r"cut short .* at 4\.\d of 10\.0 s"),
        Capture(path) as it,
    ):
        frames.extend(it)
    assert 40 <= len(frames) < 50


@pytest.mark.parametrize("second_half", ["there", "missing", "zeros"])
def test_an_mkv_may_last_longer_than_its_frames_if_it_is_all_there(tmp_path, second_half):
    path = tmp_path / "a.mkv"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 120))
    for level in range(40):
        writer.write(grey(level))
    writer.release()
    # As with a longer sound track, the duration in milliseconds goes past the last frame.
    data = path.read_bytes().replace(struct.pack(">d", 4000), struct.pack(">d", 9000), 1)
    half = len(data) // 2
    rest = {"there": data[half:], "missing": b"", "zeros": bytes(len(data) - half)}[second_half]
    path.write_bytes(data[:half] + rest)
    with Capture(path) as capture:
        assert capture.details.length == 90
        if second_half == "there":
            assert len(list(capture)) == 40
        else:
            with pytest.raises(FileError, match="cut short"):
                list(capture)


def written_with_motion(path, count=200):
    """Its frames depend on each other, as in most videos. FFmpeg reads on past damage in those."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"XVID"), 10, (120, 90))
    for seed in range(count):
        writer.write(draw_blocks(seed)[0])
    writer.release()
    return path.read_bytes()


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
@pytest.mark.parametrize("fill", [b"\0", b"\x91", b""])
def test_damage_in_the_middle_is_told_after_the_frames_on_both_sides(tmp_path, name, fill):
    data = written_with_motion(path := tmp_path / name)
    middle, lost = len(data) // 2, len(data) // 80
    path.write_bytes(data[:middle] + fill * lost + data[middle + lost :])
    frames = []
    with pytest.raises(FileError, match=r"damaged at about 9\.\d s"), Capture(path) as capture:
        frames.extend(capture)
    assert 170 < len(frames) < 200


def test_frames_that_a_camera_dropped_and_data_that_it_appended_are_no_damage(tmp_path):
    data = bytearray(written_with_motion(path := tmp_path / "a.avi", 20))
    at = data.rindex(b"00dc", 0, data.index(b"idx1"))
    length = int.from_bytes(data[at + 4 : at + 8], "little")
    data[at + 4 : at + 16] = bytes(4) + b"JUNK" + (length - 8).to_bytes(4, "little")
    path.write_bytes(
        data[: data.index(b"idx1")] + b"JUNK" + data[data.index(b"idx1") + 4 :] + bytes(99)
    )
    with Capture(path) as capture:
        assert (len(list(capture)), capture.details.length) == (19, 20)


def test_an_mkv_that_was_written_live_states_no_sizes_and_is_whole(tmp_path):
    data = bytearray(written_with_motion(path := tmp_path / "a.mkv", 20))
    at = data.index(b"\x18\x53\x80\x67") + 4
    data[at : at + 8] = b"\x01" + b"\xff" * 7
    path.write_bytes(data.replace(struct.pack(">d", 2000), struct.pack(">d", 2200), 1))
    with Capture(path) as capture:
        assert (len(list(capture)), capture.details.length) == (20, 22)


def test_an_mp4_that_was_trimmed_without_encoding_is_not_taken_for_a_truncated_one(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 10) as writer:
        for seed in range(40):
            writer.write(draw_blocks(seed)[0])
    data = bytearray(writer.path.read_bytes())
    for box, offset in [(b"mvhd", 20), (b"tkhd", 24), (b"elst", 12)]:  # Where each has a duration.
        at = data.rindex(box) + offset
        data[at : at + 4] = (int.from_bytes(data[at : at + 4]) // 2).to_bytes(4)
    writer.path.write_bytes(data)
    with Capture(writer.path) as capture:
        assert len(list(capture)) == 20 == pytest.approx(capture.details.length, abs=2)


def test_cameras_are_listed_by_name_in_the_systems_order(monkeypatch):
    found = [SimpleNamespace(name=n, index=i, path=None) for n, i in [("USB", 2), ("Built in", 0)]]
    monkeypatch.setattr(video, "enumerate_cameras", lambda backend: found)
    assert list_cameras() == [Camera("Built in", 0), Camera("USB", 2)]
    assert (parse_source("camera").name, parse_source("Camera:2").name) == ("Built in", "USB")
    with pytest.raises(DarkloomError, match=r"no camera 1\. There are: 0 \(Built in\), 2 \(USB\)"):
        parse_source("camera:1")


def test_a_camera_tells_its_sizes_and_takes_the_one_asked_for(monkeypatch):
    camera = FakeCamera(monkeypatch)
    with Capture(Camera(camera.source.name, 0, size=(640, 480))) as capture:
        assert capture.details.sizes == camera.sizes
        assert camera.size == (640, 480)


def test_a_camera_is_found_by_name_and_no_other_is_opened_in_its_place(monkeypatch):
    camera = FakeCamera(monkeypatch)
    camera.listed = [Camera("Another", 0)]
    with pytest.raises(DarkloomError, match="is disconnected"):
        Capture(camera.source)
    camera.listed.append(Camera(camera.source.name, 4))
    with Capture(camera.source):
        assert camera.openings == [4]


def test_busy_and_forbidden_cameras_are_told_apart(monkeypatch):
    camera = FakeCamera(monkeypatch, opens=False)
    with pytest.raises(DarkloomError, match="Close other programs"):
        Capture(camera.source)
    monkeypatch.setattr(video, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(video.Path, "is_char_device", lambda path: True)
    monkeypatch.setattr(video.os, "access", lambda path, mode: False)
    with pytest.raises(DarkloomError, match="not allowed to use Desk"):
        Capture(camera.source)


@pytest.mark.parametrize(
    ("address", "name"),
    [
        (" RTSP://admin:secret@cam.invalid:554/live\n", "rtsp://cam.invalid:554"),
        ("rtsp://admin:my@secret@[::1]/live", "rtsp://[::1]"),
        ("http://cam.invalid/video?user=admin&pwd=secret", "http://cam.invalid"),
        ("rtsp://cam.invalid/user=admin_password=secret_channel=1", "rtsp://cam.invalid"),
        ("rtsp://admin:secret#1@cam.invalid/live", "rtsp://…"),
        ("http://cam.invalid/video?pwd=my@secret", "http://…"),
    ],
)
def test_a_streams_name_has_no_password(address, name):
    stream = parse_source(address)
    assert stream.name == name
    assert "secret" not in repr(stream) and "secret" in stream.address


@pytest.mark.parametrize(
    "address", ["admin:secret@cam.invalid", "ftp://a:secret@b.invalid", "rtsp://"]
)
def test_what_is_no_streams_address_is_refused_without_quoting_it(address):
    with pytest.raises(DarkloomError, match="must start with rtsp://") as refusal:
        Stream.at(address)
    assert "secret" not in str(refusal.value)


def test_a_stream_needs_the_right_password_and_never_prints_it(capfd):
    server = MjpegServer(lambda: jpeg(grey(90)), login="admin:secret")
    try:
        with Capture(Stream.at(server.address)) as capture:
            assert cv2.mean(capture.read().pixels)[0] == pytest.approx(90, abs=2)
        with pytest.raises(DarkloomError, match="Check the address, the password") as refusal:
            Capture(Stream.at(server.address.replace("secret", "secret2")))
    finally:
        server.kill()
    assert "secret" not in str((refusal.value, capfd.readouterr()))
