"""`classifier train`, `predict` and `valid`, and `classify`."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from darkloom.darknet_commands.arguments import Count
from darkloom.darknet_commands.chart import LossChart
from darkloom.darknet_commands.class_batches import ClassBatches
from darkloom.darknet_commands.class_labels import read_classed
from darkloom.darknet_commands.data_file import DataFile
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_commands.finder import load_trained
from darkloom.darknet_commands.host import Host, say
from darkloom.darknet_commands.loading import as_input, prefetched
from darkloom.darknet_commands.previews import save_previews
from darkloom.darknet_commands.prompt import asked_pictures
from darkloom.darknet_commands.session import Session
from darkloom.darknet_files.names import read_names
from darkloom.errors import FileError
from darkloom.inference.manifest import Manifest
from darkloom.inference.predictor import EnginePredictor
from darkloom.layers.architecture import Architecture
from darkloom.models.files import find_model
from darkloom.models.network import Network
from darkloom.runs.loading import load_into_engine
from darkloom.tasks.classify.predictor import ClassPredictor, require_classifier

IMAGENET_DATA = Path("cfg/imagenet1k.data")
_NUMBERED_PERIOD, _LAST_PERIOD = 1000, 100
_ENDLESS_CHART = 10_000


def train(
    host: Host,
    data: Path,
    cfg: Path,
    weights: Path | None = None,
    *,
    topk: bool = False,
    clear: bool = False,
    chart: Path | None = None,
    show_imgs: bool = False,
) -> None:
    settings, architecture, faults = DataFile(data), Architecture.read(cfg), Faults(host.ranks)
    net, classes = architecture.net, _classes(settings, architecture)
    session = Session(architecture, weights, clear, settings.folder("backup"), host)
    graph = LossChart(net.max_batches or _ENDLESS_CHART, net.max_chart_loss, chart)
    pictures, top = read_classed(settings, "train", classes, faults), settings.count("top", 5)
    is_scored = topk and session.is_first
    validation = _Validation(settings, session.network, classes, faults) if is_scored else None
    period = max(2 * len(pictures) // net.pictures_an_iteration, 1)
    due, best = max(session.start + period, net.burn_in, 100), 0.0
    if architecture.tree and net.mixing:
        raise net.error(net.mixing[0], "pictures cannot be mixed when the classes are a tree.")
    say(f"{session.base}\n{session.settings}\n{len(pictures)}")
    batches = ClassBatches(pictures, net, partial(_target, architecture, classes), faults)
    jobs = (batches.jobs(own) for _, own in session.batches())
    loaded = prefetched(jobs, session.network.store.device)
    with session.saving_if_interrupted("_last.weights"):
        for iteration, samples in zip(session.iterations(), loaded, strict=True):
            if show_imgs and session.trainer.iteration == session.start and session.is_first:
                save_previews(samples, iteration)
            step = session.step(as_input(samples), np.stack([sample.truth for sample in samples]))
            if not session.is_first:
                continue
            seen = session.network.seen
            say(
                f"Loaded: {step.waited:f} seconds\n{iteration}, {seen / len(pictures):.3f}: "
                f"{step.loss:f}, {step.average:f} avg, {step.rate:f} rate, "
                f"{step.seconds:f} seconds, {seen} images, {step.hours_left:f} hours left"
            )
            graph.add_loss(iteration, step.average)
            if validation and iteration >= min(due, net.max_batches or due):
                *_, (_, score) = validation.accuracies(top)
                due, best = iteration + period, max(best, score)
                say(f"\n accuracy top{top} = {score:f} ")
                graph.add_score(iteration, f"top{top}", score, best)
                session.restart_clock()
            if session.is_due(_NUMBERED_PERIOD):
                session.save(f"_{iteration}.weights")
            if session.is_due(_LAST_PERIOD):
                session.save("_last.weights")
                graph.save(session.base)
    if session.is_first:
        session.save("_final.weights")
        graph.save(session.base)


def predict(
    host: Host, data: Path, cfg: Path, weights: Path, picture: str | None = None, *, t: Count = 0
) -> None:
    settings = DataFile(data)
    files = find_model(cfg, weights, settings.names_file())
    loaded = load_into_engine(files, host.device, task="classify")
    classifier = ClassPredictor(loaded.network, replace(loaded.manifest, centre_crop=True))
    settings.check_classes(len(classifier.names), cfg)
    for name, pixels in asked_pictures(picture):
        start = time.perf_counter()
        best = classifier.predict(pixels)[: t or settings.count("top", 1)]
        say(f"{name}: Predicted in {(time.perf_counter() - start) * 1000:f} milli-seconds.")
        say("\n".join(map(partial(_class_line, classifier), best.class_id, best.score)))


def classify(host: Host, cfg: Path, weights: Path, picture: str | None = None) -> None:
    predict(host, IMAGENET_DATA, cfg, weights, picture, t=5)


def valid(host: Host, data: Path, cfg: Path, weights: Path) -> None:
    settings, architecture, faults = DataFile(data), Architecture.read(cfg), Faults()
    classes = _classes(settings, architecture)
    network = load_trained(architecture, weights, host.device)
    validation = _Validation(settings, network, classes, faults)
    top = min(settings.count("top", 1), classes)
    for index, (first, among) in enumerate(validation.accuracies(top)):
        say(f"{index}: top 1: {first:f}, top {top}: {among:f}")


def _classes(data: DataFile, architecture: Architecture) -> int:
    classes = require_classifier(architecture)
    data.check_classes(classes, architecture.cfg.path)
    return classes


def _target(architecture: Architecture, classes: int, class_id: int) -> NDArray[np.float64]:
    if tree := architecture.tree:
        return tree.target(class_id).astype(np.float64)
    smoothing = architecture.net.label_smooth_eps
    target = np.full(classes, smoothing / max(classes - 1, 1))
    target[class_id] = 1 - smoothing
    return target


def _class_line(classifier: EnginePredictor, class_id: int, score: float) -> str:
    names = classifier.manifest.names
    line = f"{names[class_id]}: {score:f}"
    if (tree := classifier.network.architecture.tree) is None:
        return line
    parent = tree.parents[class_id]
    return f"{class_id}, {line}, parent: {names[parent] if parent >= 0 else 'Root'} "


class _Validation:
    def __init__(self, data: DataFile, network: Network, classes: int, faults: Faults) -> None:
        self._classifier, self._faults = ClassPredictor(network, Manifest(centre_crop=True)), faults
        self._pictures = read_classed(data, "valid", classes, faults)
        self._answers = np.arange(classes)
        if tree := network.architecture.tree:
            leaves = read_names(data.file("leaves")) if "leaves" in data else None
            is_leaf = tree.leaves if leaves is None else np.isin(tree.names, leaves)
            if not is_leaf.any():
                raise data.error("leaves", "leaves names no class of the cfg's tree.")
            self._answers = np.flatnonzero(is_leaf)

    def accuracies(self, top: int) -> Iterator[tuple[float, float]]:
        """After each picture, the share so far whose class came first, and among the `top`.

        A picture that cannot be read counts as wrong.
        """
        first = among = 0
        for count, (path, class_id) in enumerate(self._pictures, start=1):
            try:
                scores = self._classifier.scores(path)[self._answers]
                best = self._answers[np.argsort(-scores, kind="stable")[:top]].tolist()
                first, among = first + (best[0] == class_id), among + (class_id in best)
            except FileError as error:
                self._faults.bad_file(error)
            yield first / count, among / count
