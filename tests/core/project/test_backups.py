import shutil
import sys
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from darkloom.errors import Cancelled, DamagedDatabase, FileError
from darkloom.project import backups, database, library, upgrading
from darkloom.project.backups import Occasion, back_up, list_backups
from darkloom.project.edits import AddClass
from darkloom.project.edits.class_edits import DeleteClass
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.restoring import restore
from darkloom.project.window_lock import WindowLock
from darkloom.vision.boxes import Box
from support.disks import all_bytes, dump, run_sql, spoil_table
from support.edits import add_box
from support.labels import boxes_of, lay_out, project_of
from support.swatches import sorted_swatches

LABELS = {"a.jpg": [("dog", 256, 192, 384, 288)], "b.jpg": []}
NOW = database.FORMAT_VERSION
REVISION = f"""
import sqlalchemy as sa
from alembic import op
revision, down_revision = "{NOW + 1}", "{NOW}"
def upgrade():
    for name in ("pictures", "classes"):
        options = dict(recreate="always", table_kwargs=dict(sqlite_autoincrement=True))
        with op.batch_alter_table(name, **options) as table:
            table.add_column(sa.Column("remark", sa.String))
"""


@pytest.fixture
def path(tmp_path):
    """Of a closed project's database."""
    files = {"a.txt": "1 .5 .5 .2 .2", "classes.txt": "cat\ndog"}
    with project_of(tmp_path / "p #1?", lay_out(tmp_path / "in", *LABELS, files=files)) as project:
        return project.database.path


@pytest.fixture
def next_revision(tmp_path, monkeypatch):
    def install(last_line="pass"):
        folder = shutil.copytree(upgrading.MIGRATIONS, tmp_path / "migrations")
        (folder / "versions/next.py").write_text(f"{REVISION}    {last_line}\n")
        monkeypatch.setattr(upgrading, "MIGRATIONS", folder)
        monkeypatch.setattr(database, "FORMAT_VERSION", NOW + 1)

    return install


def edit(path, change):
    with Project.open(path) as project:
        return project.apply(change)


def labels(path):
    with Project.open(path) as project:
        return boxes_of(project.dataset())


def test_a_migration_comes_after_a_backup_and_keeps_rows_and_ids(path, next_revision):
    edit(path, edit(path, AddClass("bird")).undo)
    before = dump(path)
    next_revision()
    assert labels(path) == LABELS
    assert run_sql(path, "SELECT remark FROM pictures") == [(None,)] * 2
    assert edit(path, AddClass("fish")).touched.created == [4]
    [backup] = list_backups(path.parent)
    assert backup.occasion == Occasion.UPDATE and dump(backup.path) == before

    edit(path, DeleteClass(2))
    restore(path.parent, backup)
    assert labels(path) == LABELS and dump(backup.path) == before


@pytest.mark.parametrize(
    "fault", ["1 / 0", "op.execute('DELETE FROM pictures')", "op.execute('?!')"]
)
def test_a_failed_migration_changes_nothing_however_often_it_is_tried(path, next_revision, fault):
    before = dump(path)
    next_revision(fault)
    for _ in range(2):
        with pytest.raises(FileError, match=r"could not be updated .* is as it was"):
            Project.open(path)
    assert [dump(path)] == [dump(backup.path) for backup in list_backups(path.parent)] == [before]


def test_there_is_no_migration_without_a_backup(path, next_revision):
    before = dump(path)
    (path.parent / "backups").write_text("in the way")
    next_revision()
    with pytest.raises(FileError, match="backups"):
        Project.open(path)
    assert dump(path) == before


def test_an_open_project_that_a_newer_version_migrates_takes_no_more_edits(
    path, next_revision, monkeypatch
):
    with Project.open(path) as older:
        next_revision()
        Project.open(path).close()
        monkeypatch.setattr(database, "FORMAT_VERSION", NOW)
        for _ in range(2):
            with pytest.raises(FileError, match="newer Darkloom"):
                older.apply(AddClass("bird"))


def test_only_a_changed_project_is_backed_up_again_and_an_edit_under_way_is_left_out(path):
    with Project.open(path) as project:
        back_up(path)
        project.apply(add_box(2, 1, Box(900, 900, 999, 999)))  # Outside, so it changes nothing.
        back_up(path)
        project.apply(add_box(2, 1, Box(1, 2, 30, 40)))
        with project.database.writing() as session:
            session.connection().exec_driver_sql("DELETE FROM boxes")
            back_up(path)
    assert [backup.counts() for backup in list_backups(path.parent)] == [(2, 2), (2, 1)]


def test_recent_and_daily_backups_are_kept_within_a_size(path, monkeypatch):
    def kept():
        return [backup.number for backup in list_backups(path.parent)]

    back_up(path, Occasion.RESTORE)
    [first] = list_backups(path.parent)
    for number in range(2, 50):  # Four a day, in the future, as if the clock had been put back.
        time = datetime(2200, 1, 1) + timedelta(hours=6 * (number - 2))
        name = f"{number} {time:%Y-%m-%d %H.%M} automatic.db"
        shutil.copy(first.path, first.path.with_name(name))
    (first.path.parent / "mine.db").touch()
    edit(path, AddClass("bird"))
    back_up(path)
    assert kept() == [50, 49, 48, 47, 46, 45, 41, 37, 33, 29, 25, 21, 17, 1]
    for number, (room_for, expected) in enumerate([(3.5, [51, 50, 49, 1]), (0, [52, 49, 1])]):
        monkeypatch.setattr(backups, "MOST_MB", room_for * first.path.stat().st_size / 1e6)
        edit(path, AddClass(str(number)))
        back_up(path)
        assert kept() == expected
    assert (first.path.parent / "mine.db").exists()


@pytest.mark.parametrize("part", ["boxes", "ix_pictures_content_hash"])
def test_a_damaged_database_is_never_backed_up(path, part):
    spoil_table(path, part)
    with pytest.raises(DamagedDatabase):
        back_up(path)
    assert list((path.parent / "backups").iterdir()) == []


def test_restoring_can_be_taken_back_reaches_other_programs_and_reuses_no_id(path):
    back_up(path)
    with Project.open(path) as command:
        command.apply(DeleteClass(2))
        command.apply(AddClass("bird"))
        present = dump(path)
        assert restore(path.parent, list_backups(path.parent)[0]) is None
        assert boxes_of(command.dataset()) == LABELS and command.database.was_changed_elsewhere()
        taken_back = list_backups(path.parent)[0]
        restore(path.parent, taken_back)
        assert taken_back.occasion == Occasion.RESTORE and dump(path) == present
        restore(path.parent, list_backups(path.parent)[-1])
        assert command.apply(AddClass("fish")).touched.created == [4]


DAMAGE = {
    "overwritten": lambda path: path.write_text("words " * 999),
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:10_000]),
    "deleted": lambda path: path.unlink(),
    "one page": lambda path: spoil_table(path, "boxes"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_database_is_set_aside_for_a_backup(path, damage):
    back_up(path)
    DAMAGE[damage](path)
    remains = [path.read_bytes()] if path.exists() else []
    with pytest.raises(DamagedDatabase, match="restore a backup"):
        labels(path.parent)
    aside = restore(path.parent, list_backups(path.parent)[0])
    assert labels(path) == LABELS
    assert list(all_bytes(aside).values()) == remains


@pytest.mark.parametrize("damage", [name for name in DAMAGE if name != "deleted"])
def test_a_damaged_backup_is_not_restored(path, damage):
    back_up(path)
    [backup] = list_backups(path.parent)
    DAMAGE[damage](backup.path)
    WindowLock(path.parent).close()
    before = all_bytes(path.parent)
    with pytest.raises(FileError, match=r"automatic\.db: is damaged"):
        restore(path.parent, backup)
    assert all_bytes(path.parent) == before


def test_nothing_is_restored_under_an_open_window(path):
    back_up(path)
    with closing(WindowLock(path.parent)), pytest.raises(FileError, match="another window"):
        restore(path.parent, list_backups(path.parent)[0])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not replace open files")
def test_no_edit_goes_to_a_file_that_a_syncing_program_has_replaced(path):
    copy = shutil.copyfile(path, path.with_name("download"))
    with Project.open(path) as project:
        copy.replace(path)
        with pytest.raises(FileError, match="replaced"):
            project.apply(AddClass("bird"))


def test_a_restore_that_is_cancelled_halfway_changes_nothing(path):
    back_up(path)
    edit(path, DeleteClass(2))
    before, reports = dump(path), iter(range(3))

    def cancel(*_):
        if next(reports) == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        restore(path.parent, list_backups(path.parent)[0], cancel)
    assert dump(path) == before


@pytest.mark.parametrize("damage", ["overwritten", "deleted"])
def test_a_folder_whose_project_is_damaged_gets_no_empty_one_instead(tmp_path, monkeypatch, damage):
    monkeypatch.setattr(library, "library_folder", lambda: tmp_path / "library")
    with library.open_folder(folder := lay_out(tmp_path / "in", "a.jpg"))[0] as project:
        back_up(project.database.path)
    DAMAGE[damage](project.database.path)
    with pytest.raises(DamagedDatabase):
        library.open_folder(folder)


def test_a_backup_counts_the_classes_of_pictures_as_labels(tmp_path):
    with Project.create(tmp_path / "p") as project:
        import_source(project, sorted_swatches(tmp_path / "in", 2), "classes")
        project.apply(DeleteClass(1))
        back_up(project.database.path)
    assert list_backups(tmp_path / "p")[0].counts() == (6, 4)
