"""Outlines on their way into a project, also one that was made before Darkloom had any."""

import json

import msgspec
import pytest
from sqlalchemy import delete, insert, update

from darkloom.datasets.records import Status
from darkloom.datasets.scanning import short_hash
from darkloom.project.edits import SetStatus
from darkloom.project.edits.bulk_edits import AddBoxes, ClearPictures, DeleteBoxes
from darkloom.project.importing import import_source, rescan_folder
from darkloom.project.importing.rescans import stage_first_pictures
from darkloom.project.project import Project
from darkloom.project.records import NewBox
from darkloom.project.rows import assign
from darkloom.project.schema import BoxRow, PictureRow
from darkloom.project.sidecars import set_kept, update_sidecars
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, kind_of
from support.labels import lay_out, project_of

# Each "bbox" is a pixel larger than its outline, as in many real files.
BOXES = [Box(x, 100, x + 51, 151) for x in (100, 200, 300)]
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}],
    "categories": [{"id": 1, "name": "cat"}],
    "annotations": [
        {"image_id": 1, "category_id": 1, "bbox": [x, y, 51, 51]}
        | {"segmentation": [[x, y, x + 50, y, x, y + 50]]}
        for x, y, *_ in BOXES
    ],
}
CVAT = """<annotations><image name="a.jpg" id="0">
<polygon label="cat" points="10,10;20,10;10,20" group_id="1"/>
<polygon label="cat" points="30,10;40,10;30,20" group_id="1"/>
<ellipse label="cat" cx="100" cy="100" rx="20" ry="20"/>
<mask label="cat" rle="0, 100" left="200" top="200" width="10" height="10"/>
</image></annotations>"""
PARTS = [Box(10, 10, 20, 20), Box(30, 10, 40, 20)]
TRIANGLE = "0 0.25 0.25 0.5 0.25 0.25 0.5\n"


@pytest.fixture
def source(tmp_path):
    return lay_out(tmp_path / "in", "a.jpg", files={"x.json": json.dumps(COCO)})


@pytest.fixture
def project(tmp_path, source):
    with project_of(tmp_path / "p", source) as project:
        yield project


def make_older(project, boxes, status=Status.DONE):
    """As format 3 stored its one picture: plain boxes, and a hash of those."""
    rounded = [("cat", list(map(float, box))) for box in boxes]
    known = {"imported_labels_hash": short_hash(msgspec.json.encode(rounded)), "status": status}
    rows = [{"picture_id": 1, "class_id": 1, "origin": "file", **it._asdict()} for it in boxes]
    with project.database.writing() as session:
        session.execute(delete(BoxRow))
        session.connection().execute(insert(BoxRow), rows)
        session.execute(update(PictureRow).values(known))
    return [box.id for box in project.boxes(1)]


def change(project, box_id, **columns):
    with project.database.writing() as session:
        assign(session, BoxRow, [box_id], **columns)


def shapes(project):
    return [
        (kind_of(it.outline or it.box), round((it.outline or it.box).area))
        for it in project.boxes(1)
    ]


def test_an_older_project_gets_its_outlines_back_once(project, source):
    fresh, ids = project.dataset(), make_older(project, BOXES)
    report = import_source(project, source)
    assert (project.dataset(), [box.id for box in project.boxes(1)]) == (fresh, ids)
    assert "3 boxes got their outlines back." in report.sentence and report.is_news
    again = import_source(project, source)
    assert (again.is_news, again.notes, project.dataset()) == (False, [], fresh)


def test_boxes_that_were_moved_or_deleted_stay_so(project, source):
    moved, deleted, _ = make_older(project, BOXES)
    change(project, moved, right=152)
    project.apply(DeleteBoxes([deleted]))
    report = import_source(project, source)
    assert shapes(project) == [("box", 52 * 51), ("polygon", 1250)]
    assert (report.outlines, report.boxes, report.notes) == (1, 0, [])


def test_a_picture_that_was_cleared_stays_so(project, source):
    make_older(project, BOXES)
    project.apply(ClearPictures([1]))
    project.apply(SetStatus([1], Status.UNLABELLED))
    assert (import_source(project, source).is_news, shapes(project)) == (False, [])


@pytest.mark.parametrize("is_drawn_since", [False, True])
def test_groups_are_joined_and_skipped_shapes_are_added(tmp_path, is_drawn_since):
    source = lay_out(tmp_path / "in", "a.jpg", files={"x.xml": CVAT})
    with project_of(tmp_path / "p", source) as project:
        make_older(project, PARTS, Status.SUGGESTED)
        if is_drawn_since:
            project.apply(AddBoxes([NewBox(1, 1, Box(80, 80, 121, 120))]))
        report = import_source(project, source)
        disc = ("box", 1640) if is_drawn_since else ("polygon", 1255)
        assert shapes(project) == [("polygon", 100), disc, ("polygon", 100)]
        assert (report.boxes, project.pictures()[0].status) == (2 - is_drawn_since, "done")
        project.apply(DeleteBoxes([project.boxes(1)[-1].id]))
        assert not import_source(project, source).is_news


@pytest.mark.parametrize("was_older", [False, True])
def test_no_rescan_undoes_an_edit_or_costs_an_outline_beside_darknet_files(
    project, source, was_older
):
    if was_older:
        make_older(project, BOXES)
        import_source(project, source)
    change(project, project.boxes(1)[0].id, outline=None)
    lay_out(source, "b.jpg")
    rescan_folder(project, source)
    project.apply(AddBoxes([NewBox(2, 1, BOXES[0])]))  # Now Darknet's files label more pictures.
    set_kept(project, True)
    update_sidecars(project)
    before = project.dataset()
    for format in (None, "darknet", "coco", None):
        assert not rescan_folder(project, source, format).is_news
        assert project.dataset() == before
    assert shapes(project) == [("box", 2500), ("polygon", 1250), ("polygon", 1250)]


@pytest.mark.parametrize("kind", ["coco", "yolo"])
def test_darknet_files_beside_the_pictures_hide_no_outlines(tmp_path, kind):
    files = {"images/a.txt": "0 0.375 0.375 0.25 0.25", "images/b.txt": "", "classes.txt": "cat"}
    polygon = {"bbox": [160, 120, 160, 120], "segmentation": [[160, 120, 320, 120, 160, 240]]}
    coco = COCO | {"annotations": [COCO["annotations"][0] | polygon]}
    files |= {"x.json": json.dumps(coco)} if kind == "coco" else {"labels/a.txt": TRIANGLE}
    source = lay_out(tmp_path / "in", "images/a.jpg", "images/b.jpg", files=files)
    with project_of(tmp_path / "p", source) as project:
        assert shapes(project) == [("polygon", 9600)]


def test_a_file_of_polygons_beside_a_picture_is_never_made_one_of_boxes(tmp_path):
    over_the_edge = "0 -0.5 0.5 0.25 0.5 -0.5 0.9\n"
    files = {"a.txt": TRIANGLE + over_the_edge, "classes.txt": "cat"}
    file = lay_out(tmp_path / "in", "a.jpg", files=files) / "a.txt"
    with project_of(tmp_path / "p", file.parent) as project:
        set_kept(project, True)
        assert not update_sidecars(project).conflicts
        first, second = project.boxes(1)
        mirrored = Polygon.from_parts([[[(160, 120), (320, 120), (320, 240)]]])
        change(project, first.id, outline=mirrored)
        assert len(update_sidecars(project).conflicts) == 1
        assert file.read_text() == files["a.txt"]
        update_sidecars(project, replace=True)
        project.apply(DeleteBoxes([second.id]))
        assert not update_sidecars(project).conflicts
        assert file.read_text() == "0 0.25 0.25 0.5 0.25 0.5 0.5\n"


def test_masks_are_not_shown_as_pictures_while_a_large_folder_is_read(tmp_path):
    source = lay_out(tmp_path / "in", "masks/a.png", "pictures/a.jpg")
    with Project.create(tmp_path / "p") as project:
        stage_first_pictures(project, source)
        assert [it.name for it in project.pictures()] == ["pictures/a.jpg"]
