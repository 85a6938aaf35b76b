"""Saying why scores may mean less than they seem to."""

from math import sqrt

from darkloom.evaluation.scores import Scores
from darkloom.wording import counted, some_of

ENOUGH_PICTURES = 30
ENOUGH_OBJECTS = 100
ENOUGH_OF_A_CLASS = 10
_Z_95 = 1.96


def warnings_about(scores: Scores) -> list[str]:
    return [it for it in (proposed_warning(scores), doubt(scores), *scores.notes) if it]


def proposed_warning(scores: Scores) -> str | None:
    if not scores.proposed_labels:
        return None
    labels = counted(scores.found + scores.missed, "label")
    return (
        f"A model proposed {scores.proposed_labels:,} of the {labels} scored. Models agree with "
        "their own guesses, so the true score may be lower."
    )


def doubt(scores: Scores) -> str | None:
    objects = scores.found + scores.missed
    if objects and (scores.pictures < ENOUGH_PICTURES or objects < ENOUGH_OBJECTS):
        # The objects on one picture tend to be found or missed together, so they count as one.
        trials = min(objects, scores.pictures)
        low, high = wilson_interval(scores.found / objects * trials, trials)
        amount = counted(scores.pictures, "picture")
        if objects < ENOUGH_OBJECTS:
            amount = f"{counted(objects, 'object')} on {amount}"
        return (
            f"Too few to trust: with only {amount}, the share found could be anywhere from "
            f"{low:.0%} to {high:.0%}. Label more."
        )
    rare = [one.name for one in scores.classes if 0 < one.objects < ENOUGH_OF_A_CLASS]
    if not rare:
        return None
    return f"Too few to trust, with under {ENOUGH_OF_A_CLASS} objects: {some_of(rare)}."


def wilson_interval(successes: float, trials: int) -> tuple[float, float]:
    """At 95%."""
    centre = successes + _Z_95**2 / 2
    spread = _Z_95 * sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    return max(centre - spread, 0) / (trials + _Z_95**2), (centre + spread) / (trials + _Z_95**2)
