"""Pictures inside LabelMe's and VIA's files."""

import base64
import json

import pytest

from darkloom.errors import Cancelled
from darkloom.project import library
from darkloom.project.importing import import_source, rescan_folder
from darkloom.project.project import Project
from support.labels import boxes_of, lay_out, notes_of, picture_bytes, project_of, splits_of
from support.photos import encoded, part

DOG = ("dog", 20, 30, 80, 90)


def embedded(seed, suffix=".jpg"):
    return base64.b64encode(picture_bytes(seed, suffix)).decode()


def labelme(name, data):
    shape = {"label": "dog", "points": [DOG[1:3], DOG[3:]], "shape_type": "rectangle"}
    return json.dumps({"shapes": [shape], "imagePath": name, "imageData": data})


def test_they_are_saved_in_the_project_and_only_once(tmp_path):
    files = {
        "train/a.json": labelme("..\\..\\a.jpg", embedded("a")),
        "val/b.json": labelme("../../b.jpg", embedded("b")),
    }
    source = lay_out(tmp_path / "in", files=files)
    before = sorted(source.rglob("*"))
    with project_of(tmp_path / "project", source) as project:
        again, dataset = import_source(project, source), project.dataset()
    assert (boxes_of(dataset), again.pictures) == ({"a.jpg": [DOG], "b.jpg": [DOG]}, 0)
    assert splits_of(dataset) == {"a.jpg": "train", "b.jpg": "val"}
    assert all(p.path.is_relative_to(project.media_folder) for p in dataset.pictures)
    assert dataset.pictures[0].path.read_bytes() == picture_bytes("a")
    assert sorted(source.rglob("*")) == before


def test_a_folder_that_has_no_other_pictures_opens_the_same_project_again(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "library_folder", lambda: tmp_path / "library")
    source = lay_out(tmp_path / "in", files={"a.json": labelme("a.jpg", embedded("a"))})
    for added in (1, 0):
        project, report = library.open_folder(source)
        with project:
            assert (project.folder.name, report.pictures) == ("in", added)


def test_a_picture_beside_its_file_is_preferred_also_in_a_rescan(tmp_path):
    files = {f"{stem}.json": labelme(f"{stem}.jpg", embedded(f"{stem}.jpg")) for stem in "ab"}
    source = lay_out(tmp_path / "in", "a.jpg", files=files)
    with project_of(tmp_path / "project", source) as project:
        assert rescan_folder(project, source).notes == []
        homes = {p.path.name: p.path.parent == source for p in project.dataset().pictures}
    assert homes == {"a.jpg": True, "b.jpg": False}


@pytest.mark.parametrize(("seed", "boxes"), [("a.jpg", [1]), ("another", [0, 1])])
def test_a_namesake_in_the_project_is_labelled_only_if_it_is_the_same(tmp_path, seed, boxes):
    files = {"a.json": labelme("a.jpg", embedded(seed, ".png"))}
    with project_of(tmp_path / "project", lay_out(tmp_path / "x/photos", "a.jpg")) as project:
        import_source(project, lay_out(tmp_path / "y/work", files=files))
        assert [len(picture.annotations) for picture in project.dataset().pictures] == boxes


@pytest.mark.parametrize(("seed", "boxes"), [(1, [1]), (2, [0, 1])])
def test_a_fixed_cameras_view_of_another_part_is_not_the_same(tmp_path, seed, boxes):
    photos = lay_out(tmp_path / "x/photos", files={"a.jpg": encoded(part(1)[0])})
    data = base64.b64encode(encoded(part(seed)[0], quality=75)).decode()
    work = lay_out(tmp_path / "y/work", files={"a.json": labelme("a.jpg", data)})
    with project_of(tmp_path / "project", photos) as project:
        import_source(project, work)
        assert [len(picture.annotations) for picture in project.dataset().pictures] == boxes


def test_two_pictures_under_one_name_stay_two(tmp_path):
    files = {f"{stem}.json": labelme("image.jpg", embedded(stem)) for stem in "ab"}
    with project_of(tmp_path / "project", lay_out(tmp_path / "in", files=files)) as project:
        assert list(boxes_of(project.dataset()).values()) == [[DOG], [DOG]]


def test_via_1_embeds_a_link(tmp_path):
    shape = {"name": "rect", "x": 20, "y": 30, "width": 60, "height": 60}
    regions = [{"shape_attributes": shape, "region_attributes": {"class": "dog"}}]
    link = f"data:image/jpeg;base64,{embedded('a')}"
    item = {"filename": "a.jpg", "base64_img_data": link, "regions": regions}
    source = lay_out(tmp_path / "in", files={"x.json": json.dumps({"a": item})})
    with project_of(tmp_path / "project", source) as project:
        assert boxes_of(project.dataset()) == {"a.jpg": [DOG]}


def test_a_damaged_one_is_named(tmp_path):
    source = lay_out(tmp_path / "in", "a.jpg", files={"b.json": labelme("b.jpg", "bm8=")})
    with Project.create(tmp_path / "project") as project:
        notes = notes_of(import_source(project, source))
    assert "b.json: has a picture inside it that is damaged." in notes


def test_a_cancelled_import_leaves_none(tmp_path):
    def cancel(activity, done, total):
        if activity == "Storing":
            raise Cancelled

    source = lay_out(tmp_path / "in", files={"a.json": labelme("a.jpg", embedded("a"))})
    with Project.create(tmp_path / "project") as project, pytest.raises(Cancelled):
        import_source(project, source, on_progress=cancel)
    assert not project.media_folder.exists()
