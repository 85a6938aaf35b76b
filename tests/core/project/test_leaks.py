"""Copies stay in one split, and never score the run that learnt from them."""

import json
import shutil
from collections import defaultdict

import pytest

from darkloom.datasets.records import Split
from darkloom.datasets.splits import TooFewLabels
from darkloom.models.network import Network
from darkloom.project import evaluating
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.edits.bulk_edits import AddBoxes, RemovePictures
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.records import NewBox
from darkloom.project.training import new_run, prepare_training_set
from darkloom.runs.deployment import deploy
from darkloom.runs.lineage import TrainedOn
from darkloom.runs.request import Settings
from darkloom.vision.boxes import Box
from support.commands import darkloom
from support.labels import lay_out, mark_proposed, notes_of, project_of, splits_of
from support.photos import CHANGES, encoded, part, photo
from support.runs import tiny_cfg
from support.scoring import detector_of

MIRRORED, TURNED, SHRUNK = (CHANGES[it] for it in ("mirrored", "turned", "shrunk"))


def dataset_in(folder, pictures):
    """Each picture, such as `val/a`, gets a box."""
    files = {"classes.txt": "thing\n"}
    for name, pixels in pictures.items():
        files |= {f"{name}.jpg": encoded(pixels), f"{name}.txt": "0 0.5 0.5 0.3 0.3\n"}
    return lay_out(folder, files=files)


def variants(seed, named):
    """Three of one photograph. If they are `named` as such, one is cropped past recognition."""
    pixels = photo(seed)
    views = pixels, MIRRORED(pixels), pixels[40:, 60:] if named else TURNED(pixels)
    return {f"{seed}_jpg{'.rf.' if named else '-'}{n}": view for n, view in enumerate(views)}


def splits_by_photograph(pictures):
    splits = defaultdict(set)
    for picture in pictures:
        splits[picture.path.name.partition("_")[0]].add(picture.split)
    return sorted(map(tuple, splits.values()))


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("folder", "expected"),
    [("train/", {"train": 9, "val": 1}), ("", {"train": 8, "val": 1, "test": 1})],
)
def test_variants_stay_together_when_splits_are_dealt_or_val_is_cut(
    tmp_path, named, folder, expected
):
    pictures = {folder + k: v for seed in range(10) for k, v in variants(seed, named).items()}
    with project_of(tmp_path / "p", dataset_in(tmp_path / "in", pictures)) as project:
        whole = sorted((split,) for split, count in expected.items() for _ in range(count))
        assert splits_by_photograph(project.pictures()) == whole
        assert splits_by_photograph(prepare_training_set(project).dataset.pictures) == whole
        project.apply(SetSplit([1], Split.TEST))
        assert [picture.split for picture in project.pictures([1, 2, 3])] == ["test"] * 3


def test_a_datasets_own_val_and_test_stay_and_their_copies_are_not_trained_on(tmp_path):
    pictures = {"train/a": photo(0), "train/b": photo(1), "train/c_jpg.rf.1": photo(2)}
    pictures |= {"val/turned": TURNED(photo(1)), "test/c_jpg.rf.2": photo(2)[40:]}
    with Project.create(tmp_path / "p") as project:
        report = import_source(project, dataset_in(tmp_path / "in", pictures))
        assert [it for it in notes_of(report) if "not trained on" in it and "c_jpg.rf.1" in it]
        run = run_on(project)
        held_out = {"turned.jpg": "val", "c_jpg.rf.2.jpg": "test"}
        assert splits_of(run.dataset()) == {"a.jpg": "train"} | held_out
        assert "2 train pictures have copies in val or test" in run.request().notes[0]
        ids = {picture.path.name: picture.id for picture in project.pictures()}
        project.apply(SetSplit([ids["b.jpg"], ids["c_jpg.rf.1.jpg"]], Split.TRAIN))
        assert splits_of(project.dataset()).items() >= held_out.items()
        project.apply(RemovePictures([ids["a.jpg"]]))
        with pytest.raises(TooFewLabels, match="Every labelled train picture has a copy"):
            prepare_training_set(project)


@pytest.mark.parametrize("is_related", [False, True])
def test_the_names_of_two_datasets_count_only_if_their_pictures_agree(tmp_path, is_related):
    first = {f"train/{n}_jpg.rf.a": photo(n) for n in range(4)} | {"val/v": photo(4)}
    crops = [MIRRORED(photo(n if is_related else n + 10)[20:, 30:]) for n in range(3)]
    second = {f"test/{n}_jpg.rf.b": crop for n, crop in enumerate(crops)}
    with project_of(tmp_path / "p", dataset_in(tmp_path / "first", first)) as project:
        earlier = TrainedOn(run_on(project))
        import_source(project, dataset_in(tmp_path / "second", second))
        dataset = prepare_training_set(project).dataset
        kept, _ = earlier.leave_out(dataset.labelled(Split.TEST))
    assert (len(dataset.labelled(Split.TRAIN)), len(kept)) == ((1, 0) if is_related else (4, 3))


def test_val_is_cut_from_the_pictures_whose_labels_no_model_proposed(tmp_path):
    source = lay_out(tmp_path / "in", files={f"{n}.jpg": encoded(photo(n)) for n in range(6)})
    for own in (2, 5):
        with project_of(tmp_path / str(own), source) as project:
            ids = range(1, 7)
            boxes = AddBoxes([NewBox(id, 1, Box(9, 9, 50, 50)) for id in ids])
            project.apply(Compound([AddClass("a"), boxes, SetSplit(ids, Split.TRAIN)]))
            mark_proposed(project, {*ids} - {own})
            [val] = prepare_training_set(project).dataset.labelled(Split.VAL)
            assert val.path.name == f"{own - 1}.jpg"


def run_on(project, **settings):
    """Its weights are all zero, since nothing here depends on what it has learnt."""
    model = None if "improve" in settings else str(tiny_cfg(project.folder.parent))
    run = new_run(project, Settings(model=model, steps=1, mirror=False, **settings))
    Network.load(run.cfg).save(run.best_weights)
    return run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Four photos and four parts under a fixed camera are in train."""
    monkeypatch.setattr(evaluating, "load_run", lambda *_, device: detector_of(lambda *_: []))
    pictures = {f"train/{n}": photo(n) for n in range(4)} | {"val/v": photo(4)}
    pictures |= {f"train/part{n}": part(n)[0] for n in range(4)}
    with project_of(tmp_path / "p", dataset_in(tmp_path / "in", pictures)) as project:
        yield project


def import_test(project):
    """Three are copies, and three are not."""
    pictures = {"a": photo(0), "b": TURNED(photo(1)), "c": SHRUNK(photo(2)), "new": photo(7)}
    pictures |= {"part5": part(5)[0], "part6": part(6)[0]}
    folder = project.folder.parent / "later"
    import_source(project, dataset_in(folder, {f"test/{k}": v for k, v in pictures.items()}))


def scored(project, run):
    review = evaluating.Evaluator(project, run).evaluate(Split.TEST).review
    return [picture.path.stem for picture in review.pictures]


def test_evaluate_leaves_out_copies_of_trained_on_pictures_and_says_so(project):
    run = run_on(project)
    assert "this is val, which chose the weights" in darkloom("evaluate", project.folder).stderr
    import_test(project)
    mark_proposed(project, [project.pictures()[-1].id])
    result = darkloom("evaluate", project.folder, "--json")
    said = json.loads(result.stdout)
    assert (said["images"], said["proposed_labels"]) == (3, 1)
    note = "Left out 3 copies of pictures that the run was trained on: a.jpg, b.jpg, c.jpg."
    assert note in said["warnings"] and note in result.stderr
    assert "A model proposed 1 of the 3 labels" in result.stderr
    assert "(labels proposed by a model: 1 of 3)" in darkloom("evaluate", project.folder).stdout
    shutil.rmtree(project.folder.parent / "in/train")
    assert scored(project, run) == ["new", "part5", "part6"]


@pytest.mark.parametrize("start", ["improve", "weights"])
@pytest.mark.parametrize("has_record", [True, False], ids=["version 2", "version 1"])
def test_what_an_ancestor_learnt_from_is_left_out_too(project, start, has_record):
    runs = [run_on(project)]
    project.apply(RemovePictures([1, 2, 3]))
    for _ in range(2):
        parent = runs[-1].folder if start == "improve" else runs[-1].best_weights
        runs.append(run_on(project, **{start: str(parent)}))
    for run in runs[:2] * has_record:
        shutil.rmtree(run.folder)
    for run in runs * (not has_record):
        run.signatures_file.unlink()
    import_test(project)
    assert scored(project, runs[-1]) == ["new", "part5", "part6"]


def test_a_copy_of_what_its_parent_learnt_from_does_not_validate_a_run(project):
    parent = run_on(project)
    pictures = {"val/copy": MIRRORED(photo(0)), "val/new": photo(8)}
    import_source(project, dataset_in(project.folder.parent / "later", pictures))
    heir = run_on(project, improve=str(parent.folder))
    assert [it.path.stem for it in heir.dataset().labelled(Split.VAL)] == ["v", "new"]


def test_a_file_that_becomes_a_copy_is_compared_again(project):
    trained_on, val = TrainedOn(run_on(project)), project.dataset().labelled(Split.VAL)
    assert trained_on.leave_out(val) == (list(val), [])
    val[0].path.write_bytes(encoded(MIRRORED(photo(3))))
    assert trained_on.leave_out(val)[0] == []


def test_the_exports_report_says_both(project, tmp_path):
    import_test(project)
    mark_proposed(project, [project.pictures()[-1].id])
    run = run_on(project)
    (tmp_path / "later/test/new.jpg").write_bytes(encoded(MIRRORED(photo(3))))
    deploy(run.folder, tmp_path / "out")
    report = (tmp_path / "out/report.md").read_text()
    assert "Left out 1 copy of a picture that the run was trained on: new.jpg." in report
    assert "A model proposed 1 of the 5 labels" in report
