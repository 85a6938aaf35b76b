"""Training a classifier, from the plan to the weights."""

import shutil

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from darkloom import Classifier, Network
from darkloom.datasets.records import ClassLabel, Dataset, LabelKind, Picture, Split
from darkloom.errors import DarkloomError
from darkloom.kernels.devices import open_device
from darkloom.models import zoo
from darkloom.runs.creation import create_run
from darkloom.runs.launch import claim
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from darkloom.tasks.classify.linear_probe import balanced_sample, ridge_regression
from darkloom.tasks.classify.objective import ClassObjective, oversampled
from darkloom.tasks.classify.planning import ClassifierPlanner
from darkloom.training.ranks import Ranks
from darkloom.training.recipe import RecipeTrainer
from darkloom.training.recipe_options import Recipe
from support.blocks import blocks_dataset
from support.networks import architecture_of, cfg_text, network_of, train_once
from support.ranks import in_two_ranks
from support.runs import tiny_run
from support.swatches import COLOURS, swatch
from support.zoo import fetch_or_skip

CONV = "[conv] filters=8 size=3 stride=2 pad=1 batch_normalize=1 activation=swish"
HYPERCOLUMN = (
    f"{CONV} {CONV} {CONV} [avgpool] [route] layers=1 [avgpool] [route] layers=-1,-3 "
    "[conv] filters=16 groups=16 activation=linear [conv] filters=3 activation=linear [softmax]"
)
NET = "width=16 height=16 channels=3"


def dataset_of(folder, names, draw, train=8, val=4):
    folder.mkdir(exist_ok=True)
    random, pictures = np.random.default_rng(0), []
    for number, name in enumerate(names):
        for n, split in enumerate([Split.TRAIN] * train + [Split.VAL] * val):
            path, pixels = folder / f"{name}{n}.png", draw(name, random)
            cv2.imwrite(str(path), pixels)
            size = pixels.shape[1::-1]
            pictures.append(Picture(str(path), *size, split, class_label=ClassLabel(number)))
    return Dataset(tuple(names), tuple(pictures), LabelKind.CLASSES)


def strip(name, random):
    """A bad one differs only by a mark in its first 40 columns."""
    picture = cv2.resize(random.integers(90, 170, (4, 16, 3), np.uint8), (640, 160))
    if name == "bad":
        top = random.integers(100)
        picture[top : top + 60, :40] = (0, 0, 255)
    return picture


@pytest.fixture
def swatches(tmp_path):
    return dataset_of(tmp_path / "swatches", [*COLOURS], swatch)


@pytest.fixture
def small(tmp_path):
    """Settings that start from a small network's random weights, as if they were pretrained."""
    (tmp_path / "small.cfg").write_text(cfg_text(HYPERCOLUMN, NET))
    network_of(HYPERCOLUMN, net=NET).save(tmp_path / "small.weights")
    return {"weights": str(tmp_path / "small.weights"), "batch": 4}


@pytest.fixture
def train(tmp_path):
    def train(dataset, listener=None, **settings):
        run = create_run(tmp_path / "runs", dataset, Settings(threads=1, device="cpu", **settings))
        claim(run)
        ending = work(run, **({"on_event": lambda it: listener(run, it)} if listener else {}))
        assert ending.reason != "failed", ending.message
        return run

    return train


def accuracies(run):
    return {it.step: it.scores.accuracy for it in RunMonitor(run).history.validations}


def test_evidence_at_the_end_of_a_long_picture_is_learnt(tmp_path, train, monkeypatch):
    monkeypatch.setattr(zoo, "cache_folder", lambda: tmp_path / "cache")
    fetch_or_skip("mobilenetv4-small-backbone.weights")
    dataset = dataset_of(tmp_path / "strips", ["good", "bad"], strip, train=12, val=10)
    assert ClassifierPlanner(dataset).choose(Settings(minutes=2), None).size == (448, 128)
    run = train(dataset, steps=6, size=(256, 64))
    assert accuracies(run)[0] == accuracies(run)[6] == 1
    classifier = Classifier.load(run.folder)
    for picture in dataset.labelled(Split.VAL):
        assert classifier.classify(picture.path)[0].class_id == picture.class_label.class_index

    # The first layers and all statistics are as they came.
    before = Network.load(run.cfg, zoo.fetch("mobilenetv4-small-backbone.weights")).store
    after = Network.load(run.cfg, run.last_weights).store
    changed = {it for it in before.spans if not np.allclose(before.read(it), after.read(it))}
    assert min(it.layer for it in changed) == run.request().recipe.frozen_layers > 0
    assert "statistic" not in {it.role for it in changed}


@pytest.mark.parametrize("turn", [False, True])
def test_augmentation_cuts_nothing_off(tmp_path, turn):
    def corners(name, random):
        picture = np.zeros((64, 256, 3), np.uint8)
        picture[np.r_[:6, -6:0][:, None], np.r_[:6, -6:0], 2] = 255
        return picture

    planner = ClassifierPlanner(dataset_of(tmp_path / "p", ["one", "other"], corners, 3, 0))
    config = planner.choose(Settings(size=(256, 128), turn=turn, mirror=True), None)
    pictures = [it.pixels.astype(int) for seed in range(8) for it in planner.samples(config, seed)]
    for picture in pictures:
        is_red = picture[..., 2] - picture[..., 0] > 60
        assert cv2.connectedComponents(is_red.astype(np.uint8))[0] == 1 + 4
    assert 10 < sum(it[[0, -1], 128].max() > 70 for it in pictures) < 38  # Some are shrunk.


def test_a_mirror_swaps_sided_classes_or_is_left_out(tmp_path):
    def lit(name, random):
        picture = random.integers(0, 40, (32, 32, 3), np.uint8)
        picture[:, slice(16) if name == "left" else slice(16, 32)] += 200
        return picture

    dataset = dataset_of(tmp_path / "p", ["left", "right"], lit)
    planner = ClassifierPlanner(dataset)
    config = planner.choose(Settings(size=(32, 32)), None)
    assert config.recipe.augmentation.flip
    for pixels, labels in (it for seed in range(5) for it in planner.samples(config, seed)):
        assert labels.labels == ["left" if pixels[:, :16].sum() > pixels[:, 16:].sum() else "right"]
    unnamed = ClassifierPlanner(replace(dataset, classes=("open", "shut"))).choose(Settings(), None)
    assert not unnamed.recipe.augmentation.flip


def test_without_a_network_it_trains_from_scratch_and_says_so(swatches, train):
    run = train(swatches, steps=40, size=(32, 32), batch=8)
    assert accuracies(run)[40] == 1 and 0 not in accuracies(run)
    assert "scratch-classifier takes its place" in RunMonitor(run).history.notes[0]
    assert "from scratch" in run.request().sentence


def test_the_probe_is_usable_at_once_and_a_resume_changes_nothing(swatches, small, train):
    def stop(run, event):
        if getattr(event, "step", None) == 0 and hasattr(event, "scores"):
            run.send("stop")

    unbroken, broken = train(swatches, steps=9, **small), train(swatches, stop, steps=9, **small)
    assert accuracies(broken) == {0: 1}
    assert Classifier.load(broken.folder).classify(swatches.pictures[-1].path)[0].label == "red"
    claim(broken)
    assert work(broken).reason == "finished"
    assert broken.last_weights.read_bytes() == unbroken.last_weights.read_bytes()
    assert accuracies(broken) == accuracies(unbroken)


def test_improving_keeps_what_each_class_learnt_and_learns_new_ones(tmp_path, small, train):
    def run_on(names, **settings):
        shutil.rmtree(tmp_path / "p", ignore_errors=True)
        return train(dataset_of(tmp_path / "p", names, swatch), steps=1, rate=1e-9, **settings)

    def scores(run):
        picture = swatch("red", np.random.default_rng(9))
        return {it.label: it.score for it in Classifier.load(run.folder).classify(picture)}

    first = run_on(["blue", "red"], **small)
    assert scores(run_on(["red", "blue"], improve=str(first.folder))) == pytest.approx(
        scores(first), abs=1e-4
    )
    wider = run_on(["green", "red", "blue"], improve=str(first.folder))
    green = swatch("green", np.random.default_rng(9))
    assert Classifier.load(wider.folder).classify(green)[0].label == "green"
    assert scores(wider)["red"] > 0.5
    assert scores(run_on(["red", "green"], weights=str(wider.best_weights)))["red"] > 0.5


def test_a_picture_that_cannot_be_read_is_left_out_of_the_probe(swatches, small, train, tmp_path):
    run = create_run(tmp_path / "runs", swatches, Settings(steps=2, device="cpu", **small))
    swatches.pictures[0].path.write_bytes(b"damaged")
    claim(run)
    assert work(run).reason == "finished" and accuracies(run)[0] == 1
    assert any("blue0.png" in note for note in RunMonitor(run).history.notes)


def test_a_darknet_classifier_gets_a_head_for_our_classes(swatches, train, tmp_path):
    layers = f"{CONV} [connected] output=10 activation=linear [softmax] groups=1 [cost]"
    (tmp_path / "own.cfg").write_text(cfg_text(layers, NET))
    run = train(swatches, model=str(tmp_path / "own.cfg"), steps=60, batch=8)
    assert accuracies(run)[60] == 1


def test_what_belongs_to_detection_is_refused(swatches, tmp_path):
    blocks = blocks_dataset(tmp_path / "blocks")
    detector = tiny_run(tmp_path, blocks, steps=1)
    for dataset, settings, words in [
        (swatches, {"model": "yolov4-tiny"}, "is a detector.*mobilenetv4-small"),
        (swatches, {"improve": str(detector.folder)}, "is a detector"),
        (swatches, {"model": str(detector.cfg)}, "not a classifier"),
        (swatches, {"tiles": True}, "no tiles"),
        (blocks, {"model": "resnet50"}, "is a classifier"),
    ]:
        with pytest.raises(DarkloomError, match=words):
            create_run(tmp_path / "runs", dataset, Settings(steps=1, **settings))
    assert not (tmp_path / "runs").exists()


def test_the_model_and_its_input_follow_the_time(tmp_path):
    def photo(name, random):
        return np.full((480, 640, 3), COLOURS[name], np.uint8)

    planner = ClassifierPlanner(dataset_of(tmp_path / "p", ["red", "blue"], photo, 1, 0))
    hasty, usual, on_gpu = (
        planner.choose(Settings(minutes=minutes), speed)
        for minutes, speed in [(0.2, 4), (2, 9), (5, 2000)]
    )
    assert (hasty.model, usual.model, on_gpu.model) == ("mobilenetv4-small",) * 2 + ("resnet50",)
    assert hasty.size[0] < usual.size[0] and usual.size == (256, 192)


def test_rare_classes_get_their_turn():
    classes = np.array([0] * 90 + [1] * 10 + [2])
    assert np.bincount(classes[balanced_sample(classes, 15, 0)]).tolist() == [7, 7, 1]
    assert np.bincount(classes[oversampled(classes)]).tolist() == [90, 30, 9]


def test_ridge_regression_has_no_slope_left():
    random = np.random.default_rng(0)
    x, targets = random.normal(3, 1, (12, 30)), random.random((12, 2))
    biases, weights = ridge_regression(x, targets, 0.3)
    errors, penalty = targets - x @ weights - biases, 0.3 * x.var(axis=0).sum()
    np.testing.assert_allclose(errors.sum(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(x.T @ errors, penalty * weights, atol=1e-4)


def batch(step, size=8):
    random = np.random.default_rng(step)
    pictures, classes = random.integers(0, 90, (size, 16, 16, 3), np.uint8), np.arange(size) % 3
    pictures[np.arange(size), ..., classes] += 150
    return pictures, list(np.column_stack([classes, random.random(size)]).astype(np.float32))


def test_the_gradient_of_the_loss_with_dropout_matches_finite_differences():
    network = network_of(HYPERCOLUMN, net=NET)
    objective, store = ClassObjective(network.architecture, [1] * 3), network.store
    pictures, truth = batch(0)
    x, packed, values = pictures / 255, objective.pack(truth), store.flat("values").copy()

    def run(move):
        store.write_flat("values", values + move)
        return train_once(network, x, packed, deltas=(), add_losses=objective.add_losses)

    _, _, gradient = run(0)
    for span in (span for it, span in store.spans.items() if it.role != "statistic"):
        step = np.zeros_like(values)
        step[span] = np.random.default_rng(0).normal(0, 1e-6, span.stop - span.start)
        assert (run(-step)[0] - run(step)[0]) / 2 == pytest.approx(gradient @ step, rel=1e-4)

    packed[..., 3:] = 1  # With nothing dropped, it is the cross-entropy of what is predicted.
    store.write_flat("values", values)
    cost, _, _ = train_once(
        network, x, packed, add_losses=objective.add_losses, frozen=frozenset(range(9))
    )
    (predicted,) = network.infer(x, (9,))
    assert cost == pytest.approx(-(packed[..., :3] * np.log(predicted)).sum() / len(x))


def fine_tune(device, ranks):
    objective = ClassObjective(architecture_of(HYPERCOLUMN, net=NET), [1] * 3)
    recipe = Recipe(rate=0.05, frozen_layers=1, frozen_statistics=True)
    trainer, rows = RecipeTrainer(objective, 0, device, 1, ranks, recipe), ranks.share.of(8)
    parts = ([it[rows.start : rows.stop] for it in batch(step)] for step in range(16))
    losses = [trainer.step(*part, 0.3) for part in parts]
    return losses, trainer.state()["values"]


def test_a_gpu_learns_as_the_cpu_does(cupy):
    assert not open_device("cuda").is_host
    (want, _), (got, _) = fine_tune("cpu", Ranks()), fine_tune("cuda", Ranks())
    assert want[-1] < 0.9 * want[0]
    assert got[1:] == pytest.approx(want[:-1], rel=0.01)  # It reports the step before.


def test_two_ranks_learn_as_one_does():
    losses, values = fine_tune("cpu", Ranks())
    for theirs in in_two_ranks(lambda ranks: fine_tune("cpu", ranks)):
        np.testing.assert_allclose(theirs[0], losses, rtol=1e-4)
        np.testing.assert_allclose(theirs[1], values, atol=1e-4)
