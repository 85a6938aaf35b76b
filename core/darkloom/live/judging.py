"""From what a rule says of single frames to a steady PASS or FAIL for the view."""

import math
from collections.abc import Iterator

from darkloom.live.regions import Region, depth_in
from darkloom.live.rules import ModelClasses, Rule, Seen
from darkloom.live.tracking import MEMORY_S, MIN_HITS
from darkloom.live.verdicts import Decision, Observation, Verdict

TO_FAIL_S, TO_PASS_S = 0.25, 0.5
"""How long a change must last. A rule that is broken over a third of the time thus fails."""
MOST_STEP = 0.5
"""However slow the model, one frame never turns a verdict round."""
CHECKING, DOUBTFUL = "Checking", "The model’s answer is under the threshold"


class Judge:
    def __init__(self, rule: Rule, region: Region | None, model: ModelClasses) -> None:
        self.passed = self.failed = self._first_width = 0
        self.use(rule, region, model)
        self.suspend()

    def use(self, rule: Rule, region: Region | None, model: ModelClasses) -> None:
        self.rule, self.region = rule, region
        self._parts = model.among(rule.parts) if rule.parts else model.watched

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
        if view.found.xyxy is None and view.found.score[0] < view.threshold:
            return DOUBTFUL
        self._first_width = self._first_width or view.frame.size[0]
        scale = (self.rule.frame_width or self._first_width) / view.frame.size[0]
        return self.rule.fault(objects, view.found, scale)

    def _decide(self, fault: str, view: Observation, part: Seen | None = None) -> Decision:
        self.verdict = Verdict.of(fault)
        self.passed, self.failed = self.passed + (not fault), self.failed + bool(fault)
        return Decision(self.rule, self.region, self.verdict, view, part)


class FrameJudge(Judge):
    """Debounces with an integrator, which rises while the rule is met and falls while it is not."""

    def suspend(self) -> None:
        super().suspend()
        self._level, self._is_broken, self._frames = 0.5, False, 0
        self._began_s = self._seconds = 0.0
        self._broken_at: float | None = None
        self._arrivals: dict[int, float] = {}
        self._found_there: set[int] = set()
        """The tracks that were there at the start, for nobody knows how long."""
        self._reason, self._reason_since = "", 0.0

    def update(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        now, self._frames = view.frame.seconds, self._frames + 1
        if self._frames == 1:
            self._began_s = self._seconds = now
        objects = self._with_stays(view, self._in_zone(view, objects))
        fault = self._fault(view, objects)
        step = min((now - self._seconds) / TO_FAIL_S, MOST_STEP)
        self._seconds = now
        if fault:
            self._level = max(self._level - step, 0)
            yield from self._note_fault(fault, view)
        elif not self._may_have_overstayed(view, objects):
            self._level = min(self._level + step * TO_FAIL_S / TO_PASS_S, 1)
            if self._level == 1:
                self._broken_at, self._is_broken = None, False
                if self.verdict.state != "pass":
                    yield self._decide("", view)

    def at_once(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        settled = [it._replace(stay_s=math.inf) for it in self._in_zone(view, objects)]
        yield self._decide(self._fault(view, settled), view)

    def _note_fault(self, fault: str, view: Observation) -> Iterator[Decision]:
        now = view.frame.seconds
        self._broken_at = now if self._broken_at is None else self._broken_at
        self._is_broken |= self._level == 0
        if fault != self._reason:
            self._reason, self._reason_since = fault, now
        if self.verdict.state != "fail":
            if self._is_broken and now - self._broken_at >= self.rule.grace_s:
                yield self._decide(fault, view)
        elif now - self._reason_since >= TO_PASS_S:  # The words must not flicker either.
            self.verdict = Verdict("fail", fault)

    def _with_stays(self, view: Observation, objects: list[Seen]) -> list[Seen]:
        if not any(it.min_stay_s for it in self.rule.conditions):
            return objects
        now, here = view.frame.seconds, {it.track_id for it in objects if it.track_id}
        own = (it for it in view.crossings if it.region == self.region)
        awaited = view.tracks.remembered - {it.track_id for it in own if it.way == "out"}
        self._arrivals = {id: at for id, at in self._arrivals.items() if id in awaited}
        self._arrivals = dict.fromkeys(here, now) | self._arrivals
        self._found_there &= awaited
        if self._frames <= MIN_HITS or now - self._began_s < MEMORY_S:
            self._found_there |= {0, *here}
        return [it._replace(stay_s=now - self._arrivals.get(it.track_id, now)) for it in objects]

    def _may_have_overstayed(self, view: Observation, objects: list[Seen]) -> bool:
        if self.verdict.state == "pass" or not self._found_there:
            return False
        old = self._found_there
        at_worst = [it._replace(stay_s=math.inf) if it.track_id in old else it for it in objects]
        return bool(self._fault(view, at_worst))
