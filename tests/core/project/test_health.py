import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkloom.datasets import health
from darkloom.datasets.box_table import BoxTable
from darkloom.datasets.records import Split
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.health import check
from darkloom.project.health.findings import Kind
from darkloom.project.records import NewBox
from darkloom.project.rows import assign
from darkloom.project.schema import PictureRow
from darkloom.runs.request import Settings
from darkloom.tasks.detect.planning import DetectorPlanner
from darkloom.vision.boxes import Box, pairwise_iou
from darkloom.vision.shapes import Polygon, RotatedBox
from support.labels import lay_out, mark_proposed, numbered, picture_bytes, project_of
from support.photos import CHANGES, encoded, part, photo

BOX = Box(100, 100, 300, 300)


@pytest.fixture
def source(tmp_path):
    return lay_out(tmp_path / "in", *numbered(6))


def findings(project):
    return {finding.kind: finding for finding in check(project)}


def names(project, finding):
    by_id = {picture.id: picture.name for picture in project.pictures()}
    return [by_id[id] for id in finding.picture_ids]


def label(project, *boxes):
    project.apply(Compound([AddClass("cat"), AddBoxes([NewBox(id, 1, box) for id, box in boxes])]))


def fix(project, kind):
    """Apply it, having checked that it mends the finding and can be undone."""
    edit = findings(project)[kind].fix.edit
    before = project.pictures(), project.dataset()
    undo = project.apply(edit).undo
    assert kind not in findings(project)
    redo = project.apply(undo).undo
    assert (project.pictures(), project.dataset()) == before
    project.apply(redo)


def test_a_sound_project_has_no_findings(tmp_path, source):
    with project_of(tmp_path / "p", source) as project:
        label(project, *((id, BOX) for id in range(1, 7)))
        project.apply(SetSplit([1, 2, 3, 4, 5], Split.VAL))
        assert check(project) == []


def test_missing_and_damaged_files_are_found_and_left_out_of_training(tmp_path, source):
    lay_out(source, "cut.png")
    with project_of(tmp_path / "p", source) as project:
        (source / "0.jpg").unlink()
        (source / "1.jpg").write_bytes(b"")
        (source / "cut.png").write_bytes((source / "cut.png").read_bytes()[:400])
        found = findings(project)
        assert names(project, found[Kind.MISSING]) == ["0.jpg"]
        assert names(project, found[Kind.UNREADABLE]) == ["1.jpg", "cut.png"]
        assert [picture.path.name for picture in project.dataset().pictures] == numbered(4, 2)
        lay_out(source, "1.jpg")
        fix(project, Kind.MISSING)
        fix(project, Kind.UNREADABLE)
        assert [picture.name for picture in project.pictures()] == numbered(5, 1)


def test_a_folder_that_was_only_away_leaves_no_marks(tmp_path, source):
    with project_of(tmp_path / "p", source) as project:
        away = source.rename(tmp_path / "away")
        assert len(findings(project)[Kind.MISSING].picture_ids) == 6
        away.rename(source)
        assert project.summary().unreadable == 0


def test_of_copies_the_labelled_one_is_kept(tmp_path, source):
    lay_out(source, files={"copy.jpg": picture_bytes("2.jpg")})
    with project_of(tmp_path / "p", source) as project:
        label(project, (7, BOX))
        assert names(project, findings(project)[Kind.EXACT_DUPLICATES]) == ["copy.jpg", "2.jpg"]
        fix(project, Kind.EXACT_DUPLICATES)
        assert {p.name for p in project.pictures()} == {*numbered(6), "copy.jpg"} - {"2.jpg"}
    assert (source / "2.jpg").exists()


@pytest.fixture
def with_a_twin(tmp_path):
    """Picture 1 is a smaller copy of picture 2."""
    files = {"0.jpg": encoded(photo(0)), "0 small.jpg": encoded(CHANGES["shrunk"](photo(0)))}
    source = lay_out(tmp_path / "in", *numbered(4, 1), files=files)
    with project_of(tmp_path / "p", source) as project:
        yield project


def deal(project, given=False, **splits):
    """Past the rules that keep copies together, as an older version or a dataset may have."""
    with project.database.writing() as session:
        for split, ids in splits.items():
            assign(session, PictureRow, ids, split=split, given_split=split if given else None)


def test_a_near_duplicate_in_val_goes_to_train_and_the_smaller_is_the_repeat(with_a_twin):
    project = with_a_twin
    assert set(findings(project)) == {Kind.NEAR_DUPLICATES}
    deal(project, train=[1], val=[2, 3])
    assert names(project, findings(project)[Kind.LEAKS]) == ["0.jpg", "0 small.jpg"]
    fix(project, Kind.LEAKS)
    assert [p.split for p in project.pictures([1, 2, 3])] == ["train", "train", "val"]
    fix(project, Kind.NEAR_DUPLICATES)
    assert [p.name for p in project.pictures([1, 2])] == ["0.jpg"]


def test_no_fix_empties_val_or_removes_a_look_alike_with_other_objects(with_a_twin):
    project = with_a_twin
    label(project, (1, Box(0, 0, 10, 10)), (2, Box(40, 40, 70, 70)), (2, Box(0, 0, 20, 20)))
    deal(project, train=[1, 3, 4, 5, 6], val=[2])
    found = findings(project)
    assert (found[Kind.LEAKS].fix, found[Kind.NEAR_DUPLICATES].fix) == (None, None)


def test_no_fix_moves_or_removes_a_datasets_own_test_picture(with_a_twin):
    project = with_a_twin
    deal(project, given=True, train=[2, 4, 5, 6], val=[3], test=[1])
    leaks = findings(project)[Kind.LEAKS]
    assert leaks.fix is None and "stay there" in leaks.advice
    fix(project, Kind.NEAR_DUPLICATES)
    assert [(p.name, p.split) for p in project.pictures([1, 2])] == [("0 small.jpg", "test")]


def test_a_fixed_cameras_parts_are_reported_but_only_unlabelled_ones_are_repeats(tmp_path):
    parts = [part(n, side=3) for n in range(4)]
    files = {f"{n}.jpg": encoded(pixels) for n, (pixels, _) in enumerate(parts)}
    with project_of(tmp_path / "p", lay_out(tmp_path / "in", files=files)) as project:
        label(project, *((n + 1, box) for n, (_, box) in enumerate(parts[:3])))
        alike = findings(project)[Kind.NEAR_DUPLICATES]
        assert len(alike.picture_ids) == 4
        project.apply(alike.fix.edit)
        assert [picture.name for picture in project.pictures()] == numbered(3)


def test_two_classes_on_one_object_are_found_and_a_person_overrules_a_model(tmp_path, source):
    over, beside = Box(110, 95, 310, 290), Box(190, 100, 390, 300)
    aces = [NewBox(1, 1, BOX), NewBox(2, 1, BOX), NewBox(3, 1, BOX)]
    kings = [NewBox(1, 2, over), NewBox(2, 2, over), NewBox(3, 2, beside), NewBox(4, 2, BOX)]
    with project_of(tmp_path / "p", source) as project:
        project.apply(Compound([AddClass("ace"), AddClass("king"), AddBoxes(aces)]))
        mark_proposed(project, [1])
        project.apply(AddBoxes(kings))
        found = findings(project)[Kind.CONFLICTING_LABELS]
        assert found.sentence == "2 objects have labels of two classes: ace and king."
        assert found.picture_ids == [1, 2]
        project.apply(found.fix.edit)
        assert [box.class_id for box in project.boxes(1)] == [2]
        found = findings(project)[Kind.CONFLICTING_LABELS]
        assert (found.picture_ids, found.fix) == ([2], None)


def test_a_class_with_boxes_only_in_test_gets_advice_that_can_be_followed(tmp_path, source):
    with project_of(tmp_path / "p", source) as project:
        label(project, *((id, BOX) for id in range(1, 6)))
        project.apply(Compound([AddClass("dog"), AddBoxes([NewBox(6, 2, BOX)])]))
        deal(project, train=[1, 2, 3, 4], val=[5], test=[6])
        assert Kind.UNTRAINED_CLASSES not in findings(project)  # Starting a run would move it.
        deal(project, given=True, test=[6])
        found = findings(project)
        untrained = found[Kind.UNTRAINED_CLASSES]
        assert (untrained.class_ids, untrained.picture_ids) == ([2], [6])
        assert untrained.sentence.endswith("so no run can learn it: dog.")
        assert not any("from train" in finding.advice for finding in found.values())


def test_bad_boxes_are_found_and_mended(tmp_path, source):
    boxes = [
        *((1, BOX), (1, Box(101, 101, 300, 300)), (1, Box(150, 100, 350, 300))),
        *((2, Box(5, 5, 5.5, 200)), (3, Box(10, 10, 15, 15))),
        *((4, BOX), (4, Box(500, 400, 600, 450))),
    ]
    with project_of(tmp_path / "p", source) as project:
        label(project, *boxes)
        lay_out(source, files={"3.jpg": picture_bytes("3.jpg", size=(320, 240))})
        assert {kind: f.box_ids for kind, f in findings(project).items() if f.box_ids} == {
            Kind.DOUBLED_BOXES: [2],
            Kind.EMPTY_BOXES: [4, 7],
            Kind.SMALL_OBJECTS: [5],
            Kind.OUT_OF_RANGE_BOXES: [6],
        }
        for kind in Kind:
            if "boxes" in kind or kind == Kind.SMALL_OBJECTS:
                fix(project, kind)
        assert [b.id for id in range(1, 5) for b in project.boxes(id)] == [1, 3, 5, 6]
        assert project.boxes(4)[0].box == Box(100, 100, 300, 240)


def test_small_objects_are_judged_at_the_input_that_a_run_would_choose(tmp_path, source):
    """On these 640×480 pictures, a side of 13 pixels is 7.5 at 320×320."""
    with project_of(tmp_path / "p", source) as project:
        label(project, *((id, Box(0, 0, 13, 13)) for id in range(1, 7)), (1, Box(50, 50, 54, 54)))
        width, height = DetectorPlanner(project.dataset()).choose(Settings(), None).size
        finding = findings(project)[Kind.SMALL_OBJECTS]
        assert finding.box_ids == [7]
        assert f"at {width}×{height}," in finding.sentence


def test_objects_that_a_run_would_see_in_tiles_are_not_too_small(tmp_path):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in/wide.png"), np.zeros((96, 16000), np.uint8))
    with project_of(tmp_path / "p", tmp_path / "in") as project:
        boxes = [*(Box(x, 10, x + 60, 70) for x in range(0, 9000, 200)), Box(9900, 10, 9909, 19)]
        label(project, *((1, box) for box in boxes))
        finding = findings(project)[Kind.SMALL_OBJECTS]
        assert finding.box_ids == [46] and "in tiles," in finding.sentence


def test_a_class_that_val_lacks_gets_pictures_only_if_train_can_spare_them(tmp_path):
    with project_of(tmp_path / "p", lay_out(tmp_path / "in", *numbered(24))) as project:
        label(project, *((id, BOX) for id in range(1, 25)))
        project.apply(Compound([SetSplit(range(2, 25), Split.TRAIN), SetSplit([1], Split.VAL)]))
        assert "cat (1)" in findings(project)[Kind.RARE_CLASSES].sentence
        fix(project, Kind.RARE_CLASSES)
        assert project.summary().labelled == {"train": 19, "val": 5, "test": 0}
        project.apply(
            Compound([AddClass("dog"), AddBoxes([NewBox(n, 2, BOX) for n in range(9, 19)])])
        )
        rare = findings(project)[Kind.RARE_CLASSES]
        assert (rare.class_ids, len(rare.picture_ids), rare.fix) == ([2], 10, None)


def test_shapes_with_like_bounds_are_judged_by_their_outlines(tmp_path, source):
    rising, falling = (RotatedBox(200, 200, 100, 10, angle) for angle in (-45, 45))
    upper = Polygon.from_parts([[[(100, 100), (300, 100), (300, 300)]]])
    lower = Polygon.from_parts([[[(100, 100), (100, 300), (300, 300)]]])
    pairs = [(rising, falling, 1), (upper, lower, 1), (upper, lower, 2)]
    pairs += [(rising, rising.moved(0.1, 0), 1), (upper, upper, 2)]
    boxes = [
        NewBox(picture, class_id, shape.bounds, outline=shape)
        for picture, (first, second, other) in enumerate(pairs, 1)
        for shape, class_id in ((first, 1), (second, other))
    ]
    with project_of(tmp_path / "p", source) as project:
        project.apply(Compound([AddClass("cat"), AddClass("dog"), AddBoxes(boxes)]))
        found = findings(project)
    assert found[Kind.DOUBLED_BOXES].picture_ids == [4]
    assert found[Kind.CONFLICTING_LABELS].picture_ids == [5]


@given(st.lists(st.tuples(*[st.integers(0, n) for n in (1, 1, 9, 3)]), max_size=12))
def test_doubles_are_real_and_none_is_left_once_they_are_deleted(rows):
    ones = np.ones(len(rows), bool)
    pictures, classes, left, grown = np.array(rows, np.int32).reshape(-1, 4).T
    corners = np.stack([left, 0 * left, left + 100 + grown, 50 + grown], 1).astype(np.float32)
    sizes = np.full((len(rows), 2), 200, np.float32)
    ids = np.arange(len(rows), dtype=np.int32)
    table = BoxTable(ids, pictures, classes, corners, sizes, 0 * ids, ones, ones)
    found = health.doubled(table, lambda ids: {})
    alike = (pictures[:, None] == pictures) & (classes[:, None] == classes)
    repeats = np.tril(alike & (pairwise_iou(corners, corners) >= health.DOUBLED_IOU), -1)
    assert not (found & ~repeats.any(axis=1)).any()
    assert not repeats[~found][:, ~found].any()
