"""All of a station's rules, as they are edited and the frames go by."""

from collections.abc import Sequence
from copy import copy

from msgspec.structs import replace

from darkloom.live.judging import CHECKING, FrameJudge, Judge
from darkloom.live.part_judging import PartJudge
from darkloom.live.regions import Region
from darkloom.live.rules import ModelClasses, Rule, Seen
from darkloom.live.tracking import twins
from darkloom.live.verdicts import Decision, Observation, RuleState, Verdict


class RuleChecker:
    """Keeps each rule's verdict and counts. A rule starts afresh if its meaning is edited."""

    def __init__(self) -> None:
        self._judges: list[tuple[Judge, str]] = []
        """Each with the reason why it cannot judge, if any."""
        self._given: object = None

    @property
    def states(self) -> list[RuleState]:
        verdicts = (Verdict("unknown", why) if why else it.verdict for it, why in self._judges)
        judges = zip((it for it, _ in self._judges), verdicts, strict=True)
        return [RuleState(it.rule.name, verdict, it.passed, it.failed) for it, verdict in judges]

    def use(self, rules: Sequence[Rule], regions: Sequence[Region], model: ModelClasses) -> None:
        if (given := (rules, regions, model)) == self._given:
            return
        self._given, spare, self._judges = given, [it for it, _ in self._judges], []
        for rule in rules:
            region, problem = rule.region_among(regions), rule.problem(model, regions)
            if judge := next((it for it in spare if _is_same(it, rule, region)), None):
                spare.remove(judge)
                judge.use(rule, region, model)
            else:
                judge = (PartJudge if rule.each == "part" else FrameJudge)(rule, region, model)
            if problem:
                judge.suspend()
            self._judges.append((judge, problem))

    def suspend(self, *, parts_too: bool = True) -> None:
        for judge, _ in self._judges:
            if parts_too or judge.rule.each == "frame":
                judge.suspend()

    def update(self, view: Observation, *, at_once: bool = False) -> list[Decision]:
        able = [it for it, problem in self._judges if not problem]
        objects = _objects(view) if able else []
        steps = ((it.at_once if at_once else it.update)(view, objects) for it in able)
        return [decision for step in steps for decision in step]

    def previewed(self, view: Observation) -> list[RuleState]:
        """For a paused video, where no time passes in which a new rule could make up its mind."""
        states = self.states
        for n, (judge, _) in enumerate(self._judges):
            if states[n].verdict.reason == CHECKING:
                *_, decision = copy(judge).at_once(view, _objects(view))
                states[n] = states[n]._replace(verdict=decision.verdict)
        return states

    def finish(self) -> list[Decision]:
        """At the end, the parts that are still in view are judged."""
        return [decision for judge, _ in self._judges for decision in judge.finish()]


def _is_same(judge: Judge, rule: Rule, region: Region | None) -> bool:
    """But for its own name or its region's."""
    is_renamed = bool(region and judge.region and region.corners == judge.region.corners)
    own = judge.rule
    return own == replace(rule, name=own.name, region=own.region if is_renamed else rule.region)


def _objects(view: Observation) -> list[Seen]:
    found = view.found
    if found.xyxy is None:
        return [Seen(found.labels[0], None, 0, 0)]
    ids = [0] * len(found) if found.track_id is None else found.track_id.tolist()
    seen = list(map(Seen, found.labels, found.boxes, ids, range(len(found))))
    for row, better in twins(found, view.threshold).items():
        seen[row] = seen[row]._replace(twin=seen[better].twin or seen[better])
    return [it for it, is_sure in zip(seen, found.score >= view.threshold, strict=True) if is_sure]
