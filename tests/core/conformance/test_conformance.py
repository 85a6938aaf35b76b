"""The numbers that Darknet itself computes, for tiny networks with one feature each."""

import json
import os
import re
import zipfile
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import numpy as np
import pytest

from darkloom import Network, Trainer
from darkloom.darknet_files.cfg import parse_cfg
from darkloom.graph.request import INPUT, PlanRequest
from darkloom.graph.steps import CLOCK
from darkloom.inference.decoding import Letterbox, decode
from darkloom.inference.suppression import Suppression
from darkloom.kernels.base import Device
from darkloom.kernels.devices import open_device
from darkloom.kernels.portable.clock import TrainingProgress
from darkloom.layers.architecture import Architecture
from darkloom.layers.net import Net
from darkloom.layers.yolo import MaskedHead
from darkloom.models.weights import read_parameters
from darkloom.training.schedules import darknet_rate
from darkloom.training.truth import checked_truth

ARCHIVE = zipfile.Path(Path(__file__).with_name("cases.zip"))
INDEX = {it["case"]: it for it in json.loads((ARCHIVE / "index.json").read_text())["cases"]}

# Darknet's backward pass is wrong where a case has one of these notes. Ours gives the true
# gradient, and layers/test_gradients.py holds it to finite differences.
CORRECTED = {
    "connbn",
    "convlstm",
    "gelu",
    "lrn",
    "nonmax",
    "normchan",
    "revleaky",
    "scalewh",
    "wshort",
}
BACKWARD = ("delta_", "grad_", "input_delta", "loss_steps", "after")
SIMULATED_STRIDE = 12


class Case:
    def __init__(self, name, device, folder):
        self.folder, self.facts = folder, INDEX[name]
        for file in (ARCHIVE / name).iterdir():
            (folder / file.name).write_bytes(file.read_bytes())
        self.arrays = dict(np.load(self.folder / "case.npz"))
        self.architecture = Architecture.read(self.folder / "net.cfg")
        self.network = Network(self.architecture, device)
        self.network.load_weights(self.folder / "net.weights", whole=True)

    def follows_a_defect(self, key):
        """Arrays that an independent computation has verified are never excused."""
        is_odd = key in self.facts["arrays"].get("darknet_rule", ()) and key.startswith(BACKWARD)
        return is_odd and bool(CORRECTED & set(self.facts.get("notes", ())))

    def layers_with(self, prefix):
        return [int(key[-2:]) for key in self.arrays if re.fullmatch(rf"{prefix}_\d\d", key)]

    def check(self, key, got, stage):
        if self.follows_a_defect(key):
            return
        want = self.arrays[key]
        assert np.shape(got) == want.shape, key
        limit = self.facts["tolerance"][stage] * np.abs(want).max(initial=0) + 1e-6
        assert np.abs(got - want).max(initial=0) <= limit, key


@pytest.fixture
def case(request, name, device, tmp_path):
    if device in ("portable", "tuned"):
        return Case(name, Device() if device == "portable" else open_device("cpu"), tmp_path)
    request.getfixturevalue(device)
    return Case(name, open_device("cuda:float32"), tmp_path)


def each(names):
    """Every case on every device. The simulated GPU is slow, so it gets only some by default."""
    stride = 1 if os.environ.get("DARKLOOM_TEST_ALL_SIMULATED") else SIMULATED_STRIDE
    pairs = [*product(names, ["portable", "tuned", "gpu"])]
    pairs += product([*names][::stride], ["simulator"])
    return pytest.mark.parametrize(("name", "device"), pairs)


def having(key):
    return [name for name, it in INDEX.items() if key in chain(*it["arrays"].values())]


def channels_first(array):
    return array.transpose(0, 3, 1, 2)


@each(INDEX)
def test_outputs(case):
    layers = case.layers_with("infer_out")
    assert layers
    together = case.network.forward(case.arrays["input"], layers)
    for layer, output in zip(layers, together, strict=True):
        case.check(f"infer_out_{layer:02}", output, "forward")
    # By itself, the last output leaves the compiler free to fuse and share all the rest.
    case.network.reset_state()
    (alone,) = case.network.forward(case.arrays["input"], [max(layers)])
    case.check(f"infer_out_{max(layers):02}", alone, "forward")


@each(having("deploy_out_01"))
def test_bit_packed_inference(case):
    (output,) = case.network.infer(case.arrays["input"].transpose(0, 2, 3, 1), (1,))
    case.check("deploy_out_01", channels_first(output), "forward")


def candidates(case, heads, outputs):
    if all(isinstance(it, MaskedHead) for it in case.architecture.heads.values()):
        return decode(heads, outputs, 0.25)
    # Darknet lists every slot of the older heads, and gives [region] an objectness of 1.
    found, kept = decode(heads, outputs, -1), decode(heads, outputs, 0.25)
    scores = found.scores * (found.scores > 0.25)
    np.testing.assert_array_equal(kept.scores[kept.scores > 0], scores[scores > 0])
    is_region = "region" in case.facts["notes"]
    return found._replace(scores=scores, objectness=found.objectness ** (1 - is_region))


@each(having("boxes_0"))
def test_boxes_and_suppression(case):
    net = case.architecture.net
    heads = [head.head(net.width, net.height) for head in case.architecture.heads.values()]
    outputs = case.network.infer(
        case.arrays["input"].transpose(0, 2, 3, 1), case.architecture.final_layers
    )
    for picture in range(len(case.arrays["input"])):
        found = candidates(case, heads, [it[picture] for it in outputs])
        case.check(f"boxes_{picture}", np.column_stack(found), "detections")
        pixels = Letterbox((200, 90), (net.width, net.height), letterbox=True).to_pixels(
            found.boxes
        )
        if (key := f"boxes_letterbox_{picture}") in case.arrays:
            case.check(key, np.column_stack([pixels, *found[1:]]), "detections")
        rows, classes = np.nonzero(found.scores)
        for kind in ("iou", "greedynms", "diounms"):
            if f"nms_{kind}_{picture}" not in case.arrays:
                continue
            suppression = Suppression.of_kind(kind, beta=0.9, limit=0.3)
            kept = suppression.nms(found.boxes[rows], classes, found.scores[rows, classes])
            scores = np.zeros_like(found.scores)
            scores[rows[kept], classes[kept]] = found.scores[rows[kept], classes[kept]]
            case.check(f"nms_{kind}_{picture}", scores, "detections")


def run_one_batch(case):
    """Every subdivision, forward and backward. Returns arrays under the case's own keys."""
    x, layers = case.arrays["input"].transpose(0, 2, 3, 1), case.architecture.layers
    truth = checked_truth(case.architecture, case.arrays["truth"], x.shape)
    outputs, deltas = case.layers_with("train_out"), case.layers_with("delta")
    deltas += [INPUT] * ("input_delta" in case.arrays)
    trainer, pieces, got = Trainer(case.network), case.architecture.net.subdivisions, {}
    pairs = zip(np.split(x, pieces), np.split(truth, pieces), strict=True)
    for index, (piece, piece_truth) in enumerate(pairs):
        seen = case.network.seen + (index + 1) * len(piece)
        clock = np.array(TrainingProgress(trainer.iteration, seen, index))
        case.network.store.device.upload(case.network.store.carried(CLOCK), clock)
        training = replace(trainer.training(piece_truth.shape, len(x)), deltas=tuple(deltas))
        if any(layer.train_only_bn for layer in case.architecture.layers):
            # Darknet computes gradients for these layers and drops them. We must be asked to.
            training = replace(training, forward_only=frozenset())
        plan = case.network.plan(PlanRequest(*piece.shape[:3], tuple(outputs), training))
        plan.feed("input", piece)
        plan.feed("truth", piece_truth)
        plan.run()
        arrays = {f"train_out_{n:02}": layers[n].as_in_darknet(plan.output(n)) for n in outputs}
        arrays |= {f"cost_{n:02}": [cost] for n, cost in plan.costs().items()}
        for n in deltas:
            arrays["input_delta" if n == INPUT else f"delta_{n:02}"] = channels_first(plan.delta(n))
        for key, array in arrays.items():
            got[key] = np.concatenate([got[key], array]) if key in got else np.array(array)
    for it in case.network.store.spans:
        got[f"stat_{it.layer:02}_{it.name}"] = case.network.store.read(it)
        gradient = case.network.store.read(it, "gradient")
        in_file_order = gradient.transpose(3, 2, 0, 1) if gradient.ndim == 4 else gradient
        if (key := f"grad_{it.layer:02}_{it.name}") in case.arrays:
            got[key] = in_file_order.reshape(case.arrays[key].shape)
    return got


@each(having("loss"))
def test_training_pass(case):
    with case.network.lock:
        got = run_one_batch(case)
    for key in case.arrays:
        if key.startswith(("train_out_", "cost_", "stat_")):
            case.check(key, got[key], "train_forward")
        elif key.startswith(("delta_", "grad_", "input_delta")):
            case.check(key, got[key], "backward")


def check_change(case, saved, after):
    start, ours, theirs = (
        read_parameters(case.architecture, path, whole=True)
        for path in (case.folder / "net.weights", saved, case.folder / after)
    )
    assert ours[1] == theirs[1]
    for parameter, before in start[0].items():
        got, want = ours[0][parameter] - before, theirs[0][parameter] - before
        limit = case.facts["tolerance"]["update"] * np.abs(want).max() + 1e-6
        assert np.abs(got - want).max() <= limit + 1e-6 * np.abs(before).max(), (after, parameter)


@each(having("loss"))
def test_updates(case, tmp_path):
    trainer, losses, rates = Trainer(case.network), [], []
    for step in (1, 2, 3):
        losses.append(trainer.step(case.arrays["input"], case.arrays["truth"]))
        rates.append(trainer.rate)
        after = f"after{step}.weights"
        if (case.folder / after).exists() and not case.follows_a_defect(after):
            case.network.save(tmp_path / "ours.weights")
            check_change(case, tmp_path / "ours.weights", after)
    case.check("loss", np.array(losses[:1]), "train_forward")
    if "loss_steps" in case.arrays:
        case.check("loss_steps", np.array(losses), "update")
    if "lr_steps" in case.arrays:
        np.testing.assert_allclose(rates, case.arrays["lr_steps"], rtol=1e-5, atol=1e-10)


@pytest.mark.parametrize(
    "schedule", json.loads((ARCHIVE / "learning_rates.json").read_text()).values()
)
def test_learning_rates(schedule):
    options = "".join(f"{key}={value}\n" for key, value in schedule["net"].items())
    cfg = parse_cfg(f"[net]\nwidth=1\nheight=1\nchannels=1\n{options}", Path("rates.cfg"))
    rates = [darknet_rate(Net.read(cfg.sections[0]), n) for n in range(len(schedule["rate"]))]
    np.testing.assert_allclose(rates, schedule["rate"], rtol=1e-5, atol=1e-10)
