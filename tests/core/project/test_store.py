import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

from darkloom.datasets.records import Dataset, Split, Status
from darkloom.datasets.splits import TooFewLabels
from darkloom.errors import DarkloomError, FileError
from darkloom.project import database, sqlite_files, upgrading
from darkloom.project.captures import add_frame
from darkloom.project.edits import AddClass
from darkloom.project.project import Project
from darkloom.project.schema import Row
from darkloom.project.shares import is_below_a_share
from darkloom.project.training import prepare_training_set
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import read_picture
from support.disks import run_sql
from support.edits import add_box
from support.labels import lay_out, numbered, project_of


def test_the_migrations_build_the_schema(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/darkloom.db")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(upgrading.MIGRATIONS))
        command.upgrade(config, "1")
    engine.dispose()
    run_sql(tmp_path / "darkloom.db", "INSERT INTO classes (name, position) VALUES ('cat', 0)")
    with Project.open(tmp_path) as project, project.database.reading() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Row.metadata) == []
        assert [info.name for info in project.classes()] == ["cat"]
    head = ScriptDirectory(upgrading.MIGRATIONS).get_current_head()
    assert head == str(database.FORMAT_VERSION)


def test_making_and_opening_need_neither_alembic_nor_numba(tmp_path):
    code = (
        "import sys, pathlib; from darkloom.project.library import Project;"
        "Project.create(pathlib.Path(sys.argv[1])).close();"
        "Project.open(pathlib.Path(sys.argv[1])); print({'alembic', 'numba'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path]).strip() == b"set()"


def test_a_newer_project_is_refused_untouched(tmp_path):
    Project.create(tmp_path).close()
    run_sql(tmp_path / "darkloom.db", "UPDATE alembic_version SET version_num = '999'")
    before = (tmp_path / "darkloom.db").read_bytes()
    with pytest.raises(FileError, match="newer Darkloom"):
        Project.open(tmp_path)
    assert (tmp_path / "darkloom.db").read_bytes() == before


def test_what_is_not_a_project_is_refused(tmp_path):
    with pytest.raises(FileError, match="is not a project"):
        Project.open(tmp_path)
    run_sql(tmp_path / "darkloom.db", "CREATE TABLE other (x)")
    with pytest.raises(FileError, match="not a Darkloom project"):
        Project.open(tmp_path)
    (tmp_path / "darkloom.db").write_text("words " * 99)
    with pytest.raises(FileError, match="damaged"):
        Project.open(tmp_path)


def test_the_journal_suits_the_disk(tmp_path, monkeypatch):
    Project.create(tmp_path).close()
    for is_share, journal in [(False, "wal"), (True, "delete")]:
        monkeypatch.setattr(database, "is_on_a_share", lambda _, answer=is_share: answer)
        Project.open(tmp_path).close()
        assert run_sql(tmp_path / "darkloom.db", "PRAGMA journal_mode") == [(journal,)]


def test_the_nearest_mount_says_whether_it_is_a_share():
    mounts = [("/", "ext4"), ("/mnt/nas", "nfs4"), ("/mnt/nas/usb", "fuseblk")]
    answers = {"/mnt/nas/p": True, "/mnt/nas/usb/p": False, "/mnt/nasty": False}
    assert {path: is_below_a_share(Path(path), mounts) for path in answers} == answers


def test_threads_and_a_second_window_lose_no_edit(tmp_path):
    first = project_of(tmp_path / "p?%#", lay_out(tmp_path / "in", "a.jpg"))
    first.apply(AddClass("cat"))

    def draw(project):
        for n in range(10):
            project.apply(add_box(1, 1, Box(n, n, 99, 99)))
            project.summary()

    with first, Project.open(first.folder) as second, ThreadPoolExecutor(4) as pool:
        list(pool.map(draw, [first, second] * 2))
        assert len(first.boxes(1)) == 40


def test_a_project_that_stays_busy_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_files, "WAIT_FOR_WRITER_S", 0)
    with Project.create(tmp_path) as project, project.database.writing():
        assert project.classes() == []
        with pytest.raises(FileError, match="another window or command"):
            project.apply(AddClass("cat"))


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_project_finds_pictures_that_went_with_it(tmp_path, move):
    project_of(tmp_path / "old/p", lay_out(tmp_path / "old/in", "a.jpg")).close()
    move(tmp_path / "old", tmp_path / "new")
    with Project.open(tmp_path / "new/p") as project:
        assert project.pictures()[0].path == tmp_path / "new/in/a.jpg"


def test_a_project_moved_alone_is_not_fooled_by_namesakes(tmp_path):
    project_of(tmp_path / "old/p", lay_out(tmp_path / "old/in", "a.jpg")).close()
    lay_out(tmp_path / "new", "in/a.jpg")
    shutil.move(tmp_path / "old/p", tmp_path / "new/p")
    with Project.open(tmp_path / "new/p") as project:
        assert project.pictures()[0].path == tmp_path / "old/in/a.jpg"


def test_a_moved_picture_folder_can_be_pointed_out(tmp_path):
    with project_of(tmp_path / "p", old := lay_out(tmp_path / "old", "a.jpg")) as project:
        new = old.rename(tmp_path / "new")
        assert project.missing_folders() == [old]
        with pytest.raises(DarkloomError, match="does not hold"):
            project.relocate(old, tmp_path)
        project.relocate(old, new)
        assert project.pictures()[0].path == new / "a.jpg"


def test_drawing_on_three_pictures_is_enough_to_train(tmp_path):
    with project_of(tmp_path / "p", lay_out(tmp_path / "in", *numbered(30))) as project:
        project.apply(AddClass("cat"))
        with pytest.raises(TooFewLabels):
            prepare_training_set(project)
        for picture in [p for p in project.pictures() if p.split == Split.TEST]:
            project.apply(add_box(picture.id, 1, Box(1, 2, 30, 40)))
        dataset = prepare_training_set(project).dataset
        assert sorted(p.split for p in dataset.pictures) == ["train", "train", "val"]
        assert project.summary().labelled == {"train": 2, "val": 1, "test": 0}
    assert msgspec.json.decode(msgspec.json.encode(dataset), type=Dataset) == dataset


def test_a_captured_frame_never_replaces_another_and_moves_with_the_project(tmp_path):
    with Project.create(tmp_path / "p") as project:
        for grey in (50, 200):
            add_frame(project, np.full((48, 64, 3), grey, np.uint8), "../cam: 1", 7)
    with Project.open((tmp_path / "p").rename(tmp_path / "q")) as project:
        pictures = sorted(project.pictures(), key=lambda picture: picture.id)
    assert [read_picture(picture.path).mean() for picture in pictures] == [50, 200]
    assert {(p.path.parent.parent, p.status) for p in pictures} == {
        (project.media_folder, Status.UNLABELLED)
    }


def test_captured_frames_are_dealt_to_all_splits_with_their_neighbours(tmp_path):
    with Project.create(tmp_path) as project:
        for n in range(20):
            add_frame(project, np.full((8, 8, 3), 10 * n, np.uint8), "camera", 45 * n)
        splits = [picture.split for picture in project.pictures()]
        assert list(project.summary().splits.values()) == [16, 2, 2]
    assert splits[::2] == splits[1::2]
