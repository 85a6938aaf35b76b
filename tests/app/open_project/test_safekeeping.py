"""Backups, other programs and bad disks, as the window shows them."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from darkloom.files import draft_path
from darkloom.project import backups, library
from darkloom_app.background import wait_for_threads
from darkloom_app.open_project import safekeeping
from support.commands import DARKLOOM
from support.disks import all_bytes, filled, read_only, run_sql, small_disk, spoil_table
from support.labelling import start_labelling, stored
from support.user import User

FIRST, SECOND = ("cat", 10, 20, 50, 60), ("cat", 70, 20, 90, 60)


@pytest.fixture(autouse=True)
def impatience(monkeypatch):
    monkeypatch.setattr(safekeeping, "LOOK_INTERVAL_MS", 100)
    monkeypatch.setattr(safekeeping, "FIRST_BACKUP_MS", 2**31 - 1)


@pytest.fixture
def closed(user, folder):
    """The folder of a project that has one box, and a backup."""
    start_labelling(user, folder).drag(*FIRST[1:])
    project = user.project
    user.click("Projects")
    assert wait_for_threads(60)
    backups.back_up(project.database.path)
    return project.folder


def reopen(user, project):
    user.window.open(project)
    user.wait_until(lambda: user.workspace and user.project.folder == project)
    show_first_picture(user)


def show_first_picture(user):
    user.click("Label")
    user.press("A")
    user.read("1 of 8\n")


def restore_newest(user, button):
    user.will_answer(lambda dialog: user.click("Restore"))
    user.click(button)
    user.read("Restored the backup of")


def test_edits_are_backed_up_off_the_windows_thread(user, folder, monkeypatch):
    threads, back_up = set(), backups.back_up
    monkeypatch.setattr(safekeeping, "FIRST_BACKUP_MS", 0)
    monkeypatch.setattr(safekeeping, "BACKUP_INTERVAL_MS", 100)
    monkeypatch.setattr(
        backups, "back_up", lambda path: (threads.add(threading.current_thread()), back_up(path))
    )
    start_labelling(user, folder).drag(*FIRST[1:])
    found = lambda: backups.list_backups(user.project.folder)  # noqa: E731
    user.wait_until(lambda: found() and found()[0].counts() == (8, 1))
    assert threading.main_thread() not in threads and "A command" not in user.text()


def test_old_drafts_of_killed_processes_are_removed(user, closed, monkeypatch):
    monkeypatch.setattr(safekeeping, "FIRST_BACKUP_MS", 0)
    fresh, *old = (draft_path(closed / it / "x") for it in ("media", "media", "runs", "backups"))
    fresh.mkdir(parents=True)
    for draft in old:
        draft.mkdir(parents=True)
        os.utime(draft, (0, 0))
    user.window.open(closed)
    user.wait_until(lambda: not any(draft.exists() for draft in old))
    assert fresh.exists()


def test_a_backup_is_restored_and_so_is_what_it_replaced(user, closed):
    reopen(user, closed)
    user.drag(*SECOND[1:])
    for expected in ([FIRST], [FIRST, SECOND]):
        restore_newest(user, "Backups")
        show_first_picture(user)
        assert stored(user) == expected and len(user.canvas.shapes) == len(expected)
        assert not user.controls("Undo")


@pytest.mark.parametrize("is_slight", [False, True])
def test_damage_that_shows_on_opening_or_later_is_cured_from_its_message(user, closed, is_slight):
    if is_slight:
        spoil_table(closed / "darkloom.db", "sqlite_autoindex_settings_1")
    else:
        (closed / "darkloom.db").write_bytes(bytes(9000))
    user.click("blocks")
    user.read("darkloom.db: is damaged")
    restore_newest(user, "Restore a backup")
    assert "The damaged database is kept in backups" in user.text()
    assert stored(user) == [FIRST]


def test_an_edit_that_meets_damage_is_kept_on_screen_and_then_leads_to_the_backups(user, closed):
    spoil_table(closed / "darkloom.db", "sqlite_sequence")
    reopen(user, closed)
    answer_with(user, "Discard this change", seen := [])
    user.drag(*SECOND[1:])
    assert seen[0][0] == 2 and "is damaged" in seen[0][1]
    restore_newest(user, "Restore a backup")
    assert stored(user) == [FIRST]


def test_a_second_window_is_told_to_use_the_first(user, closed, qtbot):
    reopen(user, closed)
    other = User(qtbot)
    other.start()
    try:
        other.drop(closed)
        other.read("is already open in another window")
        assert other.workspace is None
        user.quit()
        other.drop(closed)
        other.read("8 pictures")
    finally:
        other.quit()


def test_the_window_follows_a_command_and_neither_loses_its_work(user, closed, folder):
    reopen(user, closed)
    user.press("D")
    user.drag(*SECOND[1:])
    user.press("D")
    (folder / "2.txt").write_text("1 .5 .5 .5 .2")
    command = [*DARKLOOM, "import", closed, folder]
    subprocess.run(command, check=True, capture_output=True)
    user.read("A command has changed this project")
    user.wait_until(lambda: [shape.caption for shape in user.canvas.shapes] == ["dog"])
    assert [stored(user, place) for place in (0, 1)] == [[FIRST], [SECOND]]
    user.press("Ctrl+Z")
    assert [stored(user, place) for place in (1, 2)] == [[], [("dog", 30, 36, 90, 54)]]


def answer_with(user, button, seen, first=lambda: None):
    def answer(dialog):
        seen.append((len(user.canvas.shapes), user.text()))
        first()
        user.click(button)

    user.will_answer(answer)


def test_on_a_full_disk_the_box_stays_on_screen_until_there_is_room(user, folder, tmp_path):
    seen = []
    with small_disk(library.library_folder()) as disk, ExitStack() as filler:
        start_labelling(user, folder).drag(*FIRST[1:])
        filler.enter_context(filled(disk))
        answer_with(user, "Try again", seen, filler.close)
        user.drag(*SECOND[1:])
        [(shapes, text)] = seen
        assert shapes == 2 and "not stored yet" in text and "the disk is full" in text
        assert stored(user) == [FIRST, SECOND]
        user.click("Projects")
        assert wait_for_threads(60)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not move open files")
def test_an_edit_is_not_stored_where_a_moved_project_used_to_be(user, closed, tmp_path):
    reopen(user, closed)
    moved, seen = shutil.copytree(closed, tmp_path / "other disk"), []
    shutil.rmtree(closed)
    user.read("has been moved, replaced or deleted")
    user.project.database._engine.dispose()  # As when background work holds every connection.
    answer_with(user, "Discard this change", seen)
    user.drag(*SECOND[1:])
    assert "not stored yet" in seen[0][1] and not closed.exists()
    assert len(user.canvas.shapes) == 1
    reopen(user, moved)
    assert stored(user) == [FIRST]


def test_a_read_only_project_can_be_looked_at_and_says_why_it_takes_no_edit(user, closed):
    before, seen = all_bytes(closed), []
    with read_only(closed):
        reopen(user, closed)
        assert "Read-only" in user.text() and len(user.canvas.shapes) == 1
        answer_with(user, "Discard this change", seen)
        user.drag(*SECOND[1:])
        assert seen[0][0] == 2 and "is read-only" in seen[0][1]
        user.click("Projects")
    assert all_bytes(closed) == before


def test_a_newer_project_is_explained_and_left_alone(user, closed):
    run_sql(closed / "darkloom.db", "UPDATE alembic_version SET version_num = '999'")
    before = all_bytes(closed)
    user.click("blocks")
    user.read("was made by a newer Darkloom")
    assert all_bytes(closed) == before and not user.controls("Restore a backup")
