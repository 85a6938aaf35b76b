"""The numbers that Darknet itself computes, for tiny networks with one feature each."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from darkloom import DarkloomError, Network, Trainer
from darkloom.darknet_files.cfg import parse_cfg
from darkloom.graph.request import INPUT, Request
from darkloom.inference.decoding import Framing, decode
from darkloom.inference.suppression import Suppression
from darkloom.kernels.devices import Device, open_device
from darkloom.layers.architecture import Architecture
from darkloom.layers.net import Net
from darkloom.models.weights import read_parameters
from darkloom.training.schedules import darknet_rate
from darkloom.training.truth import check_boxes, pack_boxes
from support.shared import SHARED

FOLDER = SHARED / "conformance"
if not FOLDER.is_dir():
    pytest.skip("needs Darknet's numbers in ../shared/conformance", allow_module_level=True)

SUPPORTED = re.compile(
    r"act_.*|avgpool|cost_sse_scale|dropout|mixed_.*|route_.*|scale_channels.*|upsample.*|yolo_.*"
    r"|conv_(\dx\d.*|bn.*|depthwise|dilation|flipped|groups|padding|stride.*)"
    r"|maxpool_(\dx\d.*|padding0|stride_xy)|shortcut(?!_per_).*|opt_(?!grad_centr).*"
)
# Darknet's backward pass is wrong in these. Ours is held to finite differences instead.
CORRECTED = {"gelu", "normchan", "revleaky", "scalewh"}

INDEX = {it["case"]: it for it in json.loads((FOLDER / "index.json").read_text())["cases"]}
CASES = [name for name in INDEX if SUPPORTED.fullmatch(name)]


class Case:
    def __init__(self, name, device):
        self.folder, self.facts = FOLDER / name, INDEX[name]
        self.arrays = dict(np.load(self.folder / "case.npz"))
        self.architecture = Architecture.read(self.folder / "net.cfg")
        self.network = Network(self.architecture, device)
        self.network.load_weights(self.folder / "net.weights", whole=True)
        self.is_corrected = bool(CORRECTED & set(self.facts.get("notes", ())))

    def layers_with(self, prefix):
        return [int(key[-2:]) for key in self.arrays if re.fullmatch(rf"{prefix}_\d\d", key)]

    def check(self, key, got, stage):
        want = self.arrays[key]
        assert np.shape(got) == want.shape, key
        limit = self.facts["tolerance"][stage] * np.abs(want).max(initial=0) + 1e-6
        assert np.abs(got - want).max(initial=0) <= limit, key


@pytest.fixture(params=["portable", "tuned"])
def case(request, name):
    return Case(name, Device() if request.param == "portable" else open_device("cpu"))


def having(key):
    return [name for name in CASES if key in np.load(FOLDER / name / "case.npz")]


def channels_first(array):
    return array.transpose(0, 3, 1, 2)


@pytest.mark.parametrize("name", CASES)
def test_outputs(case):
    layers = case.layers_with("infer_out")
    assert layers
    together = case.network.forward(case.arrays["input"], layers)
    for layer, output in zip(layers, together, strict=True):
        case.check(f"infer_out_{layer:02}", output, "forward")
    # By itself, the last output leaves the compiler free to fuse and share all the rest.
    (alone,) = case.network.forward(case.arrays["input"], [max(layers)])
    case.check(f"infer_out_{max(layers):02}", alone, "forward")


@pytest.mark.parametrize("name", having("boxes_0"))
def test_boxes_and_suppression(case):
    net = case.architecture.net
    heads = [head.head(net.width, net.height) for head in case.architecture.heads.values()]
    outputs = case.network.forward(case.arrays["input"])
    for picture in range(len(case.arrays["input"])):
        found = decode(heads, [it[picture].transpose(1, 2, 0) for it in outputs], 0.25)
        case.check(f"boxes_{picture}", np.column_stack(found), "detections")
        pixels = Framing((200, 90), (net.width, net.height), letterbox=True).to_pixels(found.boxes)
        case.check(
            f"boxes_letterbox_{picture}", np.column_stack([pixels, *found[1:]]), "detections"
        )
        rows, classes = np.nonzero(found.scores)
        for kind in ("iou", "greedynms", "diounms"):
            suppression = Suppression.of_kind(kind, beta=0.9, limit=0.3)
            kept = suppression.survivors(found.boxes[rows], classes, found.scores[rows, classes])
            scores = np.zeros_like(found.scores)
            scores[rows[kept], classes[kept]] = found.scores[rows[kept], classes[kept]]
            case.check(f"nms_{kind}_{picture}", scores, "detections")


def run_one_batch(case):
    """Every subdivision, forward and backward. Returns arrays under the case's own keys."""
    x, truth = case.arrays["input"].transpose(0, 2, 3, 1), case.arrays["truth"]
    if case.architecture.heads:
        truth = pack_boxes([check_boxes(rows, 0, 100) for rows in truth])
    else:
        truth = truth.transpose(0, 2, 3, 1)
    outputs, deltas = case.layers_with("train_out"), case.layers_with("delta")
    deltas += [INPUT] * ("input_delta" in case.arrays)
    trainer, pieces, got = Trainer(case.network), case.architecture.net.subdivisions, {}
    for piece, piece_truth in zip(np.split(x, pieces), np.split(truth, pieces), strict=True):
        training = replace(trainer.training(piece_truth.shape, len(x)), deltas=tuple(deltas))
        if any(layer.train_only_bn for layer in case.architecture.layers):
            # Darknet computes gradients for these layers and drops them. We must be asked to.
            training = replace(training, forward_only=frozenset())
        plan = case.network.plan(Request(*piece.shape[:3], tuple(outputs), training))
        plan.feed("input", piece)
        plan.feed("truth", piece_truth)
        plan.run()
        arrays = {f"train_out_{n:02}": channels_first(plan.output(n)) for n in outputs}
        arrays |= {f"cost_{n:02}": [cost] for n, cost in plan.costs().items()}
        for n in deltas:
            arrays["input_delta" if n == INPUT else f"delta_{n:02}"] = channels_first(plan.delta(n))
        for key, array in arrays.items():
            got[key] = np.concatenate([got[key], array]) if key in got else np.array(array)
    for it in case.network.store.spans:
        got[f"stat_{it.layer:02}_{it.name}"] = case.network.store.read(it)
        gradient = case.network.store.read(it, "gradient")
        in_file_order = gradient.transpose(3, 2, 0, 1) if gradient.ndim == 4 else gradient
        got[f"grad_{it.layer:02}_{it.name}"] = in_file_order
    return got


@pytest.mark.parametrize("name", having("loss"))
def test_training_pass(case):
    got = run_one_batch(case)
    for key in case.arrays:
        if key.startswith(("train_out_", "cost_", "stat_")):
            case.check(key, got[key], "train_forward")
        elif key.startswith(("delta_", "grad_", "input_delta")) and not case.is_corrected:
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


@pytest.mark.parametrize("name", having("loss"))
def test_updates(case, tmp_path):
    trainer, losses, rates = Trainer(case.network), [], []
    for step in (1, 2, 3):
        losses.append(trainer.step(case.arrays["input"], case.arrays["truth"]))
        rates.append(darknet_rate(case.architecture.net, trainer.iteration))
        if (case.folder / f"after{step}.weights").exists() and not case.is_corrected:
            case.network.save(tmp_path / "ours.weights")
            check_change(case, tmp_path / "ours.weights", f"after{step}.weights")
    case.check("loss", np.array(losses[:1]), "train_forward")
    if "loss_steps" in case.arrays and not case.is_corrected:
        case.check("loss_steps", np.array(losses), "update")
        np.testing.assert_allclose(rates, case.arrays["lr_steps"], rtol=1e-5, atol=1e-10)


@pytest.mark.parametrize("name", sorted(set(INDEX) - set(CASES)))
def test_every_other_case_is_refused_rather_than_misread(name):
    with pytest.raises(DarkloomError, match=r"net\.cfg:\d+: "):
        Network.load(FOLDER / name / "net.cfg", FOLDER / name / "net.weights")


@pytest.mark.parametrize(
    "schedule", json.loads((FOLDER / "learning_rates.json").read_text()).values()
)
def test_learning_rates(schedule):
    options = "".join(f"{key}={value}\n" for key, value in schedule["net"].items())
    cfg = parse_cfg(f"[net]\nwidth=1\nheight=1\nchannels=1\n{options}", FOLDER / "rates.cfg")
    rates = [darknet_rate(Net.read(cfg.sections[0]), n) for n in range(len(schedule["rate"]))]
    np.testing.assert_allclose(rates, schedule["rate"], rtol=1e-5, atol=1e-10)
