"""What a station tells others: its events, and its present state."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import Any, NamedTuple

import msgspec
import numpy as np

from darkloom.inference.prediction import measures
from darkloom.live.counting import Crossing, RegionTotals, Totals
from darkloom.live.frame_results import VERDICT_WORDS, FrameResult
from darkloom.live.regions import Region
from darkloom.live.verdicts import Decision, RuleState, overall
from darkloom.stations.station import Kind
from darkloom.vision.video import Frame


class Event(msgspec.Struct, frozen=True, omit_defaults=True):
    """docs/outputs.md gives the meaning of each field."""

    id: str
    time: str
    station: str
    source: str
    kind: Kind
    text: str
    frame: int | None = None
    seconds: float | None = None
    region: str | None = None
    rule: str | None = None
    reason: str | None = None
    label: str | None = msgspec.field(default=None, name="class")
    track: int | None = None
    dwell_s: float | None = None
    class_in: int | None = None
    class_out: int | None = None
    total_in: int | None = None
    total_out: int | None = None
    area: float | None = None
    angle: float | None = None
    outline: list[list[float]] | None = None
    snapshot: str | None = None
    clip: str | None = None


class Shown(NamedTuple):
    """An event with the picture that goes with it, if there has been one."""

    event: Event
    picture: FrameResult | None


def time_now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


class EventMaker(NamedTuple):
    station: str
    source: str

    def make(self, kind: Kind, text: str, frame: Frame | None, **fields: Any) -> Event:
        if frame:
            fields |= {"frame": frame.number, "seconds": round(frame.seconds, 3)}
        event = {"station": self.station, "source": self.source, "text": text, **fields}
        # A file's name may not be valid text.
        event |= {
            k: it.encode(errors="replace").decode() for k, it in event.items() if type(it) is str
        }
        return Event(id=uuid.uuid4().hex, time=time_now(), kind=kind, **event)

    def events_of(self, result: FrameResult) -> Iterator[Shown]:
        for crossing in result.crossings:
            yield Shown(self._of_crossing(crossing, result.frame), result)
        for decision in result.decisions:
            yield Shown(self._of_decision(decision, result.frame), _evidence(decision, result))

    def _of_crossing(self, it: Crossing, frame: Frame) -> Event:
        verbs = ("crossed in at", "crossed out at") if it.region.is_line else ("entered", "left")
        stay = "" if it.dwell_s is None else f" after {it.dwell_s:.1f} s"
        text = f"{it.label} #{it.track_id} {verbs[it.way == 'out']} {it.region.name}{stay}"
        shape = measures(it.outline) if it.outline else {}
        return self.make(
            it.way,
            text,
            frame,
            region=it.region.name,
            label=it.label,
            track=it.track_id,
            dwell_s=None if it.dwell_s is None else round(it.dwell_s, 3),
            class_in=it.totals[it.label].entered,
            class_out=it.totals[it.label].left,
            total_in=sum(each.entered for each in it.totals.values()),
            total_out=sum(each.left for each in it.totals.values()),
            **{name: np.round(value, 1).tolist() for name, value in shape.items()},
        )

    def _of_decision(self, it: Decision, frame: Frame) -> Event:
        (state, reason), part = it.verdict, it.part
        text = ". ".join(filter(None, (f"{VERDICT_WORDS[state]}: {it.rule.name}", reason)))
        return self.make(
            "pass" if state == "pass" else "fail",
            text,
            frame,
            region=it.region.name if it.region else None,
            rule=it.rule.name,
            reason=reason or None,
            label=part.label if part else None,
            track=(part.track_id or None) if part and part.box else None,
        )


def _evidence(decision: Decision, result: FrameResult) -> FrameResult:
    """It shows this decision's verdict, whatever the other rules and parts have."""
    if len(result.decisions) == len(result.rules) == 1 and not decision.part:
        return result
    view, own = decision.evidence, RuleState(decision.rule.name, decision.verdict)
    return FrameResult(view.frame, view.found, result.totals, rules=[own])


class StationState(NamedTuple):
    regions: Sequence[Region] = ()
    classes: Sequence[str] = ()
    """Those to list even while their totals are zero."""
    totals: RegionTotals = MappingProxyType({})
    rules: Sequence[RuleState] = ()
    fault: str = ""
    """Why there is no picture to go by."""

    def as_json(self) -> dict[str, Any]:
        verdict = overall(self.rules)
        return {
            "status": "no picture" if self.fault else "online",
            "verdict": verdict.state if verdict else "unknown",
            "reason": self.fault or (verdict.reason if verdict else ""),
            "regions": [self._region(it, self.totals.get(it.name, {})) for it in self.regions],
            "rules": rules_as_json(self.rules),
        }

    def _region(self, region: Region, totals: Mapping[str, Totals]) -> dict[str, Any]:
        classes = {}
        for label, it in (dict.fromkeys(self.classes, Totals()) | dict(totals)).items():
            stays = {"inside": it.inside, "mean_dwell_s": round(it.mean_dwell_s, 1)}
            classes[label] = {"in": it.entered, "out": it.left, **({} if region.is_line else stays)}
        return {"name": region.name, "classes": classes}


def rules_as_json(rules: Sequence[RuleState]) -> list[dict[str, Any]]:
    return [
        {"name": name, "verdict": verdict.state, "passed": passed, "failed": failed}
        for name, verdict, passed, failed in rules
    ]
