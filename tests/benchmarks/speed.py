"""The engine's speed beside PyTorch, ONNX Runtime, OpenVINO and OpenCV. See docs/performance.md."""

import argparse
import os
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import commands
import contestants
import numpy as np
from commands import DATA
from contestants import BATCH, CLASSES, Model
from racing import race
from verdicts import judge

FASTEST = DATA / "models" / "yolo-fastest-1.1"
DEFAULT = "yolox-nano"
CFGS = {
    "yolov4-tiny": DATA / "cfg" / "yolov4-tiny.cfg",
    "yolo-fastest-1.1": FASTEST / "yolo-fastest-1.1.cfg",
    "yolo-fastest-1.1-xl": FASTEST / "yolo-fastest-1.1-xl.cfg",
}
TRAINERS = {
    "Darkloom": contestants.train_by_recipe,
    "Darkloom as Darknet": contestants.train_as_darknet,
    "PyTorch": contestants.train_in_pytorch,
}
DETECTORS = {
    "Darkloom": contestants.detect_in_darkloom,
    "ONNX Runtime": contestants.detect_in_onnx_runtime,
    "OpenVINO": contestants.detect_in_openvino,
    "OpenCV": contestants.detect_in_opencv,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=[DEFAULT, *CFGS], default=[DEFAULT, *CFGS])
    parser.add_argument("--work", nargs="+", choices=ALL_WORK, default=ALL_WORK)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    os.environ.setdefault("DARKLOOM_MODELS", str(DATA / "models"))
    with tempfile.TemporaryDirectory() as folder:
        if "start" in arguments.work:
            commands.time_start(Path(folder), arguments.rounds)
        races = [RACES[work] for work in arguments.work if work in RACES]
        for name in arguments.models if races else ():
            model = prepare(name, Path(folder))
            for hold in races:
                hold(model, arguments.threads, arguments.rounds)
        if "run" in arguments.work:
            commands.time_whole_runs(Path(folder), arguments.threads)


def prepare(name, folder):
    """Writes the model for each contestant, and checks that all compute the same."""
    import torch
    from torch_twin import TorchTwin

    from darkloom import Network
    from darkloom.models import zoo
    from darkloom.models.files import find_starting_point
    from darkloom.training.fitting import with_classes

    cfg = CFGS.get(name)
    cfg, trained = (cfg, cfg.with_suffix(".weights")) if cfg else find_starting_point(name)
    network = Network.load(cfg, trained if trained.exists() else None)
    files = (folder / f"{name}{suffix}" for suffix in (".weights", ".onnx", ".cfg"))
    design = zoo.design(name)
    model = Model(
        name, network.architecture.net.width, cfg, *files, design.frozen_layers, design.muon
    )
    network.save(model.weights)
    model.training_cfg.write_text(with_classes(network.architecture, CLASSES).text)
    twin, x = TorchTwin(cfg).eval(), torch.from_numpy(model.picture())
    twin.copy_weights(network)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(twin, (x,), model.onnx, input_names=["input"], dynamo=False)
    ours = network.forward(model.picture(), [head - 1 for head in network.architecture.heads])
    by_openvino = contestants.detect_in_openvino(model, 1)().to_tuple()
    for theirs in (contestants.detect_in_onnx_runtime(model, 1)(), by_openvino):
        for our, their in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(our, their, atol=1e-3 * np.abs(their).max())
    return model


def time_training(model, threads, rounds):
    results = race_all(TRAINERS, model, threads, rounds)
    target = {"yolov4-tiny": 1.3, DEFAULT: 2.5}.get(model.name, 1.8)
    print(f"\nTraining step, {model.name} {model.size}, batch {BATCH}, ms a picture")
    for count in threads:
        peer = results["PyTorch", count]
        print_times(results, count, BATCH)
        for name in ("Darkloom", "Darkloom as Darknet"):
            ours = results[name, count]
            # Darknet's training learns every layer, so it is no match where some are frozen.
            least = None if model.frozen_layers and name != "Darkloom" else target
            judge(f"{name}: speed against PyTorch", peer.seconds / ours.seconds, least=least)
            memory = f"{name}: peak memory, {ours.peak_mb:.0f} of {peer.peak_mb:.0f} MB"
            judge(memory, ours.peak_mb / peer.peak_mb, most=0.7)
    judge_scaling(results, threads)


def time_detection(model, threads, rounds):
    results = race_all(DETECTORS, model, threads, rounds)
    print(f"\nOne picture, {model.name} {model.size}, ms")
    for count in threads:
        print_times(results, count, 1)
        limits = {"ONNX Runtime": 1.0 if model.name == "yolov4-tiny" else 1.3, "OpenCV": 1.0}
        limits |= (
            {"ONNX Runtime": 1.0, "OpenVINO": 1.0} if model.name == DEFAULT else {"OpenVINO": None}
        )
        for peer, limit in limits.items():
            share = results["Darkloom", count].seconds / results[peer, count].seconds
            judge(f"time against {peer}", share, most=limit)
    judge_scaling(results, threads)


RACES = {"train": time_training, "detect": time_detection}
ALL_WORK = ["start", *RACES, "run"]


def race_all(field, model, threads, rounds):
    entries = {
        (name, count): partial(set_up, model, count)
        for count in threads
        for name, set_up in field.items()
    }
    return race(entries, rounds)


def print_times(results, threads, pictures):
    times = (
        f"{name} {result.seconds * 1000 / pictures:.1f}"
        for (name, count), result in results.items()
        if count == threads
    )
    print(f"  {threads} thread{'s' * (threads > 1)}: {', '.join(times)}")


def judge_scaling(results, threads):
    if {1, 2} <= set(threads):
        gain = results["Darkloom", 1].seconds / results["Darkloom", 2].seconds
        judge("two threads against one", gain, least=1.7)


if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit("The benchmark needs the real models in ../shared/data.")
    main()
