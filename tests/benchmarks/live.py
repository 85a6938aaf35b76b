"""The Live page's frame rate, delay and memory, with Yolo-Fastest 320 on a 720p stream.

    python tests/benchmarks/live.py [speed] [slow] [--seconds 20]
    python tests/benchmarks/live.py memory [--minutes 10]
    python tests/benchmarks/live.py shapes --run RUN [--run RUN] [--seconds 20]

`shapes` takes runs of masks or of rotated boxes, and pans over their own pictures in which they
find about ten objects. Train them on vhr10 and obb-houses-courts, with --task.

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

from darkloom.runs.folder import Run
from darkloom.runs.loading import load_model
from darkloom.runs.threshold import run_threshold
from darkloom.vision.video import Capture, Stream
from darkloom_app.background import wait_for_threads
from darkloom_app.pages.live.station import runner
from darkloom_app.pages.live.station.choices import ModelChoice
from darkloom_app.startup.application import TURN_S
from darkloom_app.startup.live_window import LiveWindow

sys.path.append(str(Path(__file__).parents[1]))
from support.shared import SHARED
from support.videos import MjpegServer, jpeg

CFG = SHARED / "data/models/yolo-fastest-1.1/yolo-fastest-1.1.cfg"
VIDEO = SHARED / "data/video/one-by-one-person-detection.mp4"
BITS, BIT_WIDTH = 9, 16
WARM_UP_S = 3
OBJECTS, SCENES, PICTURES_TRIED = 10, 8, 40


def people():
    with Capture(VIDEO) as capture:
        yield from (frame.pixels for frame in capture)


def pans(run):
    """A pixel a frame, so that tracks live on as they do in a video."""
    model, steps = load_model(run.folder), 2**BITS // SCENES
    pictures = sorted(run.dataset().pictures, key=lambda it: abs(len(it.annotations) - OBJECTS))
    scenes = [
        cv2.resize(model.read(it.path), (1280 + steps, 720)) for it in pictures[:PICTURES_TRIED]
    ]
    scenes.sort(key=lambda it: abs(len(model.predict(it)) - OBJECTS))
    for pixels in cycle(scenes[:SCENES]):
        yield from (pixels[:, left : left + 1280] for left in range(steps))


class Camera:
    """Some frames at 720p, round and round. It remembers when each was last sent."""

    def __init__(self, frames):
        self._jpegs = [self._stamped(*it) for it in enumerate(islice(frames, 2**BITS))]
        self._numbers, self._sent_at = cycle(range(2**BITS)), [0.0] * 2**BITS

    def send(self):
        number = next(self._numbers)
        self._sent_at[number] = time.monotonic()
        return self._jpegs[number]

    def sent_at(self, pixels):
        bits = pixels[BIT_WIDTH // 2, BIT_WIDTH // 2 :: BIT_WIDTH, 1][:BITS] > 127
        return self._sent_at[int(bits @ 2 ** np.arange(BITS))]

    def _stamped(self, number, pixels):
        picture = cv2.resize(pixels, (1280, 720))
        bits = (number >> np.arange(BITS)) & 1
        picture[:BIT_WIDTH, : BITS * BIT_WIDTH] = 255 * bits.repeat(BIT_WIDTH)[:, None]
        return jpeg(picture)


def slowed(predictor, times, on_frame):
    """A slower model, which really keeps the cores busy."""

    def repeat(pixels, *how):
        on_frame(pixels)
        return [predict(pixels, *how) for _ in range(times)][-1]

    predict, predictor.predict_untraced = predictor.predict_untraced, repeat
    return predictor


class Session:
    """The real window on the stream, with ids shown and a line and a zone counting."""

    def __init__(self, camera, slowdown=1, run=None):
        load = runner.load_ready
        runner.load_ready = lambda *given: slowed(load(*given), slowdown, self._note_wait)
        self.delays_ms, self.waits_ms = array("f"), array("f")
        self.outlines_drawn = 0
        self._server, self._camera = MjpegServer(camera.send), camera
        model = ModelChoice(run.folder) if run else ModelChoice(CFG, CFG.with_suffix(".weights"))
        threshold = run_threshold(run) if run else 0.25
        self._window = LiveWindow(model, Stream.at(self._server.address), threshold)
        self._window.resize(1366, 736)
        self._window.show()
        page, deadline = self._window.viewer, time.monotonic() + 600
        while not (page.scene and page.scene.result.prediction):
            if time.monotonic() > deadline:
                sys.exit("The window never showed a box.")
            run_for(0.2)
        runner.load_ready = load
        page.view.sketched.emit([(0.8, 1), (0.8, 0)])
        page.view.sketched.emit([(0.3, 0.1), (0.7, 0.1), (0.7, 0.9), (0.3, 0.9)])
        page.view.painted.connect(self._note)
        run_for(WARM_UP_S)

    def watch(self, seconds):
        """The frames a second that were painted, and the delay of each."""
        self.delays_ms, self.waits_ms, began = array("f"), array("f"), time.monotonic()
        self.outlines_drawn = 0
        run_for(seconds)
        return len(self.delays_ms) / (time.monotonic() - began), np.array(self.delays_ms)

    def close(self):
        self._window.close()
        self._server.kill()
        wait_for_threads(10)

    def _note(self, frame):
        self.delays_ms.append(self._age_ms(frame.pixels))
        self.outlines_drawn += sum(bool(it.outline) for it in self._window.viewer.view.shapes)

    def _note_wait(self, pixels):
        self.waits_ms.append(self._age_ms(pixels))

    def _age_ms(self, pixels):
        return 1000 * (time.monotonic() - self._camera.sent_at(pixels))


def run_for(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def speed(options):
    session = Session(Camera(people()))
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


def shapes(options):
    for run in map(Run.open, options.run):
        print(f"  {run.folder}, a {run.task().noun}", flush=True)
        session = Session(Camera(pans(run)), run=run)
        began = time.process_time()
        fps, delays = session.watch(options.seconds)
        spent_ms = 1000 * (time.process_time() - began)
        judge("outlines drawn a frame", session.outlines_drawn / len(delays), least=0.7 * OBJECTS)
        judge("frames painted a second, of 30 sent", fps, least=20)
        judge("delay, median (ms)", np.median(delays))
        judge("processor time a frame, all threads (ms)", spent_ms / len(delays))
        session.close()


def slow(options):
    session = Session(Camera(people()), slowdown=10)
    fps, delays = session.watch(options.seconds)
    first, _, last = (np.median(third) for third in np.array_split(delays, 3))
    judge("frames painted a second, with ten passes a frame", fps)
    judge("delay in the first third, median (ms)", first)
    judge("delay in the last third, median (ms)", last)
    judge("growth (ms), against the time between two frames", last - first, most=33)
    judge("a frame's age when the model takes it, median (ms)", np.median(session.waits_ms))
    session.close()


def memory(options):
    session, sizes = Session(Camera(people())), []
    for _ in range(20):
        session.watch(3 * options.minutes)
        sizes.append(resident_mb())
    print(f"    resident MB over {options.minutes:g} minutes:", *(f"{size:.0f}" for size in sizes))
    growth = np.median(sizes[-5:]) - np.median(sizes[:5])
    judge("growth from the first quarter to the last (MB)", growth, most=10)
    session.close()


def main():
    parts = {part.__name__: part for part in (speed, shapes, slow, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="speed and slow by default; memory needs Linux")
    parser.add_argument("--seconds", type=float, default=20, help="of each part but memory")
    parser.add_argument("--run", type=Path, action="append", default=[], help="for shapes")
    parser.add_argument("--minutes", type=float, default=10, help="of memory")
    options = parser.parse_args()
    if set(options.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    if ("shapes" in options.parts) != bool(options.run):
        parser.error("shapes and --run go together")
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    sys.setswitchinterval(TURN_S)
    app = QApplication([])
    for name in options.parts or ("speed", "slow"):
        print(name, flush=True)
        parts[name](options)
    app.quit()


if __name__ == "__main__":
    main()
