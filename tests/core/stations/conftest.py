import time
from contextlib import ExitStack, closing

import platformdirs
import pytest

from darkloom.live.pipeline import Pipeline
from darkloom.live.regions import Region
from darkloom.live.rules import Condition, Rule
from darkloom.stations.consent import agree
from darkloom.stations.events import EventMaker
from darkloom.stations.outputs import delivery, dispatch
from darkloom.stations.outputs.dispatch import Outputs
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import OutputOptions, Station
from darkloom.stations.watcher import Watcher
from darkloom.vision.video import Frame
from support.servers import PASSWORD, PATIENCE_S
from support.videos import grey
from support.watching import BlockFinder, block_at


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_config_path", lambda *_, **__: tmp_path / "settings")


@pytest.fixture
def station(tmp_path):
    """Makes one whose rule is that no block is in the right half, with the outputs given."""
    zone = Region("Right", ((0.5, 0), (1, 0), (1, 1), (0.5, 1)))
    rule = Rule("Clear", (Condition("green", at_most=0),), "Right")

    def make(name="Door", **outputs):
        options = OutputOptions(**outputs)
        settings = Station(model="blocks", regions=(zone,), rules=(rule,), outputs=options)
        return SavedStation(tmp_path / "stations" / f"{name}.toml", settings)

    return make


class Running:
    """A station with a `BlockFinder`, whose frames a test gives it, ten for a second of theirs."""

    def __init__(self, saved, is_live=False, **more):
        self.saved, self.events, self.frames = saved, [], 0
        self.folder = more.get("folder", saved.events_folder)
        more = {"may_wait": not is_live, "on_event": self.events.append, **more}
        self.outputs = Outputs(saved, **{"passwords": lambda _: PASSWORD, **more})
        pipeline = Pipeline(BlockFinder(), saved.station.settings(0.5))
        self.watcher = Watcher(pipeline, EventMaker(saved.name, "cam"), is_live=is_live)
        self.watcher.use_outputs(lambda: self.outputs)

    def see(self, pictures):
        for picture in pictures:
            frame = Frame(picture, self.frames, self.frames / 10, time.monotonic())
            self.frames, result = self.frames + 1, self.watcher.process(frame)
        return result

    def see_nothing(self, frames=25):
        return self.see([grey(20)] * frames)

    def see_block(self, frames=10):
        return self.see([block_at(110)] * frames)

    def close(self):
        self.watcher.close()

    @property
    def kinds(self):
        return [it.kind for it in self.events]

    @property
    def delivery(self):
        return self.outputs.status.deliveries[0]


@pytest.fixture
def start(monkeypatch):
    """Starts a station, with the user's consent unless `agreed` is false."""
    monkeypatch.setattr(delivery, "FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(delivery, "LONGEST_RETRY_S", 0.05)
    monkeypatch.setattr(dispatch, "PATIENCE_S", PATIENCE_S)  # For a busy machine.

    def begin(saved, agreed=True, **more):
        agree(saved.path, saved.output_contacts if agreed else [])
        return stack.enter_context(closing(Running(saved, **more)))

    with ExitStack() as stack:
        yield begin
