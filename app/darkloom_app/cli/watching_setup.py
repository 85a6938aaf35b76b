"""From the arguments of `darkloom watch` to a station and a source."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

import typer
from msgspec.structs import replace

from darkloom.errors import DarkloomError, FileError
from darkloom.live.regions import new_region
from darkloom.models import zoo
from darkloom.stations.consent import ConsentNeeded, agree, require_consent
from darkloom.stations.remotes import from_environment
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Station
from darkloom.stations.station_files import SUFFIX
from darkloom.vision.drawing import Point
from darkloom.vision.video import Source, parse_source


def station_for(what: str, source: str | None) -> tuple[SavedStation, bool]:
    """And whether it is from a file. A model gets a station that is never written."""
    path = Path(what)
    if path.suffix.lower() == SUFFIX and not path.is_dir():
        return SavedStation.read(path), True
    if source is None:
        raise DarkloomError(f"Give a station’s {SUFFIX} file, or a model and a source.")
    model = (
        what if what.lower() in zoo.index().models or not path.exists() else str(path.absolute())
    )
    try:
        return SavedStation(Path(f"Watch{SUFFIX}").absolute(), Station(model=model)), False
    except ValueError:
        raise FileError(path, "is no model.") from None


def with_options(
    saved: SavedStation,
    lines: Sequence[str],
    zones: Sequence[str],
    classes: Sequence[str],
    threshold: float | None,
    is_trial: bool,
) -> SavedStation:
    if threshold is not None and not 0 <= threshold <= 1:
        raise DarkloomError(f"The threshold must be from 0 to 1, not {threshold}.")
    station = saved.station
    for flag, text in [*(("--line", it) for it in lines), *(("--zone", it) for it in zones)]:
        try:
            region = new_region(_corners(text, is_zone=flag == "--zone"), station.regions)
            station = replace(station, regions=(*station.regions, region))
        except ValueError as error:
            raise DarkloomError(f"{flag} {text}: {error}.") from None
    station = replace(
        station,
        classes=tuple(classes) or station.classes,
        threshold=station.threshold if threshold is None else threshold,
        outputs=station.outputs.for_trial() if is_trial else station.outputs,
    )
    return SavedStation(saved.path, station)


def choose_source(
    saved: SavedStation, typed: str | None, *, has_file: bool, agrees: bool
) -> Source:
    """Asks for consent to all that a file names, at once. What the user has typed needs none."""
    if has_file:
        contacts = [*([] if typed else saved.source_contacts), *saved.model_contacts]
        try:
            require_consent(saved.path, [*contacts, *saved.output_contacts])
        except ConsentNeeded as needed:
            can_ask = sys.stdin.isatty() and sys.stderr.isatty()
            if not (agrees or (can_ask and typer.confirm(f"{needed} Allow it?", err=True))):
                raise DarkloomError(
                    f"{needed} To allow that, run this once with --agree."
                ) from None
            agree(saved.path, needed.contacts)
    return parse_source(typed) if typed else saved.source(from_environment)


def _corners(text: str, *, is_zone: bool) -> list[Point]:
    try:
        x1, y1, x2, y2 = values = [float(it) for it in re.split(r"\s*[,;]\s*|\s+", text.strip())]
    except ValueError:
        raise ValueError("It takes four numbers, such as 0.1,0.5,0.9,0.5") from None
    if not all(0 <= it <= 1 for it in values):
        raise ValueError("The numbers are fractions of the frame, from 0 to 1, and not pixels")
    return [(x1, y1), (x2, y1), (x2, y2), (x1, y2)] if is_zone else [(x1, y1), (x2, y2)]
