"""How the window copes with large folders and projects. It needs Linux.

    python tests/benchmarks/large_projects.py [--scale 0.1] [--keep FOLDER]

Each scene is a new process that runs the real window, offscreen unless QT_QPA_PLATFORM says
otherwise. A stall is the longest time in which the window's thread handled no event.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memory import peak_mb
from verdicts import judge

NEW_PICTURES, PICTURES, BOXES_EACH, CLASSES = 10_000, 100_000, 10, 20
DIFFERENT_FILES = 100
CHOOSING_S = 2
"""Spent on the welcome screen before a project is opened."""


def build(root, scale):
    import cv2
    import numpy as np

    random = np.random.default_rng(0)

    def jpeg():
        blobs = cv2.resize(random.integers(0, 255, (6, 8, 3), np.uint8), (640, 480))
        return cv2.imencode(".jpg", blobs, [cv2.IMWRITE_JPEG_QUALITY, 60])[1].tobytes()

    (root / "new").mkdir()
    for n in range(int(NEW_PICTURES * scale)):
        (root / "new" / f"IMG_{n}.jpg").write_bytes(jpeg())
    originals = [root / f"{n}.jpg" for n in range(DIFFERENT_FILES)]
    for path in originals:
        path.write_bytes(jpeg())
    names = [f"day {n // 1000}/{n}.jpg" for n in range(int(PICTURES * scale))]
    for n, name in enumerate(names):
        (root / "large" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "large" / name).hardlink_to(originals[n % DIFFERENT_FILES])
    store_project(root, names)


def store_project(root, names):
    """Straight into the database: importing a million boxes is not what is measured."""
    from sqlalchemy import text

    from darkloom.datasets.scanning import listing_of, scan_picture
    from darkloom.progress import unwatched
    from darkloom.project.edits import AddClass, Compound
    from darkloom.project.folders import folder_id
    from darkloom.project.importing.merging import insert_staged
    from darkloom.project.project import Project
    from darkloom.project.schema import FolderRow, file_columns

    folder = root / "large"
    scans = [scan_picture(folder / name) for name in names[:DIFFERENT_FILES]]
    with Project.create(root / "project") as project:
        project.apply(Compound([AddClass(f"class {n}") for n in range(CLASSES)]))
        with project.database.writing() as session:
            id = folder_id(session, folder, project.folder)
            session.get_one(FolderRow, id).listing = listing_of(folder, unwatched)
            files = [file_columns(id, name, scans[n % len(scans)]) for n, name in enumerate(names)]
            insert_staged(session, files)
            for statement in (
                "UPDATE pictures SET is_staged = 0, status = 'done', "
                "split = CASE id % 10 WHEN 0 THEN 'val' WHEN 1 THEN 'test' ELSE 'train' END",
                f"WITH k(n) AS (SELECT 1 UNION SELECT n + 1 FROM k WHERE n < {BOXES_EACH}) "
                'INSERT INTO boxes (picture_id, class_id, "left", top, "right", bottom, crowd, '
                f"difficult) SELECT id, 1 + (id * 7 + n * n) % {CLASSES}, n * 50, id * n % 400, "
                "n * 50 + 20 + id % 90, id * n % 400 + 20 + n * 5, 0, 0 FROM pictures CROSS JOIN k",
            ):
                session.execute(text(statement))


class Scene:
    """Runs a script beside the window. The script yields conditions to wait for."""

    def __init__(self, script, root, started_at):
        from PySide6.QtCore import Qt, QTimer

        from darkloom_app.window import MainWindow

        self.root, self.started_at = root, started_at
        self.window = MainWindow()
        self.window.resize(1366, 736)
        self._steps, self._condition = script(self), lambda: True
        self._ticked_at, self._stall_s = time.perf_counter(), 0
        timer = QTimer(self.window, interval=4, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(self._tick)
        timer.start()

    def _tick(self):
        now = time.perf_counter()
        self._stall_s, self._ticked_at = max(self._stall_s, now - self._ticked_at), now
        try:
            if self._condition():
                self._condition = next(self._steps)
        except StopIteration:
            os._exit(0)
        except Exception as error:
            sys.__excepthook__(type(error), error, error.__traceback__)
            os._exit(1)

    def pause(self, seconds):
        end = time.perf_counter() + seconds
        return lambda: time.perf_counter() > end

    def forget_stalls(self):
        self._stall_s = 0

    def judge_stall(self, what):
        judge(f"{what} (ms)", 1000 * self._stall_s, most=100)
        self.forget_stalls()

    @property
    def images(self):
        return self.window.workspace.images

    def open(self, path):
        """Until the first picture has been painted."""
        self.window.open(path)
        yield lambda: self.window.workspace
        grid, cache = self.images.grid.gallery, self.window.workspace.document.thumbnails
        yield lambda: (first := grid.record(0)) and cache.get(first.file) is not None
        grid.viewport().repaint()

    def scroll(self, gallery):
        """By the wheel, and then by dragging the bar from end to end."""
        bar = gallery.verticalScrollBar()
        for place in [96 * n for n in range(60)] + [bar.maximum() * n // 60 for n in range(61)]:
            bar.setValue(place)
            yield self.pause(0.016)
        yield self.pause(0.5)

    def click_row(self, name, row):
        from darkloom_app.widgets.count_list import CountList

        tally = next(t for t in self.images.findChildren(CountList) if t.accessibleName() == name)
        tally.picked.emit(tally.entries[row])

    def settle(self, tab):
        yield lambda: tab.is_settled
        yield self.pause(0.2)


def new_folder(scene):
    yield lambda: scene.window.windowHandle().isExposed()
    scene.window.repaint()
    judge("Window up (s)", time.time() - scene.started_at, most=1)
    scene.window.warm_up()
    yield scene.pause(CHOOSING_S)
    yield from import_folder(scene, "New folder", "new")


def huge_folder(scene):
    from darkloom_app.widgets.classes_dialog import ClassesDialog

    ClassesDialog.ask = lambda _: False  # Its subfolders are only piles of pictures.
    scene.window.warm_up()
    yield scene.pause(CHOOSING_S)
    yield from import_folder(scene, "Its files as a new folder", "large")
    judge("Its files as a new folder: peak memory (MB)", peak_mb())


def import_folder(scene, title, name):
    start = time.perf_counter()
    yield from scene.open(scene.root / name)
    judge(f"{title}: first picture (s)", time.perf_counter() - start, most=0.5)
    scene.forget_stalls()
    yield scene.images.report.isVisible
    judge(f"{title}: all read, compared and split (s)", time.perf_counter() - start)
    scene.judge_stall(f"{title}: longest stall meanwhile")


def large_project(scene):
    from darkloom_app.widgets.controls import Choice

    scene.window.warm_up()
    yield scene.pause(CHOOSING_S)
    start = time.perf_counter()
    yield from scene.open(scene.root / "project")
    judge("Large project: open, to its first picture (s)", time.perf_counter() - start, most=1)
    images, grid = scene.images, scene.images.grid
    scene.forget_stalls()
    yield from scene.scroll(grid.gallery)
    scene.judge_stall("Large project: longest stall in scrolling")

    clicks = [("Classes", 3), ("Split", 1), ("Status", 0)]
    for name, row in clicks + clicks[::-1]:
        scene.click_row(name, row)
        yield from scene.settle(grid)
    order = grid.findChild(Choice)
    for row in [*range(1, order.count() - 1), 0]:  # The last would start a health check.
        order.setCurrentIndex(row)
        order.activated.emit(row)
        yield from scene.settle(grid)
    scene.judge_stall("Large project: longest stall in filtering and sorting")
    grid.gallery.selectAll()
    yield scene.pause(0.3)
    scene.judge_stall("Large project: longest stall in selecting all")

    images.show_tab("Objects")
    yield from scene.settle(images.objects)
    yield from scene.scroll(images.objects.gallery)
    scene.judge_stall("Large project: longest stall on the wall of crops")
    start = time.perf_counter()
    images.show_tab("Charts")
    yield from scene.settle(images.charts)
    judge("Large project: charts (s)", time.perf_counter() - start)
    scene.judge_stall("Large project: longest stall meanwhile")
    judge("Large project: peak memory (MB)", peak_mb(), most=500)

    start = time.perf_counter()
    images.show_tab("Health")
    yield lambda: images.checkup.is_fresh
    yield scene.pause(0.3)
    judge("Large project: health check (s)", time.perf_counter() - start)
    scene.judge_stall("Large project: longest stall meanwhile")
    judge("Large project: peak memory with the health check (MB)", peak_mb(), most=500)


def cold_start(scene):
    yield from scene.open(scene.root / "project")
    judge("`darkloom open` on it, from launch to first picture (s)", time.time() - scene.started_at)


SCENES = {scene.__name__: scene for scene in (new_folder, large_project, cold_start, huge_folder)}


def play(name, root, started_at):
    from PySide6.QtCore import qInstallMessageHandler

    import darkloom_app.cli  # noqa: F401 - as `darkloom` does
    from darkloom_app.startup.application import run_window

    qInstallMessageHandler(lambda *_: None)  # Offscreen, Qt complains at each change of layout.
    scenes = []
    run_window(lambda: scenes.append(Scene(SCENES[name], root, started_at)) or scenes[0].window)


def run_all(root, options):
    def launch(part):
        with tempfile.TemporaryDirectory() as home:
            places = dict.fromkeys(("XDG_DOCUMENTS_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), home)
            flags = [f"--keep={root}", f"--scale={options.scale}", f"--started={time.time()}"]
            bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(root / "pyc")}
            subprocess.run(
                [sys.executable, __file__, f"--part={part}", *flags],
                env={"QT_QPA_PLATFORM": "offscreen", **os.environ, **places, **bytecode},
                check=True,
            )

    if not (root / "project").exists():
        launch("build")
    launch("compile")
    pictures = int(PICTURES * options.scale)
    print(f"New folder: {int(NEW_PICTURES * options.scale):,} pictures of 640×480.")
    print(f"Large project: {pictures:,} pictures, {pictures * BOXES_EACH:,} boxes.", flush=True)
    for scene in options.only or SCENES:
        launch(scene)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1.0, help="Of the numbers of pictures.")
    parser.add_argument("--keep", type=Path, help="A folder in which to keep the data for reuse.")
    parser.add_argument("--only", choices=SCENES, action="append")
    parser.add_argument("--part", help=argparse.SUPPRESS)
    parser.add_argument("--started", type=float, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part == "build":
        build(options.keep, options.scale)
    elif options.part == "compile":  # As the first start after installing does, once.
        for module in ("cli", "startup.application", "workspace"):
            importlib.import_module(f"darkloom_app.{module}")
    elif options.part:
        play(options.part, options.keep, options.started)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            root = (options.keep or Path(scratch)).resolve()
            root.mkdir(exist_ok=True)
            run_all(root, options)


if __name__ == "__main__":
    main()
