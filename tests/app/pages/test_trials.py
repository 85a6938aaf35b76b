import threading
from pathlib import Path

import pytest
from PySide6.QtWidgets import QApplication, QDialog, QLabel

from darkloom.live.regions import Region
from darkloom.live.rules import Condition, Rule
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Station
from darkloom.vision.pictures import encode_picture
from darkloom_app.background import wait_for_threads
from darkloom_app.pages.live.rules.trials import run_trial
from support.panels import note_opened, open_window
from support.videos import write_video
from support.watching import BlockFinder, block_at

TRAY = Region("Tray", ((0.3, 0.1), (0.7, 0.1), (0.7, 0.9), (0.3, 0.9)))
CLEAR = Rule("Clear", (Condition("green", at_most=0),), "Tray")


@pytest.fixture
def start(user, tmp_path):
    toasts = open_window(user)

    def start(source, rule=CLEAR, load=lambda _: BlockFinder()):
        saved = SavedStation(tmp_path / "Door.toml", Station(regions=(TRAY,), rules=(rule,)))
        run_trial(user.window, toasts, saved, source, load, lambda _: saved.station.settings(0.25))

    return start


def pictured(user):
    return [it.accessibleName() for it in user.window.findChildren(QLabel) if it.pixmap()]


def test_a_video_gives_totals_verdicts_and_pictures(user, start, tmp_path, monkeypatch):
    opened = note_opened(monkeypatch)
    start(write_video(tmp_path / "belt.avi", [block_at(x) for x in range(0, 140, 4)], 10))
    user.read("Clear\nchanges of verdict\n2\n1")
    user.read("Tray\ngreen\n1\n1")
    assert [it[:11] for it in pictured(user)] == ["FAIL: Clear", "PASS: Clear", "green #1 en"]
    assert QApplication.activeModalWidget() is None
    user.click("Open report")
    user.click("Show folder")
    report, folder = map(Path, opened)
    assert (report.is_file(), report.parent, folder.parent) == (
        True,
        folder,
        tmp_path / "Door.events",
    )


def test_a_folder_with_an_unreadable_picture_says_so(user, start, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for left in (0, 70, 130):
        (folder / f"{left}.png").write_bytes(encode_picture(block_at(left), ".png"))
    (folder / "cut.png").write_bytes(b"\x89PNG")
    start(folder)
    user.read("These results are incomplete.\ncut.png")
    user.read("Clear\npictures\n2\n1")
    user.read("70.png\nFAIL: Clear")


def test_a_rule_that_cannot_be_checked_is_refused(user, start, tmp_path):
    start(tmp_path, Rule("Typo", (Condition("gren", at_most=0),)))
    user.read("The rule “Typo” cannot be checked.")


def test_cancel_stops_the_work(user, start, tmp_path):
    is_cancelled, finder, seen = threading.Event(), BlockFinder(), []
    finder.predict = lambda *frame: seen.append(frame)
    video = write_video(tmp_path / "belt.avi", [block_at(0)] * 3)
    start(video, load=lambda _: is_cancelled.wait(60) and finder)
    user.click("Cancel")
    is_cancelled.set()
    assert wait_for_threads(60)
    QApplication.processEvents()
    assert seen == user.window.findChildren(QDialog) == []
    assert not list(tmp_path.rglob("report.html"))
