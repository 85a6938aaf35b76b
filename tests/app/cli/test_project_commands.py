import shutil

import pytest

from support.blocks import draw_blocks
from support.commands import answer, darkloom, refusal
from support.labels import BOX_FORMATS, lay_out, numbered
from support.videos import write_video


@pytest.fixture
def source(tmp_path):
    files = {f"{n}.txt": "1 .5 .5 .2 .2" for n in range(10)} | {"classes.txt": "[red]cat\n<b>dog"}
    return lay_out(tmp_path / "in", *numbered(10), files=files)


@pytest.mark.parametrize("format", BOX_FORMATS)
def test_import_export_and_import_again(tmp_path, source, format):
    assert (
        "10 pictures, 10 boxes and 2 classes" in darkloom("import", tmp_path / "p", source).stdout
    )
    darkloom("export", tmp_path / "p", tmp_path / "out", "--format", format)
    darkloom("import", tmp_path / "q", tmp_path / "out", "--format", format)
    for project in "pq":
        assert answer("info", tmp_path / project) == {
            "images": 10,
            "boxes": 10,
            "classes": ["[red]cat", "<b>dog"],
            "splits": {"train": 8, "val": 1, "test": 1},
        }
    assert "[red]cat" in darkloom("info", tmp_path / "q").stdout


def test_a_zip_is_unpacked_into_the_project_once(tmp_path, source):
    archive = shutil.make_archive(tmp_path / "my dogs", "zip", source.parent, source.name)
    shutil.rmtree(source)
    assert "10 pictures, 10 boxes" in darkloom("import", tmp_path / "p", archive).stdout
    assert "Added 0 pictures. " in darkloom("import", tmp_path / "p", archive).stdout
    assert len(list((tmp_path / "p/media").rglob("*.jpg"))) == 10


def test_a_videos_frames_are_taken_at_the_rate_asked_for(tmp_path):
    write_video(tmp_path / "still.avi", [draw_blocks(0)[0]] * 20, fps=10)
    command = "import", tmp_path / "p", tmp_path / "still.avi", "--fps"
    darkloom(*command, 0, status=2)
    assert "Added 4 " in darkloom(*command, 2, "--keep-similar", "--keep-blurred").stdout


def test_a_damaged_zip_leaves_no_project(tmp_path):
    archive = lay_out(tmp_path, files={"x.zip": "PK"}) / "x.zip"
    assert "damaged" in refusal("import", tmp_path / "p", archive)
    assert not (tmp_path / "p").exists()


def test_many_notes_of_one_kind_do_not_bury_another(tmp_path, source):
    lay_out(source, files={"0.txt": "0 1 .5 .2 .2\n" * 30 + "oops"})
    notes = darkloom("import", tmp_path / "p", source).stderr
    assert (notes.count("Clipped"), "0.txt:31" in notes, "20 more" in notes) == (10, True, True)
    assert (tmp_path / "p/import-notes.txt").read_text("utf-8").count("Clipped") == 30


def test_unread_labels_stop_the_import_and_leave_no_project(tmp_path):
    source = lay_out(tmp_path / "in", "a.jpg", files={"a.json": '{"box2d": []}'})
    assert "--format folder" in refusal("import", tmp_path / "p", source)
    assert not (tmp_path / "p").exists()
    darkloom("import", tmp_path / "p", source, "--format", "folder")


def test_a_missing_project_is_a_users_error(tmp_path):
    result = darkloom("info", tmp_path / "p", "--json", status=2)
    assert "is not a project" in result.stderr and not result.stdout


def test_class_folders_are_offered_imported_counted_and_exported(tmp_path):
    source, project = lay_out(tmp_path / "in", "train/cat/a.jpg", "val/dog/b.jpg"), tmp_path / "p"
    assert "“cat” and “dog” are classes" in (plain := darkloom("import", project, source).stdout)
    assert "again with --format classes" in plain and answer("info", project)["classes"] == []
    assert "with --format classes" in darkloom("train", project, status=2).stderr
    assert "--format" not in darkloom("import", project, source, "--format", "classes").stdout
    splits = {"train": 1, "val": 1, "test": 0}
    assert answer("info", project) == {
        "images": 2,
        "boxes": 0,
        "classes": ["cat", "dog"],
        "splits": splits,
    }
    darkloom("export", project, tmp_path / "out", "--format", "classes")
    assert (tmp_path / "out/val/dog/b.jpg").is_file()
    assert [it["kind"] for it in answer("check", project)["findings"]] == [
        "untrained_classes",
        "rare_classes",
    ]


def test_class_folders_beside_a_list_that_is_not_read_are_offered_too(tmp_path):
    listed = {"train.txt": "cat/a.jpg 0\ndog/b.jpg 1\n"}
    source = lay_out(tmp_path / "in", "cat/a.jpg", "dog/b.jpg", files=listed)
    assert "with --format classes" in darkloom("import", tmp_path / "p", source, status=2).stderr
