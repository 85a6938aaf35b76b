"""One flat folder in which a model runs without Darkloom."""

import json
import runpy
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np
from onnx import helper

from darkloom.darknet_files.cfg import format_cfg
from darkloom.datasets.formats.output import new_folder
from darkloom.datasets.records import Dataset, Split
from darkloom.errors import FileError
from darkloom.evaluation.review import NothingToScore
from darkloom.evaluation.scores import Scores
from darkloom.files import encode_lines, write_bytes, write_text
from darkloom.inference.predictor import EnginePredictor
from darkloom.models.files import RUN_CFG, RUN_NAMES, PathLike, find_model
from darkloom.progress import OnProgress, unwatched
from darkloom.runs.deployment.exporter import Exporter
from darkloom.runs.deployment.report import report_paragraphs
from darkloom.runs.deployment.script import SCRIPT, script_text
from darkloom.runs.folder import Run
from darkloom.runs.loading import load_into_engine
from darkloom.runs.manifests import ONNX_MODEL, has_own_weights, with_crop_comment, write_manifest
from darkloom.runs.scoring import RunScoring
from darkloom.runs.task import task_named
from darkloom.vision.pictures import Pixels

SAMPLE_PICTURES = 6


@dataclass(frozen=True)
class Deployment:
    threshold: float
    sentence: str
    """The outcome of the check."""


def deploy(
    model: PathLike,
    out: Path,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    on_progress: OnProgress = unwatched,
    encoding: str | None = None,
) -> Deployment:
    """`model` is as for `find_model`. Files appear in `out` only once they have been checked."""
    with new_folder(out) as draft:
        files = find_model(model, weights, names, on_progress)
        predictor = load_into_engine(files, "cpu", on_progress, encoding=encoding)
        exporter = task_named(predictor.manifest.task).exporter(predictor)
        run = Run(files.cfg.parent)
        is_run = files.cfg == run.cfg and run.dataset_file.is_file() and run.request_file.is_file()
        dataset = run.dataset() if is_run else Dataset((), ())
        on_progress("Writing the ONNX model", 0, 0)
        _write_model(exporter, draft)
        samples = _sample_pictures(predictor, dataset) or _drawn_pictures()
        agreement = exporter.check(runpy.run_path(str(draft / SCRIPT)), samples, on_progress)
        # Weights from elsewhere may have been trained on this run's test pictures.
        is_its_own = has_own_weights(files) and predictor.manifest.names == dataset.classes
        scores = _scores(predictor, run, dataset, on_progress) if is_run and is_its_own else {}
        title = run.title() if is_run else Path(model).name
        paragraphs = report_paragraphs(title, exporter, scores, agreement)
        write_text(draft / "report.md", "\n\n".join(paragraphs) + "\n")
    return Deployment(predictor.manifest.threshold, agreement.sentence)


def _write_model(exporter: Exporter, folder: Path) -> None:
    """All from memory, since a run that is still training replaces its weights."""
    net, manifest = exporter.architecture.net, exporter.predictor.manifest
    model, settings = exporter.onnx_model(), msgspec.to_builtins(manifest) | exporter.settings()
    helper.set_model_props(model, {key: json.dumps(value) for key, value in settings.items()})
    write_bytes(folder / ONNX_MODEL, model.SerializeToString())
    cfg_text = format_cfg([net.section, *exporter.sections()])
    write_text(folder / RUN_CFG, with_crop_comment(cfg_text, manifest))
    write_bytes(folder / RUN_NAMES, encode_lines(manifest.names))
    exporter.predictor.network.save(folder / "model.weights")
    write_manifest(folder, manifest, (net.width, net.height))
    write_text(folder / SCRIPT, script_text(exporter.template))


def _sample_pictures(predictor: EnginePredictor, dataset: Dataset) -> list[Pixels]:
    unseen_first = sorted(dataset.pictures, key=lambda picture: picture.split == Split.TRAIN)
    samples = []
    for picture in unseen_first[:SAMPLE_PICTURES]:
        with suppress(FileError):
            samples.append(predictor.read(picture.path))
    return samples


def _drawn_pictures() -> list[Pixels]:
    """Blotches of colour, for a model that comes without pictures."""
    blotches = np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)
    return [np.asarray(cv2.resize(blotches, size), np.uint8) for size in ((640, 480), (301, 517))]


def _scores(
    predictor: EnginePredictor, run: Run, dataset: Dataset, on_progress: OnProgress
) -> dict[Split, Scores]:
    """As Results gives them. A split whose pictures are gone, or have no labels, has none."""
    scoring, scores = RunScoring(run, lambda _: predictor), {}
    for split in (Split.TEST, Split.VAL):
        with suppress(NothingToScore):
            review = scoring.review(dataset, split, predictor.names, on_progress)
            scores[split] = review.at(predictor.manifest.threshold).scores
    return scores
