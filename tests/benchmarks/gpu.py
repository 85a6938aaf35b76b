"""The GPU path's speed beside PyTorch on the same GPU, and its accuracy. See docs/gpu.md."""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import accuracy
import gpu_contestants as field
from commands import DATA, darkloom
from contestants import CLASSES, Model
from gpu_contestants import REPEATS
from racing import race
from speed import CFGS, DEFAULT
from verdicts import judge

from darkloom import Network
from darkloom.errors import DarkloomError
from darkloom.kernels.devices import gpu_index, prepare
from darkloom.models import zoo
from darkloom.models.files import find_starting_point
from darkloom.runs.folder import list_runs
from darkloom.runs.monitor import RunMonitor
from darkloom.training.fitting import with_classes
from darkloom.training.recipe_options import Recipe
from darkloom.vision.pictures import read_picture

MODELS = {
    DEFAULT: (None, 416, 1.0),
    "yolov4-tiny": (CFGS["yolov4-tiny"], 416, 1.25),
    "yolov4": (DATA / "cfg" / "yolov4.cfg", 416, 1.0),
    "yolo-fastest-1.1-xl": (CFGS["yolo-fastest-1.1-xl"], 320, 1.0),
}
"""Each with its cfg, its input's side, and the least speed of a step against PyTorch's."""
PYTORCH_WAYS = ("graph", "compile", "compile+graph")
WORK = ("train", "detect", "run", "accuracy")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu only tries this script out")
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--pytorch", nargs="+", choices=PYTORCH_WAYS, default=PYTORCH_WAYS[:2])
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    os.environ.setdefault("DARKLOOM_MODELS", str(DATA / "models"))
    races = [it for name, it in RACES.items() if name in options.work]
    require_ready(options.device, needs_pytorch=bool(races))
    crashes = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in options.models if races else ():
            model = write_model(name, Path(folder))
            for hold in races:
                try:
                    hold(model, options)
                except EOFError:  # Time on a GPU is scarce, so the other races still run.
                    print("  NOT MEASURED: a contestant crashed, with the error above.", flush=True)
                    crashes += 1
        if "run" in options.work:
            time_whole_run(Path(folder), options)
    if "accuracy" in options.work:
        compare_precisions(options)
    if crashes:
        sys.exit(f"{crashes} of the races could not be held.")


def require_ready(device, needs_pytorch):
    try:
        prepare(device)
    except DarkloomError as error:
        sys.exit(f"This benchmark needs an NVIDIA card. {error}")
    if not DATA.is_dir():
        sys.exit("The benchmark needs the real models in ../shared/data.")
    if gpu_index(device) is None:
        print("This is not a GPU, so the targets below do not apply.")
    elif needs_pytorch:
        try:
            import torch
        except ImportError:
            sys.exit("PyTorch is not installed. Install it, or use --work run accuracy.")
        if not torch.cuda.is_available():
            sys.exit("This PyTorch cannot use the GPU. Install one that is built for CUDA.")
        print(f"{torch.cuda.get_device_name(gpu_index(device))}, PyTorch {torch.__version__}")


def write_model(name, folder):
    from darkloom.darknet_files.cfg import format_cfg
    from darkloom.layers.architecture import Architecture

    cfg, side, _ = MODELS[name]
    original, trained = (cfg, cfg.with_suffix(".weights")) if cfg else find_starting_point(name)
    files = (folder / f"{name}{end}" for end in (".cfg", ".weights", ".onnx", "-training.cfg"))
    model = Model(name, side, *files, muon=zoo.design(name).muon)
    net, *layers = Architecture.read(original).cfg.sections
    model.cfg.write_text(format_cfg([net.changed(width=side, height=side), *layers]))
    network = Network.load(model.cfg, trained if trained.exists() else None, "cpu")
    if not trained.exists():
        make_objects_rare(network)
    network.save(model.weights)
    model.training_cfg.write_text(with_classes(network.architecture, CLASSES).text)
    return model


def make_objects_rare(network):
    """Random weights would find an object in every slot, which no trained model does."""
    from darkloom.training.box_objective import BoxObjective

    classes = next(iter(network.architecture.heads.values())).classes
    BoxObjective(network.architecture, [1] * classes).initialise(network, seed=0)


def time_training(model, options):
    print(f"\nTraining step, {model.name} {model.size}, batch {options.batch}, ms")
    recipe = Recipe(batch=options.batch, muon=model.muon)
    ours = partial(field.train_by_recipe, model.training_cfg, recipe, options.device)
    theirs = partial(field.train_in_pytorch, model, options.batch)
    times_ms = hold_race({"Darkloom": ours}, theirs, options)
    speed = times_ms["PyTorch"] / times_ms["Darkloom"]
    judge("speed against PyTorch's fastest", speed, least=MODELS[model.name][2])


def time_detection(model, options):
    print(f"\nOne picture, {model.name} {model.size}, ms")
    frame = read_picture(DATA / "images" / "dog.jpg")
    ours = {
        "Darkloom": partial(field.infer_in_darkloom, model, options.device),
        "frame to boxes": partial(field.detect_in_darkloom, model, frame, options.device),
    }
    times_ms = hold_race(ours, partial(field.infer_in_pytorch, model), options)
    speed = times_ms["PyTorch"] / times_ms["Darkloom"]
    judge("network only: speed against PyTorch's fastest", speed, least=1.0)
    if model.name == "yolov4-tiny":
        judge(
            "frame to boxes, ms (the target is for an H200)", times_ms["frame to boxes"], most=1.5
        )


RACES = {"train": time_training, "detect": time_detection}


def hold_race(ours, theirs, options):
    """Milliseconds by contestant, with PyTorch's best under its plain name."""
    gpu = gpu_index(options.device)
    device = "cpu" if gpu is None else f"cuda:{gpu}"
    peers = {f"PyTorch {how}": partial(theirs, device, how) for how in options.pytorch}
    times_ms = milliseconds(ours | peers, options.rounds)
    print(f"  {', '.join(f'{name} {time_ms:.2f}' for name, time_ms in times_ms.items())}")
    return times_ms | {"PyTorch": min(times_ms[name] for name in peers)}


def milliseconds(entries, rounds):
    return {name: it.seconds * 1000 / REPEATS for name, it in race(entries, rounds).items()}


def time_whole_run(folder, options):
    print("\n`darkloom train` on BCCD, with loading, augmentation and validation")
    project = folder / "bccd"
    darkloom("import", project, DATA / "datasets" / "bccd")
    darkloom("train", project, "--minutes", options.minutes, "--device", options.device)
    (run,) = list_runs(project / "runs")
    last, request = RunMonitor(run).history.validations[-1], run.request()
    step = partial(field.train_by_recipe, run.cfg, request.recipe, options.device)
    whole, bare = last.step / last.elapsed_s, 1000 / milliseconds({"": step}, options.rounds)[""]
    print(f"  {whole:.1f} steps a second, bare {bare:.1f}. {request.sentence}")
    judge("share of the bare step rate", whole / bare, least=0.75)


def compare_precisions(options):
    row, scores = accuracy.Row("bccd", options.minutes), []
    is_gpu = gpu_index(options.device) is not None
    for device in (options.device, f"{options.device}:float32" if is_gpu else options.device):
        print(f"\nBCCD, --device {device}, mAP@0.5 / mAP@0.5:0.95 on test", flush=True)
        scores.append([])
        for seed in options.seeds:
            result = accuracy.measure(row, None, seed, "test", ["--device", device])
            print(f"  {result['map50']:.3f} / {result['map50_95']:.3f}. {result['details']}")
            scores[-1].append(result["map50"])
    mixed, full = scores
    judge("median mAP@0.5 in mixed precision", median(mixed), least=0.9)
    noise = round(100 * max(max(it) - min(it) for it in scores), 2)
    loss = 100 * (median(full) - median(mixed))
    judge("points below float32, against the range over the seeds", loss, most=noise)


if __name__ == "__main__":
    main()
