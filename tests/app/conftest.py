import gc

import platformdirs
import pytest
from PySide6.QtCore import QSettings, Qt

from darkloom.project import library
from darkloom.runs.folder import list_runs
from darkloom.runs.monitor import RunMonitor
from darkloom.vision import video
from darkloom.vision.pictures import encode_picture
from darkloom_app.background import wait_for_threads
from darkloom_app.open_project import storing
from darkloom_app.suggestions import suggester
from support.blocks import draw_blocks
from support.user import WORKER_PATIENCE_MS, User


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A machine with empty user folders and no camera."""
    home = tmp_path / "home"
    for kind in ("documents", "config", "log"):
        folder = home / kind
        monkeypatch.setattr(platformdirs, f"user_{kind}_path", lambda *_, at=folder, **__: at)
    # Qt's file dialog keeps a history.
    QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(home))
    monkeypatch.setattr(video, "enumerate_cameras", lambda backend: [])
    monkeypatch.setattr(suggester, "INTERVAL_MS", 2**31 - 1)  # The learner never wakes.
    monkeypatch.setattr(storing, "PATIENCE_S", 60)  # Or a slow disk would bring up a dialog.
    return home


@pytest.fixture
def user(qapp, qtbot, home):
    qapp.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    user = User(qtbot)
    yield user
    if user.window:
        user.quit()
    assert wait_for_threads(WORKER_PATIENCE_MS / 1000)
    runs = [run for folder in library.library_folder().glob("*/runs") for run in list_runs(folder)]
    for run in runs:
        run.send("stop")
    qtbot.waitUntil(
        lambda: not any(RunMonitor(run).state.is_active or run.has_worker() for run in runs),
        timeout=WORKER_PATIENCE_MS,
    )
    gc.collect()  # Qt's objects must not be left for another thread to collect.


@pytest.fixture
def folder(tmp_path):
    """Eight pictures of 120 × 90 without labels: the blocks of seeds 0 to 7."""
    folder = tmp_path / "blocks"
    folder.mkdir()
    for seed in range(8):
        (folder / f"{seed}.png").write_bytes(encode_picture(draw_blocks(seed)[0], ".png"))
    return folder


@pytest.fixture
def labelled_folder(folder):
    """The same pictures, with Darknet labels for all but the last two."""
    (folder / "classes.txt").write_text("green\nblue\n")
    for seed in range(6):
        boxes = ((a.class_index, a.box.scaled(1 / 120, 1 / 90)) for a in draw_blocks(seed)[1])
        lines = (" ".join(map(str, (n, *box.centre, box.width, box.height))) for n, box in boxes)
        (folder / f"{seed}.txt").write_text("\n".join(lines))
    return folder
