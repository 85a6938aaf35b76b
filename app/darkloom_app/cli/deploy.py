"""`darkloom deploy`."""

from pathlib import Path
from typing import Annotated

import typer

from darkloom_app.cli.console import Encoding, offering_encoding, say, showing_progress


def command(
    run: Annotated[str, typer.Argument(help="A run's folder, a pretrained model's name or a cfg.")],
    out: Annotated[Path, typer.Argument(help="A folder that is new or empty.")],
    weights: Annotated[Path | None, typer.Option(help="Export these weights instead.")] = None,
    names: Annotated[Path | None, typer.Option(help="Class names, one on each line.")] = None,
    encoding: Encoding = None,
) -> None:
    """Write a folder that runs a model elsewhere: ONNX, Darknet's files and an example."""
    from darkloom.runs.deployment import deploy

    with offering_encoding(), showing_progress() as on_progress:
        deployment = deploy(run, out, weights, names, on_progress, encoding)
    threshold = f", with a threshold of {deployment.threshold:g}" if deployment.threshold else ""
    say(f"Exported to {out}{threshold}. {deployment.sentence}")
