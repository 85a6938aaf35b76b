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
    showing_progress,
)

SOURCES_HELP = "Pictures, videos, folders of them, camera:N, or the address of a stream."


def command(
    model: Annotated[str, typer.Argument(help="A run's folder, a pretrained model or a cfg file.")],
    sources: Annotated[list[str], typer.Argument(help=SOURCES_HELP)],
    weights: Annotated[
        Path | None, typer.Option(metavar="W", help="Use these weights, not the model's own.")
    ] = None,
    names: Annotated[
        Path | None, typer.Option(metavar="F", help="A file of class names, one a line.")
    ] = None,
    encoding: Encoding = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="T", help="The lowest score to report. By default, the run's own."),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Report only the N best. For a classifier, 5 by default."
        ),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write Darknet label files into this folder.")
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write copies with the results drawn in.")
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Stop each video or camera after this many frames."),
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
    threshold = predictor.manifest.threshold if threshold is None else threshold
    top = top or (None if predictor.gives_boxes else TOP_CLASSES)
    try:
        DetectCommand(predictor, threshold, top, frames, files, as_json).run(inputs)
    except DarkloomError:  # Not after Ctrl+C or a closed pipe, which ask for silence.
        tell_notes(passed_over)
        raise
    tell_notes(passed_over)
