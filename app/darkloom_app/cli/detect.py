"""`darkloom detect`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from darkloom.errors import DarkloomError, FileError
from darkloom.inference.detection import Detection
from darkloom.progress import OnProgress
from darkloom_app.cli.console import AsJson, say, say_json, showing_progress, tell


def command(
    model: Annotated[str, typer.Argument(help="A run's folder, a pretrained model or a cfg file.")],
    sources: Annotated[list[Path], typer.Argument(help="Pictures, or folders of them.")],
    weights: Annotated[
        Path | None, typer.Option(metavar="W", help="Use these weights, not the model's own.")
    ] = None,
    names: Annotated[
        Path | None, typer.Option(metavar="F", help="A file of class names, one a line.")
    ] = None,
    threshold: Annotated[
        float, typer.Option(metavar="T", help="The lowest score to report, from 0 to 1.")
    ] = 0.25,
    as_json: AsJson = False,
) -> None:
    """Find objects in pictures."""
    from darkloom.inference.detector import Detector
    from darkloom.kernels.devices import prepare
    from darkloom.models.files import find_model

    if not 0 <= threshold <= 1:
        raise DarkloomError(f"The threshold must be from 0 to 1, not {threshold}.")
    results: list[tuple[Path, list[Detection]]] = []
    faults: list[FileError] = []
    with showing_progress() as on_progress:
        pictures = [path for source in sources for path in _pictures_in(source, on_progress)]
        files = find_model(model, weights, names, on_progress)
        detector = Detector.load(files.cfg, files.weights, files.names)
        prepare("auto", on_progress)
        for done, path in enumerate(pictures):
            on_progress("Detecting", done, len(pictures))
            try:
                results.append((path, detector.detect(path, threshold)))
            except FileError as error:
                faults.append(error)
    if results:
        _say_results(results, as_json)
    _report(faults, len(pictures))


def _pictures_in(source: Path, on_progress: OnProgress) -> list[Path]:
    from darkloom.vision.pictures import find_pictures

    if not source.exists():
        raise FileError(source, "does not exist.")
    if not source.is_dir():
        return [source]
    if not (pictures := find_pictures(source, on_progress)):
        raise FileError(source, "holds no pictures.")
    return pictures


def _say_results(results: list[tuple[Path, list[Detection]]], as_json: bool) -> None:
    if as_json:
        say_json(
            [{"source": str(path), "detections": [*map(asdict, found)]} for path, found in results]
        )
        return
    for path, found in results:
        say(f"{path}: {len(found) or 'nothing'} found")
        for detection in found:
            corners = " ".join(f"{value:5.0f}" for value in detection.xyxy)
            say(f"  {detection.score:.2f} {corners}  {detection.label}")


def _report(faults: list[FileError], pictures: int) -> None:
    """A bad file costs nobody the results for the rest, but the exit status still tells of it."""
    if len(faults) == pictures == 1:
        raise faults[0]
    for fault in faults:
        tell(str(fault))
    if faults:
        raise DarkloomError(f"{len(faults):,} of {pictures:,} pictures could not be read.")
