"""Videos of the kinds that cameras and editors make, encoded with PyAV."""

from fractions import Fraction

import av
import cv2
import numpy as np

FPS = 25
_QUICK = {
    "libx264": {"preset": "veryfast", "crf": "12"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:crf=12"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"preset": "12"},
}


def moving(count, width=96, height=64):
    """A texture that slides, so that each frame depends on others and is like no other."""
    cells = np.random.default_rng(0).integers(0, 256, (height // 4, width // 2, 3), np.uint8)
    wide = cv2.resize(cells, (2 * width, height), interpolation=cv2.INTER_CUBIC)
    return [np.roll(wide, -2 * n, 1)[:, :width].copy() for n in range(count)]


def encode(
    path, pictures, codec="libx264", *, ticks=None, muxer=None, options=None, prepare=None, **tags
):
    """Of BGR pictures or ready frames. `ticks` are their times, and `tags` the encoder's fields."""
    frames = [as_frame(it) for it in pictures]
    with path.open("wb") as file, av.open(file, "w", muxer, container_options=options) as output:
        stream = output.add_stream(codec, FPS, _QUICK.get(codec, {}))
        usual = {"width": frames[0].width, "height": frames[0].height, "pix_fmt": "yuv420p"}
        for name, value in (usual | {"gop_size": 10, "thread_count": 1} | tags).items():
            setattr(stream.codec_context, name, value)
        if prepare:
            prepare(stream)
        for tick, frame in zip(ticks or range(len(frames)), frames, strict=True):
            frame.pts, frame.time_base = tick, Fraction(1, FPS)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def as_frame(picture):
    is_ready = isinstance(picture, av.VideoFrame)
    return picture if is_ready else av.VideoFrame.from_ndarray(picture, "bgr24")


def flat_frame(y, u, v, size=(96, 64), bits=8):
    """Of these very codes, with no conversion that could share a mistake with the reader."""
    frame = av.VideoFrame(*size, "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, code in zip(frame.planes, (y, u, v), strict=True):
        np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16)[:] = round(code)
    return frame


def interlace(stream):
    stream.codec_context.options = {**stream.codec_context.options, "flags": "+ildct+ilme"}
