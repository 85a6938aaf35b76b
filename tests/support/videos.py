"""Video files and a pretend camera, for tests."""

import threading

import cv2
import numpy as np

from darkloom.vision import video


def write_video(path, frames, fps=30):
    height, width = frames[0].shape[:2]
    draft = path.with_name("draft.avi")  # OpenCV cannot write to every name on every system.
    writer = cv2.VideoWriter(str(draft), cv2.VideoWriter.fourcc(*"MJPG"), fps, (width, height))
    for frame in frames:
        writer.write(frame)
    writer.release()
    return draft.replace(path)


def grey(level):
    return np.full((120, 160, 3), level, np.uint8)


class FakeCamera:
    """Takes the place of the system's cameras. Frame n is grey, of level n.

    After `frames` frames it is unplugged or, if it `stalls`, blocks until `wake` is set.
    """

    source = video.Camera("Desk <b>cam</b> & co", 0)

    def __init__(self, monkeypatch, frames=10**9, opens=True, stalls=False):
        self.frames, self.opens, self.stalls = frames, opens, stalls
        self.sent = 0
        self.released, self.exhausted, self.wake = (threading.Event() for _ in range(3))
        real = cv2.VideoCapture
        monkeypatch.setattr(video, "enumerate_cameras", lambda backend: [self.source])
        monkeypatch.setattr(
            cv2, "VideoCapture", lambda what, backend: self if what == 0 else real(what, backend)
        )

    def isOpened(self):
        return self.opens

    def read(self):
        if self.sent == self.frames:
            self.exhausted.set()
            if self.stalls:
                self.wake.wait()
            return False, None
        self.wake.wait(0.01)
        self.sent += 1
        return True, grey((self.sent - 1) % 256)

    def release(self):
        self.released.set()
