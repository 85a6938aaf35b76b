"""One flat folder in which a detector runs without Darkloom."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace

import darkloom_resources
from darkloom.datasets.formats.output import new_folder
from darkloom.datasets.records import Dataset, Split
from darkloom.errors import FileError
from darkloom.evaluation.scorer import SCORING_THRESHOLD, USUAL_THRESHOLD, Scorer
from darkloom.evaluation.scores import Scores
from darkloom.files import encode_lines, read_bytes, write_bytes, write_text
from darkloom.inference.detector import MOST_CANDIDATES, NMS_LIMIT, Detector
from darkloom.inference.export_check import Agreement, check_export
from darkloom.inference.suppression import Suppression
from darkloom.inference.tiling import EDGE_SHARE
from darkloom.models.files import RUN_CFG, RUN_FORMAT, RUN_NAMES, RUN_REQUEST, PathLike
from darkloom.models.onnx_export import to_onnx
from darkloom.progress import OnProgress, unwatched
from darkloom.runs.deployment.report import agreement_sentence, format_report
from darkloom.runs.folder import Run
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.threshold import run_threshold
from darkloom.vision.pictures import Pixels, read_picture

SCRIPT = Path(darkloom_resources.__file__).with_name("deploy") / "detect.py"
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
) -> Deployment:
    """`model` is as for `Detector.load`. Files appear in `out` only once they have been checked."""
    with new_folder(out) as draft:
        on_progress("Loading the model", 0, 0)
        detector = Detector.load(model, weights, names, device="cpu")
        run = Run(detector.network.architecture.cfg.path.parent)
        is_run = run.dataset_file.is_file() and run.request_file.is_file()
        dataset = run.dataset() if is_run else Dataset((), ())
        # A run's threshold and validation scores are those of its own best weights.
        is_own = is_run and not weights
        threshold = run_threshold(run) if is_own else USUAL_THRESHOLD
        best = RunMonitor(run).history.best if is_own else None
        on_progress("Writing the ONNX model", 0, 0)
        _write_model(detector, threshold, draft)
        samples = _sample_pictures(dataset) or _drawn_pictures()
        agreement = check_export(draft / SCRIPT.name, detector, samples, threshold, on_progress)
        scores = {Split.VAL: best.scores} if best else {}
        # Weights from elsewhere may have been trained on this run's test pictures.
        is_foreign = weights and not Path(weights).resolve().is_relative_to(run.folder.resolve())
        if detector.names == list(dataset.classes) and not is_foreign:
            scores |= _test_scores(detector, dataset, threshold, on_progress)
        title = run.title() if is_run else Path(model).name
        write_text(
            draft / "report.md", format_report(title, detector, threshold, scores, agreement)
        )
    return Deployment(threshold, agreement)


def _write_model(detector: Detector, threshold: float, folder: Path) -> None:
    """All from memory but the cfg, since a run that is still training replaces its weights."""
    architecture, tiling = detector.network.architecture, msgspec.to_builtins(detector.tiling)
    *_, head = architecture.heads.values()
    settings = {
        "names": detector.names,
        "threshold": threshold,
        "letterbox": architecture.net.letter_box,
        "nms": NMS_LIMIT,
        "nms_beta": Suppression.of_kind(head.nms_kind, head.beta_nms, NMS_LIMIT).beta,
        "most_boxes": MOST_CANDIDATES,
        "tiling": tiling,
        "tile_margin": EDGE_SHARE,
    }
    model = to_onnx(detector.network, {key: json.dumps(value) for key, value in settings.items()})
    write_bytes(folder / "model.onnx", model.SerializeToString())
    write_bytes(folder / RUN_CFG, read_bytes(architecture.cfg.path, limit_mb=100))
    write_bytes(folder / RUN_NAMES, encode_lines(detector.names))
    detector.network.save(folder / "model.weights")
    write_bytes(folder / SCRIPT.name, read_bytes(SCRIPT, limit_mb=1))
    if tiling:  # So that Darkloom, too, tiles when it loads this folder.
        write_text(folder / RUN_REQUEST, json.dumps({"format": RUN_FORMAT, "tiling": tiling}))


def _sample_pictures(dataset: Dataset) -> list[Pixels]:
    unseen_first = sorted(dataset.pictures, key=lambda picture: picture.split == Split.TRAIN)
    samples = []
    for picture in unseen_first[:SAMPLE_PICTURES]:
        with suppress(FileError):
            samples.append(read_picture(picture.path))
    return samples


def _drawn_pictures() -> list[Pixels]:
    """Blotches of colour, for a model that comes without pictures."""
    blotches = np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)
    return [np.asarray(cv2.resize(blotches, size), np.uint8) for size in ((640, 480), (301, 517))]


def _test_scores(
    detector: Detector, dataset: Dataset, threshold: float, on_progress: OnProgress
) -> dict[Split, Scores]:
    """Nothing if the run has no test pictures, or they are gone."""
    scorer, pictures = Scorer(dataset.classes), dataset.labelled(Split.TEST)
    for done, picture in enumerate(pictures):
        on_progress("Scoring", done, len(pictures))
        with suppress(FileError):
            pixels = read_picture(picture.path)
            if pixels.shape[:2] == (picture.height, picture.width):
                scorer.add(picture.annotations, detector.detect(pixels, SCORING_THRESHOLD))
    scores = scorer.scores(threshold)
    if unused := len(pictures) - scores.pictures:
        scores = replace(scores, notes=(f"Pictures that were missing or had changed: {unused:,}.",))
    return {Split.TEST: scores} if scores.pictures else {}
