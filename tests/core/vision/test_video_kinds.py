"""Whatever a viewer shows of a video, we read the same."""

import gc
import os
import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from darkloom.errors import FileError
from darkloom.vision.video import Capture
from support.encoded import FPS, as_frame, encode, flat_frame, interlace, moving

BT709, BT601, BT2020, UNSTATED = 1, 6, 9, 2
LIMITED, FULL = 1, 2
PQ, HLG = 16, 18


def played(path):
    with Capture(path) as capture:
        return list(capture)


def difference(a, b):
    return cv2.absdiff(a, b).mean()


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.MTS", "libx264"), ("a.mpg", "mpeg2video")],
)
def test_interlaced_video_has_its_picture_and_no_combs(tmp_path, name, codec):
    fields = np.full((12, 64, 96, 3), 60, np.uint8)
    for n, field in enumerate(fields):
        field[:, 6 * n : 6 * n + 20] = 200
    woven = fields[::2].copy()
    woven[:, 1::2] = fields[1::2, 1::2]
    frames = played(encode(tmp_path / name, woven, codec, prepare=interlace, bit_rate=2 * 10**6))
    assert [frame.number for frame in frames] == list(range(6))
    for frame, both in zip(frames[1:-1], fields.reshape(6, 2, 64, 96, 3)[1:-1], strict=True):
        assert min(difference(frame.pixels, field) for field in both) < 3
    assert min(difference(woven[1], field) for field in fields) > 8


def test_seeks_in_interlaced_video_do_not_pile_up_filters(tmp_path):
    gc.collect()
    gc.disable()
    try:
        with Capture(encode(tmp_path / "a.ts", moving(12), prepare=interlace)) as capture:
            for number in range(10):
                capture.seek(number)
                capture.read()
            assert sum(type(it) is av.filter.Graph for it in gc.get_objects()) == 1
    finally:
        gc.enable()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_phones_turn_and_flip_are_obeyed(tmp_path, turns, mirrored):
    def tag(stream):  # Anticlockwise, and then the flip.
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    (picture,) = moving(1)
    (frame,) = played(encode(tmp_path / "a.mov", [picture], "qtrle", prepare=tag, pix_fmt="rgb24"))
    expected = np.rot90(picture, turns)[:, :: -1 if mirrored else 1]
    assert np.array_equal(frame.pixels, expected)


def test_frames_with_a_colour_profile_are_read(tmp_path):
    (picture,), profile = moving(1), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    Image.fromarray(picture[..., ::-1]).save(tmp_path / "a.png", icc_profile=profile.tobytes())
    with av.open(tmp_path / "a.png") as still:
        frames = list(still.decode())
    video = encode(tmp_path / "a.mov", frames * 3, "png", pix_fmt="rgb24")
    assert b"iCCP" in video.read_bytes()
    assert [difference(frame.pixels, picture) for frame in played(video)] == [0, 0, 0]


@pytest.mark.parametrize(("turns", "shape"), [(0, (64, 128)), (1, (128, 64))])
def test_wide_pixels_become_square(tmp_path, turns, shape):
    path = encode(
        tmp_path / "a.mp4",
        moving(1),
        sample_aspect_ratio=Fraction(4, 3),
        prepare=lambda stream: stream.set_display_rotation(90 * turns),
    )
    assert played(path)[0].pixels.shape[:2] == shape


def codes(bgr, red_share, blue_share, is_full, bits):
    """By the formulas of ITU-T H.273."""
    blue, green, red = np.array(bgr) / 255
    y = red_share * red + blue_share * blue + (1 - red_share - blue_share) * green
    chroma = np.array([(blue - y) / (1 - blue_share), (red - y) / (1 - red_share)]) / 2
    yuv = [255 * y, *(128 + 255 * chroma)] if is_full else [16 + 219 * y, *(128 + 224 * chroma)]
    return [code * 2 ** (bits - 8) for code in yuv]


@pytest.mark.parametrize(
    ("stated", "shares", "range_", "size", "bits"),
    [
        (BT709, (0.2126, 0.0722), LIMITED, (96, 64), 8),
        (BT709, (0.2126, 0.0722), FULL, (96, 64), 8),
        (BT709, (0.2126, 0.0722), LIMITED, (96, 64), 10),
        (BT601, (0.299, 0.114), FULL, (1280, 64), 8),
        (BT2020, (0.2627, 0.0593), LIMITED, (96, 64), 10),
        (UNSTATED, (0.299, 0.114), LIMITED, (96, 64), 8),
        (UNSTATED, (0.2126, 0.0722), LIMITED, (1280, 64), 8),
    ],
)
def test_colours_follow_the_matrix_range_and_depth(tmp_path, stated, shares, range_, size, bits):
    frame = flat_frame(*codes((30, 200, 60), *shares, range_ == FULL, bits), size, bits)
    frame.colorspace, frame.color_range = stated, range_
    tags = {"colorspace": stated, "color_range": range_, "pix_fmt": frame.format.name}
    pixels = played(encode(tmp_path / "a.mp4", [frame], **tags))[0].pixels
    assert pixels[32, 48].tolist() == pytest.approx([30, 200, 60], abs=3)


@pytest.mark.parametrize("curve", [PQ, HLG])
def test_a_grey_card_in_hdr_is_as_bright_as_in_ordinary_video(tmp_path, curve):
    """BT.2408 gives a signal of 38% for it on both curves, at 26 of white paper's 203 nits."""
    frame = flat_frame(64 + 876 * 0.38, 512, 512, bits=10)
    tags = {"color_trc": curve, "colorspace": BT2020, "pix_fmt": "yuv420p10le"}
    pixels = played(encode(tmp_path / "a.mp4", [frame], **tags))[0].pixels
    assert pixels[32, 48].tolist() == pytest.approx([255 * (26 / 203) ** (1 / 2.4)] * 3, abs=5)


KINDS = [
    ("a.mp4", "libx264", {}),
    ("a.avi", "libx264", {}),
    ("a.h264", "libx264", {}),
    ("a.ts", "libx264", {"prepare": interlace}),
    ("a.mkv", "libx265", {}),
    ("a.webm", "libvpx-vp9", {}),
    ("a.mp4", "libsvtav1", {}),
    ("a.vob", "mpeg2video", {"max_b_frames": 2}),
    ("a.avi", "mpeg4", {"max_b_frames": 2}),
    ("a.wmv", "wmv2", {}),
]


@pytest.mark.parametrize(("name", "codec", "settings"), KINDS)
def test_frames_come_in_order_and_a_seek_gives_the_one_that_playing_does(
    tmp_path, name, codec, settings
):
    pictures = moving(35)
    frames = played(path := encode(tmp_path / name, pictures, codec, **settings))
    nearest = [np.argmin([difference(it.pixels, each) for each in pictures]) for it in frames]
    assert nearest == [frame.number for frame in frames] == list(range(35))
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(35) / FPS, abs=0.005)
    with Capture(path) as capture:
        for number in (34, 11, 10, 29, 0, 21):
            capture.seek(number)
            sought = capture.read()
            assert (sought.number, sought.seconds) == (number, pytest.approx(number / FPS))
            assert (sought.pixels == frames[number].pixels).all()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_varying_rate_keeps_each_frames_time_and_number(tmp_path, name):
    ticks = [*range(20), *range(20, 120, 5)]
    frames = played(path := encode(tmp_path / name, moving(40), ticks=ticks))
    assert [frame.seconds * FPS for frame in frames] == pytest.approx(ticks)
    with Capture(path) as capture:
        capture.seek(33)
        sought = capture.read()
    assert (sought.seconds, sought.pixels.tobytes()) == (3.4, frames[33].pixels.tobytes())


def test_joined_recordings_keep_their_own_sizes_and_time_goes_on(tmp_path):
    parts = [encode(tmp_path / "a.ts", moving(15, width)).read_bytes() for width in (96, 48)]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    frames = played(tmp_path / "a.ts")
    assert [frame.pixels.shape[1] for frame in frames] == [96] * 15 + [48] * 15
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(30) / FPS)


def with_cover(path, pictures):
    with av.open(path, "w") as output:
        cover = output.add_stream("mjpeg", width=192, height=128, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        film = output.add_stream("mpeg4", FPS, width=96, height=64)
        sound = output.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 24000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        tracks = {cover: moving(1, 192, 128), film: pictures}
        for stream, frames in tracks.items():
            for frame in [*map(as_frame, frames), None]:
                output.mux(stream.encode(frame))
        output.mux([*sound.encode(silence), *sound.encode(None)])
    return path


def test_a_cover_is_not_the_video_and_longer_sound_is_no_cut(tmp_path):
    frames = played(with_cover(tmp_path / "a.mp4", moving(5)))
    assert [frame.pixels.shape for frame in frames] == [(64, 96, 3)] * 5
    with pytest.raises(FileError, match="is not a video"):
        played(with_cover(tmp_path / "song.mp4", []))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
@pytest.mark.parametrize("name", ["12:30:05.mp4", "concat:a|b.mp4", "%d%s?.mp4", b"caf\xe9.mp4"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = encode(tmp_path / "draft.mp4", moving(3)).rename(os.fsdecode(name))
    assert len(played(path)) == 3


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_does_not_lead_to_the_files_that_it_names(tmp_path, name, text):
    encode(tmp_path / "other.ts", moving(3))
    (tmp_path / name).write_text(text)
    with pytest.raises(FileError, match="is not a video"):
        played(tmp_path / name)


def test_without_pyav_the_video_is_named_with_the_remedy(tmp_path):
    script = """if True:
        import sys, pathlib
        sys.modules["av"] = None
        from darkloom.vision import recording, video
        video.Capture(pathlib.Path(sys.argv[1]))"""
    path = encode(tmp_path / "a.mp4", moving(1))
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert "a.mp4: needs PyAV" in done.stderr and "pip install av" in done.stderr


@pytest.mark.parametrize(("limit", "stretch"), [(96 * 64 - 1, 1), (96 * 64, 2)])
def test_a_frame_past_the_limit_for_pictures_is_refused(tmp_path, monkeypatch, limit, stretch):
    path = encode(tmp_path / "a.mp4", moving(2), sample_aspect_ratio=Fraction(stretch))
    monkeypatch.setattr("darkloom.vision.ffmpeg.display.MAX_PIXELS", limit)
    with pytest.raises(FileError, match="frames of more than the limit of 250 megapixels"):
        played(path)
