"""A box with a score is a model's, and a track id is no corner."""

import json

import pytest

from darkloom.datasets.formats import read_dataset
from support.label_files import HEIGHT, WIDTH, as_text, label_files
from support.labels import boxes_of, lay_out, picture_bytes, project_of

CAT = ("cat", 75, 25, 125, 75)
SCENE = {"a.jpg": [CAT], "b.jpg": []}
PICTURES = {name: picture_bytes(name, size=(WIDTH, HEIGHT)) for name in SCENE}
BOX, OUTLINE = "0 .5 .5 .25 .5", "0 .375 .25 .625 .25 .625 .75 .375 .75"
RESULT = {"image_id": 0, "category_id": 1, "bbox": [75, 25, 50, 50], "score": 0.8}
WHERE_THE_SCORE_GOES = {
    "darknet": [("0.25 0.5\n", "0.25 0.5 {}\n")],
    "yolo": [("0.25 0.5\n", "0.25 0.5 {}\n")],
    "coco": [('"bbox"', '"score": {}, "bbox"')],
    "voc": [("<bndbox>", "<confidence>{}</confidence><bndbox>")],
    "cvat": [('"75"/>', '"75"><attribute name="score">{}</attribute></box>')],
    "labelme": [('"points"', '"score": {}, "points"')],
    "createml": [('"label"', '"confidence": {}, "label"')],
    "csv": [("ymax", "ymax,confidence"), ("125,75\n", "125,75,{}\n")],
}


def scored(flavour, score):
    files = {name: as_text(content) for name, content in label_files(flavour, SCENE).items()}
    for old, new in WHERE_THE_SCORE_GOES[flavour]:
        files = {name: text.replace(old, new.format(score)) for name, text in files.items()}
    return files


def read(folder, files):
    return read_dataset(lay_out(folder, files=PICTURES | files)).dataset


def marks_of(picture):
    return picture.status, [(a.origin, a.score) for a in picture.annotations]


@pytest.mark.parametrize("flavour", WHERE_THE_SCORE_GOES)
def test_a_models_output_gives_suggestions_and_no_negatives(tmp_path, flavour):
    dataset = read(tmp_path, scored(flavour, 0.8))
    assert boxes_of(dataset) == SCENE
    found = list(map(marks_of, dataset.pictures))
    assert found == [("suggested", [("model", 0.8)]), ("unlabelled", [])]


@pytest.mark.parametrize("flavour", WHERE_THE_SCORE_GOES)
def test_a_score_that_is_always_1_is_a_converters(tmp_path, flavour):
    assert marks_of(read(tmp_path, scored(flavour, 1)).pictures[0]) == ("done", [("file", None)])


@pytest.mark.parametrize("score", [0, -1])
def test_so_is_one_that_no_model_would_give(tmp_path, score):
    assert marks_of(read(tmp_path, scored("coco", score)).pictures[0]) == ("done", [("file", None)])


def test_a_score_of_1_among_others_is_a_models(tmp_path):
    dataset = read(tmp_path, {"a.txt": f"{BOX} 1", "b.txt": f"{BOX} .6", "classes.txt": "cat"})
    assert marks_of(dataset.pictures[0]) == ("suggested", [("model", 1)])


def test_suggestions_are_not_trained_on(tmp_path):
    source = lay_out(tmp_path / "in", files=PICTURES | scored("coco", 0.8))
    with project_of(tmp_path / "project", source) as project:
        assert not any(p.annotations or p.status == "done" for p in project.dataset().pictures)
        assert [box.score for p in project.pictures() for box in project.boxes(p.id)] == [0.8]


@pytest.mark.parametrize("names", [{"classes.txt": "cat"}, {"data.yaml": "names: [cat]"}])
@pytest.mark.parametrize("shape", [BOX, OUTLINE, f"{BOX} .5 .5 2 .4 .4 2"])
@pytest.mark.parametrize("id", [0, 1, 2, 3, 40])
def test_a_track_id_after_a_score_is_no_corner(tmp_path, names, shape, id):
    other = {"b.txt": f"{shape} .7 5"} if shape == OUTLINE and id < 2 else {}
    dataset = read(tmp_path, names | other | {"a.txt": f"{shape} 0.9 {id}"})
    assert boxes_of(dataset)["a.jpg"] == [CAT]
    assert marks_of(dataset.pictures[0]) == ("suggested", [("model", 0.9)])


@pytest.mark.parametrize("shape", [BOX, OUTLINE])
def test_a_track_id_alone_is_a_persons(tmp_path, shape):
    dataset = read(tmp_path, {"a.txt": f"{shape} 1", "b.txt": f"{shape} 2", "classes.txt": "cat"})
    assert boxes_of(dataset) == {"a.jpg": [CAT], "b.jpg": [CAT]}
    assert all(marks_of(picture) == ("done", [("file", None)]) for picture in dataset.pictures)


@pytest.mark.parametrize(
    ("line", "others"),
    [
        ("0 .375 .25 .625 .25 .5 1", OUTLINE),
        ("0 .375 .25 .625 .25 .625 1 .375 1", ""),
        ("0 .375 .25 .625 .25 .625 1 .375 1", OUTLINE),
    ],
)
def test_an_outline_may_end_on_the_lower_edge(tmp_path, line, others):
    dataset = read(tmp_path, {"a.txt": line, "b.txt": others, "classes.txt": "cat"})
    assert boxes_of(dataset)["a.jpg"] == [("cat", 75, 25, 125, 100)]
    assert dataset.pictures[0].status == "done"


def test_a_declared_pose_keeps_its_score(tmp_path):
    files = {"data.yaml": "names: [cat]\nkpt_shape: [1, 3]", "a.txt": f"{BOX} .5 .5 .97 .8"}
    assert marks_of(read(tmp_path, files).pictures[0]) == ("suggested", [("model", 0.8)])


@pytest.mark.parametrize("flavour", ["coco", "yolo"])
def test_results_beside_the_labels_change_nothing(tmp_path, flavour):
    files = {name: as_text(content) for name, content in label_files(flavour, SCENE).items()}
    ids = (0, 1) if flavour == "coco" else "ab"
    results = [RESULT | {"image_id": id, "bbox": [5, 5, 20, 20]} for id in ids]
    dataset = read(tmp_path, files | {"found.json": json.dumps(results)})
    assert (boxes_of(dataset), dataset.classes) == (SCENE, ("cat", "dog"))
    assert {picture.status for picture in dataset.pictures} == {"done"}


def test_results_take_their_ids_from_a_list_of_pictures(tmp_path):
    listing = label_files("coco", dict.fromkeys(SCENE, ()))["x.json"]
    dataset = read(tmp_path, {"x.json": json.dumps(listing), "found.json": json.dumps([RESULT])})
    assert boxes_of(dataset) == SCENE
    assert marks_of(dataset.pictures[0]) == ("suggested", [("model", 0.8)])


def test_results_alone_name_their_pictures(tmp_path):
    dataset = read(tmp_path, {"found.json": json.dumps([RESULT | {"image_id": "a"}])})
    assert boxes_of(dataset)["a.jpg"] == [("class 1", *CAT[1:])]


@pytest.mark.parametrize(
    ("flavour", "old", "new"),
    [
        ("cvat", "<box", '<box source="auto"'),
        ("label-studio", '"value"', '"origin": "prediction", "score": 0.8, "value"'),
    ],
)
def test_a_models_box_that_a_person_let_stand_is_done_and_remembered(tmp_path, flavour, old, new):
    files = {n: as_text(it).replace(old, new) for n, it in label_files(flavour, SCENE).items()}
    assert marks_of(read(tmp_path, files).pictures[0]) == ("done", [("model", None)])


@pytest.mark.parametrize("other", [BOX, f"{BOX} .6"])
def test_a_box_without_a_track_does_not_make_track_1_a_triangle(tmp_path, other):
    dataset = read(tmp_path, {"a.txt": f"{BOX} .9 1\n{other}", "classes.txt": "cat"})
    assert boxes_of(dataset)["a.jpg"] == [CAT, CAT]


def test_a_box_in_no_track_is_no_triangle(tmp_path):
    dataset = read(tmp_path, {"a.txt": f"{BOX} .9 -1", "classes.txt": "cat"})
    assert boxes_of(dataset)["a.jpg"] == [CAT]


def test_a_triangle_that_could_be_a_tracked_box_is_named_by_its_line(tmp_path):
    lay_out(tmp_path, "a.jpg", files={"a.txt": f"0 .1 .1 .3 .1 .2 .4\n{BOX} .9 1"})
    assert [it.line for it in read_dataset(tmp_path).notes if "track id" in it.problem] == [2]


def test_a_lone_triangle_that_could_be_no_box_is_a_triangle(tmp_path):
    dataset = read(tmp_path, {"a.txt": "0 .1 .25 .9 .25 .5 1", "classes.txt": "cat"})
    assert boxes_of(dataset)["a.jpg"] == [("cat", 20, 25, 180, 100)]


def test_labels_with_scores_of_1_outrank_the_predictions_beside_them(tmp_path):
    def table(score):
        rows = (f"{name},cat,75,25,125,75,{score}" for name in SCENE)
        return "\n".join(["filename,class,xmin,ymin,xmax,ymax,score", *rows])

    dataset = read(tmp_path, {"found.csv": table(0.7), "truth.csv": table(1)})
    assert list(map(marks_of, dataset.pictures)) == [("done", [("file", None)])] * 2


def test_one_folder_may_hold_both_a_models_files_and_a_persons(tmp_path):
    dataset = read(tmp_path, {"a.txt": f"{BOX} .6", "b.txt": BOX, "classes.txt": "cat"})
    found = list(map(marks_of, dataset.pictures))
    assert found == [("suggested", [("model", 0.6)]), ("done", [("file", None)])]


def test_a_bare_list_of_pictures_does_not_outrank_predictions(tmp_path):
    listing = json.dumps(label_files("coco", dict.fromkeys(SCENE, ()))["x.json"])
    dataset = read(tmp_path, scored("coco", 0.8) | {"all.json": listing})
    assert [picture.status for picture in dataset.pictures] == ["suggested", "unlabelled"]
