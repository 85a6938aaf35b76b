"""From what rules say of single frames to a steady PASS or FAIL, for the view or for each part."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field

from darkloom.live.regions import Region, depth_in
from darkloom.live.rules import ModelClasses, Rule, Seen
from darkloom.live.tracking import Tracks, duplicates
from darkloom.live.verdicts import Decision, Observation, RuleState, Verdict
from darkloom.vision.boxes import Box

TO_FAIL_S, TO_PASS_S = 0.25, 0.5
"""How long a change must last. A rule that is broken over a third of the time thus fails."""
MOST_STEP = 0.5
"""However slow the model, one frame never turns a verdict round."""
EDGE_PX = 2
CHECKING, NO_PART_YET, UNSURE = "Checking", "Waiting for a part", "doubtful answer"


class _Judge:
    def __init__(self, rule: Rule, model: ModelClasses, region: Region | None) -> None:
        self.rule, self.region, self.problem = rule, region, ""
        self.passed = self.failed = 0
        self.first_width = 0
        self.use(model)
        self.suspend()

    def use(self, model: ModelClasses) -> None:
        self._parts = model.among(self.rule.parts) if self.rule.parts else model.watched

    def suspend(self) -> None:
        """Nothing that was seen before can vouch for what is there now."""
        self.verdict = Verdict("unknown", CHECKING)

    def update(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        raise NotImplementedError

    def at_once(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        """For a picture, which has no before or after."""
        raise NotImplementedError

    def finish(self) -> Iterator[Decision]:
        return iter(())

    def _in_zone(self, view: Observation, objects: list[Seen]) -> list[Seen]:
        if self.region is None or self.region.is_line:
            return objects
        zone = self.region.polygon(view.frame.size)
        return [it for it in objects if it.box and depth_in(zone, it.box.centre) >= 0]

    def _fault(self, view: Observation, objects: list[Seen]) -> str:
        self.first_width = self.first_width or view.frame.size[0]
        scale = (self.rule.frame_width or self.first_width) / view.frame.size[0]
        return self.rule.fault(objects, view.found, scale)

    def _decide(self, fault: str, view: Observation, part: Seen | None = None) -> Decision:
        self.verdict = Verdict.of(fault)
        self.passed, self.failed = self.passed + (not fault), self.failed + bool(fault)
        return Decision(self.rule, self.region, self.verdict, view, part)


class _FrameJudge(_Judge):
    """Debounces with an integrator, which rises while the rule is met and falls while it is not."""

    def suspend(self) -> None:
        super().suspend()
        self._level, self._is_broken = 0.5, False
        self._seconds: float | None = None
        self._broken_at: float | None = None
        self._arrivals: dict[int, float] = {}
        self._reason, self._reason_since = "", 0.0

    def update(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        now = view.frame.seconds
        fault = self._fault(view, self._with_stays(view, self._in_zone(view, objects)))
        elapsed, self._seconds = now - (now if self._seconds is None else self._seconds), now
        step = min(elapsed / (TO_FAIL_S if fault else TO_PASS_S), MOST_STEP)
        self._level = min(max(self._level + (-step if fault else step), 0), 1)
        if not fault and self._level == 1:
            self._broken_at, self._is_broken = None, False
            if self.verdict.state != "pass":
                yield self._decide("", view)
        elif fault:
            self._broken_at = now if self._broken_at is None else self._broken_at
            self._is_broken |= self._level == 0
            if self.verdict.state != "fail":
                if self._is_broken and now - self._broken_at >= self.rule.grace_s:
                    yield self._decide(fault, view)
            elif self._level == 0:
                self.verdict = self._steadied(fault, now)

    def at_once(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        settled = [it._replace(stay_s=math.inf) for it in self._in_zone(view, objects)]
        yield self._decide(self._fault(view, settled), view)

    def _steadied(self, fault: str, now: float) -> Verdict:
        """The words under a FAIL must not flicker either."""
        if fault != self._reason:
            self._reason, self._reason_since = fault, now
        return Verdict("fail", fault) if now - self._reason_since >= TO_PASS_S else self.verdict

    def _with_stays(self, view: Observation, objects: list[Seen]) -> list[Seen]:
        if not any(it.min_stay_s for it in self.rule.conditions):
            return objects
        now, here = view.frame.seconds, {it.track_id for it in objects if it.track_id}
        left = {
            it.track_id for it in view.crossings if it.way == "out" and it.region == self.region
        }
        awaited = view.tracks.remembered - left
        self._arrivals = {id: at for id, at in self._arrivals.items() if id in awaited}
        self._arrivals = dict.fromkeys(here, now) | self._arrivals
        return [it._replace(stay_s=now - self._arrivals.get(it.track_id, now)) for it in objects]


@dataclass
class _Ballot:
    """The frames for and against one part, and the latest of each kind."""

    is_whole: bool = False
    """Once it has been seen whole, frames in which the picture's edge cuts it off do not count."""
    counts: list[int] = field(default_factory=lambda: [0, 0])
    latest: dict[bool, tuple[str, Observation, Seen]] = field(default_factory=dict)

    def add(self, fault: str, view: Observation, part: Seen) -> None:
        is_whole = part.box is None or _is_whole(part.box, *view.frame.size)
        if is_whole and not self.is_whole:
            self.is_whole, self.counts = True, [0, 0]
        if is_whole == self.is_whole:
            self.counts[bool(fault)] += 1
            self.latest[bool(fault)] = fault, view, part

    @property
    def outcome(self) -> tuple[str, Observation, Seen]:
        """By a majority. A tie fails."""
        return self.latest[self.counts[True] >= self.counts[False]]


class _PartJudge(_Judge):
    """Judges a part once: as it crosses the line, or leaves the zone or the view."""

    def suspend(self) -> None:
        self.verdict = Verdict("unknown", NO_PART_YET)
        self._ballots, self._done = dict[int, _Ballot](), set[int]()

    def update(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        if view.found.xyxy is None:  # A classifier's part lasts while a class of parts is on top.
            objects = [it._replace(track_id=1) for it in objects if it.label in self._parts]
            view = view._replace(tracks=Tracks({it.track_id for it in objects}))
        for new, old in view.tracks.predecessors.items():
            self._done |= {new} if old in self._done else set()
            if old in self._ballots:
                self._ballots[new] = self._ballots.pop(old)
        for part in self._in_zone(view, objects):
            is_part = part.label in self._parts or part.track_id in self._ballots
            if is_part and part.track_id and part.track_id not in self._done:
                fault = self._fault(view, self._on(part, objects))
                self._ballots.setdefault(part.track_id, _Ballot()).add(fault, view, part)
        lost = self._ballots.keys() - view.tracks.remembered
        for id in sorted(self._due(view, lost) & self._ballots.keys()):
            self._done.add(id)
            yield self._decide(*self._ballots.pop(id).outcome)
        self._ballots = {id: it for id, it in self._ballots.items() if id not in lost}
        self._done &= view.tracks.remembered

    def at_once(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        self.verdict, is_duplicate = (
            Verdict("unknown", "No part"),
            duplicates(view.found, view.threshold),
        )
        parts = [it for it in self._in_zone(view, objects) if it.label in self._parts]
        parts = [it for it in parts if not is_duplicate[it.row]]
        decisions = [
            self._decide(self._fault(view, self._on(it, objects)), view, it) for it in parts
        ]
        self.verdict = next((it.verdict for it in decisions if it.verdict.reason), self.verdict)
        return iter(decisions)

    def finish(self) -> Iterator[Decision]:
        ballots, self._ballots = self._ballots, {}
        if not (self.region and self.region.is_line):
            yield from (self._decide(*it.outcome) for it in ballots.values())

    def _due(self, view: Observation, lost: set[int]) -> set[int]:
        if self.region is None:
            return lost
        own = (it for it in view.crossings if it.region == self.region)
        if self.region.is_line:
            return {it.track_id for it in own}
        return lost | {it.track_id for it in own if it.way == "out"}

    def _on(self, part: Seen, objects: list[Seen]) -> list[Seen]:
        """The part itself, and what lies within its box, but for its neighbours."""
        others = (it for it in objects if it.label not in self._parts and it is not part)
        return [part, *(it for it in others if _holds(part.box, it.box))]


class RuleChecker:
    """Keeps each rule's verdict and counts. An edited rule starts afresh."""

    def __init__(self) -> None:
        self._judges: list[_Judge] = []
        self._given: object = None

    @property
    def states(self) -> list[RuleState]:
        return [
            RuleState(
                it.rule.name,
                Verdict("unknown", it.problem) if it.problem else it.verdict,
                it.passed,
                it.failed,
            )
            for it in self._judges
        ]

    def use(self, rules: Sequence[Rule], regions: Sequence[Region], model: ModelClasses) -> None:
        if (given := (rules, regions, model)) == self._given:
            return
        self._given, before, self._judges = given, {it.rule: it for it in self._judges}, []
        for rule in rules:
            kind, region = (
                _PartJudge if rule.each == "part" else _FrameJudge,
                rule.region_among(regions),
            )
            judge = before.get(rule) or kind(rule, model, region)
            judge.region, judge.problem = region, rule.problem(model, regions)
            judge.use(model)
            if judge.problem:
                judge.suspend()
            self._judges.append(judge)

    def suspend(self) -> None:
        for judge in self._judges:
            judge.suspend()

    def update(self, view: Observation, *, at_once: bool = False) -> list[Decision]:
        able = [it for it in self._judges if not it.problem]
        objects = _objects(view) if able else []
        steps = ((it.at_once if at_once else it.update)(view, objects) for it in able)
        return [decision for step in steps for decision in step]

    def previewed(self, view: Observation) -> list[RuleState]:
        """For a paused video, where no time passes in which a new rule could make up its mind."""
        states = self.states
        for n, judge in enumerate(self._judges):
            if states[n].verdict.reason == CHECKING:
                *_, decision = copy(judge).at_once(view, _objects(view))
                states[n] = states[n]._replace(verdict=decision.verdict)
        return states

    def finish(self) -> list[Decision]:
        """At the end of a video, the parts that are still in view are judged."""
        return [decision for judge in self._judges for decision in judge.finish()]


def _objects(view: Observation) -> list[Seen]:
    found = view.found
    if found.xyxy is None:  # "None other than good" must not pass on a doubtful answer.
        return [Seen(found.labels[0] if found.score[0] >= view.threshold else UNSURE, None, 0, 0)]
    ids = [0] * len(found) if found.track_id is None else found.track_id.tolist()
    rows = zip(
        map(Seen, found.labels, found.boxes, ids, range(len(found))),
        found.score.tolist(),
        strict=True,
    )
    return [it for it, score in rows if score >= view.threshold]


def _is_whole(box: Box, width: int, height: int) -> bool:
    return min(box.left, box.top, width - box.right, height - box.bottom) > EDGE_PX


def _holds(outer: Box | None, inner: Box | None) -> bool:
    if outer is None or inner is None:
        return False
    x, y = inner.centre
    return outer.left <= x <= outer.right and outer.top <= y <= outer.bottom
