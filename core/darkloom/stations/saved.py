"""A station with its place on disk, from which its source, its model and its events are found."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from msgspec import structs

from darkloom.errors import FileError
from darkloom.models import zoo
from darkloom.stations.consent import Contact, require_consent
from darkloom.stations.remotes import Passwords
from darkloom.stations.station import Station
from darkloom.stations.station_files import read_station, write_station
from darkloom.vision.video import (
    USUAL_CAMERA_SIZE,
    Camera,
    Source,
    Stream,
    camera_index_in,
    camera_numbered,
)

STATIONS, EVENTS_SUFFIX = "stations", ".events"


@dataclass(frozen=True)
class SavedStation:
    """Whatever would reach another machine raises `ConsentNeeded` until the user has agreed."""

    path: Path
    station: Station
    is_typed: bool = False
    """Made from a command's arguments, so that the user has chosen its model."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path.absolute(), read_station(path))

    def write(self) -> None:
        write_station(self.path, self.station)

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def events_folder(self) -> Path:
        return self.path.with_suffix(EVENTS_SUFFIX)

    @property
    def project_folder(self) -> Path | None:
        """If it lies where a project keeps its stations."""
        folder = self.path.parent.resolve()
        return folder.parent if folder.name == STATIONS else None

    @property
    def source_contacts(self) -> list[Contact]:
        stream = self.station.stream
        return [Contact.of("watch", stream)] if stream else _shares(self.station.source)

    @property
    def model_contacts(self) -> list[Contact]:
        station = self.station
        return [] if self.is_typed else _shares(station.model, station.weights, station.names)

    @property
    def output_contacts(self) -> list[Contact]:
        receivers = self.station.outputs.webhook, self.station.outputs.mqtt
        return [Contact.of("send events to", it) for it in receivers if it]

    def input_contacts(self, *, has_other_source: bool) -> list[Contact]:
        return [*([] if has_other_source else self.source_contacts), *self.model_contacts]

    def source(self, passwords: Passwords) -> Source:
        station = self.station
        require_consent(self.path, self.source_contacts)
        if station.stream:
            return Stream.at(station.stream.with_password(passwords))
        if not station.source:
            raise FileError(self.path, "has no source.")
        return self.camera() or self.located(station.source)

    def camera(self) -> Camera | None:
        station = self.station
        if (index := camera_index_in(station.source)) is None:
            return None
        name = station.camera_name or camera_numbered(index).name
        return Camera(name, index, size=station.camera_size or USUAL_CAMERA_SIZE)

    def model_files(self) -> tuple[Path, Path | None, Path | None]:
        """The model, its weights and its names, as `load_model` takes them."""
        require_consent(self.path, self.model_contacts)
        if not self.station.model:
            raise FileError(self.path, "has no model.")
        return self.located_model()

    def located_model(self) -> tuple[Path, Path | None, Path | None]:
        """As `model_files`, but only to show or to compare, so that it needs no consent."""
        station = self.station
        is_pretrained = station.model.lower() in zoo.index().models
        model = Path(station.model.lower()) if is_pretrained else self.located(station.model)
        weights, names = (
            self.located(it) if it else None for it in (station.weights, station.names)
        )
        return model, weights, names

    def located(self, stored: str) -> Path:
        """It touches no file, so it may come before consent."""
        is_from_windows = "/" not in stored
        path = Path(stored.replace("\\", "/") if is_from_windows else stored)
        return Path(os.path.normpath(self.path.parent.resolve() / os.path.expanduser(path)))  # noqa: PTH111

    def stored(self, path: Path) -> str:
        """What lies within the project moves with it."""
        folder, path = self.path.parent.resolve(), path.parent.resolve() / path.name
        if not path.is_relative_to(self.project_folder or folder):
            return str(path)
        relative = Path(os.path.relpath(path, folder)).as_posix()
        return relative if "/" in relative and ":" not in relative else f"./{relative}"

    def changed(self, **fields: object) -> "SavedStation":
        """Raises `ValueError` for a station that makes no sense."""
        return replace(self, station=structs.replace(self.station, **fields))


def _shares(*paths: str) -> list[Contact]:
    """Windows logs in to the server of a path like \\\\server\\share as soon as it is touched."""
    return [Contact("read from", it, it) for it in paths if re.match(r"[\\/][\\/?]", it)]
