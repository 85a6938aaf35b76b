"""Whatever looks like a picture, a video or labels is used or named. Tools' output is left out."""

import json
import os
import stat
import zipfile

import cv2
import pytest

from darkloom.datasets.formats import read_dataset
from darkloom.datasets.note_groups import files_of, group_notes
from darkloom.errors import FileError
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from support.labels import boxes_of, lay_out, picture_bytes, voc_xml

BOX = "0 .5 .5 .25 .25\n"
DARKNET = {"a.txt": BOX, "classes.txt": "cat"}
VOC = voc_xml(("cat", 240, 180, 400, 300))
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [240, 180, 160, 120]}],
    "categories": [{"id": 1, "name": "cat"}],
}
YOLO = {"data.yaml": "names: [cat]\ntrain: images", "labels/a.txt": BOX}


def reasons(result):
    """For each file that a note names, what it says."""
    return {
        file.name: note.problem for note in result.notes for file in files_of(note) or [note.path]
    }


@pytest.mark.parametrize("labels", [{}, DARKNET, {"a.xml": VOC}, {"c.json": json.dumps(COCO)}])
def test_each_file_that_is_not_used_is_named_with_the_reason(tmp_path, labels):
    unused = {
        "x.CR2": (b"II*\0", "camera RAW"),
        "x.jxl": (b"\xff\x0a", "not read"),
        "x.psd": (b"8BPS", "image editor"),
        "IM0001": (bytes(128) + b"DICM", "medical"),
        "download": (picture_bytes("x"), 'Add ".jpg"'),
        ".b.jpg": (picture_bytes("b"), "hidden"),
        "clip.MOV": (b"x", "video"),
        "license_plates.mp4": (b"x", "video"),
        "notice board.nef": (b"x", "camera RAW"),
        "more.zip": (b"PK", "archive"),
        "more.tar.gz": (b"x", "archive"),
        "a.txt.2.bak": (BOX, "backup"),
        "daten.csv": (b"Bild;links;oben;rechts;unten\na;20;30;80;90", "labels"),
        "sheet.xlsx": (b"PK", "labels"),
        "day.yaml": (b"- {image: a.jpg, box: [1, 2, 3, 4]}", "labels"),
        "labels.json.gz": (b"\x1f\x8b", "labels"),
        "flight.seq": (b"FFF", "video"),
        ".c.jpg.icloud": (b"bplist", "iCloud"),
        "roofs.geojson": (b"{}", "labels"),
        "marks.json": (b'[{"file": "a.jpg", "at": [1, 2, 3, 4]}]', "labels"),
    }
    harmless = {"README.txt": "1 2 3 4 5", "LICENSE": "x", "run.py": "x", ".DS_Store": "x"}
    files = {name: content for name, (content, _) in unused.items()}
    found = reasons(read_dataset(lay_out(tmp_path, "a.jpg", files=files | harmless | labels)))
    assert found.keys() == unused.keys()
    assert [name for name, (_, words) in unused.items() if words not in found[name]] == []


@pytest.mark.parametrize("format", [None, "coco"])
def test_label_files_of_other_formats_are_all_named(tmp_path, format):
    others = {"a.xml": VOC, "lost.xml": VOC, "a.txt": BOX, "lost.txt": BOX}
    others |= {f"kitti/{n}.txt": "Car" + " 1" * 14 for n in range(2)}
    lay_out(tmp_path, "a.jpg", files=others | {"all.json": json.dumps(COCO)})
    found = reasons(read_dataset(tmp_path, format))
    assert "Pascal VOC" in found["a.xml"] and "Darknet" in found["a.txt"]
    assert "KITTI" in found["0.txt"] and {"lost.xml", "lost.txt", "1.txt"} <= found.keys()


def test_a_second_format_counts_only_for_the_labels_that_the_first_lacks(tmp_path):
    more = voc_xml(("cat", 240, 180, 400, 300), ("cat", 1, 1, 50, 50), filename="b.jpg")
    files = {"a.xml": VOC, "b.xml": more, "b.txt": BOX, "c.txt": BOX}
    reading = read_dataset(lay_out(tmp_path, "a.jpg", "b.jpg", "c.jpg", files=files | DARKNET))
    first = group_notes(reading.notes)[0]
    assert (first.labels, first.notes[0].pictures) == (1, (tmp_path / "b.jpg",))


@pytest.mark.parametrize("opened", ["", "data.yaml", "images"])
def test_label_files_without_a_picture_are_named_however_the_dataset_is_opened(tmp_path, opened):
    files = {"labels/license_1.txt": BOX, "labels/blank.txt": "", "images/b.nef": "x"}
    reading = read_dataset(lay_out(tmp_path, "images/a.jpg", files=YOLO | files) / opened)
    assert reasons(reading).keys() == {"license_1.txt", "blank.txt", "b.nef"}


def test_a_label_file_opened_alone_names_the_pictures_that_it_does_not_bring(tmp_path):
    lay_out(tmp_path, "a.jpg", "b.jpg", files={"all.json": json.dumps(COCO)})
    assert reasons(read_dataset(tmp_path / "all.json")).keys() == {"b.jpg"}


def test_a_label_file_without_its_pictures_says_nothing_of_strangers_beside_it(tmp_path):
    listed = [COCO["images"][0] | {"width": 640, "height": 480}]
    lay_out(tmp_path, "holiday.jpg", files={"all.json": json.dumps(COCO | {"images": listed})})
    assert reasons(read_dataset(tmp_path / "all.json")).keys() == {"a.jpg"}


@pytest.mark.parametrize("opened", ["", "x.dng"])
def test_with_nothing_to_import_the_error_says_why(tmp_path, opened):
    with pytest.raises(FileError, match=r"x\.dng.*camera RAW"):
        read_dataset(lay_out(tmp_path, files={"x.dng": "x"}) / opened)


def test_a_zips_links_and_inner_archives_are_named(tmp_path):
    link = zipfile.ZipInfo("b.jpg")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for entry, content in (("a.jpg", picture_bytes("a")), (link, "a.jpg"), ("val.zip", "PK")):
            archive.writestr(entry, content)
    with Project.create(tmp_path / "p") as project:
        assert reasons(import_source(project, tmp_path / "set.zip")).keys() == {"b.jpg", "val.zip"}


def test_the_report_leads_with_what_affects_most_labels(tmp_path):
    files = {f"{n}.nef": "x" for n in range(30)} | {"a.txt": "0 1 .5 .2 .2", "lost.txt": BOX * 5}
    groups = group_notes(read_dataset(lay_out(tmp_path, "a.jpg", files=files)).notes)
    assert [group.extent for group in groups[:3]] == [
        "5 labels",
        "1 label on 1 picture",
        "30 files",
    ]


GENERATED = [
    (["runs/detect/predict/a.jpg"], {"runs/detect/predict/labels/a.txt": BOX}, "predict"),
    (["runs/detect/exp2/a.jpg"], {}, "exp2"),
    (["out/v1/results.png"], {"out/v1/args.yaml": "task: detect\nmode: train"}, "v1"),
    (
        ["runs/train/exp/labels.jpg"],
        {f"runs/train/exp/{n}.yaml": "" for n in ("opt", "hyp")},
        "exp",
    ),
    (["runs/segment/mine/a.jpg"], {"runs/segment/mine/labels/a.txt": BOX}, "mine"),
    (["runs/test/exp/test_batch0_pred.jpg"], {}, "exp"),
    (["checks/v2/confusion_matrix.png", "checks/v2/BoxPR_curve.png"], {}, "v2"),
    (["data/labels/32_0.png", "data/labels/126_7.png"], {}, "labels"),
    (["runs/track/exp/a.jpg"], {}, "exp"),
    ([], {"images/a.npy": b"\x93NUMPY{'descr': '|u1', 'shape': (480, 640, 3), }"}, "a.npy"),
    (["runs/val/exp/PR_curve.png"], {}, "exp"),
    (["a_json/img.png", "a_json/label.png", "a_json/label_viz.png"], {}, "a_json"),
    (["darkmark_image_cache/resize/1.jpg"], {}, "darkmark_image_cache"),
    (["env/lib/logo.png"], {"env/pyvenv.cfg": ""}, "env"),
    (["predictions.jpg"], {"tiny.cfg": "[net]"}, "predictions.jpg"),
    ([], {"thumbs/a.jpg": picture_bytes("a", size=(32, 24))}, "thumbs"),
]


@pytest.mark.parametrize(("pictures", "files", "name"), GENERATED)
def test_what_tools_generated_is_left_out_and_named(tmp_path, pictures, files, name):
    reading = read_dataset(lay_out(tmp_path, "images/a.jpg", *pictures, files=YOLO | files))
    assert [p.path for p in reading.dataset.pictures] == [tmp_path / "images/a.jpg"]
    assert boxes_of(reading.dataset) == {"a.jpg": [("cat", 240, 180, 400, 300)]}
    assert list(reasons(reading)) == [name]


@pytest.mark.parametrize(
    ("change", "is_left_out"),
    [
        (lambda it: cv2.rectangle(it, (240, 180), (400, 300), (255, 0, 255), 3), True),
        (lambda it: cv2.circle(it, (320, 240), 60, (255, 0, 255), -1), False),
        (lambda it: it, False),
        (lambda it: it // 2, False),
    ],
    ids=["drawn on", "another object", "the same", "darker"],
)
def test_predictions_under_any_name_are_known_by_their_pictures(tmp_path, change, is_left_out):
    lay_out(tmp_path, "images/a.jpg", files=YOLO | {"results/monday/labels/a.txt": BOX})
    copy = change(cv2.imread(str(tmp_path / "images/a.jpg")))
    cv2.imwrite(str(tmp_path / "results/monday/a.jpg"), copy)
    reading = read_dataset(tmp_path)
    assert len(reading.dataset.pictures) == 2 - is_left_out
    assert ("monday" in reasons(reading)) == is_left_out


@pytest.mark.parametrize(
    "text", ["filename,class,xmin,ymin,xmax,ymax", ",240,180,400,300,cat", "240,180,400,300,cat"]
)
def test_a_table_that_gives_nothing_is_named(tmp_path, text):
    assert "t.csv" in reasons(read_dataset(lay_out(tmp_path, "a.jpg", files={"t.csv": text})))


def test_predictions_saved_without_pictures_do_not_label_a_background(tmp_path):
    files = YOLO | {f"out/monday/labels/{name}.txt": BOX for name in ("a", "empty")}
    dataset = read_dataset(
        lay_out(tmp_path, "images/a.jpg", "images/empty.jpg", files=files)
    ).dataset
    assert [it.status for it in dataset.pictures] == ["done", "suggested"]


def test_a_yaml_file_that_only_counts_its_classes_gives_splits_and_backgrounds(tmp_path):
    files = YOLO | {"data.yaml": "nc: 1\ntrain: images"}
    dataset = read_dataset(lay_out(tmp_path, "images/a.jpg", "images/b.jpg", files=files)).dataset
    assert [(it.split, it.status) for it in dataset.pictures] == [("train", "done")] * 2


def test_a_folder_that_only_has_such_a_name_is_imported(tmp_path):
    names = "runs", "runs/train", "cache", "predict", "predictions", "thumbs", "previews", "wandb"
    pictures = ["a.jpg", "predictions.jpg", *(f"{name}/a.jpg" for name in names)]
    reading = read_dataset(lay_out(tmp_path, *pictures))
    assert (len(reading.dataset.pictures), reading.notes) == (len(pictures), [])


@pytest.mark.parametrize("opened", ["runs", "runs/detect/predict"])
def test_a_run_that_is_opened_itself_gives_its_pictures_and_suggestions(tmp_path, opened):
    lay_out(tmp_path, *GENERATED[0][0], files=GENERATED[0][1])
    (picture,) = read_dataset(tmp_path / opened).dataset.pictures
    assert (picture.status, picture.annotations[0].origin) == ("suggested", "model")


@pytest.mark.parametrize("ids", [[1], [1, 2], [2, 1]], ids=str)
def test_a_trackers_run_without_scores_gives_suggestions(tmp_path, ids):
    lines = "".join(f"0 .{id} .5 .1 .1 {id}\n" for id in ids)
    run = lay_out(tmp_path / "runs/detect/track", "a.jpg", files={"labels/a.txt": lines})
    (picture,) = read_dataset(run).dataset.pictures
    assert [(it.origin, it.score) for it in picture.annotations] == [("model", 1)] * len(ids)


@pytest.mark.skipif(os.name == "nt", reason="Links need a privilege there.")
def test_a_link_to_nothing_is_named(tmp_path):
    (lay_out(tmp_path, "a.jpg") / "day 2").symlink_to(tmp_path / "unplugged")
    assert "not there" in reasons(read_dataset(tmp_path))["day 2"]


def test_a_phones_original_does_not_cost_its_converted_copy_the_labels(tmp_path):
    files = {"phone/a.HEIC": picture_bytes("b"), "yolo/a.txt": BOX, "classes.txt": "cat"}
    dataset = read_dataset(lay_out(tmp_path, "converted/a.jpg", files=files)).dataset
    assert boxes_of(dataset) == {"a.jpg": [("cat", 240, 180, 400, 300)], "a.HEIC": []}


@pytest.mark.parametrize(
    "labels", [{"t.csv": "a.tif,240,180,400,300,cat"}, {"t.txt": "a.tif 240,180,400,300,0"}]
)
def test_rows_without_a_header_may_name_any_kind_of_picture(tmp_path, labels):
    files = labels | {"a.tif": picture_bytes("a"), "classes.txt": "cat"}
    dataset = read_dataset(lay_out(tmp_path, files=files)).dataset
    assert boxes_of(dataset) == {"a.tif": [("cat", 240, 180, 400, 300)]}


def test_a_folder_with_nothing_to_use_gives_each_reason_once(tmp_path):
    lay_out(tmp_path, files={f"{name}.mp4": "x" for name in "abc"})
    with pytest.raises(FileError, match=r"a\.mp4: is a video.* for b\.mp4, c\.mp4\.$") as caught:
        read_dataset(tmp_path)
    assert str(caught.value).count("is a video") == 1
