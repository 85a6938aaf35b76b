"""The Live page's frame rate, delay and memory, with Yolo-Fastest 320 on a 720p stream.

    python tests/benchmarks/live.py [speed] [slow] [--seconds 20]
    python tests/benchmarks/live.py memory [--minutes 10]

An MJPEG server on the loopback address sends 30 frames a second, each with its number in its
pixels. Delay runs from the sending of a frame to the end of the paint that shows it, so it includes
the socket and decoding. The window is offscreen unless QT_QPA_PLATFORM says otherwise.
"""

import argparse
import os
import sys
import time
from array import array
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from memory import resident_mb
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication
from verdicts import judge

from darkloom.vision.video import Capture, Stream
from darkloom_app.background import wait_for_threads
from darkloom_app.pages.live import viewer
from darkloom_app.pages.live.pickers import ModelChoice
from darkloom_app.startup.application import TURN_S
from darkloom_app.startup.live_window import LiveWindow

sys.path.append(str(Path(__file__).parents[1]))
from support.shared import SHARED
from support.videos import MjpegServer, jpeg

CFG = SHARED / "data/models/yolo-fastest-1.1/yolo-fastest-1.1.cfg"
VIDEO = SHARED / "data/video/one-by-one-person-detection.mp4"
BITS, BIT_WIDTH = 9, 16
WARM_UP_S = 3


class Camera:
    """The real video at 720p, round and round. It remembers when each frame was last sent."""

    def __init__(self):
        with Capture(VIDEO) as capture:
            self._jpegs = [self._stamped(frame) for frame in islice(capture, 2**BITS)]
        self._numbers, self._sent_at = cycle(range(2**BITS)), [0.0] * 2**BITS

    def send(self):
        number = next(self._numbers)
        self._sent_at[number] = time.monotonic()
        return self._jpegs[number]

    def sent_at(self, pixels):
        bits = pixels[BIT_WIDTH // 2, BIT_WIDTH // 2 :: BIT_WIDTH, 1][:BITS] > 127
        return self._sent_at[int(bits @ 2 ** np.arange(BITS))]

    def _stamped(self, frame):
        picture = cv2.resize(frame.pixels, (1280, 720))
        bits = (frame.number >> np.arange(BITS)) & 1
        picture[:BIT_WIDTH, : BITS * BIT_WIDTH] = 255 * bits.repeat(BIT_WIDTH)[:, None]
        return jpeg(picture)


def slowed(predictor, times, on_frame):
    """A slower model, which really keeps the cores busy."""

    def repeat(pixels, threshold=None):
        if threshold is not None:  # The warm-up gives none, and its picture has no stamp.
            on_frame(pixels)
        return [predict(pixels, threshold) for _ in range(times)][-1]

    predict, predictor.predict = predictor.predict, repeat
    return predictor


class Session:
    """The real window on the stream, with ids shown and a line and a zone counting."""

    def __init__(self, camera, slowdown=1):
        load = viewer.load_model
        viewer.load_model = lambda *given: slowed(load(*given), slowdown, self._note_wait)
        self.delays_ms, self.waits_ms = array("f"), array("f")
        self._server, self._camera = MjpegServer(camera.send), camera
        model = ModelChoice(CFG, CFG.with_suffix(".weights"))
        self._window = LiveWindow(model, Stream.at(self._server.address), 0.25)
        self._window.resize(1366, 736)
        self._window.show()
        page, deadline = self._window.viewer, time.monotonic() + 600
        while not (page.scene and page.scene.result.prediction):
            if time.monotonic() > deadline:
                sys.exit("The window never showed a box.")
            run_for(0.2)
        viewer.load_model = load
        page.view.sketched.emit([(0.8, 1), (0.8, 0)])
        page.view.sketched.emit([(0.3, 0.1), (0.7, 0.1), (0.7, 0.9), (0.3, 0.9)])
        page.view.painted.connect(self._note)
        run_for(WARM_UP_S)

    def watch(self, seconds):
        """The frames a second that were painted, and the delay of each."""
        self.delays_ms, self.waits_ms, began = array("f"), array("f"), time.monotonic()
        run_for(seconds)
        return len(self.delays_ms) / (time.monotonic() - began), np.array(self.delays_ms)

    def close(self):
        self._window.close()
        self._server.kill()
        wait_for_threads(10)

    def _note(self, frame):
        self.delays_ms.append(self._age_ms(frame.pixels))

    def _note_wait(self, pixels):
        self.waits_ms.append(self._age_ms(pixels))

    def _age_ms(self, pixels):
        return 1000 * (time.monotonic() - self._camera.sent_at(pixels))


def run_for(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def speed(camera, options):
    session = Session(camera)
    began = time.process_time()
    fps, delays = session.watch(options.seconds)
    judge("frames painted a second, of 30 sent", fps)
    judge("the same, to the nearest frame", round(fps), least=30)
    judge("delay, median (ms)", np.median(delays), most=80)
    judge("delay, 95th percentile (ms)", np.percentile(delays, 95), most=80)
    judge(
        "processor time a frame, all threads (ms)",
        1000 * (time.process_time() - began) / len(delays),
    )
    session.close()


def slow(camera, options):
    session = Session(camera, slowdown=10)
    fps, delays = session.watch(options.seconds)
    first, _, last = (np.median(third) for third in np.array_split(delays, 3))
    judge("frames painted a second, with ten passes a frame", fps)
    judge("delay in the first third, median (ms)", first)
    judge("delay in the last third, median (ms)", last)
    judge("growth (ms), against the time between two frames", last - first, most=33)
    judge("a frame's age when the model takes it, median (ms)", np.median(session.waits_ms))
    session.close()


def memory(camera, options):
    session, sizes = Session(camera), []
    for _ in range(20):
        session.watch(3 * options.minutes)
        sizes.append(resident_mb())
    print(f"    resident MB over {options.minutes:g} minutes:", *(f"{size:.0f}" for size in sizes))
    growth = np.median(sizes[-5:]) - np.median(sizes[:5])
    judge("growth from the first quarter to the last (MB)", growth, most=10)
    session.close()


def main():
    parts = {part.__name__: part for part in (speed, slow, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="speed and slow by default; memory needs Linux")
    parser.add_argument("--seconds", type=float, default=20, help="of speed, and of slow")
    parser.add_argument("--minutes", type=float, default=10, help="of memory")
    options = parser.parse_args()
    if set(options.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    sys.setswitchinterval(TURN_S)
    app, camera = QApplication([]), Camera()
    for name in options.parts or ("speed", "slow"):
        print(name, flush=True)
        parts[name](camera, options)
    app.quit()


if __name__ == "__main__":
    main()
