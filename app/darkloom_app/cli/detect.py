"""`darkloom detect`."""

from pathlib import Path
from typing import Annotated

import typer

from darkloom.errors import DarkloomError
from darkloom_app.cli.console import (
    AsJson,
    DeviceName,
    Encoding,
    offering_encoding,
    option,
    showing_progress,
    tell,
)

MODEL_HELP = "A run's folder, an ONNX file, a pretrained model or a cfg file."
SOURCES_HELP = "Pictures, videos, folders of them, camera:N, or the address of a stream."


def command(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    sources: Annotated[list[str], typer.Argument(help=SOURCES_HELP)],
    weights: Annotated[Path | None, option("W", "Use these weights, not the model's own.")] = None,
    names: Annotated[Path | None, option("F", "A file of class names, one a line.")] = None,
    encoding: Encoding = None,
    threshold: Annotated[
        float | None, option("T", "The lowest score to report. By default, the run's own.")
    ] = None,
    top: Annotated[
        int | None, option("N", "Report only the N best. For a classifier, 5 by default.", least=1)
    ] = None,
    labels: Annotated[
        Path | None, option("DIR", "Write label files, of boxes or outlines, into this folder.")
    ] = None,
    draw: Annotated[Path | None, option("DIR", "Write copies with the results drawn in.")] = None,
    frames: Annotated[
        int | None, option("N", "Stop each video or camera after this many frames.", least=1)
    ] = None,
    device: DeviceName = "auto",
    as_json: AsJson = False,
) -> None:
    """Find objects, or the likeliest classes, in pictures, videos or a camera's view."""
    from darkloom.datasets.detection_files import DetectionFiles, list_inputs
    from darkloom.live.frame_results import TOP_CLASSES
    from darkloom.runs.loading import load_model
    from darkloom.vision.video import parse_source
    from darkloom_app.cli.detecting import DetectCommand
    from darkloom_app.cli.notes import tell_notes

    if threshold is not None and not 0 <= threshold <= 1:
        raise DarkloomError(f"The threshold must be from 0 to 1, not {threshold}.")
    with offering_encoding(), showing_progress() as on_progress:
        inputs, passed_over = list_inputs([parse_source(text) for text in sources], on_progress)
        predictor = load_model(model, weights, names, device, on_progress, encoding=encoding)
        if labels and not predictor.gives_boxes:
            raise DarkloomError("--labels writes boxes, and this model gives none. Use --json.")
        files = DetectionFiles(inputs, predictor.names, labels, draw, model)
        passed_over += files.notes
        predictor.prepare(on_progress)
    tell_of_device(model, device)
    threshold = predictor.manifest.threshold if threshold is None else threshold
    top = top or (None if predictor.gives_boxes else TOP_CLASSES)
    try:
        DetectCommand(predictor, threshold, top, frames, files, as_json).run(inputs)
    except DarkloomError:  # Not after Ctrl+C or a closed pipe, which ask for silence.
        tell_notes(passed_over)
        raise
    tell_notes(passed_over)


def tell_of_device(model: Path | str, device: str) -> None:
    from darkloom.kernels.devices import gpu_index
    from darkloom.models.files import is_onnx

    if is_onnx(model) and gpu_index(device) is not None:
        tell(f"An ONNX file runs on the CPU, so --device {device} has no effect.")
