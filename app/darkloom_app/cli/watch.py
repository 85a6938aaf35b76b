"""`darkloom watch`."""

from pathlib import Path
from typing import Annotated

import typer

from darkloom_app.cli.console import AsJson, DeviceName, option
from darkloom_app.cli.watching_signals import until_signalled

WHAT_HELP = "A station's .toml file, or a model as for detect."
SOURCE_HELP = "A video, a folder of pictures, camera:N or a stream. By default, the station's."
CORNERS = "X1,Y1,X2,Y2"


def command(
    what: Annotated[str, typer.Argument(metavar="STATION|MODEL", help=WHAT_HELP)],
    source: Annotated[str | None, typer.Argument(help=SOURCE_HELP)] = None,
    line: Annotated[
        list[str] | None, option(CORNERS, "Count what crosses it. In fractions of the frame.")
    ] = None,
    zone: Annotated[
        list[str] | None, option(CORNERS, "Count what enters and leaves this rectangle.")
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="Watch only this class.")
    ] = None,
    threshold: Annotated[float | None, option("T", "The lowest score that counts.")] = None,
    weights: Annotated[Path | None, option("W", "Use these weights, not the model's own.")] = None,
    names: Annotated[Path | None, option("F", "A file of class names, one a line.")] = None,
    out: Annotated[Path | None, option("DIR", "Store events and reports in this folder.")] = None,
    trial: Annotated[
        bool, typer.Option("--try", help="Send nothing, make no sound and collect no frames.")
    ] = False,
    agree: Annotated[
        bool, typer.Option("--agree", help="Let it contact the machines that it names from now on.")
    ] = False,
    device: DeviceName = "auto",
    as_json: AsJson = False,
) -> None:
    """Count objects and check rules in a video, a folder, a camera or a stream, with no window."""
    with until_signalled() as stop:
        from darkloom_app.cli.watching import WatchCommand
        from darkloom_app.cli.watching_setup import (
            choose_source,
            station_for,
            with_files,
            with_options,
        )

        saved = station_for(what, source)
        saved = with_options(saved, line or [], zone or [], classes or [], threshold, trial)
        saved = with_files(saved, weights=weights, names=names)
        chosen = choose_source(saved, source, agrees=agree)
        folder = out or (None if saved.is_typed else saved.events_folder)
        WatchCommand(saved, chosen, folder, device, as_json, stop).run()
