"""How quickly the Label page answers. Each figure is a median, from input event to painted window.

python tests/benchmarks/editor.py

It draws offscreen unless QT_QPA_PLATFORM says otherwise. QT_SCALE_FACTOR=2 tries a dense screen.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import platformdirs
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from sqlalchemy import insert, select
from verdicts import judge

from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.records import NewBox
from darkloom.project.schema import PictureRow
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, RotatedBox, ShapeKind
from darkloom_app.background import wait_for_threads
from darkloom_app.startup.application import TURN_S
from darkloom_app.window import MainWindow

WIDTH, HEIGHT = 4000, 3000
PICTURES = 9
"""Too few to start a background run, which has a benchmark of its own."""
PACE_S = 1.0
FRAME_MS = round(1000 / 60, 1)
LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def write_photos(folder):
    """Blotches with grain, which cost about as much to decode as a phone's photos."""
    random = np.random.default_rng(0)
    folder.mkdir()
    blotches = cv2.resize(random.integers(0, 240, (150, 200, 3), np.uint8), (WIDTH, HEIGHT))
    photo = blotches + random.integers(0, 12, (HEIGHT, WIDTH, 1), np.uint8)
    for n in range(PICTURES):
        cv2.imwrite(str(folder / f"{n}.jpg"), np.roll(photo, 400 * n, axis=1))
    (folder / "classes.txt").write_text("nut\nbolt\nwasher\nscrew\n")


def shape_in(box, kind):
    """A polygon has 32 corners, as an outline by hand or from a mask may."""
    if kind == ShapeKind.ROTATED:
        return RotatedBox(*box.centre, box.width, box.height * 0.6, 30)
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    ring = np.stack([np.cos(angles) * box.width, np.sin(angles) * box.height], axis=1) / 2
    return Polygon.from_parts([[ring + box.centre]]) if kind == ShapeKind.POLYGON else box


def make_project(folder, photos, boxes=0, rows=0, kind=ShapeKind.BOX):
    """`boxes` go on the first picture. `rows` are pictures that are listed, but never shown."""
    with Project.create(folder) as project:
        import_source(project, photos)
        first, classes = project.pictures()[0].id, [info.id for info in project.classes()]
        places = (Box.around(50 + n % 40 * 100, 60 + n // 40 * 120, 80, 90) for n in range(boxes))
        new = [
            NewBox.of(first, classes[n % 4], shape_in(box, kind)) for n, box in enumerate(places)
        ]
        project.apply(AddBoxes(new))
        with project.database.writing() as session:
            row = dict(session.execute(select(PictureRow.__table__)).mappings().first())
            del row["id"]
            names = (f"z{n:06}.jpg" for n in range(rows))
            if more := [row | {"name": name, "sort_key": name} for name in names]:
                session.connection().execute(insert(PictureRow), more)
    return folder


def idle(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        QApplication.processEvents()
        time.sleep(0.002)


def timed(event, is_answered=lambda: True):
    """In milliseconds."""
    start = time.perf_counter()
    event()
    while not is_answered():
        idle(0.001)
    QApplication.processEvents()
    QApplication.processEvents()  # A layout asks for its paint in the first round.
    return 1000 * (time.perf_counter() - start)


@contextmanager
def label_page(project):
    window = MainWindow()
    window.show()
    window.resize(1366, 736)
    window.activateWindow()
    timed(partial(window.open, project), lambda: window.workspace)
    window.workspace.show_page("Label")
    page = window.workspace.label
    first = int(window.workspace.document.picture_ids[0])
    timed(partial(page.show_picture, first), lambda: page.canvas.picture)
    idle(PACE_S)
    yield page
    window.close()
    wait_for_threads(60)


def judge_median(what, times, most=None):
    judge(f"{what} (ms, worst {max(times):.1f})", np.median(times), most=most)


def turn_pages(page, key):
    times, canvas = [], page.canvas
    for _ in range(PICTURES - 1):
        press = partial(QTest.keyClick, page.window().windowHandle(), key)
        times.append(timed(press, lambda old=canvas.picture: canvas.picture not in (None, old)))
        idle(PACE_S)
    return times


def drag(page, x, y, button=LEFT):
    """The times of the moves, and of the release."""
    handle, canvas = page.window().windowHandle(), page.canvas
    start = canvas.mapTo(page.window(), canvas.to_screen.map(QPointF(x, y)).toPoint())
    timed(partial(QTest.mousePress, handle, button, PLAIN, start))
    path = [start + QPoint(n, n // 2) for n in range(5, 125)]
    moves = [timed(partial(QTest.mouseMove, handle, point)) for point in path]
    return moves, [timed(partial(QTest.mouseRelease, handle, button, PLAIN, path[-1]))]


def finish_drawing(page, kind):
    """After a drag, which is all that a box needs."""
    handle, canvas = page.window().windowHandle(), page.canvas
    if kind != ShapeKind.BOX:
        point = canvas.mapTo(page.window(), canvas.to_screen.map(QPointF(2000, 2000)).toPoint())
        QTest.mouseClick(handle, LEFT, PLAIN, point)
    if kind == ShapeKind.POLYGON:
        QTest.keyClick(handle, Qt.Key.Key_Return)


def work_among(page, kind):
    press = partial(QTest.keyClick, page.window().windowHandle())
    moves, release = drag(page, 1050, 1260)
    assert len(page.canvas.shapes) == 1000 and page.window().workspace.document.can_undo
    judge_median(f"Dragging one {kind} of 1,000, a frame", moves, most=FRAME_MS)
    judge_median("  letting go, until stored and shown", release)
    selected = page.canvas.selected
    corner = selected.parts[0][0][0] if selected.outline else selected.corners[2:]
    judge_median("Dragging its corner, a frame", drag(page, *corner)[0], most=FRAME_MS)
    assert page.canvas.selected.shape.area != selected.shape.area
    press(Qt.Key.Key_W)
    judge_median("Drawing among them, a frame", drag(page, 2000, 1500)[0], most=FRAME_MS)
    finish_drawing(page, kind)
    assert len(page.canvas.shapes) == 1001
    judge_median("Panning, a frame", drag(page, 2000, 1500, Qt.MouseButton.MiddleButton)[0])
    press(Qt.Key.Key_F)
    press(Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    judge_median("Dragging all of them, a frame", drag(page, 250, 300)[0])


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    sys.setswitchinterval(TURN_S)
    app = QApplication([])
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        platformdirs.user_config_path = platformdirs.user_log_path = lambda *_, **__: home
        write_photos(photos := home / "photos")
        for title, key, rows in (
            ("Next 12-megapixel picture, by D", Qt.Key.Key_D, 0),
            ("  by Enter, which also stores an edit", Qt.Key.Key_Return, 0),
            ("  by D, among 100,000 pictures", Qt.Key.Key_D, 100_000),
        ):
            with label_page(make_project(home / f"{key} {rows}", photos, rows=rows)) as page:
                judge_median(title, turn_pages(page, key), most=30)
        for kind in ShapeKind:
            with label_page(make_project(home / kind, photos, boxes=1000, kind=kind)) as page:
                work_among(page, kind)
    app.quit()


if __name__ == "__main__":
    main()
