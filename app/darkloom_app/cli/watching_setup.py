"""From the arguments of `darkloom watch` to a station and a source."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

import typer
from msgspec.structs import replace

from darkloom.addresses import is_mistyped_address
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
from darkloom_app.cli.console import tell
from darkloom_app.cli.watching_signals import interruptible


def station_for(what: str, source: str | None) -> SavedStation:
    """A model gets a station that is never written."""
    if "://" in what or (is_mistyped_address(what) and not Path(what).exists()):
        raise DarkloomError("The station or the model comes first, and then the stream’s address.")
    path = Path(what)
    if path.suffix.lower() == SUFFIX and not path.is_dir():
        return SavedStation.read(path)
    if not source:
        raise DarkloomError(f"Give a station’s {SUFFIX} file, or a model and a source.")
    model = (
        what if what.lower() in zoo.index().models or not path.exists() else str(path.absolute())
    )
    try:
        station = Station(model=model)
    except ValueError:
        raise FileError(path, "is no model.") from None
    return SavedStation(Path(f"Watch{SUFFIX}").absolute(), station, is_typed=True)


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
    return SavedStation(saved.path, station, saved.is_typed)


def with_files(saved: SavedStation, **files: Path | None) -> SavedStation:
    for key, path in files.items():
        if path and not path.is_file():
            raise FileError(path, "is not a file.")
        try:
            saved = saved.changed(**{key: str(path.absolute())}) if path else saved
        except ValueError:
            raise DarkloomError(f"The file for --{key} needs a plainer name.") from None
    return saved


def choose_source(saved: SavedStation, typed: str | None, *, agrees: bool) -> Source:
    """Asks for consent to all that a file names, at once. What the user has typed needs none."""
    if not saved.is_typed:
        contacts = saved.input_contacts(has_other_source=bool(typed))
        try:
            require_consent(saved.path, [*contacts, *saved.output_contacts])
        except ConsentNeeded as needed:
            if not (agrees or _is_allowed(needed)):
                raise DarkloomError(
                    f"{needed} To allow that, run this once with --agree."
                ) from None
            agree(saved.path, needed.contacts)
    if typed and is_mistyped_address(typed) and not Path(typed).exists():
        raise DarkloomError("The source is no file. A stream’s address starts as in rtsp://")
    return parse_source(typed) if typed else saved.source(from_environment)


def _is_allowed(needed: ConsentNeeded) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    tell(str(needed))  # Which keeps a terminal from obeying what is in someone else's file.
    with interruptible():
        return typer.confirm("Allow it?", err=True)


def _corners(text: str, *, is_zone: bool) -> list[Point]:
    try:
        x1, y1, x2, y2 = values = [float(it) for it in re.split(r"\s*[,;]\s*|\s+", text.strip())]
    except ValueError:
        raise ValueError("It takes four numbers, such as 0.1,0.5,0.9,0.5") from None
    if not all(0 <= it <= 1 for it in values):
        raise ValueError("The numbers are fractions of the frame, from 0 to 1, and not pixels")
    return [(x1, y1), (x2, y1), (x2, y2), (x1, y2)] if is_zone else [(x1, y1), (x2, y2)]
