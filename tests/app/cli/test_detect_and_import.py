"""What `detect` passes over, and what becomes of its output in a project."""

import json
from functools import partial

import pillow_heif
import pytest
from PIL import Image

from darkloom.project.edits.label_edits import FinishPicture
from darkloom.project.project import Project
from darkloom.project.sidecars import set_kept, update_sidecars
from darkloom.vision.pictures import encode_picture
from support.commands import answer, darkloom
from support.labels import lay_out
from support.videos import grey
from support.watching import block_detector, block_in_cell


@pytest.fixture
def detect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(darkloom, "detect", block_detector(tmp_path / "model"))


@pytest.fixture
def photos(tmp_path):
    pictures = {"a.png": block_in_cell(2), "b.png": block_in_cell(3), "none.png": grey(0)}
    files = {name: encode_picture(picture, ".png") for name, picture in pictures.items()}
    return lay_out(tmp_path / "photos", files=files)


def labels_in(folder):
    """For each picture, whether it is done, and each box's origin and whether it has a score."""
    with Project.open(folder) as project:
        return {
            picture.path.stem: (
                picture.status == "done",
                [(box.origin, box.score is not None) for box in project.boxes(picture.id)],
            )
            for picture in project.pictures()
        }


SUGGESTED = False, [("model", True)]


def test_phone_pictures_are_used_and_the_rest_is_named(detect, tmp_path):
    picture = Image.fromarray(block_in_cell(2))
    folder = lay_out(tmp_path / "phone", files={"c.DNG": "x", "d.jxl": "x", "a.txt": "0 .5 .5 1 1"})
    pillow_heif.from_pillow(picture).save(folder / "a.HEIC")
    picture.save(folder / "b.avif")
    result = detect("phone", "--json")
    assert [len(entry["detections"]) for entry in json.loads(result.stdout)] == [1, 1]
    assert all(name in result.stderr for name in ("c.DNG", "d.jxl", "a.txt"))
    notes = darkloom("import", "p", "phone").stderr
    assert (answer("info", "p")["images"], "c.DNG" in notes, "d.jxl" in notes) == (2, True, True)


def test_a_converted_copy_gets_the_label_file_that_its_original_would_share(detect, tmp_path):
    picture = Image.fromarray(block_in_cell(2))
    (folder := tmp_path / "phone").mkdir()
    pillow_heif.from_pillow(picture).save(folder / "a.HEIC")
    picture.save(folder / "a.png")
    result = detect("phone", "--labels", "out", "--json")
    assert len(json.loads(result.stdout)) == 2 and "a.HEIC: gets no label file" in result.stderr
    assert len((tmp_path / "out/a.txt").read_text("utf-8").split()) == 5


@pytest.mark.parametrize("out", ["photos", "photos/labels", "elsewhere"])
def test_a_models_output_comes_in_as_suggestions(detect, photos, tmp_path, out):
    detect("photos", "--labels", out)
    assert len((tmp_path / out / "a.txt").read_text("utf-8").split()) == 5
    said = [darkloom("import", "p", it).stdout for it in dict.fromkeys(["photos", out])]
    assert "2 suggestions" in "".join(said)
    assert labels_in(tmp_path / "p") == {"a": SUGGESTED, "b": SUGGESTED, "none": (False, [])}


def test_a_file_that_a_person_has_edited_gives_labels(detect, photos, tmp_path):
    detect("photos", "--labels", "photos")
    darkloom("import", "p", "photos")
    (photos / "a.txt").write_text((photos / "a.txt").read_text("utf-8") + "0 .8 .8 .1 .1\n")
    (photos / "b.txt").write_bytes((photos / "b.txt").read_bytes().replace(b"\n", b"\r\n"))
    (photos / "none.txt").write_text("0 .5 .5 .1 .1\n")
    edited = True, [("model", False), ("file", False)]
    for project in ("p", "fresh"):
        darkloom("import", project, "photos")
        expected = {"a": edited, "b": SUGGESTED, "none": (True, [("file", False)])}
        assert labels_in(tmp_path / project) == expected


def test_it_never_replaces_or_contests_a_projects_labels(detect, photos, tmp_path):
    darkloom("import", "p", lay_out(photos, files={"a.txt": "0 .5 .5 .1 .1", "b.txt": ""}))
    detect("photos", "--labels", "out")
    assert "already labelled" not in darkloom("import", "p", "out").stderr
    expected = {"a": (True, [("file", False)]), "b": (True, []), "none": (False, [])}
    assert labels_in(tmp_path / "p") == expected


@pytest.mark.parametrize("format", ["darknet", "yolo"])
def test_an_export_remembers_which_labels_a_model_proposed(detect, photos, tmp_path, format):
    detect("photos", "--labels", "photos")
    (photos / "a.txt").write_text((photos / "a.txt").read_text("utf-8") + "0 .8 .8 .1 .1\n")
    darkloom("import", "p", "photos")
    darkloom("export", "p", "out", "--format", format)
    darkloom("import", "again", "out")
    assert labels_in(tmp_path / "again")["a"] == (True, [("model", False), ("file", False)])


def test_drawn_copies_are_left_out_unless_they_are_asked_for(detect, photos):
    detect("photos", "--draw", "photos/seen")
    assert len(json.loads(detect("photos", "--json").stdout)) == 3
    assert "drawn by" in darkloom("import", "p", "photos").stderr
    darkloom("import", "q", "photos/seen")
    assert (answer("info", "p")["images"], answer("info", "q")["images"]) == (3, 3)


def test_files_kept_beside_the_pictures_follow_the_review(detect, photos, tmp_path):
    detect("photos", "--labels", "photos")
    darkloom("import", "p", "photos")
    with Project.open(tmp_path / "p") as project:
        set_kept(project, True)
        a, _, none = project.pictures()
        project.apply(FinishPicture(a.id, project.boxes(a.id)))
        project.apply(FinishPicture(none.id))
        assert update_sidecars(project).conflicts == []
        assert update_sidecars(project).changed == 0
    darkloom("import", "again", "photos")
    expected = {"a": (True, [("model", False)]), "b": SUGGESTED, "none": (True, [])}
    assert labels_in(tmp_path / "again") == expected


def test_class_names_in_a_code_page_are_asked_about_and_then_read(detect, photos, tmp_path):
    (tmp_path / "zh.txt").write_bytes("安全帽\n".encode("gbk"))
    assert "--encoding" in detect(photos, "--names", "zh.txt", status=2).stderr
    assert "安全帽" in detect(photos, "--names", "zh.txt", "--encoding", "gbk").stdout


def test_a_raw_files_thumbnail_does_not_pass_for_its_picture(detect, tmp_path):
    Image.fromarray(block_in_cell(2)).save(tmp_path / "a.NEF", "TIFF")
    assert "camera RAW" in detect("a.NEF", status=2).stderr


def test_an_export_says_that_unlabelled_pictures_are_set_aside(photos, tmp_path):
    darkloom("import", tmp_path / "p", photos)
    result = darkloom("export", tmp_path / "p", tmp_path / "out", "--format", "coco")
    assert "3 pictures are not labelled" in result.stderr
    assert json.loads((tmp_path / "out/annotations.json").read_text())["images"] == []
