"""One dog, as each tool and each of its export flavours writes it."""

import json

import pytest

from darkloom.datasets.formats import read_dataset
from darkloom.errors import FileError
from support.labels import boxes_of, lay_out, notes_of, splits_of

DOG = ("dog", 240, 180, 400, 300)
YAML = "names: [cat, dog]\n"
CORNERS = ".375 .375 .625 .375 .625 .625 .375 .625"
PERCENT = {"x": 37.5, "y": 37.5, "width": 25, "height": 25, "rectanglelabels": ["dog"]}
SIZE = {"original_width": 640, "original_height": 480}
RECT = {"name": "rect", "x": 240, "y": 180, "width": 160, "height": 120}
REGION = {"shape_attributes": RECT, "region_attributes": {"class": "dog"}}
CENTRED = {"label": "dog", "coordinates": {"x": 320, "y": 240, "width": 160, "height": 120}}
BOX = 'xtl="240" ytl="180" xbr="400" ybr="300"'


def task(value, image="/data/upload/3/0badf00d-a.jpg"):
    result = {"id": "r", "from_name": "label", "to_name": "image", **SIZE, "value": value}
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": [result]}]}


def cell(value):
    return '"' + json.dumps(value).replace('"', '""') + '"'


def cvat(shape):
    image = f'<image id="0" name="a.jpg" width="640" height="480">{shape}</image>'
    return f"<annotations><version>1.1</version>{image}</annotations>"


def labelme(kind, points):
    return {"shapes": [{"label": "dog", "points": points, "shape_type": kind}], "imagePath": "a"}


def write(folder, files, *pictures):
    texts = {name: v if isinstance(v, str) else json.dumps(v) for name, v in files.items()}
    return lay_out(folder, *(pictures or ["a.jpg"]), files=texts)


FLAVOURS = {
    "yolo box": {"data.yaml": YAML, "a.txt": "1 .5 .5 .25 .25"},
    "yolo names by id": {"x.yml": "names:\n  0: cat\n  1: dog", "a.txt": "1 .5 .5 .25 .25"},
    "yolo names file": {"x.yaml": "names: x.names", "x.names": "dog", "a.txt": "0 .5 .5 .25 .25"},
    "yolo old mac": {"data.yaml": f"nc: 2\r{YAML}", "a.txt": "1 .5 .5 .25 .25\r"},
    "yolo score": {"data.yaml": YAML, "a.txt": "1 .5 .5 .25 .25 0.93"},
    "yolo outline": {"data.yaml": YAML, "a.txt": "1 .375 .375 .625 .5 .5 .625"},
    "yolo oriented": {"data.yaml": YAML, "a.txt": f"1 {CORNERS}"},
    "yolo pose": {"data.yaml": YAML, "a.txt": "1 .5 .5 .25 .25 .1 .1 2 0 0 0"},
    "yolo flat pose": {"data.yaml": f"{YAML}kpt_shape: [1, 2]", "a.txt": "1 .5 .5 .25 .25 .1 .1"},
    "yolo dota": {"data.yaml": YAML, "labelTxt/a.txt": "240 180 400 180 400 300 240 300 dog 0"},
    "keras": {"_classes.txt": "cat\ndog", "_annotations.txt": "a.jpg 240,180,400,300,1"},
    "csv tensorflow": {
        "_annotations.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n\n"
        "a.jpg,640,480,dog,240,180,400,300"
    },
    "csv retinanet": {"_annotations.csv": "a.jpg,240,180,400,300,dog"},
    "csv retinanet resaved": {"_annotations.csv": '"a.jpg";2.4e+2;180;400;300;"dog";\r\n'},
    "csv sized": {
        "x.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\n"
        "dog,240,180,160,120,a.jpg"
    },
    "csv spreadsheet": {
        "x.csv": "\ufeffMy dogs;;\r\nClass;File Name;X Min;Y Min;X Max;Y Max\r\n"
        "dog;a.jpg;240,0;180;400;300\r\n;;;;;\r\n"
    },
    "csv open images": {
        "class-descriptions-boxable.csv": "/m/0bt9lr,dog",
        "x-bbox.csv": "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\n"
        "a,xclick,/m/0bt9lr,1,0.375,0.625,0.375,0.625",
    },
    "createml": {"_annotations.createml.json": [{"image": "a.jpg", "annotations": [CENTRED]}]},
    "createml apple": {"x.json": [{"imagefilename": "a.jpg", "annotation": [CENTRED]}]},
    "cvat box": {"annotations.xml": cvat(f'<box label="dog" {BOX}/>')},
    "cvat polygon": {"x.xml": cvat('<polygon label="dog" points="240,180;400,200;300,300"/>')},
    "cvat rotated": {
        "x.xml": cvat('<box label="dog" xtl="260" ytl="160" xbr="380" ybr="320" rotation="90"/>')
    },
    "labelme backwards": {"a.json": labelme("rectangle", [[400, 300], [240, 180]])},
    "labelme polygon": {"a.json": labelme(None, [[240, 180], [400, 200], [300, 300]])},
    "label-studio": {"x.json": [task(PERCENT)]},
    "label-studio local": {"x.json": [task(PERCENT, "/data/local-files/?d=my%20dogs/a.jpg")]},
    "label-studio rotated": {
        "x.json": [task(PERCENT | {"x": 62.5, "width": 18.75, "height": 100 / 3, "rotation": 90})]
    },
    "label-studio min": {"x.json": [{"image": "s3://b/a.jpg", "id": 1, "label": [PERCENT | SIZE]}]},
    "label-studio csv": {"x.csv": f"annotation_id,image,label\n1,a.jpg,{cell([PERCENT | SIZE])}"},
    "via 1": {"x.json": {"a.jpg9": {"filename": "a.jpg", "regions": {"0": REGION}}}},
    "via 2": {"x.json": {"a.jpg9": {"filename": "a.jpg", "regions": [REGION]}}},
    "via project": {
        "x.json": {
            "_via_img_metadata": {
                "a": {"filename": "a.jpg", "regions": [REGION | {"region_attributes": {"k": "2"}}]}
            },
            "_via_attributes": {"region": {"k": {"options": {"1": "cat", "2": "dog"}}}},
        }
    },
    "via csv": {
        "x.csv": "#filename,region_shape_attributes,region_attributes\n"
        f"a.jpg,{cell(RECT)},{cell({'class': 'dog'})}"
    },
}


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_each_flavour_is_detected_and_read(tmp_path, flavour):
    reading = read_dataset(write(tmp_path, FLAVOURS[flavour]))
    assert (reading.format, boxes_of(reading.dataset)) == (flavour.split()[0], {"a.jpg": [DOG]})
    is_changed = flavour.endswith(("score", "pose"))
    has_outline = flavour.endswith(("outline", "oriented", "dota", "gon", "rotated"))
    assert bool(reading.dataset.pictures[0].annotations[0].outline) == has_outline
    assert len(reading.notes) == is_changed, notes_of(reading)


@pytest.mark.parametrize("flavour", ["csv tensorflow", "createml", "labelme backwards", "via 2"])
def test_a_prepared_class_list_gives_the_order(tmp_path, flavour):
    files = FLAVOURS[flavour] | {"labels.txt": "__ignore__\nzebra\ndog\ncat"}
    assert read_dataset(write(tmp_path, files)).dataset.classes == ("zebra", "dog", "cat")


@pytest.mark.parametrize("flavour", ["cvat box", "createml", "label-studio", "via 2", "via csv"])
def test_a_file_that_was_cut_short_is_refused_by_name(tmp_path, flavour):
    [name] = FLAVOURS[flavour]
    file = write(tmp_path, FLAVOURS[flavour]) / name
    file.write_bytes(file.read_bytes()[:-5])
    with pytest.raises(FileError, match=name):
        read_dataset(tmp_path)


def test_a_class_that_was_typed_in_two_ways_is_pointed_out(tmp_path):
    reading = read_dataset(write(tmp_path, {"x.csv": "a.jpg,1,1,9,9,dog\na.jpg,2,2,8,8,Dog"}))
    assert set(reading.dataset.classes) == {"dog", "Dog"}
    assert "merge them" in notes_of(reading)[0]


def test_a_table_of_tags_is_not_read_as_corners(tmp_path):
    tags = {"_classes.csv": "filename, a, b, c, d, e\na.jpg, 0, 0, 1, 1, 0"}
    assert boxes_of(read_dataset(write(tmp_path, tags)).dataset) == {"a.jpg": []}


def test_cvat_tracks_give_each_frame_its_boxes(tmp_path):
    shapes = "".join(f'<box frame="{n}" outside="{int(n == 2)}" {BOX}/>' for n in (1, 2))
    xml = f'<annotations><meta/><track id="0" label="dog">{shapes}</track></annotations>'
    frames = [f"images/frame_00000{n}.PNG" for n in range(3)]
    dataset = read_dataset(write(tmp_path, {"annotations.xml": xml}, *frames)).dataset
    assert list(boxes_of(dataset).values()) == [[], [DOG], []]
    assert {picture.status for picture in dataset.pictures} == {"done"}


def test_label_studio_predictions_are_not_taken_for_labels(tmp_path):
    item = task(PERCENT)
    item["predictions"] = item.pop("annotations")
    reading = read_dataset(write(tmp_path, {"x.json": [item]}))
    assert [picture.status for picture in reading.dataset.pictures] == ["unlabelled"]
    assert "only predictions" in notes_of(reading)[0]


@pytest.mark.parametrize(
    "paths",
    [
        "train: ../train/images\nval: old-name/valid/images",
        "path: /content/gone\ntrain: train/images\nval: [valid/images]",
        "train: C:\\sets\\x\\train\\images\nval: valid\\images\\b.jpg\ntest:",
        "train: first.txt\nval: valid",
    ],
)
def test_splits_are_found_beside_the_yaml(tmp_path, paths):
    files = {"data.yaml": YAML + paths, "first.txt": "data/train/images/a.jpg"}
    files |= {"train/labels/a.txt": "1 .5 .5 .25 .25", "valid/labels/b.txt": ""}
    write(tmp_path, files, "train/images/a.jpg", "valid/images/b.jpg")
    reading = read_dataset(tmp_path / "data.yaml")  # A chosen file brings only what it names.
    assert (splits_of(reading.dataset), reading.notes) == ({"a.jpg": "train", "b.jpg": "val"}, [])
    assert boxes_of(reading.dataset) == {"a.jpg": [DOG], "b.jpg": []}


@pytest.mark.parametrize("opened", ["train", "train/images", "train/labels"])
def test_opening_one_split_finds_its_pictures_and_its_class_names(tmp_path, opened):
    files = {"data.yaml": f"{YAML}train: ../train/images\nval: ../valid/images"}
    files |= {"train/labels/a.txt": "1 .5 .5 .25 .25", "valid/labels/b.txt": ""}
    write(tmp_path, files, "train/images/a.jpg", "valid/images/b.jpg")
    reading = read_dataset(tmp_path / opened)
    assert (boxes_of(reading.dataset), reading.notes) == ({"a.jpg": [DOG]}, [])


def test_the_places_tried_for_a_missing_split_are_listed(tmp_path):
    files = {"data.yaml": f"{YAML}val: old/valid/images", "a.txt": ""}
    [note] = notes_of(read_dataset(write(tmp_path, files)))
    assert str(tmp_path / "valid/images") in note
    assert str(tmp_path / "old/valid/images") in note


def test_yaml_names_stay_as_they_are_written(tmp_path):
    files = {"data.yaml": "names: [no, 010, null, 1.50]", "a.txt": ""}
    assert read_dataset(write(tmp_path, files)).dataset.classes == ("no", "010", "null", "1.50")


def test_one_pictures_own_file_names_no_split(tmp_path):
    files = {"red_train.json": [{"image": "red_train.jpg", "annotations": [CENTRED]}]}
    dataset = read_dataset(write(tmp_path, files, "red_train.jpg")).dataset
    assert splits_of(dataset) == {"red_train.jpg": None}


def test_a_row_never_strays_to_a_namesake_in_another_split(tmp_path):
    files = {"x.csv": "val/a.jpg,1,1,9,9,cat\ntrain/a.jpg,240,180,400,300,dog"}
    reading = read_dataset(write(tmp_path, files, "train/a.jpg"))
    assert boxes_of(reading.dataset) == {"a.jpg": [DOG]}
    assert "not found" in notes_of(reading)[0]


def test_the_lists_of_a_copied_dataset_mean_the_copies(tmp_path):
    files = {"train.txt": str(tmp_path / "old/a.jpg"), "a.txt": "0 .5 .5 .2 .2"}
    write(tmp_path / "old", files)
    [picture] = read_dataset(write(tmp_path / "new", files)).dataset.pictures
    assert (picture.path.parent.name, picture.split) == ("new", "train")


def test_coco_files_for_other_tasks_add_no_boxes(tmp_path):
    def coco(name, bbox):
        images, categories = [{"id": 1, "file_name": "a.jpg"}], [{"id": 1, "name": name}]
        objects = [{"image_id": 1, "category_id": 1, "bbox": bbox}]
        return {"images": images, "categories": categories, "annotations": objects}

    files = {
        "instances_val2017.json": coco("dog", [240, 180, 160, 120]),
        "stuff_val2017.json": coco("sky", [0, 0, 640, 100]),
        "image_info_test2017.json": coco("dog", []) | {"images": [{"id": 1, "file_name": "b.jpg"}]},
    }
    files["image_info_test2017.json"]["annotations"] = []
    dataset = read_dataset(write(tmp_path, files, "a.jpg", "b.jpg")).dataset
    assert boxes_of(dataset) == {"a.jpg": [DOG], "b.jpg": []}
    assert [picture.status for picture in dataset.pictures] == ["done", "unlabelled"]


def test_a_labelme_file_of_flags_is_no_negative(tmp_path):
    def file(flags):
        return {"shapes": [], "flags": flags, "imagePath": "x"}

    files = {"a.json": file({"cat": True}), "b.json": file({"cat": False})}
    reading = read_dataset(write(tmp_path, files, "a.jpg", "b.jpg"), "labelme")
    assert [picture.status for picture in reading.dataset.pictures] == ["unlabelled", "done"]
    assert [note[:17] for note in notes_of(reading)] == ["a.json: has flags"]


def test_labelme_polygons_of_one_group_are_one_object(tmp_path):
    left, right = [[240, 180], [260, 180], [250, 300]], [[380, 200], [400, 200], [390, 220]]
    content = labelme("polygon", left)
    content["shapes"] = [content["shapes"][0] | {"points": p, "group_id": 0} for p in (left, right)]
    assert boxes_of(read_dataset(write(tmp_path, {"a.json": content})).dataset) == {"a.jpg": [DOG]}


def test_a_label_studio_choice_is_no_negative(tmp_path):
    [picture] = read_dataset(
        write(tmp_path, {"x.json": [task({"choices": ["dog"]})]})
    ).dataset.pictures
    assert picture.status == "unlabelled"


@pytest.mark.parametrize(("name", "status"), [("dog", "suggested"), ("cat", "done")])
def test_files_that_disagree_about_a_class_send_the_picture_for_review(tmp_path, name, status):
    files = {"x.csv": "a.jpg,10,10,90,90,dog", "y.csv": f"a.jpg,12,10,90,95,{name}"}
    [picture] = read_dataset(write(tmp_path, files)).dataset.pictures
    assert (picture.status, len(picture.annotations)) == (status, 2)
