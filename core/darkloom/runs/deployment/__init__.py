"""One flat folder in which a detector runs without Darkloom."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np

from darkloom.darknet_files.cfg import format_cfg
from darkloom.datasets.formats.output import new_folder
from darkloom.datasets.records import Dataset, Split
from darkloom.errors import FileError
from darkloom.evaluation.review import NothingToScore
from darkloom.evaluation.scores import Scores
from darkloom.files import encode_lines, write_bytes, write_text
from darkloom.inference.detector import MOST_CANDIDATES, BoxPredictor
from darkloom.inference.export_check import Agreement, check_export
from darkloom.inference.manifest import OPENCV_FLOOR
from darkloom.inference.tiling import EDGE_SHARE
from darkloom.layers.architecture import Architecture
from darkloom.layers.region import Region
from darkloom.layers.yolo import Yolo
from darkloom.models.files import RUN_CFG, RUN_NAMES, PathLike, find_model
from darkloom.models.onnx_export import to_onnx
from darkloom.progress import OnProgress, unwatched
from darkloom.runs.deployment.report import agreement_sentence, format_report
from darkloom.runs.deployment.script import SCRIPT, script_text
from darkloom.runs.folder import Run
from darkloom.runs.loading import load_detector
from darkloom.runs.manifests import ONNX_MODEL, has_own_weights, write_manifest
from darkloom.runs.scoring import RunScoring
from darkloom.vision.pictures import Pixels

SAMPLE_PICTURES = 6


@dataclass(frozen=True)
class Deployment:
    threshold: float
    agreement: Agreement

    @property
    def sentence(self) -> str:
        return agreement_sentence(self.agreement)


def deploy(
    model: PathLike,
    out: Path,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    on_progress: OnProgress = unwatched,
    encoding: str | None = None,
) -> Deployment:
    """`model` is as for `load_model`. Files appear in `out` only once they have been checked."""
    with new_folder(out) as draft:
        files = find_model(model, weights, names, on_progress)
        detector = load_detector(*files, device="cpu", on_progress=on_progress, encoding=encoding)
        run = Run(files.cfg.parent)
        is_run = files.cfg == run.cfg and run.dataset_file.is_file() and run.request_file.is_file()
        dataset = run.dataset() if is_run else Dataset((), ())
        on_progress("Writing the ONNX model", 0, 0)
        _write_model(detector, draft)
        samples = _sample_pictures(detector, dataset) or _drawn_pictures()
        agreement = check_export(draft / SCRIPT, detector, samples, on_progress)
        # Weights from elsewhere may have been trained on this run's test pictures.
        can_score = is_run and has_own_weights(files) and detector.manifest.names == dataset.classes
        scores = _scores(detector, run, dataset, on_progress) if can_score else {}
        title = run.title() if is_run else Path(model).name
        write_text(draft / "report.md", format_report(title, detector, scores, agreement))
    return Deployment(detector.manifest.threshold, agreement)


def _write_model(detector: BoxPredictor, folder: Path) -> None:
    """All from memory, since a run that is still training replaces its weights."""
    architecture, manifest = detector.network.architecture, detector.manifest
    settings = msgspec.to_builtins(manifest) | {
        "letterbox": architecture.net.letter_box,
        "nms": detector.suppression.limit,
        "nms_beta": detector.suppression.beta,
        "most_boxes": MOST_CANDIDATES,
        "tile_margin": EDGE_SHARE,
    }
    model = to_onnx(detector.network, {key: json.dumps(value) for key, value in settings.items()})
    write_bytes(folder / ONNX_MODEL, model.SerializeToString())
    write_text(folder / RUN_CFG, _cfg_for_opencv(architecture))
    write_bytes(folder / RUN_NAMES, encode_lines(manifest.names))
    detector.network.save(folder / "model.weights")
    write_manifest(folder, manifest, (architecture.net.width, architecture.net.height))
    write_text(folder / SCRIPT, script_text())


def _cfg_for_opencv(architecture: Architecture) -> str:
    sections = [
        layer.section.changed(thresh=OPENCV_FLOOR)
        if isinstance(layer, Yolo | Region)
        else layer.section
        for layer in architecture.layers
    ]
    return format_cfg([architecture.net.section, *sections])


def _sample_pictures(detector: BoxPredictor, dataset: Dataset) -> list[Pixels]:
    unseen_first = sorted(dataset.pictures, key=lambda picture: picture.split == Split.TRAIN)
    samples = []
    for picture in unseen_first[:SAMPLE_PICTURES]:
        with suppress(FileError):
            samples.append(detector.read(picture.path))
    return samples


def _drawn_pictures() -> list[Pixels]:
    """Blotches of colour, for a model that comes without pictures."""
    blotches = np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)
    return [np.asarray(cv2.resize(blotches, size), np.uint8) for size in ((640, 480), (301, 517))]


def _scores(
    detector: BoxPredictor, run: Run, dataset: Dataset, on_progress: OnProgress
) -> dict[Split, Scores]:
    """As Results gives them. A split whose pictures are gone, or have no labels, has none."""
    scoring, scores = RunScoring(run, lambda _: detector), {}
    for split in (Split.TEST, Split.VAL):
        with suppress(NothingToScore):
            review = scoring.review(dataset, split, detector.names, on_progress)
            scores[split] = review.at(detector.manifest.threshold).scores
    return scores
