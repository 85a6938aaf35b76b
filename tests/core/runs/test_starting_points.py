"""Runs that begin from what was learnt before: an earlier run, or a file of weights."""

import numpy as np
import pytest
from msgspec.structs import replace

from darkloom import Network
from darkloom.datasets.records import Dataset, Split
from darkloom.runs.creation import create_run
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from darkloom.runs.worker.channel import Channel
from darkloom.runs.worker.loop import TrainingLoop
from darkloom.vision.pixel_range import PixelRange
from support.runs import TINY_CFG, tiny_cfg, tiny_run

X = np.random.default_rng(0).random((1, 3, 48, 64))


def first_weights(run):
    """A network with the weights that the run begins from."""
    return TrainingLoop(run, Channel(run, lambda _: None))._trainer.ema()


def head(network):
    """By anchor and field."""
    return network.forward(X)[0].reshape(2, -1, 6 * 8)


def test_improving_keeps_each_class_through_renaming_reordering_and_additions(tmp_path, dataset):
    runs_folder = tmp_path / "runs"
    settings = Settings(model=str(tiny_cfg(tmp_path)), steps=15, turn=True, tiles=True)
    earlier = create_run(runs_folder, dataset, settings, class_ids=(10, 11))
    work(earlier)
    changed = Dataset(("red", "navy", "green"), dataset.pictures)
    settings = Settings(improve=str(earlier.folder), steps=1)
    later = create_run(runs_folder, changed, settings, class_ids=(12, 11, 10))
    before, after = (
        head(Network.load(earlier.cfg, earlier.best_weights)),
        head(first_weights(later)),
    )
    np.testing.assert_allclose(after[:, [0, 1, 2, 3, 4, 7, 6]], before, atol=1e-6)
    request = later.request()
    assert (
        request.tiling == earlier.request().tiling is not None and request.recipe.augmentation.rot90
    )
    assert request.sentence.startswith("Improves run-001 (tiny)")


def test_improving_keeps_the_learnt_pixel_ranges_unless_they_would_clip(tmp_path, dataset):
    def having(*ranges):
        pictures = tuple(replace(it, pixel_ranges=ranges) for it in dataset.pictures)
        return replace(dataset, pictures=pictures)

    learnt, wider = PixelRange("uint16", 0, 4000), PixelRange("uint16", 0, 4200)
    floats = PixelRange("float32", 0, 1)
    work(earlier := tiny_run(tmp_path, having(learnt), steps=1))
    settings = Settings(improve=str(earlier.folder), steps=1)
    later = create_run(earlier.folder.parent, having(wider, floats), settings)
    assert later.request().pixel_ranges == (learnt, floats)
    assert {it.pixel_ranges for it in later.dataset().pictures} == {(learnt, floats)}
    for far in (PixelRange("uint16", 0, 9000), PixelRange("uint16", -1000, 3000)):
        later = create_run(earlier.folder.parent, having(far), settings)
        assert later.request().pixel_ranges == (far,)


def test_a_picture_that_an_ancestor_learnt_from_never_scores_a_run(tmp_path, dataset):
    run = tiny_run(tmp_path, dataset, steps=1)
    moved = replace(dataset.pictures[0], split=Split.VAL)
    now = replace(dataset, pictures=(moved, *dataset.pictures[1:]))
    for _ in range(2):
        work(run)
        run = create_run(run.folder.parent, now, Settings(improve=str(run.folder), steps=1))
        assert moved.path in run.learnt_from()
        assert len(run.dataset().labelled(Split.VAL)) == 4


def test_an_edited_cfg_keeps_the_weights_of_the_layers_that_still_fit(tmp_path, dataset):
    original = Network.load(tiny_cfg(tmp_path))
    original.store.initialise(seed=5)
    original.save(weights := tmp_path / "old.weights")
    edited = TINY_CFG.replace("filters=24\nsize=3\nstride=2", "filters=32\nsize=3\nstride=2")
    run = tiny_run(tmp_path, dataset, steps=1, weights=str(weights), own_cfg=edited)
    np.testing.assert_allclose(first_weights(run).forward(X, [1]), original.forward(X, [1]))
    (note,) = RunMonitor(run).history.notes
    assert note == "Layers 0 to 1, 4 to 5 start from old.weights, and the rest at random."


@pytest.mark.parametrize(
    ("filters", "older"),
    [
        (12, "[region]\nsoftmax=1\nanchors=1.75,1.75, 2.5,2.5"),
        (20, "[Gaussian_yolo]\nmask=0,1\nanchors=14,14, 20,20"),
    ],
)
def test_an_older_kind_of_head_becomes_a_yolo_with_the_same_anchors(
    tmp_path, dataset, filters, older
):
    body = TINY_CFG.partition("[yolo]")[0].replace("filters=12", f"filters={filters}")
    (cfg := tmp_path / "older.cfg").write_text(f"{body}{older}\nclasses=1\nnum=2\n")
    original = Network.load(cfg)
    original.store.initialise(seed=5)
    original.save(weights := tmp_path / "older.weights")
    run = create_run(tmp_path, dataset, Settings(model=str(cfg), weights=str(weights), steps=2))
    assert "[yolo]\nmask=0,1\nanchors=14,14,20,20" in run.cfg.read_text()
    np.testing.assert_allclose(first_weights(run).forward(X, [4]), original.forward(X, [4]))
    assert work(run).reason == "finished" and "[yolo] heads" in RunMonitor(run).history.notes[0]


@pytest.mark.parametrize("fault", ["cut in half", "another model's", "a web page"])
def test_weights_that_do_not_fit_are_refused_with_both_sizes(tmp_path, dataset, real_data, fault):
    folder = real_data / "models/yolo-fastest-1.1"
    whole = (folder / "yolo-fastest-1.1.weights").read_bytes()
    content = {"cut in half": whole[: len(whole) // 2], "another model's": whole}
    weights = tmp_path / "given.weights"
    weights.write_bytes(content.get(fault, b"<html>Not found</html>"))
    model = folder / f"yolo-fastest-1.1{'-xl' if fault.startswith('another') else ''}.cfg"
    settings = Settings(model=str(model), weights=str(weights), steps=1)
    ended = work(create_run(tmp_path / "runs", dataset, settings))
    needed = model.with_suffix(".weights").stat().st_size
    assert ended.reason == "failed"
    assert f"has {weights.stat().st_size:,} bytes" in ended.message
    # A header that is not one may be taken for the old kind, which is four bytes shorter.
    assert any(f"needs {size:,}" in ended.message for size in (needed, needed - 4))


def test_a_class_that_the_zoo_model_knows_keeps_what_it_learnt(
    tmp_path, dataset, real_data, monkeypatch
):
    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data / "models"))
    named = replace(dataset, classes=("gear", "Dog"))
    assert create_run(tmp_path, named, Settings(steps=1)).request().pretrained.classes == (None, 16)
