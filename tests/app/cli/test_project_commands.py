import json
import shutil

import cv2
import pytest
from typer.testing import CliRunner

from darkloom.datasets.formats import EXPORT_FORMATS
from darkloom_app.cli import app
from support.blocks import draw_blocks
from support.labels import lay_out, numbered


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def source(tmp_path):
    files = {f"{n}.txt": "1 .5 .5 .2 .2" for n in range(10)} | {"classes.txt": "[red]cat\n<b>dog"}
    return lay_out(tmp_path / "in", *numbered(10), files=files)


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_import_export_and_import_again(tmp_path, source, format):
    assert "10 pictures, 10 boxes and 2 classes" in run("import", tmp_path / "p", source).stdout
    assert run("export", tmp_path / "p", tmp_path / "out", "--format", format).exit_code == 0
    assert run("import", tmp_path / "q", tmp_path / "out", "--format", format).exit_code == 0
    for project in "pq":
        assert json.loads(run("info", tmp_path / project, "--json").stdout) == {
            "images": 10,
            "boxes": 10,
            "classes": ["[red]cat", "<b>dog"],
            "splits": {"train": 8, "val": 1, "test": 1},
        }
    assert "[red]cat" in run("info", tmp_path / "q").stdout


def test_a_zip_is_unpacked_into_the_project_once(tmp_path, source):
    archive = shutil.make_archive(tmp_path / "my dogs", "zip", source.parent, source.name)
    shutil.rmtree(source)
    assert "10 pictures, 10 boxes" in run("import", tmp_path / "p", archive).stdout
    assert "0 pictures, 0 boxes and 0 classes" in run("import", tmp_path / "p", archive).stdout
    assert len(list((tmp_path / "p/media").rglob("*.jpg"))) == 10


def test_a_videos_frames_are_taken_at_the_rate_asked_for(tmp_path):
    video = cv2.VideoWriter(tmp_path / "still.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (120, 90))
    for _ in range(20):
        video.write(draw_blocks(0)[0])
    video.release()
    command = "import", tmp_path / "p", tmp_path / "still.avi", "--fps"
    assert run(*command, 0).exit_code == 2
    assert "Added 4 " in run(*command, 2, "--keep-similar", "--keep-blurred").stdout


def test_a_damaged_zip_leaves_no_project(tmp_path):
    result = run("import", tmp_path / "p", lay_out(tmp_path, files={"x.zip": "PK"}) / "x.zip")
    assert (result.exit_code, "damaged" in result.stderr) == (2, True)
    assert not (tmp_path / "p").exists()


def test_many_notes_of_one_kind_do_not_bury_another(tmp_path, source):
    lay_out(source, files={"0.txt": "0 1 .5 .2 .2\n" * 30 + "oops"})
    notes = run("import", tmp_path / "p", source).stderr
    assert (notes.count("Clipped"), "0.txt:31" in notes, "20 more" in notes) == (10, True, True)
    assert (tmp_path / "p/import-notes.txt").read_text("utf-8").count("Clipped") == 30


def test_unread_labels_stop_the_import_and_leave_no_project(tmp_path):
    source = lay_out(tmp_path / "in", "a.jpg", files={"a.json": '{"box2d": []}'})
    result = run("import", tmp_path / "p", source)
    assert (result.exit_code, "--format folder" in result.stderr) == (2, True)
    assert not (tmp_path / "p").exists()
    assert run("import", tmp_path / "p", source, "--format", "folder").exit_code == 0


def test_a_missing_project_is_a_users_error(tmp_path):
    result = run("info", tmp_path / "p", "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "is not a project" in result.stderr
