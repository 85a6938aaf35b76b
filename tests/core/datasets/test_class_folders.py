import shutil
import unicodedata
from pathlib import Path

import pytest

from darkloom.datasets.formats import export_dataset, read_dataset
from darkloom.datasets.formats.class_folders import CLASS_RECORD, class_folders
from darkloom.datasets.records import ClassLabel, Dataset, LabelKind, Origin, Picture, Split, Status
from darkloom.errors import DarkloomError
from support.labels import lay_out, notes_of, picture_bytes, voc_xml


def read(folder, *pictures, files=None):
    return read_dataset(lay_out(folder, *pictures, files=files), "classes")


def label_of(dataset, picture):
    name = dataset.classes[picture.class_label.class_index] if picture.class_label else "-"
    return f"{name} {picture.split or '-'}"


LAYOUTS = {
    "plain": {"cat": "cat -", "dog": "dog -", ".": "- -"},
    "one class": {"cat": "cat -"},
    "wrapped": {"a/b/cat": "cat -", "a/b/dog": "dog -", "a/b": "- -", ".": "- -"},
    "nested": {"cat/day/1": "cat -", "cat/night": "cat -", "dog": "dog -"},
    "splits": {"Train/cat": "cat train", "VALIDATION/cat/x": "cat val", "test/dog": "dog test"},
    "train alone": {"zip/train/cat": "cat train", "zip/train/dog": "dog train"},
    "splits inside": {"cat/train": "cat train", "cat/Valid": "cat val", "dog/test": "dog test"},
    "vehicles": {"bus": "bus -", "car": "car -", "train": "train -"},
    "nested vehicles": {
        "car/a": "car -",
        "car/b": "car -",
        "train/a": "train -",
        "train/b": "train -",
    },
    "trains in splits": {
        "train/train": "train train",
        "train/bus": "bus train",
        "val/train": "train val",
    },
    "kinds of trains": {"land/train": "land -", "land/bus": "land -", "sea": "sea -"},
    "words of splits": {"blood test": "blood test -", "toy train": "toy train -", "cup": "cup -"},
    "bare test": {"train/cat": "cat train", "train/dog": "dog train", "test": "- test"},
    "Keras test": {"train/cat": "cat train", "test/unknown": "- test"},
    "unknown is a class": {
        "train/unknown": "unknown train",
        "train/a": "a train",
        "test/unknown": "unknown test",
    },
    "odd test": {"train/cat": "cat train", "train/dog": "dog train", "test1": "- -"},
    "doubled": {
        "s_train/s_train/sea": "sea train",
        "s_test/s_test/sea": "sea test",
        "s_pred/s_pred": "- -",
    },
    "images": {"train/images/cat": "cat train", "val/images/dog": "dog val"},
    "other split": {"train/cat": "cat train", "val/cat": "cat val", "extra/cat": "cat -"},
    "eval": {"train/cat": "cat train", "train/dog": "dog train", "eval/cat": "cat val"},
    "holdout": {"train/cat": "cat train", "holdout/cat": "cat test", "dev/cat": "cat val"},
    "Food-11": {
        "training/egg": "egg train",
        "validation/egg": "egg val",
        "evaluation/egg": "egg test",
        "samples": "- -",
    },
    "dev is a class": {"train": "train -", "dev": "dev -"},
    "lone classes named as folders": {
        "train/test": "test train",
        "train/images": "images train",
        "val/images": "images val",
        "test/test": "test test",
    },
    "case": {"train/Cat": "Cat train", "val/cat": "Cat val", "test/CAT ": "Cat test"},
    "forms": {"train/é": "é train", unicodedata.normalize("NFD", "val/é"): "é val"},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_its_classes_and_splits(tmp_path, name):
    expected = {str(tmp_path / folder / "1.jpg"): it for folder, it in LAYOUTS[name].items()}
    dataset = read(tmp_path, *expected).dataset
    assert {it.file: label_of(dataset, it) for it in dataset.pictures} == expected
    assert all((it.status == "done") == bool(it.class_label) for it in dataset.pictures)


def test_classes_that_differ_between_splits_are_matched_by_name(tmp_path):
    folders = [f"train/{it}" for it in ("ant", "bee", "cat", ".ipynb_checkpoints")]
    folders += ["valid/bee", "valid/cat"]
    files = {"__MACOSX/train/ant/._1.jpg": b"\0\5\26\7"}
    reading = read(tmp_path, *(f"{it}/1.jpg" for it in folders), files=files)
    assert (reading.dataset.classes, reading.notes) == (("ant", "bee", "cat"), [])
    assert reading.dataset.class_counts(Split.TRAIN) == [1, 1, 1]
    assert reading.dataset.class_counts(Split.VAL) == [0, 1, 1]


def test_capitals_are_other_classes_where_one_folder_holds_both(tmp_path):
    lay_out(tmp_path, "train/a/1.jpg", "train/A/2.jpg", "val/a/3.jpg")
    if len(list((tmp_path / "train").iterdir())) < 2:
        pytest.skip("this file system ignores case")
    dataset = read(tmp_path).dataset
    assert {label_of(dataset, it) for it in dataset.pictures} == {"a train", "A train", "a val"}


def test_every_file_and_doubtful_folder_is_accounted_for(tmp_path):
    (tmp_path / "emu").mkdir()
    files = {"dog/same.jpg": picture_bytes("cat/a.jpg"), "cat/bad.jpg": "", "cat/b.psd": "8BPS"}
    reading = read(tmp_path, "cat/a.jpg", "dog/pups/c.jpg", "loose.jpg", files=files)
    starts = [
        'dog: has subfolders. Their pictures all get the class "dog".',
        "emu: has no pictures",
        'same.jpg: is the same picture as "cat/a.jpg", which has the class "cat".',
        "loose.jpg: is in no class’s folder",
        "bad.jpg: ",
        "b.psd: is in an image editor’s format",
    ]
    assert [note[: len(it)] for note, it in zip(notes_of(reading), starts, strict=True)] == starts
    assert reading.dataset.classes == ("cat", "dog")


@pytest.mark.parametrize("folders", [["."], ["images/train", "images/val"], ["train/images"]])
def test_a_source_without_class_folders_is_refused(tmp_path, folders):
    with pytest.raises(DarkloomError, match="has no folder for each class"):
        read(tmp_path, *(f"{it}/1.jpg" for it in folders))


def test_a_plain_reading_takes_no_class_for_a_split(tmp_path):
    dataset = read_dataset(
        lay_out(tmp_path, "train/bus/1.jpg", "train/train/2.jpg", "val/train/3.jpg")
    ).dataset
    assert [label_of(dataset, it) for it in dataset.pictures] == ["- train", "- train", "- val"]


@pytest.mark.parametrize("is_zip", [False, True])
def test_class_folders_are_told_without_opening_a_picture(tmp_path, is_zip):
    def told(files, **more):
        source = lay_out(tmp_path / "in", files=dict.fromkeys(files, "") | more.pop("texts", {}))
        zipped = Path(shutil.make_archive(tmp_path / "in", "zip", tmp_path, "in"))
        return class_folders(zipped if is_zip else source, **more)

    assert told(["cat/1.jpg", "cat/2.jpg", ".old/3.jpg"]) == {}
    assert told([], known=["Cat"]) == {"cat": 2}
    assert told(["dog/1.jpg"], texts={"labels.txt": "cat\ndog"}) == {"cat": 2, "dog": 1}
    assert told([], texts={"dog/1.xml": voc_xml(("dog", 1, 1, 9, 9))}) == {}


def awkward_dataset(folder):
    names = (
        "z/..",
        "../z",
        "z_..",
        "CON",
        "a",
        "A",
        ".a",
        "train",
        "images",
        "__MACOSX",
        "node_modules",
        "unused",
    )
    lay_out(folder, *(f"{n}.jpg" for n in range(len(names))))
    splits = {7: Split.VAL, 8: Split.TEST}
    pictures = [
        Picture(
            str(folder / f"{n}.jpg"),
            640,
            480,
            splits.get(n, Split.TRAIN),
            class_label=ClassLabel(n, Origin.FILE if n else Origin.MODEL),
        )
        for n in range(len(names) - 1)
    ]
    pictures.append(Picture(str(folder / "11.jpg"), 640, 480, Split.VAL, Status.UNLABELLED))
    return Dataset(names, tuple(pictures), LabelKind.CLASSES)


def test_an_export_reads_back_with_the_same_names_splits_and_origins(tmp_path):
    dataset, out = awkward_dataset(tmp_path / "in"), tmp_path / "around/out"
    report = export_dataset(dataset, out, "classes")
    assert (report.pictures, report.labels) == (12, 11)
    assert (out / "train/a/4.jpg").read_bytes() == picture_bytes("4.jpg")
    assert {len(path.relative_to(out).parts) for path in out.rglob("*.jpg")} == {3}
    assert len({path.name.casefold() for path in (out / "train").iterdir()}) == 9
    for source in (out, out.parent):
        again = read_dataset(source, "classes")
        assert again.dataset.classes == dataset.classes and len(again.notes) == 1
        assert {it.path.name: (it.split, it.class_label) for it in again.dataset.pictures} == {
            it.path.name: (it.split, it.class_label) for it in dataset.pictures
        }
    (out / CLASS_RECORD).write_text("[")
    with pytest.raises(DarkloomError, match=f"{CLASS_RECORD}: is damaged"):
        read_dataset(out, "classes")


def test_a_format_that_cannot_hold_the_labels_says_so(tmp_path):
    with pytest.raises(DarkloomError, match=r"one class for each picture\. Choose from: classes"):
        export_dataset(awkward_dataset(tmp_path / "in"), tmp_path / "out", "coco")
    with pytest.raises(DarkloomError, match=r"labels that are boxes\. Choose from: coco"):
        export_dataset(Dataset((), ()), tmp_path / "out", "classes")
    assert not (tmp_path / "out").exists()
