"""A station's settings, as its file has them."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self, TypeAlias, get_args

from msgspec import Meta
from msgspec.structs import replace

from darkloom.addresses import Address, is_mistyped_address
from darkloom.datasets.file_names import folded
from darkloom.live.frame_results import LiveSettings
from darkloom.live.regions import MOST_REGIONS, Fraction, Record, Region
from darkloom.live.rules import MOST_RULES, Rule
from darkloom.stations.remotes import LEFT_OUT, Remote
from darkloom.vision.video import STREAM_SCHEMES

Kind: TypeAlias = Literal["in", "out", "pass", "fail", "lost", "back", "stop"]
"""Of an event."""
KINDS: tuple[Kind, ...] = get_args(Kind)
WEBHOOK_SCHEMES, MQTT_SCHEMES = ("http", "https"), ("mqtt", "mqtts")
LONGEST_CLIP_SIDE_S = 60
LEAST_DISK_MB = 10

_Side: TypeAlias = Annotated[int, Meta(gt=0, le=100_000)]
_ClipSeconds: TypeAlias = Annotated[float, Meta(ge=0, le=LONGEST_CLIP_SIDE_S)]


class BadSetting(ValueError):
    """With the key that it is about, by which the line in a file is found."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class Webhook(Remote, frozen=True):
    on: tuple[Kind, ...] = KINDS

    def __post_init__(self) -> None:
        _check_remote(self, "address", WEBHOOK_SCHEMES)


class Mqtt(Remote, frozen=True):
    topic: str = ""
    """By default, `darkloom/` and the station's name."""
    on: tuple[Kind, ...] = KINDS

    def __post_init__(self) -> None:
        _check_remote(self, "address", MQTT_SCHEMES)
        if Address.parse(self.address, MQTT_SCHEMES).rest not in ("", "/", f"/{LEFT_OUT}"):
            raise BadSetting("address", "A broker’s address has no path. Give the topic apart")
        if set(self.topic) & set("+#") or not self.topic.isprintable() or len(self.topic) > 1000:
            raise BadSetting(
                "topic", "A topic is one line of up to 1,000 characters, without + or #"
            )


class OutputOptions(Record, frozen=True):
    """Each tuple has the kinds of event that call for that output."""

    sound: tuple[Kind, ...] = ()
    snapshot: tuple[Kind, ...] = ()
    clip: tuple[Kind, ...] = ()
    clip_before_s: _ClipSeconds = 5
    clip_after_s: _ClipSeconds = 2
    csv: bool = False
    json_lines: bool = False
    disk_limit_mb: Annotated[int, Meta(ge=LEAST_DISK_MB)] = 1000
    collect: tuple[Literal["doubtful", "failed"], ...] = ()
    """The frames that go to the project, to be labelled."""
    collect_most: Annotated[int, Meta(ge=1, le=100_000)] = 100
    """From one start to the next."""
    webhook: Webhook | None = None
    mqtt: Mqtt | None = None

    def for_trial(self) -> "OutputOptions":
        """Nothing that anyone hears of, and nothing for the project."""
        return replace(self, sound=(), collect=(), webhook=None, mqtt=None)


class Station(Record, frozen=True):
    """Paths are from the folder of its file."""

    source: str = ""
    """`camera:N`, a path, or a stream's address."""
    password_variable: str = ""
    camera_name: str = ""
    """It counts for more than the number, which changes as cameras are plugged in."""
    camera_size: tuple[_Side, _Side] | None = None
    model: str = ""
    weights: str = ""
    names: str = ""
    threshold: Fraction | None = None
    """By default, the model's own."""
    classes: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    mirror: bool = False
    show_ids: bool = False
    regions: tuple[Region, ...] = ()
    rules: tuple[Rule, ...] = ()
    outputs: OutputOptions = OutputOptions()

    def __post_init__(self) -> None:
        if self.stream:
            _check_remote(self.stream, "source", STREAM_SCHEMES)
        elif is_mistyped_address(self.source):
            raise BadSetting("source", "A stream’s address starts as in rtsp://")
        for key in ("source", "model", "weights", "names"):
            _check_path(key, getattr(self, key))
        _check_list("region", [it.name for it in self.regions], MOST_REGIONS)
        _check_list("rule", [it.name for it in self.rules], MOST_RULES)

    @property
    def stream(self) -> Remote | None:
        return Remote(self.source, self.password_variable) if "://" in self.source else None

    @property
    def is_set_up(self) -> bool:
        """Whether it has a job, which another model could spoil."""
        return bool(self.regions or self.rules or self.classes) or self.outputs != OutputOptions()

    @property
    def is_relied_on(self) -> bool:
        """Whether it gives verdicts, or tells others what it sees."""
        return bool(self.rules or self.outputs.webhook or self.outputs.mqtt)

    def settings(self, models_threshold: float) -> LiveSettings:
        return LiveSettings(
            threshold=models_threshold if self.threshold is None else self.threshold,
            classes=self.classes,
            hidden=frozenset(self.hidden),
            mirror=self.mirror,
            show_ids=self.show_ids,
            regions=self.regions,
            rules=self.rules,
        )

    def with_regions(self, regions: Iterable[Region]) -> Self:
        """Rules follow a region that has been renamed, which is known by its corners."""
        regions = tuple(regions)
        before, after = ({folded(it.name) for it in some} for some in (self.regions, regions))
        new = {it.corners: it.name for it in regions if folded(it.name) not in before}
        gone = (it for it in self.regions if folded(it.name) not in after and it.corners in new)
        renamed = {folded(it.name): new[it.corners] for it in gone}
        rules = (replace(it, region=renamed.get(folded(it.region), it.region)) for it in self.rules)
        return replace(self, regions=regions, rules=tuple(rules))


def _check_remote(remote: Remote, key: str, schemes: Sequence[str]) -> None:
    try:
        remote.check(schemes)
    except ValueError as error:
        is_of_variable = str(error).startswith("password_variable")
        raise BadSetting("password_variable" if is_of_variable else key, str(error)) from None


def _check_path(key: str, path: str) -> None:
    if re.search(r"[\x00-\x1f]", path):
        raise BadSetting(key, "A path has a control character. Write one with \\ in single quotes")
    if key != "source" and "://" in path:
        raise BadSetting(key, "A model is a file or a folder, and not an address")


def _check_list(noun: str, names: Sequence[str], most: int) -> None:
    if len(names) > most:
        raise BadSetting(f"{noun}s[{most}]", f"A station has at most {most} {noun}s")
    keys = [folded(name) for name in names]
    if twin := next((n for n, key in enumerate(keys) if key in keys[:n]), None):
        raise BadSetting(f"{noun}s[{twin}].name", f"More than one {noun} is named “{names[twin]}”")
