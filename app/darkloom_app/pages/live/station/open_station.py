"""The station that Live shows. It is the truth: controls change it, and show what it says."""

import dataclasses

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from darkloom.errors import DarkloomError
from darkloom.live.frame_results import LiveSettings
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Station
from darkloom_app.pages.live.station.choices import ModelChoice, SourceChoice


class OpenStation(QObject):
    """By itself it lives only in memory."""

    changed = Signal(Station)
    """With the station as it was before."""
    replaced = Signal()
    """By another station."""
    failed = Signal(Exception)

    def __init__(self, saved: SavedStation) -> None:
        super().__init__()
        self.fault: Exception | None = None
        """Why its file could not be read. It is then blank, and cannot be changed."""
        self._hold(saved)

    @property
    def station(self) -> Station:
        return self.saved.station

    def change(self, **fields: object) -> None:
        self.propose(**fields)
        self.keep()

    def propose(self, **fields: object) -> None:
        """A change that the user has not asked for, and so is no reason to write a file."""
        try:
            station = replace(self.station, **fields)
        except ValueError as error:
            self.failed.emit(DarkloomError(f"{error}."))
        else:
            self._become(station)

    def keep(self) -> None:
        """What has been proposed counts as chosen."""

    def choose_source(self, source: SourceChoice) -> None:
        self.change(**source._asdict())

    def choose_model(self, model: ModelChoice | None) -> None:
        self.propose_model(model)
        self.keep()

    def propose_model(self, model: ModelChoice | None) -> None:
        """A threshold that suited one model says nothing of the next."""
        if model != self.model:
            blank = dict.fromkeys(("model", "weights", "names"), "")
            self.propose(**(model.stored_in(self.saved) if model else blank), threshold=None)

    def _become(self, station: Station) -> None:
        before = self.station
        if station != before and not self.fault:
            self._hold(dataclasses.replace(self.saved, station=station))
            self.changed.emit(before)

    def _hold(self, saved: SavedStation) -> None:
        self.saved = saved
        self.source, self.model = SourceChoice.of(saved.station), ModelChoice.of(saved)


def differ(one: Station | LiveSettings, other: Station | LiveSettings, *fields: str) -> bool:
    return any(getattr(one, it) != getattr(other, it) for it in fields)
