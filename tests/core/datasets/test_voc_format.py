import pytest

from darkloom.datasets.formats import read_dataset
from support.labels import boxes_of, lay_out, notes_of, splits_of, voc_xml

CAT = ("cat", 10, 20.5, 110, 220)
XML = voc_xml(CAT)


@pytest.mark.parametrize(
    "xml",
    [
        XML,
        XML.encode("utf-16"),
        '\n<?xml version="1.0"?>\r\n' + XML,
        XML.replace("20.5", " 20,5\n"),
        XML.replace("bndbox", "BndBox"),
        XML.replace("<annotation>", '<annotation xmlns="urn:x">'),
        XML.replace("<name>", "<part><name>paw</name><bndbox/></part><name>"),
        voc_xml(CAT, filename="b.jpg", size=(0, "")),
    ],
)
def test_a_file_as_people_save_it(tmp_path, xml):
    reading = read_dataset(lay_out(tmp_path, "a.jpg", "b.jpg", files={"a.xml": xml}))
    assert (boxes_of(reading.dataset), reading.notes) == ({"a.jpg": [CAT], "b.jpg": []}, [])


def test_the_stated_name_finds_the_picture_when_the_files_own_does_not(tmp_path):
    folder = lay_out(tmp_path, "JPEGImages/a.jpg", files={"Annotations/label 1.xml": XML})
    assert boxes_of(read_dataset(folder).dataset) == {"a.jpg": [CAT]}


def test_bad_objects_are_named_by_line(tmp_path):
    xml = voc_xml(CAT, ("cat", 5, 5, 5, 5), ("cat", "1,234", 1, 9, 9), ("", 1, 1, 9, 9))
    reading = read_dataset(lay_out(tmp_path, "a.jpg", files={"a.xml": xml}))
    assert boxes_of(reading.dataset) == {"a.jpg": [CAT]}
    assert [note.line for note in reading.notes] == [3, 4, 5]


@pytest.mark.parametrize(
    ("xml", "note"),
    [
        (XML[:-5], "b.xml:3: is not valid XML"),
        ("", "b.xml:1: is not valid XML"),
        ('<!DOCTYPE a [<!ENTITY x "y">]>' + XML, "b.xml: declares XML entities"),
    ],
)
def test_a_broken_file_leaves_its_picture_unlabelled(tmp_path, xml, note):
    reading = read_dataset(lay_out(tmp_path, "a.jpg", "b.jpg", files={"a.xml": XML, "b.xml": xml}))
    assert [picture.status for picture in reading.dataset.pictures] == ["done", "unlabelled"]
    assert notes_of(reading)[0].startswith(note)


def test_a_swapped_size_is_reported(tmp_path):
    folder = lay_out(tmp_path, "a.jpg", files={"a.xml": voc_xml(CAT, size=(480, 640))})
    assert "swapped" in notes_of(read_dataset(folder))[0]


def test_only_the_main_image_sets_give_splits(tmp_path):
    files = {f"Annotations/{stem}.xml": voc_xml(CAT) for stem in "abc"} | {
        "ImageSets/Main/train.txt": "a\r\n",
        "ImageSets/Main/val.txt": "b \n\n",
        "ImageSets/Main/trainval.txt": "a\nb\n",
        "ImageSets/Main/test.txt": "c.jpg",
        "ImageSets/Main/cat_train.txt": "c -1",
        "ImageSets/Segmentation/train.txt": "b",
    }
    pictures = [f"JPEGImages/{stem}.jpg" for stem in "abc"]
    reading = read_dataset(lay_out(tmp_path, *pictures, "SegmentationClass/a.png", files=files))
    assert splits_of(reading.dataset) == {"a.jpg": "train", "b.jpg": "val", "c.jpg": "test"}
    assert notes_of(reading) == [
        f"{tmp_path.name}: also holds PNG masks labels. Pascal VOC was read, and they were not."
    ]


def test_classes_follow_a_list_and_then_the_alphabet(tmp_path):
    objects = [(name, 1, 1, 9, 9) for name in ("dog", "Bee", "ant", "yak")]
    folder = lay_out(tmp_path, "a.jpg", files={"a.xml": voc_xml(*objects), "classes.txt": "yak"})
    dataset = read_dataset(folder).dataset
    assert dataset.classes == ("yak", "ant", "Bee", "dog")
    assert boxes_of(dataset) == {"a.jpg": objects}
