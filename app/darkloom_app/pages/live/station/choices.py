"""A station's source and its model, as values for a list. None of this touches their files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, Self

from darkloom.models import zoo
from darkloom.stations.remotes import Remote
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Station
from darkloom.vision.video import Camera, camera_index_in


class SourceChoice(NamedTuple):
    """In the words of a station's file."""

    source: str
    password_variable: str = ""
    camera_name: str = ""

    @classmethod
    def of(cls, station: Station) -> Self | None:
        fields = station.source, station.password_variable, station.camera_name
        return cls(*fields) if station.source else None

    @classmethod
    def of_camera(cls, camera: Camera) -> Self:
        return cls(f"camera:{camera.index}", camera_name=camera.name)

    @property
    def camera_index(self) -> int | None:
        return camera_index_in(self.source)

    @property
    def is_camera(self) -> bool:
        return self.camera_index is not None

    @property
    def is_file(self) -> bool:
        return not (self.is_camera or "://" in self.source)

    @property
    def name(self) -> str:
        if self.is_camera:
            return self.camera_name or f"Camera {self.camera_index}"
        if self.is_file:
            return PureWindowsPath(self.source).name or self.source  # It takes either slash.
        return Remote(self.source, self.password_variable).name

    def camera_among(self, cameras: Sequence[Camera]) -> Camera | None:
        """The one that would be opened."""
        name, index = self.camera_name, self.camera_index
        fitting = [it for it in cameras if (it.name == name if name else it.index == index)]
        nearest = min(fitting, key=lambda it: it.index != index, default=None)
        return nearest if self.is_camera else None


@dataclass(frozen=True)
class ModelChoice:
    """A run's folder, an ONNX file, a pretrained model's name, or a cfg with its other files."""

    path: Path
    weights: Path | None = None
    names: Path | None = None

    @classmethod
    def of(cls, saved: SavedStation) -> Self | None:
        return cls(*saved.located_model()) if saved.station.model else None

    @property
    def name(self) -> str:
        return (self.weights or self.path).name

    @property
    def is_pretrained(self) -> bool:
        return str(self.path).lower() in zoo.index().models

    @property
    def is_onnx(self) -> bool:
        return self.path.suffix.lower() == ".onnx"

    def stored_in(self, saved: SavedStation) -> dict[str, str]:
        """The station's fields for it. Only for a model that the user has chosen."""
        return {
            "model": str(self.path) if self.is_pretrained else saved.stored(self.path),
            "weights": saved.stored(self.weights) if self.weights else "",
            "names": saved.stored(self.names) if self.names else "",
        }
