"""What rules say: PASS, FAIL, or no verdict, and the frames that they go by."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from darkloom.inference.prediction import Prediction
from darkloom.live.counting import Crossing
from darkloom.live.regions import Region
from darkloom.live.rules import Rule, Seen
from darkloom.live.tracking import Tracks
from darkloom.vision.video import Frame

State: TypeAlias = Literal["pass", "fail", "unknown"]


class Verdict(NamedTuple):
    state: State
    reason: str = ""
    """Why it is no PASS."""

    @classmethod
    def of(cls, fault: str) -> "Verdict":
        return cls("fail", fault) if fault else cls("pass")


class RuleState(NamedTuple):
    name: str
    verdict: Verdict
    passed: int = 0
    """Parts, or pictures, or else the times that the verdict changed to PASS."""
    failed: int = 0


class Observation(NamedTuple):
    """A frame, with the classes that the model gave in it and any track ids."""

    frame: Frame
    found: Prediction
    threshold: float
    tracks: Tracks = Tracks()
    crossings: Sequence[Crossing] = ()


class Decision(NamedTuple):
    """A part was judged, or the verdict on the view changed."""

    rule: Rule
    region: Region | None
    verdict: Verdict
    evidence: Observation
    """A frame that shows why. A part may be out of sight by the time that it is judged."""
    part: Seen | None = None


def overall(states: Sequence[RuleState]) -> Verdict | None:
    """The worst. None without rules."""
    for wanted in ("fail", "unknown", "pass"):
        if worst := next((it for it in states if it.verdict.state == wanted), None):
            has_rivals = wanted == "fail" and len(states) > 1
            return (
                Verdict("fail", f"{worst.name}: {worst.verdict.reason}") if has_rivals else worst[1]
            )
    return None
